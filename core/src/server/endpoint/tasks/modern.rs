//! Tasks as the 2026-07-28 extension has them.

use std::sync::Arc;

use super::record::Ending;
use crate::base::json::{Object, object_of, to_raw};
use crate::server::endpoint::Inner;
use crate::server::inbound::{Inbound, Outcome};
use crate::server::results;
use crate::server::tasking::{Continuation, TaskOffer, Work, missing_extension};
use crate::wire::{RpcError, method, task};

impl Inner {
    /// The result of a call that its service wants to go on as a task.
    pub(in crate::server::endpoint) async fn answer_with_task(
        self: &Arc<Self>,
        inbound: &mut Inbound,
        continuation: Continuation,
    ) -> Outcome {
        let has_begun = continuation.work != Work::NotBegun;
        match self.start_task(inbound, continuation).await {
            Ok(task) => {
                let task = to_raw(&task);
                let fields = Object::parse(&task).unwrap_or_default();
                Ok(to_raw(&fields.with("resultType", task::RESULT_TYPE)))
            }
            // It is too late to refuse, so the caller waits as one who knows no tasks would.
            Err(_) if has_begun => {
                inbound.tasking.offer = TaskOffer::None;
                inbound.params = to_raw(&inbound.params().without("inputResponses")).into();
                self.service.answer(inbound).await
            }
            Err(error) => Err(error),
        }
    }

    /// Whether `method` is the extension's, and the service has tasks.
    pub(in crate::server::endpoint) fn is_task_method(&self, method: &str) -> bool {
        matches!(method, method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK)
            && self.service.has_tasks()
    }

    /// Only a caller who declares the extension may ask for its notifications, though none is sent.
    pub(in crate::server::endpoint) fn check_listening_to_tasks(
        &self,
        inbound: &Inbound,
    ) -> Result<(), RpcError> {
        let params = inbound.params();
        let wanted = params.object("notifications").unwrap_or_default();
        let ids: Vec<String> = wanted.read("taskIds").unwrap_or_default();
        if !ids.is_empty() && self.service.has_tasks() && !inbound.takes_a_task() {
            return Err(missing_extension());
        }
        Ok(())
    }

    pub(in crate::server::endpoint) async fn answer_task_method(
        self: &Arc<Self>,
        inbound: &Inbound,
    ) -> Outcome {
        if !inbound.takes_a_task() {
            return Err(missing_extension());
        }
        let id = self.task_id(inbound)?;
        match &*inbound.method {
            method::UPDATE_TASK => {
                let params = inbound.params();
                let Some(responses) = params.object("inputResponses") else {
                    return Err(RpcError::invalid_params("`inputResponses` must be an object"));
                };
                self.current_task(inbound, &id).await?;
                self.answer_task(&id, to_raw(&responses)).await?;
                Ok(results::complete(Object::default()))
            }
            method::CANCEL_TASK => {
                self.find_task(inbound, &id).await?;
                self.end_task(inbound, &id, Ending::Cancelled).await?;
                Ok(results::complete(Object::default()))
            }
            _ => {
                let record = self.current_task(inbound, &id).await?;
                let mut task = record.to_task(&id, self.tasks.store.now());
                let open = record.open_questions();
                if !open.is_empty() {
                    let open: Vec<_> = open.iter().map(|(key, it)| (key.as_str(), &**it)).collect();
                    task.input_requests = Some(object_of(&open));
                }
                match self.collect(inbound, &id, &record).await? {
                    Some(Ok(result)) => task.result = Some(result),
                    Some(Err(error)) => task.error = Some(error),
                    None => {}
                }
                Ok(results::complete(Object::parse(&to_raw(&task)).unwrap_or_default()))
            }
        }
    }
}
