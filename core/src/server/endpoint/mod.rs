//! The edge of a server: transports, callers' credentials, limits, and older revisions.

mod guard;
mod http;
mod http_sessions;
mod legacy;
mod modern;
mod response;
mod seal;
mod session;
mod sessions;
mod stdio;

use std::fmt;
use std::sync::Arc;

use async_channel::{Receiver, Sender};
use async_lock::{Semaphore, SemaphoreGuardArc};
use futures::stream::BoxStream;

pub use self::response::ResponseBody;
use super::Server;
use super::inbound::{Host, Inbound, Service};
use crate::base::json::{self, MAX_DEPTH};
use crate::base::limits::Limits;
use crate::ports::{Authenticator, Observer, Runtime, Watcher};
use crate::wire::{Id, Message, Request, Response, RpcError, method};

/// The messages that answer one request. The last is its response.
type Replies = BoxStream<'static, Message>;

/// Serves a [`Server`] or a gateway to callers of either era, on HTTP and on stdio. Cloning is cheap.
///
/// A request is authenticated, authorized, validated, and only then run.
#[derive(Clone)]
pub struct Endpoint(Arc<Inner>);

struct Inner {
    service: Arc<dyn Service>,
    runtime: Arc<dyn Runtime>,
    host: Arc<Host>,
    authenticator: Option<Arc<dyn Authenticator>>,
    watcher: Option<Arc<Watcher>>,
    seal: seal::Seal,
    hosts: Vec<String>,
    pages: Vec<Page>,
    sessions: sessions::Sessions,
    room: Arc<Semaphore>,
    room_for_streams: Arc<Semaphore>,
    /// Closed when the endpoint is shutting down.
    closing: (Sender<()>, Receiver<()>),
}

/// Streams stay open for hours, so they are counted apart and leave room for calls.
#[derive(Clone, Copy)]
enum Budget {
    Requests,
    Streams,
}

impl Budget {
    fn of(request: &Request) -> Self {
        if request.method == method::LISTEN { Self::Streams } else { Self::Requests }
    }
}

struct Page {
    path: String,
    permission: String,
    render: Box<dyn Fn() -> String + Send + Sync>,
}

/// Builds an [`Endpoint`].
#[must_use]
pub struct EndpointBuilder {
    service: Arc<dyn Service>,
    runtime: Arc<dyn Runtime>,
    limits: Limits,
    authenticator: Option<Arc<dyn Authenticator>>,
    observer: Option<Arc<dyn Observer>>,
    signing_key: Option<Vec<u8>>,
    hosts: Vec<String>,
    pages: Vec<Page>,
}

impl Server {
    /// Starts building an endpoint that serves this.
    pub fn endpoint(self, runtime: impl Runtime) -> EndpointBuilder {
        EndpointBuilder::new(Arc::new(self), Arc::new(runtime))
    }
}

impl EndpointBuilder {
    pub(crate) fn new(service: Arc<dyn Service>, runtime: Arc<dyn Runtime>) -> Self {
        Self {
            service,
            runtime,
            limits: Limits::default(),
            authenticator: None,
            observer: None,
            signing_key: None,
            hosts: Vec::new(),
            pages: Vec::new(),
        }
    }

    /// Decides who HTTP requests are from. Without one, all are refused.
    pub fn authenticator(self, authenticator: impl Authenticator) -> Self {
        Self { authenticator: Some(Arc::new(authenticator)), ..self }
    }

    /// Tells `observer` of each tool call.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Signs the state that passes through callers with `key`, which replicas must share. By default it is random.
    pub fn signing_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { signing_key: Some(key.into()), ..self }
    }

    /// Accepts this name in `Host` and `Origin`, beside loopback's.
    pub fn allow_host(mut self, name: &str) -> Self {
        self.hosts.push(guard::host_in(name).unwrap_or_default());
        self
    }

    /// Serves what `render` gives as plain text at `path`, to callers who hold `permission`.
    pub fn page(
        mut self,
        path: &str,
        permission: &str,
        render: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        self.pages.push(Page {
            path: path.to_owned(),
            permission: permission.to_owned(),
            render: Box::new(render),
        });
        self
    }

    /// Fails only if there is no signing key, and the platform has no random numbers.
    pub fn build(self) -> std::io::Result<Endpoint> {
        let Self { service, runtime, limits, authenticator, observer, signing_key, hosts, pages } =
            self;
        let key = signing_key
            .map_or_else(|| crate::ports::random_id(&*runtime).map(String::into_bytes), Ok)?;
        Ok(Endpoint(Arc::new(Inner {
            seal: seal::Seal::new(&key, limits.pending_timeout)?,
            sessions: sessions::Sessions::new(limits.sessions),
            room: Arc::new(Semaphore::new(limits.requests)),
            room_for_streams: Arc::new(Semaphore::new(limits.requests)),
            watcher: observer.map(|observer| Watcher::new(observer, Arc::clone(&runtime))),
            host: Arc::new(Host {
                runtime: Some(Arc::clone(&runtime)),
                limits,
                is_behind_gate: false,
            }),
            closing: async_channel::bounded(1),
            service,
            runtime,
            authenticator,
            hosts,
            pages,
        })))
    }
}

impl Endpoint {
    /// Refuses new requests, and ends the streams that would never end. Calls in flight go on.
    pub fn close(&self) {
        self.0.closing.0.close();
    }

    /// Its limits.
    pub fn limits(&self) -> &Limits {
        &self.0.host.limits
    }
}

impl Inner {
    /// A place among the requests in flight, or the open streams.
    fn admit(&self, budget: Budget) -> Result<SemaphoreGuardArc, RpcError> {
        let (room, what) = match budget {
            Budget::Requests => (&self.room, "requests in flight"),
            Budget::Streams => (&self.room_for_streams, "open subscriptions"),
        };
        let why = match room.try_acquire_arc() {
            _ if self.closing.0.is_closed() => "The server is shutting down".to_owned(),
            Some(place) => return Ok(place),
            None => format!(
                "The server has its limit of {} {what} (limits.requests)",
                self.host.limits.requests
            ),
        };
        Err(RpcError::new(RpcError::INTERNAL_ERROR, format!("{why}. Nothing ran.")))
    }

    /// What any request must pass, in either era.
    fn vet(&self, inbound: &mut Inbound) -> Result<(), RpcError> {
        if let Some(watcher) = self.watcher.as_ref().filter(|_| inbound.method == method::CALL_TOOL)
        {
            inbound.watch = Some(watcher.watch(
                Some(inbound.caller.name()),
                &inbound.params().text("name").unwrap_or_default(),
            ));
        }
        let mistake = if !inbound.params.get().starts_with('{') {
            "`params` must be an object".to_owned()
        } else if json::is_too_deep(&inbound.params) {
            format!("`params` are nested deeper than the limit of {MAX_DEPTH}")
        } else if let Some(name) = json::repeated_name(&inbound.params) {
            format!("`{}` is given twice", crate::base::text::one_line(&name, 100))
        } else {
            return Ok(());
        };
        inbound.conclude("invalid-arguments");
        Err(RpcError::invalid_params(mistake))
    }
}

impl Inbound {
    fn conclude_with(&self, outcome: &super::inbound::Outcome) {
        match (&self.watch, outcome) {
            (Some(watch), Ok(result)) => watch.conclude_with(result),
            (Some(watch), Err(error)) => {
                watch.conclude(if error.code == RpcError::INVALID_PARAMS {
                    "invalid-arguments"
                } else {
                    "rpc-error"
                })
            }
            (None, _) => {}
        }
    }
}

/// The messages in `text`, or why it has none.
fn parse(text: &str) -> Result<Vec<Message>, RpcError> {
    let has_bad_id = |message: &Message| matches!(message, Message::Request(request) if request.id.as_written().starts_with(['{', '[', 't', 'f']));
    match Message::parse(text) {
        messages if !messages.is_empty() && !messages.iter().any(has_bad_id) => Ok(messages),
        _ => Err(match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Ok(_) => RpcError::new(RpcError::INVALID_REQUEST, "This is no JSON-RPC 2.0 message"),
            Err(error) => {
                RpcError::new(RpcError::PARSE_ERROR, format!("This is not JSON: {error}"))
            }
        }),
    }
}

fn refusal(id: Option<Id>, error: RpcError) -> Message {
    Message::Response(Response { id, outcome: Err(error) })
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

impl fmt::Debug for EndpointBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointBuilder").finish_non_exhaustive()
    }
}
