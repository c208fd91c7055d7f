//! Telling a model what came of its call.

use crate::base::text::one_line;
use crate::model::{Error, Failure, Media, Part, Problem, ToolResult, WeakMatch};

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
    /// A search's note that nothing fits well. Its `text` is only a JSON array, so give a model both.
    pub weak_match: Option<WeakMatch>,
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
        Self {
            text,
            is_error: result.is_error(),
            media,
            error: None,
            problems: Vec::new(),
            weak_match: None,
        }
    }
}

impl From<Error> for ModelReply {
    fn from(error: Error) -> Self {
        let text = for_a_model(&error);
        Self {
            text,
            is_error: true,
            media: Vec::new(),
            error: Some(error),
            problems: Vec::new(),
            weak_match: None,
        }
    }
}

const MAY_HAVE_RUN: &str = "The call may have had its effect, so check before you repeat it.";

/// What went wrong, and what the model or its user can do about it. An error's own message is for a
/// person, and may tell them to edit a file.
fn for_a_model(error: &Error) -> String {
    match error {
        Error::Server(failure) => for_a_failure(failure),
        // A model must not learn the id, with which it could approve its own call.
        Error::Pending(pending) => format!("The call waits for the user, since {pending}"),
        Error::Unfinished { cause } => {
            // Any other cause is a change of the config, which isn't every caller's to see.
            let why = match **cause {
                Error::Limit { .. } => sentence(cause),
                // The cause may have the store's address.
                Error::Store(_) => "its question could not be saved".to_owned(),
                _ => "its server has changed or gone".to_owned(),
            };
            format!("The call was sent, but can't go on: {why}. {MAY_HAVE_RUN}")
        }
        Error::Config { server, .. } => {
            format!(
                "{server} is unavailable. Nothing ran. Its owner can see why with `pegboard servers {server}`."
            )
        }
        Error::Unknown { what, name, suggestions, .. } if suggestions.is_empty() => {
            format!(
                "there is no {what} `{}`. Use a name that a search or a list gave you.",
                one_line(name, 200)
            )
        }
        Error::Denied { name, .. }
        | Error::Disabled { server: name }
        | Error::Untrusted { server: name } => {
            format!(
                "`{}` may not be used. Do without it, or ask the user to allow it.",
                one_line(name, 200)
            )
        }
        Error::Unreviewed { server, name } => format!(
            "`{}` is new or changed, and may not be used until a person has reviewed it. Nothing ran. \
             Do without it, or ask the user to run `pegboard review {server}`.",
            one_line(name, 200)
        ),
        Error::Declined { .. } => format!("{}. Ask the user how to go on.", sentence(error)),
        Error::Arguments { .. } => {
            format!("{}. Nothing ran, so correct that and call again.", sentence(error))
        }
        Error::Limit { setting: "pending", .. } => {
            format!("{error}. The user can see them with `pegboard pending`.")
        }
        Error::Limit { .. } => {
            format!("{error}. Ask for less, or ask the user to raise that setting.")
        }
        Error::Store(_) | Error::Ranker(_) | Error::Verification { .. } => {
            format!("{}. Tell the user, since trying again is unlikely to help.", sentence(error))
        }
        _ => error.to_string(),
    }
}

fn for_a_failure(failure: &Failure) -> String {
    let server = failure.server();
    let message = failure.message();
    if failure.may_have_run() {
        format!("{server} failed: {message}. {MAY_HAVE_RUN}")
    } else if failure.needs_login() {
        format!(
            "{server} needs a sign-in, which its owner can give with `pegboard login {server}`. Nothing ran."
        )
    } else {
        format!(
            "{server} is unavailable: {message}. Nothing ran. You can try again, or its owner can see why with \
             `pegboard servers {server}`."
        )
    }
}

/// The error's message, without a final full stop.
fn sentence(error: &Error) -> String {
    error.to_string().trim_end_matches('.').to_owned()
}
