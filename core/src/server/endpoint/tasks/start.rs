//! Making a task, and taking over one whose process has gone.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::id::{TaskId, owner};
use super::record::{Ending, Record};
use super::run::{Run, ending_of, error_text};
use super::store::{Data, StoreError};
use super::{call, refusal};
use crate::base::text::millis;
use crate::model::Caller;
use crate::ports::random_id;
use crate::server::endpoint::Inner;
use crate::server::inbound::Inbound;
use crate::server::tasking::{Continuation, Work};
use crate::wire::task::Task;
use crate::wire::{Message, RpcError};

/// Once its heartbeat is this many milliseconds late, a task is taken over if it can be. If its run is
/// alive after all, that only stops.
const TAKEN_OVER_AFTER: u64 = 4000;
/// Once it is this late, any other task is taken for lost.
const LOST_AFTER: u64 = 13_000;
/// It gets this long to write a heartbeat first, since the store may only just have come back.
const LAST_CHANCE: Duration = Duration::from_secs(3);

impl Inner {
    /// Has the call of `inbound` go on in the background, and gives its task.
    pub(super) async fn start_task(
        self: &Arc<Self>,
        inbound: &mut Inbound,
        continuation: Continuation,
    ) -> Result<Task, RpcError> {
        inbound.state = continuation.state;
        let Some(running) = self.shutdown.enter() else {
            let why = "The server is shutting down. Nothing ran.";
            return Err(RpcError::new(RpcError::INTERNAL_ERROR, why));
        };
        let (id, mut record) = self.new_record(inbound).map_err(not_started)?;
        let store = &self.tasks.store;
        // This comes first, so that the task outlives this process from when its caller has it.
        if continuation.work == Work::Elsewhere {
            record.call_bytes = call::save(store, &id, inbound).await;
        }
        if let Err(error) = store.create(&id, &record, &inbound.caller).await {
            if let Some(bytes) = record.call_bytes {
                store.discard_data(&id, Data::Call, bytes).await;
            }
            return Err(not_started(error));
        }
        let (mut own, notes) =
            call::inbound_of(call::params_of(inbound), &inbound.caller, &self.host);
        // The observer hears of the call's end when the task ends.
        own.watch = inbound.watch.take();
        Run::new(self, &id, &record, notes, running).spawn(own, continuation.work);
        Ok(record.to_task(&id, store.now()))
    }

    /// A task that has its `result` already, for a caller who can take nothing but a task.
    pub(super) async fn finished_task(
        &self,
        inbound: &Inbound,
        result: Box<RawValue>,
    ) -> Result<Task, StoreError> {
        let store = &self.tasks.store;
        let (id, mut record) = self.new_record(inbound)?;
        let task = record.to_task(&id, store.now());
        let outcome = Ok(result);
        record.end(ending_of(store, &id, inbound, &outcome).await?, store.now());
        if let Some(text) = error_text(&outcome) {
            record.set_message(&text, store.now());
        }
        store.create(&id, &record, &inbound.caller).await?;
        Ok(task)
    }

    fn new_record(&self, inbound: &Inbound) -> Result<(TaskId, Record), StoreError> {
        self.tasks.keep_pruned(&self.runtime);
        let now = self.tasks.store.now();
        let expiry = now.saturating_add(millis(self.host.limits.task_timeout));
        let id = TaskId::new(&inbound.caller, expiry, &*self.runtime)?;
        let runner = random_id(&*self.runtime)?;
        let due_at = now + self.tasks.heartbeat();
        let mut record = Record::new(owner(&inbound.caller), runner, now, due_at);
        record.subject = inbound.tasking.subject();
        Ok((id, record))
    }

    /// `record`, or what it has become if nothing was running its task any more.
    pub(super) async fn revive(
        self: &Arc<Self>,
        id: &TaskId,
        record: Record,
        caller: &Caller,
    ) -> Result<Option<Record>, StoreError> {
        let store = &self.tasks.store;
        let delay = store.now().saturating_sub(record.due_at);
        if record.ending.is_some() || delay < TAKEN_OVER_AFTER || self.tasks.runs_here(id) {
            return Ok(Some(record));
        }
        if let Some(request) = self.stored_call(id, &record, caller).await? {
            return self.take_over(id, record, request).await;
        }
        if delay < LOST_AFTER {
            return Ok(Some(record));
        }
        self.runtime.sleep(LAST_CHANCE).await;
        let give_up = move |current: &mut Record, now| {
            if current.due_at == record.due_at {
                let why = "The process that ran this task has ended. It may have run.";
                current.end(Ending::failure(why), now);
            }
        };
        Ok(store.update(id, give_up).await?.map(|(record, ())| record))
    }

    /// The request with which any replica can go on with the task, if there is one.
    pub(super) async fn stored_call(
        &self,
        id: &TaskId,
        record: &Record,
        caller: &Caller,
    ) -> Result<Option<(Inbound, async_channel::Receiver<Message>)>, StoreError> {
        let Some(bytes) = record.call_bytes else { return Ok(None) };
        let stored = self.tasks.store.data(id, Data::Call, bytes).await?;
        let params = stored.and_then(|text| RawValue::from_string(text).ok());
        let request = params.map(|params| call::inbound_of(params, caller, &self.host));
        // Without its state, the service would make the call again.
        Ok(request.filter(|(inbound, _)| inbound.state.is_some()))
    }

    async fn take_over(
        self: &Arc<Self>,
        id: &TaskId,
        record: Record,
        (inbound, notes): (Inbound, async_channel::Receiver<Message>),
    ) -> Result<Option<Record>, StoreError> {
        // It may have just let go of this task.
        if self.shutdown.has_begun() {
            return Ok(Some(record));
        }
        let Some(running) = self.shutdown.enter() else { return Ok(Some(record)) };
        let runner = random_id(&*self.runtime)?;
        let heartbeat = self.tasks.heartbeat();
        let claim = move |current: &mut Record, now| {
            let is_unclaimed = current.due_at == record.due_at && current.ending.is_none();
            if is_unclaimed {
                current.runner = runner;
                current.due_at = now + heartbeat;
            }
            is_unclaimed
        };
        let Some((record, has_won)) = self.tasks.store.update(id, claim).await? else {
            return Ok(None);
        };
        if has_won {
            Run::new(self, id, &record, notes, running).spawn(inbound, Work::Elsewhere);
        }
        Ok(Some(record))
    }
}

fn not_started(error: StoreError) -> RpcError {
    refusal("Nothing ran", error)
}
