//! The grants that need no browser.

use pegboard_core::Grant;
use pegboard_core::ports::AuthError;

use crate::authority::Authority;
use crate::discovery::is_same_issuer;
use crate::dpop::Key;
use crate::identity::{self, Assertion};
use crate::session::Inner;
use crate::token::Tokens;

const JWT_BEARER: (&str, &str) = ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");

impl Inner {
    /// New tokens from `authority`. A refusal is final: nothing is tried again, and no other grant.
    pub(crate) async fn grant(
        &self,
        authority: &Authority,
        key: Option<&Key>,
    ) -> Result<Tokens, AuthError> {
        let (web, settings) = (&self.web, &self.settings);
        if let Some(idp) = &self.idp {
            let vouched = idp.vouch(authority, settings).await?;
            // The ID-JAG names its scopes, which may be fewer than were asked for.
            let form = [JWT_BEARER, ("assertion", &vouched.id_jag)];
            let tokens = authority.request(web, settings, &form, key).await?;
            return Ok(Tokens { idp_account: vouched.account, ..tokens });
        }
        if settings.grant == Grant::JwtBearer {
            let assertion = Assertion::read(web, settings).await?;
            self.check_audience(&assertion, authority)?;
            let form = [JWT_BEARER, ("assertion", &assertion.jwt)];
            return Ok(authority.request_with_scope(web, settings, &form, key).await?);
        }
        let form = [("grant_type", "client_credentials")];
        Ok(authority.request_with_scope(web, settings, &form, key).await?)
    }

    /// The server names its issuer, and could name one of its own to collect a JWT that works elsewhere.
    fn check_audience(
        &self,
        assertion: &Assertion,
        authority: &Authority,
    ) -> Result<(), AuthError> {
        let is_for_it = assertion.claims.audiences().any(|audience| {
            is_same_issuer(audience, &authority.issuer) || audience == authority.token_endpoint
        });
        if is_for_it || self.settings.issuer.is_some() {
            return Ok(());
        }
        Err(AuthError::new(format!(
            "it takes tokens from {}, which is not the audience of the JWT in {}. If that issuer is meant to get it, set `oauth.issuer` to it",
            authority.issuer,
            identity::setting(&self.settings)
        )))
    }
}
