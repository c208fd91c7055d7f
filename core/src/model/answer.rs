//! The reply to a question, and whether it fits.

use serde_json::value::RawValue;

use super::{Arguments, Question, QuestionKind, fields};
use crate::base::json::{Object, to_raw};
use crate::model::Error;
use crate::schema::Form;

/// The reply to a [`Question`].
///
/// ```
/// use pegboard_core::{Answer, Arguments};
///
/// # let question: pegboard_core::Question = serde_json::from_str(r#"{
/// #     "server": "shop", "kind": "form",
/// #     "params": {"requestedSchema": {"properties": {"age": {"type": "integer"}}}}
/// # }"#).unwrap();
/// // The question is a form with the integer field `age`.
/// assert!(question.check(&Answer::accept(Arguments::new().text("age", "42"))).is_ok());
/// assert!(question.check(&Answer::accept(Arguments::new().text("age", "old"))).is_err());
/// assert!(question.check(&Answer::decline()).is_ok());
/// ```
#[derive(Debug, Clone)]
pub struct Answer {
    action: Action,
    reason: Option<String>,
}

#[derive(Debug, Clone)]
enum Action {
    Accept(Arguments),
    Decline,
    Cancel,
    Raw(Box<RawValue>),
}

impl Answer {
    /// Says yes. `data` is a form's values, or a sign-in's `url`, or `()` where none are needed.
    ///
    /// Text takes its type from the form, and a field that is left out takes its default.
    pub fn accept(data: impl Into<Arguments>) -> Self {
        Self { action: Action::Accept(data.into()), reason: None }
    }

    /// Says no.
    pub fn decline() -> Self {
        Self { action: Action::Decline, reason: None }
    }

    /// Says that the person left without choosing.
    pub fn cancel() -> Self {
        Self { action: Action::Cancel, reason: None }
    }

    /// The result that the specification defines for the question, sent as it is. Sampling and
    /// roots must be answered this way.
    pub fn from_raw(result: Box<RawValue>) -> Self {
        Self { action: Action::Raw(result), reason: None }
    }

    /// Adds a reason for declining, which is shown if the call then fails. The server never gets it.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }
}

/// An answer that fits its question.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Checked {
    /// The JSON to send to the server.
    pub(crate) result: Box<RawValue>,
    pub(crate) reason: Option<String>,
}

impl Checked {
    /// An answer that has only an `action`.
    pub(crate) fn bare(action: &str) -> Self {
        Self { result: to_raw(&Object::default().with("action", action)), reason: None }
    }

    pub(crate) fn is_yes(&self) -> bool {
        fields(&self.result).text("action").as_deref() == Some("accept")
    }

    pub(crate) fn is_no(&self) -> bool {
        matches!(fields(&self.result).text("action").as_deref(), Some("decline" | "cancel"))
    }

    pub(crate) fn url(&self) -> Option<String> {
        fields(&self.result).object("content")?.text("url")
    }
}

impl Question {
    /// Checks that `answer` fits this question.
    ///
    /// # Errors
    /// [`Error::Arguments`], with the reasons, if it doesn't.
    pub fn check(&self, answer: &Answer) -> Result<(), Error> {
        self.checked(answer.clone()).map(drop)
    }

    pub(crate) fn checked(&self, answer: Answer) -> Result<Checked, Error> {
        let Answer { action, reason } = answer;
        let result = match action {
            Action::Raw(result) => result,
            Action::Decline => Checked::bare("decline").result,
            Action::Cancel => Checked::bare("cancel").result,
            Action::Accept(data) => {
                let content = self.content(data).map_err(|reasons| Error::Arguments {
                    server: Some(self.server().to_owned()),
                    name: "the answer".to_owned(),
                    reasons,
                })?;
                to_raw(&Object::default().with("action", "accept").with_some("content", content))
            }
        };
        Ok(Checked { result, reason })
    }

    fn content(&self, data: Arguments) -> Result<Option<Box<RawValue>>, Vec<String>> {
        match self.kind() {
            QuestionKind::Form => self.form().fill(data).map(Some),
            QuestionKind::SignIn => self.sign_in_content(data).map(Some),
            QuestionKind::Url | QuestionKind::Approval => {
                // These take no values, so an empty form refuses any that were given.
                Form::new(None).fill(data)?;
                Ok(None)
            }
            QuestionKind::Sampling | QuestionKind::Roots => {
                Err(vec!["it must be made with `Answer::from_raw`".to_owned()])
            }
        }
    }

    /// Refuses a redirect URL that belongs to another sign-in.
    fn sign_in_content(&self, data: Arguments) -> Result<Box<RawValue>, Vec<String>> {
        let content = Form::of_one_text("url").fill(data)?;
        if let Some(redirect) = fields(&content).text("url")
            && state_in(&redirect) != self.url().as_deref().and_then(state_in)
        {
            let reason = "that address has no `state`, or another sign-in's. \
                Give the whole one that the browser ended at, in quotes";
            return Err(vec![reason.to_owned()]);
        }
        Ok(content)
    }
}

/// The OAuth `state` parameter, which ties the end of a sign-in to its start.
fn state_in(url: &str) -> Option<String> {
    // A pasted URL may still have its closing quote or bracket.
    let url = url.trim().trim_end_matches(['"', '\'', '>']);
    let before_fragment = url.split('#').next()?;
    let (_, query) = before_fragment.split_once('?')?;
    let (_, state) =
        url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "state")?;
    Some(state.into_owned())
}
