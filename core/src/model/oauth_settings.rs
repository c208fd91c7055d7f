//! What a server's entry says about signing in to it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::AuthError;

/// The parameters that make a sign-in safe. The last two would stand in for all the others.
const RESERVED_PARAMS: &[&str] = &[
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "code_verifier",
    "redirect_uri",
    "response_type",
    "state",
    "request",
    "request_uri",
];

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
///
/// A program that has signed its user in at their company's identity provider passes on the ID token:
///
/// ```
/// # use pegboard_core::{Grant, OAuthSettings};
/// # let id_token = String::from("header.claims.signature");
/// let mut settings = OAuthSettings::default();
/// settings.grant = Grant::Enterprise;
/// settings.client_id = Some("id-at-the-servers-issuer".to_owned());
/// settings.idp_issuer = Some("https://login.example.com".to_owned());
/// settings.idp_client_id = Some("id-at-the-identity-provider".to_owned());
/// settings.assertion = Some(id_token);
/// settings.check()?;
/// # Ok::<(), pegboard_core::ports::AuthError>(())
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
    /// The only issuer to use. The server may list it under another address on the same origin.
    pub issuer: Option<String>,
    /// The scopes to ask for, instead of those that the server suggests.
    pub scopes: Option<Vec<String>>,
    /// Where the person is sent back to.
    pub redirect_uri: Option<String>,
    /// Whether a refresh names the resource, as it should. Some issuers refuse that.
    pub resource_on_refresh: bool,
    // Saved catalogues and pending requests are bound to a digest of this struct. The fields below
    // are left out at their defaults, so that an entry that doesn't use them keeps its digest.
    /// Whether any request names the resource, as all should. Some issuers refuse that.
    #[serde(skip_serializing_if = "is_true")]
    pub resource: bool,
    /// Uses PKCE with S256 though the issuer's metadata doesn't list it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub assume_pkce: bool,
    /// Added to the authorization request. One replaces Pegboard's own of that name, and an empty
    /// value only removes it. [`check`](Self::check) says which can't be set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub authorize_params: BTreeMap<String, String>,
    /// Whether tokens are bound to a key, with DPoP. By default they are if the server takes no others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dpop: Option<bool>,
    /// A JWT that says who is asking: a workload's for [`Grant::JwtBearer`], or a person's ID token
    /// for [`Grant::Enterprise`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion: Option<String>,
    /// A file with that JWT. It is read each time that a token is needed, so the JWT may rotate.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "path_as_bytes")]
    pub assertion_file: Option<PathBuf>,
    /// The issuer URL of the company's identity provider, for [`Grant::Enterprise`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idp_issuer: Option<String>,
    /// The id of the client that is registered there. `client_id` is the one at the server's issuer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idp_client_id: Option<String>,
    /// Its secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idp_client_secret: Option<String>,
}

/// Serde refuses a path that isn't UTF-8.
fn path_as_bytes<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.as_os_str().as_encoded_bytes()).serialize(serializer)
}

/// A JWT has three parts, and `eyJ` is how `{"` begins in base64.
fn is_named_like_a_jwt(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.trim().starts_with("eyJ") && name.split('.').count() == 3
}

fn is_true(flag: &bool) -> bool {
    *flag
}

impl OAuthSettings {
    /// Checks that these settings fit their grant, and leave a sign-in safe. None is started otherwise.
    ///
    /// # Errors
    /// If `authorize_params` has `state`, `redirect_uri`, `client_id`, `response_type`, a parameter
    /// of PKCE, `request` or `request_uri`. If the grant lacks a setting that it needs, or has
    /// another grant's.
    pub fn check(&self) -> Result<(), AuthError> {
        if let Some(mistake) = self.mistake_in_grant() {
            return Err(AuthError::new(mistake));
        }
        for name in self.authorize_params.keys() {
            // Some issuers ignore a name's case.
            let name = name.trim().to_ascii_lowercase();
            if RESERVED_PARAMS.contains(&name.as_str()) {
                return Err(AuthError::new(format!(
                    "`authorize_params` can't have `{name}`, which keeps the sign-in safe"
                )));
            }
        }
        Ok(())
    }

    fn mistake_in_grant(&self) -> Option<&'static str> {
        if self.assertion.is_some() && self.assertion_file.is_some() {
            return Some("set `assertion` or `assertion_file`, but not both");
        }
        // The error for a missing file would show its name.
        if self.assertion_file.as_deref().is_some_and(is_named_like_a_jwt) {
            return Some("`assertion_file` takes a path. Give the JWT itself as `assertion`");
        }
        let has_assertion = self.assertion.is_some() || self.assertion_file.is_some();
        let has_idp = self.idp_issuer.is_some()
            || self.idp_client_id.is_some()
            || self.idp_client_secret.is_some();
        match self.grant {
            Grant::Enterprise if self.idp_issuer.is_none() || self.idp_client_id.is_none() => {
                Some("the grant `enterprise` needs `idp_issuer` and `idp_client_id`")
            }
            Grant::Enterprise if self.client_id.is_none() && self.client_metadata_url.is_none() => {
                Some(
                    "the grant `enterprise` needs `client_id`, the client at the server's own issuer",
                )
            }
            Grant::Enterprise => None,
            _ if has_idp => Some(
                "`idp_issuer`, `idp_client_id` and `idp_client_secret` need `grant = \"enterprise\"`",
            ),
            Grant::JwtBearer if !has_assertion => {
                Some("the grant `jwt_bearer` needs `assertion` or `assertion_file`")
            }
            Grant::AuthorizationCode | Grant::ClientCredentials if has_assertion => {
                Some("`assertion` and `assertion_file` need `grant` to be jwt_bearer or enterprise")
            }
            _ => None,
        }
    }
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
    /// A workload, by a JWT that its platform gave it (RFC 7523).
    JwtBearer,
    /// A person whom their company's identity provider vouches for: enterprise-managed authorization.
    /// They sign in there once for all such servers, unless the settings have their ID token.
    Enterprise,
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
            resource: true,
            assume_pkce: false,
            authorize_params: BTreeMap::new(),
            dpop: None,
            assertion: None,
            assertion_file: None,
            idp_issuer: None,
            idp_client_id: None,
            idp_client_secret: None,
        }
    }
}

/// Leaves out the secrets, the key and the assertion.
impl fmt::Debug for OAuthSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthSettings").field("grant", &self.grant).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_without_the_later_keys_keeps_its_digest() {
        let released = concat!(
            r#"{"grant":"authorization_code","client_id":null,"client_secret":null,"#,
            r#""private_key":null,"signing_algorithm":null,"client_metadata_url":null,"#,
            r#""issuer":null,"scopes":null,"redirect_uri":null,"resource_on_refresh":true}"#,
        );
        let mut settings = OAuthSettings::default();
        assert_eq!(serde_json::to_string(&settings).unwrap(), released);
        settings.resource = false;
        assert_ne!(serde_json::to_string(&settings).unwrap(), released);
    }
}
