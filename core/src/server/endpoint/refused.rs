//! The response to a request that is turned away before it is dispatched.

use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, StatusCode};

use super::error_response;
use super::response::{Response, as_json, whole, with_header};
use crate::wire::{Id, RpcError};

pub(super) struct Refused {
    pub(super) status: StatusCode,
    /// The request's JSON-RPC id, if it was read that far.
    id: Option<Id>,
    pub(super) error: RpcError,
    /// What the caller should do next. Boxed, since every step of a request can return a `Refused`.
    header: Option<Box<(HeaderName, String)>>,
}

impl Refused {
    pub(super) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self::with_error(status, RpcError::new(RpcError::INVALID_REQUEST, why))
    }

    pub(super) fn with_error(status: StatusCode, error: RpcError) -> Self {
        let refused = Self { status, id: None, error, header: None };
        match status {
            StatusCode::UNAUTHORIZED => refused.with_header(WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED => refused.with_header(ALLOW, "POST"),
            StatusCode::SERVICE_UNAVAILABLE => refused.with_header(RETRY_AFTER, "1"),
            _ => refused,
        }
    }

    pub(super) fn answering(self, id: Id) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Replaces the header that the status has by default.
    pub(super) fn with_header(self, name: HeaderName, value: impl Into<String>) -> Self {
        Self { header: Some(Box::new((name, value.into()))), ..self }
    }

    pub(super) fn into_response(self) -> Response {
        let response = as_json(whole(self.status, error_response(self.id, self.error).to_line()));
        match self.header.map(|header| *header) {
            Some((name, value)) => with_header(response, name, &value),
            None => response,
        }
    }
}
