//! Starting a call without waiting for it, and collecting or cancelling it later.

mod cancel;
mod follower;
mod holder;
mod waiter;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::front::Paused;
use super::invocation::Options;
use super::{Invocation, Toolkit};
use crate::base::json::to_raw;
use crate::base::secrets::Secrets;
use crate::base::text::{from_unix_millis, millis};
use crate::calls::{BackgroundRecords, Driven, Goal, Record, drive};
use crate::client::Timeouts;
use crate::model::{Arguments, BackgroundCall, Error, Failure, FailureKind, Phase, ToolResult};
use crate::roster::Instance;

/// A holder that shows no sign of life for this long has gone.
const SILENCE: Duration = holder::SIGN_OF_LIFE.saturating_mul(4);
const HOLDER_HAS_GONE: &str = "the process that held the call has gone";
/// How much of a status is kept.
const STATUS_CHARS: usize = 500;

/// A call that has been admitted and approved, on its way to the process that is to hold it. This
/// is the command line's own, and both ends must be the same build.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
#[allow(missing_debug_implementations, reason = "it has the call's arguments")]
pub struct CheckedCall {
    /// Its server's label.
    pub server: String,
    /// That of the server's entry, as sessions compare them.
    fingerprint: String,
    /// A [`Job`](crate::calls::Job) as JSON text, which keeps its arguments as they are.
    job: String,
    timeouts: Timeouts,
}

impl Toolkit {
    /// Starts a tool as [`call`](Self::call) does, and gives an id as soon as the call is on its way.
    ///
    /// If a remote server makes it a task, any process with the same store and entry can collect it,
    /// even after this one has ended. Otherwise this process holds the call until its outcome is
    /// stored, and [`shutdown`](Self::shutdown) cancels it.
    ///
    /// ```
    /// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
    /// let id = toolkit.start("builds/run", ()).await?;
    /// // Later, perhaps in another process:
    /// let result = toolkit.wait(&id).on_progress(|status| eprintln!("{status:?}")).await?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// Those that `call` gives before it sends anything, and [`Error::Limit`] past
    /// [`Limits::tasks`](crate::Limits::tasks). If it is [pending](Error::Pending),
    /// [`resume`](Self::resume) runs it as an ordinary call.
    pub fn start(
        &self,
        name: impl Into<String>,
        arguments: impl Into<Arguments>,
    ) -> Invocation<String> {
        let (toolkit, goal) = (self.clone(), Goal::tool(name.into(), arguments.into()));
        Invocation::new(|options| async move {
            let call = toolkit.check(goal, options).await?;
            toolkit.hold(call).await
        })
    }

    /// Waits for a call that was [started](Self::start), and gives what [`call`](Self::call) would have.
    ///
    /// It can be repeated for as long as the outcome is kept. Dropping it leaves the call running. A
    /// question that no one is there to answer is [pending](Error::Pending) under this same id.
    ///
    /// # Errors
    /// [`Error::NotPending`] if the id is unknown or has expired, and a failure of the kind
    /// [`Cancelled`](crate::FailureKind::Cancelled) or [`TaskLost`](crate::FailureKind::TaskLost).
    /// After one with a [`background_id`](Failure::background_id), wait again later.
    pub fn wait(&self, id: impl Into<String>) -> Invocation<ToolResult> {
        let (toolkit, id) = (self.clone(), id.into());
        Invocation::new(|options| async move {
            toolkit.collect(&id, &options).await.map(ToolResult::from_raw)
        })
    }

    /// The calls that were [started](Self::start) and have yet to be collected, the oldest first.
    pub async fn background_calls(&self) -> Result<Vec<BackgroundCall>, Error> {
        let records = self.records().all().await?;
        let now = self.records().now();
        let uncollected = records.into_iter().filter(|record| !record.is_collected);
        Ok(uncollected.map(|record| describe(record, now)).collect())
    }

    /// The first half of [`start`](Self::start), for a call that a session is to hold.
    #[doc(hidden)]
    pub fn check_for_background(
        &self,
        name: impl Into<String>,
        arguments: impl Into<Arguments>,
    ) -> Invocation<CheckedCall> {
        let (toolkit, goal) = (self.clone(), Goal::tool(name.into(), arguments.into()));
        Invocation::new(|options| async move { toolkit.check(goal, options).await })
    }

    /// Takes a call through every step that comes before sending it.
    async fn check(&self, goal: Goal, options: Options) -> Result<CheckedCall, Error> {
        let mut job = options.job_for(goal);
        job.only_check();
        let (server, timeouts) = match drive(&self.0.engine, &mut job, &self.front(None)).await? {
            Driven::Paused(Paused::Ready { server, timeouts }) => (server, timeouts),
            Driven::Paused(Paused::Unanswered(open)) => {
                return Err(self.make_pending(job, open).await);
            }
            Driven::Finished(_) => return Err(Error::NotPending { reason: "it is no tool call." }),
        };
        let roster = self.registry().roster();
        let project = &self.registry().adapters().project;
        let fingerprint = roster.servers.named(&server)?.spec.fingerprint_in(project);
        job.validate = false;
        job.prefers_task = true;
        Ok(CheckedCall { server, fingerprint, job: to_raw(&job).get().to_owned(), timeouts })
    }

    /// The server that has the record's task.
    fn server_of(&self, record: &Record) -> Result<Arc<Instance>, Error> {
        let roster = self.registry().roster();
        match roster.servers.find(&record.server) {
            Some(upstream) if upstream.spec.portable_fingerprint() == record.fingerprint => {
                Ok(Arc::clone(upstream.shared()?))
            }
            _ => Err(Error::NotPending {
                reason: "its server is missing or has changed. Use the config and the credentials that the call was made with.",
            }),
        }
    }

    fn records(&self) -> &BackgroundRecords {
        &self.0.engine.background
    }
}

fn describe(record: Record, now: u64) -> BackgroundCall {
    let question = record.unanswered().map(|asking| asking.open.question.clone());
    let is_silent = is_silent(&record, now);
    let trouble = match record.outage {
        _ if is_silent => Some(HOLDER_HAS_GONE.to_owned()),
        Some(outage) => Some(Failure::from(*outage).message().to_owned()),
        None => None,
    };
    BackgroundCall {
        id: record.id,
        tool: record.tool,
        has_ended: record.ending.is_some(),
        status: record.status,
        trouble,
        question,
        expires_at: time_of(record.expires_at),
    }
}

/// Whether the call has a holder whose last sign of life is too old, by this machine's clock.
fn is_silent(record: &Record, now: u64) -> bool {
    record.held_at.is_some_and(|held_at| now.saturating_sub(held_at) > millis(SILENCE))
}

fn failure_of(server: &str, kind: FailureKind, message: &str) -> Error {
    Failure::new(kind, message).attributed(server, Phase::Call, &Secrets::default()).into()
}

fn time_of(unix_millis: u64) -> SystemTime {
    from_unix_millis(unix_millis).unwrap_or(SystemTime::UNIX_EPOCH)
}
