//! A server's failure on its way through a gateway. A model needs it as a tool's result, and a
//! program needs to know whether the call may have run, so the result's `_meta` says that.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::json::Object;
use crate::model::{Failure, FailureKind};
use crate::wire::meta;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RelayedFailure {
    kind: String,
    may_have_run: bool,
    message: String,
}

impl RelayedFailure {
    pub(crate) fn new(failure: &Failure) -> Self {
        let message = if failure.needs_login() {
            format!("it needs `pegboard login {}` on the gateway's machine", failure.server())
        } else {
            failure.message().to_owned()
        };
        Self {
            kind: failure.kind().as_str().to_owned(),
            may_have_run: failure.may_have_run(),
            message,
        }
    }

    /// The failure that a gateway's `result` stands for, if it stands for one.
    pub(super) fn read(result: &RawValue) -> Option<Failure> {
        let result = Object::parse(result)?;
        if !result.is_true("isError") {
            return None;
        }
        let Self { kind, may_have_run, message } = result.object("_meta")?.read(meta::FAILURE)?;
        let failure = Failure::new(FailureKind::named(&kind), message).at_gateway();
        Some(if may_have_run { failure } else { failure.not_run() })
    }
}
