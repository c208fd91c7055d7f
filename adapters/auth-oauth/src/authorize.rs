//! The trip through the browser: the URL that starts it, and checking what comes back.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use pegboard_core::ports::{AuthError, SignIn};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::discovery::{Issuer, lists};
use crate::token::Authority;
use crate::web::Web;

/// A sign-in that has been started.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attempt {
    pub(crate) authority: Authority,
    pub(crate) verifier: String,
    state: String,
    expects_iss: bool,
}

/// Where `issuer` signs people in, if it does so safely.
pub(crate) fn endpoint(web: &Web, issuer: &Issuer) -> Result<Url, AuthError> {
    let lacks = |what| {
        AuthError::new(format!(
            "the issuer {} doesn't offer {what}, which a sign-in needs",
            issuer.issuer
        ))
    };
    if !lists(&issuer.code_challenge_methods_supported, "S256") {
        return Err(lacks("PKCE with S256"));
    }
    web.endpoint(&issuer.token_endpoint)?;
    web.endpoint(
        issuer.authorization_endpoint.as_ref().ok_or_else(|| lacks("an authorization endpoint"))?,
    )
}

pub(crate) fn begin(web: &Web, issuer: &Issuer, authority: Authority) -> Result<SignIn, AuthError> {
    let (mut url, verifier, state) = (endpoint(web, issuer)?, web.nonce()?, web.nonce()?);
    let redirect_uri = authority.client.redirect_uri.clone();
    url.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &authority.client.id)
        .append_pair("redirect_uri", &redirect_uri)
        .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
        .append_pair("code_challenge_method", "S256")
        .append_pair("state", &state)
        .append_pair("resource", &authority.resource)
        .extend_pairs((!authority.scopes.is_empty()).then(|| ("scope", authority.scopes.join(" "))))
        // OpenID Connect ignores `offline_access` without this.
        .extend_pairs(
            authority
                .scopes
                .iter()
                .any(|scope| scope == "offline_access")
                .then_some(("prompt", "consent")),
        );
    let expects_iss = issuer.authorization_response_iss_parameter_supported == Some(true);
    let attempt = serde_json::to_string(&Attempt { authority, verifier, state, expects_iss });
    Ok(SignIn::new(
        url.into(),
        redirect_uri,
        attempt.map_err(|error| AuthError::new(error.to_string()))?,
    ))
}

impl Attempt {
    /// The code in the URL that the person came back with, if it answers this attempt.
    pub(crate) fn code_in(&self, redirect: &str) -> Result<String, AuthError> {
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
            (_, Some("access_denied")) => return Err(AuthError::declined(format!("{issuer} says access_denied"))),
            (_, Some(error)) => format!("{issuer} refused ({error}{})", value("error_description").map_or(String::new(), |why| format!(": {why}"))),
            (Some(code), None) => return Ok(code.to_owned()),
        };
        Err(AuthError::new(mistake))
    }
}
