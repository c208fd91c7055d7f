//! Streamable HTTP: a POST for each message, answered with JSON or an event stream.
//!
//! Before 2026-07-28 it also has sessions, a GET stream, and streams that can be resumed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, TryFutureExt};
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use url::Url;

use super::delivery;
use super::events::{Events, StreamItem};
use super::http_peer::{HttpPeer, Rejected, is_event_stream};
use crate::base::sync::{Latch, lock};
use crate::client::Remote;
use crate::client::context::{Context, FAREWELL};
use crate::client::request_headers::known_headers;
use crate::client::watch::backoff;
use crate::model::{Failure, Refusal};
use crate::ports::{Body, Messages, Outgoing, Transport, within};
use crate::wire::{self, LAST_EVENT_ID, Message, ProtocolVersion, SESSION_ID, method};

/// Attempts in a row to resume a stream that bring nothing new. The pause doubles after each, so
/// by default they span some 15 seconds.
const RESUMES: u32 = 6;
/// A connection that lasts this long has worked, even if the server had nothing to say on it.
const HEALTHY_CONNECTION: Duration = Duration::from_secs(1);
/// A question that is sent before the GET stream is open is lost. Some servers answer the GET only
/// when they have something to send, so the handshake waits no longer than this.
const FIRST_GET: Duration = Duration::from_millis(250);
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
/// The most of a `Retry-After` that a GET stream waits out.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

pub(in crate::client) struct StreamableHttp(Arc<Shared>);

struct Shared {
    peer: HttpPeer,
    session: Mutex<Session>,
    is_closed: AtomicBool,
    /// Set when a legacy handshake is complete.
    initialized: Latch,
    /// Set when the first GET has been answered.
    listening: Latch,
}

#[derive(Clone)]
struct Session {
    url: Url,
    /// The session id and the version: what a legacy GET or DELETE carries.
    headers: HeaderMap,
}

impl StreamableHttp {
    pub(in crate::client) fn new(context: &Arc<Context>, remote: &Remote) -> Result<Self, Failure> {
        Ok(Self(Arc::new(Shared {
            peer: HttpPeer::new(context, remote)?,
            session: Mutex::new(Session { url: remote.url.clone(), headers: HeaderMap::new() }),
            is_closed: AtomicBool::new(false),
            initialized: Latch::new(),
            listening: Latch::new(),
        })))
    }
}

impl Transport for StreamableHttp {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let shared = Arc::clone(&self.0);
        if let Message::Request(request) = &outgoing.message {
            let id = request.id.as_number();
            let replies = async move { shared.request(outgoing, id).await };
            replies.try_flatten_stream().boxed()
        } else if is_modern(&outgoing) {
            // Closing the request's stream was the cancellation, and there is nothing else to post.
            stream::empty().boxed()
        } else {
            delivery(async move { shared.deliver(outgoing).await })
        }
    }

    fn incoming(&self) -> Messages {
        let listener = Listener { shared: Arc::clone(&self.0), events: None, failures: 0 };
        let messages =
            stream::unfold(listener, async |mut listener| Some((listener.next().await?, listener)));
        // A server without this stream still answers requests.
        messages.chain(stream::pending()).boxed()
    }

    fn has_session(&self) -> bool {
        lock(&self.0.session).headers.contains_key(SESSION_ID)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async {
            let Session { url, headers } = self.0.session();
            if headers.contains_key(SESSION_ID) && !self.0.is_closed.swap(true, Ordering::AcqRel) {
                let delete = self.0.peer.request(Method::DELETE, &url, headers, Bytes::new());
                within(self.0.peer.context.runtime(), FAREWELL, delete).await;
            }
        }
        .boxed()
    }
}

impl Shared {
    fn session(&self) -> Session {
        lock(&self.session).clone()
    }

    async fn post(&self, outgoing: Outgoing) -> Result<Response<Body>, Failure> {
        let Session { url, headers: of_session } = self.session();
        let mut headers = known_headers(&outgoing);
        let has_session = of_session.contains_key(SESSION_ID);
        if let Some(id) = of_session.get(SESSION_ID) {
            headers.insert(SESSION_ID, id.clone());
        }
        let is_initialize = outgoing.message.method() == Some(method::INITIALIZE);
        let posted =
            self.peer.post(url, headers, outgoing, |to| lock(&self.session).url = to).await;
        let response = match posted {
            Err(rejected) if has_session && says_session_is_gone(&rejected) => {
                return Err(Failure::from(rejected).refused(Refusal::SessionExpired));
            }
            response => response?,
        };
        if is_initialize && let Some(id) = response.headers().get(SESSION_ID) {
            let mut id = id.clone();
            id.set_sensitive(true);
            lock(&self.session).headers.insert(SESSION_ID, id);
        }
        Ok(response)
    }

    /// Posts a legacy notification or response.
    async fn deliver(&self, outgoing: Outgoing) -> Result<(), Failure> {
        let ends_handshake = outgoing.message.method() == Some(method::INITIALIZED);
        let headers = known_headers(&outgoing);
        self.post(outgoing).await?;
        if ends_handshake {
            lock(&self.session).headers.extend(headers);
            self.initialized.set();
            within(self.peer.context.runtime(), FIRST_GET, self.listening.wait()).await;
        }
        Ok(())
    }

    /// Posts the request `id`, and gives the messages that answer it.
    async fn request(
        self: &Arc<Self>,
        outgoing: Outgoing,
        id: Option<u64>,
    ) -> Result<Messages, Failure> {
        let arrival = outgoing.arrival.clone();
        let may_resume = !is_modern(&outgoing);
        let mut response = self.post(outgoing).await?;
        if let Some(arrival) = arrival {
            let is_events = is_event_stream(&response);
            response = response.map(|body| self.peer.context.metered(body, arrival, is_events));
        }
        let limit = self.peer.context.limits().message_bytes;
        if is_event_stream(&response) {
            let events = Events::new(response.into_body(), limit);
            let reply = ReplyStream { shared: Arc::clone(self), events, id, may_resume };
            // The exchange stops reading at the response or the first failure.
            return Ok(
                stream::unfold(reply, async |mut reply| Some((reply.next().await, reply))).boxed()
            );
        }
        let status = response.status();
        let body = self.peer.read_body(response.into_body(), limit).await?;
        if let Some(response) = wire::into_response(body)
            && answers(&response, id)
        {
            return Ok(stream::iter([Ok(Message::Response(response))]).boxed());
        }
        let origin = self.peer.remote.origin();
        Err(Failure::malformed(format!(
            "{origin} answered HTTP {status} with no JSON-RPC response to the request"
        )))
    }

    /// Opens a GET stream: a new one, or the one that broke off after the event `last_id`.
    async fn get(&self, last_id: Option<&str>) -> Result<Body, Failure> {
        let Session { mut url, mut headers } = self.session();
        if let Some(id) = last_id
            && let Ok(id) = HeaderValue::from_str(id)
        {
            headers.insert(LAST_EVENT_ID, id);
        }
        self.peer.get_events(&mut url, headers).await
    }

    async fn wait_as_asked(&self, refused: &Failure) {
        if let Some(wait) = refused.retry_after() {
            self.peer.context.runtime().sleep(wait.min(LONGEST_WAIT)).await;
        }
    }
}

fn is_modern(outgoing: &Outgoing) -> bool {
    outgoing.version.is_some_and(ProtocolVersion::is_modern)
}

/// The specification says 404. The official TypeScript examples say 400, and name the session.
fn says_session_is_gone(rejected: &Rejected) -> bool {
    const SESSION_NOT_FOUND: i64 = -32001;
    match rejected {
        Rejected::Failed(failure) => match failure.status() {
            Some(StatusCode::BAD_REQUEST) => {
                failure.message().to_ascii_lowercase().contains("session id")
            }
            status => status == Some(StatusCode::NOT_FOUND),
        },
        // A handler may send 404 for something that it didn't find, so only the SDKs' code counts.
        Rejected::Answered(failure) => {
            failure.status() == Some(StatusCode::NOT_FOUND)
                && failure.rpc_error().is_some_and(|error| error.code == SESSION_NOT_FOUND)
        }
        Rejected::Moved(..) => false,
    }
}

/// On a request's own stream, an error is about that request whatever id it has.
fn answers(response: &wire::Response, id: Option<u64>) -> bool {
    match response.id.as_ref().and_then(wire::Id::as_number) {
        None => response.outcome.is_err(),
        number => number == id,
    }
}

/// Whether a GET that failed like this is worth another try: it got no response, a 5xx, or was
/// asked to wait.
fn is_transient(failure: &Failure) -> bool {
    failure.asks_for_a_wait() || failure.status().is_none_or(|status| status.is_server_error())
}

/// The event stream that answers one request.
struct ReplyStream {
    shared: Arc<Shared>,
    events: Events,
    id: Option<u64>,
    may_resume: bool,
}

impl ReplyStream {
    async fn next(&mut self) -> Result<Message, Failure> {
        let mut resumed_at = None;
        let mut attempts = 0;
        loop {
            let runtime = self.shared.peer.context.runtime();
            let began = runtime.now();
            let failure = match self.events.next(&self.shared.peer).await {
                StreamItem::Message(Message::Response(response))
                    if !answers(&response, self.id) =>
                {
                    continue;
                }
                StreamItem::Message(message) => return Ok(message),
                StreamItem::Endpoint(_) => {
                    return Err(Failure::malformed("the server speaks HTTP+SSE"));
                }
                StreamItem::Unreadable(failure) => return Err(failure),
                StreamItem::Closed(failure) => failure,
            };
            if !self.may_resume {
                return Err(failure);
            }
            let last_id = self.events.decoder.last_event_id().map(str::to_owned);
            let has_worked = last_id != resumed_at || runtime.now() >= began + HEALTHY_CONNECTION;
            attempts = if has_worked { 1 } else { attempts + 1 };
            if last_id.is_none() || attempts > RESUMES {
                return Err(failure);
            }
            resumed_at = last_id;
            let retry = self.events.decoder.retry().unwrap_or(DEFAULT_RETRY).max(SHORTEST_RETRY);
            let backoff =
                if has_worked { Duration::ZERO } else { DEFAULT_RETRY * (1 << (attempts - 1)) };
            runtime.sleep(retry.max(backoff)).await;
            match self.shared.get(resumed_at.as_deref()).await {
                Ok(body) => self.events.resume(body),
                // Whatever this GET met, the request itself was dispatched.
                Err(refused) if !is_transient(&refused) => return Err(failure),
                Err(refused) => self.shared.wait_as_asked(&refused).await,
            }
        }
    }
}

/// The legacy GET stream, for messages that belong to no request.
struct Listener {
    shared: Arc<Shared>,
    events: Option<Events>,
    failures: u32,
}

impl Listener {
    /// `None` if the server offers no such stream.
    async fn next(&mut self) -> Option<Result<Message, Failure>> {
        let context = &self.shared.peer.context;
        self.shared.initialized.wait().await;
        loop {
            if let Some(events) = &mut self.events {
                match events.next(&self.shared.peer).await {
                    StreamItem::Message(message) => {
                        self.failures = 0;
                        return Some(Ok(message));
                    }
                    StreamItem::Unreadable(failure) if failure.skipped().is_some() => {
                        return Some(Err(failure));
                    }
                    StreamItem::Endpoint(_) | StreamItem::Unreadable(_) => return None,
                    StreamItem::Closed(_) => {}
                }
                let retry = events.decoder.retry().unwrap_or_default();
                context.runtime().sleep(retry.max(backoff(self.failures))).await;
                self.failures += 1;
            }
            let last_id = self.events.as_ref().and_then(|events| events.decoder.last_event_id());
            let has_last_id = last_id.is_some();
            let opened = self.shared.get(last_id).await;
            self.shared.listening.set();
            match (opened, &mut self.events) {
                (Ok(body), Some(events)) => {
                    events.resume(body);
                    // Anything may have changed while no stream was open.
                    context.invalidate_lists();
                }
                (Ok(body), None) => {
                    self.events = Some(Events::shared(body, context.limits().message_bytes))
                }
                (Err(failure), Some(_)) if is_transient(&failure) => {
                    self.shared.wait_as_asked(&failure).await;
                }
                // The server may no longer have that event, and still offer a new stream.
                (Err(_), Some(events)) if has_last_id => events.decoder.rewind_to(None),
                // Going on as after a stream that closed at once gives the same pauses.
                (Err(failure), None) if failure.asks_for_a_wait() => {
                    self.shared.wait_as_asked(&failure).await;
                    let closed = stream::empty().boxed();
                    self.events = Some(Events::shared(closed, context.limits().message_bytes));
                }
                (Err(_), _) => return None,
            }
        }
    }
}
