//! Hearing of calls and servers, for statistics and audit logs.

use std::sync::Arc;
use std::time::Duration;

use crate::model::Error;

/// Receives events about calls and servers. It never sees an argument or a result.
///
/// Core calls it in the middle of each request, so it must not block.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicUsize, Ordering};
/// use pegboard_core::ports::Observer;
///
/// #[derive(Default)]
/// struct CallCount(AtomicUsize);
///
/// impl Observer for CallCount {
///     fn call_began(&self, _server: &str, _tool: &str) {
///         self.0.fetch_add(1, Ordering::Relaxed);
///     }
/// }
///
/// let count = Arc::new(CallCount::default());
/// let observer: Box<dyn Observer> = Box::new(Arc::clone(&count));
/// observer.call_began("notes", "append");
/// assert_eq!(count.0.load(Ordering::Relaxed), 1);
/// ```
pub trait Observer: Send + Sync + 'static {
    /// A call's name was resolved to this tool. Its [`CallReport`] will name the same one.
    fn call_began(&self, _server: &str, _tool: &str) {}

    /// A call has ended, or was refused.
    fn call_ended(&self, _call: &CallReport<'_>) {}

    /// A server's state changed. Each server's first state is reported too.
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
    /// The call's unique id. An HTTP caller gets it in `X-Request-Id`.
    pub request_id: &'a str,
    /// Who made it, unless their token was refused.
    pub principal: Option<&'a str>,
    /// The server that the call was for, unless its name led to none.
    pub server: Option<&'a str>,
    /// The tool. With a `server`, it is a name that the server has listed or else
    /// [`UNLISTED`](Self::UNLISTED), and so is fit for a metric's label. Without one, it is `name`.
    pub tool: &'a str,
    /// The tool, or else the name that was asked for. A caller can make this anything.
    pub name: &'a str,
    /// `ok`, `tool-error`, `input-required`, `cancelled`, `unauthenticated`, `unchecked`, `overloaded`,
    /// `over-share`, `rate-limited`, `uncounted`, or an [`Error::kind`].
    pub outcome: &'a str,
    /// How long it took.
    pub duration: Duration,
}

impl CallReport<'_> {
    /// Stands for any tool that its server is not known to have.
    pub const UNLISTED: &'static str = "(other)";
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
