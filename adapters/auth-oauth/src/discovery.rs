//! From a server to the issuer of its tokens, and that issuer's endpoints.

use pegboard_core::ports::AuthError;
use serde::Deserialize;
use url::Url;

use crate::web::{Web, origin};

/// The MCP server, as OAuth knows it.
pub(crate) struct Resource {
    /// As it was advertised: a parsed URL would give a bare origin a `/`.
    pub(crate) name: String,
    /// Where its metadata is. A 2025-03-26 server has none.
    pub(crate) metadata_url: Option<String>,
    pub(crate) issuers: Vec<String>,
    pub(crate) scopes: Vec<String>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Issuer {
    pub(crate) issuer: String,
    pub(crate) token_endpoint: String,
    pub(crate) authorization_endpoint: Option<String>,
    pub(crate) registration_endpoint: Option<String>,
    pub(crate) revocation_endpoint: Option<String>,
    pub(crate) scopes_supported: Option<Vec<String>>,
    pub(crate) grant_types_supported: Option<Vec<String>>,
    pub(crate) code_challenge_methods_supported: Option<Vec<String>>,
    pub(crate) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(crate) client_id_metadata_document_supported: Option<bool>,
    pub(crate) authorization_response_iss_parameter_supported: Option<bool>,
}

pub(crate) fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|listed| listed == wanted)
}

/// Libraries that parse an issuer as a URL give a bare origin a `/`. Nothing else may differ.
pub(crate) fn is_same_issuer(left: &str, right: &str) -> bool {
    let without_slash = |long: &str, short: &str| {
        long.strip_suffix('/') == Some(short) && short.matches('/').count() == 2
    };
    left == right || without_slash(left, right) || without_slash(right, left)
}

impl Resource {
    pub(crate) async fn discover(web: &Web, advertised: Option<&str>) -> Result<Self, AuthError> {
        let server = web.server()?;
        let (root, path) = (origin(&server), server.path().trim_end_matches('/'));
        let mut places: Vec<String> = advertised.map(str::to_owned).into_iter().collect();
        places.extend(
            [path, ""].map(|path| format!("{root}/.well-known/oauth-protected-resource{path}")),
        );
        places.dedup();
        for place in places {
            let Some(metadata) = web.document::<ResourceMetadata>(&place).await? else { continue };
            // Otherwise a server could collect tokens that are meant for another.
            if !Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, &server)) {
                return Err(AuthError::new(format!(
                    "its OAuth metadata is for {}, which is another server. Check its `url`",
                    metadata.resource
                )));
            }
            return Ok(Self {
                name: metadata.resource,
                metadata_url: Some(place),
                issuers: metadata.authorization_servers,
                scopes: metadata.scopes_supported.unwrap_or_default(),
            });
        }
        let name = if path.is_empty() { root.clone() } else { format!("{root}{}", server.path()) };
        Ok(Self { name, metadata_url: None, issuers: vec![root], scopes: Vec::new() })
    }

    pub(crate) fn accepts(&self, issuer: &str) -> bool {
        self.metadata_url.is_none()
            || self.issuers.iter().any(|listed| is_same_issuer(listed, issuer))
    }
}

fn covers(resource: &Url, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == server.origin() && folder(server).starts_with(&folder(resource))
}

impl Issuer {
    /// `pinned` is the only one that may be used, and `previous` is preferred.
    pub(crate) async fn discover(
        web: &Web,
        resource: &Resource,
        pinned: Option<&str>,
        previous: Option<&str>,
    ) -> Result<Self, AuthError> {
        if let Some(pinned) = pinned.filter(|pinned| !resource.accepts(pinned)) {
            return Err(AuthError::new(format!(
                "it takes tokens from {}, and `oauth.issuer` is {pinned}",
                resource.issuers.join(" or ")
            )));
        }
        let previous = previous
            .filter(|previous| resource.metadata_url.is_some() && resource.accepts(previous));
        let name = pinned.or(previous).or(resource.issuers.first().map(String::as_str));
        let name =
            name.ok_or_else(|| AuthError::new("its OAuth metadata names no authorization server"))?;
        let url = web.endpoint(name)?;
        let (root, path) = (origin(&url), url.path().trim_end_matches('/'));
        let mut places = vec![
            format!("{root}/.well-known/oauth-authorization-server{path}"),
            format!("{root}/.well-known/openid-configuration{path}"),
            format!("{root}{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        let is_guessed = resource.metadata_url.is_none() && pinned.is_none();
        for place in places {
            let Some(found) = web.document::<Self>(&place).await? else { continue };
            // In 2025-03-26 the server's origin only says where the document is.
            let is_on_the_server =
                || Url::parse(&found.issuer).is_ok_and(|issuer| issuer.origin() == url.origin());
            if is_same_issuer(&found.issuer, name) || (is_guessed && is_on_the_server()) {
                return Ok(found);
            }
            let advice =
                if is_guessed { ". If you trust that one, set `oauth.issuer` to it" } else { "" };
            return Err(AuthError::new(format!(
                "the metadata of the issuer {name} says that it is {}{advice}",
                found.issuer
            )));
        }
        is_guessed
            .then(|| Self::at_default_paths(root))
            .ok_or_else(|| AuthError::new(format!("the issuer {name} publishes no OAuth metadata")))
    }

    fn at_default_paths(root: String) -> Self {
        Self {
            token_endpoint: format!("{root}/token"),
            authorization_endpoint: Some(format!("{root}/authorize")),
            registration_endpoint: Some(format!("{root}/register")),
            code_challenge_methods_supported: Some(vec!["S256".to_owned()]),
            issuer: root,
            ..Self::default()
        }
    }
}
