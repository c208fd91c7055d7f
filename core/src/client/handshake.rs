//! Finding out which era a server speaks, and greeting it in that one.
//!
//! A modern server (2026-07-28) is greeted with `server/discover`, and a legacy one with
//! `initialize`. The first also serves as the probe: how a server refuses it shows what to try next.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use serde_json::value::RawValue;

use super::Address;
use super::bindings::{LegacySse, Stdio, StreamableHttp};
use super::connection::{Connection, Era};
use super::context::Context;
use super::exchange::{Deadline, Exchange, Extras};
use super::link::Link;
use crate::base::json::Object;
use crate::client::{DiscoverOutcome, discover_outcome, no_shared_version, offered_versions};
use crate::model::{Failure, FailureKind};
use crate::ports::{Transport, within};
use crate::wire::{Message, Notification, ProtocolVersion, method};

/// How long a child may be silent on the probe before it is also sent `initialize`.
const PROBE_SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Handshake<'a> {
    pub(super) context: &'a Arc<Context>,
    pub(super) endpoint: &'a Address,
}

/// The step at which the attempt that began with a probe failed.
enum FailedStep {
    Probe(Failure),
    Initialize {
        failure: Failure,
        /// False if the probe before it met what may be a passing fault.
        remember_era: bool,
        /// How the probe before it was refused, if that was for its credential.
        refused_probe: Option<Failure>,
    },
}

impl FailedStep {
    fn failure(&self) -> &Failure {
        match self {
            Self::Probe(failure) | Self::Initialize { failure, .. } => failure,
        }
    }

    /// What to report when the attempts end in `last`. A refused credential explains more than what
    /// followed it, unless that says how to go on.
    fn report(&self, last: &Failure) -> Failure {
        match self {
            Self::Initialize { refused_probe: Some(refusal), .. }
                if !last.asks_for_a_sign_in() && !last.asks_for_a_wait() =>
            {
                refusal.clone()
            }
            _ => last.clone(),
        }
    }
}

/// The era to try last, on a fresh transport.
struct LastResort {
    era: Era,
    /// Whether the next start should begin with this era, if it works.
    remember_era: bool,
}

impl Handshake<'_> {
    /// Connects in the `known` era, and probes if there is none or it has stopped working.
    pub(super) async fn run(&self, known: Option<Era>) -> Result<Connection, Failure> {
        let mut known_era_failure = None;
        if let Some(era @ (Era::Legacy | Era::LegacySse)) = known {
            match self.greet(era).await {
                Err(failure) if self.may_be_the_wrong_era(&failure) => {
                    known_era_failure = Some(failure);
                }
                outcome => return outcome,
            }
        }

        let link = self.open(Era::Modern)?;
        let failed = match self.probe(&link, known).await {
            Ok(connection) => return Ok(connection),
            Err(failed) => failed,
        };
        link.board.transport.close().await;

        let Some(LastResort { era, remember_era }) = self.last_resort(&failed) else {
            return Err(failed.report(failed.failure()));
        };
        let last_failure = match known_era_failure {
            // That era has just been tried.
            Some(failure) if known == Some(era) => failure,
            _ => match self.greet(era).await {
                Ok(connection) => return Ok(connection.remembered_as(remember_era.then_some(era))),
                Err(failure) => failure,
            },
        };
        // Few servers are old enough for HTTP+SSE, so the earlier reply to `initialize` explains more.
        if era == Era::LegacySse
            && last_failure.status().is_some()
            && last_failure.kind() != FailureKind::Auth
            && !last_failure.asks_for_a_wait()
        {
            return Err(failed.report(failed.failure()));
        }
        Err(failed.report(&last_failure))
    }

    fn last_resort(&self, failed: &FailedStep) -> Option<LastResort> {
        if self.was_harmed_by_probe(failed.failure()) {
            return Some(LastResort { era: Era::Legacy, remember_era: true });
        }
        if let FailedStep::Initialize { failure, remember_era, .. } = failed
            && self.is_http()
            && self.may_be_the_wrong_era(failure)
        {
            return Some(LastResort { era: Era::LegacySse, remember_era: *remember_era });
        }
        None
    }

    /// Opens a fresh transport and sends `initialize` as its first message.
    async fn greet(&self, era: Era) -> Result<Connection, Failure> {
        let link = self.open(era)?;
        let greeted =
            self.initialize(&link, era, ProtocolVersion::V2025_11_25, self.deadline()).await;
        if greeted.is_err() {
            link.board.transport.close().await;
        }
        greeted
    }

    /// Sends `server/discover`, and goes on in the era that the reply shows.
    async fn probe(&self, link: &Arc<Link>, known: Option<Era>) -> Result<Connection, FailedStep> {
        if self.is_http() {
            let mut deadline = self.deadline();
            let outcome = discover(link, &mut deadline).await;
            return self.finish_probe(link, outcome, deadline).await;
        }
        let timeout = self.context.limits().timeout;
        // A child known to be modern is likely only slow, and `initialize` could tie it to the old era.
        let silence = if known == Some(Era::Modern) { timeout } else { timeout.min(PROBE_SILENCE) };
        self.probe_with_fallback(link, silence).await
    }

    /// A legacy child that ignores the probe looks just like a slow one, so after a while it is sent
    /// `initialize` as well, and a late answer to either counts.
    async fn probe_with_fallback(
        &self,
        link: &Arc<Link>,
        silence: Duration,
    ) -> Result<Connection, FailedStep> {
        let runtime = self.context.runtime();
        let began = runtime.now();
        let remaining = || {
            let mut deadline = self.deadline();
            deadline.spend(runtime.now().saturating_sub(began));
            deadline
        };
        let mut deadline = self.deadline();
        let mut probe = pin!(discover(link, &mut deadline));
        if let Some(outcome) = within(runtime, silence, &mut probe).await {
            return self.finish_probe(link, outcome, remaining()).await;
        }
        let initialize =
            pin!(self.initialize(link, Era::Legacy, ProtocolVersion::V2025_11_25, remaining()));
        let initialize_failed =
            |failure| FailedStep::Initialize { failure, remember_era: true, refused_probe: None };
        match select(probe, initialize).await {
            Either::Left((DiscoverOutcome::Modern(greeting), initialize)) => {
                match within(runtime, silence, initialize).await {
                    // The TypeScript SDK answers both, and then serves this connection in the old era.
                    Some(Ok(legacy)) => Ok(legacy.remembered_as(Some(Era::Modern))),
                    _ => Ok(modern(link, &greeting)),
                }
            }
            Either::Left((DiscoverOutcome::Failed(failure), _)) => Err(FailedStep::Probe(failure)),
            Either::Left((_, initialize)) => initialize.await.map_err(initialize_failed),
            Either::Right((Ok(legacy), _)) => Ok(legacy),
            Either::Right((Err(failure), probe)) => match within(runtime, silence, probe).await {
                Some(DiscoverOutcome::Modern(greeting)) => Ok(modern(link, &greeting)),
                _ => Err(initialize_failed(failure)),
            },
        }
    }

    /// Does what the probe's `outcome` calls for, on the same link.
    async fn finish_probe(
        &self,
        link: &Arc<Link>,
        outcome: DiscoverOutcome,
        deadline: Deadline,
    ) -> Result<Connection, FailedStep> {
        let remember_era =
            matches!(outcome, DiscoverOutcome::Legacy(_) | DiscoverOutcome::Fallback);
        let mut refused_probe = None;
        let version = match outcome {
            DiscoverOutcome::Modern(greeting) => return Ok(modern(link, &greeting)),
            DiscoverOutcome::Failed(failure) => return Err(FailedStep::Probe(failure)),
            DiscoverOutcome::Legacy(version) => version,
            DiscoverOutcome::FallbackOrReport(refusal) => {
                refused_probe = Some(refusal);
                ProtocolVersion::V2025_11_25
            }
            DiscoverOutcome::Fallback
            | DiscoverOutcome::FallbackForNow
            | DiscoverOutcome::AskAgain => ProtocolVersion::V2025_11_25,
        };
        match self.initialize(link, Era::Legacy, version, deadline).await {
            Ok(connection) => Ok(connection.remembered_as(remember_era.then_some(Era::Legacy))),
            Err(failure) => Err(FailedStep::Initialize { failure, remember_era, refused_probe }),
        }
    }

    /// The legacy handshake. If the server refuses `version` and offers another, that is tried once.
    async fn initialize(
        &self,
        link: &Arc<Link>,
        era: Era,
        version: ProtocolVersion,
        mut deadline: Deadline,
    ) -> Result<Connection, Failure> {
        let mut send = async |version| {
            let params = self
                .context
                .identity
                .initialize_params(version, self.context.offered_roots().is_some());
            Exchange::begin(link, None, method::INITIALIZE, params, Extras::default())?
                .result(&mut deadline)
                .await
        };
        let mut reply = send(version).await;
        if let Err(failure) = &reply
            && let Some(offered) = failure.rpc_answer().and_then(offered_versions)
        {
            match ProtocolVersion::newest_shared(&offered) {
                Some(other) if other != version && !other.is_modern() => reply = send(other).await,
                Some(_) => {}
                None => return Err(no_shared_version(&offered)),
            }
        }
        let greeting = reply?;
        let version = agreed_version(&greeting)?;
        let connection = Connection::new(Arc::clone(link), era, version, &greeting);
        let notification = Notification::new(method::INITIALIZED, None);
        let initialized = link.board.post(Message::Notification(notification));
        deadline.wait_for(&link.board, Duration::ZERO, initialized).await??;
        Ok(connection)
    }

    fn open(&self, era: Era) -> Result<Arc<Link>, Failure> {
        let context = self.context;
        let transport: Arc<dyn Transport> = match self.endpoint {
            Address::Stdio(command) => Arc::new(Stdio::launch(context, command)?),
            Address::Http(remote) if era == Era::LegacySse => {
                Arc::new(LegacySse::new(context, remote)?)
            }
            Address::Http(remote) => Arc::new(StreamableHttp::new(context, remote)?),
            Address::Custom(connect) => connect(),
        };
        Ok(Link::new(context, transport))
    }

    /// A child may be downloading itself. An HTTP server is up already, and gets no extra time.
    fn deadline(&self) -> Deadline {
        let limits = self.context.limits();
        let idle = if self.is_http() { limits.timeout } else { limits.start_timeout };
        Deadline::for_start(idle, limits.start_timeout)
    }

    fn is_http(&self) -> bool {
        matches!(self.endpoint, Address::Http(_))
    }

    /// Some children exit, or hang, unless their first message is `initialize`.
    fn was_harmed_by_probe(&self, failure: &Failure) -> bool {
        matches!(self.endpoint, Address::Stdio(_))
            && matches!(failure.kind(), FailureKind::Transport | FailureKind::Timeout)
    }

    fn may_be_the_wrong_era(&self, failure: &Failure) -> bool {
        match failure.status().map(|status| status.as_u16()) {
            Some(401 | 403 | 407) => false,
            Some(status) => status >= 400 && !failure.asks_for_a_wait(),
            None => {
                matches!(failure.kind(), FailureKind::RpcError | FailureKind::MalformedBody)
                    || self.was_harmed_by_probe(failure)
            }
        }
    }
}

/// The version that the result of `initialize` names.
fn agreed_version(greeting: &RawValue) -> Result<ProtocolVersion, Failure> {
    let Some(named) = Object::parse(greeting).unwrap_or_default().text("protocolVersion") else {
        return Err(Failure::malformed("the reply to initialize names no protocol version"));
    };
    let Some(version) = ProtocolVersion::parse(&named) else {
        return Err(no_shared_version(&[named]));
    };
    // A session is legacy whatever date the server puts on it.
    Ok(version.min(ProtocolVersion::V2025_11_25))
}

async fn discover(link: &Arc<Link>, deadline: &mut Deadline) -> DiscoverOutcome {
    let version = Some(ProtocolVersion::V2026_07_28);
    let mut send = async || {
        Exchange::begin(link, version, method::DISCOVER, Object::default(), Extras::default())?
            .result(deadline)
            .await
    };
    match discover_outcome(send().await) {
        DiscoverOutcome::AskAgain => discover_outcome(send().await),
        outcome => outcome,
    }
}

fn modern(link: &Arc<Link>, greeting: &RawValue) -> Connection {
    Connection::new(Arc::clone(link), Era::Modern, ProtocolVersion::V2026_07_28, greeting)
}
