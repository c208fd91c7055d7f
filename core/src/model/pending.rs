//! A request that waits for a person.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use crate::base::json::Object;
use crate::base::text::one_line;
use crate::model::{Question, QuestionKind};

/// A request that has stopped at a question. [`Toolkit::resume`](crate::Toolkit::resume) continues it.
///
/// It serializes as `{id, kind, prompt, url?, data?, expiresAt}`, and `inMemory` if it
/// ends with the process. Whoever has the id can answer, so
/// keep that of an approval from the model that made the call.
#[derive(Debug, Clone)]
pub struct Pending {
    pub(crate) id: String,
    pub(crate) question: Question,
    pub(crate) expires_at: SystemTime,
    pub(crate) is_stored: bool,
    pub(crate) has_begun: bool,
    pub(crate) is_settled: bool,
}

impl Pending {
    /// What to resume it by. It works once.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `authorization`, `input` or `approval`.
    pub fn kind(&self) -> &'static str {
        match self.question.kind() {
            QuestionKind::SignIn => "authorization",
            QuestionKind::Approval => "approval",
            _ => "input",
        }
    }

    /// What it waits for.
    pub fn question(&self) -> &Question {
        &self.question
    }

    /// When it stops waiting.
    pub fn expires_at(&self) -> SystemTime {
        self.expires_at
    }

    /// Whether another process can resume it. That takes a store, and a server that doesn't hold
    /// the call open while it waits, as those from before 2026-07-28 do.
    pub fn outlives_the_process(&self) -> bool {
        self.is_stored
    }

    /// Whether it waited for a sign-in that has since been made elsewhere, and so needs no answer.
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(crate) fn error_kind(&self) -> &'static str {
        match self.question.kind() {
            QuestionKind::SignIn => "auth-pending",
            QuestionKind::Approval => "approval-pending",
            _ => "input-pending",
        }
    }
}

impl Serialize for Pending {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let params = Object::parse(self.question.params()).unwrap_or_default();
        let data = params.retaining(|name| !matches!(name, "message" | "url" | "mode" | "_meta"));
        let mut expires_at = String::new();
        // It has no form for a year past 9999, and writes nothing then.
        fmt::write(
            &mut expires_at,
            format_args!("{}", humantime::format_rfc3339_seconds(self.expires_at)),
        )
        .ok();
        Object::default()
            .with("id", &self.id)
            .with("kind", self.kind())
            .with("prompt", &self.question.message())
            .with_some("url", self.question.url())
            .with_some("data", data.members().next().map(|_| &data))
            .with("expiresAt", &expires_at)
            .with_some("inMemory", (!self.is_stored).then_some(true))
            .serialize(to)
    }
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (server, message) = (self.question.server(), one_line(&self.question.message(), 1000));
        match self.question.kind() {
            QuestionKind::SignIn => write!(f, "{server} needs a sign-in"),
            QuestionKind::Approval => write!(f, "the policy asks for approval: {message}"),
            _ => write!(f, "{server} asks: {message}"),
        }
    }
}
