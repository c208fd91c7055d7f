//! Finding out which era a server speaks, and greeting it in that one.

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

impl Handshake<'_> {
    /// Connects in the `known` era, and probes if there is none or it has stopped working.
    pub(super) async fn run(&self, known: Option<Era>) -> Result<Connection, Failure> {
        let mut greeted = None;
        if let Some(era @ (Era::Legacy | Era::LegacySse)) = known {
            match self.greet(era).await {
                Err(failure) if self.may_be_the_wrong_era(&failure) => {
                    greeted = Some((era, failure))
                }
                settled => return settled,
            }
        }
        let (link, timeout) = (self.open(Era::Modern)?, self.context.limits().timeout);
        let probed = match self.endpoint {
            Address::Http(_) => self.probe_alone(&link).await,
            // A child known to be modern is likely only slow, and `initialize` could tie it to the old era.
            _ if known == Some(Era::Modern) => self.probe_with_fallback(&link, timeout).await,
            _ => self.probe_with_fallback(&link, timeout.min(PROBE_SILENCE)).await,
        };
        let (failure, last_resort) = match probed {
            Ok(connection) => return Ok(connection),
            Err(Refused::Probe(failure) | Refused::Initialize { failure, .. })
                if self.was_harmed_by_probe(&failure) =>
            {
                (failure, Some((Era::Legacy, true)))
            }
            Err(Refused::Initialize { failure, lasting })
                if self.is_http() && self.may_be_the_wrong_era(&failure) =>
            {
                (failure, Some((Era::LegacySse, lasting)))
            }
            Err(Refused::Probe(failure) | Refused::Initialize { failure, .. }) => (failure, None),
        };
        link.board.transport.close().await;
        let Some((era, lasting)) = last_resort else { return Err(failure) };
        let last_try = match greeted {
            Some((tried, failure)) if tried == era => Err(failure),
            _ => self.greet(era).await,
        };
        match last_try {
            Ok(connection) => Ok(connection.remembered_as(lasting.then_some(era))),
            // Few servers are that old, so the reply to `initialize` is the one that explains most.
            Err(last)
                if era == Era::LegacySse
                    && last.status().is_some()
                    && last.kind() != FailureKind::Auth =>
            {
                Err(failure)
            }
            Err(last) => Err(last),
        }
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

    async fn probe_alone(&self, link: &Arc<Link>) -> Result<Connection, Refused> {
        let mut deadline = self.deadline();
        let outcome = discover(link, &mut deadline).await;
        self.follow(link, outcome, deadline).await
    }

    /// A legacy child that ignores the probe looks just like a slow one, so after a while it is sent
    /// `initialize` as well, and a late answer to either counts.
    async fn probe_with_fallback(
        &self,
        link: &Arc<Link>,
        silence: Duration,
    ) -> Result<Connection, Refused> {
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
            return self.follow(link, outcome, remaining()).await;
        }
        let initialize =
            pin!(self.initialize(link, Era::Legacy, ProtocolVersion::V2025_11_25, remaining()));
        let refused = |failure| Refused::Initialize { failure, lasting: true };
        match select(probe, initialize).await {
            // The TypeScript SDK answers both, and then serves this connection in the old era.
            Either::Left((DiscoverOutcome::Modern(greeting), initialize)) => {
                Ok(match within(runtime, silence, initialize).await {
                    Some(Ok(legacy)) => legacy.remembered_as(Some(Era::Modern)),
                    _ => modern(link, &greeting),
                })
            }
            Either::Left((DiscoverOutcome::Failed(failure), _)) => Err(Refused::Probe(failure)),
            Either::Left((_, initialize)) => initialize.await.map_err(refused),
            Either::Right((Ok(legacy), _)) => Ok(legacy),
            Either::Right((Err(failure), probe)) => match within(runtime, silence, probe).await {
                Some(DiscoverOutcome::Modern(greeting)) => Ok(modern(link, &greeting)),
                _ => Err(refused(failure)),
            },
        }
    }

    async fn follow(
        &self,
        link: &Arc<Link>,
        outcome: DiscoverOutcome,
        deadline: Deadline,
    ) -> Result<Connection, Refused> {
        let (version, lasting) = match outcome {
            DiscoverOutcome::Modern(greeting) => return Ok(modern(link, &greeting)),
            DiscoverOutcome::Failed(failure) => return Err(Refused::Probe(failure)),
            DiscoverOutcome::Legacy(version) => (version, true),
            DiscoverOutcome::Fallback => (ProtocolVersion::V2025_11_25, true),
            DiscoverOutcome::FallbackForNow | DiscoverOutcome::AskAgain => {
                (ProtocolVersion::V2025_11_25, false)
            }
        };
        match self.initialize(link, Era::Legacy, version, deadline).await {
            Ok(connection) => Ok(connection.remembered_as(lasting.then_some(Era::Legacy))),
            Err(failure) => Err(Refused::Initialize { failure, lasting }),
        }
    }

    async fn initialize(
        &self,
        link: &Arc<Link>,
        era: Era,
        version: ProtocolVersion,
        mut deadline: Deadline,
    ) -> Result<Connection, Failure> {
        let mut send = async |version| {
            let params = self.context.identity.initialize_params(version);
            Exchange::begin(link, None, method::INITIALIZE, params, Extras::default())?
                .result(&mut deadline)
                .await
        };
        let mut reply = send(version).await;
        if let Some(offered) =
            reply.as_ref().err().and_then(Failure::rpc_answer).and_then(offered_versions)
        {
            match ProtocolVersion::newest_shared(&offered) {
                Some(other) if other != version && !other.is_modern() => reply = send(other).await,
                Some(_) => {}
                None => return Err(no_shared_version(&offered)),
            }
        }
        let greeting = reply?;
        let named = Object::parse(&greeting).and_then(|fields| fields.text("protocolVersion"));
        let named = named.ok_or_else(|| {
            Failure::malformed("the reply to initialize names no protocol version")
        })?;
        let agreed = ProtocolVersion::parse(&named).ok_or_else(|| no_shared_version(&[named]))?;
        // A session is legacy whatever date the server puts on it.
        let connection = Connection::new(
            Arc::clone(link),
            era,
            agreed.min(ProtocolVersion::V2025_11_25),
            &greeting,
        );
        let initialized =
            link.board.post(Message::Notification(Notification::new(method::INITIALIZED, None)));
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
            Some(status) => matches!(status, 400 | 404 | 405 | 406 | 415 | 500..),
            None => {
                matches!(failure.kind(), FailureKind::RpcError | FailureKind::MalformedBody)
                    || self.was_harmed_by_probe(failure)
            }
        }
    }
}

/// The step at which a first attempt failed.
enum Refused {
    Probe(Failure),
    /// `lasting` is false if the probe before it met what may be a passing fault.
    Initialize {
        failure: Failure,
        lasting: bool,
    },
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
