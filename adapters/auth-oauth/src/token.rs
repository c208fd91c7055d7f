//! The tokens that an issuer gave.

use http::HeaderValue;
use serde::{Deserialize, Serialize};

use crate::dpop::Key;

/// A token is replaced this long before its end, or a tenth of its life if that is less.
const MARGIN_SECONDS: u64 = 30;

/// Times are seconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    /// From an identity provider this is the ID token, since its access token is of no use.
    pub(crate) access: String,
    pub(crate) refresh: Option<String>,
    pub(crate) renew_at: Option<u64>,
    pub(crate) expires_at: Option<u64>,
    /// The key whose proof the issuer was sent. It may have bound either token to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dpop_key: Option<Key>,
    /// Whether the access token is bound to that key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_bound: bool,
    /// The sign-in at an identity provider that they came from, and end with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) idp_account: Option<String>,
}

impl Tokens {
    /// A bearer token that lasts `life` seconds from `asked_at`, or else until it is refused.
    pub(crate) fn new(access: String, asked_at: u64, life: Option<u64>) -> Self {
        Self {
            access,
            refresh: None,
            renew_at: life
                .map(|life| asked_at.saturating_add(life - MARGIN_SECONDS.min(life / 10))),
            expires_at: life.map(|life| asked_at.saturating_add(life)),
            dpop_key: None,
            is_bound: false,
            idp_account: None,
        }
    }

    pub(crate) fn header(&self) -> Option<HeaderValue> {
        let scheme = if self.is_bound { "DPoP" } else { "Bearer" };
        HeaderValue::from_str(&format!("{scheme} {}", self.access)).ok()
    }

    pub(crate) fn are_due(&self, now: u64) -> bool {
        self.renew_at.is_some_and(|time| time <= now)
    }

    pub(crate) fn have_expired(&self, now: u64) -> bool {
        self.expires_at.is_some_and(|time| time <= now)
    }

    /// Whether they fit the entry's `oauth.dpop`.
    pub(crate) fn suit(&self, dpop: Option<bool>) -> bool {
        match dpop {
            Some(true) => self.is_bound,
            Some(false) => self.dpop_key.is_none(),
            None => true,
        }
    }
}
