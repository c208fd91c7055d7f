//! `requestState` on its way through a caller: signed, expiring, and good only for the same caller
//! and call. So a service can trust whatever it put there. It is not hidden.

use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::base::json::{SortedKeys, to_raw};
use crate::base::text::digest;
use crate::server::inbound::Inbound;
use crate::wire::{RpcError, name_in};

/// Signs state as `1.<expiry>.<state>.<signature>`. The last two are in base64, and times are
/// milliseconds since the Unix epoch.
pub(super) struct Seal {
    keyed: Hmac<Sha256>,
    lifetime: Duration,
}

impl Seal {
    pub(super) fn new(key: &[u8], lifetime: Duration) -> io::Result<Self> {
        let keyed =
            Hmac::new_from_slice(key).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { keyed, lifetime })
    }

    pub(super) fn sign(&self, inbound: &Inbound, state: &str, now: u64) -> String {
        let expiry = u128::from(now) + self.lifetime.as_millis();
        let body = format!("1.{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(state));
        let signature = self.mac(inbound, &body).finalize().into_bytes();
        format!("{body}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    /// The state that was signed. The error doesn't say which check failed.
    pub(super) fn verify(
        &self,
        inbound: &Inbound,
        signed: &str,
        now: u64,
    ) -> Result<String, RpcError> {
        self.state_in(inbound, signed, now).ok_or_else(|| {
            RpcError::invalid_params(
                "`requestState` has expired, has been changed, or is for another caller or call",
            )
        })
    }

    fn state_in(&self, inbound: &Inbound, signed: &str, now: u64) -> Option<String> {
        let (body, signature) = signed.rsplit_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        self.mac(inbound, body).verify_slice(&signature).ok()?;

        let (expiry, state) = body.strip_prefix("1.")?.split_once('.')?;
        let expiry: u128 = expiry.parse().ok()?;
        if u128::from(now) >= expiry {
            return None;
        }
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(state).ok()?).ok()
    }

    /// The MAC of `body`, together with the caller and the call that it is good for.
    fn mac(&self, inbound: &Inbound, body: &str) -> Hmac<Sha256> {
        let params = inbound.params();
        let caller = inbound.caller.identity();
        let view = inbound.only_server.as_deref().unwrap_or_default();
        let name = name_in(&inbound.method, &params).unwrap_or_default();
        // A client may write the same arguments in another order when it sends them again.
        let arguments = to_raw(&SortedKeys(&inbound.arguments()));
        let signed = digest([body, caller, view, &inbound.method, &name, arguments.get()]);
        self.keyed.clone().chain_update(signed)
    }
}
