//! One HTTP request to a server: its credential and cookies on the way out, and its status on the way back.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::StreamExt;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, COOKIE, LOCATION, RETRY_AFTER,
    USER_AGENT, WWW_AUTHENTICATE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use url::Url;

use super::cookies::CookieJar;
use crate::base::secrets::Secrets;
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::client::{Remote, resend};
use crate::model::{Failure, FailureKind, Refusal};
use crate::ports::{
    Auth, Body, Challenge, Departure, HttpClient, HttpError, Outgoing, decompressed,
};
use crate::wire::{Message, RpcError, dpop, method, parse_body};

const EVENT_STREAM: &str = "text/event-stream";
const ERROR_BODY_BYTES: usize = 1 << 20;
/// How many redirects one request follows.
const REDIRECTS: usize = 5;
const AGENT: &str = concat!("pegboard/", env!("CARGO_PKG_VERSION"));

pub(super) struct HttpPeer {
    pub(super) context: Arc<Context>,
    pub(super) remote: Remote,
    http: Arc<dyn HttpClient>,
    /// The HTTP client serves every server and caller, so it can keep none itself.
    cookies: Mutex<CookieJar>,
    /// The last that the server gave. Any response may bring the next.
    dpop_nonce: Mutex<Option<String>>,
}

/// A response with a status other than 2xx.
pub(super) enum Rejected {
    /// A redirect that asks for the same request elsewhere on this server.
    Moved(Url, Failure),
    /// A JSON-RPC error with the request's id, so something read the request and may have run it.
    Answered(Failure),
    Failed(Failure),
}

impl From<Rejected> for Failure {
    fn from(rejected: Rejected) -> Self {
        match rejected {
            Rejected::Moved(_, failure)
            | Rejected::Answered(failure)
            | Rejected::Failed(failure) => failure,
        }
    }
}

impl From<Failure> for Rejected {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl HttpPeer {
    pub(super) fn new(context: &Arc<Context>, remote: &Remote) -> Result<Self, Failure> {
        let Some(http) = context.ports.http.clone() else {
            return Err(Failure::transport("this program was built with no HTTP client"));
        };
        Ok(Self {
            context: Arc::clone(context),
            remote: remote.clone(),
            http,
            cookies: Mutex::default(),
            dpop_nonce: Mutex::default(),
        })
    }

    /// Posts a message. Only a handshake follows a redirect, since it runs nothing: many Python
    /// servers redirect `/mcp` to `/mcp/`. `on_move` gets the new address at once, since on HTTP+SSE
    /// the reply may come first, and this future is then dropped.
    pub(super) async fn post(
        &self,
        url: Url,
        mut headers: HeaderMap,
        outgoing: Outgoing,
        on_move: impl FnMut(Url),
    ) -> Result<Response<Body>, Rejected> {
        let Outgoing { message, departure, .. } = outgoing;
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let is_handshake = is_handshake(&message);
        let body = message.into_line().into();
        if is_handshake {
            self.follow(Method::POST, url, headers, body, on_move).await
        } else {
            self.send(Method::POST, &url, headers, body, &departure).await
        }
    }

    /// Opens an event stream. `url` is changed to where any redirect led.
    pub(super) async fn get_events(
        &self,
        url: &mut Url,
        mut headers: HeaderMap,
    ) -> Result<Body, Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let response =
            self.follow(Method::GET, url.clone(), headers, Bytes::new(), |to| *url = to).await?;
        if !is_event_stream(&response) {
            let message = format!("{} gave no event stream", self.remote.origin());
            return Err(Failure::malformed(message).with_status(response.status()));
        }
        Ok(response.into_body())
    }

    /// Makes a request that runs nothing, and follows its redirects on this server.
    async fn follow(
        &self,
        method: Method,
        mut url: Url,
        headers: HeaderMap,
        body: Bytes,
        mut on_move: impl FnMut(Url),
    ) -> Result<Response<Body>, Rejected> {
        let mut followed = 0;
        loop {
            match self.request(method.clone(), &url, headers.clone(), body.clone()).await {
                Err(Rejected::Moved(to, _)) if followed < REDIRECTS => url = to,
                outcome => return outcome,
            }
            on_move(url.clone());
            followed += 1;
        }
    }

    pub(super) async fn request(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, Rejected> {
        self.send(method, url, headers, body, &Departure::default()).await
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
        departure: &Departure,
    ) -> Result<Response<Body>, Rejected> {
        // Getting a credential can take long.
        departure.hold();
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = url
            .as_str()
            .parse()
            .map_err(|error| Failure::transport(format!("bad URL: {error}")).not_run())?;
        *request.headers_mut() = headers;
        let sent = request.headers_mut();
        sent.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        // A proxy that compresses an event stream may hold its events back.
        sent.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        // An entry can replace these two, but none of the protocol's.
        sent.extend(self.remote.headers.clone());
        if let Some(auth) = &self.remote.auth
            && let Some(mut credential) = auth.credential().await.map_err(Failure::from)?
        {
            credential.set_sensitive(true);
            sent.insert(AUTHORIZATION, credential);
        }
        let response = match &self.remote.auth {
            Some(auth) if dpop::needs_proof(&request) => {
                Box::pin(self.transmit_with_proof(&**auth, url, &mut request, departure)).await?
            }
            _ => self.transmit(url, &mut request, departure).await?,
        };
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.rejected(url, &request, response).await)
        }
    }

    /// Adds the cookies to `request`, and sends it.
    async fn transmit(
        &self,
        url: &Url,
        request: &mut Request<Bytes>,
        departure: &Departure,
    ) -> Result<Response<Body>, Failure> {
        let runtime = self.context.runtime();
        lock(&self.cookies).add_to(request.headers_mut(), url.path(), runtime.wall_time());
        let response = resend::until_processed(&*self.http, runtime, request, departure).await;
        let response = decompressed(response.map_err(|error| self.broken(&error))?);
        lock(&self.cookies).store(response.headers(), runtime.wall_time());
        Ok(response)
    }

    /// Sends `request` with a DPoP proof, and with another if the server demands a nonce. It is left
    /// as it last went out.
    async fn transmit_with_proof(
        &self,
        auth: &dyn Auth,
        url: &Url,
        request: &mut Request<Bytes>,
        departure: &Departure,
    ) -> Result<Response<Body>, Failure> {
        let headers = request.headers().clone();
        let mut nonce = lock(&self.dpop_nonce).clone();
        let mut resends = 0;
        loop {
            if let Some(mut proof) = auth.dpop_proof(request, nonce.as_deref()).await? {
                proof.set_sensitive(true);
                request.headers_mut().insert(dpop::PROOF, proof);
            }
            let response = self.transmit(url, request, departure).await?;
            // This request keeps the nonce that it was given, whatever others get meanwhile.
            nonce = dpop::nonce_in(response.headers()).map(str::to_owned);
            if nonce.is_some() {
                lock(&self.dpop_nonce).clone_from(&nonce);
            }
            if !resend::goes_again_with_nonce(&response, resends) {
                return Ok(response);
            }
            departure.hold();
            resends += 1;
            // The refusal may have set a cookie, for the replica that knows its nonce.
            request.headers_mut().clone_from(&headers);
        }
    }

    /// The failure for a request that got no response, or a body that broke off.
    pub(super) fn broken(&self, error: &HttpError) -> Failure {
        let origin = self.remote.origin();
        if error.may_have_arrived() {
            return Failure::transport(format!("the connection to {origin} broke: {error}"));
        }
        let failure = Failure::transport(format!("can't reach {origin}: {error}")).not_run();
        if error.is_explained() { failure.explained() } else { failure }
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
        let mut url = base.join(location).ok()?;
        // A server behind a proxy that ends TLS takes its own address to begin with `http`.
        if base.scheme() == "https" && url.scheme() == "http" {
            url.set_scheme("https").ok()?;
        }
        (url.origin() == self.remote.url.origin()).then_some(url)
    }

    /// Reads a response that is not 2xx.
    async fn rejected(
        &self,
        url: &Url,
        request: &Request<Bytes>,
        response: Response<Body>,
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

        let reason = status.canonical_reason().map_or(String::new(), |reason| format!(" {reason}"));
        let detail = error_detail(url, &head.headers, &body, rpc_error.as_ref());
        let mut message =
            format!("{} answered HTTP {}{reason}{detail}", self.remote.origin(), status.as_u16());
        let wait = retry_after(status, &head.headers, self.context.runtime().wall_time());
        if let Some(wait) = wait {
            message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
        }
        let failure = if dpop::needs_proof(request) && dpop::demands_nonce(status, &head.headers) {
            // The token is good, so this is no challenge.
            message += ". It keeps refusing the DPoP nonce that it has just given, which its owner must mend";
            Failure::new(FailureKind::Auth, message).not_run().explained()
        } else if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let failure = Failure::new(FailureKind::Auth, message).with_rpc_error(rpc_error);
            challenged(failure, &head.headers, status, request.headers().get(AUTHORIZATION))
        } else {
            status_failure(status, message, rpc_error)
        };

        // The server may have quoted these back.
        let mut secrets = Secrets::default();
        for name in [AUTHORIZATION, COOKIE, dpop::PROOF] {
            let sent = header_text(request.headers(), name.clone());
            secrets.add(name.as_str(), sent.unwrap_or_default());
        }
        let failure = failure.with_status(status).with_retry_after(wait).redacted(&secrets);

        if keeps_method(status, request.method())
            && let Some(location) = header_text(&head.headers, LOCATION)
            && let Some(to) = self.on_this_server(url, location)
        {
            Rejected::Moved(to, failure)
        } else if has_our_id {
            Rejected::Answered(failure)
        } else {
            Rejected::Failed(failure)
        }
    }
}

fn is_handshake(message: &Message) -> bool {
    matches!(message.method(), Some(method::DISCOVER | method::INITIALIZE))
}

/// Whether `status` is a redirect that asks for the same request at another address.
fn keeps_method(status: StatusCode, method: &Method) -> bool {
    match status.as_u16() {
        // nginx adds a missing `/` with 301.
        301 | 307 | 308 => true,
        // After a POST, these lead to a page for a person, such as a sign-in.
        302 | 303 => method == Method::GET,
        _ => false,
    }
}

/// The wait that a busy server asks for, in seconds or until a date. Some limit rates with 403.
fn retry_after(status: StatusCode, headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    if !matches!(status.as_u16(), 403 | 429 | 503) {
        return None;
    }
    let text = header_text(headers, RETRY_AFTER)?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(now).unwrap_or_default())
}

/// The most helpful thing that an error response says, worded to follow its status. It may be empty.
fn error_detail(url: &Url, headers: &HeaderMap, body: &[u8], error: Option<&RpcError>) -> String {
    if let Some(error) = error {
        return format!(": {error}");
    }
    if let Some(location) = header_text(headers, LOCATION)
        && let Ok(to) = url.join(location)
    {
        // Another server's path may hold a secret that we don't know, and so can't hide.
        let path = if to.origin() == url.origin() { to.path() } else { "" };
        let origin = to.origin().ascii_serialization();
        return format!(", a redirect to {origin}{path}. Put the final address in the config");
    }
    if let Some(challenge) = header_text(headers, WWW_AUTHENTICATE)
        && challenge.contains("error_description")
    {
        return format!(": {challenge}");
    }
    let trimmed = body.trim_ascii();
    let is_html = trimmed.starts_with(b"<");
    if trimmed.is_empty() || is_html {
        return String::new();
    }
    format!(": {}", String::from_utf8_lossy(body))
}

/// The failure for a status other than 401 and 403, which says whether the request may have run.
fn status_failure(status: StatusCode, message: String, error: Option<RpcError>) -> Failure {
    let failure = Failure::new(FailureKind::HttpStatus, message);
    match (status.as_u16(), error) {
        // A proxy may send these after it has passed the request on.
        (408 | 499.., error) => failure.with_rpc_error(error),
        // 303 means "done, see there", and 301 and 302 are used for the same.
        (..=303, error) => failure.with_rpc_error(error),
        (code @ 400.., Some(error)) if code != 429 => error.into(),
        (_, error) => failure.with_rpc_error(error).not_run(),
    }
}

/// Marks a 401, or a 403 for want of a scope, as a challenge that a new credential may meet.
fn challenged(
    failure: Failure,
    headers: &HeaderMap,
    status: StatusCode,
    rejected: Option<&HeaderValue>,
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
    failure.refused(Refusal::Challenge(Challenge { status, header, rejected: rejected.cloned() }))
}

pub(super) fn is_event_stream(response: &Response<Body>) -> bool {
    let content_type = header_text(response.headers(), CONTENT_TYPE);
    let start = content_type.and_then(|value| value.trim().get(..EVENT_STREAM.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(EVENT_STREAM))
}

fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
