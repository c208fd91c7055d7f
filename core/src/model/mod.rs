//! What servers offer and return.
//!
//! Each type keeps the JSON as it was sent and serializes back to exactly that. Its accessors read
//! only the members they need, so one odd member costs nothing else.

mod answer;
mod arguments;
mod content;
mod progress;
mod prompt;
mod question;
mod resource;
mod result;
mod tool;

pub use answer::Answer;
pub(crate) use answer::Checked;
pub use arguments::Arguments;
pub(crate) use arguments::{StoredArguments, misspelt_names};
pub use content::{Media, Part};
pub use progress::Progress;
pub use prompt::{Prompt, PromptArgument, PromptResult};
pub use question::{Question, QuestionKind};
pub use resource::{Resource, ResourceContents};
pub use result::ToolResult;
pub use tool::ToolDefinition;

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::wire::json::Object;

/// The server that an item came from.
#[derive(Debug)]
pub(crate) struct Origin {
    pub(crate) label: Arc<str>,
    /// What its config says it is about.
    pub(crate) description: String,
}

/// An item of a listing, and the member that identifies it there.
pub(crate) trait Listed: Sized + Clone + Send + Sync + 'static {
    fn read(server: &Arc<Origin>, raw: &RawValue) -> Result<Self, &'static str>;
    fn identity(&self) -> &str;
    fn as_sent(&self) -> &RawValue;

    /// Why a client must leave it out on modern HTTP.
    fn unfit_for_headers(&self) -> Option<String> {
        None
    }
}

fn fields(raw: &RawValue) -> Object<'_> {
    Object::parse(raw).unwrap_or_default()
}

/// A listed item's JSON with a `server` member added.
fn with_server(raw: &RawValue, server: &str) -> Box<RawValue> {
    crate::wire::json::to_raw(&fields(raw).with("server", server))
}
