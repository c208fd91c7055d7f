//! Making HTTP responses: whole ones, and event streams.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_channel::Sender;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};

use super::credential::{Credential, Delivery};
use super::replay::Source;
use super::reply::{self, Kind, Reply, Running, Standing};
use super::resume::EventId;
use super::{Accepted, Inner, Replies, error_response};
use crate::ports::{Task, within};
use crate::wire::{Id, RpcError};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// With the value `no`, this keeps nginx from holding events back.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");
/// How often a quiet stream gets a comment. It is shorter than any proxy's idle timeout.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// How long a resumable request waits for its reply before a stream is opened. Until then its caller
/// has no event id to resume from.
const PRIMING_WAIT: Duration = Duration::from_secs(1);
/// How often a stream tries again while its token can't be checked.
const RECHECK: Duration = Duration::from_secs(2);
/// How many pieces of a body are ready for the connection to take.
const READY_PIECES: usize = 8;

/// The body of an [`Endpoint`](super::Endpoint)'s response.
pub enum ResponseBody {
    /// All of it.
    Whole(Bytes),
    /// Chunks to send as they come: events, or a large reply. Dropping the stream cancels a modern
    /// request. It ends early if it isn't read for [`Limits::timeout`](crate::Limits::timeout), or
    /// for a second while others need its [room](crate::Limits::reply_bytes).
    Stream(BoxStream<'static, Bytes>),
}

impl ResponseBody {
    /// Has a stream keep `guard` until it is dropped.
    pub(super) fn owning(self, guard: impl Send + 'static) -> Self {
        let Self::Stream(chunks) = self else { return self };
        // The closure owns the guard, and the stream owns the closure.
        let chunks = chunks.inspect(move |_| {
            let _owned = &guard;
        });
        Self::Stream(chunks.boxed())
    }
}

pub(super) type Response = http::Response<ResponseBody>;

impl Inner {
    /// Plain JSON if the request's first message is its response and comes soon. Otherwise an event
    /// stream, which can be kept alive.
    pub(super) async fn respond(
        self: &Arc<Self>,
        accepted: Accepted,
        credential: Credential,
        status_of_error: fn(i64) -> StatusCode,
    ) -> Response {
        let Accepted { id, request_id, replies } = accepted;
        // A request that is cancelled ends with no message at all.
        let mut replies = replies.fuse();
        let first = if credential.reads_events {
            let wait = if credential.is_primed() { PRIMING_WAIT } else { KEEP_ALIVE };
            within(&*self.runtime, wait, replies.next()).await.flatten()
        } else {
            replies.next().await
        };
        let status = match first.as_ref().map(|reply| reply.kind) {
            Some(Kind::Result) => Some(StatusCode::OK),
            Some(Kind::Error(code)) => Some(status_of_error(code)),
            Some(Kind::Notification | Kind::Question(_)) | None => None,
        };
        let response = match (first, status) {
            (Some(reply), Some(status)) => self.json_reply(status, reply),
            (first, _) if credential.session.is_some() => {
                let replies = stream::iter(first).chain(replies).boxed();
                self.resumable_events(replies, Some(id), credential)
            }
            (first, _) => {
                let (queue, rest) = reply::queue();
                let running = Running::new(replies.boxed());
                self.runtime.spawn(reply::run_while_wanted(running.clone().boxed(), queue).boxed());
                let replies = stream::iter(first).chain(rest).boxed();
                let response = self.events(replies, Some(id), None, credential);
                response.map(|body| body.owning(running))
            }
        };
        match request_id {
            Some(id) => with_header(response, REQUEST_ID, &id),
            None => response,
        }
    }

    /// A large reply goes in pieces, so that it can be taken back from a caller who doesn't read.
    fn json_reply(self: &Arc<Self>, status: StatusCode, reply: Reply) -> Response {
        if reply.is_small() {
            return as_json(whole(status, reply.into_line()));
        }
        let length = reply.len().to_string();
        let mut response = self.streamed(|endpoint, body| async move {
            endpoint.write(&body, reply.into_pieces("".into(), "")).await;
            // If it was cut short, its length says so.
            None
        });
        *response.status_mut() = status;
        with_header(as_json(response), CONTENT_LENGTH, &length)
    }

    /// Sends `replies` as server-sent events. They answer the request `id`, if it is only one.
    /// A stream that can be resumed has ids, which go on from `start`.
    pub(super) fn events(
        self: &Arc<Self>,
        replies: Replies,
        id: Option<Id>,
        start: Option<EventId>,
        credential: Credential,
    ) -> Response {
        let response = self.streamed(|endpoint, body| async move {
            endpoint.write_events(&body, replies, id, start, credential).await
        });
        let response = with_header(response, CONTENT_TYPE, "text/event-stream");
        let response = with_header(response, CACHE_CONTROL, "no-store");
        with_header(response, ACCEL_BUFFERING, "no")
    }

    /// Gives the stream's ending, if it is cut short.
    ///
    /// A stream can outlast its token, so that is checked again before anything is sent on it.
    async fn write_events(
        self: &Arc<Self>,
        body: &Sender<Bytes>,
        mut replies: Replies,
        id: Option<Id>,
        start: Option<EventId>,
        credential: Credential,
    ) -> Option<Bytes> {
        if let Some(start) = start
            && start.source == Source::Request
            && credential.is_primed()
        {
            body.try_send(start.priming_event()).ok()?;
        }
        loop {
            let reply = match within(&*self.runtime, KEEP_ALIVE, replies.next()).await {
                Some(reply) => Some(reply?),
                None => None,
            };
            let mut delivery = self.check_again(&credential).await;
            while reply.is_some() && matches!(delivery, Delivery::Wait) {
                keep_alive(body)?;
                self.runtime.sleep(RECHECK).await;
                delivery = self.check_again(&credential).await;
            }
            match (delivery, reply) {
                (Delivery::End, _) => {
                    // Only a caller with an issuer's token is told why: those tokens expire all the
                    // time, and their holders can get another.
                    self.protected_resource()?;
                    return id.map(ending_for_lapsed_token);
                }
                (Delivery::Send, Some(reply)) => {
                    let before = match start.zip(reply.position) {
                        Some((start, at)) => format!("id: {}\ndata: ", start.at(at)).into(),
                        None => "data: ".into(),
                    };
                    let written = self.write(body, reply.into_pieces(before, "\n\n")).await;
                    if written.is_none() {
                        return id.map(ending_for_dropped_caller);
                    }
                }
                _ => keep_alive(body)?,
            }
        }
    }

    /// `None` if the caller has gone, or is dropped.
    async fn write(&self, body: &Sender<Bytes>, pieces: impl Iterator<Item = Bytes>) -> Option<()> {
        for piece in pieces {
            self.unless_stalled(Standing::OneOfMany, body.send(piece)).await?.ok()?;
        }
        Some(())
    }

    /// A response whose body `write` gives. That is a task of its own, since a connection that is
    /// stuck no longer polls its body. What `write` returns comes last, and needs no room.
    fn streamed<F: Future<Output = Option<Bytes>> + Send + 'static>(
        self: &Arc<Self>,
        write: impl FnOnce(Arc<Self>, Sender<Bytes>) -> F,
    ) -> Response {
        let (body, pieces) = async_channel::bounded(READY_PIECES);
        let (end, ending) = async_channel::bounded(1);
        let writing = write(Arc::clone(self), body);
        let writer = Task::spawn(&*self.runtime, async move {
            if let Some(last) = writing.await {
                end.try_send(last).ok();
            }
        });
        http::Response::new(ResponseBody::Stream(pieces.chain(ending).boxed()).owning(writer))
    }
}

/// Sends a comment, unless something is still unread. `None` if the caller has gone.
fn keep_alive(body: &Sender<Bytes>) -> Option<()> {
    if body.is_empty() { body.try_send(Bytes::from_static(b":\n\n")).ok() } else { Some(()) }
}

fn ending_for_lapsed_token(id: Id) -> Bytes {
    let why = "The token has ended or lost a grant since this request began. This may have run.";
    let error = error_response(Some(id), RpcError::new(RpcError::INTERNAL_ERROR, why));
    format!("data: {}\n\n", error.to_line()).into()
}

/// An error for the request `id`. If its stream merely ended, a caller who reads on after all would
/// wait for its own timeout.
fn ending_for_dropped_caller(id: Id) -> Bytes {
    let why = "The reply was dropped, since you had stopped reading it (limits.reply_bytes, \
               limits.timeout). This may have run.";
    let error = error_response(Some(id), RpcError::new(RpcError::INTERNAL_ERROR, why));
    // The event that was cut short gets a type that no client reads.
    format!("\nevent: cut\n\ndata: {}\n\n", error.to_line()).into()
}

pub(super) fn whole(status: StatusCode, body: String) -> Response {
    let mut response = http::Response::new(ResponseBody::Whole(body.into()));
    *response.status_mut() = status;
    response
}

pub(super) fn empty(status: StatusCode) -> Response {
    whole(status, String::new())
}

pub(super) fn text(body: String) -> Response {
    with_header(whole(StatusCode::OK, body), CONTENT_TYPE, "text/plain; charset=utf-8")
}

pub(super) fn as_json(response: Response) -> Response {
    with_header(response, CONTENT_TYPE, "application/json")
}

/// A `value` that no header can hold is left out.
pub(super) fn with_header(mut response: Response, name: HeaderName, value: &str) -> Response {
    if let Ok(value) = HeaderValue::from_str(value) {
        response.headers_mut().insert(name, value);
    }
    response
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Whole(_)) { "Whole" } else { "Stream" })
    }
}
