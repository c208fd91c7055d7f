//! Calls that run as tasks: their records, their runs, and the methods by which callers reach them.
//!
//! Any endpoint on the same store answers for any task. Only the one that runs it writes its progress.

mod call;
mod id;
mod legacy;
mod modern;
mod record;
mod run;
mod start;
mod store;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_channel::Sender;
use serde_json::value::RawValue;

use self::id::{TaskId, owner};
use self::record::{Ending, Record};
use self::store::{Data, StoreError, TaskStore};
use super::Inner;
use crate::base::json::Object;
use crate::base::limits::Limits;
use crate::base::sync::lock;
use crate::ports::{RecordStore, Runtime, Task};
use crate::server::inbound::{Inbound, Outcome};
use crate::wire::RpcError;

const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// In milliseconds.
const SHORTEST_HEARTBEAT: u64 = 2000;
/// How many runs may write their heartbeats in that time.
const RUNS_PER_HEARTBEAT: usize = 50;

pub(super) struct Tasks {
    store: TaskStore,
    /// What wakes the run of each task that this endpoint runs.
    running: Mutex<HashMap<TaskId, Sender<()>>>,
    pruning: OnceLock<Task>,
}

impl Tasks {
    pub(super) fn new(
        runtime: &Arc<dyn Runtime>,
        store: Option<Arc<dyn RecordStore>>,
        limits: &Limits,
    ) -> Self {
        let may_have_old_tasks = store.is_some();
        let store = TaskStore::new(Arc::clone(runtime), store, limits);
        let tasks = Self { store, running: Mutex::default(), pruning: OnceLock::new() };
        if may_have_old_tasks {
            tasks.keep_pruned(runtime);
        }
        tasks
    }

    fn keep_pruned(&self, runtime: &Arc<dyn Runtime>) {
        self.pruning.get_or_init(|| {
            let store = self.store.clone();
            let clock = Arc::clone(runtime);
            Task::spawn(&**runtime, async move {
                loop {
                    clock.sleep(PRUNE_EVERY).await;
                    store.prune().await.ok();
                }
            })
        });
    }

    fn runs_here(&self, id: &TaskId) -> bool {
        lock(&self.running).contains_key(id)
    }

    /// How long a run may go without writing that it is alive, in milliseconds. It grows with their
    /// number, so that the store gets no more writes for many tasks than for a few.
    fn heartbeat(&self) -> u64 {
        let groups = lock(&self.running).len().div_ceil(RUNS_PER_HEARTBEAT).max(1);
        SHORTEST_HEARTBEAT * groups as u64
    }

    fn wake(&self, id: &TaskId) {
        if let Some(waker) = lock(&self.running).get(id) {
            waker.try_send(()).ok();
        }
    }
}

/// What both revisions' methods are made of.
impl Inner {
    /// The id in the request's `taskId`.
    fn task_id(&self, inbound: &Inbound) -> Result<TaskId, RpcError> {
        TaskId::parse(&inbound.required("taskId")?).ok_or_else(no_such_task)
    }

    /// The task's record. To the caller, another's task looks like one that doesn't exist, and so does
    /// one of a tool that they may no longer use.
    async fn find_task(&self, inbound: &Inbound, id: &TaskId) -> Result<Record, RpcError> {
        let record =
            self.tasks.store.read(id).await.map_err(unanswered)?.ok_or_else(no_such_task)?;
        let is_readable = |subject: &RawValue| self.service.may_read_task(inbound, subject);
        if record.owner != owner(&inbound.caller)
            || !record.subject.as_deref().is_none_or(is_readable)
        {
            return Err(no_such_task());
        }
        Ok(record)
    }

    /// Like [`Self::find_task`], and sees to it that a task which says it is running does run.
    async fn current_task(
        self: &Arc<Self>,
        inbound: &Inbound,
        id: &TaskId,
    ) -> Result<Record, RpcError> {
        let record = self.find_task(inbound, id).await?;
        self.revive(id, record, &inbound.caller).await.map_err(unanswered)?.ok_or_else(no_such_task)
    }

    /// What the task's request came to. `None` if it hasn't ended, or was cancelled.
    async fn collect(
        &self,
        inbound: &Inbound,
        id: &TaskId,
        record: &Record,
    ) -> Result<Option<Outcome>, RpcError> {
        let store = &self.tasks.store;
        let outcome = match &record.ending {
            Some(Ending::Result { bytes, .. }) => {
                let stored = store.data(id, Data::Result, *bytes).await.map_err(unanswered)?;
                let result = stored.and_then(|text| RawValue::from_string(text).ok());
                let result = result.ok_or_else(no_such_task)?;
                Ok(match &record.subject {
                    Some(subject) => self.service.present_task_result(inbound, subject, result),
                    None => result,
                })
            }
            Some(Ending::Error(error)) => Err(RpcError::read(error)),
            Some(Ending::Cancelled) | None => return Ok(None),
        };
        store.mark_collected(id).await;
        Ok(Some(outcome))
    }

    /// Gives the task those of `responses` that it waits for.
    async fn answer_task(&self, id: &TaskId, responses: Box<RawValue>) -> Result<(), RpcError> {
        let answer = move |record: &mut Record, now| {
            record.ending.is_some()
                || record.answer(&Object::parse(&responses).unwrap_or_default(), now)
        };
        let answered = self.tasks.store.update(id, answer).await.map_err(unanswered)?;
        let (_, is_taken) = answered.ok_or_else(no_such_task)?;
        if !is_taken {
            return Err(RpcError::invalid_params("A task's answers may be 1 MiB at most"));
        }
        self.tasks.wake(id);
        Ok(())
    }

    /// Ends a task that [was found](Self::find_task), and stops its work. `None` if it had ended.
    async fn end_task(
        &self,
        inbound: &Inbound,
        id: &TaskId,
        ending: Ending,
    ) -> Result<Option<Record>, RpcError> {
        let end = |record: &mut Record, now| {
            let was_running = record.ending.is_none();
            record.end(ending, now);
            was_running
        };
        let ended = self.tasks.store.update(id, end).await.map_err(unanswered)?;
        let (record, true) = ended.ok_or_else(no_such_task)? else { return Ok(None) };
        if self.tasks.runs_here(id) {
            self.tasks.wake(id);
        } else if let Ok(Some((call, _))) = self.stored_call(id, &record, &inbound.caller).await {
            // Its run would do this too, but may be gone.
            self.service.cancel_task(&call).await;
            self.tasks.store.discard_data(id, Data::Call, record.call_bytes.unwrap_or(0)).await;
        }
        self.tasks.store.mark_collected(id).await;
        Ok(Some(record))
    }
}

fn no_such_task() -> RpcError {
    RpcError::invalid_params("No such task: it is unknown, has expired, or is another caller's")
}

fn unanswered(error: StoreError) -> RpcError {
    refusal("Ask again in a few seconds", error)
}

fn refusal(consequence: &str, error: StoreError) -> RpcError {
    if let StoreError::Fault(cause) = &error {
        tracing::warn!("can't use the store for a task: {cause}");
    }
    RpcError::new(RpcError::INTERNAL_ERROR, format!("{consequence}: {error}."))
}
