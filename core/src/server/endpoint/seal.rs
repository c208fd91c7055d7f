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
use crate::wire::RpcError;

pub(super) struct Seal {
    keyed: Hmac<Sha256>,
    lifetime: Duration,
}

/// Times are milliseconds since the Unix epoch.
impl Seal {
    pub(super) fn new(key: &[u8], lifetime: Duration) -> io::Result<Self> {
        Ok(Self {
            keyed: Hmac::new_from_slice(key)
                .map_err(|error| io::Error::other(error.to_string()))?,
            lifetime,
        })
    }

    pub(super) fn close(&self, inbound: &Inbound, state: &str, now: u64) -> String {
        let expiry = u128::from(now) + self.lifetime.as_millis();
        let body = format!("1.{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(state));
        format!(
            "{body}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(self.signing(inbound, &body).finalize().into_bytes())
        )
    }

    pub(super) fn open(
        &self,
        inbound: &Inbound,
        sealed: &str,
        now: u64,
    ) -> Result<String, RpcError> {
        let opened = || {
            let (body, signature) = sealed.rsplit_once('.')?;
            self.signing(inbound, body)
                .verify_slice(&BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?)
                .ok()?;
            let (expiry, state) = body.strip_prefix("1.")?.split_once('.')?;
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(state).ok()?)
                .ok()
                .filter(|_| expiry.parse().is_ok_and(|expiry: u128| u128::from(now) < expiry))
        };
        opened().ok_or_else(|| {
            RpcError::invalid_params(
                "`requestState` has expired, has been changed, or is for another caller or call",
            )
        })
    }

    fn signing(&self, inbound: &Inbound, body: &str) -> Hmac<Sha256> {
        let params = inbound.params();
        let arguments = params.present("arguments").map(|arguments| to_raw(&SortedKeys(arguments)));
        let name = crate::wire::name_in(&inbound.method, &params).unwrap_or_default();
        let (view, arguments) = (
            inbound.view.as_deref().unwrap_or_default(),
            arguments.as_ref().map_or("{}", |arguments| arguments.get()),
        );
        self.keyed.clone().chain_update(digest([
            body,
            inbound.caller.identity(),
            view,
            &inbound.method,
            &name,
            arguments,
        ]))
    }
}
