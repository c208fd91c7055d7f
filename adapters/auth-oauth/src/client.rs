//! Who Pegboard is to an issuer: a client that was set up by hand, a metadata document, or one
//! that registers itself.

use http::Request;
use http::header::CONTENT_TYPE;
use pegboard_core::ports::AuthError;
use pegboard_core::{Grant, OAuthSettings};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::discovery::{Issuer, lists};
use crate::refusal::Refusal;
use crate::web::Web;

/// For a client whose redirect URI was registered in advance, and so can't be chosen.
const FIXED_REDIRECT: &str = "http://127.0.0.1:61320/callback";
/// Ports above Linux's range for outgoing connections, which are seldom in use.
const FIRST_PORT: u16 = 61_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) redirect_uri: String,
    /// Whether a secret goes in the body, and not in a header.
    pub(crate) posts_secret: bool,
    pub(crate) registration: Option<Registration>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Registration {
    pub(crate) secret: Option<String>,
    expires_at: Option<u64>,
    /// Some issuers refuse a scope that wasn't registered.
    scopes: Vec<String>,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    client_secret_expires_at: Option<u64>,
    token_endpoint_auth_method: Option<String>,
}

impl Client {
    /// `previous` must be a client of this issuer.
    pub(crate) async fn choose(
        web: &Web,
        settings: &OAuthSettings,
        issuer: &Issuer,
        scopes: &[String],
        previous: Option<&Self>,
    ) -> Result<Self, AuthError> {
        let takes_documents = issuer.client_id_metadata_document_supported == Some(true);
        let document = if takes_documents { settings.client_metadata_url.as_ref() } else { None };
        if let Some(id) = settings.client_id.as_ref().or(document) {
            return Ok(Self::named(id, settings, issuer));
        }
        // The JWT alone says who a workload is.
        if settings.grant == Grant::JwtBearer {
            return Ok(Self::named("", settings, issuer));
        }
        // The identity provider would know nothing of a client that registered itself.
        if settings.grant == Grant::Enterprise {
            return Err(AuthError::new(format!(
                "{} takes no client metadata documents. Register a client there, and set `oauth.client_id`",
                issuer.issuer
            )));
        }
        match previous.filter(|previous| previous.still_serves(web, settings, scopes)) {
            Some(previous) => Ok(previous.clone()),
            None => Self::register(web, settings, issuer, scopes).await,
        }
    }

    fn named(id: &str, settings: &OAuthSettings, issuer: &Issuer) -> Self {
        Self {
            id: id.to_owned(),
            redirect_uri: settings.redirect_uri.as_deref().unwrap_or(FIXED_REDIRECT).to_owned(),
            posts_secret: takes_only_posted_secrets(issuer),
            registration: None,
        }
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.id.is_empty()
    }

    fn still_serves(&self, web: &Web, settings: &OAuthSettings, scopes: &[String]) -> bool {
        settings.redirect_uri.as_ref().is_none_or(|wanted| *wanted == self.redirect_uri)
            && self.registration.as_ref().is_some_and(|registration| {
                registration.expires_at.is_none_or(|end| web.now() < end)
                    && scopes.iter().all(|scope| registration.scopes.contains(scope))
            })
    }

    async fn register(
        web: &Web,
        settings: &OAuthSettings,
        issuer: &Issuer,
        scopes: &[String],
    ) -> Result<Self, AuthError> {
        let by_hand = |why: &str| {
            AuthError::new(format!(
                "{} {why}. Register a client there with the redirect URI {}, and set `oauth.client_id` in this server's entry, with `oauth.client_secret` if it has one",
                issuer.issuer,
                settings.redirect_uri.as_deref().unwrap_or(FIXED_REDIRECT)
            ))
        };
        let endpoint = web.endpoint(
            issuer
                .registration_endpoint
                .as_ref()
                .ok_or_else(|| by_hand("has no dynamic registration"))?,
        )?;
        let port = FIRST_PORT + u16::from_le_bytes(web.random()?) % (u16::MAX - FIRST_PORT);
        let redirect_uri = settings
            .redirect_uri
            .clone()
            .unwrap_or_else(|| format!("http://127.0.0.1:{port}/callback"));
        let offered = &issuer.token_endpoint_auth_methods_supported;
        let method = ["none", "client_secret_basic", "client_secret_post"]
            .into_iter()
            .find(|method| lists(offered, method))
            .unwrap_or("none");
        let mut metadata = json!({
            "client_name": "Pegboard",
            "application_type": if redirect_uri.starts_with("https:") { "web" } else { "native" },
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if issuer.grant_types_supported.is_some()
            && !lists(&issuer.grant_types_supported, "refresh_token")
        {
            metadata["grant_types"] = json!(["authorization_code"]);
        }
        if !scopes.is_empty() {
            metadata["scope"] = scopes.join(" ").into();
        }
        let request = Request::post("/").header(CONTENT_TYPE, "application/json");
        let response = web.send(&endpoint, request, metadata.to_string().into()).await?;
        let registered = match serde_json::from_slice::<Registered>(response.body()) {
            Ok(registered) if response.status().is_success() => registered,
            _ => {
                let refusal = Refusal::of(&response);
                return Err(by_hand(&format!("refused to register Pegboard ({refusal})")));
            }
        };
        let method = registered.token_endpoint_auth_method.as_deref();
        Ok(Self {
            id: registered.client_id,
            redirect_uri,
            posts_secret: method
                .map_or(takes_only_posted_secrets(issuer), |method| method == "client_secret_post"),
            registration: Some(Registration {
                secret: registered
                    .client_secret
                    .filter(|secret| !secret.is_empty() && method != Some("none")),
                expires_at: registered.client_secret_expires_at.filter(|end| *end != 0),
                scopes: scopes.to_vec(),
            }),
        })
    }
}

fn takes_only_posted_secrets(issuer: &Issuer) -> bool {
    let offered = &issuer.token_endpoint_auth_methods_supported;
    lists(offered, "client_secret_post") && !lists(offered, "client_secret_basic")
}
