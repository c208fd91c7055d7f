//! Why a token was refused. Only the log is told, since the details would help a forger.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Mutex;
use std::time::Duration;

use crate::lock;

/// Each kind of refusal is logged once in this time, so that no caller can flood the log.
const QUIET: Duration = Duration::from_secs(60);

/// Any text from a token has been made printable, and cut short.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it is no JWT, or its `alg` is not RS*, PS*, ES256, ES384 or EdDSA")]
    Malformed,
    #[error("its algorithm is symmetric, or doesn't fit its key")]
    Algorithm,
    #[error("its header has a `crit`, which names an extension that we don't know")]
    Critical,
    #[error("its `typ` is {0}, so it is no access token")]
    Type(String),
    #[error("it was signed with none of the issuer's keys")]
    UnknownKey,
    #[error("its signature is wrong")]
    Signature,
    #[error("its `iss` is {0}, which is not exactly `issuer`")]
    Issuer(String),
    #[error("its `aud` is {0}, which doesn't have `audience`")]
    Audience(String),
    #[error("it has expired")]
    Expired,
    #[error("it is not valid yet. Check this machine's clock")]
    Early,
    #[error("its `{0}` is missing or malformed")]
    Claim(String),
    #[error("it is bound to a key (`cnf`), so it is no bearer token")]
    Bound,
    #[error("{caller} has no value in `{claim}` that grants anything")]
    NoGrants { caller: String, claim: String },
}

#[derive(Default)]
pub(crate) struct RefusalLog {
    logged_at: Mutex<HashMap<Discriminant<Refusal>, Duration>>,
}

impl RefusalLog {
    pub(crate) fn record(&self, refusal: &Refusal, now: Duration) {
        let kind = discriminant(refusal);
        let mut logged_at = lock(&self.logged_at);
        if logged_at.get(&kind).is_none_or(|then| now.saturating_sub(*then) >= QUIET) {
            logged_at.insert(kind, now);
            tracing::warn!("refused an access token: {refusal}");
        }
    }
}
