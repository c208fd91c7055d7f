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

pub(crate) enum TokenError {
    /// The issuer said that this grant or this client will never work.
    Final(Refusal, AuthError),
    /// It may work later.
    Other(AuthError),
}

impl From<AuthError> for TokenError {
    fn from(error: AuthError) -> Self {
        Self::Other(error)
    }
}

impl From<TokenError> for AuthError {
    fn from((TokenError::Final(_, error) | TokenError::Other(error)): TokenError) -> Self {
        error
    }
}

/// An issuer's error.
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) code: Option<String>,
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

impl Authority {
    /// Whether the entry still wants tokens from here, and for this.
    pub(crate) fn suits(&self, settings: &OAuthSettings) -> bool {
        self.configured_scopes == settings.scopes
            && settings.issuer.as_ref().is_none_or(|pinned| is_same_issuer(pinned, &self.issuer))
    }

    pub(crate) async fn request(
        &self,
        web: &Web,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let asked_at = web.now();
        let response = self.post(web, settings, &self.token_endpoint, form).await?;
        let members = members(response.body());
        let Some(access) =
            text(&members, "access_token").filter(|_| response.status().is_success())
        else {
            return Err(self.refused(settings, form, Refusal::of(&response)));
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
                return Err(self.refused(settings, &form, Refusal::of(&response)).into());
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
        web.send(&web.endpoint(endpoint)?, request, body.into()).await
    }

    fn refused(
        &self,
        settings: &OAuthSettings,
        form: &[(&str, &str)],
        refusal: Refusal,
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
        let is_refresh = form.contains(&("grant_type", "refresh_token"));
        let (is_final, advice) = match refusal
            .code
            .as_deref()
            .filter(|_| !refusal.status.is_server_error())
        {
            Some("invalid_grant" | "bad_refresh_token") => (true, "Sign in again"),
            // A mistyped secret is no reason to throw a sign-in away.
            Some("invalid_client" | "unauthorized_client") => (
                self.client.registration.is_some(),
                "Check the client under `oauth` in this server's entry",
            ),
            Some("invalid_target" | "invalid_request")
                if is_refresh && settings.resource_on_refresh =>
            {
                (
                    false,
                    "If it refuses `resource` on a refresh, set `oauth.resource_on_refresh = false`",
                )
            }
            _ => (false, "Try again, or sign in again"),
        };
        let error = AuthError::new(format!("{} refused ({said}). {advice}", self.issuer));
        if is_final { TokenError::Final(refusal, error) } else { TokenError::Other(error) }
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
