//! What an issuer answers, and what its refusal means.

use std::fmt;

use http::{Response, StatusCode};
use pegboard_core::ports::AuthError;
use serde_json::{Map, Value};
use url::form_urlencoded;

pub(crate) struct TokenError {
    pub(crate) error: AuthError,
    pub(crate) kind: TokenErrorKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenErrorKind {
    /// This code or refresh token will never work.
    DeadGrant,
    /// The issuer no longer knows the client that Pegboard registered.
    DeadRegistration,
    /// It may work with other parameters.
    BadParameter,
    /// It may work later.
    Other,
}

impl TokenError {
    pub(crate) fn is_final(&self) -> bool {
        matches!(self.kind, TokenErrorKind::DeadGrant | TokenErrorKind::DeadRegistration)
    }

    /// Some issuers call the grant invalid when they only dislike the scope.
    pub(crate) fn may_be_about_the_scope(&self) -> bool {
        matches!(self.kind, TokenErrorKind::DeadGrant | TokenErrorKind::BadParameter)
    }
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self { error, kind: TokenErrorKind::Other }
    }
}

impl From<TokenError> for AuthError {
    fn from(failure: TokenError) -> Self {
        failure.error
    }
}

/// An issuer's error.
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    code: Option<String>,
    description: Option<String>,
}

impl Refusal {
    pub(crate) fn of(response: &Response<Vec<u8>>) -> Self {
        let members = members(response.body());
        Self {
            status: response.status(),
            code: text(&members, "error"),
            description: text(&members, "error_description"),
        }
    }

    /// One that came back through the browser.
    pub(crate) fn in_redirect(code: &str, description: Option<&str>) -> Self {
        Self {
            status: StatusCode::FOUND,
            code: Some(code.to_owned()),
            description: description.map(str::to_owned),
        }
    }

    /// Whether its code is one of these. What a failing server says doesn't count.
    pub(crate) fn is(&self, codes: &[&str]) -> bool {
        !self.status.is_server_error()
            && self.code.as_deref().is_some_and(|code| codes.contains(&code))
    }

    pub(crate) fn is_about_the_client(&self) -> bool {
        self.is(&["invalid_client", "unauthorized_client"])
    }

    pub(crate) fn mentions(&self, words: &str) -> bool {
        self.description.as_ref().is_some_and(|text| text.to_lowercase().contains(words))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.code, &self.description) {
            (Some(code), Some(description)) => write!(f, "{code}: {description}"),
            (Some(code), None) => f.write_str(code),
            (None, _) => write!(f, "HTTP {}", self.status),
        }
    }
}

/// GitHub answers with a form where others answer with JSON.
pub(crate) fn members(body: &[u8]) -> Map<String, Value> {
    serde_json::from_slice(body).unwrap_or_else(|_| {
        form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.into())).collect()
    })
}

pub(crate) fn text(members: &Map<String, Value>, name: &str) -> Option<String> {
    match members.get(name)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
