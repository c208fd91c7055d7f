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
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct AuthError {
    message: String,
    pub(crate) is_declined: bool,
}

impl AuthError {
    /// An error that says why, and what to do. The message is shown, so it must hold no secret.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_declined: false }
    }

    /// The person said no, on the issuer's own page.
    pub fn declined(message: impl Into<String>) -> Self {
        Self { is_declined: true, ..Self::new(message) }
    }

    pub(crate) fn no_sign_in() -> Self {
        Self::new("its credential doesn't come from a sign-in")
    }
}
