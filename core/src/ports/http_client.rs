//! One HTTP request, one streamed response.

use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;

use super::certificate_advice::advice_for;

/// A response body, chunk by chunk as it arrives. Dropping it closes the response.
pub type Body = BoxStream<'static, Result<Bytes, HttpError>>;

/// An HTTP stack.
///
/// An implementation never sends a request twice and never follows a redirect, or a tool could
/// run twice. It sets no timeout either, since an event stream may be quiet for hours; core drops
/// the future or the body when time is up.
///
/// ```
/// use bytes::Bytes;
/// use futures::{StreamExt, executor::block_on, future, stream};
/// use http::{Request, Response};
/// use pegboard_core::ports::{Body, BoxFuture, HttpClient, HttpError};
///
/// struct Echo;
///
/// impl HttpClient for Echo {
///     fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>, HttpError>> {
///         let body: Body = stream::iter([Ok(request.into_body())]).boxed();
///         Box::pin(future::ok(Response::new(body)))
///     }
/// }
///
/// let mut body = block_on(Echo.send(Request::new("hello".into())))?.into_body();
/// assert_eq!(block_on(body.next()).unwrap()?, "hello");
/// # Ok::<(), HttpError>(())
/// ```
pub trait HttpClient: Send + Sync + 'static {
    /// Sends `request` with a `Content-Length`, and completes when the response's headers have arrived.
    /// Any status is `Ok`.
    ///
    /// # Errors
    /// [`HttpError::not_sent`] if it is certain that nothing left, [`HttpError::unprocessed`] if the
    /// server says that it never began, and otherwise [`HttpError::lost`]. Core goes by this to
    /// decide whether the call may have run.
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> BoxFuture<'_, Result<http::Response<Body>, HttpError>>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: HttpClient + ?Sized> HttpClient for Arc<T> {
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> BoxFuture<'_, Result<http::Response<Body>, HttpError>> {
        (**self).send(request)
    }
}

/// A request that got no response, or a body that broke off.
///
/// The message must not hold the URL's path or query, where some services put a key.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    message: String,
    cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    NotSent,
    Certificate,
    Unprocessed,
    Lost,
}

impl HttpError {
    /// No byte of the request left: the name, the connection or TLS failed. For a certificate that
    /// rustls refused, the message also says what to do.
    pub fn not_sent(cause: &dyn Error) -> Self {
        let message = root_cause(cause);
        match advice_for(&message) {
            Some(advice) => {
                Self { message: format!("{message}. {advice}"), cause: Cause::Certificate }
            }
            None => Self { message, cause: Cause::NotSent },
        }
    }

    /// The server has said that it never began the request, as HTTP/2 does with `REFUSED_STREAM`,
    /// or with a `GOAWAY` that names an earlier stream. Core sends such a request again.
    pub fn unprocessed(cause: &dyn Error) -> Self {
        Self { message: root_cause(cause), cause: Cause::Unprocessed }
    }

    /// The server may have received the request. When in doubt, use this.
    pub fn lost(cause: &dyn Error) -> Self {
        Self { message: root_cause(cause), cause: Cause::Lost }
    }

    /// Whether the server may have received the request.
    pub fn may_have_arrived(&self) -> bool {
        self.cause == Cause::Lost
    }

    pub(crate) fn is_unprocessed(&self) -> bool {
        self.cause == Cause::Unprocessed
    }

    /// Whether the message says what to do.
    pub(crate) fn is_explained(&self) -> bool {
        self.cause == Cause::Certificate
    }
}

/// The innermost error says what happened; the outer ones only say "error sending request".
fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
