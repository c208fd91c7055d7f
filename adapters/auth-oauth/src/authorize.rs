//! The trip through the browser: the URL that starts it, and checking what comes back.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use pegboard_core::OAuthSettings;
use pegboard_core::ports::{AuthError, SignIn};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::advice;
use crate::authority::Authority;
use crate::discovery::{Issuer, lists};
use crate::refusal::{Refusal, TokenError, TokenErrorKind};
use crate::web::Web;

/// A sign-in that has been started.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attempt {
    pub(crate) authority: Authority,
    pub(crate) verifier: String,
    state: String,
    expects_iss: bool,
    /// The key is made at the end, so that only the record with the tokens ever has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) uses_dpop: bool,
}

/// Where `issuer` signs people in, if it does so safely.
pub(crate) fn endpoint(
    web: &Web,
    settings: &OAuthSettings,
    issuer: &Issuer,
) -> Result<Url, AuthError> {
    let name = &issuer.issuer;
    if !settings.assume_pkce && !lists(&issuer.code_challenge_methods_supported, "S256") {
        return Err(AuthError::new(format!(
            "the issuer {name} doesn't list PKCE with S256, which a sign-in needs. If it has that all the same, as Entra ID and Cognito do, set `oauth.assume_pkce = true`"
        )));
    }
    web.endpoint(&issuer.token_endpoint)?;
    let Some(endpoint) = &issuer.authorization_endpoint else {
        return Err(AuthError::new(format!(
            "the issuer {name} doesn't offer an authorization endpoint, which a sign-in needs"
        )));
    };
    web.endpoint(endpoint)
}

/// OpenID Connect ignores `offline_access` without `prompt=consent`.
fn has_our_prompt(authority: &Authority, settings: &OAuthSettings) -> bool {
    authority.scopes.iter().any(|scope| scope == "offline_access")
        && !settings.authorize_params.contains_key("prompt")
}

pub(crate) fn begin(
    web: &Web,
    settings: &OAuthSettings,
    issuer: &Issuer,
    authority: Authority,
    uses_dpop: bool,
) -> Result<SignIn, AuthError> {
    let endpoint = endpoint(web, settings, issuer)?;
    let (verifier, state) = (web.nonce()?, web.nonce()?);
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
    let redirect_uri = authority.client.redirect_uri.clone();
    let scope = authority.scopes.join(" ");
    let mut ours = vec![
        ("response_type", "code"),
        ("client_id", &authority.client.id),
        ("redirect_uri", &redirect_uri),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
        ("state", &state),
    ];
    if settings.resource {
        ours.push(("resource", &authority.resource));
    }
    if !scope.is_empty() {
        ours.push(("scope", &scope));
    }
    if has_our_prompt(&authority, settings) {
        ours.push(("prompt", "consent"));
    }
    // No parameter may come twice, and the endpoint's address may have some of its own.
    let added = &settings.authorize_params;
    let mut url = endpoint.clone();
    url.query_pairs_mut()
        .clear()
        .extend_pairs(endpoint.query_pairs().filter(|(name, _)| !added.contains_key(&**name)))
        .extend_pairs(ours.into_iter().filter(|(name, _)| !added.contains_key(*name)))
        .extend_pairs(added.iter().filter(|(_, value)| !value.is_empty()));
    let expects_iss = issuer.authorization_response_iss_parameter_supported == Some(true);
    let attempt =
        serde_json::to_string(&Attempt { authority, verifier, state, expects_iss, uses_dpop });
    Ok(SignIn::new(
        url.into(),
        redirect_uri,
        attempt.map_err(|error| AuthError::new(error.to_string()))?,
    ))
}

impl Attempt {
    /// The code in the URL that the person came back with, if it answers this attempt.
    pub(crate) fn code_in(
        &self,
        redirect: &str,
        settings: &OAuthSettings,
    ) -> Result<String, TokenError> {
        let pasted = redirect.trim().trim_matches(['"', '\'', '<', '>']);
        let query =
            pasted.split_once('?').and_then(|(_, rest)| rest.split('#').next()).unwrap_or_default();
        let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        let value =
            |wanted: &str| pairs.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value);
        let issuer = &self.authority.issuer;
        // The order matters: an error is believed, and shown, only once its sender is known.
        let mistake = match (value("code"), value("error")) {
            (None, None) => format!("that address has no `code`. Give the whole one that the browser ends at, which starts {}", self.authority.client.redirect_uri),
            _ if value("state") != Some(&self.state) => "the redirect has the wrong `state`, so it belongs to another sign-in. Sign in again".to_owned(),
            _ if value("iss").map_or(self.expects_iss, |named| named != issuer) => format!("the redirect's `iss` is missing or is not {issuer}, so it may come from another issuer"),
            (_, Some(error)) => return Err(self.refused(&Refusal::in_redirect(error, value("error_description")), settings)),
            (Some(code), None) => return Ok(code.to_owned()),
        };
        Err(AuthError::new(mistake).into())
    }

    fn refused(&self, refusal: &Refusal, settings: &OAuthSettings) -> TokenError {
        let issuer = &self.authority.issuer;
        let is_declined = refusal.is(&["access_denied"]);
        let mut message = if is_declined {
            format!("{issuer} says access_denied")
        } else {
            format!("{issuer} refused ({refusal})")
        };
        let has_our_prompt = has_our_prompt(&self.authority, settings);
        for sentence in advice::for_redirect(refusal, settings, has_our_prompt) {
            message = format!("{message}. {sentence}");
        }
        let error =
            if is_declined { AuthError::declined(message) } else { AuthError::new(message) };
        if refusal.is_about_the_client() && self.authority.client.registration.is_some() {
            return TokenError { error, kind: TokenErrorKind::DeadRegistration };
        }
        error.into()
    }
}
