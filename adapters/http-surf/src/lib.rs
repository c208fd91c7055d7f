//! The [`HttpClient`] port on surf, for programs that don't run tokio.
//!
//! None of surf's own back ends keeps the port's promises: they resend a POST, reuse a half-read
//! connection, or panic on an unknown status or a header outside ASCII. So surf runs here on a back
//! end of ours, which opens one connection for each request. surf is no longer maintained.

mod backend;
mod connect;
mod http1;

use std::io;
use std::sync::Arc;

use backend::Backend;
use bytes::Bytes;
use connect::Connector;
use futures::{AsyncBufReadExt, FutureExt, StreamExt, stream};
use pegboard_core::ports::{Body, BoxFuture, HttpClient, HttpError};

/// An HTTP/1.1 client that trusts the platform's certificates. It uses no proxy.
#[derive(Debug, Clone, Default)]
pub struct SurfClient {
    connector: Arc<Connector>,
}

impl SurfClient {
    /// A client with the platform's certificates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also trusts the certificate authorities in `pem`.
    pub fn trust(self, pem: &[u8]) -> Result<Self, HttpError> {
        let connector =
            self.connector.trusting(pem).map_err(|error| HttpError::not_sent(&error))?;
        Ok(Self { connector: Arc::new(connector) })
    }

    async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Body>, HttpError> {
        let request = to_surf(request)
            .map_err(|error| HttpError::not_sent(AsRef::<dyn std::error::Error>::as_ref(&error)))?;
        let client = surf::Client::with_http_client(Backend(Arc::clone(&self.connector)));
        let mut response = client.send(request).await.map_err(|error| {
            error.downcast().unwrap_or_else(|other| {
                HttpError::lost(AsRef::<dyn std::error::Error>::as_ref(&other))
            })
        })?;
        let head = AsMut::<surf::http::Response>::as_mut(&mut response)
            .ext_mut()
            .remove::<http::Response<()>>();
        let head =
            head.ok_or_else(|| HttpError::lost(&io::Error::other("the response has no head")))?;
        Ok(head.map(|()| chunks(response.take_body())))
    }
}

impl HttpClient for SurfClient {
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> BoxFuture<'_, Result<http::Response<Body>, HttpError>> {
        self.exchange(request).boxed()
    }
}

/// Parses each part, since surf's infallible conversions panic.
fn to_surf(request: http::Request<Bytes>) -> surf::Result<surf::Request> {
    let (head, body) = request.into_parts();
    let mut request =
        surf::Request::new(head.method.as_str().parse()?, head.uri.to_string().parse()?);
    request.body_bytes(body);
    // Setting a body also sets a type.
    request.remove_header("content-type");
    for (name, value) in &head.headers {
        let name: surf::http::headers::HeaderName = name.as_str().parse()?;
        request.append_header(name, value.to_str()?.parse::<surf::http::headers::HeaderValue>()?);
    }
    Ok(request)
}

fn chunks(body: surf::Body) -> Body {
    let next = async |mut body: surf::Body| {
        let chunk = body.fill_buf().await.map_err(|error| HttpError::lost(&error))?;
        let chunk = Bytes::copy_from_slice(chunk);
        body.consume_unpin(chunk.len());
        Ok((!chunk.is_empty()).then_some((chunk, body)))
    };
    stream::try_unfold(body, next).boxed()
}
