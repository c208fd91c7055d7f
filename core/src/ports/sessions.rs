//! Reaching a session: another process, which keeps servers running for this one.

use futures::future::BoxFuture;
use futures::io::{AsyncRead, AsyncWrite};

/// Says which servers run in a session, and opens the way there.
pub trait Sessions: Send + Sync + 'static {
    /// Is called whenever `server` is about to be started. With `None` it runs in this process.
    fn connect<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, Option<Streams>>;

    /// Whether this process is here for one call, and `server` is running in a session already.
    fn is_warm<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, bool>;

    /// Is called before each call, read or prompt on a server that can keep state.
    fn note_use(&self, server: &ServerEntry);
}

/// What decides where a server may run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServerEntry {
    /// Its label.
    pub label: String,
    /// A digest of its entry, with the variables filled in.
    pub fingerprint: String,
    /// Its entry has `share = true`.
    pub is_shared: bool,
    /// The variables that its entry sets. `None` for a remote server, which inherits none.
    pub own_variables: Option<Vec<String>>,
}

/// An open connection to a session, for one server.
#[allow(missing_debug_implementations, reason = "there is nothing to show")]
pub struct Streams {
    /// From the session.
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    /// To the session.
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
}
