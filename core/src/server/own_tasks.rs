//! A call of one's own tool that runs as a task.

use serde_json::value::RawValue;

use super::inbound::{Inbound, Outcome};
use super::own_tools::to_outcome;
use super::tasking::{Continuation, TaskOffer, Work, missing_extension};
use super::{Context, TaskSupport, Tool};
use crate::base::json::to_raw;
use crate::wire::RpcError;

/// Answers a call of `tool`, whose `arguments` have been checked: with a task, with a round of the
/// task that it has become, or as an ordinary call.
pub(super) async fn call(tool: &dyn Tool, inbound: &Inbound, arguments: &RawValue) -> Outcome {
    let support = tool.task_support();
    if support == TaskSupport::Forbidden {
        return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "This tool doesn't run as a task"));
    }
    if inbound.takes_a_task() {
        return begin(tool, inbound, arguments).await;
    }
    let is_task = inbound.tasking.offer == TaskOffer::Running;
    // A toolkit in this process has no connection to lose.
    if support == TaskSupport::Required && !is_task && !inbound.host.is_behind_gate {
        return Err(if inbound.is_legacy() {
            RpcError::new(RpcError::METHOD_NOT_FOUND, "This tool runs only as a task")
        } else {
            missing_extension()
        });
    }
    let run = async |context: Context| {
        // This also keeps the first answers for the rounds to come.
        tool.before_task(arguments, &context)?;
        tool.call(arguments, context).await
    };
    Context::run(inbound, run, |returned| match returned {
        Err(error) if is_task => match error.downcast::<RpcError>() {
            Ok(error) => Err(*error),
            Err(other) => to_outcome(Err(other)),
        },
        returned => to_outcome(returned),
    })
    .await
}

/// Gets the answers that the tool wants first, and then has the endpoint make the task.
async fn begin(tool: &dyn Tool, inbound: &Inbound, arguments: &RawValue) -> Outcome {
    let ask = async |context: Context| {
        tool.before_task(arguments, &context)?;
        Ok(context.state())
    };
    Context::run(inbound, ask, |returned| match returned {
        Ok(state) => {
            inbound.tasking.set_subject(to_raw(tool.name()));
            let continuation = Continuation { state: Some(state), work: Work::NotBegun };
            Ok(inbound.tasking.continue_with(continuation))
        }
        Err(error) => to_outcome(Err(error)),
    })
    .await
}
