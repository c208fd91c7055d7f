//! Getting and revoking tokens.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode};
use pegboard_core::OAuthSettings;
use pegboard_core::ports::AuthError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::advice;
use crate::client::Client;
use crate::discovery::is_same_issuer;
use crate::web::Web;

/// A token is replaced this long before its end, or a tenth of its life if that is less.
const MARGIN_SECONDS: u64 = 30;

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
}

/// Times are seconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub(crate) access: String,
    pub(crate) refresh: Option<String>,
    pub(crate) renew_at: Option<u64>,
    pub(crate) expires_at: Option<u64>,
}

impl Tokens {
    pub(crate) fn header(&self) -> Option<HeaderValue> {
        HeaderValue::from_str(&format!("Bearer {}", self.access)).ok()
    }
}

pub(crate) struct TokenError {
    pub(crate) error: AuthError,
    pub(crate) kind: TokenErrorKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenErrorKind {
    /// This code or refresh token will never work.
    DeadGrant,
    /// The issuer no longer knows the client that Pegboard registered.
    DeadRegistration,
    /// It may work with other parameters.
    BadParameter,
    /// It may work later.
    Other,
}

impl TokenError {
    pub(crate) fn is_final(&self) -> bool {
        matches!(self.kind, TokenErrorKind::DeadGrant | TokenErrorKind::DeadRegistration)
    }

    /// Some issuers call the grant invalid when they only dislike the scope.
    fn may_be_about_the_scope(&self) -> bool {
        matches!(self.kind, TokenErrorKind::DeadGrant | TokenErrorKind::BadParameter)
    }
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self { error, kind: TokenErrorKind::Other }
    }
}

impl From<TokenError> for AuthError {
    fn from(failure: TokenError) -> Self {
        failure.error
    }
}

/// An issuer's error.
pub(crate) struct Refusal {
    status: StatusCode,
    code: Option<String>,
    description: Option<String>,
}

impl Refusal {
    pub(crate) fn of(response: &Response<Vec<u8>>) -> Self {
        let members = members(response.body());
        Self {
            status: response.status(),
            code: text(&members, "error"),
            description: text(&members, "error_description"),
        }
    }

    /// One that came back through the browser.
    pub(crate) fn in_redirect(code: &str, description: Option<&str>) -> Self {
        Self {
            status: StatusCode::FOUND,
            code: Some(code.to_owned()),
            description: description.map(str::to_owned),
        }
    }

    /// Whether its code is one of these. What a failing server says doesn't count.
    pub(crate) fn is(&self, codes: &[&str]) -> bool {
        !self.status.is_server_error()
            && self.code.as_deref().is_some_and(|code| codes.contains(&code))
    }

    pub(crate) fn is_about_the_client(&self) -> bool {
        self.is(&["invalid_client", "unauthorized_client"])
    }

    pub(crate) fn mentions(&self, words: &str) -> bool {
        self.description.as_ref().is_some_and(|text| text.to_lowercase().contains(words))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.code, &self.description) {
            (Some(code), Some(description)) => write!(f, "{code}: {description}"),
            (Some(code), None) => f.write_str(code),
            (None, _) => write!(f, "HTTP {}", self.status),
        }
    }
}

pub(crate) fn sends_resource(settings: &OAuthSettings, is_refresh: bool) -> bool {
    settings.resource && (settings.resource_on_refresh || !is_refresh)
}

fn is_refresh(form: &[(&str, &str)]) -> bool {
    form.contains(&("grant_type", "refresh_token"))
}

impl Authority {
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
    ) -> Result<Tokens, TokenError> {
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let first = match self.request_with_scope(web, settings, &form).await {
            Err(error) if error.may_be_about_the_scope() && !self.scopes.is_empty() => error,
            outcome => return outcome,
        };
        // Others refuse any `scope` here, or one that is more than the person granted.
        match self.request(web, settings, &form).await {
            // This issuer may need the scope, and then its first answer is the one that counts.
            Err(second) if second.kind == TokenErrorKind::BadParameter => Err(first),
            outcome => outcome,
        }
    }

    /// Tokens for the client itself, with no person.
    pub(crate) async fn as_machine(
        &self,
        web: &Web,
        settings: &OAuthSettings,
    ) -> Result<Tokens, TokenError> {
        self.request_with_scope(web, settings, &[("grant_type", "client_credentials")]).await
    }

    async fn request_with_scope(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let scope = self.scopes.join(" ");
        let mut form = form.to_vec();
        if !scope.is_empty() {
            form.push(("scope", &scope));
        }
        self.request(web, settings, &form).await
    }

    /// Adds the resource and the client's credentials to `form`.
    pub(crate) async fn request(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let mut form = form.to_vec();
        if sends_resource(settings, is_refresh(&form)) {
            form.push(("resource", &self.resource));
        }
        let asked_at = web.now();
        let response = self.post(web, settings, &self.token_endpoint, &form).await?;
        let members = members(response.body());
        let Some(access) =
            text(&members, "access_token").filter(|_| response.status().is_success())
        else {
            return Err(self.refused(settings, &form, &Refusal::of(&response)));
        };
        // Some issuers write the number as a string, and 0 for "never".
        let life = text(&members, "expires_in")
            .and_then(|life| life.parse::<f64>().ok())
            .map(|life| life as u64)
            .filter(|life| *life > 0);
        let tokens = Tokens {
            access,
            refresh: text(&members, "refresh_token"),
            renew_at: life
                .map(|life| asked_at.saturating_add(life - MARGIN_SECONDS.min(life / 10))),
            expires_at: life.map(|life| asked_at.saturating_add(life)),
        };
        tokens.header().ok_or_else(|| {
            AuthError::new(format!("{} gave a token that can't go in a header", self.issuer))
        })?;
        Ok(tokens)
    }

    pub(crate) async fn revoke(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        tokens: &Tokens,
    ) -> Result<(), AuthError> {
        let Some(endpoint) = &self.revocation_endpoint else { return Ok(()) };
        let refresh = tokens.refresh.as_deref().map(|token| (token, "refresh_token"));
        for (token, hint) in refresh.into_iter().chain([(&*tokens.access, "access_token")]) {
            let form = [("token", token), ("token_type_hint", hint)];
            let response = self.post(web, settings, endpoint, &form).await?;
            // An access token often can't be revoked, and ends soon by itself.
            if !response.status().is_success() && hint == "refresh_token" {
                return Err(self.refused(settings, &form, &Refusal::of(&response)).into());
            }
        }
        Ok(())
    }

    fn secret<'a>(&'a self, settings: &'a OAuthSettings) -> Option<&'a str> {
        self.client
            .registration
            .as_ref()
            .map_or(&settings.client_secret, |registration| &registration.secret)
            .as_deref()
    }

    async fn post(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        endpoint: &str,
        form: &[(&str, &str)],
    ) -> Result<Response<Vec<u8>>, AuthError> {
        let key = settings.private_key.as_ref().filter(|_| self.client.registration.is_none());
        let assertion = key
            .map(|pem| {
                crate::assertion::sign(web, self, pem, settings.signing_algorithm.as_deref())
            })
            .transpose()?;
        let (id, mut form) = (("client_id", &*self.client.id), form.to_vec());
        let mut request =
            Request::post("/").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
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
        let secrets = form.iter().filter(|(name, _)| {
            matches!(*name, "code" | "code_verifier" | "refresh_token" | "token")
        });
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
            (TokenErrorKind::Other, "Check the client under `oauth` in this server's entry")
        } else if matches!(refusal.status.as_u16(), 200 | 400 | 401 | 403 | 422) {
            // Issuers have codes of their own for this, and some answer any error with 200.
            (TokenErrorKind::BadParameter, "Try again, or sign in again")
        } else {
            (TokenErrorKind::Other, "Try again, or sign in again")
        };
        // A revocation has neither a resource nor a scope.
        let asks_for_tokens = form.iter().any(|(name, _)| *name == "grant_type");
        let advice = match advice::for_token(refusal, settings, is_refresh(form)) {
            Some(advice) if asks_for_tokens => advice,
            _ => usual_advice,
        };
        let error = AuthError::new(format!("{} refused ({said}). {advice}", self.issuer));
        TokenError { error, kind }
    }
}

/// GitHub answers with a form where others answer with JSON.
fn members(body: &[u8]) -> Map<String, Value> {
    serde_json::from_slice(body).unwrap_or_else(|_| {
        form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.into())).collect()
    })
}

fn text(members: &Map<String, Value>, name: &str) -> Option<String> {
    match members.get(name)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
