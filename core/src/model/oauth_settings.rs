//! What a server's entry says about signing in to it.

use std::fmt;

use serde::Serialize;

/// How to get a token for one server. With none of it set, Pegboard registers itself and sends a
/// person to sign in.
///
/// The field names are the keys of `[servers.NAME.oauth]` in `pegboard.toml`.
///
/// ```
/// use pegboard_core::{Grant, OAuthSettings};
///
/// let mut settings = OAuthSettings::default();
/// settings.grant = Grant::ClientCredentials;
/// settings.client_id = Some("reports".to_owned());
/// settings.client_secret = Some("hunter2".to_owned());
/// assert!(!format!("{settings:?}").contains("hunter2"));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OAuthSettings {
    /// Who the token is for.
    pub grant: Grant,
    /// The id of a client that was registered by hand.
    pub client_id: Option<String>,
    /// Its secret.
    pub client_secret: Option<String>,
    /// Its private key, as PEM, to sign a JWT with instead of sending a secret.
    pub private_key: Option<String>,
    /// The JWT's algorithm, such as `ES256`. By default it follows from the key.
    pub signing_algorithm: Option<String>,
    /// The HTTPS URL of a client metadata document, for issuers that accept those.
    pub client_metadata_url: Option<String>,
    /// The only issuer to use.
    pub issuer: Option<String>,
    /// The scopes to ask for, instead of those that the server suggests.
    pub scopes: Option<Vec<String>>,
    /// Where the person is sent back to.
    pub redirect_uri: Option<String>,
    /// Whether a refresh names the resource, as it should. Some issuers refuse that.
    pub resource_on_refresh: bool,
}

/// Who a token is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grant {
    /// A person, who signs in with a browser.
    #[default]
    AuthorizationCode,
    /// The client itself, by its secret or its key.
    ClientCredentials,
}

impl Default for OAuthSettings {
    fn default() -> Self {
        Self {
            grant: Grant::default(),
            client_id: None,
            client_secret: None,
            private_key: None,
            signing_algorithm: None,
            client_metadata_url: None,
            issuer: None,
            scopes: None,
            redirect_uri: None,
            resource_on_refresh: true,
        }
    }
}

/// Leaves out the secret and the key.
impl fmt::Debug for OAuthSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthSettings").field("grant", &self.grant).finish_non_exhaustive()
    }
}
