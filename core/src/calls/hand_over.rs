//! Having a session send a request, when it runs the server.
//!
//! The job goes there as it would be stored. The session admits it again, under its own policy, and
//! drives it to its next stop. Whoever can answer there is on this side.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Goal, Job};
use crate::base::json::{Object, to_raw};
use crate::client::{
    Connection, Ending, OnNotice, PackedFailure, Relay, Round, Step, TaskHandle, Timeouts,
};
use crate::model::{Error, Failure, Phase, QuestionKind};
use crate::roster::Instance;
use crate::wire::method;

pub(super) const NO_LONGER_HELD: Error = Error::NotPending {
    reason: "the session no longer holds its call, or the server's entry has changed. Make the call again.",
};

#[derive(Serialize, Deserialize)]
pub(crate) struct HandOver {
    /// A [`Job`] as JSON text, which keeps its arguments as they are.
    pub(crate) job: String,
    pub(crate) timeouts: Timeouts,
    /// The session is to send the call only if its arguments plainly fit.
    pub(crate) needs_check: bool,
    /// Which of a gateway's callers it is for.
    pub(crate) caller: Option<String>,
    /// No one is there to answer, so a parked request is to wait for a later command.
    pub(crate) may_outlive_us: bool,
}

/// What the session made of a job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) progressed: Progressed,
    pub(crate) spent: Duration,
    pub(crate) challenges: u8,
    /// That the server has lost its state since this caller last used it.
    pub(crate) notice: Option<String>,
}

/// How far a job has come.
#[derive(Serialize, Deserialize)]
pub(crate) enum Progressed {
    Finished(Box<RawValue>),
    Asks(Round),
    /// It has become a task, which the guest polls through the session.
    Began(TaskHandle),
    Failed(PackedFailure),
    NeedsApproval,
    /// There is something to say about the arguments, which our own check will.
    NeedsValidation,
    Denied,
    Unreviewed,
    NoLongerHeld,
    /// The session has a new config, in which the server is another.
    EntryChanged,
}

/// `None` if nothing was sent, and the job has to begin again: with an approval, with our own check, or somewhere else.
pub(super) async fn hand_over(
    server: &Instance,
    session: &Connection,
    job: &mut Job,
    needs_check: bool,
    relay: Option<&Relay>,
    on_notice: &OnNotice<'_>,
) -> Result<Option<Step>, Error> {
    let context = &server.client.context;
    let may_outlive_us = relay.is_none() && context.ports.answering(QuestionKind::Form).is_none();
    let request = to_raw(&HandOver {
        job: to_raw(job).get().to_owned(),
        timeouts: server.client.timeouts(),
        needs_check,
        caller: relay.map(|relay| relay.caller.identity().to_owned()),
        may_outlive_us,
    });
    if let Some(guard) = job.round.as_mut().and_then(|round| round.release.take()) {
        guard.disarm();
    }
    let params = Object::parse(&request).unwrap_or_default();
    let blame = |failure| Error::from(context.blame(Phase::Call, failure));
    let report: Report = session
        .ask_session(method::SESSION_RUN, params, relay, Some(on_notice))
        .await
        .map_err(blame)?;

    job.spent = report.spent;
    job.challenges = report.challenges;
    if let Some(notice) = &report.notice {
        context.tell_callers(notice);
    }
    match report.progressed {
        Progressed::Finished(result) => {
            let limit = context.limits().message_bytes;
            if result.get().len() > limit {
                return Err(blame(Failure::too_large(limit)));
            }
            Ok(Some(Step::Complete(result)))
        }
        Progressed::Asks(mut round) => {
            if let Some(id) = &round.held
                && !may_outlive_us
            {
                round.release = Some(session.release_guard(id));
            }
            Ok(Some(Step::Asks(Box::new(round))))
        }
        Progressed::Began(task) => Ok(Some(Step::Began(Box::new(task)))),
        Progressed::Failed(failure) => Err(blame(failure.into())),
        Progressed::NeedsApproval => {
            job.session_wants_approval = true;
            Ok(None)
        }
        Progressed::NeedsValidation => {
            job.validates_here = true;
            Ok(None)
        }
        Progressed::Denied => {
            let server = server.label().to_string();
            let name = match &job.goal {
                Goal::Tool { name, .. } => name.clone(),
                _ => server.clone(),
            };
            Err(Error::Denied { server, name })
        }
        Progressed::Unreviewed => {
            Err(Error::Unreviewed { server: server.label().to_string(), name: job.tool_name() })
        }
        Progressed::EntryChanged if job.round.is_none() => {
            session.retire(Ending::EntryChanged);
            Ok(None)
        }
        Progressed::NoLongerHeld | Progressed::EntryChanged => Err(NO_LONGER_HELD),
    }
}
