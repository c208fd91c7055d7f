//! Getting an issuer's keys: first its metadata, and then the set that the metadata names.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use http::header::{ACCEPT, LOCATION, USER_AGENT};
use http::{Request, StatusCode};
use pegboard_core::bytes::Bytes;
use pegboard_core::ports::{Body, HttpClient, HttpError, Runtime, decompressed, within};
use pegboard_core::text::one_line;
use pegboard_core::wire::issuer::{is_loopback, is_secure, metadata_urls};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::key::Key;

/// For all the requests of one fetch. With the pause that follows a failure, this lets a gateway
/// recover from an issuer that hung within twenty seconds.
const DEADLINE: Duration = Duration::from_secs(8);
/// How long the address of the keys is used before the metadata is read again.
const METADATA_AGE: Duration = Duration::from_secs(3600);
const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;
/// A token without a key id is tried against each.
const MAX_KEYS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("{0}")]
    Unreachable(#[from] HttpError),
    #[error("no answer in {} s", DEADLINE.as_secs())]
    Timeout,
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("it publishes no OAuth or OpenID metadata with a `jwks_uri`")]
    NoMetadata,
    #[error("its metadata says that it is {0}. `issuer` must be exactly that")]
    AnotherIssuer(String),
    #[error("it leads to an address that is no https URL")]
    Insecure,
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    Redirects,
    #[error("its answer is over the limit of {MAX_BYTES} bytes")]
    TooLarge,
    #[error("its answer is not the JSON that was asked for")]
    Malformed,
    #[error("it has more than {MAX_KEYS} keys")]
    TooManyKeys,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

pub(crate) struct Fetcher {
    pub(crate) issuer: String,
    http: Arc<dyn HttpClient>,
    runtime: Arc<dyn Runtime>,
    /// Where the last fetch got the keys, and when the metadata said so.
    keys_url: Option<(String, Duration)>,
}

impl Fetcher {
    pub(crate) fn new(issuer: &str, http: Arc<dyn HttpClient>, runtime: Arc<dyn Runtime>) -> Self {
        Self { issuer: issuer.to_owned(), http, runtime, keys_url: None }
    }

    pub(crate) async fn fetch(&mut self) -> Result<Vec<Key>, FetchError> {
        let runtime = Arc::clone(&self.runtime);
        within(&*runtime, DEADLINE, self.keys()).await.unwrap_or(Err(FetchError::Timeout))
    }

    async fn keys(&mut self) -> Result<Vec<Key>, FetchError> {
        let now = self.runtime.now();
        // A failure forgets the address, since the keys may have moved.
        let (url, found_at) = match self.keys_url.take() {
            Some((url, then)) if now.saturating_sub(then) < METADATA_AGE => (url, then),
            _ => (self.discover().await?, now),
        };
        let set: KeySet = self.get(&url).await?;
        let keys: Vec<Key> = set.keys.into_iter().filter_map(Key::read).collect();
        if keys.len() > MAX_KEYS {
            return Err(FetchError::TooManyKeys);
        }
        self.keys_url = Some((url, found_at));
        Ok(keys)
    }

    /// The address of the keys. A place that fails doesn't end the search: a proxy may fail on any
    /// path that it doesn't route, and a host's root may describe another of its issuers.
    async fn discover(&self) -> Result<String, FetchError> {
        let mut failure = FetchError::NoMetadata;
        for place in metadata_urls(&self.secure_url(&self.issuer)?) {
            match self.get::<Metadata>(&place).await {
                Ok(found) if found.issuer == self.issuer => return Ok(found.jwks_uri),
                Ok(found) => failure = FetchError::AnotherIssuer(one_line(&found.issuer, 200)),
                Err(error @ FetchError::Status(StatusCode::TOO_MANY_REQUESTS)) => {
                    return Err(error);
                }
                Err(FetchError::Status(status)) if status.is_client_error() => {}
                Err(FetchError::Malformed) => {}
                Err(error) if matches!(failure, FetchError::NoMetadata) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn get<T: DeserializeOwned>(&self, address: &str) -> Result<T, FetchError> {
        let mut url = self.secure_url(address)?;
        for _ in 0..=MAX_REDIRECTS {
            let request = Request::get(url.as_str())
                .header(ACCEPT, "application/json, application/jwk-set+json")
                .header(USER_AGENT, concat!("pegboard/", env!("CARGO_PKG_VERSION")))
                .body(Bytes::new())
                .map_err(|_| FetchError::Insecure)?;
            let (head, body) = decompressed(self.http.send(request).await?).into_parts();
            if head.status.is_success() {
                return read_json(body).await;
            }
            let location = head.headers.get(LOCATION).and_then(|to| to.to_str().ok());
            match location.and_then(|to| url.join(to).ok()) {
                Some(to) if head.status.is_redirection() => url = self.secure_url(to.as_str())?,
                _ => return Err(FetchError::Status(head.status)),
            }
        }
        Err(FetchError::Redirects)
    }

    /// Plain HTTP is only for an issuer that is itself on this machine.
    fn secure_url(&self, address: &str) -> Result<Url, FetchError> {
        let url = Url::parse(address).map_err(|_| FetchError::Insecure)?;
        let is_local = Url::parse(&self.issuer).is_ok_and(|issuer| is_loopback(&issuer));
        if url.scheme() == "https" || (is_local && is_secure(&url)) {
            Ok(url)
        } else {
            Err(FetchError::Insecure)
        }
    }
}

async fn read_json<T: DeserializeOwned>(mut body: Body) -> Result<T, FetchError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.try_next().await? {
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Err(FetchError::TooLarge);
        }
        bytes.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&bytes).map_err(|_| FetchError::Malformed)
}
