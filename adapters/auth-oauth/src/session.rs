//! One server's credential: when to use it, renew it or ask for a sign-in.

use std::sync::Arc;

use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt};
use http::{HeaderValue, StatusCode};
use pegboard_core::ports::{Auth, AuthError, Challenge, Renewal, SignIn};
use pegboard_core::{Grant, OAuthSettings};

use crate::challenge::Hints;
use crate::discovery::Resource;
use crate::sign_in::Audience;
use crate::token::{TokenErrorKind, Tokens};
use crate::vault::{Record, Saved, Vault};
use crate::web::Web;

#[derive(Clone)]
pub(crate) struct Session(Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) web: Web,
    pub(crate) vault: Vault,
    pub(crate) settings: OAuthSettings,
}

pub(crate) fn tokens(saved: &Saved) -> Option<&Tokens> {
    saved.as_ref()?.tokens.as_ref()
}

fn header(saved: &Saved) -> Option<HeaderValue> {
    tokens(saved)?.header()
}

impl Session {
    pub(crate) fn new(web: Web, vault: Vault, settings: OAuthSettings) -> Self {
        Self(Arc::new(Inner { web, vault, settings }))
    }

    /// In a task of its own, since a caller that gave up halfway would lose a single-use token.
    async fn refresh(&self, stale: Option<HeaderValue>) -> Result<Saved, AuthError> {
        let (inner, (done, outcome)) = (Arc::clone(&self.0), oneshot::channel());
        self.0
            .web
            .runtime
            .spawn(async move { drop(done.send(inner.refresh(stale).await)) }.boxed());
        outcome.await.map_err(|_| AuthError::new("Pegboard is shutting down"))?
    }

    async fn current(&self) -> Result<Option<HeaderValue>, AuthError> {
        let saved = self.0.vault.recent().await?;
        let has_come = |time: Option<u64>| time.is_some_and(|time| time <= self.0.web.now());
        match tokens(&saved).filter(|tokens| {
            has_come(tokens.renew_at) && (tokens.refresh.is_some() || self.0.is_machine())
        }) {
            None => Ok(header(&saved)),
            Some(old) => match self.refresh(old.header()).await {
                Err(_) if !has_come(old.expires_at) => Ok(old.header()),
                refreshed => Ok(header(&refreshed?)),
            },
        }
    }

    async fn meet(&self, challenge: &Challenge) -> Result<Renewal, AuthError> {
        let (inner, hints) = (&self.0, Hints::of(Some(challenge)));
        let saved = inner.vault.read().await?;
        let signed_in = saved
            .as_deref()
            .filter(|record| record.tokens.is_some())
            .map(|record| &record.authority);
        let wants_scope = challenge.status() == StatusCode::FORBIDDEN;
        match signed_in {
            Some(_) if header(&saved).as_ref() != challenge.rejected() => return Ok(Renewal::Done),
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
                let has_moved =
                    resource.is_ok_and(|resource| !resource.accepts(&authority.issuer, pinned));
                if !has_moved
                    && tokens(&self.refresh(header(&saved)).await?)
                        .is_some_and(|new| new.header().as_ref() != challenge.rejected())
                {
                    return Ok(Renewal::Done);
                }
            }
            _ => {}
        }
        if !inner.is_machine() {
            return Ok(Renewal::NeedsSignIn);
        }
        inner.begin(&hints, Audience::Unattended).await.map(|_| Renewal::Done)
    }
}

impl Inner {
    pub(crate) fn is_machine(&self) -> bool {
        self.settings.grant == Grant::ClientCredentials
    }

    async fn refresh(&self, stale: Option<HeaderValue>) -> Result<Saved, AuthError> {
        let _only_one = self.vault.lock().await?;
        let saved = self.vault.read().await?;
        // Whoever held the lock before may have done it.
        let Some(mut record) = saved.as_deref().filter(|_| header(&saved) == stale).cloned() else {
            return Ok(saved);
        };
        let old = record.tokens.take().and_then(|tokens| tokens.refresh);
        let renewed = match &old {
            _ if self.is_machine() => record.authority.as_machine(&self.web, &self.settings).await,
            None => return Ok(saved),
            Some(token) => record.authority.refresh(&self.web, &self.settings, token).await,
        };
        match renewed {
            Ok(new) => record.tokens = Some(Tokens { refresh: new.refresh.or(old), ..new }),
            Err(refused) if refused.is_final() && !self.is_machine() => {
                tracing::debug!("{}", refused.error);
                if refused.kind == TokenErrorKind::DeadRegistration {
                    return self.vault.write(None).await;
                }
            }
            Err(error) => return Err(error.into()),
        }
        self.vault.write(Some(record)).await
    }

    async fn sign_out(&self) -> Result<bool, AuthError> {
        let _only_one = self.vault.lock().await?;
        let Some(record) = self.vault.read().await? else { return Ok(false) };
        // A secret from the config stays bound to its issuer. A registration may be what is broken.
        let binding = self.settings.client_id.as_ref().map(|_| {
            let mut binding = Record::clone(&record);
            binding.tokens = None;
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
        self.current().boxed()
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        self.meet(challenge).boxed()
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
        self.0.vault.turn.lock().map(drop).boxed()
    }

    fn account(&self) -> BoxFuture<'_, Vec<u8>> {
        let account = |saved: Saved| {
            saved
                .filter(|record| record.tokens.is_some())
                .map(|record| record.account.clone().into_bytes())
        };
        self.0
            .vault
            .recent()
            .map(move |saved| saved.ok().and_then(account).unwrap_or_default())
            .boxed()
    }
}
