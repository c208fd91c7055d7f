//! How a request to one server goes wrong.

use std::fmt;
use std::time::Duration;

use http::StatusCode;
use serde_json::value::RawValue;

use super::{AuthError, Challenge, Exit};
use crate::base::secrets::Secrets;
use crate::base::text::one_line;
use crate::wire::{Message, RpcError};

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The server could not be started or reached, or the connection was lost.
    Transport,
    /// The server took too long.
    Timeout,
    /// The server answered with an HTTP error; see [`Failure::status`].
    HttpStatus,
    /// The reply was not what the protocol allows, or was past a limit.
    MalformedBody,
    /// The server answered with a JSON-RPC error; see [`Failure::rpc_error`].
    RpcError,
    /// The server wants a credential that we don't have.
    Auth,
    /// The call ran as a task or in the background, and someone cancelled it.
    Cancelled,
    /// The call ran as a task or in the background, and whoever had it no longer does.
    TaskLost,
}

impl FailureKind {
    /// The name used in JSON output, such as `http-status`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Transport => "transport",
            Self::Timeout => "timeout",
            Self::HttpStatus => "http-status",
            Self::MalformedBody => "malformed-body",
            Self::RpcError => "rpc-error",
            Self::Auth => "auth",
            Self::Cancelled => "cancelled",
            Self::TaskLost => "task-lost",
        }
    }

    /// The kind whose [`as_str`](Self::as_str) is `name`. An unknown one counts as `Transport`.
    pub(crate) fn named(name: &str) -> Self {
        [
            Self::Timeout,
            Self::HttpStatus,
            Self::MalformedBody,
            Self::RpcError,
            Self::Auth,
            Self::Cancelled,
            Self::TaskLost,
        ]
        .into_iter()
        .find(|kind| kind.as_str() == name)
        .unwrap_or(Self::Transport)
    }
}

/// What Pegboard was doing when it failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Starting the server and agreeing on a protocol version.
    Start,
    /// Signing in, or out.
    SignIn,
    /// Listing tools, resources or prompts.
    List,
    /// Calling a tool, reading a resource or getting a prompt.
    Call,
}

/// A request that ended without a result.
///
/// ```
/// use pegboard_core::{Failure, FailureKind};
///
/// let lost = Failure::new(FailureKind::Transport, "the connection was lost");
/// assert!(lost.may_have_run());
/// assert!(!lost.not_run().may_have_run());
/// ```
#[derive(Debug, Clone)]
pub struct Failure(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    kind: FailureKind,
    message: String,
    origin: Option<(String, Phase)>,
    may_have_run: bool,
    status: Option<StatusCode>,
    rpc_error: Option<RpcError>,
    exit: Option<Exit>,
    stderr: Vec<String>,
    /// Like `stderr`, it is only for the owner and the log, and so is no part of the message.
    private_cause: Option<String>,
    refusal: Option<Refusal>,
    /// How long the server has asked us to wait.
    retry_after: Option<Duration>,
    /// A challenge that only a sign-in can meet.
    login: Option<Challenge>,
    lacks_program: bool,
    /// The message says what to do already.
    is_explained: bool,
    /// It happened behind a gateway, which keeps the server's stderr to itself.
    is_at_gateway: bool,
    /// The messages that were too large to keep, without their payloads.
    skipped: Vec<Message>,
    /// The id of the background call that goes on in spite of it.
    background_id: Option<String>,
}

/// A reason, read from HTTP, for which the server turned a request away before dispatch.
#[derive(Debug, Clone)]
pub(crate) enum Refusal {
    Challenge(Challenge),
    SessionExpired,
}

impl Failure {
    /// A failure after which the request may have run. That is the safe thing to assume.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            origin: None,
            may_have_run: true,
            status: None,
            rpc_error: None,
            exit: None,
            stderr: Vec::new(),
            private_cause: None,
            refusal: None,
            retry_after: None,
            login: None,
            lacks_program: false,
            is_explained: false,
            is_at_gateway: false,
            skipped: Vec::new(),
            background_id: None,
        }))
    }

    /// Records that the request certainly did not run.
    #[must_use]
    pub fn not_run(mut self) -> Self {
        self.0.may_have_run = false;
        self
    }

    /// Records the HTTP status that came with the failure.
    #[must_use]
    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = Some(status);
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    /// What went wrong, without the server's name.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The server's label.
    pub fn server(&self) -> &str {
        self.0.origin.as_ref().map_or("", |(server, _)| server)
    }

    /// What Pegboard was doing.
    pub fn phase(&self) -> Phase {
        self.0.origin.as_ref().map_or(Phase::Call, |(_, phase)| *phase)
    }

    /// Whether the server may have run the caller's request. If so, sending it again may run it
    /// twice. A failure to start or to list comes before the request is sent.
    pub fn may_have_run(&self) -> bool {
        self.0.may_have_run
    }

    /// Whether a sign-in would help. See [`Toolkit::login`](crate::Toolkit::login).
    pub fn needs_login(&self) -> bool {
        self.0.login.is_some()
    }

    /// Whether this process found no program of the name that the server's `command` gives.
    pub fn lacks_program(&self) -> bool {
        self.0.lacks_program
    }

    /// The HTTP status, if the server answered with an error status.
    pub fn status(&self) -> Option<StatusCode> {
        self.0.status
    }

    /// The server's own code, message and data.
    pub fn rpc_error(&self) -> Option<&RpcError> {
        self.0.rpc_error.as_ref()
    }

    /// How the server's process ended, if it did.
    pub fn exit(&self) -> Option<Exit> {
        self.0.exit
    }

    /// The last lines that the server's process wrote to stderr.
    pub fn stderr(&self) -> &[String] {
        &self.0.stderr
    }

    pub(crate) fn transport(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transport, message)
    }

    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::new(FailureKind::MalformedBody, message)
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        Self::malformed(format!(
            "a message is over the limit of {limit} bytes (limits.message_bytes)"
        ))
    }

    /// Records that only `messages` are lost. Their stream goes on, unless there are none.
    pub(crate) fn skipping(mut self, messages: Vec<Message>) -> Self {
        self.0.skipped = messages;
        self
    }

    pub(crate) fn skipped(&self) -> Option<&[Message]> {
        if self.0.skipped.is_empty() { None } else { Some(&self.0.skipped) }
    }

    /// Records that the request was taken back while it still waited to be sent.
    pub(crate) fn withdrawn(mut self) -> Self {
        self.0.message += ". The request was still waiting to be sent, and has been withdrawn";
        self.not_run()
    }

    /// Records that part of the request reached the server earlier, whatever this step says.
    pub(crate) fn after_dispatch(mut self) -> Self {
        self.0.may_have_run = true;
        self.0.refusal = None;
        self
    }

    /// Records that the message says what to do, so that no advice is added to it.
    pub(crate) fn explained(mut self) -> Self {
        self.0.is_explained = true;
        self
    }

    /// Adds what to do to the message itself.
    pub(crate) fn advised(mut self, advice: &str) -> Self {
        self.0.message = format!("{}. {advice}", self.0.message);
        self.explained()
    }

    pub(crate) fn is_explained(&self) -> bool {
        self.0.is_explained
    }

    pub(crate) fn at_gateway(mut self) -> Self {
        self.0.is_at_gateway = true;
        self
    }

    pub(crate) fn lacking_program(mut self) -> Self {
        self.0.lacks_program = true;
        self
    }

    pub(crate) fn with_rpc_error(mut self, error: Option<RpcError>) -> Self {
        self.0.rpc_error = error;
        self
    }

    pub(crate) fn with_exit(mut self, exit: Option<Exit>) -> Self {
        self.0.exit = exit;
        self
    }

    pub(crate) fn with_stderr(mut self, lines: Vec<String>) -> Self {
        if !lines.is_empty() {
            self.0.stderr = lines;
        }
        self
    }

    pub(crate) fn with_private_cause(mut self, cause: Option<String>) -> Self {
        self.0.private_cause = cause;
        self
    }

    pub(crate) fn private_cause(&self) -> Option<&str> {
        self.0.private_cause.as_deref()
    }

    pub(crate) fn refused(mut self, refusal: Refusal) -> Self {
        self.0.refusal = Some(refusal);
        self.not_run()
    }

    pub(crate) fn with_retry_after(mut self, wait: Option<Duration>) -> Self {
        self.0.retry_after = wait;
        self
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the server, or a proxy before it, asks for a wait.
    pub(crate) fn asks_for_a_wait(&self) -> bool {
        self.retry_after().is_some() || self.status() == Some(StatusCode::TOO_MANY_REQUESTS)
    }

    /// Whether the server is out of reach or overloaded, rather than refusing the request itself.
    pub(crate) fn is_outage(&self) -> bool {
        match self.kind() {
            FailureKind::Transport | FailureKind::Timeout => true,
            FailureKind::HttpStatus => {
                self.asks_for_a_wait()
                    || self.status().is_some_and(|status| status.is_server_error())
            }
            _ => false,
        }
    }

    /// The id to [`wait`](crate::Toolkit::wait) by, if the call is a task that may still be running
    /// on a server that can't be reached just now.
    pub fn background_id(&self) -> Option<&str> {
        self.0.background_id.as_deref()
    }

    pub(crate) fn with_background_id(mut self, id: &str) -> Self {
        self.0.background_id = Some(id.to_owned());
        self.after_dispatch()
    }

    /// Whether this is a 401 or a 403 that says in `WWW-Authenticate` what it wants.
    pub(crate) fn asks_for_a_sign_in(&self) -> bool {
        matches!(self.refusal(), Some(Refusal::Challenge(challenge)) if !challenge.header.is_empty())
    }

    /// Whether this is a 401 with no `WWW-Authenticate`, which servers send for many reasons.
    pub(crate) fn is_bare_401(&self) -> bool {
        matches!(self.refusal(), Some(Refusal::Challenge(challenge)) if challenge.header.is_empty())
    }

    pub(crate) fn wanting_login(mut self, challenge: Challenge) -> Self {
        self.0.login = Some(challenge);
        self
    }

    pub(crate) fn login(&self) -> Option<&Challenge> {
        self.0.login.as_ref()
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        self.0.refusal.as_ref()
    }

    /// The JSON-RPC error, unless it came under a status that says a gateway or the server broke.
    pub(crate) fn rpc_answer(&self) -> Option<&RpcError> {
        self.rpc_error().filter(|_| self.kind() == FailureKind::RpcError)
    }

    pub(crate) fn redacted(mut self, secrets: &Secrets) -> Self {
        self.0.message = secrets.redact(&self.0.message);
        if let Some(error) = &mut self.0.rpc_error {
            error.message = secrets.redact(&error.message);
            let data = error.data.take().map(|data| secrets.redact(data.get()));
            error.data = data.and_then(|data| RawValue::from_string(data).ok());
        }
        self
    }

    /// Names the server and the phase, and makes the message fit to show. The first call wins.
    pub(crate) fn attributed(mut self, server: &str, phase: Phase, secrets: &Secrets) -> Self {
        if self.0.origin.is_some() {
            return self;
        }
        // Redacting comes before cutting, which could leave half a secret.
        self = self.redacted(secrets);
        self.0.message = one_line(&self.0.message, 1000);
        self.0.private_cause =
            self.private_cause().map(|cause| one_line(&secrets.redact(cause), 1000));
        self.0.origin = Some((server.to_owned(), phase));
        self.0.may_have_run &= phase == Phase::Call;
        self
    }

    /// What the reader can do about it.
    fn advice(&self) -> Option<String> {
        let advice = match (self.kind(), self.phase()) {
            (FailureKind::RpcError | FailureKind::Cancelled, _) if self.may_have_run() => {
                "Part of it may have run. Check before you retry."
            }
            _ if self.may_have_run() => {
                "It may have run, so it was not sent again. Check its effect before you retry."
            }
            _ if self.0.is_at_gateway => "The gateway's log has the details.",
            _ if self.0.is_explained => return None,
            (FailureKind::RpcError, _) => return None,
            _ if self.needs_login() => {
                return Some(format!("Sign in with `pegboard login {}`.", self.server()));
            }
            _ if self.status() == Some(StatusCode::TOO_MANY_REQUESTS) => {
                "The server is limiting requests, so wait before you retry."
            }
            (FailureKind::Auth, _) => {
                "Check the credential in this server's entry, if it has one, or else sign in again."
            }
            (FailureKind::Timeout, _) => "If the server is only slow, raise that setting.",
            (_, Phase::Start) => "Check this server's entry in the config, and that it can run.",
            _ => return None,
        };
        Some(advice.to_owned())
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        let mut failure = Self::new(FailureKind::RpcError, error.to_string());
        failure.0.may_have_run = !error.precedes_dispatch();
        failure.with_rpc_error(Some(error))
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        let failure = Self::new(FailureKind::Auth, error.message);
        failure.with_private_cause(error.private_cause).not_run().explained()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((server, phase)) = &self.0.origin {
            let doing = match phase {
                Phase::Start => "could not start",
                Phase::SignIn => "the sign-in failed",
                Phase::List => "listing failed",
                Phase::Call => "the request failed",
            };
            write!(f, "{server}: {doing}: ")?;
        }
        f.write_str(self.message())?;
        if let Some(cause) = self.private_cause() {
            write!(f, "\n  cause: {cause}")?;
        }
        for line in self.stderr() {
            write!(f, "\n  stderr: {line}")?;
        }
        if let Some(id) = self.background_id() {
            write!(
                f,
                "\n  Its task may still be running. When the server is back, `pegboard wait {id}` gives the result."
            )?;
        } else if let Some(advice) = self.advice() {
            write!(f, "\n  {advice}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {}
