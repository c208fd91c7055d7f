//! The signed JWT with which a client proves who it is (RFC 7523).

use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header};
use pegboard_core::ports::AuthError;
use serde_json::json;

use crate::authority::Authority;
use crate::web::Web;

const LIFETIME_SECONDS: u64 = 300;

pub(crate) fn sign(
    web: &Web,
    authority: &Authority,
    pem: &str,
    algorithm: Option<&str>,
) -> Result<String, AuthError> {
    let unusable = |error| {
        AuthError::new(format!(
            "its private key can't sign: {error}. It must be an RSA, EC or Ed25519 key in PKCS #8 PEM, and fit `oauth.signing_algorithm`"
        ))
    };
    let pem = pem.as_bytes();
    let key = EncodingKey::from_rsa_pem(pem)
        .or_else(|_| EncodingKey::from_ec_pem(pem))
        .or_else(|_| EncodingKey::from_ed_pem(pem))
        .map_err(unusable)?;
    let algorithm = match (algorithm, key.family()) {
        (Some(name), _) => name.parse().map_err(unusable)?,
        (None, AlgorithmFamily::Rsa) => Algorithm::RS256,
        (None, AlgorithmFamily::Ec) => Algorithm::ES256,
        (None, _) => Algorithm::EdDSA,
    };
    let (client, now) = (&authority.client.id, web.now());
    // The audience is the issuer, which was checked. An endpoint is only that issuer's word.
    let claims = json!({ "iss": client, "sub": client, "aud": authority.issuer, "iat": now, "exp": now + LIFETIME_SECONDS, "jti": web.nonce()? });
    jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).map_err(unusable)
}
