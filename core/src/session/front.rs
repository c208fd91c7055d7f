//! What a session does when a request stops: it hands the job back to its guest.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::guest::{Guest, as_failure};
use crate::base::sync::lock;
use crate::calls::{
    Driven, Front, Goal, HandOver, Job, Progressed, Report, Stop, drive, fits_cleanly,
};
use crate::client::{PackedFailure, Relay, Round};
use crate::model::{Caller, Error};
use crate::ports::Watch;
use crate::roster::Instance;
use crate::server::Inbound;
use crate::wire::{Notification, RpcError, method};

struct SessionFront<'a> {
    guest: &'a Guest,
    inbound: &'a Inbound,
    relay: Relay,
    may_outlive_guest: bool,
}

impl Guest {
    /// Takes the guest's job to its result, or to its next stop.
    pub(super) async fn run(&self, inbound: &Inbound) -> Result<Report, RpcError> {
        let (request, mut job) =
            read(&inbound.params).map_err(|error| RpcError::invalid_params(error.to_string()))?;
        // This comes first, since the guest will hand the same job over again.
        if request.needs_check && !self.has_clean_arguments(&job.goal).await {
            let progressed = Progressed::NeedsValidation;
            return Ok(Report {
                progressed,
                spent: job.spent,
                challenges: job.challenges,
                notice: None,
            });
        }
        // The guest may have just accepted a change.
        if let Ok(server) = self.server() {
            server.follow_pin().await;
        }
        job.validate = false;
        job.timeouts = Some(request.timeouts);
        job.fingerprint = Some(self.fingerprint.clone());

        // A gateway's callers are kept apart, so that none is asked another's question.
        let relay = Relay {
            caller: self.caller.clone().with_credential(&request.caller.unwrap_or_default()),
            capabilities: inbound.capabilities.clone(),
            log_level: inbound.notes.log_level,
            arrival: Arc::clone(&inbound.arrival),
        };
        let front =
            SessionFront { guest: self, inbound, relay, may_outlive_guest: request.may_outlive_us };
        let engine = &self.session.engine;
        let driven = match self.take_up(&mut job).await {
            Ok(()) if self.server().is_err() => Ok(Driven::Paused(Progressed::EntryChanged)),
            Ok(()) => drive(engine, &mut job, &front).await,
            Err(error) => Err(error),
        };
        let progressed = match driven {
            Ok(Driven::Finished(finished)) => Progressed::Finished(finished.result),
            Ok(Driven::Paused(progressed)) => progressed,
            Err(Error::Denied { .. }) => Progressed::Denied,
            Err(Error::Unreviewed { .. }) => Progressed::Unreviewed,
            Err(Error::NotPending { .. }) => Progressed::NoLongerHeld,
            Err(error) => Progressed::Failed(PackedFailure::new(&as_failure(error))),
        };
        let notice = engine.registry.take_notice(&self.label, &self.caller, ());
        Ok(Report { progressed, spent: job.spent, challenges: job.challenges, notice })
    }

    async fn has_clean_arguments(&self, goal: &Goal) -> bool {
        let Goal::Tool { name, arguments, .. } = goal else { return false };
        let Some((_, own_name)) = name.split_once('/') else { return false };
        self.current_tool(own_name).await.is_some_and(|tool| fits_cleanly(&tool, arguments))
    }

    /// If the job's request is parked here, this puts the job's answers into that round.
    async fn take_up(&self, job: &mut Job) -> Result<(), Error> {
        let Some(answered) = &mut job.round else { return Ok(()) };
        let Some(id) = answered.held.take() else { return Ok(()) };
        let held = self.session.engine.waiting.take(&id).await?;
        let _spent = lock(&self.held).remove(&id);
        let mut parked = held.round.unwrap_or_default();
        parked.questions = std::mem::take(&mut answered.questions);
        parked.answers = std::mem::take(&mut answered.answers);
        job.round = Some(parked);
        Ok(())
    }
}

fn read(params: &RawValue) -> serde_json::Result<(HandOver, Job)> {
    let request: HandOver = serde_json::from_str(params.get())?;
    let job = serde_json::from_str(&request.job)?;
    Ok((request, job))
}

impl SessionFront<'_> {
    /// The job's round, for the guest. A parked request stays here, and the round names it.
    fn round_for_guest(&self, server: &Instance, job: &mut Job) -> Result<Round, Error> {
        let Some(parked) = job.round.as_ref().filter(|round| round.is_parked()) else {
            return Ok(job.round.take().unwrap_or_default());
        };
        let mut round = Round::default();
        round.questions = parked.questions.clone();
        let waiting = &self.guest.session.engine.waiting;
        let held = job.take_rounds(server);
        if self.may_outlive_guest {
            round.held = Some(waiting.set_aside(held, self.caller())?);
        } else {
            let id = waiting.hold(held, self.caller())?;
            lock(&self.guest.held).insert(id.clone(), waiting.cancel_guard(&id));
            round.held = Some(id);
        }
        Ok(round)
    }
}

impl Front for SessionFront<'_> {
    type Pause = Progressed;

    fn caller(&self) -> &Caller {
        &self.guest.caller
    }

    /// The guest reports its own calls.
    fn watch(&self) -> Option<&Watch> {
        None
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn notify(&self, notification: &Notification) {
        match &*notification.method {
            method::PROGRESS => self.inbound.notes.progress(notification.fields()),
            method::LOG => self.inbound.notes.log(&notification.fields()),
            _ => {}
        }
    }

    async fn attend(&self, job: &mut Job, stop: Stop<'_>) -> Result<Option<Progressed>, Error> {
        match stop {
            // Several hosts have no one set of roots.
            Stop::Roots { .. } => Ok(None),
            // A job that is only checked is never handed over.
            Stop::Ready { .. } => Ok(Some(Progressed::Denied)),
            Stop::Task { task, .. } => Ok(Some(Progressed::Began(task.clone()))),
            Stop::Approval { .. } => Ok(Some(Progressed::NeedsApproval)),
            Stop::Input { server } => {
                Ok(Some(Progressed::Asks(self.round_for_guest(server, job)?)))
            }
            // The guest signs in, and the tokens are in the store that both use.
            Stop::SignIn { failure: Some(failure), .. } => Err(failure.clone().into()),
            Stop::SignIn { failure: None, .. } => Ok(Some(Progressed::Denied)),
        }
    }
}
