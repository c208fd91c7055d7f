//! The [`HttpClient`] port on reqwest.
//!
//! reqwest's retries and redirects are switched off, because only core knows whether a request is
//! safe to send twice.

mod loopback;

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt};
use pegboard_core::ports::{Body, BoxFuture, HttpClient, HttpError};
use reqwest::{Certificate, Client, redirect, retry};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Handle;

use crate::loopback::Loopback;

/// Node and uvicorn close an idle connection after five seconds. A request that meets the close
/// can't be told from one that ran, so we stop using the connection first.
const IDLE: Duration = Duration::from_secs(4);

/// An HTTP/1.1 and HTTP/2 client that trusts the platform's certificates and honours its proxy
/// settings, HTTP or SOCKS, except on loopback.
///
/// Its connections live on the tokio runtime that it was made in, or else on the caller's.
#[derive(Debug, Clone)]
pub struct ReqwestClient {
    runtime: Option<Handle>,
    extra_roots: Vec<Certificate>,
    plain_loopback: OnceLock<Loopback>,
    /// One for each [`Route`], built on first use: loading certificates would slow every start.
    clients: [OnceLock<Result<Client, HttpError>>; 2],
}

#[derive(Clone, Copy)]
enum Route {
    Loopback,
    Network,
}

impl ReqwestClient {
    /// A client with the platform's settings.
    pub fn new() -> Self {
        Self {
            runtime: Handle::try_current().ok(),
            extra_roots: Vec::new(),
            plain_loopback: OnceLock::new(),
            clients: Default::default(),
        }
    }

    /// Also trusts the certificate authorities in `pem`. Any that can't be read is skipped, as it is
    /// among the platform's.
    ///
    /// # Errors
    /// If that leaves none.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, HttpError> {
        let roots: Vec<_> = CertificateDer::pem_slice_iter(pem)
            .flatten()
            .filter(|root| RootCertStore::empty().add(root.clone()).is_ok())
            .flat_map(|root| Certificate::from_der(&root))
            .collect();
        if roots.is_empty() {
            return Err(HttpError::not_sent(&io::Error::other("the PEM holds no certificate")));
        }
        self.extra_roots.extend(roots);
        Ok(Self { clients: Default::default(), ..self })
    }

    fn client(&self, route: Route) -> Result<&Client, HttpError> {
        let build = || {
            let builder = Client::builder()
                .retry(retry::never())
                .redirect(redirect::Policy::none())
                .pool_idle_timeout(IDLE)
                .tls_certs_merge(self.extra_roots.clone());
            let builder = match route {
                Route::Loopback => builder.no_proxy(),
                Route::Network => builder,
            };
            builder.build().map_err(|error| HttpError::not_sent(&error))
        };
        self.clients[route as usize].get_or_init(build).as_ref().map_err(Clone::clone)
    }

    async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Body>, HttpError> {
        let route = Route::to(request.uri());
        if matches!(route, Route::Loopback) && request.uri().scheme_str() == Some("http") {
            return self.plain_loopback.get_or_init(Loopback::new).exchange(request).await;
        }
        let client = self.client(route)?;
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
        if is_loopback { Self::Loopback } else { Self::Network }
    }
}

fn classify(error: reqwest::Error) -> HttpError {
    let error = error.without_url();
    if error.is_connect() || error.is_builder() {
        HttpError::not_sent(&error)
    } else if is_unprocessed(&error) {
        HttpError::unprocessed(&error)
    } else {
        HttpError::lost(&error)
    }
}

/// Whether an HTTP/2 server has said that it never began this stream (RFC 9113, section 8.7).
fn is_unprocessed(error: &(dyn Error + 'static)) -> bool {
    let Some(error) = error.downcast_ref::<h2::Error>() else {
        return error.source().is_some_and(is_unprocessed);
    };
    // h2 gives an orderly `GOAWAY` only to the streams after the last one that it names. An earlier
    // stream gets its response, or an I/O error.
    let came_too_late = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
    let was_refused = error.is_reset() && error.reason() == Some(h2::Reason::REFUSED_STREAM);
    error.is_remote() && (came_too_late || was_refused)
}
