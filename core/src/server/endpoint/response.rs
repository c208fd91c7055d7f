//! Making HTTP responses: whole ones, and event streams.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};

use super::{Accepted, Inner, Replies, error_response};
use crate::ports::within;
use crate::wire::{Id, Message, RpcError};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// With the value `no`, this keeps nginx from holding events back.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");
/// How often a quiet stream gets a comment. It is shorter than any proxy's idle timeout.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// The body of an [`Endpoint`](super::Endpoint)'s response.
pub enum ResponseBody {
    /// All of it.
    Whole(Bytes),
    /// Chunks to send as they come. Dropping the stream cancels a modern request.
    Stream(BoxStream<'static, Bytes>),
}

pub(super) type Response = http::Response<ResponseBody>;

/// A request that is turned away before it is dispatched.
pub(super) struct Refused {
    pub(super) status: StatusCode,
    /// The request's JSON-RPC id, if it was read that far.
    pub(super) id: Option<Id>,
    pub(super) error: RpcError,
}

impl Refused {
    pub(super) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self::with_error(status, RpcError::new(RpcError::INVALID_REQUEST, why))
    }

    pub(super) fn with_error(status: StatusCode, error: RpcError) -> Self {
        Self { status, id: None, error }
    }

    pub(super) fn into_response(self) -> Response {
        let response = json(self.status, &error_response(self.id, self.error));
        match self.status {
            StatusCode::UNAUTHORIZED => with_header(response, WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => with_header(response, ALLOW, "POST"),
            StatusCode::SERVICE_UNAVAILABLE => with_header(response, RETRY_AFTER, "1"),
            _ => response,
        }
    }
}

impl Inner {
    /// Plain JSON if the request's first message is its response and comes soon. Otherwise an event
    /// stream, which can be kept alive.
    pub(super) async fn respond(
        self: &Arc<Self>,
        accepted: Accepted,
        credential: Option<HeaderValue>,
        status_of_error: fn(&RpcError) -> StatusCode,
    ) -> Response {
        let Accepted { request_id, mut replies } = accepted;
        let response = match within(&*self.runtime, KEEP_ALIVE, replies.next()).await.flatten() {
            Some(Message::Response(response)) => {
                let status = match &response.outcome {
                    Ok(_) => StatusCode::OK,
                    Err(error) => status_of_error(error),
                };
                json(status, &Message::Response(response))
            }
            first => self.events(stream::iter(first).chain(replies).boxed(), credential),
        };
        match request_id {
            Some(id) => with_header(response, REQUEST_ID, &id),
            None => response,
        }
    }

    /// Sends `messages` as server-sent events.
    ///
    /// A stream can outlast its token, so that is checked again before anything is sent on it.
    pub(super) fn events(
        self: &Arc<Self>,
        messages: Replies,
        credential: Option<HeaderValue>,
    ) -> Response {
        let chunks = stream::unfold(
            (Arc::clone(self), messages, credential),
            async |(endpoint, mut messages, credential)| {
                let chunk = match within(&*endpoint.runtime, KEEP_ALIVE, messages.next()).await {
                    Some(message) => format!("data: {}\n\n", message?.to_line()),
                    None => ":\n\n".to_owned(),
                };
                endpoint.authenticate(credential.as_ref()).await.ok()?;
                Some((Bytes::from(chunk), (endpoint, messages, credential)))
            },
        );
        let response = http::Response::new(ResponseBody::Stream(chunks.boxed()));
        let response = with_header(response, CONTENT_TYPE, "text/event-stream");
        let response = with_header(response, CACHE_CONTROL, "no-store");
        with_header(response, ACCEL_BUFFERING, "no")
    }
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

pub(super) fn json(status: StatusCode, message: &Message) -> Response {
    with_header(whole(status, message.to_line()), CONTENT_TYPE, "application/json")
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
