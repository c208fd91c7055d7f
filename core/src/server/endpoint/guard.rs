//! Keeping web pages away from a server that they can reach only because a browser is near it.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;

/// The lowercase host in a `Host` or an `Origin`.
pub(super) fn host_in(text: &str) -> Option<String> {
    let authority: Authority =
        text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/').parse().ok()?;
    Some(authority.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

/// Why the request must be refused, if it must.
pub(super) fn objection(request: &Parts, allowed: &[String]) -> Option<&'static str> {
    let hosts_in = |header| {
        request.headers.get_all(header).into_iter().map(|value| host_in(value.to_str().ok()?))
    };
    let is_ours = |host: &String| {
        host == "localhost"
            || allowed.contains(host)
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    // DNS rebinding takes a name, so any address will do for `Host`.
    let is_safe_host = |host: Option<String>| {
        host.is_some_and(|host| is_ours(&host) || host.parse::<IpAddr>().is_ok())
    };
    if !hosts_in(HOST).chain(request.uri.host().map(host_in)).all(is_safe_host) {
        Some("This Host is not allowed. Start the server with --allow-host NAME.")
    } else if !hosts_in(ORIGIN).all(|origin| origin.is_some_and(|origin| is_ours(&origin))) {
        Some("This Origin is not allowed. Start the server with --allow-host NAME.")
    } else {
        None
    }
}
