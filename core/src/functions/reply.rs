//! Telling a model what came of its call.

use crate::model::{Error, Media, Part, Problem, ToolResult};

/// What to give a model after its tool call.
///
/// ```
/// use pegboard_core::ToolResult;
/// use pegboard_core::toolkit::ModelReply;
///
/// let reply = ModelReply::from(ToolResult::from_error("no such file"));
/// assert!(reply.is_error && reply.text == "no such file");
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModelReply {
    /// The result as in [`ToolResult::text`], or what went wrong in words that a model can act on.
    pub text: String,
    /// Whether the call failed, or the tool reported an error.
    pub is_error: bool,
    /// The images, sounds and files that the text names, for a model that takes them.
    pub media: Vec<Media>,
    /// Why there was no result. If it is [`Error::Pending`], ask the person and resume it.
    pub error: Option<Error>,
    /// The servers that a search had to do without, for your own logs.
    pub problems: Vec<Problem>,
}

impl From<ToolResult> for ModelReply {
    fn from(result: ToolResult) -> Self {
        let parts = result.parts();
        let text = Part::join(&parts);
        let mut media = Vec::new();
        for part in parts {
            if let Part::Media(item) = part {
                media.push(item);
            }
        }
        Self { text, is_error: result.is_error(), media, error: None, problems: Vec::new() }
    }
}

impl From<Error> for ModelReply {
    fn from(error: Error) -> Self {
        let text = match &error {
            // The usual messages say which file to edit or command to run, which a model can't.
            Error::Server(failure) if failure.may_have_run() => {
                format!(
                    "{} failed: {}. The call may have had its effect, so check before you repeat it.",
                    failure.server(),
                    failure.message()
                )
            }
            Error::Server(failure) if failure.needs_login() => {
                format!(
                    "{0} needs a sign-in, which its owner can give with `pegboard login {0}`. Nothing ran.",
                    failure.server()
                )
            }
            Error::Server(failure) => {
                format!("{} is unavailable: {}. Nothing ran.", failure.server(), failure.message())
            }
            // A model must not learn the id, with which it could approve its own call.
            Error::Pending(pending) => format!("The call waits for the user, since {pending}"),
            Error::Config { server, .. } => format!("{server} is unavailable. Nothing ran."),
            Error::Unknown { what, name, suggestions, .. } if suggestions.is_empty() => {
                format!("there is no {what} `{name}`.")
            }
            Error::Denied { name, .. }
            | Error::Disabled { server: name }
            | Error::Untrusted { server: name } => {
                format!("`{name}` may not be used.")
            }
            other => other.to_string(),
        };
        Self { text, is_error: true, media: Vec::new(), error: Some(error), problems: Vec::new() }
    }
}
