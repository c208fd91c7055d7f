//! Polling a task until it has a result or a question.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;

use super::{LONGEST_INTERVAL, SHORTEST_INTERVAL, TaskHandle, poll_interval};
use crate::base::json::{Object, to_raw};
use crate::base::text::{millis, unix_millis};
use crate::client::{Call, Client, Round, Step};
use crate::model::{Failure, FailureKind};
use crate::wire::task::{Task, TaskStatus};
use crate::wire::{Notification, RpcError, method};

/// The longer a server has been down, the less often it is tried, up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

type Answers = BTreeMap<String, Box<RawValue>>;

/// Reports each new status of a task as progress.
#[derive(Default)]
struct StatusReports {
    latest: Option<String>,
    count: u64,
}

impl Client {
    /// Gives the task `answers`, and polls it. No timer bounds that: only a server that has been out
    /// of reach for as long as a request may be quiet ends it early.
    pub(in crate::client) async fn follow_task(
        &self,
        call: &Call<'_>,
        handle: &mut TaskHandle,
        answers: &mut Answers,
    ) -> Result<Step, Failure> {
        let runtime = self.context.runtime();
        let patience = call.timeout.unwrap_or(call.timeouts.unwrap_or(self.timeouts()).quiet);
        let mut reports = StatusReports::default();
        let mut failing_since = None;
        loop {
            let task = match self.answer_and_poll(call, handle, answers).await {
                Ok(task) => task,
                Err(failure) => {
                    handle.has_ended = failure.kind() == FailureKind::TaskLost;
                    let since = *failing_since.get_or_insert(runtime.now());
                    let outage = runtime.now().saturating_sub(since);
                    if !may_pass(&failure) || outage >= patience {
                        return Err(failure);
                    }
                    tracing::debug!("a task's poll failed, and will be tried again: {failure}");
                    let backoff = (outage / 4).min(LONGEST_BACKOFF);
                    let pause = failure.retry_after().unwrap_or(backoff);
                    runtime.sleep(pause.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)).await;
                    continue;
                }
            };
            failing_since = None;
            if task.status.is_terminal() {
                handle.has_ended = true;
                return outcome(task).map(Step::Complete);
            }
            reports.report(&task, call);
            let mut questions = open_questions(&task);
            questions.retain(|(key, _)| !handle.answered.contains(key));
            if !questions.is_empty() {
                return Ok(Step::Asks(Box::new(Round::of_task(handle.clone(), questions))));
            }
        }
    }

    async fn answer_and_poll(
        &self,
        call: &Call<'_>,
        handle: &mut TaskHandle,
        answers: &mut Answers,
    ) -> Result<Task, Failure> {
        let mut refusal = None;
        if !answers.is_empty() {
            match self.update_task(&handle.id, &to_raw(answers), call.relay).await {
                Ok(()) => {}
                // The task may have ended or gone meanwhile, which the poll will say.
                Err(failure) if failure.kind() == FailureKind::RpcError => refusal = Some(failure),
                Err(failure) => return Err(failure),
            }
        }
        if refusal.is_none() {
            handle.answered.extend(std::mem::take(answers).into_keys());
        }

        let runtime = self.context.runtime();
        let pause = handle.next_poll_at.saturating_sub(unix_millis(runtime.wall_time()));
        // The clock may have been set back.
        runtime.sleep(Duration::from_millis(pause.min(handle.interval_ms))).await;
        let task = self.get_task(&handle.id, call.relay).await;
        if let Ok(task) = &task {
            handle.interval_ms = millis(poll_interval(task));
        }
        self.plan_poll(handle);

        let task = task?;
        if let Some(refusal) = refusal
            && open_questions(&task).iter().any(|(key, _)| answers.contains_key(key))
        {
            return Err(refusal);
        }
        answers.clear();
        Ok(task)
    }
}

impl StatusReports {
    fn report(&mut self, task: &Task, call: &Call<'_>) {
        let status = task.status_message.as_deref().unwrap_or("working");
        let Some(on_notice) = call.on_notice else { return };
        if self.latest.as_deref() == Some(status) {
            return;
        }
        self.latest = Some(status.to_owned());
        self.count += 1;
        let progress = Object::default().with("progress", &self.count).with("message", status);
        on_notice(&Notification::new(method::PROGRESS, Some(&progress)));
    }
}

/// Whether the next poll may succeed where this one failed.
fn may_pass(failure: &Failure) -> bool {
    let is_internal = failure.kind() == FailureKind::RpcError
        && failure.rpc_error().is_some_and(|error| error.code == RpcError::INTERNAL_ERROR);
    failure.is_outage() || is_internal
}

fn open_questions(task: &Task) -> Vec<(String, Box<RawValue>)> {
    let requests = task.input_requests.as_deref().and_then(Object::parse).unwrap_or_default();
    requests.members().map(|(key, request)| (key.to_owned(), request.to_owned())).collect()
}

/// What the call would have given, for a task that has ended.
fn outcome(task: Task) -> Result<Box<RawValue>, Failure> {
    let said = task.status_message.map_or(String::new(), |message| format!(": {message}"));
    match (task.status, task.result, task.error) {
        (TaskStatus::Cancelled, ..) => {
            Err(Failure::new(FailureKind::Cancelled, format!("its task was cancelled{said}")))
        }
        (_, Some(result), _) if result.get().starts_with('{') => Ok(result),
        (_, _, Some(error)) => Err(Failure::from(error)),
        (TaskStatus::Failed, ..) => {
            Err(RpcError::new(RpcError::INTERNAL_ERROR, format!("its task failed{said}")).into())
        }
        _ => Err(Failure::malformed("its task has ended with no result that is a JSON object")),
    }
}
