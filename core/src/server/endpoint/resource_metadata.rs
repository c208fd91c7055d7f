//! Telling a client where to sign in: RFC 9728's metadata, and the challenges that point to it.
//!
//! Every URL here comes from the audience. A request's own headers could send clients anywhere.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW,
};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::json;
use url::Url;

use super::refused::Refused;
use super::response::{Response, as_json, empty, whole, with_header};
use super::{Inner, guard};
use crate::model::ProtectedResource;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const METHODS: &str = "GET, HEAD, OPTIONS";

/// Where the metadata is served: at the root, under `/mcp`, and under the audience's own path,
/// which differs behind a proxy that adds a prefix.
pub(super) fn paths(resource: Option<&ProtectedResource>) -> Vec<String> {
    let Some(url) = resource.and_then(ProtectedResource::url) else { return Vec::new() };
    let mut paths = vec![WELL_KNOWN.to_owned(), format!("{WELL_KNOWN}/mcp")];
    let own = path_for(url);
    if !paths.contains(&own) {
        paths.push(own);
    }
    paths
}

fn path_for(audience: &Url) -> String {
    format!("{WELL_KNOWN}{}", audience.path().trim_end_matches('/'))
}

/// A `WWW-Authenticate` header, with one of RFC 6750's codes as its `error`.
pub(super) fn challenge(resource: &ProtectedResource, error: Option<&str>) -> String {
    let mut parameters = Vec::new();
    if let Some(error) = error {
        parameters.push(format!(r#"error="{error}""#));
    }
    if let Some(url) = resource.url() {
        let origin = url.origin().ascii_serialization();
        parameters.push(format!(r#"resource_metadata="{origin}{}""#, path_for(url)));
    }
    if !resource.scopes().is_empty() {
        parameters.push(format!(r#"scope="{}""#, resource.scopes().join(" ")));
    }
    format!("Bearer {}", parameters.join(", ")).trim_end().to_owned()
}

fn document(resource: &ProtectedResource) -> Response {
    let mut metadata = json!({
        "resource": resource.audience(),
        "authorization_servers": [resource.issuer()],
        "bearer_methods_supported": ["header"],
    });
    if !resource.scopes().is_empty() {
        metadata["scopes_supported"] = resource.scopes().into();
    }
    as_json(whole(StatusCode::OK, metadata.to_string()))
}

impl Inner {
    /// The response, if the request is for the metadata. That is public, and any page may read it,
    /// since some clients sign in from a browser.
    pub(super) fn resource_metadata(&self, head: &Parts) -> Option<Response> {
        let path = head.uri.path();
        if !path.starts_with(WELL_KNOWN) {
            return None;
        }
        let resource = self.protected_resource()?;
        let is_served = paths(Some(&resource)).iter().any(|served| served == path);
        let response = match head.method {
            _ if !is_served => {
                Refused::new(StatusCode::NOT_FOUND, "There is no metadata here").into_response()
            }
            Method::GET | Method::HEAD => document(&resource),
            Method::OPTIONS => {
                let response = empty(StatusCode::NO_CONTENT);
                let response = with_header(response, ACCESS_CONTROL_ALLOW_METHODS, METHODS);
                with_header(response, ACCESS_CONTROL_ALLOW_HEADERS, "*")
            }
            _ => Refused::new(StatusCode::METHOD_NOT_ALLOWED, "Use GET")
                .with_header(ALLOW, METHODS)
                .into_response(),
        };
        Some(with_header(response, ACCESS_CONTROL_ALLOW_ORIGIN, "*"))
    }

    /// Checks `Host` and `Origin`. The audience's host is the endpoint's own name, so it passes.
    pub(super) fn check_hosts(&self, head: &Parts) -> Result<(), &'static str> {
        let Err(why) = guard::check(head, &self.hosts) else { return Ok(()) };
        let resource = self.protected_resource().ok_or(why)?;
        let own = resource.url().and_then(Url::host_str).and_then(guard::host_in).ok_or(why)?;
        guard::check(head, &[&self.hosts[..], &[own]].concat())
    }
}
