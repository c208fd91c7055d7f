//! The one place that decides whether a request goes out again.
//!
//! It does only if the server refused it before dispatch. After a lost connection, a timeout, a
//! 5xx or an unreadable reply the server may have run it, and the failure goes to the caller.

use std::sync::Arc;

use super::{Client, Connection, Era};
use crate::failure::{Failure, FailureKind, Phase, Refusal};
use crate::wire::{ProtocolVersion, RpcError, no_shared_version, offered_versions};

/// The re-sends that one request has left.
pub(super) struct Allowance {
    challenges: u8,
    version: bool,
    session: bool,
    headers: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { challenges: 3, version: true, session: true, headers: true }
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
        self.connect_within(&mut Allowance::default()).await
    }

    pub(super) async fn connect_within(
        &self,
        allowance: &mut Allowance,
    ) -> Result<Arc<Connection>, Failure> {
        loop {
            match self.connection().await {
                Ok(connection) => return Ok(connection),
                Err(failure) => {
                    let met = self.meet_challenge(failure, allowance).await;
                    met.map_err(|failure| self.context.blame(Phase::Start, failure))?;
                }
            }
        }
    }

    /// Removes the cause of a refusal, or gives the failure back if the request must not be re-sent.
    pub(super) async fn recover(
        &self,
        connection: &Connection,
        failure: Failure,
        allowance: &mut Allowance,
    ) -> Result<Resend, Failure> {
        let spend = std::mem::take;
        let error = failure.rpc_answer();
        if let Some(Refusal::SessionExpired) = failure.refusal() {
            connection.retire();
            return if spend(&mut allowance.session) { Ok(Resend::AsItWas) } else { Err(failure) };
        }
        if let Some(offered) = error.and_then(offered_versions) {
            let shared = ProtocolVersion::newest_shared(&offered);
            if shared != Some(connection.version) {
                self.expect_era(shared.filter(|version| !version.is_modern()).map(|_| Era::Legacy));
                connection.retire();
            }
            shared.ok_or_else(|| no_shared_version(&offered))?;
            return if spend(&mut allowance.version) { Ok(Resend::AsItWas) } else { Err(failure) };
        }
        if connection.version.is_modern()
            && error.is_some_and(|error| error.code == RpcError::HEADER_MISMATCH)
        {
            return if spend(&mut allowance.headers) {
                Ok(Resend::WithFreshHeaders)
            } else {
                Err(failure)
            };
        }
        if looks_like_another_era(&failure) {
            connection.retire();
        }
        self.meet_challenge(failure, allowance).await.map(|()| Resend::AsItWas)
    }

    async fn meet_challenge(
        &self,
        failure: Failure,
        allowance: &mut Allowance,
    ) -> Result<(), Failure> {
        let (Some(Refusal::Challenge(challenge)), Some(auth), 1..) =
            (failure.refusal(), self.auth(), allowance.challenges)
        else {
            return Err(failure);
        };
        allowance.challenges -= 1;
        let renewed = auth.renew(challenge, self.context.ports.interaction.as_deref()).await;
        renewed.map_err(|error| {
            Failure::new(FailureKind::Auth, error.to_string())
                .with_status(challenge.status)
                .not_run()
        })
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
