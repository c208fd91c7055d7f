//! Plain HTTP to this machine, on the client that reqwest is built on.
//!
//! It needs no proxy and no TLS. reqwest's layers for those, and for the redirects and retries that
//! we switch off, would be a tenth of a gateway's work.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyDataStream, Full};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use pegboard_core::ports::{Body, HttpError};

use crate::IDLE;

#[derive(Debug, Clone)]
pub(crate) struct Loopback(Client<HttpConnector, Full<Bytes>>);

impl Loopback {
    pub(crate) fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let mut builder = Client::builder(TokioExecutor::new());
        Self(builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE).build(connector))
    }

    pub(crate) async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Body>, HttpError> {
        let response = self.0.request(request.map(Full::new)).await.map_err(classify)?;
        Ok(response
            .map(|body| BodyDataStream::new(body).map_err(|error| HttpError::lost(&error)).boxed()))
    }
}

fn classify(error: Error) -> HttpError {
    if error.is_connect() { HttpError::not_sent(&error) } else { HttpError::lost(&error) }
}
