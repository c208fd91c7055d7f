//! The reply to a question, and whether it fits.

use serde_json::value::RawValue;

use super::{Arguments, Question, QuestionKind, fields};
use crate::base::json::{Object, to_raw};
use crate::model::Error;
use crate::schema::Form;

/// The reply to a [`Question`].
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
    /// roots are answered so.
    pub fn from_raw(result: Box<RawValue>) -> Self {
        Self { action: Action::Raw(result), reason: None }
    }

    /// Says why not, for the error that the call may end in. It is not sent to the server.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }
}

/// An answer that fits its question.
pub(crate) struct Checked {
    /// As the server is to get it.
    pub(crate) result: Box<RawValue>,
    pub(crate) reason: Option<String>,
}

impl Checked {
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
    /// Fails with [`Error::Arguments`] if `answer` doesn't fit.
    pub fn check(&self, answer: &Answer) -> Result<(), Error> {
        self.checked(answer.clone()).map(drop)
    }

    pub(crate) fn checked(&self, Answer { action, reason }: Answer) -> Result<Checked, Error> {
        let accepted = Object::default().with("action", "accept");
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
                to_raw(&accepted.with_some("content", content))
            }
        };
        Ok(Checked { result, reason })
    }

    fn content(&self, data: Arguments) -> Result<Option<Box<RawValue>>, Vec<String>> {
        match self.kind() {
            QuestionKind::Form => self.form().fill(data).map(Some),
            QuestionKind::SignIn => {
                let content = Form::of_one_text("url").fill(data)?;
                match fields(&content).text("url") {
   Some(redirect) if state_in(&redirect) != self.url().as_deref().and_then(state_in) => Err(vec![
      "that address has no `state`, or another sign-in's. Give the whole one that the browser ended at, in quotes".to_owned()]),
   _ => Ok(Some(content)),
 }
            }
            QuestionKind::Url | QuestionKind::Approval => Form::new(None).fill(data).map(|_| None),
            QuestionKind::Sampling | QuestionKind::Roots => {
                Err(vec!["it must be made with `Answer::from_raw`".to_owned()])
            }
        }
    }
}

/// What ties the end of a sign-in to its start.
fn state_in(url: &str) -> Option<String> {
    let query = url.trim().trim_end_matches(['"', '\'', '>']).split('#').next()?.split_once('?')?.1;
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(name, _)| name == "state")
        .map(|(_, state)| state.into_owned())
}
