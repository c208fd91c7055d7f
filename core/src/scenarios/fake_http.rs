//! An HTTP client whose server is a function.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use futures::{Stream, StreamExt, stream};
use http::{Method, Request, Response};
use serde_json::Value;

use super::{Log, World, method};
use crate::base::sync::yield_now;
use crate::ports::{Body, HttpClient, HttpError};
use crate::toolkit::Setup;
use crate::{Remote, ServerSpec, Toolkit};

pub(super) const URL: &str = "http://server.test/mcp";
pub(super) type Reply = Result<Response<Body>, HttpError>;

/// A request, as the server sees it.
pub(super) struct Seen {
    pub(super) request: Request<Bytes>,
    pub(super) message: Value,
    /// Its JSON-RPC method, or `GET` or `DELETE`. This is what is logged.
    pub(super) what: String,
    /// Everything so far, with this.
    pub(super) log: Log,
}

impl Seen {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name).map(|value| value.to_str().unwrap())
    }

    pub(super) fn is_first(&self, what: &str) -> bool {
        self.what == what && self.log.count(what) == 1
    }

    /// Answers as the server `script` would, with no GET stream.
    pub(super) fn as_in(&self, script: fn(&Value) -> Option<Value>) -> Reply {
        match script(&self.message) {
            _ if self.request.method() != Method::POST => reply(405, ""),
            Some(answer) => reply(200, answer),
            None => reply(202, ""),
        }
    }
}

pub(super) fn reply(status: u16, body: impl ToString) -> Reply {
    let body = stream::iter([Ok(Bytes::from(body.to_string()))]).boxed();
    Ok(Response::builder().status(status).body(body).unwrap())
}

pub(super) fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.as_mut().unwrap().headers_mut().insert(name, value.parse().unwrap());
    reply
}

pub(super) fn events(chunks: impl Stream<Item = String> + Send + 'static) -> Reply {
    let body = chunks.map(|chunk| Ok(Bytes::from(chunk))).boxed();
    with_header(Ok(Response::new(body)), "content-type", "text/event-stream; charset=utf-8")
}

pub(super) fn data(message: &Value) -> String {
    format!("data: {message}\n\n")
}

#[derive(Clone)]
pub(super) struct Site {
    world: World,
    pub(super) log: Log,
    answer: Arc<dyn Fn(&Seen) -> Reply + Send + Sync>,
}

impl Site {
    pub(super) fn new(
        world: &World,
        answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self { world: world.clone(), log: Log::default(), answer: Arc::new(answer) }
    }

    /// A toolkit with this as the server `s`.
    pub(super) fn toolkit(&self) -> Toolkit {
        self.toolkit_with(Remote::new(URL).unwrap(), |_| {})
    }

    pub(super) fn toolkit_with(
        &self,
        remote: Remote,
        configure: impl FnOnce(&mut Setup),
    ) -> Toolkit {
        self.world.toolkit(|setup| {
            setup.http = Some(Arc::new(self.clone()));
            setup.servers.push(ServerSpec::http("s", remote));
            setup.watch = false;
            configure(setup);
        })
    }
}

impl HttpClient for Site {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Reply> {
        assert_eq!(request.uri().host(), Some("server.test"));
        let message = serde_json::from_slice(request.body()).unwrap_or_default();
        let what = if request.method() == Method::POST {
            method(&message)
        } else {
            request.method().as_str()
        }
        .to_owned();
        self.log.push(&what);
        let reply = (self.answer)(&Seen { request, message, what, log: self.log.clone() });
        // Yielding once lets concurrent requests overlap, as they do on a network.
        yield_now().map(|()| reply).boxed()
    }
}
