//! Catching a sign-in's redirect on this machine.

use std::sync::Arc;
use std::{fmt, io, thread};

use futures::channel::oneshot;
use pegboard_core::wire::issuer::is_loopback;
use tiny_http::{Response, Server};
use url::Url;

const PAGE: &str =
    "Pegboard has the answer. Close this tab, and go back to see how the sign-in went.";

/// Listens at a redirect URI until it is dropped. It needs no runtime.
pub struct Loopback {
    server: Arc<Server>,
    caught: oneshot::Receiver<String>,
}

impl Loopback {
    /// Call this before the browser opens. It fails if the port is taken, or the URI is not plain
    /// HTTP on this machine.
    pub fn listen(redirect_uri: &str) -> io::Result<Self> {
        let base =
            Url::parse(redirect_uri).ok().filter(|url| url.scheme() == "http" && is_loopback(url));
        let base =
            base.ok_or_else(|| io::Error::other("it is not an http:// address on this machine"))?;
        let server =
            Arc::new(Server::http(&*base.socket_addrs(|| None)?).map_err(io::Error::other)?);
        let listening = Arc::clone(&server);
        let (catch, caught) = oneshot::channel();
        thread::Builder::new().spawn(move || {
            for request in listening.incoming_requests() {
                let is_answer = |url: &Url| {
                    url.path() == base.path()
                        && url.query_pairs().any(|(name, _)| name == "code" || name == "error")
                };
                match base.join(request.url()).ok().filter(is_answer) {
                    Some(url) => {
                        request.respond(Response::from_string(PAGE)).ok();
                        catch.send(url.into()).ok();
                        return;
                    }
                    None => drop(request.respond(Response::empty(404))),
                }
            }
        })?;
        Ok(Self { server, caught })
    }

    /// The whole URL that the browser came back with. Accept the question with it.
    pub async fn redirect(mut self) -> io::Result<String> {
        (&mut self.caught).await.map_err(|_| io::Error::other("the listener has stopped"))
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl fmt::Debug for Loopback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loopback").finish_non_exhaustive()
    }
}
