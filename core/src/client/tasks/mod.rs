//! A call that its server has made a task: asking after it, answering it and cancelling it.
//!
//! Any process can do those three with the task's id alone, and none of them sends the call again.

mod follow;
mod legacy;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(super) use legacy::{Listeners, TaskQuestions};

use super::exchange::{Deadline, Extras, Relay};
use super::{Call, Client, Connection};
use crate::base::json::Object;
use crate::base::text::{millis, unix_millis};
use crate::model::{Failure, FailureKind, Phase};
use crate::wire::task::{Task, TaskStatus};
use crate::wire::{RpcError, method};

/// The bounds on the time between two polls, whatever the server asks for.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// That time, if it asks for nothing.
const USUAL_INTERVAL: Duration = Duration::from_secs(1);
/// How late a poll may be before its server counts as unused.
const LATE_POLL: Duration = Duration::from_secs(2);

/// A server's task, and how far we have followed it. Its members' names are part of the stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskHandle {
    /// The server's own.
    pub(crate) id: String,
    /// The task ends with the server's process or its session. Otherwise any process can go on with it.
    pub(crate) needs_connection: bool,
    interval_ms: u64,
    /// Milliseconds since the Unix epoch.
    next_poll_at: u64,
    /// The keys of the questions that have been answered, which the server may list a while longer.
    answered: Vec<String>,
    /// It needs a connection that this process has, and not a session.
    #[serde(skip)]
    pub(crate) is_tied_here: bool,
    #[serde(skip)]
    pub(crate) has_ended: bool,
}

/// Cancels a task when it is dropped.
pub(crate) struct TaskGuard {
    /// `None` once the task is to be left alone.
    client: Option<Arc<Client>>,
    id: String,
    relay: Option<Relay>,
}

impl Client {
    /// The handle of a task that the server has just made.
    pub(super) fn adopt_task(&self, task: &Task) -> TaskHandle {
        let needs_connection = !self.has_no_state_for_us();
        let mut handle = TaskHandle {
            id: task.task_id.clone(),
            needs_connection,
            interval_ms: millis(poll_interval(task)),
            next_poll_at: 0,
            answered: Vec::new(),
            is_tied_here: needs_connection,
            has_ended: false,
        };
        if task.status == TaskStatus::Working {
            self.plan_poll(&mut handle);
        }
        self.expect_poll(task);
        handle
    }

    /// Whether the running server may make a call a task that any process can go on with.
    pub(crate) fn may_make_lasting_tasks(&self) -> bool {
        self.has_no_state_for_us() && self.running().is_some_and(|running| running.has_tasks)
    }

    /// Whether the server is neither a process of ours nor in a session with us.
    fn has_no_state_for_us(&self) -> bool {
        self.is_http() && !self.latest().is_some_and(|connection| connection.has_session())
    }

    /// The task as the extension has it, with its questions or its outcome, whatever the server's era.
    ///
    /// # Errors
    /// [`FailureKind::TaskLost`] if the server doesn't know it.
    pub(crate) async fn get_task(&self, id: &str, relay: Option<&Relay>) -> Result<Task, Failure> {
        let task = self.poll(id, relay).await.map_err(|failure| self.blame_for_task(failure))?;
        self.expect_poll(&task);
        Ok(task)
    }

    async fn poll(&self, id: &str, relay: Option<&Relay>) -> Result<Task, Failure> {
        let connection = self.connect().await?;
        let reply = self.ask_about_task(method::GET_TASK, naming(id), relay).await?;
        let mut task = read_task(&Object::parse(&reply).unwrap_or_default())?;
        // It is the task that we asked for, whatever a server puts here.
        id.clone_into(&mut task.task_id);
        if connection.spoken_version().is_modern() {
            return Ok(task);
        }
        self.complete_legacy_task(&connection, task, relay).await
    }

    /// Gives the task `answers`, by key. One to a question that isn't open is ignored.
    pub(crate) async fn update_task(
        &self,
        id: &str,
        answers: &RawValue,
        relay: Option<&Relay>,
    ) -> Result<(), Failure> {
        let update = async {
            let connection = self.connect().await?;
            if !connection.spoken_version().is_modern() {
                let is_stateless = self.has_no_state_for_us();
                let deadline = self.usual_deadline();
                return legacy::answer(&connection, id, answers, is_stateless, deadline).await;
            }
            let params = naming(id).with_raw("inputResponses", answers);
            self.ask_about_task(method::UPDATE_TASK, params, relay).await.map(drop)
        };
        update.await.map_err(|failure| self.context.blame(Phase::Call, failure))
    }

    /// Asks the server to stop the task. A 2025-11-25 server refuses that once the task has ended.
    pub(crate) async fn cancel_task(&self, id: &str, relay: Option<&Relay>) -> Result<(), Failure> {
        let reply = self.ask_about_task(method::CANCEL_TASK, naming(id), relay).await;
        reply.map_err(|failure| self.context.blame(Phase::Call, failure))?;
        self.forget_task(id);
        Ok(())
    }

    pub(crate) fn task_guard(self: &Arc<Self>, id: &str, relay: Option<&Relay>) -> TaskGuard {
        TaskGuard { client: Some(Arc::clone(self)), id: id.to_owned(), relay: relay.cloned() }
    }

    async fn ask_about_task(
        &self,
        method: &str,
        params: Object<'_>,
        relay: Option<&Relay>,
    ) -> Result<Box<RawValue>, Failure> {
        self.ask_for(Call { relay, ..Call::new(method, params) }, &mut self.usual_deadline()).await
    }

    fn blame_for_task(&self, failure: Failure) -> Failure {
        let failure = match failure.rpc_answer() {
            Some(error) if is_unknown_task(error) => {
                let message = format!("it has lost the task, or let it expire: {error}");
                Failure::new(FailureKind::TaskLost, message)
            }
            _ => failure,
        };
        self.context.blame(Phase::Call, failure)
    }

    fn plan_poll(&self, task: &mut TaskHandle) {
        let now = unix_millis(self.context.runtime().wall_time());
        task.next_poll_at = now.saturating_add(task.interval_ms);
    }

    /// Keeps the server running until the task's next poll, which another process may make.
    fn expect_poll(&self, task: &Task) {
        if task.status.is_terminal() {
            self.forget_task(&task.task_id);
        } else {
            self.context.keep_for_task(&task.task_id, poll_interval(task) + LATE_POLL);
        }
    }

    fn forget_task(&self, id: &str) {
        self.context.release_for_task(id);
        if let Some(connection) = self.latest() {
            legacy::forget(&connection, id);
        }
    }
}

impl TaskHandle {
    /// Records that the server has the answer to its question `key`.
    pub(crate) fn note_answered(&mut self, key: String) {
        self.answered.push(key);
    }
}

impl TaskGuard {
    pub(crate) fn disarm(mut self) {
        self.client = None;
    }
}

impl Drop for TaskGuard {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        client.forget_task(&self.id);
        // The client may be about to stop, and asking it for a connection then would start another.
        let Some(connection) = client.running() else { return };
        let (id, relay) = (std::mem::take(&mut self.id), self.relay.take());
        let deadline = client.usual_deadline();
        client.context.farewell(async move {
            cancel_on(&connection, &id, relay.as_ref(), deadline).await.ok();
        });
    }
}

async fn cancel_on(
    connection: &Connection,
    id: &str,
    relay: Option<&Relay>,
    mut deadline: Deadline,
) -> Result<Box<RawValue>, Failure> {
    if connection.is_in_session() {
        return connection.ask_session(method::CANCEL_TASK, naming(id), relay, None).await;
    }
    let extras = Extras { relay, ..Extras::default() };
    connection.begin(method::CANCEL_TASK, naming(id), extras)?.result(&mut deadline).await
}

/// A server that has been replaced by one with no tasks doesn't know the method.
fn is_unknown_task(error: &RpcError) -> bool {
    matches!(error.code, RpcError::INVALID_PARAMS | RpcError::METHOD_NOT_FOUND)
}

pub(super) fn read_task(task: &Object<'_>) -> Result<Task, Failure> {
    Task::read(task).ok_or_else(|| Failure::malformed("its `task` has no id, or no known status"))
}

fn naming(id: &str) -> Object<'static> {
    Object::default().with("taskId", id)
}

fn poll_interval(task: &Task) -> Duration {
    let asked = task.poll_interval_ms.map_or(USUAL_INTERVAL, Duration::from_millis);
    asked.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
}
