//! The one place that decides whether a request goes out again.
//!
//! It does only if the server refused it before dispatch. After a lost connection, a timeout, a
//! 5xx or an unreadable reply the server may have run it, and the failure goes to the caller.

use std::sync::Arc;

use super::{Address, Client, Connection, Era};
use crate::client::{no_shared_version, offered_versions};
use crate::model::{Failure, Phase, Refusal};
use crate::ports::Renewal;
use crate::wire::{ProtocolVersion, RpcError};

/// How often one request may go out again with a new credential.
pub(crate) const CHALLENGES: u8 = 3;

/// The re-sends that one request has left.
pub(super) struct Allowance {
    pub(super) challenges: u8,
    /// A 401 with no `WWW-Authenticate` may be a tool's own, so it proves no refusal.
    needs_proof: bool,
    version: bool,
    session: bool,
    headers: bool,
}

impl Allowance {
    pub(super) fn new(challenges: u8, runs_something: bool) -> Self {
        Self {
            challenges,
            needs_proof: runs_something,
            version: true,
            session: true,
            headers: true,
        }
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
        let allowance = &mut Allowance::new(CHALLENGES, false);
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
        let is_bare = challenge.header.is_empty();
        // With no challenge to say otherwise, it is about the key that the entry has.
        if is_bare && self.has_own_headers() {
            return Err(failure);
        }
        let challenge = challenge.clone();
        match auth.renew(&challenge).await {
            Ok(Renewal::NeedsSignIn) => Err(failure.wanting_login(challenge)),
            Ok(Renewal::Done) if is_bare && allowance.needs_proof => Err(failure),
            Ok(Renewal::Done) => {
                allowance.challenges -= 1;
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
