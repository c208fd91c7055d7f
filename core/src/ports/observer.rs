//! Hearing of calls and servers, for statistics and audit logs.

use std::sync::Arc;
use std::time::Duration;

use crate::model::Error;

/// Is told what happens, and never an argument or a result. It is called in the middle of each
/// request, so it must not block.
pub trait Observer: Send + Sync + 'static {
    /// A call has been found to be for this tool. Its end will name the same.
    fn call_began(&self, _server: &str, _tool: &str) {}

    /// A call has ended, or was refused.
    fn call_ended(&self, _call: &CallReport<'_>) {}

    /// A server is in a new state. Each is reported once at the start.
    fn server_changed(&self, _server: &str, _state: ServerState, _error: Option<&Error>) {}

    /// A child wrote a line to stderr. Its known secrets are redacted.
    fn server_said(&self, _server: &str, _line: &str) {}
}

#[warn(clippy::missing_trait_methods)]
impl<T: Observer + ?Sized> Observer for Arc<T> {
    fn call_began(&self, server: &str, tool: &str) {
        (**self).call_began(server, tool);
    }

    fn call_ended(&self, call: &CallReport<'_>) {
        (**self).call_ended(call);
    }

    fn server_changed(&self, server: &str, state: ServerState, error: Option<&Error>) {
        (**self).server_changed(server, state, error);
    }

    fn server_said(&self, server: &str, line: &str) {
        (**self).server_said(server, line);
    }
}

/// One `tools/call` request, after the fact.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CallReport<'a> {
    /// Tells it from every other. An HTTP caller gets it in `X-Request-Id`.
    pub request_id: &'a str,
    /// Who made it, unless their token was refused.
    pub principal: Option<&'a str>,
    /// The tool's server, if there is such a tool.
    pub server: Option<&'a str>,
    /// The tool, or else the name that was asked for.
    pub tool: &'a str,
    /// `ok`, `tool-error`, `input-required`, `cancelled`, `unauthenticated`, `overloaded`, or an [`Error::kind`].
    pub outcome: &'a str,
    /// How long it took.
    pub duration: Duration,
}

/// What a server is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ServerState {
    /// It starts when it is needed.
    Stopped,
    /// It has yet to answer.
    Starting,
    /// It is connected.
    Running,
    /// It could not start, or it died.
    Failed,
    /// It is switched off in its config.
    Disabled,
}
