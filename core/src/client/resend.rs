//! The one place that decides whether a request goes out again.
//!
//! It does only if the server refused it before dispatch. After a lost connection, a timeout, a
//! 5xx or an unreadable reply the server may have run it, and the failure goes to the caller.

use std::sync::Arc;

use super::{Address, Client, Connection, Ending, Era};
use crate::client::{no_shared_version, offered_versions};
use crate::model::{Failure, Phase, Refusal};
use crate::ports::Renewal;
use crate::wire::{ProtocolVersion, RpcError, method};

/// How often one request may go out again with a new credential.
pub(crate) const CHALLENGES: u8 = 3;

/// The re-sends that one request has left.
pub(super) struct ResendBudget {
    pub(super) challenges: u8,
    /// Whether the request may run the server's own code.
    runs_something: bool,
    wrong_version: OneResend,
    expired_session: OneResend,
    stale_headers: OneResend,
}

impl ResendBudget {
    pub(super) fn for_request(method: &str, challenges: u8) -> Self {
        Self { challenges, runs_something: method::runs_something(method), ..Self::for_handshake() }
    }

    fn for_handshake() -> Self {
        Self {
            challenges: CHALLENGES,
            runs_something: false,
            wrong_version: OneResend::default(),
            expired_session: OneResend::default(),
            stale_headers: OneResend::default(),
        }
    }
}

/// The single re-send that one cause of refusal is allowed.
#[derive(Default)]
struct OneResend {
    is_spent: bool,
}

impl OneResend {
    /// Gives `failure` back if this cause has come up before.
    fn spend(&mut self, failure: Failure) -> Result<(), Failure> {
        if self.is_spent {
            return Err(failure);
        }
        self.is_spent = true;
        Ok(())
    }
}

/// How a refused request is to go out again.
#[derive(PartialEq, Eq)]
pub(super) enum Resend {
    AsItWas,
    /// The tool's `x-mcp-header` parameters may have changed: list tools first.
    WithFreshHeaders,
}

impl Client {
    /// The running connection, or a new one.
    pub(crate) async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let mut budget = ResendBudget::for_handshake();
        loop {
            match self.connection().await {
                Ok(connection) => return Ok(connection),
                Err(failure) => {
                    if let Err(failure) = self.meet_challenge(failure, &mut budget).await {
                        return Err(self.context.blame(Phase::Start, failure));
                    }
                }
            }
        }
    }

    /// Removes the cause of a refusal, or gives the failure back if the request must not be re-sent.
    pub(super) async fn recover(
        &self,
        connection: &Connection,
        failure: Failure,
        budget: &mut ResendBudget,
    ) -> Result<Resend, Failure> {
        let error = failure.rpc_answer();
        if let Some(Refusal::SessionExpired) = failure.refusal() {
            connection.retire(Ending::SessionExpired);
            budget.expired_session.spend(failure)?;
            return Ok(Resend::AsItWas);
        }
        if let Some(offered) = error.and_then(offered_versions) {
            self.switch_version(connection, &offered)?;
            budget.wrong_version.spend(failure)?;
            return Ok(Resend::AsItWas);
        }
        if connection.version.is_modern()
            && error.is_some_and(|error| error.code == RpcError::HEADER_MISMATCH)
        {
            budget.stale_headers.spend(failure)?;
            return Ok(Resend::WithFreshHeaders);
        }
        if looks_like_another_era(&failure) {
            connection.retire(Ending::ConnectionLost);
        }
        self.meet_challenge(failure, budget).await?;
        Ok(Resend::AsItWas)
    }

    /// Has the next request make a new handshake, unless `connection` already speaks the best of
    /// the `offered` versions. Fails if we speak none of them.
    fn switch_version(&self, connection: &Connection, offered: &[String]) -> Result<(), Failure> {
        let shared = ProtocolVersion::newest_shared(offered);
        if shared != Some(connection.version) {
            let is_legacy = shared.is_some_and(|version| !version.is_modern());
            self.expect_era(if is_legacy { Some(Era::Legacy) } else { None });
            connection.retire(Ending::ConnectionLost);
        }
        if shared.is_none() {
            return Err(no_shared_version(offered));
        }
        Ok(())
    }

    /// Renews the credential if `failure` is a challenge. `Ok` means that the request may go again.
    async fn meet_challenge(
        &self,
        failure: Failure,
        budget: &mut ResendBudget,
    ) -> Result<(), Failure> {
        let Some(Refusal::Challenge(challenge)) = failure.refusal() else { return Err(failure) };
        let Some(auth) = self.auth() else { return Err(failure) };
        if budget.challenges == 0 {
            return Err(failure);
        }
        let is_bare = challenge.header.is_empty();
        // With no `WWW-Authenticate` to say otherwise, the 401 is about the entry's own key.
        if is_bare && self.has_own_headers() {
            return Err(failure);
        }
        let challenge = challenge.clone();
        match auth.renew(&challenge).await {
            Ok(Renewal::NeedsSignIn) => Err(failure.wanting_login(challenge)),
            // A 401 with no `WWW-Authenticate` may be a tool's own, so it proves no refusal.
            Ok(Renewal::Done) if is_bare && budget.runs_something => Err(failure),
            Ok(Renewal::Done) => {
                budget.challenges -= 1;
                Ok(())
            }
            Err(error) => Err(Failure::from(error).with_status(challenge.status)),
        }
    }

    fn has_own_headers(&self) -> bool {
        matches!(&self.endpoint, Address::Http(remote) if !remote.headers.is_empty())
    }
}

/// Whether the URL may now lead to a server that wants another handshake.
fn looks_like_another_era(failure: &Failure) -> bool {
    let about_this_request = failure.rpc_answer().is_some_and(|error| {
        matches!(
            error.code,
            RpcError::METHOD_NOT_FOUND | RpcError::INVALID_PARAMS | RpcError::MISSING_CAPABILITY
        )
    });
    !about_this_request
        && failure.status().is_some_and(|status| matches!(status.as_u16(), 400 | 404 | 405))
}
