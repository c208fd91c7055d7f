//! Who may use `serve --http`: the holders of its own tokens, and of an issuer's.

use std::io;
use std::sync::{Arc, PoisonError, RwLock};

use futures::future::{self, BoxFuture, FutureExt};
use pegboard::adapters::jwt::{JwtAuthenticator, is_jwt};
use pegboard::config::JwtSettings;
use pegboard::gateway::Tokens;
use pegboard::ports::Authenticator;
use pegboard::server::{Caller, ProtectedResource};

use crate::wiring;

pub(super) struct Callers {
    tokens: Tokens,
    issuer: RwLock<Option<Arc<JwtAuthenticator>>>,
}

impl Callers {
    pub(super) fn new(tokens: Tokens, jwt: Option<&JwtSettings>) -> Self {
        let callers = Self { tokens, issuer: RwLock::default() };
        callers.reconfigure(jwt);
        callers
    }

    /// Takes what `[gateway.jwt]` says now.
    pub(super) fn reconfigure(&self, jwt: Option<&JwtSettings>) {
        let next = jwt.map(|settings| Arc::new(self.authenticator_for(settings)));
        *self.issuer.write().unwrap_or_else(PoisonError::into_inner) = next;
    }

    fn authenticator_for(&self, settings: &JwtSettings) -> JwtAuthenticator {
        if !settings.resource.has_metadata() {
            tracing::warn!(
                "gateway.jwt.audience is no http or https URL, so clients can't find out where to sign in. They must bring a token."
            );
        }
        if settings.grants.values().all(Vec::is_empty) {
            tracing::warn!("gateway.jwt.grants is empty, so each of the issuer's tokens gets 403.");
        }
        wiring::jwt_authenticator(settings, self.issuer().as_deref())
    }

    fn issuer(&self) -> Option<Arc<JwtAuthenticator>> {
        self.issuer.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[warn(clippy::missing_trait_methods)]
impl Authenticator for Callers {
    /// A token's shape says which kind it is, so neither waits for what checks the other.
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        if token.is_some_and(is_jwt)
            && let Some(issuer) = self.issuer()
        {
            return async move { issuer.authenticate(token).await }.boxed();
        }
        self.tokens.authenticate(token)
    }

    fn has_several_callers(&self) -> BoxFuture<'_, io::Result<bool>> {
        match self.issuer() {
            Some(_) => future::ok(true).boxed(),
            None => self.tokens.has_several_callers(),
        }
    }

    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        self.issuer()?.protected_resource()
    }
}
