//! Requests to metadata and authorization servers, and which URLs may get one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use futures::TryStreamExt;
use http::header::{ACCEPT, LOCATION, USER_AGENT};
use http::{HeaderMap, Request, Response, StatusCode};
use pegboard_core::ports::{AuthError, HttpClient, Runtime, within};
use pegboard_core::wire::issuer::is_loopback;
use serde::de::DeserializeOwned;
use url::Url;

use crate::vault::guard;

/// Shorter than a request's own timeout, so that a stalled refresh is reported as that.
const TIMEOUT: Duration = Duration::from_secs(20);
const BODY_BYTES: usize = 1 << 20;
const REDIRECTS: usize = 3;

pub(crate) struct Web {
    http: Arc<dyn HttpClient>,
    pub(crate) runtime: Arc<dyn Runtime>,
    server: String,
    /// Those of the server's entry. They go only to its own origin.
    headers: HeaderMap,
    /// A token endpoint, and the last nonce that it gave for a DPoP proof.
    dpop_nonce: Mutex<Option<(String, String)>>,
}

/// Why a request came to nothing.
pub(crate) enum WebError {
    /// The trouble may be with that one address, as when a proxy has no route for it.
    Failed(AuthError),
    /// It timed out or was told to slow down, so asking for more would only make things worse.
    Busy(AuthError),
}

impl From<WebError> for AuthError {
    fn from((WebError::Failed(error) | WebError::Busy(error)): WebError) -> Self {
        error
    }
}

pub(crate) struct Document<T> {
    pub(crate) content: T,
    /// Where it was found, after any redirects.
    pub(crate) url: Url,
}

impl Web {
    pub(crate) fn new(
        http: Arc<dyn HttpClient>,
        runtime: Arc<dyn Runtime>,
        server: &str,
        headers: &HeaderMap,
    ) -> Self {
        let server = server.to_owned();
        Self { http, runtime, server, headers: headers.clone(), dpop_nonce: Mutex::default() }
    }

    /// The MCP server, if it is fit to send a token to.
    pub(crate) fn server(&self) -> Result<Url, AuthError> {
        self.endpoint(&self.server)
    }

    /// A remote server must not be able to aim us at this machine, or at a connection that others can read.
    pub(crate) fn endpoint(&self, text: &str) -> Result<Url, AuthError> {
        let url = Url::parse(text)
            .map_err(|error| AuthError::new(format!("an OAuth endpoint is no URL: {error}")))?;
        let is_local =
            is_loopback(&url) && Url::parse(&self.server).is_ok_and(|server| is_loopback(&server));
        if url.scheme() == "https" || (url.scheme() == "http" && is_local) {
            return Ok(url);
        }
        Err(AuthError::new(format!(
            "{}://{} is not HTTPS. OAuth needs that, unless the server and its issuer are both on this machine",
            url.scheme(),
            url.host_str().unwrap_or_default()
        )))
    }

    /// `None` if the URL has no such document.
    pub(crate) async fn document<T: DeserializeOwned>(
        &self,
        url: &str,
    ) -> Result<Option<Document<T>>, WebError> {
        let mut url = self.endpoint(url).map_err(WebError::Failed)?;
        for _ in 0..=REDIRECTS {
            let response = self.send(&url, Request::builder(), Bytes::new()).await?;
            let location =
                response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match (response.status(), location) {
                (status, Some(to)) if status.is_redirection() => match self.endpoint(to.as_str()) {
                    Ok(to) => url = to,
                    Err(_) => break,
                },
                (status, _) if status.is_success() => {
                    let content = serde_json::from_slice(response.body()).ok();
                    return Ok(content.map(|content| Document { content, url }));
                }
                (status, _)
                    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS =>
                {
                    let error = AuthError::new(format!(
                        "{} answered HTTP {status} for its OAuth metadata. Try again later",
                        origin(&url)
                    ));
                    if status.is_server_error() {
                        return Err(WebError::Failed(error));
                    }
                    return Err(WebError::Busy(error));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    /// Follows no redirect, since the request may hold a secret.
    pub(crate) async fn send(
        &self,
        url: &Url,
        request: http::request::Builder,
        body: Bytes,
    ) -> Result<Response<Vec<u8>>, WebError> {
        let exchange = async {
            let request = request
                .uri(url.as_str())
                .header(ACCEPT, "application/json")
                .header(USER_AGENT, concat!("pegboard/", env!("CARGO_PKG_VERSION")));
            let mut request = request.body(body).map_err(|error| error.to_string())?;
            if is_same_origin(&self.server, url.as_str()) {
                request.headers_mut().extend(self.headers.clone());
            }
            let response = self.http.send(request).await.map_err(|error| error.to_string())?;
            let (head, mut chunks) = pegboard_core::ports::decompressed(response).into_parts();
            let mut body = Vec::new();
            while let Some(chunk) = chunks.try_next().await.map_err(|error| error.to_string())? {
                body.extend(chunk);
                if body.len() > BODY_BYTES {
                    return Err(format!("its reply is over the limit of {BODY_BYTES} bytes"));
                }
            }
            Ok(Response::from_parts(head, body))
        };
        let unreached =
            |cause| AuthError::new(format!("can't reach {} for OAuth: {cause}", origin(url)));
        match within(&*self.runtime, TIMEOUT, exchange).await {
            Some(outcome) => outcome.map_err(|cause| WebError::Failed(unreached(cause))),
            None => Err(WebError::Busy(unreached(format!("no answer in {} s", TIMEOUT.as_secs())))),
        }
    }

    pub(crate) fn dpop_nonce(&self, endpoint: &str) -> Option<String> {
        let (giver, nonce) = guard(&self.dpop_nonce).clone()?;
        (giver == endpoint).then_some(nonce)
    }

    /// Keeps and gives the nonce in a response of `endpoint`, if there is one.
    pub(crate) fn keep_dpop_nonce(&self, endpoint: &str, headers: &HeaderMap) -> Option<String> {
        let nonce = headers.get("dpop-nonce")?.to_str().ok()?.to_owned();
        *guard(&self.dpop_nonce) = Some((endpoint.to_owned(), nonce.clone()));
        Some(nonce)
    }

    /// Seconds since the Unix epoch.
    pub(crate) fn now(&self) -> u64 {
        self.runtime
            .wall_time()
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs()
    }

    pub(crate) fn random<const BYTES: usize>(&self) -> Result<[u8; BYTES], AuthError> {
        let mut bytes = [0; BYTES];
        self.runtime
            .fill_random(&mut bytes)
            .map_err(|error| AuthError::new(format!("no random numbers: {error}")))?;
        Ok(bytes)
    }

    /// 256 bits, safe in a URL.
    pub(crate) fn nonce(&self) -> Result<String, AuthError> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.random::<32>()?))
    }
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn is_same_origin(left: &str, right: &str) -> bool {
    match (Url::parse(left), Url::parse(right)) {
        (Ok(left), Ok(right)) => left.origin() == right.origin(),
        _ => false,
    }
}
