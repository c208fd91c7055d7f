//! Where an OAuth issuer publishes its metadata. Signing in and checking a token both start there.

use url::{Host, Url};

/// The places of RFC 8414 and OpenID Connect, in the order that MCP gives.
pub fn metadata_urls(issuer: &Url) -> Vec<String> {
    let root = issuer.origin().ascii_serialization();
    let path = issuer.path().trim_end_matches('/');
    let mut places = vec![
        format!("{root}/.well-known/oauth-authorization-server{path}"),
        format!("{root}/.well-known/openid-configuration{path}"),
        format!("{root}{path}/.well-known/openid-configuration"),
    ];
    places.dedup();
    places
}

/// Whether `url` is on this machine, where OAuth can do without TLS.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether no one on the network can read or change what comes from `url`.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}
