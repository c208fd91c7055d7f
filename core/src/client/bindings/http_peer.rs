//! One HTTP request to a server: its credential on the way out, and its status on the way back.

use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use url::Url;

use crate::base::secrets::Secrets;
use crate::client::Remote;
use crate::client::context::Context;
use crate::model::{Failure, FailureKind, Refusal};
use crate::ports::{Body, Challenge, HttpClient, HttpError};
use crate::wire::{Message, parse_body};

const EVENT_STREAM: &str = "text/event-stream";
const ERROR_BODY_BYTES: usize = 1 << 20;
const AGENT: &str = concat!("pegboard/", env!("CARGO_PKG_VERSION"));

pub(super) struct HttpPeer {
    pub(super) context: Arc<Context>,
    pub(super) remote: Remote,
    http: Arc<dyn HttpClient>,
}

/// A response with a status other than 2xx.
pub(super) enum Rejected {
    /// A 307 or 308 that stays on this server.
    Moved(Url, Failure),
    /// A JSON-RPC error with the request's id, so something read the request and may have run it.
    Answered(Failure),
    Failed(Failure),
}

impl From<Rejected> for Failure {
    fn from(rejected: Rejected) -> Self {
        let (Rejected::Moved(_, failure) | Rejected::Answered(failure) | Rejected::Failed(failure)) =
            rejected;
        failure
    }
}

impl From<Failure> for Rejected {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl HttpPeer {
    pub(super) fn new(context: &Arc<Context>, remote: &Remote) -> Result<Self, Failure> {
        let http = context.ports.http.clone();
        let http =
            http.ok_or_else(|| Failure::transport("this program was built with no HTTP client"))?;
        Ok(Self { context: Arc::clone(context), remote: remote.clone(), http })
    }

    pub(super) async fn post(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        message: &Message,
    ) -> Result<Response<Body>, Rejected> {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.request(Method::POST, url, headers, message.to_line().into()).await
    }

    pub(super) async fn get_events(
        &self,
        url: &Url,
        mut headers: HeaderMap,
    ) -> Result<Body, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let response = self.request(Method::GET, url, headers, Bytes::new()).await?;
        if !is_event_stream(&response) {
            return Err(Failure::malformed(format!(
                "{} gave no event stream",
                self.remote.origin()
            ))
            .with_status(response.status()));
        }
        Ok(response.into_body())
    }

    pub(super) async fn request(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, Rejected> {
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = url
            .as_str()
            .parse()
            .map_err(|error| Failure::transport(format!("bad URL: {error}")).not_run())?;
        let sent = request.headers_mut();
        sent.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        sent.extend(self.remote.headers.clone());
        sent.extend(headers);
        if let Some(auth) = &self.remote.auth
            && let Some(mut credential) = auth.credential().await.map_err(Failure::from)?
        {
            credential.set_sensitive(true);
            sent.insert(AUTHORIZATION, credential);
        }
        let credential = sent.get(AUTHORIZATION).cloned();
        let response = self.http.send(request).await.map_err(|error| self.broken(&error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.rejected(url, response, credential).await)
        }
    }

    pub(super) fn broken(&self, error: &HttpError) -> Failure {
        let origin = self.remote.origin();
        if error.may_have_arrived() {
            Failure::transport(format!("the connection to {origin} broke: {error}"))
        } else {
            Failure::transport(format!("can't reach {origin}: {error}")).not_run()
        }
    }

    pub(super) async fn read_body(&self, mut body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await {
            let chunk = chunk.map_err(|error| self.broken(&error).after_dispatch())?;
            if bytes.len() + chunk.len() > limit {
                return Err(Failure::too_large(limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// Where `location` leads from `base`, unless that would take our credentials to another server.
    pub(super) fn on_this_server(&self, base: &Url, location: &str) -> Option<Url> {
        base.join(location).ok().filter(|url| url.origin() == self.remote.url.origin())
    }

    async fn rejected(
        &self,
        url: &Url,
        response: Response<Body>,
        credential: Option<HeaderValue>,
    ) -> Rejected {
        let (head, body) = response.into_parts();
        let status = head.status;
        let body = self.read_body(body, ERROR_BODY_BYTES).await.unwrap_or_default();
        let response = parse_body(&body);
        let has_our_id = response
            .as_ref()
            .and_then(|response| response.id.as_ref()?.as_number())
            .is_some_and(|id| id > 0);
        let rpc_error = response.and_then(|response| response.outcome.err());
        let location = head.headers.get(LOCATION).and_then(|location| location.to_str().ok());
        let detail = match (&rpc_error, location.and_then(|location| url.join(location).ok())) {
            (Some(error), _) => format!(": {error}"),
            (None, Some(to)) => format!(
                ", a redirect to {}. Put the final address in the config",
                to.origin().ascii_serialization()
            ),
            (None, None)
                if let Some(challenge) = head
                    .headers
                    .get(WWW_AUTHENTICATE)
                    .and_then(|value| value.to_str().ok())
                    .filter(|value| value.contains("error_description")) =>
            {
                format!(": {challenge}")
            }
            (None, None) if body.trim_ascii().is_empty() || body.trim_ascii().starts_with(b"<") => {
                String::new()
            }
            (None, None) => format!(": {}", String::from_utf8_lossy(&body)),
        };
        let reason = status.canonical_reason().map_or(String::new(), |reason| format!(" {reason}"));
        let message =
            format!("{} answered HTTP {}{reason}{detail}", self.remote.origin(), status.as_u16());
        let failure = match (status.as_u16(), rpc_error) {
            (401 | 403, error) => challenged(
                Failure::new(FailureKind::Auth, message).with_rpc_error(error),
                &head.headers,
                status,
                &credential,
            ),
            // A proxy may send these after it has passed the request on.
            (408 | 499.., error) => {
                Failure::new(FailureKind::HttpStatus, message).with_rpc_error(error)
            }
            (code @ 400.., Some(error)) if code != 429 => error.into(),
            // 303 means "done, see there", and 301 and 302 are used for the same.
            (..=303, error) => Failure::new(FailureKind::HttpStatus, message).with_rpc_error(error),
            (_, error) => {
                Failure::new(FailureKind::HttpStatus, message).with_rpc_error(error).not_run()
            }
        };
        let mut secrets = Secrets::default();
        secrets.add(
            AUTHORIZATION.as_str(),
            credential.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default(),
        );
        let failure = failure.with_status(status).redacted(&secrets);
        match location.and_then(|location| self.on_this_server(url, location)) {
            Some(to) if matches!(status.as_u16(), 307 | 308) => Rejected::Moved(to, failure),
            _ if has_our_id => Rejected::Answered(failure),
            _ => Rejected::Failed(failure),
        }
    }
}

/// Marks a 401, or a 403 for want of a scope, as a challenge that a new credential may meet.
fn challenged(
    failure: Failure,
    headers: &HeaderMap,
    status: StatusCode,
    rejected: &Option<HeaderValue>,
) -> Failure {
    let challenges: Vec<_> = headers
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .collect();
    let header = challenges.join(", ");
    if status == StatusCode::FORBIDDEN && !header.contains("insufficient_scope") {
        return failure.not_run();
    }
    failure.refused(Refusal::Challenge(Challenge { status, header, rejected: rejected.clone() }))
}

pub(super) fn is_event_stream(response: &Response<Body>) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.trim().to_ascii_lowercase().starts_with(EVENT_STREAM))
}
