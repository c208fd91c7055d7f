//! The credential that a request to an HTTP server carries.

use std::fmt;
use std::sync::Arc;

use futures::future::{self, BoxFuture, FutureExt};
use http::HeaderValue;

use crate::model::{AuthError, Challenge, OAuthSettings};

/// Supplies one server's credentials. Attach it with [`Remote::auth`](crate::Remote::auth).
///
/// Core asks for the credential before each request. When the server answers with a challenge,
/// core calls [`renew`](Self::renew) and sends the request again, three times at most.
///
/// A sign-in has two halves, and all that joins them is a string. So a person can finish one in
/// another process, and an implementation never waits for anybody.
pub trait Auth: Send + Sync + 'static {
    /// The value of the `Authorization` header, or `None` to leave it as configured.
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>>;

    /// Gets a credential that meets `challenge`, if that takes no person.
    ///
    /// Concurrent requests each report their own challenge, so return at once if
    /// [`Challenge::rejected`] has been replaced already.
    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>>;

    /// Says where to send the person. `None` means that it has signed in without one.
    fn begin_sign_in<'a>(
        &'a self,
        _challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        future::err(AuthError::no_sign_in()).boxed()
    }

    /// Takes the [`SignIn::state`], and the whole URL that the person was sent back to.
    fn finish_sign_in<'a>(
        &'a self,
        _state: &'a str,
        _redirect: &'a str,
    ) -> BoxFuture<'a, Result<(), AuthError>> {
        future::err(AuthError::no_sign_in()).boxed()
    }

    /// Forgets the credential, and says whether there was one.
    fn sign_out(&self) -> BoxFuture<'_, Result<bool, AuthError>> {
        future::ok(false).boxed()
    }

    /// Completes when no work is under way that the end of the process would spoil, such as
    /// trading in a token that works only once.
    fn settle(&self) -> BoxFuture<'_, ()> {
        future::ready(()).boxed()
    }

    /// Tells accounts apart, so that each has its own saved catalogue. A sign-in must change it.
    ///
    /// By default this is the credential. Override it if that changes on every refresh, or if
    /// getting it needs the network.
    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        let bytes = |value: HeaderValue| value.as_bytes().to_vec();
        self.credential()
            .map(move |found| found.ok().flatten().map(bytes).unwrap_or_default())
            .boxed()
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Auth + ?Sized> Auth for Arc<T> {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        (**self).credential()
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        (**self).renew(challenge)
    }

    fn begin_sign_in<'a>(
        &'a self,
        challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        (**self).begin_sign_in(challenge)
    }

    fn finish_sign_in<'a>(
        &'a self,
        state: &'a str,
        redirect: &'a str,
    ) -> BoxFuture<'a, Result<(), AuthError>> {
        (**self).finish_sign_in(state, redirect)
    }

    fn sign_out(&self) -> BoxFuture<'_, Result<bool, AuthError>> {
        (**self).sign_out()
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        (**self).settle()
    }

    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        (**self).account()
    }
}

/// Gives an [`Auth`] to each HTTP server that has neither one of its own nor an `Authorization` header.
pub trait AuthProvider: Send + Sync + 'static {
    /// The `Auth` of the server at `url`. Two entries of different `name` are different accounts.
    fn auth_for(&self, name: &str, url: &str, settings: &OAuthSettings) -> Arc<dyn Auth>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: AuthProvider + ?Sized> AuthProvider for Arc<T> {
    fn auth_for(&self, name: &str, url: &str, settings: &OAuthSettings) -> Arc<dyn Auth> {
        (**self).auth_for(name, url, settings)
    }
}

/// What became of a challenge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Renewal {
    /// There is a new credential.
    Done,
    /// Only a sign-in can give one.
    NeedsSignIn,
}

/// A sign-in that waits for a person.
#[derive(Clone)]
#[non_exhaustive]
pub struct SignIn {
    /// Where to send them.
    pub url: String,
    /// Where they will be sent back to.
    pub redirect_uri: String,
    /// What [`Auth::finish_sign_in`] needs. It may be stored, and is never shown.
    pub state: String,
}

impl SignIn {
    /// A sign-in at `url` that ends at `redirect_uri`.
    pub fn new(url: String, redirect_uri: String, state: String) -> Self {
        Self { url, redirect_uri, state }
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").field("redirect_uri", &self.redirect_uri).finish_non_exhaustive()
    }
}
