//! Starting and finishing a sign-in, and which registration it uses.

use pegboard_core::Grant;
use pegboard_core::ports::{AuthError, SignIn};
use serde::{Deserialize, Serialize};

use crate::authority::Authority;
use crate::authorize::{self, Attempt};
use crate::challenge::Hints;
use crate::client::Client;
use crate::discovery::{Issuer, Resource, is_same_issuer, lists};
use crate::dpop::{self, Key};
use crate::refusal::{TokenError, TokenErrorKind};
use crate::session::{Inner, tokens};
use crate::token::Tokens;
use crate::vault::Record;

/// How long sign-ins that no one may have seen go on sharing a registration.
const REUSE_SECONDS: u64 = 3600;

/// Whether a person is about to be sent to the issuer.
#[derive(Clone, Copy)]
pub(crate) enum Audience {
    Attended,
    Unattended,
}

/// The registration that the last sign-in used, while that sign-in has not been finished.
///
/// An issuer that has pruned a registration tells only the browser. All that we see is a sign-in
/// that never comes back, so the next one registers anew.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unfinished {
    issuer: String,
    client: Client,
    /// Seconds since the Unix epoch.
    reuse_until: u64,
}

impl Inner {
    pub(crate) async fn begin(
        &self,
        hints: &Hints,
        audience: Audience,
    ) -> Result<Option<SignIn>, AuthError> {
        let web = &self.web;
        let settings = &self.settings;
        let saved = self.vault.read().await?;
        settings.check()?;
        if settings.grant == Grant::ClientCredentials && settings.client_id.is_none() {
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
        if let Some(before) = before
            && same.is_none()
            && settings.client_id.is_some()
            && settings.issuer.is_none()
        {
            return Err(AuthError::new(format!(
                "it now takes tokens from {}, and `oauth.client_id` was used with {}. If the client is registered with the new issuer, set `oauth.issuer` to it",
                issuer.issuer, before.issuer
            )));
        }
        if self.uses_browser() {
            authorize::endpoint(web, settings, &issuer)?;
        }
        let signed_in = if tokens(&saved).is_some() { same } else { None };
        let scopes = self.scopes(hints, &resource, &issuer, signed_in);
        let previous = match saved.as_ref().and_then(|record| record.unfinished.as_ref()) {
            Some(last) if is_same_issuer(&last.issuer, &issuer.issuer) => {
                (web.now() < last.reuse_until).then_some(&last.client)
            }
            _ => same.map(|same| &same.client),
        };
        let uses_dpop = self.uses_dpop(hints, &resource, tokens(&saved));
        if uses_dpop {
            dpop::check_algorithm(&issuer)?;
        }
        let client = Client::choose(web, settings, &issuer, &scopes, previous).await?;
        let authority = Authority {
            resource: resource.name,
            resource_metadata: resource.metadata_url,
            scopes,
            configured_scopes: settings.scopes.clone(),
            ..Authority::new(&issuer, client)
        };
        if self.uses_browser() {
            if authority.client.registration.is_some() {
                let reuse_until = match audience {
                    Audience::Attended => 0,
                    Audience::Unattended => web.now() + REUSE_SECONDS,
                };
                self.keep_registration(&authority, reuse_until).await?;
            }
            return authorize::begin(web, settings, &issuer, authority, uses_dpop).map(Some);
        }
        let key = uses_dpop.then(Key::generate).transpose()?;
        let tokens = self.grant(&authority, key.as_ref()).await?;
        self.save(Record::new(authority, String::new(), Some(tokens))).await.map(|()| None)
    }

    /// By default only a server that takes no bearer tokens gets DPoP. One that merely offers it may
    /// be behind a proxy that hides the address which a proof names.
    pub(crate) fn uses_dpop(
        &self,
        hints: &Hints,
        resource: &Resource,
        old: Option<&Tokens>,
    ) -> bool {
        // A `login` while the old token works has no challenge to go by.
        let had_dpop = old.is_some_and(|old| old.is_bound);
        let is_required = resource.requires_dpop || hints.requires_dpop.unwrap_or(had_dpop);
        self.settings.dpop.unwrap_or(is_required)
    }

    /// A step up keeps what was asked for before, so that other tools go on working.
    fn scopes(
        &self,
        hints: &Hints,
        resource: &Resource,
        issuer: &Issuer,
        signed_in: Option<&Authority>,
    ) -> Vec<String> {
        // It replaces ours in the request, so it is what a refresh must repeat.
        if let Some(scope) = self.settings.authorize_params.get("scope")
            && self.uses_browser()
        {
            return scope.split_whitespace().map(str::to_owned).collect();
        }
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
            && self.uses_browser()
            && lists(&issuer.scopes_supported, "offline_access")
        {
            scopes.push("offline_access".to_owned());
        }
        let mut seen = std::collections::HashSet::new();
        scopes.retain(|scope| seen.insert(scope.clone()));
        scopes
    }

    pub(crate) async fn finish(&self, state: &str, redirect: &str) -> Result<(), AuthError> {
        let attempt: Attempt = serde_json::from_str(state)
            .map_err(|_| AuthError::new("the sign-in's record is damaged. Sign in again"))?;
        let tokens = match self.redeem(&attempt, redirect).await {
            Ok(tokens) => tokens,
            Err(refused) => {
                if refused.kind == TokenErrorKind::DeadRegistration {
                    self.keep_registration(&attempt.authority, 0).await?;
                }
                return Err(refused.into());
            }
        };
        if tokens.refresh.is_none() && tokens.expires_at.is_some() {
            tracing::warn!(
                "the issuer gave no refresh token, so this sign-in will expire. Some want `offline_access` in `oauth.scopes`, and Google wants `oauth.authorize_params = {{ access_type = \"offline\", prompt = \"consent\" }}`"
            );
        }
        self.save(Record::new(attempt.authority, self.web.nonce()?, Some(tokens))).await
    }

    async fn redeem(&self, attempt: &Attempt, redirect: &str) -> Result<Tokens, TokenError> {
        let code = attempt.code_in(redirect, &self.settings)?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &attempt.authority.client.redirect_uri),
            ("code_verifier", &attempt.verifier),
        ];
        let key = attempt.uses_dpop.then(Key::generate).transpose()?;
        attempt.authority.request(&self.web, &self.settings, &form, key.as_ref()).await
    }

    /// Stores the registration, or each command that finds no sign-in would register one more client.
    async fn keep_registration(
        &self,
        authority: &Authority,
        mut reuse_until: u64,
    ) -> Result<(), AuthError> {
        let _lock = self.vault.lock().await?;
        let saved = self.vault.read().await?;
        // Using it again is no reason to trust it for longer.
        if let Some(last) = saved.as_ref().and_then(|record| record.unfinished.as_ref())
            && last.client.id == authority.client.id
            && self.web.now() < last.reuse_until
        {
            reuse_until = reuse_until.min(last.reuse_until);
        }
        // Tokens that may still work stay with the client that they were given to.
        let mut record = match saved.as_deref() {
            Some(record) if record.tokens.is_some() => record.clone(),
            _ => Record::new(authority.clone(), String::new(), None),
        };
        record.unfinished = Some(Unfinished {
            issuer: authority.issuer.clone(),
            client: authority.client.clone(),
            reuse_until,
        });
        self.vault.write(Some(record)).await.map(drop)
    }

    async fn save(&self, record: Record) -> Result<(), AuthError> {
        let _lock = self.vault.lock().await?;
        self.vault.write(Some(record)).await.map(drop)
    }
}
