//! Streamable HTTP, as a function from a request to a response.

use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use futures::StreamExt;
use http::header::{
    ALLOW, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE,
};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::response::{Refused, Response, ResponseBody, empty, json, refused, text, with};
use super::{Budget, Endpoint, Inner, guard, modern, parse, refusal};
use crate::model::Caller;
use crate::ports::{Body, within};
use crate::wire::{self, Message, ProtocolVersion, Request, RpcError, single_header};

const MCP: &str = "/mcp";
const HEALTH: &str = "/healthz";
/// What is read of a request that has no place. Answers and cancellations free places, so they must get in.
const UNADMITTED_BYTES: usize = 64 << 10;

impl Endpoint {
    /// The paths that [`handle`](Self::handle) serves: `/mcp`, `/healthz`, and any pages.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [MCP, HEALTH].into_iter().chain(self.0.pages.iter().map(|page| &*page.path))
    }

    /// Answers one HTTP request. Dropping the future cancels it.
    ///
    /// The status waits for the first message, since some errors must be a 400.
    pub async fn handle(&self, request: http::Request<Body>) -> http::Response<ResponseBody> {
        self.0.route(request).await.unwrap_or_else(|Refused(status, id, error)| {
            let response = json(status, &refusal(id, error));
            match status {
                StatusCode::UNAUTHORIZED => with(response, WWW_AUTHENTICATE, "Bearer"),
                StatusCode::METHOD_NOT_ALLOWED => with(response, ALLOW, "POST"),
                StatusCode::SERVICE_UNAVAILABLE => with(response, RETRY_AFTER, "1"),
                _ => response,
            }
        })
    }
}

impl Inner {
    async fn route(self: &Arc<Self>, request: http::Request<Body>) -> Result<Response, Refused> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path == HEALTH {
            let is_open = !self.closing.0.is_closed();
            return if is_open {
                Ok(text("ok\n".to_owned()))
            } else {
                Err(refused(StatusCode::SERVICE_UNAVAILABLE, "Shutting down"))
            };
        }
        guard::objection(&head, &self.hosts)
            .map_or(Ok(()), |why| Err(refused(StatusCode::FORBIDDEN, why)))?;
        let caller = self
            .authenticate(head.headers.get(AUTHORIZATION))
            .await
            .inspect_err(|_| self.note_refusal(None, &head, "unauthenticated"))?;
        match self.pages.iter().find(|page| page.path == path) {
            Some(page) if caller.holds(&page.permission) => Ok(text((page.render)())),
            Some(page) => Err(refused(
                StatusCode::FORBIDDEN,
                format!("This needs the permission {}", page.permission),
            )),
            None if path != MCP => {
                Err(refused(StatusCode::NOT_FOUND, format!("The endpoint is {MCP}")))
            }
            None if head.method == Method::POST => self.post(head, body, caller).await,
            None if !head.headers.contains_key(wire::SESSION_ID) => {
                Err(refused(StatusCode::METHOD_NOT_ALLOWED, "Use POST"))
            }
            None if head.method == Method::GET => self.listen(&head, caller).await,
            None if head.method == Method::DELETE => self
                .session(&head, &caller)
                .map(|(id, _)| self.sessions.end(&id))
                .map(|()| empty(StatusCode::OK)),
            None => Err(refused(StatusCode::METHOD_NOT_ALLOWED, "Use POST")),
        }
    }

    pub(super) async fn authenticate(
        &self,
        header: Option<&HeaderValue>,
    ) -> Result<Caller, Refused> {
        let credential = header.and_then(|header| header.to_str().ok()?.trim().split_once(' '));
        let token = credential
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        let found = match &self.authenticator {
            Some(authenticator) => authenticator.authenticate(token).await,
            None => Ok(None),
        };
        let found = found.inspect_err(|error| tracing::warn!("can't check a token: {error}"));
        found
            .map_err(|_| refused(StatusCode::SERVICE_UNAVAILABLE, "The token can't be checked"))?
            .ok_or_else(|| refused(StatusCode::UNAUTHORIZED, "This needs a valid bearer token"))
    }

    /// Its body is not read, so it is known only by its headers.
    fn note_refusal(&self, caller: Option<&Caller>, head: &Parts, outcome: &'static str) {
        let name = single_header(&head.headers, &wire::NAME).unwrap_or_default();
        self.watcher
            .iter()
            .for_each(|watcher| watcher.watch(caller.map(Caller::name), &name).conclude(outcome));
    }

    async fn post(
        self: &Arc<Self>,
        mut head: Parts,
        body: Body,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let is_json = |kind: &str| {
            kind.split(';')
                .next()
                .is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json"))
        };
        if !single_header(&head.headers, &CONTENT_TYPE).is_some_and(|kind| is_json(&kind)) {
            return Err(refused(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Type must be application/json",
            ));
        }
        let mut messages = self.read(&head, body, &caller).await?;
        let version = single_header(&head.headers, &wire::PROTOCOL_VERSION)
            .map(|named| ProtocolVersion::parse(&named));
        let is_legacy =
            version.is_none_or(|known| known.is_some_and(|version| !version.is_modern()));
        let is_modern = |message: &mut Message| matches!(message, Message::Request(request) if !is_legacy || modern::is_modern(request));
        match messages.pop_if(is_modern) {
            Some(Message::Request(request)) if messages.is_empty() => {
                let (place, id, credential) = (
                    self.place(&head, &caller, &request)?,
                    request.id.clone(),
                    head.headers.remove(AUTHORIZATION),
                );
                let answering = self.modern(request, caller, Some(head.headers), place);
                let (request_id, replies) =
                    answering.map_err(|error| Refused(StatusCode::BAD_REQUEST, Some(id), error))?;
                Ok(self.respond(replies, request_id, credential, modern_status).await)
            }
            Some(_) => Err(refused(StatusCode::BAD_REQUEST, "This revision has no batches")),
            None if !is_legacy => Ok(empty(StatusCode::ACCEPTED)),
            None => self.post_legacy(&head, messages, caller).await,
        }
    }

    async fn read(
        &self,
        head: &Parts,
        mut body: Body,
        caller: &Caller,
    ) -> Result<Vec<Message>, Refused> {
        let limits = &self.host.limits;
        let too_large = || {
            refused(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!(
                    "The request is over the limit of {} bytes (limits.message_bytes)",
                    limits.message_bytes
                ),
            )
        };
        if single_header(&head.headers, &CONTENT_LENGTH)
            .and_then(|length| length.parse().ok())
            .is_some_and(|length: usize| length > limits.message_bytes)
        {
            return Err(too_large());
        }
        let place = self.admit(Budget::Requests);
        let read = async {
            let mut bytes = Vec::new();
            while let Some(chunk) = body.next().await {
                let chunk = chunk.map_err(|error| {
                    refused(StatusCode::BAD_REQUEST, format!("The body broke off: {error}"))
                })?;
                if bytes.len() + chunk.len() > limits.message_bytes {
                    return Err(too_large());
                }
                if let Err(full) = &place
                    && bytes.len() + chunk.len() > UNADMITTED_BYTES
                {
                    self.note_refusal(Some(caller), head, "overloaded");
                    return Err(Refused(StatusCode::SERVICE_UNAVAILABLE, None, full.clone()));
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        };
        let bytes = within(&*self.runtime, limits.timeout, read).await.ok_or_else(|| {
            refused(StatusCode::REQUEST_TIMEOUT, "The body took too long (limits.timeout)")
        })??;
        let parsed = str::from_utf8(&bytes)
            .map_err(|_| RpcError::new(RpcError::PARSE_ERROR, "This is not UTF-8"))
            .and_then(parse);
        parsed.map_err(|error| Refused(StatusCode::BAD_REQUEST, None, error))
    }

    pub(super) fn place(
        &self,
        head: &Parts,
        caller: &Caller,
        request: &Request,
    ) -> Result<SemaphoreGuardArc, Refused> {
        let place = self
            .admit(Budget::of(request))
            .inspect_err(|_| self.note_refusal(Some(caller), head, "overloaded"));
        place.map_err(|error| {
            Refused(StatusCode::SERVICE_UNAVAILABLE, Some(request.id.clone()), error)
        })
    }
}

fn modern_status(error: &RpcError) -> StatusCode {
    match error.code {
        RpcError::HEADER_MISMATCH
        | RpcError::MISSING_CAPABILITY
        | RpcError::UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
        RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}
