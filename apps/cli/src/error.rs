//! What can go wrong in a command, and the status that each ends with.

use std::io;
use std::process::ExitCode;

use pegboard::adapters::minilm::DownloadError;
use pegboard::config::{ConfigError, InstallError};
use pegboard::gateway::TokenError;
use pegboard::text::one_line;
use pegboard::{BuildError, Error, FailureKind};
use serde::{Deserialize, Serialize};

use crate::session::{Place, Refusal, SessionError};
use crate::shell;

/// How the process ends. Scripts rely on these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Done,
    ToolError,
    Usage,
    Unreachable,
    Pending,
    Refused,
    OutcomeUnknown,
    Signal(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::ToolError => 1,
            Exit::Usage => 2,
            Exit::Unreachable => 3,
            Exit::Pending => 4,
            Exit::Refused => 5,
            Exit::OutcomeUnknown => 6,
            Exit::Signal(number) => 128 + number,
        })
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            Error::Server(failure) if failure.kind() == FailureKind::Cancelled => Self::Refused,
            // A JSON-RPC error is the server's own answer, so the outcome is known.
            Error::Server(failure)
                if failure.may_have_run() && failure.kind() != FailureKind::RpcError =>
            {
                Self::OutcomeUnknown
            }
            Error::Server(_) => Self::Unreachable,
            Error::Pending(_) => Self::Pending,
            Error::Unfinished { .. } => Self::OutcomeUnknown,
            Error::Denied { .. }
            | Error::Unreviewed { .. }
            | Error::Declined { .. }
            | Error::Untrusted { .. }
            | Error::Verification { .. }
            | Error::Occupied { .. } => Self::Refused,
            _ => Self::Usage,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CliError {
    #[error("{0}{hint}", hint = hint(.0))]
    Toolkit(#[from] Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error(transparent)]
    Build(BuildError),
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{place} can't be used, since {cause}.")]
    Session { place: String, cause: SessionError },
    #[error(
        "an approval can be given only at a terminal. It is still pending: ask a person to run this command."
    )]
    NoTerminal,
    #[error("the call was declined, and will not run.")]
    NotApproved,
    #[error(
        "the gateway {}. Put one from `pegboard token create` in PEGBOARD_TOKEN, or a fresh access token if the gateway has an issuer.",
        if *.was_sent { "refused the token" } else { "needs a token" }
    )]
    NoToken { was_sent: bool },
    #[error("{}", no_gateway(.0))]
    NoGateway(Error),
    #[error("{}", without_advice(.0))]
    Unadvised(Error),
    #[error("the files are not trusted. {0}")]
    NotTrusted(&'static str),
    #[error("the changes are not accepted. {0}")]
    NotAccepted(&'static str),
    #[error("the sign-in is still pending: {0}")]
    StillPending(String),
    #[error("can't write the result: {0}")]
    Output(#[from] io::Error),
    #[error("the request may have been sent, but what came of it can't be written: {0}")]
    OutcomeLost(io::Error),
    #[error("the tool ran, but its result can't be written: {0}")]
    ResultLost(io::Error),
    #[error("the tool ran, but gave no structuredContent for --structured to print. {whereabouts}")]
    NoStructuredContent { whereabouts: String },
    #[error("interrupted. If a tool was running, it was cancelled, and may have had its effect.")]
    Interrupted(u8),
    #[error(
        "interrupted. The call goes on: `pegboard wait {id}` waits for it again, and `pegboard cancel {id}` cancels it."
    )]
    StoppedWaiting { signal: u8, id: String },
}

impl From<BuildError> for CliError {
    fn from(error: BuildError) -> Self {
        if let BuildError::Servers(error) = error {
            Self::Toolkit(error)
        } else {
            Self::Build(error)
        }
    }
}

impl CliError {
    pub(crate) fn session(place: &Place, cause: SessionError) -> Self {
        Self::Session { place: place.to_string(), cause }
    }

    pub(crate) fn no_current_folder(error: io::Error) -> Self {
        Self::Usage(format!("can't tell which folder this is: {error}"))
    }

    /// This error, from a command that prints only after it has sent its request.
    pub(crate) fn after_request(self) -> Self {
        match self {
            Self::Output(error) => Self::OutcomeLost(error),
            other => other,
        }
    }

    /// This error, from reading a resource or a prompt. Neither has an effect to check, or a schema.
    pub(crate) fn without_tool_advice(self) -> Self {
        let Self::Toolkit(error) = self else { return self };
        match &error {
            Error::Arguments { .. } => Self::Unadvised(error),
            Error::Server(failure)
                if failure.kind() == FailureKind::RpcError && failure.may_have_run() =>
            {
                Self::Unadvised(error)
            }
            _ => Self::Toolkit(error),
        }
    }

    /// This error, from a command that only waits for the background call `id`.
    pub(crate) fn while_waiting_for(self, id: &str) -> Self {
        match self {
            Self::Interrupted(signal) => Self::StoppedWaiting { signal, id: id.to_owned() },
            other => other,
        }
    }

    pub(crate) fn kind(&self) -> &str {
        match self {
            Self::Refused(refusal) => &refusal.kind,
            Self::Session { .. } => "session",
            Self::Toolkit(error) | Self::NoGateway(error) | Self::Unadvised(error) => error.kind(),
            Self::Config(_) | Self::Install(_) | Self::Build(_) => "config",
            Self::Download(_) => "download",
            Self::Usage(_) | Self::Token(_) => "usage",
            Self::NoTerminal => "denied",
            Self::NotApproved | Self::NotAccepted(_) => "declined",
            Self::NotTrusted(_) => "untrusted",
            Self::NoToken { .. } | Self::StillPending(_) => "auth",
            Self::Output(_)
            | Self::OutcomeLost(_)
            | Self::ResultLost(_)
            | Self::NoStructuredContent { .. } => "output",
            Self::Interrupted(_) | Self::StoppedWaiting { .. } => "interrupted",
        }
    }

    pub(crate) fn server(&self) -> Option<&str> {
        match self {
            Self::Toolkit(error) | Self::NoGateway(error) | Self::Unadvised(error) => {
                error.server()
            }
            Self::Refused(refusal) => refusal.server.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Toolkit(error) | Self::NoGateway(error) | Self::Unadvised(error) => error.into(),
            Self::Refused(refusal) => refusal.exit,
            Self::Session { .. } => Exit::Unreachable,
            Self::Config(_)
            | Self::Install(_)
            | Self::Build(_)
            | Self::Usage(_)
            | Self::Token(_)
            | Self::Output(_) => Exit::Usage,
            Self::NoTerminal
            | Self::NotApproved
            | Self::NotTrusted(_)
            | Self::NotAccepted(_)
            | Self::Download(DownloadError::Mismatch(_)) => Exit::Refused,
            Self::Download(DownloadError::Disk(_)) => Exit::Usage,
            Self::NoToken { .. } | Self::StillPending(_) | Self::Download(_) => Exit::Unreachable,
            Self::OutcomeLost(_) | Self::ResultLost(_) | Self::NoStructuredContent { .. } => {
                Exit::OutcomeUnknown
            }
            Self::Interrupted(signal) | Self::StoppedWaiting { signal, .. } => {
                Exit::Signal(*signal)
            }
        }
    }
}

/// A failure's own words would name a server, and an entry, that the user doesn't have.
fn no_gateway(error: &Error) -> String {
    let Error::Server(failure) = error else { return error.to_string() };
    let advice = match failure.kind() {
        FailureKind::Transport => {
            "\n  Check the address, and that `pegboard serve --http` runs there."
        }
        _ => "",
    };
    format!("the gateway that --via names can't be used: {}{advice}", failure.message())
}

fn without_advice(error: &Error) -> String {
    match error {
        Error::Server(failure) => {
            format!("{}: the request failed: {}", failure.server(), failure.message())
        }
        _ => error.to_string(),
    }
}

fn hint(error: &Error) -> String {
    let hint = match error {
        Error::Arguments { name, .. } if name.contains('/') => format!(
            "`pegboard describe {}` shows its parameters. If its schema is wrong, call it with --no-validate.",
            shell::quoted(&one_line(name, 200))
        ),
        Error::Unknown { what, suggestions, .. } if suggestions.is_empty() => match *what {
            "tool" => {
                "`pegboard search WORDS` finds one, and `pegboard tools` lists them.".to_owned()
            }
            "skill" => "`pegboard skills list` does that.".to_owned(),
            "server" | "prompt" => format!("`pegboard {what}s` does that."),
            _ => return String::new(),
        },
        Error::Unknown { what: "tool", server: None, .. } => {
            "If the tool is new, name its server, or run `pegboard tools --refresh`.".to_owned()
        }
        Error::Occupied { .. } => "Move it away, or add --force to lose it.".to_owned(),
        _ => return String::new(),
    };
    format!("\n  {hint}")
}
