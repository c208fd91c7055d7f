//! The credential that a request to an HTTP server carries.

use std::fmt;

use futures::future::{self, BoxFuture, FutureExt};
use http::{HeaderValue, StatusCode};

use super::Interaction;

/// Supplies one server's credentials. Attach it with [`Remote::auth`](crate::Remote::auth).
///
/// Core asks for the credential before each request. When the server answers with a challenge,
/// core calls [`renew`](Self::renew) and sends the request again, three times at most.
pub trait Auth: Send + Sync + 'static {
    /// The value of the `Authorization` header, or `None` to leave it as configured.
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>>;

    /// Gets a credential that meets `challenge`, asking `person` if it must.
    ///
    /// No timer runs meanwhile. Concurrent requests each report their own challenge, so return
    /// at once if [`Challenge::rejected`] has been replaced already.
    fn renew<'a>(
        &'a self,
        challenge: &'a Challenge,
        person: Option<&'a dyn Interaction>,
    ) -> BoxFuture<'a, Result<(), AuthError>>;

    /// Tells accounts apart, so that each has its own saved catalogue.
    ///
    /// By default this is the credential. Override it if that changes on every refresh, or if
    /// getting it needs the network.
    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        let bytes = |value: HeaderValue| value.as_bytes().to_vec();
        self.credential()
            .then(move |found| future::ready(found.ok().flatten().map(bytes).unwrap_or_default()))
            .boxed()
    }
}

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

    /// The `WWW-Authenticate` headers, joined by commas.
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
}

impl AuthError {
    /// An error that says why. The message is shown, so it must hold no secret.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}
