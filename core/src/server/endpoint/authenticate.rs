//! Who an HTTP request is from.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};

use super::Inner;
use super::refused::Refused;
use super::resource_metadata::challenge;
use crate::model::{Caller, ProtectedResource};
use crate::ports::within;

/// A caller who can't be checked is told so within five seconds.
const DEADLINE: Duration = Duration::from_secs(4);

impl Inner {
    pub(super) fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        self.authenticator.as_ref()?.protected_resource()
    }

    /// The caller of a new request.
    pub(super) async fn authenticate_request(&self, head: &Parts) -> Result<Caller, Refused> {
        let caller = match self.identify(head.headers.get(AUTHORIZATION)).await {
            Ok(caller) => caller,
            Err(refused) => {
                let is_outage = refused.status == StatusCode::SERVICE_UNAVAILABLE;
                let outcome = if is_outage { "unchecked" } else { "unauthenticated" };
                self.report_refusal(None, head, None, outcome);
                return Err(refused);
            }
        };
        if let Err(refused) = self.require_a_grant(&caller) {
            self.report_refusal(Some(&caller), head, None, "denied");
            // Otherwise their session would go on under its earlier token.
            self.delete_session(head, &caller).ok();
            return Err(refused);
        }
        Ok(caller)
    }

    /// The caller that an `Authorization` header stands for now.
    pub(super) async fn authenticate(
        &self,
        header: Option<&HeaderValue>,
    ) -> Result<Caller, Refused> {
        let caller = self.identify(header).await?;
        self.require_a_grant(&caller)?;
        Ok(caller)
    }

    async fn identify(&self, header: Option<&HeaderValue>) -> Result<Caller, Refused> {
        let token = header.and_then(bearer_token);
        let Some(authenticator) = &self.authenticator else {
            return Err(self.unauthorized(token));
        };
        let cause = match within(&*self.runtime, DEADLINE, authenticator.authenticate(token)).await
        {
            Some(Ok(Some(caller))) => return Ok(caller),
            Some(Ok(None)) => return Err(self.unauthorized(token)),
            Some(Err(error)) => error.to_string(),
            None => format!("no answer in {} s", DEADLINE.as_secs()),
        };
        self.outage_log.record(format!("can't check a token: {cause}"), self.runtime.now());
        Err(Refused::new(StatusCode::SERVICE_UNAVAILABLE, "The token can't be checked"))
    }

    fn unauthorized(&self, token: Option<&str>) -> Refused {
        let refused = Refused::new(StatusCode::UNAUTHORIZED, "This needs a valid bearer token");
        let Some(resource) = self.protected_resource() else { return refused };
        // RFC 6750 gives no error code to a request that has no token.
        let error = token.map(|_| "invalid_token");
        refused.with_header(WWW_AUTHENTICATE, challenge(&resource, error))
    }

    /// An issuer signs in people whom the server's owner has granted nothing.
    fn require_a_grant(&self, caller: &Caller) -> Result<(), Refused> {
        if caller.holds_nothing()
            && let Some(resource) = self.protected_resource()
        {
            let why =
                "The token is valid, but grants nothing here. Ask this server's owner for access";
            let challenge = challenge(&resource, Some("insufficient_scope"));
            return Err(
                Refused::new(StatusCode::FORBIDDEN, why).with_header(WWW_AUTHENTICATE, challenge)
            );
        }
        Ok(())
    }
}

fn bearer_token(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}
