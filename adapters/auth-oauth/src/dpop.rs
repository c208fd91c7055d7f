//! The key that tokens are bound to, and the proofs that it signs (RFC 9449).

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderValue, Method};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use pegboard_core::ports::AuthError;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::discovery::{Issuer, lists};
use crate::web::Web;

/// A private P-256 key, as PKCS #8 in base64url. It has no `Debug`, so that nothing can print it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Key(String);

/// The one request that a proof is good for.
pub(crate) struct Target<'a> {
    pub(crate) method: &'a Method,
    pub(crate) url: &'a str,
    /// The last nonce that its receiver gave.
    pub(crate) nonce: Option<&'a str>,
    /// The access token that it carries.
    pub(crate) token: Option<&'a str>,
}

impl Key {
    pub(crate) fn generate() -> Result<Self, AuthError> {
        let pkcs8 = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
            .and_then(|pair| pair.to_pkcs8v1())
            .map_err(|_| AuthError::new("can't make a key for DPoP"))?;
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(pkcs8)))
    }

    pub(crate) fn prove(&self, web: &Web, target: &Target<'_>) -> Result<HeaderValue, AuthError> {
        let mut claims = json!({
            "jti": web.nonce()?,
            "iat": web.now(),
            "htm": target.method.as_str(),
            "htu": target.url.split(['?', '#']).next(),
        });
        if let Some(nonce) = target.nonce {
            claims["nonce"] = nonce.into();
        }
        if let Some(token) = target.token {
            claims["ath"] = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token)).into();
        }
        self.sign(&claims)
            .ok_or_else(|| AuthError::new("its stored DPoP key is damaged. Sign in again"))
    }

    /// The reason for a failure is dropped, since it may quote the key.
    fn sign(&self, claims: &serde_json::Value) -> Option<HeaderValue> {
        let key = EncodingKey::from_ec_der(&BASE64_URL_SAFE_NO_PAD.decode(&self.0).ok()?);
        let mut header = Header::new(Algorithm::ES256);
        header.typ = Some("dpop+jwt".to_owned());
        header.jwk = Some(Jwk::from_encoding_key(&key, Algorithm::ES256).ok()?);
        jsonwebtoken::encode(&header, claims, &key).ok()?.try_into().ok()
    }
}

/// Fails if `issuer` says that it would refuse our proofs.
pub(crate) fn check_algorithm(issuer: &Issuer) -> Result<(), AuthError> {
    let offered = &issuer.dpop_signing_alg_values_supported;
    if offered.as_ref().is_none_or(Vec::is_empty) || lists(offered, "ES256") {
        return Ok(());
    }
    Err(AuthError::new(format!(
        "the issuer {} doesn't list ES256 for DPoP, which is what Pegboard signs with. If the server takes bearer tokens too, set `oauth.dpop = false`",
        issuer.issuer
    )))
}
