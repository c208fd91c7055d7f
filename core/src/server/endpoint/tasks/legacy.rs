//! Tasks as revision 2025-11-25 has them: the caller asks for one, and `tasks/result` waits for it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, join_all, select};
use serde_json::json;
use serde_json::value::RawValue;

use super::id::TaskId;
use super::record::{Ending, Record};
use super::refusal;
use crate::base::json::{Object, to_raw};
use crate::server::endpoint::Inner;
use crate::server::endpoint::legacy::in_place_of_an_answer;
use crate::server::endpoint::legacy_results::legacy_result;
use crate::server::endpoint::session::Session;
use crate::server::inbound::{Inbound, Outcome};
use crate::server::tasking::TaskOffer;
use crate::wire::task::TaskStatus;
use crate::wire::{RpcError, meta, method};

/// How often `tasks/result` looks at its task.
const POLL: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(5);
const PAGE: usize = 50;

impl Inner {
    /// Whether the request is about tasks, in a session that has them.
    pub(in crate::server::endpoint) fn is_about_tasks(
        &self,
        session: &Session,
        inbound: &Inbound,
    ) -> bool {
        let is_about_tasks = match &*inbound.method {
            method::CALL_TOOL => {
                // This spares most calls the parsing.
                inbound.params.get().contains("task") && inbound.params().object("task").is_some()
            }
            method::GET_TASK | method::TASK_RESULT | method::CANCEL_TASK | method::LIST_TASKS => {
                true
            }
            _ => false,
        };
        is_about_tasks && session.is_2025_11_25() && self.service.has_tasks()
    }

    pub(in crate::server::endpoint) async fn answer_about_tasks(
        self: &Arc<Self>,
        session: &Session,
        inbound: &mut Inbound,
    ) -> Outcome {
        if inbound.method == method::CALL_TOOL {
            return self.call_as_task(session, inbound).await;
        }
        if inbound.method == method::LIST_TASKS {
            return self.list_tasks(inbound).await;
        }
        let id = self.task_id(inbound)?;
        let record = match &*inbound.method {
            method::TASK_RESULT => return self.wait_for_result(session, inbound, &id).await,
            method::CANCEL_TASK => {
                self.find_task(inbound, &id).await?;
                let cancelled = self.end_task(inbound, &id, Ending::Cancelled).await?;
                cancelled.ok_or_else(|| RpcError::invalid_params("The task has ended already"))?
            }
            _ => {
                let record = self.current_task(inbound, &id).await?;
                // The official TypeScript client never asks for the result of a task that failed.
                if has_failed(&record) {
                    self.tasks.store.mark_collected(&id).await;
                }
                record
            }
        };
        Ok(self.legacy_task(&id, &record))
    }

    async fn call_as_task(self: &Arc<Self>, session: &Session, inbound: &mut Inbound) -> Outcome {
        inbound.tasking.offer = TaskOffer::Asked;
        let result = self.run_rounds(session, inbound).await?;
        let task = match inbound.tasking.take_continuation() {
            Some(continuation) => self.start_task(inbound, continuation).await?,
            None => {
                inbound.conclude_with(&Ok(result.clone()));
                let finished = self.finished_task(inbound, result).await;
                finished.map_err(|error| refusal("Its result is lost", error))?
            }
        };
        Ok(to_raw(&Object::default().with("task", &task.to_legacy())))
    }

    fn legacy_task(&self, id: &TaskId, record: &Record) -> Box<RawValue> {
        let mut task = record.to_task(id, self.tasks.store.now());
        if has_failed(record) {
            task.status = TaskStatus::Failed;
        }
        task.to_legacy()
    }

    /// A cursor is the id of the last task of the page before.
    async fn list_tasks(self: &Arc<Self>, inbound: &Inbound) -> Outcome {
        let mut ids = self.tasks.store.ids_of(&inbound.caller).await.map_err(super::unanswered)?;
        if let Some(cursor) = inbound.params().text("cursor") {
            let last = TaskId::parse(&cursor);
            let last = last.ok_or_else(|| RpcError::invalid_params("That is no cursor"))?;
            ids.retain(|id| *id > last);
        }
        let next_cursor = ids.get(PAGE).map(|_| ids[PAGE - 1].as_str().to_owned());
        ids.truncate(PAGE);
        let records = join_all(ids.iter().map(|id| self.current_task(inbound, id))).await;
        let mut tasks = Vec::new();
        for (id, record) in ids.iter().zip(records) {
            match record {
                Ok(record) => tasks.push(self.legacy_task(id, &record)),
                Err(error) if error.code == RpcError::INVALID_PARAMS => {}
                Err(error) => return Err(error),
            }
        }
        Ok(to_raw(&Object::default().with("tasks", &tasks).with_some("nextCursor", next_cursor)))
    }

    /// Waits for the task to end, and puts its questions to the caller meanwhile.
    async fn wait_for_result(
        self: &Arc<Self>,
        session: &Session,
        inbound: &Inbound,
        id: &TaskId,
    ) -> Outcome {
        loop {
            let is_stopped = |record: &Record| record.status() != TaskStatus::Working;
            let record = self.wait_for_task(inbound, id, is_stopped).await?;
            if let Some((key, question)) = record.open_questions().into_iter().next() {
                let is_closed =
                    |record: &Record| record.open_questions().iter().all(|open| open.0 != key);
                let closed = self.wait_for_task(inbound, id, is_closed);
                let asked = self.ask_for_task(session, inbound, id, &key, &question);
                match select(pin!(asked), pin!(closed)).await {
                    Either::Left((asked, _)) => asked?,
                    Either::Right((closed, _)) => drop(closed?),
                }
                continue;
            }
            let Some(outcome) = self.collect(inbound, id, &record).await? else {
                return Err(RpcError::new(RpcError::INTERNAL_ERROR, "The task was cancelled"));
            };
            return Ok(related_to(id, &legacy_result(method::CALL_TOOL, &outcome?)));
        }
    }

    async fn wait_for_task(
        self: &Arc<Self>,
        inbound: &Inbound,
        id: &TaskId,
        is_ready: impl Fn(&Record) -> bool,
    ) -> Result<Record, RpcError> {
        let mut record = self.current_task(inbound, id).await?;
        let mut pause = POLL;
        while !is_ready(&record) {
            if self.shutdown.has_begun() && !self.tasks.runs_here(id) {
                let why = "This server is shutting down. The task goes on: ask again.";
                return Err(RpcError::new(RpcError::INTERNAL_ERROR, why));
            }
            self.runtime.sleep(pause).await;
            pause = POLL;
            match self.current_task(inbound, id).await {
                Ok(latest) => record = latest,
                // The store is away. Clients take an error here for the task's own.
                Err(error) if error.code == RpcError::INTERNAL_ERROR => pause = PAUSE_AFTER_FAULT,
                Err(error) => return Err(error),
            }
        }
        Ok(record)
    }

    /// Gives the task the caller's answer. Without one the task fails, as an ordinary call would,
    /// unless the session has ended: then the question stays open for their next one.
    async fn ask_for_task(
        &self,
        session: &Session,
        inbound: &Inbound,
        id: &TaskId,
        key: &str,
        question: &RawValue,
    ) -> Result<(), RpcError> {
        let question = Object::parse(question).unwrap_or_default();
        let params = to_raw(&question.object("params").unwrap_or_default());
        let question = to_raw(&question.with("params", &related_to(id, &params)));
        let answer = match self.ask_caller(session, inbound, key, &question).await {
            Some(answer) => Ok(answer),
            None if session.is_closed() => {
                let why = "The session has ended. The task still waits for its answer.";
                return Err(RpcError::new(RpcError::INTERNAL_ERROR, why));
            }
            None => in_place_of_an_answer(&question),
        };
        match answer {
            Ok(answer) => self.answer_task(id, to_raw(&Object::default().with(key, &answer))).await,
            Err(error) => self.end_task(inbound, id, Ending::Error(to_raw(&error))).await.map(drop),
        }
    }
}

/// In this revision a tool's error fails its task too.
fn has_failed(record: &Record) -> bool {
    matches!(record.ending, Some(Ending::Error(_) | Ending::Result { is_error: true, .. }))
}

/// `item` with the task's id in its `_meta`.
fn related_to(id: &TaskId, item: &RawValue) -> Box<RawValue> {
    let item = Object::parse(item).unwrap_or_default();
    let related = json!({ "taskId": id.as_str() });
    let meta = to_raw(&item.object("_meta").unwrap_or_default().with(meta::RELATED_TASK, &related));
    to_raw(&item.with("_meta", &meta))
}
