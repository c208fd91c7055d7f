//! The [`HttpClient`] port on reqwest.
//!
//! reqwest's retries and redirects are switched off, because only core knows whether a request is
//! safe to send twice.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt};
use pegboard_core::ports::{Body, BoxFuture, HttpClient, HttpError};
use reqwest::{Certificate, Client, redirect, retry};
use tokio::runtime::Handle;

/// Node and uvicorn close an idle connection after five seconds. A request that meets the close
/// can't be told from one that ran, so we stop using the connection first.
const IDLE: Duration = Duration::from_secs(4);

/// An HTTP/1.1 and HTTP/2 client that trusts the platform's certificates and honours its proxy
/// settings, except on loopback.
///
/// Its connections live on the tokio runtime that it was made in, or else on the caller's.
#[derive(Debug)]
pub struct ReqwestClient {
    runtime: Option<Handle>,
    extra_roots: Vec<Certificate>,
    /// One for each [`Route`], built on first use: loading certificates would slow every start.
    clients: [OnceLock<Result<Client, HttpError>>; 3],
}

#[derive(Clone, Copy)]
enum Route {
    LoopbackPlain,
    LoopbackTls,
    Network,
}

impl ReqwestClient {
    /// A client with the platform's settings.
    pub fn new() -> Self {
        Self {
            runtime: Handle::try_current().ok(),
            extra_roots: Vec::new(),
            clients: Default::default(),
        }
    }

    /// Also trusts the certificate authorities in `pem`.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, HttpError> {
        let roots =
            Certificate::from_pem_bundle(pem).map_err(|error| HttpError::not_sent(&error))?;
        if roots.is_empty() {
            return Err(HttpError::not_sent(&std::io::Error::other(
                "the PEM holds no certificate",
            )));
        }
        self.extra_roots.extend(roots);
        Ok(Self { clients: Default::default(), ..self })
    }

    fn client(&self, route: Route) -> Result<&Client, HttpError> {
        let build = || {
            let builder = Client::builder()
                .retry(retry::never())
                .redirect(redirect::Policy::none())
                .pool_idle_timeout(IDLE);
            let builder = match route {
                Route::LoopbackPlain => builder.no_proxy().tls_certs_only([]),
                Route::LoopbackTls => builder.no_proxy().tls_certs_merge(self.extra_roots.clone()),
                Route::Network => builder.tls_certs_merge(self.extra_roots.clone()),
            };
            builder.build().map_err(|error| HttpError::not_sent(&error))
        };
        self.clients[route as usize].get_or_init(build).as_ref().map_err(Clone::clone)
    }

    async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Body>, HttpError> {
        let client = self.client(Route::to(request.uri()))?;
        let request = request.try_into().map_err(classify)?;
        let mut received = client.execute(request).await.map_err(classify)?;
        let (status, headers) = (received.status(), std::mem::take(received.headers_mut()));
        let body = received.bytes_stream().map_err(|error| HttpError::lost(&error.without_url()));
        let mut response = http::Response::new(body.boxed());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

impl Default for ReqwestClient {
    fn default() -> Self {
        Self::new()
    }
}

impl HttpClient for ReqwestClient {
    fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> BoxFuture<'_, Result<http::Response<Body>, HttpError>> {
        let mut exchange = self.exchange(request).boxed();
        // reqwest panics outside a runtime, and a toolkit's handle may be used from any executor.
        let in_runtime = move |cx: &mut Context<'_>| match self
            .runtime
            .clone()
            .map_or_else(Handle::try_current, Ok)
        {
            Ok(runtime) => {
                let _entered = runtime.enter();
                exchange.poll_unpin(cx)
            }
            Err(error) => Poll::Ready(Err(HttpError::not_sent(&error))),
        };
        std::future::poll_fn(in_runtime).boxed()
    }
}

impl Route {
    fn to(uri: &http::Uri) -> Self {
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        match (is_loopback, uri.scheme_str()) {
            (true, Some("http")) => Self::LoopbackPlain,
            (true, _) => Self::LoopbackTls,
            (false, _) => Self::Network,
        }
    }
}

fn classify(error: reqwest::Error) -> HttpError {
    let error = error.without_url();
    if error.is_connect() || error.is_builder() {
        HttpError::not_sent(&error)
    } else {
        HttpError::lost(&error)
    }
}
