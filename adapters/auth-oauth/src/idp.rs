//! A company's identity provider: signing in there, and having it vouch for the person at another issuer.

use pegboard_core::OAuthSettings;
use pegboard_core::ports::{AuthError, SignIn};

use crate::authority::Authority;
use crate::authorize;
use crate::client::Client;
use crate::discovery::{Issuer, lists};
use crate::identity::{self, Assertion};
use crate::refusal::text;
use crate::session::{Session, tokens};
use crate::vault::Saved;

const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

/// The sign-in there is a session like any other, whose token is the ID token. So it is refreshed
/// under the same lock, and shared by every entry that names the same provider and client.
#[derive(Clone)]
pub(crate) struct Idp {
    pub(crate) session: Session,
}

/// The provider's word that a person may use one server.
pub(crate) struct Vouched {
    /// An Identity Assertion JWT Authorization Grant, which the server's issuer takes for a token.
    pub(crate) id_jag: String,
    /// The sign-in that it came from. An ID token that the entry gives has none.
    pub(crate) account: Option<String>,
}

/// The settings of the session at the provider, from those of an entry.
pub(crate) fn settings_from(entry: &OAuthSettings) -> OAuthSettings {
    let mut settings = OAuthSettings::default();
    settings.issuer.clone_from(&entry.idp_issuer);
    settings.client_id.clone_from(&entry.idp_client_id);
    settings.client_secret.clone_from(&entry.idp_client_secret);
    settings.assertion.clone_from(&entry.assertion);
    settings.assertion_file.clone_from(&entry.assertion_file);
    // These are about the trip through the browser, and the only one leads to the provider.
    settings.redirect_uri.clone_from(&entry.redirect_uri);
    settings.authorize_params.clone_from(&entry.authorize_params);
    settings.assume_pkce = entry.assume_pkce;
    settings.resource = false;
    settings
}

impl Idp {
    pub(crate) async fn begin_sign_in(&self) -> Result<SignIn, AuthError> {
        let inner = &self.session.0;
        let (issuer, mut authority) = self.discover().await?;
        if let Some(scope) = inner.settings.authorize_params.get("scope") {
            authority.scopes = scope.split_whitespace().map(str::to_owned).collect();
        } else {
            authority.scopes.push("openid".to_owned());
            // An ID token lasts minutes, and a refresh token renews it.
            if lists(&issuer.scopes_supported, "offline_access") {
                authority.scopes.push("offline_access".to_owned());
            }
        }
        authorize::begin(&inner.web, &inner.settings, &issuer, authority, false)
    }

    /// Whether only a person can get another ID token.
    pub(crate) fn needs_sign_in(&self, saved: &Saved) -> bool {
        let now = self.session.0.web.now();
        tokens(saved).is_none_or(|tokens| tokens.refresh.is_none() && tokens.have_expired(now))
    }

    /// Exchanges the ID token for an ID-JAG that is good at `target` (RFC 8693).
    pub(crate) async fn vouch(
        &self,
        target: &Authority,
        entry: &OAuthSettings,
    ) -> Result<Vouched, AuthError> {
        let inner = &self.session.0;
        let (authority, id_token, account) = self.id_token().await?;
        let scope = target.scopes.join(" ");
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", ID_JAG),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
            ("subject_token", &id_token),
            ("audience", &target.issuer),
        ];
        if entry.resource {
            form.push(("resource", &target.resource));
        }
        if !scope.is_empty() {
            form.push(("scope", &scope));
        }
        let (id_jag, members) = authority.ask(&inner.web, &inner.settings, &form, None).await?;
        // Any other token may work at the provider itself, and so must not go to another issuer.
        if text(&members, "issued_token_type").as_deref() != Some(ID_JAG) {
            return Err(AuthError::new(format!(
                "{} gave a token that is no ID-JAG, so `oauth.idp_issuer` isn't set up for enterprise-managed authorization",
                authority.issuer
            )));
        }
        Ok(Vouched { id_jag, account })
    }

    /// Where to exchange it, the token, and the sign-in that it is from.
    async fn id_token(&self) -> Result<(Authority, String, Option<String>), AuthError> {
        let inner = &self.session.0;
        if identity::is_given(&inner.settings) {
            let assertion = Assertion::read(&inner.web, &inner.settings).await?;
            let (_, authority) = self.discover().await?;
            return Ok((authority, assertion.jwt, None));
        }
        let saved = self.session.current().await?;
        match (&saved, tokens(&saved)) {
            (Some(record), Some(tokens)) if !self.needs_sign_in(&saved) => {
                Ok((record.authority.clone(), tokens.access.clone(), Some(record.account.clone())))
            }
            _ => Err(AuthError::new("the sign-in at `oauth.idp_issuer` has ended. Sign in again")),
        }
    }

    async fn discover(&self) -> Result<(Issuer, Authority), AuthError> {
        let (web, settings) = (&self.session.0.web, &self.session.0.settings);
        let issuer = Issuer::of_idp(web, settings.issuer.as_deref().unwrap_or_default()).await?;
        let client = Client::choose(web, settings, &issuer, &[], None).await?;
        let authority = Authority { is_idp: true, ..Authority::new(&issuer, client) };
        Ok((issuer, authority))
    }
}
