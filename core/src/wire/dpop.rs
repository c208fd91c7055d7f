//! The headers of DPoP (RFC 9449), by which a token is bound to a key.

use bytes::Bytes;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, Request, StatusCode};

pub(crate) const PROOF: HeaderName = HeaderName::from_static("dpop");
const NONCE: HeaderName = HeaderName::from_static("dpop-nonce");
const SCHEME: &[u8] = b"DPoP ";

pub(crate) fn needs_proof(request: &Request<Bytes>) -> bool {
    let credential = request.headers().get(AUTHORIZATION);
    let start = credential.and_then(|credential| credential.as_bytes().get(..SCHEME.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
}

/// Whether the server turned a proof away, before dispatch, only to have this response's nonce in it.
pub(crate) fn demands_nonce(status: StatusCode, headers: &HeaderMap) -> bool {
    let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter();
    status == StatusCode::UNAUTHORIZED
        && nonce_in(headers).is_some()
        && challenges.any(|value| value.to_str().is_ok_and(|text| text.contains("use_dpop_nonce")))
}

pub(crate) fn nonce_in(headers: &HeaderMap) -> Option<&str> {
    headers.get(NONCE)?.to_str().ok()
}
