//! Driving a background call, and keeping its record up to date.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{Either, FutureExt, select};
use serde_json::value::RawValue;

use super::{CheckedCall, STATUS_CHARS, failure_of};
use crate::base::sync::lock;
use crate::base::text::{millis, one_line};
use crate::calls::{Driven, Front, Holding, Job, OpenQuestion, Purpose, Stop, drive};
use crate::client::{PackedFailure, Round};
use crate::model::{Caller, Checked, Error, Failure, FailureKind, Phase, Progress, Question};
use crate::ports::{Watch, within};
use crate::roster::Instance;
use crate::toolkit::Toolkit;
use crate::toolkit::front::{apply, ask, next_question};
use crate::wire::Notification;

/// How often a holder looks in the record for an answer or a cancellation.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// How often it shows there that it is alive.
pub(super) const SIGN_OF_LIFE: Duration = Duration::from_secs(2);
/// How long a start waits for a server to make the call a task, after which no process need stay.
const TASK_WAIT: Duration = Duration::from_secs(2);
/// How often an outcome is offered to a store that fails, a [`SIGN_OF_LIFE`] apart.
const STORE_ATTEMPTS: usize = 300;

type Outcome = Result<Box<RawValue>, Error>;

struct Holder {
    toolkit: Toolkit,
    id: String,
    server: String,
    watch: Option<Watch>,
    /// Tells the starter that the call is being sent, or else why not.
    started: Mutex<Option<oneshot::Sender<Result<(), Error>>>>,
    status: Mutex<Option<String>>,
    is_remote: bool,
    outage: Mutex<Option<Outage>>,
}

/// The task's server doesn't answer its polls.
struct Outage {
    since: Duration,
    failure: Failure,
}

/// The server has the call as a task that needs nothing of this process.
struct LeftToServer;

impl Toolkit {
    /// The second half of [`start`](Self::start).
    #[doc(hidden)]
    pub async fn hold(&self, call: CheckedCall) -> Result<String, Error> {
        let roster = self.registry().roster();
        let upstream = roster.servers.named(&call.server)?;
        let server = upstream.shared()?;
        if upstream.spec.fingerprint_in(&self.registry().adapters().project) != call.fingerprint {
            let reason = "its entry has just changed. Make the call again.".to_owned();
            return Err(Error::Config { server: call.server, reason });
        }
        let mut job: Job = serde_json::from_str(&call.job)
            .map_err(|_| Error::NotPending { reason: "its record is damaged." })?;
        job.fingerprint = Some(server.fingerprint().to_owned());
        job.timeouts = Some(call.timeouts);

        let (tool, fingerprint) = (job.tool_name(), server.portable_fingerprint().to_owned());
        let id = self.records().add(tool, call.server.clone(), fingerprint).await?;
        let (started, has_started) = oneshot::channel();
        let (released, is_released) = oneshot::channel();
        let holder = Holder {
            toolkit: self.clone(),
            id: id.clone(),
            server: call.server,
            watch: self.watch_of(&job),
            started: Mutex::new(Some(started)),
            status: Mutex::default(),
            is_remote: server.client.is_http(),
            outage: Mutex::default(),
        };
        let holding = self.0.engine.holders.add();
        let runtime = self.registry().runtime();
        runtime.spawn(holder.run(job, holding).map(|()| released.send(()).unwrap_or(())).boxed());

        has_started.await.unwrap_or(Ok(()))?;
        if server.client.may_make_lasting_tasks() {
            within(runtime, TASK_WAIT, is_released).await;
        }
        Ok(id)
    }

    /// Whether a background call needs this process.
    #[doc(hidden)]
    pub fn holds_calls(&self) -> bool {
        self.0.engine.holders.are_any_left()
    }
}

impl Holder {
    async fn run(self, job: Job, holding: Holding) {
        let Some(outcome) = self.drive_until_stopped(job, &holding).await else {
            if let Some(watch) = &self.watch {
                watch.conclude("task-pending");
            }
            return;
        };
        match (&self.watch, &outcome) {
            (Some(watch), Ok(result)) => watch.conclude_with(result),
            (Some(watch), Err(error)) => watch.conclude(error.kind()),
            (None, _) => {}
        }
        let starter = lock(&self.started).take();
        match (starter, outcome) {
            // Nothing was sent, so there is no call to give an id for.
            (Some(starter), Err(error)) => {
                self.toolkit.records().remove(&self.id).await.ok();
                starter.send(Err(error)).ok();
            }
            (_, outcome) => self.store(outcome, &holding).await,
        }
    }

    /// `None` if the call is left to its server. The job ends here, which cancels what still runs.
    async fn drive_until_stopped(&self, mut job: Job, holding: &Holding) -> Option<Outcome> {
        let driving = pin!(drive(&self.toolkit.0.engine, &mut job, self));
        let (tending, stopping) = (pin!(self.tend_record()), pin!(holding.until_stopped()));
        let (kind, message) = match select(driving, select(tending, stopping)).await {
            Either::Left((Ok(Driven::Finished(finished)), _)) => return Some(Ok(finished.result)),
            Either::Left((Ok(Driven::Paused(LeftToServer)), _)) => return None,
            Either::Left((Err(error), _)) => return Some(Err(error)),
            Either::Right((Either::Left(_), _)) => (FailureKind::Cancelled, "it was cancelled"),
            Either::Right((Either::Right(_), _)) => {
                (FailureKind::TaskLost, "the process that held the call was stopped")
            }
        };
        Some(Err(failure_of(&self.server, kind, message)))
    }

    /// Writes the status, and signs of life. Returns when the call is no longer wanted.
    async fn tend_record(&self) {
        let (records, runtime) = (self.toolkit.records(), self.toolkit.registry().runtime());
        let mut written_at = runtime.now();
        loop {
            runtime.sleep(LOOK_INTERVAL).await;
            let record = match records.read(&self.id).await {
                Ok(record) if record.ending.is_none() => record,
                Err(Error::Store(_)) => continue,
                Ok(_) | Err(_) => return,
            };
            let status = lock(&self.status).clone();
            let outage = lock(&self.outage).as_ref().map(|it| PackedFailure::new(&it.failure));
            let has_news = status != record.status || outage.is_some() != record.outage.is_some();
            if !has_news && runtime.now().saturating_sub(written_at) < SIGN_OF_LIFE {
                continue;
            }
            written_at = runtime.now();
            let now = records.now();
            let writing = records.edit(&self.id, move |record| {
                // The call may have been left to its server in the meantime.
                if record.held_at.is_some() && record.ending.is_none() {
                    record.held_at = Some(now);
                    record.status = status;
                    record.outage = outage.map(Box::new);
                    // Someone may have taken it for lost, while this process was kept from running.
                    record.is_collected = false;
                }
            });
            writing.await.ok();
        }
    }

    /// The call can't be made again, so a store that fails is given time to recover.
    async fn store(&self, mut outcome: Outcome, holding: &Holding) {
        let runtime = self.toolkit.registry().runtime();
        for _ in 0..STORE_ATTEMPTS {
            match self.toolkit.records().end(&self.id, &outcome).await {
                Err(error @ Error::Limit { .. }) => {
                    let message = format!("the tool ran, but its result is lost: {error}");
                    outcome = Err(failure_of(&self.server, FailureKind::TaskLost, &message));
                    continue;
                }
                Err(error @ Error::Store(_)) => {
                    tracing::warn!("the outcome of {} is not stored: {error}", self.id);
                }
                _ => return,
            }
            if within(runtime, SIGN_OF_LIFE, holding.until_stopped()).await.is_some() {
                return;
            }
        }
    }

    fn tell_starter(&self) {
        if let Some(starter) = lock(&self.started).take() {
            starter.send(Ok(())).ok();
        }
    }

    /// The program answers what is for it. A person's questions go to whoever waits for the call.
    async fn settle(
        &self,
        server: &Instance,
        job: &mut Job,
        open: OpenQuestion,
    ) -> Result<(), Error> {
        let mut answer = None;
        if !open.question.kind().is_for_a_person() {
            answer = ask(server, &open.question).await?;
        }
        let answer = match answer {
            Some(answer) => answer,
            None => self.ask_through_record(server, open.clone()).await?,
        };
        apply(server, job, open, answer).await
    }

    async fn ask_through_record(
        &self,
        server: &Instance,
        open: OpenQuestion,
    ) -> Result<Checked, Error> {
        let (records, context) = (self.toolkit.records(), &server.client.context);
        let expires_at = records.now().saturating_add(millis(context.limits().pending_timeout));
        let asking = records.edit(&self.id, move |record| {
            record.ask(open, expires_at);
        });
        asking.await?;
        self.tell_starter();
        while records.now() < expires_at {
            context.runtime().sleep(LOOK_INTERVAL).await;
            if let Ok(record) = records.read(&self.id).await
                && let Some(answer) = record.asking.and_then(|asking| asking.answer)
            {
                let forgetting = records.edit(&self.id, |record| {
                    if let Some(asking) = &mut record.asking {
                        asking.forget_answer();
                    }
                });
                forgetting.await.ok();
                return Ok(answer);
            }
        }
        let message = "no one answered its question in time (limits.pending_timeout)";
        Err(context.blame(Phase::Call, Failure::new(FailureKind::Timeout, message)).into())
    }
}

impl Front for Holder {
    type Pause = LeftToServer;

    fn caller(&self) -> &Caller {
        &self.toolkit.0.owner
    }

    fn watch(&self) -> Option<&Watch> {
        self.watch.as_ref()
    }

    fn notify(&self, notification: &Notification) {
        // The first poll that is answered always reports a status.
        *lock(&self.outage) = None;
        let Some(Progress { progress, total, message }) = Progress::read(notification) else {
            return;
        };
        let status = match (message, total) {
            (Some(message), _) => one_line(&message, STATUS_CHARS),
            (None, Some(total)) => format!("{progress} of {total}"),
            (None, None) => return,
        };
        *lock(&self.status) = Some(status);
    }

    /// Giving up would lose the task, and no one is here to decide that. A local server that
    /// doesn't answer isn't coming back.
    fn waits_out(&self, failure: &Failure) -> bool {
        let registry = self.toolkit.registry();
        let now = registry.runtime().now();
        let mut outage = lock(&self.outage);
        let since = outage.as_ref().map_or(now, |outage| outage.since);
        *outage = Some(Outage { since, failure: failure.clone() });
        self.is_remote && now.saturating_sub(since) < registry.roster().servers.limits.task_timeout
    }

    async fn commit(&self, _server: &Instance) -> Result<(), Error> {
        self.tell_starter();
        Ok(())
    }

    async fn attend(&self, job: &mut Job, stop: Stop<'_>) -> Result<Option<LeftToServer>, Error> {
        match stop {
            Stop::Roots { .. } | Stop::Ready { .. } => {}
            Stop::Task { task, .. } if task.needs_connection => {}
            Stop::Task { task, .. } => {
                let round = Round::of_task(task.clone(), Vec::new());
                // If the record can't take the task, this process goes on with it.
                if self.toolkit.records().leave_to_server(&self.id, round).await.unwrap_or(false) {
                    return Ok(Some(LeftToServer));
                }
            }
            // A session's policy may ask for one where its command's didn't.
            Stop::Approval { server, call } => {
                let question =
                    Question::approval(server.label(), &call.tool().full_name(), call.arguments());
                self.settle(server, job, OpenQuestion { question, purpose: Purpose::Approval })
                    .await?;
            }
            Stop::Input { server } => {
                while let Some(open) = next_question(server, job)? {
                    self.settle(server, job, open).await?;
                }
            }
            // No one is here to be sent to a browser.
            Stop::SignIn { failure: Some(failure), .. } => return Err(failure.clone().into()),
            Stop::SignIn { failure: None, .. } => {
                return Err(Error::NotPending { reason: "it is no tool call." });
            }
        }
        Ok(None)
    }
}
