//! The tasks of 2025-11-25, made to look like the extension's.
//!
//! There `tasks/get` gives only a status. The outcome comes from `tasks/result`, and questions are
//! requests of the server's own, which it sends while a `tasks/result` is open.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::value::RawValue;

use super::naming;
use crate::base::json::{Object, to_raw};
use crate::base::reply_budget::fits_queue;
use crate::base::sync::lock;
use crate::client::exchange::{Deadline, Exchange, Extras, Relay};
use crate::client::{Client, Connection};
use crate::model::Failure;
use crate::ports;
use crate::wire::task::{Task, TaskStatus};
use crate::wire::{Id, Message, Request, meta, method};

/// Past this many open questions on one connection, another is declined.
const MAX_QUESTIONS: usize = 1024;
/// How soon to poll after opening a `tasks/result`, whose question is then on its way.
const QUESTION_DELAY_MS: u64 = 100;
const KEY_PREFIX: &str = "question-";

/// The questions of a connection's tasks that have yet to be answered.
#[derive(Default)]
pub(in crate::client) struct TaskQuestions {
    /// Until we make a task, any that there is belongs to a program that handles it by itself.
    are_expected: AtomicBool,
    open: Mutex<Vec<OpenQuestion>>,
}

struct OpenQuestion {
    task: String,
    id: Id,
    /// Its `{method, params}`.
    request: Box<RawValue>,
}

/// The open `tasks/result` of each task that has required input, by the task's id.
#[derive(Default)]
pub(in crate::client) struct Listeners(Arc<Mutex<HashMap<String, ports::Task>>>);

impl TaskQuestions {
    pub(in crate::client) fn expect(&self) {
        self.are_expected.store(true, Ordering::Release);
    }

    /// Keeps `request` for its task's next poll, if it names a task. Says whether it did.
    pub(in crate::client) fn keep(&self, request: &Request) -> bool {
        if !self.are_expected.load(Ordering::Acquire) {
            return false;
        }
        let params = request.params.as_deref().and_then(Object::parse).unwrap_or_default();
        let meta = params.object("_meta").unwrap_or_default();
        let task = meta.object(meta::RELATED_TASK).and_then(|related| related.text("taskId"));
        task.is_some_and(|task| self.keep_for(task, request))
    }

    fn keep_for(&self, task: String, request: &Request) -> bool {
        let params = request.params.as_deref().map(without_related_task);
        let question =
            Object::default().with("method", &request.method).with_some("params", params);
        let question = to_raw(&question);
        let mut open = lock(&self.open);
        let has_room = open.len() < MAX_QUESTIONS && fits_queue(open.len(), question.get().len());
        if has_room && request.method != method::PING {
            open.push(OpenQuestion { task, id: request.id.clone(), request: question });
            return true;
        }
        false
    }

    /// The task's `inputRequests`, if it has any.
    fn of(&self, task: &str) -> Option<Box<RawValue>> {
        let mut requests = Object::default();
        for question in lock(&self.open).iter().filter(|question| question.task == task) {
            requests = requests.with(&question.key(), &question.request);
        }
        let has_any = requests.members().next().is_some();
        has_any.then(|| to_raw(&requests))
    }

    fn id_of(&self, task: &str, key: &str) -> Option<Id> {
        let open = lock(&self.open);
        let found = open.iter().find(|question| question.task == task && question.key() == key);
        found.map(|question| question.id.clone())
    }

    fn remove(&self, is_closed: impl Fn(&OpenQuestion) -> bool) {
        lock(&self.open).retain(|question| !is_closed(question));
    }
}

impl OpenQuestion {
    /// It has the request's id as written, so that another process can answer by the key alone.
    fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.id.as_written())
    }
}

fn id_in(key: &str) -> Option<Id> {
    Id::from_written(key.strip_prefix(KEY_PREFIX)?)
}

impl Client {
    /// Adds to a polled `task` what the extension's `tasks/get` would have given with it.
    pub(super) async fn complete_legacy_task(
        &self,
        connection: &Connection,
        mut task: Task,
        relay: Option<&Relay>,
    ) -> Result<Task, Failure> {
        let questions = &connection.link.board.task_questions;
        match task.status {
            TaskStatus::Cancelled => {}
            // A result with `isError` counts as failed there, and as completed in the extension.
            TaskStatus::Completed | TaskStatus::Failed => {
                match self.ask_about_task(method::TASK_RESULT, naming(&task.task_id), relay).await {
                    Ok(result) => {
                        task.status = TaskStatus::Completed;
                        task.result = Some(without_related_task(&result));
                    }
                    Err(failure) if task.status == TaskStatus::Failed => {
                        task.error = Some(failure.rpc_answer().cloned().ok_or(failure)?);
                    }
                    Err(failure) => return Err(failure),
                }
            }
            TaskStatus::Working | TaskStatus::InputRequired => {
                questions.expect();
                task.input_requests = questions.of(&task.task_id);
                if task.status == TaskStatus::InputRequired && listen(connection, &task.task_id)? {
                    task.poll_interval_ms = Some(QUESTION_DELAY_MS);
                }
                task.status = match task.input_requests {
                    Some(_) => TaskStatus::InputRequired,
                    None => TaskStatus::Working,
                };
            }
        }
        Ok(task)
    }
}

/// Opens a `tasks/result` for the task's questions, unless one is open. Says whether it did.
fn listen(connection: &Connection, task: &str) -> Result<bool, Failure> {
    let mut listeners = lock(&connection.task_listeners.0);
    if listeners.contains_key(task) {
        return Ok(false);
    }
    let mut exchange = connection.begin(method::TASK_RESULT, naming(task), Extras::default())?;
    // It is the polls that keep the server running, and other calls' questions aren't this one's.
    exchange.set_aside();
    let all = Arc::downgrade(&connection.task_listeners.0);
    let id = task.to_owned();
    let listener = ports::Task::spawn(connection.link.board.context.runtime(), async move {
        keep_questions(exchange, &id).await;
        if let Some(all) = all.upgrade() {
            lock(&all).remove(&id);
        }
    });
    listeners.insert(task.to_owned(), listener);
    Ok(true)
}

/// Returns at the response, which is left for whoever polls next to ask for again.
async fn keep_questions(mut exchange: Exchange, task: &str) {
    while let Ok(message) = exchange.next().await {
        let router = exchange.router();
        match message {
            Message::Request(request) => {
                if !router.task_questions.keep_for(task.to_owned(), &request) {
                    router.answer_unattended(request);
                }
            }
            Message::Notification(notification) => router.handle_notification(&notification),
            Message::Response(_) => return,
        }
    }
}

/// Responds to each of the task's open questions that `answers` has a key for.
///
/// A server that `is_stateless` may have put them to another process.
pub(super) async fn answer(
    connection: &Connection,
    task: &str,
    answers: &RawValue,
    is_stateless: bool,
    mut deadline: Deadline,
) -> Result<(), Failure> {
    let router = &connection.link.board;
    for (key, answer) in Object::parse(answers).unwrap_or_default().members() {
        let id = if is_stateless { id_in(key) } else { router.task_questions.id_of(task, key) };
        let Some(id) = id else { continue };
        let answer = Object::parse(answer).unwrap_or_default();
        let meta = answer.object("_meta").unwrap_or_default();
        let meta = to_raw(&meta.with(meta::RELATED_TASK, &naming(task)));
        let sent = router.answer(id, Ok(to_raw(&answer.with("_meta", &meta))));
        deadline.wait_for(router, Duration::ZERO, sent).await??;
        router.task_questions.remove(|question| question.task == task && question.key() == key);
    }
    Ok(())
}

pub(super) fn forget(connection: &Connection, task: &str) {
    connection.link.board.task_questions.remove(|question| question.task == task);
    lock(&connection.task_listeners.0).remove(task);
}

/// `json` as it would be if it belonged to no task.
fn without_related_task(json: &RawValue) -> Box<RawValue> {
    let Some(fields) = Object::parse(json) else { return json.to_owned() };
    let Some(meta) = fields.object("_meta") else { return json.to_owned() };
    let meta = meta.without(meta::RELATED_TASK);
    if meta.members().next().is_none() {
        return to_raw(&fields.without("_meta"));
    }
    let meta = to_raw(&meta);
    to_raw(&fields.changing("_meta", |_| Some(meta.clone())))
}
