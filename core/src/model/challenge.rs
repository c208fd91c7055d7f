//! What a server demands of a credential, and why none can be had.

use std::fmt;

use http::{HeaderValue, StatusCode};

/// A server's demand for a credential, or for a better one.
#[derive(Clone)]
pub struct Challenge {
    pub(crate) status: StatusCode,
    pub(crate) header: String,
    pub(crate) rejected: Option<HeaderValue>,
}

impl Challenge {
    /// 401, or 403 when the credential lacks a scope.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The `WWW-Authenticate` headers, joined by commas. A 401 may have none.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// The credential that the refused request carried.
    pub fn rejected(&self) -> Option<&HeaderValue> {
        self.rejected.as_ref()
    }
}

/// Leaves out the header, in which a server may quote the token.
impl fmt::Debug for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Challenge").field("status", &self.status).finish_non_exhaustive()
    }
}

/// No credential can be had.
#[derive(Debug, Clone)]
pub struct AuthError {
    pub(crate) message: String,
    pub(crate) private_cause: Option<String>,
    pub(crate) is_declined: bool,
}

impl AuthError {
    /// An error that says why, and what to do. The message is shown, so it must hold no secret.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), private_cause: None, is_declined: false }
    }

    /// The person said no, on the issuer's own page.
    pub fn declined(message: impl Into<String>) -> Self {
        Self { is_declined: true, ..Self::new(message) }
    }

    /// Adds a cause that may name a path or an address. The owner and the log see it, but no model
    /// and no caller of a gateway does.
    #[must_use]
    pub fn with_private_cause(self, cause: impl fmt::Display) -> Self {
        Self { private_cause: Some(cause.to_string()), ..self }
    }

    pub(crate) fn no_sign_in() -> Self {
        Self::new("its credential doesn't come from a sign-in")
    }
}

impl fmt::Display for AuthError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.private_cause {
            Some(cause) => write!(f, "{} ({cause})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for AuthError {}
