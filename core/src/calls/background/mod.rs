//! Calls that run while no one waits for them.
//!
//! Such a call has a [`Record`] in the store, and that is all that its processes share. Whoever
//! *holds* the call drives it, and writes its status, its questions and its outcome there. Others
//! read those, and write an answer or a cancellation. A call that has become a task which needs no
//! connection has no holder: whoever waits for it polls its server.

mod holders;
mod records;

use serde::{Deserialize, Serialize};

pub(crate) use holders::{Holders, Holding};
pub(crate) use records::BackgroundRecords;

use super::OpenQuestion;
use crate::client::{PackedFailure, Round};
use crate::model::{Checked, Error, Failure, FailureKind};

/// Its members' names are part of the stored format. The arguments are not among them.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    format: u32,
    pub(crate) id: String,
    /// Its full name.
    pub(crate) tool: String,
    pub(crate) server: String,
    /// That of the server's entry.
    pub(crate) fingerprint: String,
    /// Milliseconds since the Unix epoch, as are the other times.
    pub(crate) started_at: u64,
    pub(crate) expires_at: u64,
    /// When its holder last showed that it is alive. `None` if it has no holder.
    pub(crate) held_at: Option<u64>,
    /// The task that only its server has, with the questions and answers so far.
    pub(crate) round: Option<Round>,
    pub(crate) status: Option<String>,
    /// What its holder's polls fail with, while the server is out of reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) outage: Option<Box<PackedFailure>>,
    pub(crate) asking: Option<Asking>,
    pub(crate) ending: Option<Ending>,
    /// The size of its stored result.
    #[serde(default)]
    result_bytes: usize,
    /// Someone has been told how it ended, so it is no longer listed, and may make room for another.
    pub(crate) is_collected: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Asking {
    /// Tells it from the call's other questions.
    pub(crate) number: u64,
    pub(crate) open: OpenQuestion,
    pub(crate) expires_at: u64,
    /// For the holder to pick up.
    pub(crate) answer: Option<Checked>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ending {
    /// The result has a record of its own, so that listing calls doesn't read it.
    Result,
    Failed(Box<PackedFailure>),
    Declined {
        what: String,
        reason: Option<String>,
    },
    Cancelled,
}

impl Asking {
    /// What a person typed is kept no longer than it takes to pass it on.
    pub(crate) fn forget_answer(&mut self) {
        self.answer = Some(Checked::bare("accept"));
    }
}

impl Record {
    /// Whether a waiter has given up on its holder. A holder that was only held up takes that back.
    pub(crate) fn is_taken_for_lost(&self) -> bool {
        self.is_collected && self.held_at.is_some() && self.ending.is_none()
    }

    /// Makes `open` its question, in place of any earlier one.
    pub(crate) fn ask(&mut self, open: OpenQuestion, expires_at: u64) -> &Asking {
        let number = self.asking.as_ref().map_or(0, |earlier| earlier.number + 1);
        self.asking.insert(Asking { number, open, expires_at, answer: None })
    }

    /// The question that no one has answered yet.
    pub(crate) fn unanswered(&self) -> Option<&Asking> {
        self.asking.as_ref().filter(|asking| asking.answer.is_none() && self.ending.is_none())
    }
}

impl Ending {
    pub(crate) fn of(error: &Error) -> Self {
        let failure = match error {
            Error::Declined { what, reason, .. } => {
                return Self::Declined { what: what.clone(), reason: reason.clone() };
            }
            Error::Server(failure) => failure.clone(),
            Error::Unfinished { cause } => Failure::new(FailureKind::TaskLost, cause.to_string()),
            other => Failure::new(FailureKind::TaskLost, other.to_string()),
        };
        Self::Failed(Box::new(PackedFailure::new(&failure)))
    }
}
