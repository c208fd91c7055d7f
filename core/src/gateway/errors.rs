//! How the gateway words an error for its caller.

use serde_json::json;
use serde_json::value::RawValue;

use super::instructions::PASSING_VARIABLES;
use super::request::Request;
use crate::base::json::Object;
use crate::client::RelayedFailure;
use crate::functions::ModelReply;
use crate::model::{Error, Failure, Phase, ToolResult};
use crate::server::{Outcome, results};
use crate::wire::{RpcError, meta};

/// All that a caller hears of a store's fault. Its cause may name the store, and goes to the log.
const STORE_FAILED: &str = "the gateway can't use its store just now";

/// A JSON-RPC error of the gateway's own, which no server is blamed for.
pub(super) fn own_error(error: RpcError) -> Error {
    Failure::from(error).not_run().into()
}

/// For any request but a tool call.
pub(super) fn to_rpc_error(error: Error) -> RpcError {
    if let Error::Server(failure) = &error
        && let Some(answer) = failure.rpc_answer().cloned()
    {
        if is_our_own(failure) {
            return answer;
        }
        if answer.code == RpcError::NO_SUCH_RESOURCE {
            return RpcError { code: RpcError::INVALID_PARAMS, ..answer };
        }
        // An error about the form of our own request would make the caller send theirs again.
        if !answer.precedes_dispatch() && failure.phase() == Phase::Call {
            return answer;
        }
    }
    log_for_owner(&error);
    let code = match error {
        Error::Unknown { .. }
        | Error::Ambiguous { .. }
        | Error::Arguments { .. }
        | Error::Verification { .. } => RpcError::INVALID_PARAMS,
        _ => RpcError::INTERNAL_ERROR,
    };
    RpcError::new(code, text_for_caller(error))
}

impl Request<'_> {
    /// For a call of a server's tool by its listed name.
    pub(super) fn listed_tools_error(self, error: Error, name: &str) -> Outcome {
        match &error {
            Error::Unknown { what: "tool", .. } => Err(RpcError::invalid_params(format!(
                "Unknown tool: {name}. Use a name from the current list of tools."
            ))),
            Error::Ambiguous { .. } => Err(RpcError::invalid_params(format!(
                "Several servers have a tool named {name}, so none is served under it. The user can remove \
                 `prefix = false` from one."
            ))),
            Error::Server(failure) if failure.rpc_answer().is_some() => {
                Err(protocol_error_of_call(error))
            }
            _ => Ok(self.as_tool_error(error)),
        }
    }

    /// For a call of one of our own tools. A model can act on a server's error only if it comes as a result.
    pub(super) fn own_tools_error(self, error: Error) -> Outcome {
        if let Error::Server(failure) = &error
            && let Some(answer) = failure.rpc_answer()
            && (is_our_own(failure) || answer.code == RpcError::MISSING_CAPABILITY)
        {
            return Err(protocol_error_of_call(error));
        }
        Ok(self.as_tool_error(error))
    }

    fn as_tool_error(self, error: Error) -> Box<RawValue> {
        let error = match error {
            Error::Server(failure) if self.has_reached_server() => failure.after_dispatch().into(),
            other => other,
        };
        log_for_owner(&error);
        match error {
            Error::Config { server, reason } if self.caller().is_owner() => {
                let text = format!(
                    "{server} is unavailable: {reason}. Nothing ran. The user can mend that.{PASSING_VARIABLES}"
                );
                tool_error(&text, None)
            }
            Error::Server(ref failure) => {
                let meta = Object::default().with(meta::FAILURE, &RelayedFailure::new(failure));
                tool_error(&ModelReply::from(error).text, Some(meta))
            }
            Error::Store(_) => {
                let may_have_run = self.has_reached_server();
                let failure = json!({ "kind": error.kind(), "mayHaveRun": may_have_run, "message": STORE_FAILED });
                let meta = Object::default().with(meta::FAILURE, &failure);
                tool_error(&text_for_caller(error), Some(meta))
            }
            error => tool_error(&text_for_caller(error), None),
        }
    }
}

fn text_for_caller(error: Error) -> String {
    match error {
        Error::Store(_) => format!(
            "This request ran nothing, since {STORE_FAILED}. You can try again in a few seconds: an approval or \
             an answer that it had is still good."
        ),
        error => ModelReply::from(error).text,
    }
}

pub(super) fn tool_error(text: &str, meta: Option<Object<'_>>) -> Box<RawValue> {
    let result = ToolResult::from_error(text);
    results::complete(Object::parse(result.raw()).unwrap_or_default().with_some("_meta", meta))
}

fn protocol_error_of_call(error: Error) -> RpcError {
    let mut answer = to_rpc_error(error);
    // On HTTP that code is a 404, which says that the gateway has no `tools/call`.
    if answer.code == RpcError::METHOD_NOT_FOUND {
        answer.code = RpcError::INTERNAL_ERROR;
    }
    answer
}

fn is_our_own(failure: &Failure) -> bool {
    failure.server().is_empty()
}

/// No caller is shown a server's stderr, and only the owner what is wrong with its entry.
fn log_for_owner(error: &Error) {
    match error {
        Error::Server(failure)
            if failure.rpc_answer().is_some() && failure.phase() == Phase::Call => {}
        Error::Server(_) | Error::Config { .. } | Error::Store(_) => tracing::warn!("{error}"),
        _ => {}
    }
}
