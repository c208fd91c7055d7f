//! How each server is doing.

use futures::future::join_all;

use super::Toolkit;
use crate::base::text::one_line;
use crate::model::{Error, Problem};
use crate::roster::{Demand, Need, Served, TransportKind, Upstream};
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
    /// What it wants a model to know about using it. This is its own text, so make it
    /// [`printable`](crate::text::printable).
    pub instructions: Option<String>,
    /// How many of its tools may be used.
    pub tools: usize,
    /// What was left out of its list, and why.
    pub warnings: Vec<String>,
    /// That some of its tools are new or changed, or that its pin can't be read.
    pub unreviewed: Option<Problem>,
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
        let roster = self.registry().roster();
        let demand = Demand::of_all(Need::Renewed);
        let servers = roster.servers.visible().filter(|upstream| !upstream.is_local());
        join_all(servers.map(|upstream| report(upstream, demand))).await
    }

    /// Like [`servers`](Self::servers), for one. No other is started.
    ///
    /// # Errors
    /// If there is no such server, or the policy hides it. A server's own failure is in the report.
    pub async fn server_report(&self, name: &str) -> Result<ServerReport, Error> {
        let roster = self.registry().roster();
        let upstream = roster.servers.named(name)?;
        if let Err(denied @ Error::Denied { .. }) = upstream.shared() {
            return Err(denied);
        }
        Ok(report(upstream, Demand::named(Need::Renewed)).await)
    }
}

async fn report(upstream: &Upstream, demand: Demand) -> ServerReport {
    let mut report = ServerReport {
        label: upstream.label.to_string(),
        source: upstream.spec.source.clone(),
        transport: upstream.spec.kind,
        status: ServerStatus::Ready,
        protocol: None,
        info: None,
        instructions: None,
        tools: 0,
        warnings: Vec::new(),
        unreviewed: None,
        error: None,
    };
    match upstream.tools(demand).await {
        Ok(Served { snapshot, failure: None }) => {
            if let Some(list) = snapshot {
                report.tools = list.items.iter().filter(|tool| upstream.permits(tool)).count();
                report.warnings = list.warnings.to_vec();
                for glob in upstream.spec.keywords.unmatched(&list.items) {
                    report.warnings.push(format!(
                        "`{}` in its `keywords` matches no tool",
                        one_line(&glob, 100)
                    ));
                }
                report.unreviewed = upstream.unreviewed();
            }
        }
        Ok(Served { failure: Some(failure), .. }) => {
            report.status =
                if failure.needs_login() { ServerStatus::NeedsLogin } else { ServerStatus::Failed };
            report.error = Some(failure.into());
        }
        Err(Error::Disabled { .. }) => report.status = ServerStatus::Disabled,
        Err(error) => {
            report.status = match error {
                Error::Untrusted { .. } => ServerStatus::Untrusted,
                _ if upstream.is_switched_off() => ServerStatus::Disabled,
                _ => ServerStatus::Failed,
            };
            report.error = Some(error);
        }
    }
    if let Ok(instance) = upstream.shared()
        && let Some(connection) = instance.client.latest()
    {
        report.protocol = Some(connection.version);
        report.info = connection.info.clone();
        report.instructions = connection.instructions.as_deref().map(str::to_owned);
        if instance.client.is_http() {
            report.transport =
                Some(if connection.is_sse { TransportKind::Sse } else { TransportKind::Http });
        }
    }
    report
}
