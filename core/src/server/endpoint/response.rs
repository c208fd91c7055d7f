//! Making HTTP responses: whole ones, and event streams.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};

use super::{Inner, Replies};
use crate::ports::within;
use crate::wire::{Id, Message, RpcError};

/// Shorter than any proxy's patience with a quiet stream.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The body of an [`Endpoint`](super::Endpoint)'s response.
pub enum ResponseBody {
    /// All of it.
    Whole(Bytes),
    /// Chunks to send as they come. Dropping the stream cancels a modern request.
    Stream(BoxStream<'static, Bytes>),
}

pub(super) type Response = http::Response<ResponseBody>;

/// A request that is turned away before it is dispatched.
pub(super) struct Refused(pub(super) StatusCode, pub(super) Option<Id>, pub(super) RpcError);

pub(super) fn refused(status: StatusCode, why: impl Into<String>) -> Refused {
    Refused(status, None, RpcError::new(RpcError::INVALID_REQUEST, why))
}

impl Inner {
    pub(super) async fn respond(
        self: &Arc<Self>,
        mut replies: Replies,
        request_id: Option<String>,
        credential: Option<HeaderValue>,
        status: fn(&RpcError) -> StatusCode,
    ) -> Response {
        let response = match replies.next().await {
            Some(Message::Response(response)) => json(
                response.outcome.as_ref().err().map_or(StatusCode::OK, status),
                &Message::Response(response),
            ),
            first => self.events(stream::iter(first).chain(replies).boxed(), credential),
        };
        request_id.into_iter().fold(response, |response, id| {
            with(response, HeaderName::from_static("x-request-id"), &id)
        })
    }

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
        let response = with(
            http::Response::new(ResponseBody::Stream(chunks.boxed())),
            CONTENT_TYPE,
            "text/event-stream",
        );
        with(
            with(response, CACHE_CONTROL, "no-store"),
            HeaderName::from_static("x-accel-buffering"),
            "no",
        )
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
    with(whole(StatusCode::OK, body), CONTENT_TYPE, "text/plain; charset=utf-8")
}

pub(super) fn json(status: StatusCode, message: &Message) -> Response {
    with(whole(status, message.to_line()), CONTENT_TYPE, "application/json")
}

pub(super) fn with(mut response: Response, name: HeaderName, value: &str) -> Response {
    response.headers_mut().extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
    response
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Whole(_)) { "Whole" } else { "Stream" })
    }
}
