//! Streamable HTTP, as a function from a request to a response.

use std::pin::pin;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{Method, StatusCode};

use super::admission::{Denial, Pool};
use super::credential::{Credential, reads_events};
use super::refused::Refused;
use super::response::{Response, ResponseBody, empty, text};
use super::{Endpoint, Inner, Page, modern, parse};
use crate::model::Caller;
use crate::ports::{Body, within};
use crate::wire::{self, Message, ProtocolVersion, Request, RpcError, single_header};

const MCP: &str = "/mcp";
const HEALTH: &str = "/healthz";
/// How much of a body is read when no permit is free. Answers and cancellations are what frees
/// permits, so they must get in.
const BYTES_WITHOUT_PERMIT: usize = 64 << 10;

impl Endpoint {
    /// The paths that [`handle`](Self::handle) serves: `/mcp`, `/healthz`, any pages, and the OAuth
    /// metadata if the authenticator had an issuer when this was built.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let pages = self.0.pages.iter().map(|page| &*page.path);
        [MCP, HEALTH]
            .into_iter()
            .chain(pages)
            .chain(self.0.metadata_paths.iter().map(String::as_str))
    }

    /// Answers one HTTP request. Dropping the future cancels it.
    ///
    /// The status waits for the first message, since some errors must be a 400, but for ten seconds at most.
    pub async fn handle(&self, request: http::Request<Body>) -> http::Response<ResponseBody> {
        self.0.route(request).await.unwrap_or_else(Refused::into_response)
    }
}

impl Inner {
    async fn route(self: &Arc<Self>, request: http::Request<Body>) -> Result<Response, Refused> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path == HEALTH {
            return self.health();
        }
        if let Some(metadata) = self.resource_metadata(&head) {
            return Ok(metadata);
        }
        if let Err(why) = self.check_hosts(&head) {
            return Err(Refused::new(StatusCode::FORBIDDEN, why));
        }
        let caller = self.authenticate_request(&head).await?;
        if let Some(page) = self.pages.iter().find(|page| page.path == path) {
            return render_page(page, &caller);
        }
        if path != MCP {
            return Err(Refused::new(StatusCode::NOT_FOUND, format!("The endpoint is {MCP}")));
        }
        if let Some(roots) = self.service.roots() {
            roots.expect_many_hosts();
        }
        let has_session = head.headers.contains_key(wire::SESSION_ID);
        match head.method {
            Method::POST => self.post(head, body, caller).await,
            Method::GET if has_session => self.open_stream(&head, caller).await,
            Method::DELETE if has_session => self.delete_session(&head, &caller),
            _ => Err(Refused::new(StatusCode::METHOD_NOT_ALLOWED, "Use POST")),
        }
    }

    fn health(&self) -> Result<Response, Refused> {
        if self.shutdown.has_begun() {
            return Err(Refused::new(StatusCode::SERVICE_UNAVAILABLE, "Shutting down"));
        }
        Ok(text("ok\n".to_owned()))
    }

    async fn post(
        self: &Arc<Self>,
        head: Parts,
        body: Body,
        caller: Caller,
    ) -> Result<Response, Refused> {
        if !has_json_body(&head) {
            let why = "Content-Type must be application/json";
            return Err(Refused::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
        }
        let mut messages = self.read_messages(&head, body, &caller).await?;
        let may_be_legacy = may_be_legacy(&head);
        let is_modern_request = |message: &mut Message| match message {
            Message::Request(request) => !may_be_legacy || modern::is_modern(request),
            _ => false,
        };
        if let Some(Message::Request(request)) = messages.pop_if(is_modern_request) {
            if !messages.is_empty() {
                return Err(Refused::new(StatusCode::BAD_REQUEST, "This revision has no batches"));
            }
            self.post_modern(head, request, caller).await
        } else if may_be_legacy {
            self.post_legacy(&head, messages, caller).await
        } else {
            // Without a session, a notification or a response has nothing to act on.
            Ok(empty(StatusCode::ACCEPTED))
        }
    }

    async fn post_modern(
        self: &Arc<Self>,
        mut head: Parts,
        request: Request,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let permit = match self.let_in(&caller, &request).await {
            Ok(permit) => permit,
            Err(denial) => return Err(self.deny(denial, &head, &caller, Some(&request))),
        };
        let id = request.id.clone();
        let header = head.headers.remove(AUTHORIZATION);
        let credential = Credential {
            header,
            admitted: Some(caller.clone()),
            session: None,
            reads_events: reads_events(&head.headers),
        };
        let accepted = self
            .accept_modern(request, caller, Some(head.headers), permit)
            .map_err(|error| Refused::with_error(StatusCode::BAD_REQUEST, error).answering(id))?;
        Ok(self.respond(accepted, credential, modern_status).await)
    }

    async fn read_messages(
        &self,
        head: &Parts,
        body: Body,
        caller: &Caller,
    ) -> Result<Vec<Message>, Refused> {
        let limits = &self.host.limits;
        if let Some(length) = single_header(&head.headers, &CONTENT_LENGTH)
            && let Ok(length) = length.parse::<usize>()
            && length > limits.message_bytes
        {
            return Err(too_large(limits.message_bytes));
        }
        // A body takes memory while it is read and parsed, so that counts as a request in flight.
        let permit = self.acquire(Pool::Requests, caller).await;
        let denial = permit.as_ref().err().copied();
        let read = async {
            let mut read = pin!(self.read_body(head, body, caller, denial));
            let Some(denial) = denial else { return read.await };
            if let Some(bytes) = (&mut read).now_or_never() {
                return bytes;
            }
            // A body that is waited for keeps a connection busy, so there is a bound on these too.
            let Ok(_spare) = self.take_place(&self.spare_reads, caller).await else {
                return Err(self.deny(denial, head, caller, None));
            };
            read.await
        };
        let Some(bytes) = within(&*self.runtime, limits.timeout, read).await else {
            let why = "The body took too long (limits.timeout)";
            return Err(Refused::new(StatusCode::REQUEST_TIMEOUT, why));
        };
        let parsed = match str::from_utf8(&bytes?) {
            Ok(text) => parse(text),
            Err(_) => Err(RpcError::new(RpcError::PARSE_ERROR, "This is not UTF-8")),
        };
        parsed.map_err(|error| Refused::with_error(StatusCode::BAD_REQUEST, error))
    }

    async fn read_body(
        &self,
        head: &Parts,
        mut body: Body,
        caller: &Caller,
        denial: Option<Denial>,
    ) -> Result<Vec<u8>, Refused> {
        let limit = self.host.limits.message_bytes;
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await {
            let chunk = chunk.map_err(|error| {
                Refused::new(StatusCode::BAD_REQUEST, format!("The body broke off: {error}"))
            })?;
            let length = bytes.len() + chunk.len();
            if length > limit {
                return Err(too_large(limit));
            }
            if let Some(denial) = denial
                && length > BYTES_WITHOUT_PERMIT
            {
                return Err(self.deny(denial, head, caller, None));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

fn render_page(page: &Page, caller: &Caller) -> Result<Response, Refused> {
    if !caller.holds(&page.permission) {
        let why = format!("This needs the permission {}", page.permission);
        return Err(Refused::new(StatusCode::FORBIDDEN, why));
    }
    Ok(text((page.render)()))
}

fn has_json_body(head: &Parts) -> bool {
    let Some(content_type) = single_header(&head.headers, &CONTENT_TYPE) else { return false };
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case("application/json")
}

/// Whether the version header is missing or names an older revision. A request with an unknown one
/// is treated as modern, and gets that revision's error.
fn may_be_legacy(head: &Parts) -> bool {
    match single_header(&head.headers, &wire::PROTOCOL_VERSION) {
        Some(named) => ProtocolVersion::parse(&named).is_some_and(|version| !version.is_modern()),
        None => true,
    }
}

fn too_large(limit: usize) -> Refused {
    let why = format!("The request is over the limit of {limit} bytes (limits.message_bytes)");
    Refused::new(StatusCode::PAYLOAD_TOO_LARGE, why)
}

/// The HTTP status that 2026-07-28 gives an error.
fn modern_status(code: i64) -> StatusCode {
    match code {
        RpcError::HEADER_MISMATCH
        | RpcError::MISSING_CAPABILITY
        | RpcError::UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
        RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}
