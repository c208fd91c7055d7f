//! One server's credential: when to use it, renew it or ask for a sign-in.

use std::sync::Arc;

use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt};
use http::{HeaderValue, StatusCode};
use pegboard_core::ports::{Auth, AuthError, Challenge, Renewal, SignIn};
use pegboard_core::{Grant, OAuthSettings};

use crate::authorize::{self, Attempt};
use crate::challenge::Hints;
use crate::client::Client;
use crate::discovery::{Issuer, Resource, is_same_issuer, lists};
use crate::token::{Authority, TokenError, Tokens};
use crate::vault::{Record, Saved, Vault};
use crate::web::Web;

#[derive(Clone)]
pub(crate) struct Session(Arc<Inner>);

struct Inner {
    web: Web,
    vault: Vault,
    settings: OAuthSettings,
}

fn tokens(saved: &Saved) -> Option<&Tokens> {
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
                let has_moved = resource.is_ok_and(|resource| !resource.accepts(&authority.issuer));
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
        inner.begin(&hints).await.map(|_| Renewal::Done)
    }
}

impl Inner {
    fn is_machine(&self) -> bool {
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
            _ if self.is_machine() => self.as_machine(&record.authority).await,
            None => return Ok(saved),
            Some(token) => {
                let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
                form.extend(
                    self.settings
                        .resource_on_refresh
                        .then_some(("resource", &*record.authority.resource)),
                );
                record.authority.request(&self.web, &self.settings, &form).await
            }
        };
        match renewed {
            Ok(new) => record.tokens = Some(Tokens { refresh: new.refresh.or(old), ..new }),
            Err(TokenError::Final(refusal, error)) if !self.is_machine() => {
                tracing::debug!("{error}");
                if refusal.code.is_some_and(|code| code.ends_with("_client")) {
                    return self.vault.write(None).await;
                }
            }
            Err(error) => return Err(error.into()),
        }
        self.vault.write(Some(record)).await
    }

    async fn as_machine(&self, authority: &Authority) -> Result<Tokens, TokenError> {
        let scope = authority.scopes.join(" ");
        let mut form =
            vec![("grant_type", "client_credentials"), ("resource", &authority.resource)];
        form.extend((!scope.is_empty()).then_some(("scope", &*scope)));
        authority.request(&self.web, &self.settings, &form).await
    }

    async fn begin(&self, hints: &Hints) -> Result<Option<SignIn>, AuthError> {
        let (web, settings, saved) = (&self.web, &self.settings, self.vault.read().await?);
        if self.is_machine() && settings.client_id.is_none() {
            return Err(AuthError::new(
                "`client_credentials` needs `oauth.client_id`, and a secret or a private key",
            ));
        }
        let before = saved.as_ref().map(|record| &record.authority);
        let metadata = hints
            .resource_metadata
            .as_deref()
            .or(before.and_then(|before| before.resource_metadata.as_deref()));
        let resource = Resource::discover(web, metadata).await?;
        let issuer = Issuer::discover(
            web,
            &resource,
            settings.issuer.as_deref(),
            before.map(|before| &*before.issuer),
        )
        .await?;
        let same = before.filter(|before| is_same_issuer(&before.issuer, &issuer.issuer));
        if let (Some(before), None, Some(_), None) =
            (before, same, &settings.client_id, &settings.issuer)
        {
            return Err(AuthError::new(format!(
                "it now takes tokens from {}, and `oauth.client_id` was used with {}. If the client is registered with the new issuer, set `oauth.issuer` to it",
                issuer.issuer, before.issuer
            )));
        }
        if !self.is_machine() {
            authorize::endpoint(web, &issuer)?;
        }
        let scopes =
            self.scopes(hints, &resource, &issuer, same.filter(|_| tokens(&saved).is_some()));
        let authority = Authority {
            client: Client::choose(web, settings, &issuer, &scopes, same.map(|same| &same.client))
                .await?,
            issuer: issuer.issuer.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            revocation_endpoint: issuer.revocation_endpoint.clone(),
            resource: resource.name,
            resource_metadata: resource.metadata_url,
            scopes,
            configured_scopes: settings.scopes.clone(),
        };
        if !self.is_machine() {
            if authority.client.registration.is_some() {
                self.keep_registration(&authority).await?;
            }
            return authorize::begin(web, &issuer, authority).map(Some);
        }
        let tokens = self.as_machine(&authority).await?;
        self.save(Record::new(authority, String::new(), Some(tokens))).await.map(|()| None)
    }

    /// A step up keeps what was asked for before, so that other tools go on working.
    fn scopes(
        &self,
        hints: &Hints,
        resource: &Resource,
        issuer: &Issuer,
        signed_in: Option<&Authority>,
    ) -> Vec<String> {
        let mut scopes = match (signed_in, &self.settings.scopes) {
            (Some(before), set) => {
                [&before.scopes[..], set.as_deref().unwrap_or_default(), &hints.scopes].concat()
            }
            (None, Some(set)) => set.clone(),
            (None, None) if hints.scopes.is_empty() => resource.scopes.clone(),
            (None, None) => hints.scopes.clone(),
        };
        // Alone, it would stand in for the issuer's default scopes.
        if !scopes.is_empty()
            && !self.is_machine()
            && lists(&issuer.scopes_supported, "offline_access")
        {
            scopes.push("offline_access".to_owned());
        }
        let mut seen = std::collections::HashSet::new();
        scopes.retain(|scope| seen.insert(scope.clone()));
        scopes
    }

    async fn finish(&self, state: &str, redirect: &str) -> Result<(), AuthError> {
        let attempt: Attempt = serde_json::from_str(state)
            .map_err(|_| AuthError::new("the sign-in's record is damaged. Sign in again"))?;
        let (code, authority) = (attempt.code_in(redirect)?, attempt.authority);
        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &authority.client.redirect_uri),
            ("code_verifier", &attempt.verifier),
            ("resource", &authority.resource),
        ];
        let tokens = authority.request(&self.web, &self.settings, &form).await?;
        self.save(Record::new(authority, self.web.nonce()?, Some(tokens))).await
    }

    /// Otherwise each command that finds no sign-in would register one more client.
    async fn keep_registration(&self, authority: &Authority) -> Result<(), AuthError> {
        let _only_one = self.vault.lock().await?;
        if tokens(&self.vault.read().await?).is_none() {
            self.vault.write(Some(Record::new(authority.clone(), String::new(), None))).await?;
        }
        Ok(())
    }

    async fn save(&self, record: Record) -> Result<(), AuthError> {
        let _only_one = self.vault.lock().await?;
        self.vault.write(Some(record)).await.map(drop)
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
        async move { self.0.begin(&Hints::of(challenge)).await }.boxed()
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
