//! The vocabulary: what servers offer and return, who may use it, and how that fails.
//!
//! A type that comes from a server keeps its JSON as it was sent, and serializes back to exactly
//! that. Its accessors read only the members they need, so one odd member costs nothing else.

mod answer;
mod background_call;
mod caller;
mod challenge;
mod changes;
mod content;
mod error;
mod exit;
mod failure;
pub(crate) mod function_arguments;
mod globs;
mod host_roots;
mod listing;
mod log_level;
mod oauth_settings;
mod param_headers;
mod pending;
mod pin_status;
mod policy;
mod progress;
mod prompt;
mod protected_resource;
mod question;
mod raw_result;
mod resource;
mod result;
mod sandbox;
pub(crate) mod skill;
mod tool;
mod tool_change;
mod tool_meta;
mod weak_match;

pub use answer::Answer;
pub(crate) use answer::Checked;
pub use background_call::BackgroundCall;
pub use caller::Caller;
pub use challenge::{AuthError, Challenge};
pub(crate) use changes::{Change, ChangeSource, Changes, ServerChange, Topic};
pub use content::{Media, Part};
pub use error::{Error, RankError};
pub use exit::Exit;
pub(crate) use failure::Refusal;
pub use failure::{Failure, FailureKind, Phase};
pub(crate) use host_roots::HostRoots;
pub use listing::{Listing, Problem};
pub use log_level::LogLevel;
pub use oauth_settings::{Grant, OAuthSettings};
pub use param_headers::{InvalidAnnotation, ParamHeaders};
pub use pending::Pending;
pub(crate) use pin_status::PinStatus;
pub use policy::{Access, OnChange, Policy};
pub use progress::Progress;
pub use prompt::{Prompt, PromptArgument, PromptResult};
pub use protected_resource::{ProtectedResource, ProtectedResourceError};
pub use question::{Question, QuestionKind};
pub use raw_result::RawResult;
pub use resource::{Resource, ResourceContents};
pub use result::ToolResult;
pub use sandbox::Sandbox;
pub use tool::TaskSupport;
pub use tool::ToolDefinition;
pub use tool_change::{ChangeKind, ToolChange};
pub use weak_match::WeakMatch;

pub use crate::schema::arguments::Arguments;

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::base::json::Object;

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

    /// Reads the item at `start` of a saved record, and gives its length too.
    fn read_saved(
        server: &Arc<Origin>,
        record: &Arc<String>,
        start: usize,
    ) -> Option<(Self, usize)> {
        let (raw, length) = crate::base::json::first(record.get(start..)?)?;
        Some((Self::read(server, raw).ok()?, length))
    }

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
    crate::base::json::to_raw(&fields(raw).with("server", server))
}
