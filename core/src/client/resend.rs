//! The one place that decides whether a request goes out again.
//!
//! It does only if the server refused it before dispatch. After a lost connection, a timeout, a
//! 5xx or an unreadable reply the server may have run it, and the failure goes to the caller.
//! A request that runs nothing, such as a listing, also goes again after a wait that was asked for.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};

use super::exchange::Deadline;
use super::{Address, Client, Connection, Ending, Era};
use crate::client::{no_shared_version, offered_versions};
use crate::model::{Failure, Phase, Refusal};
use crate::ports::{Body, Departure, HttpClient, HttpError, Renewal, Runtime};
use crate::wire::{ProtocolVersion, RpcError, dpop, method};

/// How often one request may go out again with a new credential.
pub(crate) const CHALLENGES: u8 = 3;

/// How often an HTTP request goes out again because a 401 demands another nonce in its DPoP proof.
const NONCES: u8 = 2;

/// How often an HTTP request goes out again that the server says it never began.
const UNPROCESSED: u32 = 20;
/// The pause before each of those is longer by this much. The first has none.
const UNPROCESSED_PAUSE: Duration = Duration::from_millis(5);

/// The shortest wait after a `Retry-After`. It doubles each time, so that `0` causes no flood.
const SHORTEST_WAIT: Duration = Duration::from_millis(125);

/// Sends an HTTP request, and again while the server says that it never began it. Every message of
/// both HTTP bindings comes this way, since a notification or an answer can meet a `GOAWAY` too.
pub(super) async fn until_processed(
    http: &dyn HttpClient,
    runtime: &dyn Runtime,
    request: &Request<Bytes>,
    departure: &Departure,
) -> Result<Response<Body>, HttpError> {
    let mut resends = 0;
    loop {
        departure.release();
        match http.send(request.clone()).await {
            Err(error) if error.is_unprocessed() && resends < UNPROCESSED => departure.hold(),
            outcome => return outcome,
        }
        runtime.sleep(UNPROCESSED_PAUSE * resends).await;
        resends += 1;
    }
}

/// Whether the HTTP request that got `response`, after so many `resends`, goes again with the nonce
/// in it. A nonce beside any other refusal, or beside a result, is only for the next request.
pub(super) fn goes_again_with_nonce(response: &Response<Body>, resends: u8) -> bool {
    resends < NONCES && dpop::demands_nonce(response.status(), response.headers())
}

/// The re-sends that one request has left.
pub(super) struct ResendBudget {
    pub(super) challenges: u8,
    /// Whether the request may run the server's own code.
    runs_something: bool,
    wrong_version: OneResend,
    expired_session: OneResend,
    stale_headers: OneResend,
    /// How long it has waited because the server asked for that, and how often.
    waited: Duration,
    waits: u32,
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
            waited: Duration::ZERO,
            waits: 0,
        }
    }

    /// How long to wait before the request goes again. `None` if `failure` asks for no wait, if the
    /// request is a call, or if its waits would add up to `timeout`.
    fn next_wait(&mut self, failure: &Failure, timeout: Duration) -> Option<Duration> {
        if self.runs_something {
            return None;
        }
        let shortest = SHORTEST_WAIT.saturating_mul(2_u32.saturating_pow(self.waits));
        let wait = failure.retry_after()?.max(shortest);
        self.waited = self.waited.saturating_add(wait);
        self.waits += 1;
        (self.waited < timeout).then_some(wait)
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
            let failure = match self.connection().await {
                Ok(connection) => return Ok(connection),
                Err(failure) => failure,
            };
            if let Some(wait) = budget.next_wait(&failure, self.context.limits().timeout) {
                self.context.runtime().sleep(wait).await;
            } else if let Err(failure) = self.meet_challenge(failure, &mut budget).await {
                return Err(self.context.blame(Phase::Start, failure));
            }
        }
    }

    /// Removes the cause of a refusal, or gives the failure back if the request must not be re-sent.
    pub(super) async fn recover(
        &self,
        connection: &Connection,
        failure: Failure,
        budget: &mut ResendBudget,
        deadline: &mut Deadline,
    ) -> Result<Resend, Failure> {
        if let Some(wait) = budget.next_wait(&failure, self.context.limits().timeout) {
            let pause = self.context.runtime().sleep(wait);
            let waited = deadline.wait_for(&connection.link.board, Duration::ZERO, pause).await;
            return waited.map(|()| Resend::AsItWas).map_err(|_| failure);
        }
        if failure.is_bare_401() {
            let check = Box::pin(self.retire_if_session_is_lost(connection));
            if let Ok(true) = deadline.wait_for(&connection.link.board, Duration::ZERO, check).await
            {
                // The 401 may still have been a tool's own.
                if budget.runs_something {
                    return Err(session_was_lost(&failure));
                }
                budget.expired_session.spend(failure)?;
                return Ok(Resend::AsItWas);
            }
        }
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
        let is_bare = failure.is_bare_401();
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

fn session_was_lost(refusal: &Failure) -> Failure {
    let message = format!(
        "{}. It no longer knows our session, and the next request begins a new one",
        refusal.message()
    );
    Failure::transport(message).with_status(StatusCode::UNAUTHORIZED).not_run().explained()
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
        && failure.status().is_some_and(|status| matches!(status.as_u16(), 400 | 404 | 405 | 422))
}
