//! The address and credentials of an HTTP server.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::secrets::Secrets;
use crate::base::text::one_line;
use crate::model::OAuthSettings;
use crate::ports::{Auth, AuthProvider};
use crate::wire::is_reserved;

const MAX_HEADERS: usize = 100;

/// How to reach a server over HTTP.
///
/// ```
/// use pegboard_core::{Remote, ServerSpec};
///
/// let remote = Remote::new("https://mcp.example.com/mcp")?.header("X-Team", "docs")?;
/// assert_eq!(ServerSpec::http("wiki", remote).name(), "wiki");
/// # Ok::<(), pegboard_core::SpecError>(())
/// ```
#[derive(Clone)]
pub struct Remote {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) auth: Option<Arc<dyn Auth>>,
    /// `None` if it is not to be signed in to.
    oauth: Option<OAuthSettings>,
    pub(crate) expects_sse: bool,
    pub(crate) secrets: Secrets,
}

/// A URL or header that can't be used. The message leaves out the value, which may be secret.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The URL is not an absolute `http` or `https` one.
    #[error("`url` must be a whole address that starts with http:// or https://")]
    Url,
    /// This header's name is not a token.
    #[error("the header name that starts `{0}` has a character that HTTP doesn't allow")]
    HeaderName(String),
    /// This header's value is not printable ASCII.
    #[error("the value of the header `{0}` has a line break or a character outside ASCII")]
    HeaderValue(String),
    /// There are more headers than any server accepts.
    #[error("there are over {MAX_HEADERS} headers")]
    TooManyHeaders,
}

impl Remote {
    /// The server at `url`. A user and password in it are sent as Basic authorization.
    pub fn new(url: &str) -> Result<Self, SpecError> {
        let mut url = Url::parse(url).map_err(|_| SpecError::Url)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(SpecError::Url);
        }
        let mut secrets = Secrets::default();
        secrets.add_from_url(&url);
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        url.set_username("").and(url.set_password(None)).map_err(|()| SpecError::Url)?;
        url.set_fragment(None);
        let remote = Self {
            url,
            headers: HeaderMap::new(),
            auth: None,
            oauth: Some(OAuthSettings::default()),
            expects_sse: false,
            secrets,
        };
        if login == ":" {
            return Ok(remote);
        }
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>());
        remote.header(AUTHORIZATION.as_str(), &format!("Basic {login}"))
    }

    /// Sends this header with every request. One that the protocol owns, such as `Mcp-Method` or
    /// `Content-Type`, is ignored.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, SpecError> {
        let header = HeaderName::try_from(name.trim()).map_err(|_| {
            // A whole header line is sometimes written as the name.
            SpecError::HeaderName(one_line(
                name.split([':', '=', ' ']).next().unwrap_or_default(),
                40,
            ))
        })?;
        let value = value.trim();
        let mut checked = match HeaderValue::from_str(value) {
            Ok(checked) if value.is_ascii() => checked,
            _ => return Err(SpecError::HeaderValue(name.to_owned())),
        };
        checked.set_sensitive(true);
        if self.headers.len() == MAX_HEADERS {
            return Err(SpecError::TooManyHeaders);
        }
        if !is_reserved(&header) {
            self.secrets.add(name, value);
            self.headers.insert(header, checked);
        }
        Ok(self)
    }

    /// Takes the `Authorization` header from `auth`, and lets it meet the server's challenges.
    #[must_use]
    pub fn auth(mut self, auth: impl Auth) -> Self {
        self.auth = Some(Arc::new(auth));
        self
    }

    /// Says how to sign in, if the server asks for that.
    #[must_use]
    pub fn oauth(mut self, settings: OAuthSettings) -> Self {
        for secret in [&settings.client_secret, &settings.idp_client_secret, &settings.assertion] {
            self.secrets.add("secret", secret.as_deref().unwrap_or_default());
        }
        Self { oauth: Some(settings), ..self }
    }

    /// Never signs in. A 401 is then only a failure.
    #[must_use]
    pub fn without_oauth(self) -> Self {
        Self { oauth: None, ..self }
    }

    /// Tries the HTTP+SSE transport of 2024-11-05 first. Without this it is tried last.
    #[must_use]
    pub fn expect_sse(mut self) -> Self {
        self.expects_sse = true;
        self
    }

    pub(crate) fn take_auth_from(&mut self, provider: &dyn AuthProvider, name: &str) {
        if let Some(settings) = &self.oauth
            && !self.headers.contains_key(AUTHORIZATION)
        {
            self.auth.get_or_insert_with(|| {
                provider.auth_with_headers(name, self.url.as_str(), settings, &self.headers)
            });
        }
    }

    pub(crate) fn identity(&self) -> serde_json::Value {
        let headers: Vec<_> =
            self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        serde_json::json!([self.url.as_str(), headers, self.expects_sse, self.oauth])
    }

    /// Scheme, host and port: the part of the URL that is safe to show.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headers: Vec<_> = self.headers.keys().collect();
        f.debug_struct("Remote")
            .field("origin", &self.origin())
            .field("headers", &headers)
            .finish_non_exhaustive()
    }
}
