//! What a session answers with, in a form that loses nothing on the way.

use http::{HeaderValue, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::json::{Object, to_raw};
use crate::base::secrets::Secrets;
use crate::model::{Challenge, Exit, Failure, FailureKind, Phase};
use crate::wire::RpcError;

const REPLY: &str = "reply";

/// The result that carries `outcome`. It goes as one string, since a frame would change a
/// payload's line breaks, and add to its depth.
pub(crate) fn pack<T: Serialize>(outcome: Result<T, Failure>) -> Box<RawValue> {
    let outcome = to_raw(&outcome.map_err(|failure| PackedFailure::new(&failure)));
    to_raw(&Object::default().with(REPLY, outcome.get()))
}

pub(super) fn unpack<T: DeserializeOwned>(result: &RawValue) -> Result<T, Failure> {
    #[derive(Deserialize)]
    struct Packed {
        reply: String,
    }
    let outcome = serde_json::from_str(result.get())
        .and_then(|packed: Packed| serde_json::from_str::<Result<T, PackedFailure>>(&packed.reply));
    match outcome {
        Ok(outcome) => outcome.map_err(Failure::from),
        Err(error) => {
            Err(Failure::malformed(format!("its session's reply can't be read: {error}")))
        }
    }
}

/// All of a [`Failure`], so that a command says and does just what it would have alone.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedFailure {
    kind: String,
    message: String,
    server: String,
    #[serde(with = "PackedPhase")]
    phase: Phase,
    may_have_run: bool,
    is_explained: bool,
    status: Option<u16>,
    rpc_error: Option<(i64, String, Option<Box<RawValue>>)>,
    exit_code: Option<i32>,
    exit_signal: Option<i32>,
    stderr: Vec<String>,
    private_cause: Option<String>,
    login: Option<PackedChallenge>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Phase")]
enum PackedPhase {
    Start,
    SignIn,
    List,
    Call,
}

#[derive(Serialize, Deserialize)]
struct PackedChallenge {
    status: u16,
    header: String,
    rejected: Option<Vec<u8>>,
}

impl PackedFailure {
    pub(crate) fn new(failure: &Failure) -> Self {
        let (exit_code, exit_signal) = match failure.exit() {
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            None => (None, None),
        };
        Self {
            kind: failure.kind().as_str().to_owned(),
            message: failure.message().to_owned(),
            server: failure.server().to_owned(),
            phase: failure.phase(),
            may_have_run: failure.may_have_run(),
            is_explained: failure.is_explained(),
            status: failure.status().map(|status| status.as_u16()),
            rpc_error: failure
                .rpc_error()
                .map(|error| (error.code, error.message.clone(), error.data.clone())),
            exit_code,
            exit_signal,
            stderr: failure.stderr().to_vec(),
            private_cause: failure.private_cause().map(str::to_owned),
            login: failure.login().map(|challenge| PackedChallenge {
                status: challenge.status.as_u16(),
                header: challenge.header.clone(),
                rejected: challenge.rejected.as_ref().map(|value| value.as_bytes().to_vec()),
            }),
        }
    }
}

impl From<PackedFailure> for Failure {
    fn from(packed: PackedFailure) -> Self {
        let rpc_error =
            packed.rpc_error.map(|(code, message, data)| RpcError { code, message, data });
        let mut failure = Self::new(FailureKind::named(&packed.kind), packed.message)
            .with_rpc_error(rpc_error)
            .with_exit(packed.exit_code.map(Exit::Code).or(packed.exit_signal.map(Exit::Signal)))
            .with_stderr(packed.stderr)
            .with_private_cause(packed.private_cause);
        if !packed.may_have_run {
            failure = failure.not_run();
        }
        if packed.is_explained {
            failure = failure.explained();
        }
        if let Some(Ok(status)) = packed.status.map(StatusCode::from_u16) {
            failure = failure.with_status(status);
        }
        if let Some(PackedChallenge { status, header, rejected }) = packed.login
            && let Ok(status) = StatusCode::from_u16(status)
        {
            let rejected = rejected.and_then(|bytes| HeaderValue::from_bytes(&bytes).ok());
            failure = failure.wanting_login(Challenge { status, header, rejected });
        }
        // Whoever sent the request knows best what it was for, unless it failed on the way there.
        match packed.phase {
            Phase::Call => failure,
            phase => failure.attributed(&packed.server, phase, &Secrets::default()),
        }
    }
}
