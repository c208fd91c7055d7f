//! Getting tokens from an issuer, and revoking them.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response};
use pegboard_core::OAuthSettings;
use pegboard_core::ports::AuthError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::advice;
use crate::client::Client;
use crate::discovery::{Issuer, is_same_issuer};
use crate::dpop::{Key, Target};
use crate::identity::Claims;
use crate::refusal::{Refusal, TokenError, TokenErrorKind, members, text};
use crate::token::Tokens;
use crate::web::Web;

/// How often a request goes again because the issuer demands another nonce in its DPoP proof.
const MAX_NONCE_RESENDS: u8 = 2;
/// The parameters that no message may quote.
const SECRET_PARAMS: &[&str] =
    &["assertion", "code", "code_verifier", "refresh_token", "subject_token", "token"];

/// Where tokens come from, and what they are for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Authority {
    pub(crate) issuer: String,
    pub(crate) token_endpoint: String,
    pub(crate) revocation_endpoint: Option<String>,
    pub(crate) resource: String,
    pub(crate) resource_metadata: Option<String>,
    pub(crate) client: Client,
    /// Those that were asked for.
    pub(crate) scopes: Vec<String>,
    /// Those that the entry had at the time.
    pub(crate) configured_scopes: Option<Vec<String>>,
    /// It is a company's identity provider, whose ID tokens are what we want.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_idp: bool,
}

pub(crate) fn sends_resource(settings: &OAuthSettings, is_refresh: bool) -> bool {
    settings.resource && (settings.resource_on_refresh || !is_refresh)
}

fn is_refresh(form: &[(&str, &str)]) -> bool {
    form.contains(&("grant_type", "refresh_token"))
}

impl Authority {
    /// One that is for no resource and no scope yet.
    pub(crate) fn new(issuer: &Issuer, client: Client) -> Self {
        Self {
            issuer: issuer.issuer.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            revocation_endpoint: issuer.revocation_endpoint.clone(),
            resource: String::new(),
            resource_metadata: None,
            client,
            scopes: Vec::new(),
            configured_scopes: None,
            is_idp: false,
        }
    }

    /// Whether the entry still wants tokens from here, and for this.
    pub(crate) fn suits(&self, settings: &OAuthSettings) -> bool {
        self.configured_scopes == settings.scopes
            && settings.issuer.as_ref().is_none_or(|pinned| is_same_issuer(pinned, &self.issuer))
    }

    /// Names the scope again, since Entra ID refuses a refresh without it.
    pub(crate) async fn refresh(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        token: &str,
        key: Option<&Key>,
    ) -> Result<Tokens, TokenError> {
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let first = match self.request_with_scope(web, settings, &form, key).await {
            Err(error) if error.may_be_about_the_scope() && !self.scopes.is_empty() => error,
            outcome => return outcome,
        };
        // Others refuse any `scope` here, or one that is more than the person granted.
        match self.request(web, settings, &form, key).await {
            // This issuer may need the scope, and then its first answer is the one that counts.
            Err(second) if second.kind == TokenErrorKind::BadParameter => Err(first),
            outcome => outcome,
        }
    }

    pub(crate) async fn request_with_scope(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
        key: Option<&Key>,
    ) -> Result<Tokens, TokenError> {
        let scope = self.scopes.join(" ");
        let mut form = form.to_vec();
        if !scope.is_empty() {
            form.push(("scope", &scope));
        }
        self.request(web, settings, &form, key).await
    }

    /// Adds the resource and the client's credentials to `form`. With a `key`, it asks for tokens
    /// that are bound to it.
    pub(crate) async fn request(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
        key: Option<&Key>,
    ) -> Result<Tokens, TokenError> {
        let mut form = form.to_vec();
        if sends_resource(settings, is_refresh(&form)) {
            form.push(("resource", &self.resource));
        }
        let asked_at = web.now();
        let (access, members) = self.ask(web, settings, &form, key).await?;
        let mut tokens = if self.is_idp {
            self.id_token_in(&members, asked_at)?
        } else {
            Tokens::new(access, asked_at, life_in(&members))
        };
        tokens.refresh = text(&members, "refresh_token");
        tokens.dpop_key = key.cloned();
        // An issuer that doesn't know DPoP ignores the proof.
        tokens.is_bound = key.is_some()
            && text(&members, "token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
        let mistake = if !tokens.suit(settings.dpop) {
            "a bearer token, and `oauth.dpop = true` takes only one that is bound to a key"
        } else if tokens.header().is_none() {
            "a token that can't go in a header"
        } else {
            return Ok(tokens);
        };
        Err(AuthError::new(format!("{} gave {mistake}", self.issuer)).into())
    }

    fn id_token_in(
        &self,
        members: &Map<String, Value>,
        asked_at: u64,
    ) -> Result<Tokens, TokenError> {
        let Some(token) = text(members, "id_token") else {
            let error = AuthError::new(format!(
                "{} gave no ID token. `oauth.idp_issuer` must be an OpenID provider, and a `scope` in `oauth.authorize_params` must have `openid`",
                self.issuer
            ));
            // A refresh need not give one, and then only a sign-in does.
            return Err(TokenError { error, kind: TokenErrorKind::DeadGrant });
        };
        let life = Claims::of(&token).and_then(|claims| claims.life());
        Ok(Tokens::new(token, asked_at, life.or(life_in(members))))
    }

    /// Posts `form` to the token endpoint. Gives the answer's `access_token`, and all its members.
    pub(crate) async fn ask(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
        key: Option<&Key>,
    ) -> Result<(String, Map<String, Value>), TokenError> {
        let url = &*self.token_endpoint;
        let mut nonce = web.dpop_nonce(url);
        let mut resends = 0;
        loop {
            let target =
                Target { method: &Method::POST, url, nonce: nonce.as_deref(), token: None };
            let proof = key.map(|key| key.prove(web, &target)).transpose()?;
            let response = self.post(web, settings, url, form, proof).await?;
            nonce = web.keep_dpop_nonce(url, response.headers());
            let members = members(response.body());
            if let Some(access) = text(&members, "access_token")
                && response.status().is_success()
            {
                return Ok((access, members));
            }
            let refusal = Refusal::of(&response);
            // This refusal spends no code and no refresh token.
            let wants_nonce = key.is_some() && nonce.is_some() && refusal.is(&["use_dpop_nonce"]);
            if !wants_nonce || resends == MAX_NONCE_RESENDS {
                return Err(self.refused(settings, form, &refusal));
            }
            resends += 1;
        }
    }

    pub(crate) async fn revoke(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        tokens: &Tokens,
    ) -> Result<(), AuthError> {
        let Some(endpoint) = &self.revocation_endpoint else { return Ok(()) };
        let refresh = tokens.refresh.as_deref().map(|token| (token, "refresh_token"));
        let access = (!self.is_idp).then_some((&*tokens.access, "access_token"));
        for (token, hint) in refresh.into_iter().chain(access) {
            let form = [("token", token), ("token_type_hint", hint)];
            let response = self.post(web, settings, endpoint, &form, None).await?;
            // An access token often can't be revoked, and ends soon by itself.
            if !response.status().is_success() && hint == "refresh_token" {
                return Err(self.refused(settings, &form, &Refusal::of(&response)).into());
            }
        }
        Ok(())
    }

    fn secret<'a>(&'a self, settings: &'a OAuthSettings) -> Option<&'a str> {
        match &self.client.registration {
            Some(registration) => registration.secret.as_deref(),
            None => settings.client_secret.as_deref(),
        }
    }

    async fn post(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        endpoint: &str,
        form: &[(&str, &str)],
        proof: Option<HeaderValue>,
    ) -> Result<Response<Vec<u8>>, AuthError> {
        let assertion = match &settings.private_key {
            Some(pem) if self.client.registration.is_none() => {
                let algorithm = settings.signing_algorithm.as_deref();
                Some(crate::assertion::sign(web, self, pem, algorithm)?)
            }
            _ => None,
        };
        let id = ("client_id", &*self.client.id);
        let mut form = form.to_vec();
        let mut request =
            Request::post("/").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        if let Some(proof) = proof {
            request = request.header("dpop", proof);
        }
        match (&assertion, self.secret(settings)) {
            (Some(assertion), _) => {
                form.extend([
                    id,
                    (
                        "client_assertion_type",
                        "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                    ),
                    ("client_assertion", assertion),
                ]);
            }
            (None, Some(secret)) if self.client.posts_secret => {
                form.extend([id, ("client_secret", secret)])
            }
            (None, Some(secret)) => {
                let [id, secret] = [id.1, secret].map(|part| {
                    form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>()
                });
                request = request.header(
                    AUTHORIZATION,
                    format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))),
                );
            }
            (None, None) if self.client.is_anonymous() => {}
            (None, None) => form.push(id),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        Ok(web.send(&web.endpoint(endpoint)?, request, body.into()).await?)
    }

    fn refused(
        &self,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
        refusal: &Refusal,
    ) -> TokenError {
        // Issuers quote what they refuse.
        let secrets = form.iter().filter(|(name, _)| SECRET_PARAMS.contains(name));
        let secrets = secrets
            .map(|(_, value)| *value)
            .chain(self.secret(settings))
            .filter(|secret| !secret.is_empty());
        let said =
            secrets.fold(refusal.to_string(), |said, secret| said.replace(secret, "[redacted]"));
        let (kind, usual_advice) = if refusal.is(&["invalid_grant", "bad_refresh_token"]) {
            (TokenErrorKind::DeadGrant, "Sign in again")
        } else if refusal.is_about_the_client() && self.client.registration.is_some() {
            (TokenErrorKind::DeadRegistration, "Sign in again, which registers Pegboard anew")
        } else if refusal.is_about_the_client() {
            // A mistyped secret is no reason to throw a sign-in away.
            let advice = if self.is_idp {
                "Check `oauth.idp_client_id` and `oauth.idp_client_secret`, and what that client may do"
            } else {
                "Check the client under `oauth` in this server's entry"
            };
            (TokenErrorKind::Other, advice)
        } else if matches!(refusal.status.as_u16(), 200 | 400 | 401 | 403 | 422) {
            // Issuers have codes of their own for this, and some answer any error with 200.
            (TokenErrorKind::BadParameter, "Try again, or sign in again")
        } else {
            (TokenErrorKind::Other, "Try again, or sign in again")
        };
        // A revocation has neither a resource nor a scope.
        let asks_for_tokens = form.iter().any(|(name, _)| *name == "grant_type");
        let mut advice = None;
        if asks_for_tokens {
            // `oauth.dpop` is not about an identity provider.
            if !self.is_idp {
                advice = advice::for_dpop(refusal);
            }
            advice = advice
                .or(advice::for_token(refusal, settings, is_refresh(form)))
                .or(advice::for_assertion(refusal, settings, form));
        }
        let advice = advice.unwrap_or(usual_advice);
        let error = AuthError::new(format!("{} refused ({said}). {advice}", self.issuer));
        TokenError { error, kind }
    }
}

/// Some issuers write the number as a string, and 0 for "never".
fn life_in(members: &Map<String, Value>) -> Option<u64> {
    let life = text(members, "expires_in")?.parse::<f64>().ok()? as u64;
    (life > 0).then_some(life)
}
