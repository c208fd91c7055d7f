//! The background part of a task: asking the service round by round, and keeping the record current.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_channel::Receiver;
use futures::FutureExt;
use futures::future::{Either, select};
use serde_json::value::RawValue;

use super::call;
use super::id::TaskId;
use super::record::{Ending, ROUND_BYTES, Record};
use super::store::{Data, StoreError, TaskStore};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::ports::within;
use crate::server::endpoint::Inner;
use crate::server::endpoint::shutdown::RunningGuard;
use crate::server::inbound::{Inbound, Outcome};
use crate::server::results;
use crate::server::tasking::{Continuation, Work};
use crate::wire::{Message, RpcError, method};

/// How often a run looks for an answer or a cancellation that came to another replica.
const TICK: Duration = Duration::from_secs(1);

/// Why a run stops before its call has an outcome.
enum Interruption {
    /// The task is cancelled or has expired, or another replica has given it up for lost.
    Ended,
    /// Another replica has taken the task over.
    Replaced,
    ShuttingDown,
    Failed(&'static str),
}

pub(super) struct Run {
    endpoint: Arc<Inner>,
    id: TaskId,
    /// See [`Record::runner`].
    runner: String,
    /// Tells it at once of a change that this endpoint made to the record.
    wakes: Receiver<()>,
    notes: Receiver<Message>,
    /// The state that names the work, once that has begun.
    checkpoint: Option<String>,
    /// See [`Record::call_bytes`].
    call_bytes: Option<u64>,
    /// It has taken the task over, and has yet to ask anything. Its first questions may be open already.
    is_taking_over: bool,
    _running: RunningGuard,
}

impl Run {
    /// For the task whose `record` names it as the runner. `notes` are those of its request.
    pub(super) fn new(
        endpoint: &Arc<Inner>,
        id: &TaskId,
        record: &Record,
        notes: Receiver<Message>,
        running: RunningGuard,
    ) -> Self {
        let (waker, wakes) = async_channel::bounded(1);
        lock(&endpoint.tasks.running).insert(id.clone(), waker);
        Self {
            endpoint: Arc::clone(endpoint),
            id: id.clone(),
            runner: record.runner.clone(),
            wakes,
            notes,
            checkpoint: None,
            call_bytes: record.call_bytes,
            is_taking_over: record.rounds() > 0,
            _running: running,
        }
    }

    /// `work` is where the call's work is, which the state of `inbound` names.
    pub(super) fn spawn(mut self, mut inbound: Inbound, work: Work) {
        let runtime = Arc::clone(&self.endpoint.runtime);
        let run = async move {
            self.note_work(&inbound, work).await;
            let ending = self.run_rounds(&mut inbound).await;
            self.conclude(inbound, ending).await;
        };
        runtime.spawn(run.boxed());
    }

    fn store(&self) -> &TaskStore {
        &self.endpoint.tasks.store
    }

    async fn run_rounds(&mut self, inbound: &mut Inbound) -> Result<Outcome, Interruption> {
        loop {
            let answer = self.endpoint.service.answer(inbound);
            let result = match self.while_wanted(inbound, answer).await? {
                Ok(result) => result,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(Continuation { state, work }) = inbound.tasking.take_continuation() {
                inbound.params = to_raw(&inbound.params().without("inputResponses")).into();
                inbound.state = state;
                self.note_work(inbound, work).await;
            } else if results::is_input_required(&result) {
                let round = Object::parse(&result).unwrap_or_default();
                let answers = self.get_answers(inbound, round.present("inputRequests")).await?;
                inbound.begin_round(&answers, round.text("requestState"));
            } else {
                return Ok(Ok(result));
            }
        }
    }

    /// Remembers work that has begun. If any replica can reach it, the request is stored for them.
    async fn note_work(&mut self, inbound: &Inbound, work: Work) {
        if work != Work::NotBegun {
            self.checkpoint.clone_from(&inbound.state);
        }
        if work == Work::Elsewhere && self.call_bytes.is_none() {
            self.call_bytes = call::save(self.store(), &self.id, inbound).await;
            // Waking the run writes `call_bytes` to the record now, and not at the next tick.
            self.endpoint.tasks.wake(&self.id);
        }
    }

    /// Puts a round's `questions` in the record, and waits until it has all the answers.
    async fn get_answers(
        &mut self,
        inbound: &Inbound,
        questions: Option<&RawValue>,
    ) -> Result<Box<RawValue>, Interruption> {
        let questions = questions.map_or_else(|| to_raw(&Object::default()), ToOwned::to_owned);
        if questions.get().len() > ROUND_BYTES {
            return Err(Interruption::Failed("Its questions are over 1 MiB. It may have run."));
        }
        let may_be_open = std::mem::take(&mut self.is_taking_over);
        let subject = inbound.tasking.subject();
        let ask = move |record: &mut Record, now| {
            let questions = Object::parse(&questions).unwrap_or_default();
            record.subject = subject.or(record.subject.take());
            if !may_be_open || !record.has_asked(&questions) {
                record.ask(&questions, now);
            }
        };
        let wait = async {
            self.retry_until_stored(|| self.update(ask.clone())).await??;
            loop {
                if let Some(answers) = self.tick(inbound).await?.and_then(|record| record.answers())
                {
                    return Ok(answers);
                }
            }
        };
        let limit = self.endpoint.host.limits.pending_timeout;
        let why = "Its question got no answer in time (limits.pending_timeout). It may have run.";
        let answers = within(&*self.endpoint.runtime, limit, wait).await;
        answers.unwrap_or(Err(Interruption::Failed(why)))
    }

    /// Runs `work`, and keeps the record current meanwhile.
    async fn while_wanted<T>(
        &self,
        inbound: &Inbound,
        work: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        let watch = async {
            loop {
                if let Err(interruption) = self.tick(inbound).await {
                    return interruption;
                }
            }
        };
        match select(pin!(work), pin!(watch)).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right((interruption, _)) => Err(interruption),
        }
    }

    /// Waits a moment, writes what is new, and gives the record. `None` if the store is failing.
    async fn tick(&self, inbound: &Inbound) -> Result<Option<Record>, Interruption> {
        self.pause().await?;
        let Ok(record) = self.store().read(&self.id).await else { return Ok(None) };
        let record = self.still_ours(record)?;
        let message = self.latest_message().filter(|new| record.message.as_ref() != Some(new));
        let time_left = record.due_at.saturating_sub(self.store().now());
        // Too much is left if the clock has been set back.
        let is_due = time_left == 0 || time_left > self.endpoint.tasks.heartbeat();
        if !is_due && message.is_none() && record.call_bytes == self.call_bytes {
            return Ok(Some(record));
        }
        let subject = inbound.tasking.subject();
        let call_bytes = self.call_bytes;
        let renew = move |record: &mut Record, now| {
            record.subject = subject.or(record.subject.take());
            record.call_bytes = call_bytes;
            if let Some(message) = message {
                record.set_message(&message, now);
            }
        };
        self.update(renew).await.ok().transpose()
    }

    async fn pause(&self) -> Result<(), Interruption> {
        let shutdown = &self.endpoint.shutdown;
        // If the call is stored, another replica can take over, so this stops as a shutdown begins.
        let stop = match self.call_bytes {
            Some(_) => shutdown.wait().left_future(),
            None => shutdown.wait_for_cancelling().right_future(),
        };
        let pause = within(&*self.endpoint.runtime, TICK, self.wakes.recv());
        match select(pin!(stop), pin!(pause)).await {
            Either::Left(_) => Err(Interruption::ShuttingDown),
            Either::Right(_) => Ok(()),
        }
    }

    /// The text of the latest progress since the last look.
    fn latest_message(&self) -> Option<String> {
        let mut latest = None;
        while let Ok(note) = self.notes.try_recv() {
            if let Message::Notification(note) = note
                && note.method == method::PROGRESS
            {
                latest = note.fields().text("message").or(latest);
            }
        }
        latest
    }

    fn still_ours(&self, record: Option<Record>) -> Result<Record, Interruption> {
        match record {
            Some(record) if record.runner != self.runner => Err(Interruption::Replaced),
            Some(record) if record.ending.is_none() => Ok(record),
            _ => Err(Interruption::Ended),
        }
    }

    /// Changes the record, if the task is still this run's.
    async fn update(
        &self,
        change: impl FnOnce(&mut Record, u64) + Send + 'static,
    ) -> Result<Result<Record, Interruption>, StoreError> {
        let runner = self.runner.clone();
        let heartbeat = self.endpoint.tasks.heartbeat();
        let change = move |record: &mut Record, now| {
            let is_ours = record.runner == runner && record.ending.is_none();
            if is_ours {
                record.due_at = now + heartbeat;
                change(record, now);
            }
            is_ours
        };
        Ok(match self.store().update(&self.id, change).await? {
            Some((record, true)) => Ok(record),
            other => self.still_ours(other.map(|(record, _)| record)),
        })
    }

    /// Tries `step` until the store is back, or the task has expired.
    async fn retry_until_stored<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Interruption> {
        let mut has_warned = false;
        while self.store().now() < self.id.expires_at() {
            match step().await {
                Ok(done) => return Ok(done),
                Err(StoreError::Fault(cause)) if !has_warned => {
                    tracing::warn!("a task waits for the store: {cause}");
                    has_warned = true;
                }
                Err(_) => {}
            }
            self.pause().await?;
        }
        Err(Interruption::Ended)
    }

    async fn conclude(self, mut inbound: Inbound, ending: Result<Outcome, Interruption>) {
        let why = match ending {
            Ok(outcome) => return self.finish(&inbound, outcome).await,
            Err(Interruption::Replaced) => return inbound.conclude("handed-over"),
            Err(Interruption::ShuttingDown) if self.call_bytes.is_some() => {
                inbound.conclude("handed-over");
                // The next replica that is asked takes it over at once.
                let call_bytes = self.call_bytes;
                let release = move |record: &mut Record, _| {
                    record.call_bytes = call_bytes;
                    record.due_at = 0;
                };
                self.update(release).await.ok();
                return;
            }
            Err(Interruption::ShuttingDown) => Some("The server shut down. This may have run."),
            Err(Interruption::Failed(why)) => Some(why),
            Err(Interruption::Ended) => None,
        };
        // Work that the handler has spawned hears of this.
        self.notes.close();
        if let Some(why) = why {
            self.finish(&inbound, Err(RpcError::new(RpcError::INTERNAL_ERROR, why))).await;
        }
        if self.checkpoint.is_some() {
            inbound.state.clone_from(&self.checkpoint);
            self.endpoint.service.cancel_task(&inbound).await;
        }
        self.discard_call().await;
    }

    async fn finish(&self, inbound: &Inbound, outcome: Outcome) {
        inbound.conclude_with(&outcome);
        let Ok(ending) =
            self.retry_until_stored(|| ending_of(self.store(), &self.id, inbound, &outcome)).await
        else {
            return;
        };
        let subject = inbound.tasking.subject();
        let result_bytes = ending.result_bytes();
        let error_text = if result_bytes.is_some() { error_text(&outcome) } else { None };
        let end = move |record: &mut Record, now| {
            record.subject = subject.or(record.subject.take());
            record.end(ending, now);
            if let Some(text) = error_text {
                record.set_message(&text, now);
            }
        };
        match self.retry_until_stored(|| self.update(end.clone())).await {
            Ok(Ok(_)) => {}
            Ok(Err(Interruption::Ended)) => self.discard_if_unused(result_bytes).await,
            _ => return,
        }
        self.discard_call().await;
    }

    /// Removes a result that came too late. The task may also have ended by a write of ours whose
    /// reply was lost, and then it has the result.
    async fn discard_if_unused(&self, result_bytes: Option<u64>) {
        if let Some(bytes) = result_bytes
            && let Ok(record) = self.store().read(&self.id).await
            && record.and_then(|record| record.ending?.result_bytes()).is_none()
        {
            self.store().discard_data(&self.id, Data::Result, bytes).await;
        }
    }

    /// The request's arguments are kept no longer than they are needed.
    async fn discard_call(&self) {
        if let Some(bytes) = self.call_bytes {
            self.store().discard_data(&self.id, Data::Call, bytes).await;
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.wakes.close();
        let mut running = lock(&self.endpoint.tasks.running);
        // A later run may have taken the task back.
        if running.get(&self.id).is_some_and(async_channel::Sender::is_closed) {
            running.remove(&self.id);
        }
    }
}

/// What a tool said of its error. Some callers read only the status message of a task that failed.
pub(super) fn error_text(outcome: &Outcome) -> Option<String> {
    let result = Object::parse(outcome.as_ref().ok()?)?;
    if !result.is_true("isError") {
        return None;
    }
    let blocks: Vec<Box<RawValue>> = result.read("content")?;
    blocks.iter().find_map(|block| Object::parse(block)?.text("text"))
}

/// Stores what a record has no room for. An error is a fault of the store.
pub(super) async fn ending_of(
    store: &TaskStore,
    id: &TaskId,
    inbound: &Inbound,
    outcome: &Outcome,
) -> Result<Ending, StoreError> {
    let result = match outcome {
        Ok(result) => result,
        Err(error) => {
            let error = to_raw(error);
            if error.get().len() > ROUND_BYTES {
                return Ok(Ending::failure(
                    "It failed with an error of over 1 MiB. It may have run.",
                ));
            }
            return Ok(Ending::Error(error));
        }
    };
    let is_error = Object::parse(result).is_some_and(|result| result.is_true("isError"));
    match store.put_data(id, Data::Result, result.get().into(), &inbound.caller).await {
        Ok(bytes) => Ok(Ending::Result { bytes, is_error }),
        Err(fault @ StoreError::Fault(_)) => Err(fault),
        Err(full) => Ok(Ending::failure(&format!("The tool ran, but its result is lost: {full}."))),
    }
}
