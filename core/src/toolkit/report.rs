//! How each server is doing.

use futures::future::join_all;

use super::catalogue::{Moment, Need};
use super::{Toolkit, Upstream};
use crate::model::Error;
use crate::roster::TransportKind;
use crate::wire::{ProtocolVersion, ServerInfo};

/// What connecting to one server showed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServerReport {
    /// Its label.
    pub label: String,
    /// Where its entry came from.
    pub source: Option<String>,
    /// How it is reached. A broken entry may not say.
    pub transport: Option<TransportKind>,
    /// Whether it works.
    pub status: ServerStatus,
    /// The revision that it speaks, if it answered.
    pub protocol: Option<ProtocolVersion>,
    /// What it calls itself.
    pub info: Option<ServerInfo>,
    /// How many of its tools may be used.
    pub tools: usize,
    /// What was left out of its list, and why.
    pub warnings: Vec<String>,
    /// Why it failed.
    pub error: Option<Error>,
}

/// Whether a server works.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ServerStatus {
    /// It answered, and listed its tools.
    Ready,
    /// It did not.
    Failed,
    /// It wants a sign-in.
    NeedsLogin,
    /// It is switched off in its config, or skipped for the reason in the report's `error`.
    Disabled,
    /// It is in a project's file that the user has not accepted.
    Untrusted,
}

impl ServerStatus {
    /// The name used in JSON output, such as `ready`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::NeedsLogin => "needs-login",
            Self::Disabled => "disabled",
            Self::Untrusted => "untrusted",
        }
    }
}

impl Toolkit {
    /// Connects to every server side by side, renews its catalogue, and reports on it.
    pub async fn servers(&self) -> Vec<ServerReport> {
        let asked = Moment::now();
        join_all(
            self.visible()
                .filter(|upstream| !upstream.is_local())
                .map(|upstream| upstream.report(asked)),
        )
        .await
    }
}

impl Upstream {
    async fn report(&self, asked: Moment) -> ServerReport {
        let listed = self.tools(Need::Renewed, asked).await;
        let listed = listed.and_then(|served| {
            served.failure.map_or(Ok(served.copy), |failure| Err(failure.into()))
        });
        let (status, copy, error) = match listed {
            Ok(copy) => (ServerStatus::Ready, copy, None),
            Err(Error::Disabled { .. }) => (ServerStatus::Disabled, None, None),
            Err(error @ Error::Untrusted { .. }) => (ServerStatus::Untrusted, None, Some(error)),
            Err(error) if self.disabled => (ServerStatus::Disabled, None, Some(error)),
            Err(error) if error.needs_login() => (ServerStatus::NeedsLogin, None, Some(error)),
            Err(error) => (ServerStatus::Failed, None, Some(error)),
        };
        let connection = self.client().ok().and_then(|client| client.latest());
        let transport = match (self.kind, &connection) {
            (_, Some(connection)) if connection.is_sse => Some(TransportKind::Sse),
            (Some(TransportKind::Sse), Some(_)) => Some(TransportKind::Http),
            (configured, _) => configured,
        };
        ServerReport {
            label: self.label.to_string(),
            source: self.source.clone(),
            transport,
            status,
            protocol: connection.as_ref().map(|connection| connection.version),
            info: connection.and_then(|connection| connection.info.clone()),
            tools: copy
                .as_ref()
                .map_or(0, |copy| copy.items.iter().filter(|tool| self.permits(tool)).count()),
            warnings: copy.map_or(Vec::new(), |copy| copy.warnings.to_vec()),
            error,
        }
    }
}
