//! The [`Interaction`] port on a terminal.

mod form;
mod keyboard;
mod sign_in;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use pegboard::ports::{BoxFuture, Interaction};
use pegboard::text::{one_line, visible};
use pegboard::{Answer, Question, QuestionKind};
use serde_json::value::RawValue;

pub(crate) use form::field_summary;
use keyboard::Keyboard;

use crate::args::Command;
use crate::spinner::Spinner;

#[derive(Clone)]
pub(crate) struct Person(Arc<Inner>);

struct Inner {
    keyboard: Keyboard,
    spinner: Spinner,
    /// The command is one that may ask, and there is a terminal to ask at.
    is_present: bool,
    may_be_asked: bool,
    opening: Opening,
    /// One sign-in is wanted, terminal or not.
    expects_sign_in: AtomicBool,
}

/// Whether a sign-in opens a browser.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    AtOnce,
    IfAllowed,
    Never,
}

impl Person {
    pub(crate) fn new(command: &Command, spinner: Spinner) -> Self {
        let opening = match command {
            Command::Login { no_browser: false, .. } => Opening::AtOnce,
            Command::Login { .. } => Opening::Never,
            _ => Opening::IfAllowed,
        };
        let may_be_asked = command.may_ask();
        Self(Arc::new(Inner {
            keyboard: Keyboard::new(keyboard::Stdio),
            spinner,
            is_present: may_be_asked && io::stdin().is_terminal() && io::stderr().is_terminal(),
            may_be_asked,
            opening,
            expects_sign_in: AtomicBool::new(false),
        }))
    }

    pub(crate) fn is_present(&self) -> bool {
        self.0.is_present
    }

    pub(crate) fn is_never_asked(&self) -> bool {
        !self.0.may_be_asked
    }

    /// The answer to a sign-in that began in another process, or why there is none.
    pub(crate) async fn finish_sign_in(&self, question: &Question) -> Result<Answer, String> {
        let _paused = self.0.spinner.pause();
        self.0.sign_in(question).await
    }

    /// Shows the call that `question` is about, and says whether the person typed yes.
    pub(crate) async fn approves(&self, question: &Question) -> bool {
        let _paused = self.0.spinner.pause();
        self.0.confirm_call(question).await == Some(true)
    }

    /// Says whether the person typed yes.
    pub(crate) async fn confirms(&self, question: &str) -> bool {
        let _paused = self.0.spinner.pause();
        self.0.keyboard.confirm(question, false).await == Some(true)
    }

    pub(crate) fn expect_sign_in(&self) {
        self.0.expects_sign_in.store(true, Ordering::Relaxed);
    }
}

impl Interaction for Person {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        match kind {
            QuestionKind::SignIn => {
                self.0.is_present || self.0.expects_sign_in.load(Ordering::Relaxed)
            }
            QuestionKind::Form | QuestionKind::Url | QuestionKind::Approval => self.0.is_present,
            _ => false,
        }
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        async move {
            let (inner, _paused) = (&self.0, self.0.spinner.pause());
            let answer = match question.kind() {
                QuestionKind::SignIn => {
                    inner.expects_sign_in.store(false, Ordering::Relaxed);
                    Some(
                        inner
                            .sign_in(question)
                            .await
                            .unwrap_or_else(|reason| Answer::cancel().because(reason)),
                    )
                }
                QuestionKind::Form => inner.fill_in(question).await,
                QuestionKind::Url => inner.visit(question).await,
                _ => inner.confirm_call(question).await.map(yes_or_no),
            };
            answer.unwrap_or_else(Answer::cancel)
        }
        .boxed()
    }
}

/// Each of these gives `None` at the end of input.
impl Inner {
    async fn confirm_call(&self, question: &Question) -> Option<bool> {
        self.keyboard.say(&approval_text(question));
        self.keyboard.confirm("Allow this call?", false).await
    }

    async fn visit(&self, question: &Question) -> Option<Answer> {
        let url = question.url()?;
        self.keyboard.say(&format!("{}\n  {url}", asked(question)));
        if self.keyboard.confirm("Open it in your browser?", false).await? {
            self.open(url);
        }
        Some(yes_or_no(self.keyboard.confirm("Have you finished there?", false).await?))
    }

    fn open(&self, url: String) {
        let keyboard = self.keyboard.clone();
        // A text browser doesn't return until it is closed.
        std::thread::spawn(move || {
            if let Err(error) = webbrowser::open(&url) {
                keyboard.say(&format!(
                    "No browser could be opened ({error}). Open the address yourself."
                ));
            }
        });
    }
}

fn yes_or_no(is_yes: bool) -> Answer {
    if is_yes { Answer::accept(()) } else { Answer::decline() }
}

fn asked(question: &Question) -> String {
    format!("{} asks: {}", question.server(), one_line(&question.message(), 4000))
}

/// The tool and every argument in full, as JSON, so that a value can't pose as a line of ours.
pub(crate) fn approval_text(question: &Question) -> String {
    /// A terminal shows about this much at once.
    const SCREEN_BYTES: usize = 1500;
    let request = one_line(&question.message(), 1000);
    let arguments = arguments_of(question);
    let mut text = format!(
        "The policy asks for approval. {request}\n  Arguments: {}",
        visible(arguments, usize::MAX)
    );
    // One long value must not push the tool and the other values off the screen.
    if arguments.len() > SCREEN_BYTES {
        text += &format!("\nIn short: {request}");
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(arguments).unwrap_or_default();
        for (name, value) in members {
            text += &format!("\n  {}: {}", visible(&name, 60), visible(value.get(), 120));
        }
    }
    text
}

/// The arguments of the call that an approval is for, as JSON.
pub(crate) fn arguments_of(question: &Question) -> &str {
    #[derive(serde::Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let params = question.params().get();
    serde_json::from_str(params).map_or(params, |read: Params<'_>| read.arguments.get())
}
