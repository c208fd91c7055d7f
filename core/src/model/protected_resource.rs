//! An endpoint as OAuth sees it: a resource that takes one issuer's access tokens (RFC 9728).

use url::Url;

use crate::base::text::one_line;
use crate::wire::issuer::is_secure;

/// Whose access tokens an endpoint takes, and the name that they must be issued for.
///
/// ```
/// use pegboard_core::server::ProtectedResource;
///
/// let resource = ProtectedResource::new("https://login.example.com", "https://mcp.example.com/mcp")?;
/// assert_eq!(resource.with_scopes(["notes"]).scopes(), ["notes"]);
/// # Ok::<(), pegboard_core::server::ProtectedResourceError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProtectedResource {
    /// This and the next are as they were written: a parsed URL would give a bare origin a `/`.
    issuer: String,
    audience: String,
    url: Option<Url>,
    scopes: Vec<String>,
}

/// An issuer or an audience can't be used.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ProtectedResourceError {
    /// The issuer is no plain URL.
    #[error(
        "`issuer` must be a URL with no user, query or fragment, such as https://login.example.com"
    )]
    Issuer,
    /// Anyone on the way to this issuer could replace its keys.
    #[error("`issuer` must be an https URL unless it is on this machine, and {0} is not")]
    InsecureIssuer(String),
    /// The audience is empty, or a URL that can't be a server's.
    #[error(
        "`audience` must be what the tokens have in `aud`. That is usually the server's URL, with \
         no user, query or fragment, such as https://mcp.example.com/mcp"
    )]
    Audience,
}

impl ProtectedResource {
    /// A token's `iss` must be exactly `issuer`, and its `aud` must have exactly `audience`.
    ///
    /// An `audience` that is an HTTP URL is taken for the endpoint's public address. With any other,
    /// such as `api://…`, no metadata is served, so clients can't find the issuer by themselves.
    pub fn new(issuer: &str, audience: &str) -> Result<Self, ProtectedResourceError> {
        let issuer_url = plain_url(issuer).ok_or(ProtectedResourceError::Issuer)?;
        if !is_secure(&issuer_url) {
            return Err(ProtectedResourceError::InsecureIssuer(one_line(issuer, 200)));
        }
        let scheme = audience.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let url = if scheme == "http" || scheme == "https" {
            Some(plain_url(audience).ok_or(ProtectedResourceError::Audience)?)
        } else if audience.is_empty() || audience != audience.trim() {
            return Err(ProtectedResourceError::Audience);
        } else {
            None
        };
        Ok(Self { issuer: issuer.into(), audience: audience.into(), url, scopes: Vec::new() })
    }

    /// Tells clients which scopes to ask for. Text that can't be a scope is left out, and so is
    /// `offline_access`, which is for a client to choose.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let scopes = scopes.into_iter().map(Into::into);
        let scopes = scopes.filter(|scope| is_scope(scope) && scope != "offline_access");
        Self { scopes: scopes.collect(), ..self }
    }

    /// The issuer's identifier.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The name that tokens must be issued for.
    pub fn audience(&self) -> &str {
        &self.audience
    }

    /// The scopes that clients are told to ask for.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// Whether the audience is a URL, so that the endpoint can tell clients where to sign in.
    pub fn has_metadata(&self) -> bool {
        self.url.is_some()
    }

    /// The endpoint's public address, if the audience is one.
    pub(crate) fn url(&self) -> Option<&Url> {
        self.url.as_ref()
    }
}

fn plain_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    // Parsing drops spaces, but a token's claim is compared with the text.
    let is_plain = !text.contains(char::is_whitespace)
        && url.has_host()
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    is_plain.then_some(url)
}

/// RFC 6749 allows just these, which also keeps a scope inside its quotes in a challenge.
fn is_scope(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && c != '"' && c != '\\')
}
