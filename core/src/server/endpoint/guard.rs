//! Checking `Host` and `Origin`, so that a web page can't reach a private server through the
//! browser of someone on its machine or network.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;

/// The lowercase host in a `Host` or an `Origin`.
pub(super) fn host_in(text: &str) -> Option<String> {
    let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority: Authority = without_scheme.trim_end_matches('/').parse().ok()?;
    Some(authority.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

/// Fails, with the reason, unless each host that the request names is loopback or `allowed`.
pub(super) fn check(request: &Parts, allowed: &[String]) -> Result<(), &'static str> {
    const BAD_HOST: &str = "This Host is not allowed. Start the server with --allow-host NAME.";
    const BAD_ORIGIN: &str = "This Origin is not allowed. Start the server with --allow-host NAME.";

    for header in request.headers.get_all(HOST) {
        if !header.to_str().is_ok_and(|host| is_safe_host(host, allowed)) {
            return Err(BAD_HOST);
        }
    }
    if let Some(host) = request.uri.host()
        && !is_safe_host(host, allowed)
    {
        return Err(BAD_HOST);
    }
    for header in request.headers.get_all(ORIGIN) {
        let origin = header.to_str().ok().and_then(host_in);
        if !origin.is_some_and(|origin| is_ours(&origin, allowed)) {
            return Err(BAD_ORIGIN);
        }
    }
    Ok(())
}

/// DNS rebinding takes a name, so any address will do for `Host`.
fn is_safe_host(text: &str, allowed: &[String]) -> bool {
    host_in(text).is_some_and(|host| is_ours(&host, allowed) || host.parse::<IpAddr>().is_ok())
}

fn is_ours(host: &str, allowed: &[String]) -> bool {
    host == "localhost"
        || allowed.iter().any(|name| name == host)
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
