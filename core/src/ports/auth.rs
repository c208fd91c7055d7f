//! The credential that a request to an HTTP server carries.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{self, BoxFuture, FutureExt};
use http::{HeaderMap, HeaderValue, Request};

use crate::model::{AuthError, Challenge, OAuthSettings};

/// Supplies one server's credentials. Attach it with [`Remote::auth`](crate::Remote::auth).
///
/// Core asks for the credential before each request. When the server answers with a challenge,
/// core calls [`renew`](Self::renew) and sends the request again, three times at most.
///
/// A sign-in has two steps, [`begin_sign_in`](Self::begin_sign_in) and
/// [`finish_sign_in`](Self::finish_sign_in), which share only a string of state. So a person can
/// finish one in another process, and an implementation never waits for a person.
///
/// ```
/// use futures::{executor::block_on, future};
/// use http::HeaderValue;
/// use pegboard_core::ports::{Auth, AuthError, BoxFuture, Challenge, Renewal};
///
/// struct ApiKey(HeaderValue);
///
/// impl Auth for ApiKey {
///     fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
///         Box::pin(future::ok(Some(self.0.clone())))
///     }
///
///     fn renew(&self, _: &Challenge) -> BoxFuture<'_, Result<Renewal, AuthError>> {
///         Box::pin(future::err(AuthError::new("the key was refused. Make a new one")))
///     }
/// }
///
/// let auth = ApiKey(HeaderValue::from_static("Bearer abc"));
/// assert_eq!(block_on(auth.credential())?.unwrap(), "Bearer abc");
/// # Ok::<(), AuthError>(())
/// ```
pub trait Auth: Send + Sync + 'static {
    /// The value of the `Authorization` header, or `None` to leave it as configured.
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>>;

    /// The value of the `DPoP` header for `request` (RFC 9449), or `None` to send none.
    ///
    /// Core asks before each request whose credential has the scheme `DPoP`, and the request has
    /// that credential already. `nonce` is the last one that the server gave. When the server demands
    /// another, core asks for a new proof, and doesn't call [`renew`](Self::renew).
    fn dpop_proof<'a>(
        &'a self,
        _request: &'a Request<Bytes>,
        _nonce: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, AuthError>> {
        future::ok(None).boxed()
    }

    /// Gets a credential that meets `challenge`, if that can be done without a person.
    ///
    /// Concurrent requests each report their own challenge, so return at once if
    /// [`Challenge::rejected`] has been replaced already.
    ///
    /// # Errors
    /// If no credential can be had at all. If a sign-in would give one, return
    /// [`Renewal::NeedsSignIn`] instead.
    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>>;

    /// Starts a sign-in, and says where to send the person. `None` means that it has signed in
    /// without one.
    ///
    /// # Errors
    /// If a sign-in can't be started. The default always fails.
    fn begin_sign_in<'a>(
        &'a self,
        _challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        future::err(AuthError::no_sign_in()).boxed()
    }

    /// Like [`begin_sign_in`](Self::begin_sign_in), when a person is about to be sent there.
    ///
    /// Any other sign-in becomes a pending request, which no one may ever see. So only if this one
    /// is never finished is that a sign that something is wrong at the issuer.
    fn begin_attended_sign_in<'a>(
        &'a self,
        challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        self.begin_sign_in(challenge)
    }

    /// Completes a sign-in, from its [`SignIn::state`] and the whole URL that the person was sent
    /// back to.
    ///
    /// # Errors
    /// [`AuthError::declined`] if the person refused, and [`AuthError::new`] for anything else.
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

    /// Completes once the process can exit without losing work, such as the exchange of a refresh
    /// token that works only once.
    fn settle(&self) -> BoxFuture<'_, ()> {
        future::ready(()).boxed()
    }

    /// Tells accounts apart, so that each has its own saved catalogue. A sign-in must change it.
    ///
    /// By default this is the credential. Override it if that changes on every refresh, or if
    /// getting it needs the network.
    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        self.credential()
            .map(|credential| match credential {
                Ok(Some(value)) => value.as_bytes().to_vec(),
                Ok(None) | Err(_) => Vec::new(),
            })
            .boxed()
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Auth + ?Sized> Auth for Arc<T> {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        (**self).credential()
    }

    fn dpop_proof<'a>(
        &'a self,
        request: &'a Request<Bytes>,
        nonce: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, AuthError>> {
        (**self).dpop_proof(request, nonce)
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

    fn begin_attended_sign_in<'a>(
        &'a self,
        challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        (**self).begin_attended_sign_in(challenge)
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
///
/// ```
/// use std::sync::Arc;
/// use pegboard_core::OAuthSettings;
/// use pegboard_core::ports::{Auth, AuthProvider};
/// # use futures::{executor::block_on, future};
/// # use pegboard_core::ports::{AuthError, BoxFuture, Challenge, Renewal};
/// # struct ApiKey(String);
/// # impl Auth for ApiKey {
/// #     fn credential(&self) -> BoxFuture<'_, Result<Option<http::HeaderValue>, AuthError>> {
/// #         Box::pin(future::ok(self.0.parse().ok()))
/// #     }
/// #     fn renew(&self, _: &Challenge) -> BoxFuture<'_, Result<Renewal, AuthError>> {
/// #         Box::pin(future::err(AuthError::new("the key was refused")))
/// #     }
/// # }
///
/// struct KeyPerServer;
///
/// impl AuthProvider for KeyPerServer {
///     fn auth_for(&self, name: &str, _url: &str, _: &OAuthSettings) -> Arc<dyn Auth> {
///         Arc::new(ApiKey(format!("Bearer key-for-{name}")))
///     }
/// }
///
/// let auth = KeyPerServer.auth_for("notes", "https://example.com", &OAuthSettings::default());
/// assert_eq!(block_on(auth.credential())?.unwrap(), "Bearer key-for-notes");
/// # Ok::<(), AuthError>(())
/// ```
pub trait AuthProvider: Send + Sync + 'static {
    /// The `Auth` of the server at `url`. Two entries of different `name` are different accounts.
    fn auth_for(&self, name: &str, url: &str, settings: &OAuthSettings) -> Arc<dyn Auth>;

    /// Like [`auth_for`](Self::auth_for), with the headers of the server's entry. This is the one
    /// that core calls.
    ///
    /// A gate before the server's origin may want them on every request. They are often secret, so
    /// send them to no other origin. The default ignores them.
    fn auth_with_headers(
        &self,
        name: &str,
        url: &str,
        settings: &OAuthSettings,
        _headers: &HeaderMap,
    ) -> Arc<dyn Auth> {
        self.auth_for(name, url, settings)
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: AuthProvider + ?Sized> AuthProvider for Arc<T> {
    fn auth_for(&self, name: &str, url: &str, settings: &OAuthSettings) -> Arc<dyn Auth> {
        (**self).auth_for(name, url, settings)
    }

    fn auth_with_headers(
        &self,
        name: &str,
        url: &str,
        settings: &OAuthSettings,
        headers: &HeaderMap,
    ) -> Arc<dyn Auth> {
        (**self).auth_with_headers(name, url, settings, headers)
    }
}

/// The outcome of [`Auth::renew`].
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
