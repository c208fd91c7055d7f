//! One server's credential: when to use it, renew it or ask for a sign-in.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, StatusCode};
use pegboard_core::ports::{Auth, AuthError, Challenge, Renewal, SignIn};
use pegboard_core::{Grant, OAuthSettings};

use crate::challenge::Hints;
use crate::discovery::Resource;
use crate::dpop::{Key, Target};
use crate::idp::Idp;
use crate::refusal::TokenErrorKind;
use crate::sign_in::Audience;
use crate::token::Tokens;
use crate::vault::{POLL, Record, Saved, Vault};
use crate::web::Web;

/// How long a process that lost its lock during a refresh has to save the new tokens.
const TIME_TO_SAVE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Session(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) web: Web,
    pub(crate) vault: Vault,
    pub(crate) settings: OAuthSettings,
    /// Set for the grant `enterprise`.
    pub(crate) idp: Option<Idp>,
}

pub(crate) fn tokens(saved: &Saved) -> Option<&Tokens> {
    saved.as_ref()?.tokens.as_ref()
}

fn header(saved: &Saved) -> Option<HeaderValue> {
    tokens(saved)?.header()
}

fn is_being_refreshed(saved: &Saved) -> bool {
    saved.as_ref().is_some_and(|record| record.tokens.is_some() && record.refreshing.is_some())
}

impl Session {
    pub(crate) fn new(web: Web, vault: Vault, settings: OAuthSettings, idp: Option<Idp>) -> Self {
        Self(Arc::new(Inner { web, vault, settings, idp }))
    }

    /// In a task of its own, since a caller that gave up halfway would lose a single-use token.
    async fn refresh(
        &self,
        stale: Option<HeaderValue>,
        adds_dpop: bool,
    ) -> Result<Saved, AuthError> {
        let inner = Arc::clone(&self.0);
        let (done, outcome) = oneshot::channel();
        let task = async move {
            done.send(inner.refresh(stale, adds_dpop).await).ok();
            inner.vault.settle().await;
        };
        self.0.web.runtime.spawn(task.boxed());
        outcome.await.map_err(|_| AuthError::new("Pegboard is shutting down"))?
    }

    /// The record, with new tokens if those were due.
    ///
    /// It is boxed because it recurs: a server's refresh may wait for that of an identity provider.
    pub(crate) fn current(&self) -> BoxFuture<'_, Result<Saved, AuthError>> {
        self.refresh_if_due().boxed()
    }

    async fn refresh_if_due(&self) -> Result<Saved, AuthError> {
        let saved = self.0.vault.recent().await?;
        let Some(old) = tokens(&saved) else { return Ok(saved) };
        let can_renew = old.refresh.is_some() || !self.0.uses_browser();
        if !old.are_due(self.0.web.now()) || !can_renew {
            return Ok(saved);
        }
        match self.refresh(old.header(), false).await {
            Err(_) if !old.have_expired(self.0.web.now()) => Ok(saved),
            refreshed => refreshed,
        }
    }

    /// If a sign-in has just replaced the key, the server refuses the old token and gets the new one.
    async fn prove(
        &self,
        request: &Request<Bytes>,
        nonce: Option<&str>,
    ) -> Result<Option<HeaderValue>, AuthError> {
        let saved = self.0.vault.recent().await?;
        let Some(key) = tokens(&saved).and_then(|tokens| tokens.dpop_key.as_ref()) else {
            return Ok(None);
        };
        let credential = request.headers().get(AUTHORIZATION).and_then(|sent| sent.to_str().ok());
        let token = credential.and_then(|credential| credential.strip_prefix("DPoP "));
        let url = &request.uri().to_string();
        key.prove(&self.0.web, &Target { method: request.method(), url, nonce, token }).map(Some)
    }

    async fn answer_challenge(&self, challenge: &Challenge) -> Result<Renewal, AuthError> {
        let inner = &self.0;
        let hints = Hints::of(Some(challenge));
        let saved = inner.vault.read().await?;
        let signed_in = saved
            .as_deref()
            .filter(|record| record.tokens.is_some())
            .map(|record| &record.authority);
        let wants_scope = challenge.status() == StatusCode::FORBIDDEN;
        match signed_in {
            Some(_) if header(&saved).as_ref() != challenge.rejected() => return Ok(Renewal::Done),
            // A new token would be refused in the same way.
            Some(_) if hints.refuses_proof && tokens(&saved).is_some_and(|old| old.is_bound) => {
                return Err(AuthError::new(
                    "it refuses the DPoP proof. Check this machine's clock, and that `url` is the address by which the server knows itself. If it takes bearer tokens too, set `oauth.dpop = false`",
                ));
            }
            Some(_) if wants_scope && hints.scopes.is_empty() => {
                return Err(AuthError::new(
                    "it accepts the sign-in but grants nothing for this request, and names no scope that would. Ask its owner for access, and then sign in again",
                ));
            }
            Some(authority)
                if wants_scope
                    && hints.scopes.iter().all(|scope| authority.scopes.contains(scope)) =>
            {
                let scopes = hints.scopes.join(" ");
                return Err(AuthError::new(format!(
                    "it wants more scope than the issuer has granted ({scopes}). Sign in again, and allow all that is asked"
                )));
            }
            Some(authority) if !wants_scope => {
                let metadata =
                    hints.resource_metadata.as_ref().or(authority.resource_metadata.as_ref());
                let resource = Resource::discover(&inner.web, metadata.map(String::as_str)).await;
                let pinned = inner.settings.issuer.as_deref();
                let adds_dpop = resource
                    .as_ref()
                    .is_ok_and(|resource| inner.uses_dpop(&hints, resource, tokens(&saved)));
                let has_moved =
                    resource.is_ok_and(|resource| !resource.accepts(&authority.issuer, pinned));
                if !has_moved {
                    let refreshed = self.refresh(header(&saved), adds_dpop).await?;
                    if tokens(&refreshed)
                        .is_some_and(|new| new.header().as_ref() != challenge.rejected())
                    {
                        return Ok(Renewal::Done);
                    }
                }
            }
            _ => {}
        }
        if inner.uses_browser() {
            return Ok(Renewal::NeedsSignIn);
        }
        inner.begin(&hints, Audience::Unattended).await.map(|_| Renewal::Done)
    }
}

impl Inner {
    /// Whether a person must sign in. The other grants just ask for new tokens, and use no refresh token.
    pub(crate) fn uses_browser(&self) -> bool {
        self.settings.grant == Grant::AuthorizationCode
    }

    /// `adds_dpop` asks for bound tokens, though the old ones were not.
    async fn refresh(
        &self,
        stale: Option<HeaderValue>,
        adds_dpop: bool,
    ) -> Result<Saved, AuthError> {
        let mut lock = self.vault.lock().await?;
        let mut saved = self.vault.read().await?;
        // Its token may be spent, and an issuer that is sent a spent one may end the sign-in.
        if is_being_refreshed(&saved) {
            drop(lock);
            let end = self.web.runtime.now() + TIME_TO_SAVE;
            while self.web.runtime.now() < end && is_being_refreshed(&self.vault.read().await?) {
                self.web.runtime.sleep(POLL).await;
            }
            lock = self.vault.lock().await?;
            saved = self.vault.read().await?;
        }
        // Whoever held the lock before may have done it.
        let outcome = match saved.as_deref() {
            Some(record) if header(&saved) == stale => {
                self.replace_tokens(record.clone(), adds_dpop).await
            }
            _ => Ok(saved),
        };
        drop(lock);
        outcome
    }

    /// Hold the vault's lock.
    async fn replace_tokens(
        &self,
        mut record: Record,
        adds_dpop: bool,
    ) -> Result<Saved, AuthError> {
        let key = match record.tokens.as_ref().and_then(|tokens| tokens.dpop_key.clone()) {
            None if adds_dpop => Some(Key::generate()?),
            key => key,
        };
        if !self.uses_browser() {
            record.tokens = Some(self.grant(&record.authority, key.as_ref()).await?);
            return self.vault.write(Some(record)).await;
        }
        let Some(old) = record.tokens.as_ref().and_then(|tokens| tokens.refresh.clone()) else {
            return Ok(Some(Arc::new(record)));
        };
        // A failure leaves an earlier process's mark, so that it can still save what it got.
        let nonce = match &record.refreshing {
            Some(earlier) => earlier.clone(),
            None => self.web.nonce()?,
        };
        let mut marked = record.clone();
        marked.refreshing = Some(nonce.clone());
        self.vault.write(Some(marked)).await?;
        match record.authority.refresh(&self.web, &self.settings, &old, key.as_ref()).await {
            Ok(new) => {
                record.tokens = Some(Tokens { refresh: new.refresh.or(Some(old)), ..new });
                record.refreshing = None;
                Ok(self.vault.write_refreshed(record, nonce).await)
            }
            Err(refused) if refused.is_final() => {
                tracing::debug!("{}", refused.error);
                if refused.kind == TokenErrorKind::DeadRegistration {
                    return self.vault.write(None).await;
                }
                record.tokens = None;
                self.vault.write(Some(record)).await
            }
            Err(error) => {
                self.vault.write(Some(record)).await.ok();
                Err(error.into())
            }
        }
    }

    async fn sign_out(&self) -> Result<bool, AuthError> {
        let _lock = self.vault.lock().await?;
        let Some(record) = self.vault.read().await? else { return Ok(false) };
        // A secret from the config stays bound to its issuer. A registration may be what is broken.
        let binding = self.settings.client_id.as_ref().map(|_| {
            let mut binding = Record::clone(&record);
            binding.tokens = None;
            binding.refreshing = None;
            binding
        });
        self.vault.write(binding).await?;
        let Some(tokens) = &record.tokens else { return Ok(false) };
        if let Err(error) = record.authority.revoke(&self.web, &self.settings, tokens).await {
            tracing::warn!(
                "the tokens are deleted here, but could not be revoked: {}",
                pegboard_core::text::one_line(&error.to_string(), 500)
            );
        }
        Ok(true)
    }
}

impl Auth for Session {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        self.current().map(|saved| Ok(header(&saved?))).boxed()
    }

    fn dpop_proof<'a>(
        &'a self,
        request: &'a Request<Bytes>,
        nonce: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, AuthError>> {
        self.prove(request, nonce).boxed()
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        self.answer_challenge(challenge).boxed()
    }

    fn begin_sign_in<'a>(
        &'a self,
        challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        async move { self.0.begin(&Hints::of(challenge), Audience::Unattended).await }.boxed()
    }

    fn begin_attended_sign_in<'a>(
        &'a self,
        challenge: Option<&'a Challenge>,
    ) -> BoxFuture<'a, Result<Option<SignIn>, AuthError>> {
        async move { self.0.begin(&Hints::of(challenge), Audience::Attended).await }.boxed()
    }

    fn finish_sign_in<'a>(
        &'a self,
        state: &'a str,
        redirect: &'a str,
    ) -> BoxFuture<'a, Result<(), AuthError>> {
        self.0.finish(state, redirect).boxed()
    }

    fn sign_out(&self) -> BoxFuture<'_, Result<bool, AuthError>> {
        self.0.sign_out().boxed()
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        self.0.vault.settle().boxed()
    }

    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        async move {
            match self.0.vault.recent().await {
                Ok(Some(record)) if record.tokens.is_some() => record.account.clone().into_bytes(),
                _ => Vec::new(),
            }
        }
        .boxed()
    }
}
