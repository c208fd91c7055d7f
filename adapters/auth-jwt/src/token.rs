//! Checking one token against the keys that are known.

use jsonwebtoken::dangerous::insecure_decode_claims;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use pegboard_core::server::ProtectedResource;
use pegboard_core::text::visible;
use serde_json::{Map, Value};

use crate::key::Key;
use crate::refusal::Refusal;

/// Room for several hundred groups.
const MAX_BYTES: usize = 32 << 10;
/// OpenID Connect allows 255. A subject is kept with everything that is kept for its caller.
const MAX_SUBJECT_BYTES: usize = 1024;
/// How far the issuer's clock may be from ours.
const LEEWAY_SECONDS: u64 = 30;
/// RFC 9068 asks for `at+jwt`, but most issuers write `JWT` or nothing.
const TYPES: [&str; 2] = ["at+jwt", "jwt"];

/// A token whose header is acceptable. Nothing else is known of it.
pub(crate) struct Token<'a> {
    text: &'a str,
    header: Header,
}

/// What a token says, once it has passed every check.
pub(crate) struct Claims {
    pub(crate) subject: String,
    pub(crate) all: Map<String, Value>,
}

impl<'a> Token<'a> {
    pub(crate) fn read(text: &'a str) -> Result<Self, Refusal> {
        if text.len() > MAX_BYTES {
            return Err(Refusal::TooLarge(MAX_BYTES));
        }
        // This also refuses the algorithm `none`.
        let header = jsonwebtoken::decode_header(text).map_err(|_| Refusal::Malformed)?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(Refusal::Algorithm);
        }
        if header.crit.is_some() {
            return Err(Refusal::Critical);
        }
        if let Some(kind) = &header.typ
            && !TYPES.contains(&kind.to_ascii_lowercase().trim_start_matches("application/"))
        {
            return Err(Refusal::Type(visible(kind, 50)));
        }
        Ok(Self { text, header })
    }

    /// Gives [`Refusal::UnknownKey`] if a newer set of keys could change the answer.
    pub(crate) fn verify(
        &self,
        keys: &[Key],
        resource: &ProtectedResource,
    ) -> Result<Claims, Refusal> {
        let mut validation = Validation::new(self.header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[resource.issuer()]);
        validation.set_audience(&[resource.audience()]);
        validation.validate_nbf = true;
        validation.leeway = LEEWAY_SECONDS;

        let mut refusal = Refusal::UnknownKey;
        for key in keys {
            // Where the token or the key has no id, only the signature can tell.
            let is_named = match (&self.header.kid, &key.id) {
                (Some(wanted), Some(id)) if wanted != id => continue,
                (Some(_), Some(_)) => true,
                _ => false,
            };
            let mismatch = if key.algorithms.contains(&self.header.alg) {
                match jsonwebtoken::decode(self.text, &key.public, &validation) {
                    Ok(token) => return Claims::read(token.claims),
                    Err(error) if *error.kind() == ErrorKind::InvalidSignature => {
                        Refusal::Signature
                    }
                    Err(error) => return Err(self.refusal_for(error.into_kind())),
                }
            } else {
                Refusal::Algorithm
            };
            if is_named {
                refusal = mismatch;
            }
        }
        Err(refusal)
    }

    /// Spares the issuer a fetch for a token that doesn't even claim to be its own.
    pub(crate) fn check_claimed_issuer(&self, issuer: &str) -> Result<(), Refusal> {
        if self.unverified("iss") == issuer {
            Ok(())
        } else {
            Err(self.refusal_for(ErrorKind::InvalidIssuer))
        }
    }

    fn refusal_for(&self, error: ErrorKind) -> Refusal {
        let shown = |name| visible(&self.unverified(name).to_string(), 200);
        match error {
            ErrorKind::InvalidIssuer => Refusal::Issuer(shown("iss")),
            ErrorKind::InvalidAudience => Refusal::Audience(shown("aud")),
            ErrorKind::ExpiredSignature => Refusal::Expired,
            ErrorKind::ImmatureSignature => Refusal::Early,
            ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
                Refusal::Claim(name)
            }
            _ => Refusal::Malformed,
        }
    }

    /// One claim, or null. It is good only for refusing the token.
    fn unverified(&self, name: &str) -> Value {
        let claims = insecure_decode_claims::<Map<String, Value>>(self.text);
        claims.ok().and_then(|mut claims| claims.remove(name)).unwrap_or_default()
    }
}

impl Claims {
    fn read(all: Map<String, Value>) -> Result<Self, Refusal> {
        if all.contains_key("cnf") {
            return Err(Refusal::Bound);
        }
        // The library would also take a list of issuers.
        if !all.get("iss").is_some_and(Value::is_string) {
            return Err(Refusal::Claim("iss".to_owned()));
        }
        match all.get("sub") {
            Some(Value::String(subject)) if (1..=MAX_SUBJECT_BYTES).contains(&subject.len()) => {
                Ok(Self { subject: subject.clone(), all })
            }
            _ => Err(Refusal::Claim("sub".to_owned())),
        }
    }
}
