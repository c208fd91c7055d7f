//! One server, seen as if it spoke 2026-07-28.
//!
//! This is the only place on the client side that knows there are older revisions. From the bottom:
//! a binding moves messages, a `Link` routes them, an `Exchange` is one request in flight, the
//! handshake makes a link a `Connection`, and the [`Client`] keeps a connection alive and decides
//! what may be sent again.

mod abandoned;
mod address;
mod bindings;
mod connection;
mod context;
mod discover;
mod envelope;
mod exchange;
mod handshake;
mod link;
mod paging;
mod relayed_failure;
mod remote;
mod request_headers;
mod resend;
mod round;
mod send;
#[cfg(feature = "gateway")]
mod subscription;
mod watch;

use std::sync::{Arc, Mutex};

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};

pub(crate) use address::Address;
pub(crate) use connection::{Connection, Era};
pub(crate) use context::{Context, Ports, Settings};
pub use discover::{DiscoverOutcome, discover_outcome};
use discover::{no_shared_version, offered_versions};
pub use envelope::{ClientIdentity, envelope};
#[cfg(feature = "gateway")]
pub(crate) use exchange::Relay;
use handshake::Handshake;
pub(crate) use paging::{List, Pages};
#[cfg(feature = "gateway")]
pub(crate) use relayed_failure::RelayedFailure;
pub use remote::{Remote, SpecError};
pub use request_headers::request_headers;
pub(crate) use resend::CHALLENGES;
pub(crate) use round::Round;
pub(crate) use send::{Call, Step};

use crate::base::sync::lock;
use crate::model::{Failure, Phase};
use crate::ports::{Auth, ServerState, Task, within};

const SETTLING: std::time::Duration = std::time::Duration::from_secs(25);

type Started = Result<Arc<Connection>, Failure>;

/// Starts its server on first use, and again after it has gone.
pub(crate) struct Client {
    pub(crate) context: Arc<Context>,
    endpoint: Address,
    era: Arc<Mutex<Option<Era>>>,
    start: Mutex<Option<Start>>,
    #[cfg(feature = "gateway")]
    subscriptions: subscription::Subscriptions,
}

/// The latest start. All who need a connection while it runs share it, and its outcome.
struct Start {
    outcome: Shared<oneshot::Receiver<Started>>,
    /// A task of its own, so that the start goes on when the caller that caused it gives up.
    _task: Task,
}

impl Client {
    pub(crate) fn new(context: Context, endpoint: Address) -> Self {
        let expects_sse = matches!(&endpoint, Address::Http(remote) if remote.expects_sse);
        Self {
            context: Arc::new(context),
            endpoint,
            era: Arc::new(Mutex::new(expects_sse.then_some(Era::LegacySse))),
            start: Mutex::default(),
            #[cfg(feature = "gateway")]
            subscriptions: Mutex::default(),
        }
    }

    pub(crate) fn era(&self) -> Option<Era> {
        *lock(&self.era)
    }

    pub(crate) fn expect_era(&self, era: Option<Era>) {
        *lock(&self.era) = era;
    }

    pub(crate) fn is_http(&self) -> bool {
        matches!(self.endpoint, Address::Http(_))
    }

    pub(crate) fn auth(&self) -> Option<&dyn Auth> {
        match &self.endpoint {
            Address::Http(remote) => remote.auth.as_deref(),
            _ => None,
        }
    }

    /// The connection that the latest start made, even if it has ended since.
    pub(crate) fn latest(&self) -> Option<Arc<Connection>> {
        lock(&self.start).as_ref()?.outcome.clone().now_or_never()?.ok()?.ok()
    }

    /// The connection, if the server is running now.
    pub(crate) fn running(&self) -> Option<Arc<Connection>> {
        self.latest().filter(|connection| connection.is_usable())
    }

    /// One attempt to get a connection. [`Self::connect`] also meets challenges.
    async fn connection(&self) -> Started {
        let _busy = self.context.busy();
        let outcome = {
            let mut latest = lock(&self.start);
            let serves = |start: &Start| match start.outcome.clone().now_or_never() {
                None => true,
                Some(_) if self.context.is_ourselves() => true,
                Some(outcome) => matches!(outcome, Ok(Ok(connection)) if connection.is_usable()),
            };
            let start = latest.take().filter(serves).unwrap_or_else(|| self.begin_start());
            latest.insert(start).outcome.clone()
        };
        outcome.await.unwrap_or_else(|oneshot::Canceled| {
            Err(self.context.blame(Phase::Start, Failure::transport("Pegboard is shutting down")))
        })
    }

    fn begin_start(&self) -> Start {
        let (context, endpoint, era) =
            (Arc::clone(&self.context), self.endpoint.clone(), Arc::clone(&self.era));
        let (done, outcome) = oneshot::channel();
        let start = async move {
            let known = *lock(&era);
            context.report(ServerState::Starting, None);
            let started =
                match (Handshake { context: &context, endpoint: &endpoint }).run(known).await {
                    Ok(connection) if connection.is_ourselves => {
                        context.skip_as_ourselves();
                        connection.link.board.transport.close().await;
                        Err(context.blame(
                            Phase::Start,
                            Failure::transport(
                                "it is Pegboard with this same config, so it is skipped",
                            ),
                        ))
                    }
                    Ok(mut connection) => {
                        tracing::debug!("{} speaks {}", context.label, connection.version);
                        *lock(&era) = connection.era;
                        context.invalidate_lists();
                        connection.watch_lists().await;
                        Ok(Arc::new(connection))
                    }
                    Err(failure) => Err(context.blame(Phase::Start, failure)),
                };
            match &started {
                Ok(_) => context.report(ServerState::Running, None),
                Err(_) if context.is_ourselves() => context.report(ServerState::Disabled, None),
                Err(failure) => context.report(ServerState::Failed, Some(failure)),
            }
            done.send(started).ok();
        };
        Start { outcome: outcome.shared(), _task: Task::spawn(self.context.runtime(), start) }
    }

    /// Ends the server in good order. The next request starts it again.
    pub(crate) async fn stop(&self) {
        self.stop_if(|| true).await;
        if let Some(auth) = self.auth() {
            within(self.context.runtime(), SETTLING, auth.settle()).await;
        }
    }

    #[cfg(feature = "gateway")]
    pub(crate) async fn stop_if_idle(&self) {
        let limit = self.context.limits().idle_timeout;
        if !limit.is_zero() && self.running().is_some() {
            self.stop_if(|| self.context.idle_for() >= limit).await;
        }
    }

    /// The decision is made under the lock that a request takes to get the connection.
    async fn stop_if(&self, is_due: impl FnOnce() -> bool) {
        let closed = {
            let mut start = lock(&self.start);
            is_due().then(|| (self.context.close_transports(), start.take().is_some()))
        };
        if let Some((closed, was_started)) = closed {
            if was_started {
                self.context.report(ServerState::Stopped, None);
            }
            closed.await;
        }
    }
}
