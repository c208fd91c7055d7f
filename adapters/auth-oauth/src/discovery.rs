//! From a server to the issuer of its tokens, and that issuer's endpoints.

use pegboard_core::ports::AuthError;
use pegboard_core::wire::issuer::metadata_urls;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use url::Url;

use crate::web::{Document, Web, WebError, is_same_origin, origin};

const PIN_IT: &str = "If you trust that one, set `oauth.issuer` to it";
/// A server may list any number of addresses, and each costs several requests.
const MAX_ALIASES: usize = 4;

/// The MCP server, as OAuth knows it.
pub(crate) struct Resource {
    /// As it was advertised: a parsed URL would give a bare origin a `/`.
    pub(crate) name: String,
    /// Where its metadata is. A 2025-03-26 server has none.
    pub(crate) metadata_url: Option<String>,
    pub(crate) issuers: Vec<String>,
    pub(crate) scopes: Vec<String>,
    /// Whether it says that it takes no bearer tokens.
    pub(crate) requires_dpop: bool,
    /// Set if it may have metadata that could not be fetched.
    failure: Option<AuthError>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
    #[serde(default, deserialize_with = "if_well_formed")]
    dpop_bound_access_tokens_required: Option<bool>,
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
    #[serde(default, deserialize_with = "if_well_formed")]
    pub(crate) dpop_signing_alg_values_supported: Option<Vec<String>>,
}

/// A mistake in what a document says of DPoP must not stop a sign-in that doesn't use it.
fn if_well_formed<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    member: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(member)?).ok())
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

/// The outcome of looking for a document in several places.
enum Search<T> {
    Found {
        place: String,
        document: Document<T>,
    },
    Missing,
    /// No place has it, but this one may: it failed to answer.
    Failed {
        place: String,
        error: AuthError,
    },
}

/// A place that fails doesn't end the search, since a proxy may fail on any path that it doesn't route.
async fn search<T: DeserializeOwned>(
    web: &Web,
    mut places: Vec<String>,
) -> Result<Search<T>, AuthError> {
    places.dedup();
    let mut outcome = Search::Missing;
    for place in places {
        match web.document(&place).await {
            Ok(Some(document)) => return Ok(Search::Found { place, document }),
            Err(WebError::Busy(error)) => return Err(error),
            Err(WebError::Failed(error)) if matches!(outcome, Search::Missing) => {
                outcome = Search::Failed { place, error };
            }
            Ok(None) | Err(WebError::Failed(_)) => {}
        }
    }
    Ok(outcome)
}

impl Resource {
    pub(crate) async fn discover(web: &Web, advertised: Option<&str>) -> Result<Self, AuthError> {
        let server = web.server()?;
        let root = origin(&server);
        let path = server.path().trim_end_matches('/');
        let mut places: Vec<String> = advertised.map(str::to_owned).into_iter().collect();
        places.extend(
            [path, ""].map(|path| format!("{root}/.well-known/oauth-protected-resource{path}")),
        );
        let failure = match search(web, places).await? {
            Search::Found { place, document } => {
                return Self::described_by(document.content, place, &server);
            }
            // The server says that it has metadata, so it is not one of those that have none.
            Search::Failed { place, error } if advertised == Some(&place) => return Err(error),
            Search::Failed { error, .. } => Some(error),
            Search::Missing => None,
        };
        let name = if path.is_empty() { root.clone() } else { format!("{root}{}", server.path()) };
        Ok(Self {
            name,
            metadata_url: None,
            issuers: vec![root],
            scopes: Vec::new(),
            requires_dpop: false,
            failure,
        })
    }

    fn described_by(
        metadata: ResourceMetadata,
        place: String,
        server: &Url,
    ) -> Result<Self, AuthError> {
        // Otherwise a server could collect tokens that are meant for another.
        if !Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, server)) {
            return Err(AuthError::new(format!(
                "its OAuth metadata is for {}, which is another server. Check its `url`",
                metadata.resource
            )));
        }
        Ok(Self {
            name: metadata.resource,
            metadata_url: Some(place),
            issuers: metadata.authorization_servers,
            scopes: metadata.scopes_supported.unwrap_or_default(),
            requires_dpop: metadata.dpop_bound_access_tokens_required == Some(true),
            failure: None,
        })
    }

    /// Whether it takes tokens from `issuer`. `pinned` is the entry's `oauth.issuer`.
    pub(crate) fn accepts(&self, issuer: &str, pinned: Option<&str>) -> bool {
        self.metadata_url.is_none()
            || self.issuers.iter().any(|listed| is_same_issuer(listed, issuer))
            || pinned.is_some_and(|pinned| self.aliases_of(pinned).next().is_some())
    }

    /// The other addresses that it lists on the origin of `pinned`, which may stand for that issuer.
    fn aliases_of<'a>(&'a self, pinned: &'a str) -> impl Iterator<Item = &'a str> {
        let listed = self.issuers.iter().map(String::as_str);
        listed
            .filter(move |listed| is_same_origin(listed, pinned) && !is_same_issuer(listed, pinned))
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
        if let Some(pinned) = pinned {
            return Self::pinned(web, resource, pinned).await;
        }
        if resource.metadata_url.is_none() {
            return Self::on_the_server(web, resource).await;
        }
        let previous = previous.filter(|previous| resource.accepts(previous, None));
        let name = previous.or(resource.issuers.first().map(String::as_str));
        let name =
            name.ok_or_else(|| AuthError::new("its OAuth metadata names no authorization server"))?;
        Self::named(web, name).await
    }

    async fn pinned(web: &Web, resource: &Resource, pinned: &str) -> Result<Self, AuthError> {
        let mut first_error = None;
        if resource.accepts(pinned, None) {
            match Self::named(web, pinned).await {
                Ok(found) => return Ok(found),
                Err(error) => first_error = Some(error),
            }
        }
        for alias in resource.aliases_of(pinned).take(MAX_ALIASES) {
            match Self::under_alias(web, alias, pinned).await {
                Ok(found) => return Ok(found),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            AuthError::new(format!(
                "it takes tokens from {}, and `oauth.issuer` is {pinned}",
                resource.issuers.join(" or ")
            ))
        }))
    }

    /// The issuer whose metadata is at its own address, as the specification has it.
    async fn named(web: &Web, name: &str) -> Result<Self, AuthError> {
        let found = Self::published_at(web, name).await?.content;
        if is_same_issuer(&found.issuer, name) {
            return Ok(found);
        }
        let advice = if is_same_origin(&found.issuer, name) {
            PIN_IT
        } else {
            "That is another origin, so no setting lets it be used"
        };
        Err(found.name_mismatch(name, advice))
    }

    /// The identity provider that the entry names.
    pub(crate) async fn of_idp(web: &Web, name: &str) -> Result<Self, AuthError> {
        let found = Self::published_at(web, name)
            .await
            .map_err(|error| AuthError::new(format!("can't use `oauth.idp_issuer`: {error}")))?
            .content;
        if !is_same_issuer(&found.issuer, name) {
            return Err(found.name_mismatch(name, "`oauth.idp_issuer` must be that name"));
        }
        Ok(found)
    }

    /// The server chose `alias`, so nothing that is found there may lead off the issuer's origin.
    async fn under_alias(web: &Web, alias: &str, pinned: &str) -> Result<Self, AuthError> {
        let Document { content: found, url } = Self::published_at(web, alias).await?;
        if !is_same_issuer(&found.issuer, pinned) {
            return Err(found.name_mismatch(alias, &format!("`oauth.issuer` is {pinned}")));
        }
        let addresses =
            [Some(url.as_str()), Some(&found.token_endpoint), found.revocation_endpoint.as_deref()];
        if !addresses.into_iter().flatten().all(|address| is_same_origin(address, pinned)) {
            return Err(AuthError::new(format!(
                "the metadata at {alias} leads away from the origin of `oauth.issuer`, {pinned}"
            )));
        }
        Ok(found)
    }

    /// In 2025-03-26 the server's origin says where the document is, and there need be none.
    async fn on_the_server(web: &Web, resource: &Resource) -> Result<Self, AuthError> {
        let root = origin(&web.server()?);
        match (Self::look_up(web, &root).await?, &resource.failure) {
            (Search::Found { document: Document { content: found, .. }, .. }, _) => {
                if !is_same_origin(&found.issuer, &root) {
                    return Err(found.name_mismatch(&root, PIN_IT));
                }
                Ok(found)
            }
            // An outage is no reason to guess.
            (_, Some(error)) => Err(error.clone()),
            (Search::Failed { error, .. }, None) => Err(error),
            (Search::Missing, None) => Ok(Self::at_default_paths(root)),
        }
    }

    async fn published_at(web: &Web, address: &str) -> Result<Document<Self>, AuthError> {
        match Self::look_up(web, address).await? {
            Search::Found { document, .. } => Ok(document),
            Search::Failed { error, .. } => Err(error),
            Search::Missing => {
                Err(AuthError::new(format!("the issuer {address} publishes no OAuth metadata")))
            }
        }
    }

    async fn look_up(web: &Web, address: &str) -> Result<Search<Self>, AuthError> {
        search(web, metadata_urls(&web.endpoint(address)?)).await
    }

    fn name_mismatch(&self, address: &str, advice: &str) -> AuthError {
        AuthError::new(format!(
            "the metadata of the issuer {address} says that it is {}. {advice}",
            self.issuer
        ))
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
