//! One server, seen as if it spoke 2026-07-28.
//!
//! This is the only place on the client side that knows there are older revisions. From the bottom:
//! a binding moves messages, a `Link` routes them, an `Exchange` is one request in flight, the
//! handshake makes a link a `Connection`, and the [`Client`] keeps a connection alive and decides
//! what may be sent again.

mod abandoned;
mod address;
mod bindings;
mod code;
mod connection;
mod context;
mod discover;
mod envelope;
mod exchange;
mod handshake;
mod link;
mod lost_session;
mod outside_notice;
mod paging;
mod relayed_failure;
mod remote;
mod request_headers;
mod resend;
mod room;
mod roots;
mod round;
mod run;
mod send;
mod server_log;
mod session;
mod subscription;
mod tasks;
mod watch;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};

pub(crate) use address::Address;
use code::Code;
pub(crate) use connection::{Connection, Era};
pub(crate) use context::{Busy, Context, Ports, Settings};
pub use discover::{DiscoverOutcome, discover_outcome};
use discover::{no_shared_version, offered_versions};
pub use envelope::{ClientIdentity, envelope};
pub(crate) use exchange::{OnNotice, Relay};
use handshake::Handshake;
pub(crate) use paging::{List, ListHints, Pages};
pub(crate) use relayed_failure::RelayedFailure;
pub use remote::{Remote, SpecError};
pub use request_headers::request_headers;
pub(crate) use resend::CHALLENGES;
pub(crate) use round::Round;
pub(crate) use run::{Ending, Run};
pub(crate) use send::{Call, Step, Timeouts};
pub(crate) use server_log::ServerLog;
pub(crate) use session::{PackedFailure, SessionAccess, WholeList, pack};
pub(crate) use subscription::Subscription;
pub(crate) use tasks::{TaskGuard, TaskHandle};

use crate::base::sync::lock;
use crate::model::{Failure, Phase};
use crate::ports::{Auth, ServerState, Task, within};

/// How long a stop waits for a token refresh, whose new token would otherwise be lost.
const REFRESH_WAIT: Duration = Duration::from_secs(25);

type Started = Result<Arc<Connection>, Failure>;

/// Starts its server on first use, and again after it has gone.
pub(crate) struct Client {
    pub(crate) context: Arc<Context>,
    endpoint: Address,
    era: Arc<Mutex<Option<Era>>>,
    start: Mutex<Option<Start>>,
    stopping_old_code: async_lock::Mutex<()>,
    subscriptions: subscription::Subscriptions,
}

/// The latest start. All who need a connection while it runs share it, and its outcome.
struct Start {
    outcome: Shared<oneshot::Receiver<Started>>,
    /// A task of its own, so that the start goes on when the caller that caused it gives up.
    _task: Task,
}

impl Start {
    /// `None` until it has succeeded.
    fn connection(&self) -> Option<Arc<Connection>> {
        self.outcome.clone().now_or_never()?.ok()?.ok()
    }
}

impl Client {
    pub(crate) fn new(context: Context, endpoint: Address) -> Self {
        let expects_sse = matches!(&endpoint, Address::Http(remote) if remote.expects_sse);
        Self {
            context: Arc::new(context),
            endpoint,
            era: Arc::new(Mutex::new(expects_sse.then_some(Era::LegacySse))),
            start: Mutex::default(),
            stopping_old_code: async_lock::Mutex::new(()),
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

    pub(crate) fn is_process(&self) -> bool {
        matches!(self.endpoint, Address::Stdio(_))
    }

    pub(crate) fn auth(&self) -> Option<&dyn Auth> {
        match &self.endpoint {
            Address::Http(remote) => remote.auth.as_deref(),
            _ => None,
        }
    }

    /// The connection that the latest start made, even if it has ended since.
    pub(crate) fn latest(&self) -> Option<Arc<Connection>> {
        lock(&self.start).as_ref()?.connection()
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
            let start = match latest.take() {
                Some(start) if self.still_counts(&start) => start,
                // Nothing would stop it again.
                _ if self.context.is_retired() => {
                    let failure = Failure::transport("its entry has just changed").explained();
                    return Err(self.context.blame(Phase::Start, failure));
                }
                _ => self.begin_start(),
            };
            latest.insert(start).outcome.clone()
        };
        outcome.await.unwrap_or_else(|oneshot::Canceled| {
            Err(self.context.blame(Phase::Start, Failure::transport("Pegboard is shutting down")))
        })
    }

    /// Whether a request can use `start`, rather than begin another.
    fn still_counts(&self, start: &Start) -> bool {
        match start.outcome.clone().now_or_never() {
            None => true,
            Some(Ok(Ok(connection))) => connection.is_usable(),
            Some(_) => self.context.is_ourselves(),
        }
    }

    fn begin_start(&self) -> Start {
        let context = Arc::clone(&self.context);
        let address = self.endpoint.clone();
        let era = Arc::clone(&self.era);
        let (done, outcome) = oneshot::channel();
        let start = async move {
            context.report(ServerState::Starting, None);
            let started = start_server(&context, &address, &era).await;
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
    pub(crate) async fn stop(&self, ending: Ending) {
        self.stop_if(ending, |_| true).await;
        if let Some(auth) = self.auth() {
            within(self.context.runtime(), REFRESH_WAIT, auth.settle()).await;
        }
    }

    /// Stops the server if nothing has used it for `time`, and says whether that was so.
    pub(crate) async fn stop_if_idle_for(&self, time: Duration) -> bool {
        let is_idle = |_: Option<&Run>| self.context.idle_for().is_some_and(|idle| idle >= time);
        let ending =
            if self.context.is_retired() { Ending::EntryChanged } else { Ending::Idle(time) };
        self.stop_if(ending, is_idle).await
    }

    /// Stops the server if it is idle, and has had no call, read or prompt since it started.
    pub(crate) async fn stop_if_unused(&self) {
        let is_unused = |run: Option<&Run>| {
            self.context.idle_for().is_some() && run.is_some_and(|run| !run.is_used())
        };
        self.stop_if(Ending::StoppedOnRequest, is_unused).await;
    }

    /// Records that a new config has replaced or removed this server.
    pub(crate) fn retire(&self) {
        self.context.retire();
        if let Some(connection) = self.latest() {
            connection.run().end(Ending::EntryChanged);
        }
    }

    async fn stop_if(&self, ending: Ending, is_due: impl FnOnce(Option<&Run>) -> bool) -> bool {
        let (closed, was_started) = {
            // A request takes this lock to get the connection, so none can slip in meanwhile.
            let mut start = lock(&self.start);
            let connection = start.as_ref().and_then(Start::connection);
            let run = connection.as_ref().map(|connection| &**connection.run());
            if !is_due(run) {
                return false;
            }
            if let Some(run) = run {
                run.end(ending);
            }
            (self.context.close_transports(), start.take().is_some())
        };
        if was_started {
            self.context.report(ServerState::Stopped, None);
        }
        closed.await;
        true
    }
}

async fn start_server(
    context: &Arc<Context>,
    address: &Address,
    era: &Mutex<Option<Era>>,
) -> Started {
    let known_era = *lock(era);
    // An edit during the start may have come too late for it, so it must count as a change.
    let code = Code::of(context, address);
    let handshake = Handshake { context, endpoint: address };
    let greeted = match session::join(context).await {
        Some(greeted) => greeted,
        None => {
            handshake.run(known_era).await.map_err(|failure| with_sandbox_advice(failure, address))
        }
    };
    let mut connection = greeted.map_err(|failure| context.blame(Phase::Start, failure))?;
    if connection.is_ourselves {
        context.skip_as_ourselves();
        connection.link.board.transport.close().await;
        let failure = Failure::transport("it is Pegboard with this same config, so it is skipped");
        return Err(context.blame(Phase::Start, failure));
    }
    tracing::debug!("{} speaks {}", context.label, connection.version);
    // A session follows the code of what it runs.
    if !connection.is_in_session() {
        connection.code = code;
    }
    *lock(era) = connection.era;
    context.invalidate_lists();
    if connection.spoken_version().is_modern() {
        connection.watch_lists().await;
    } else if let Some(roots) = context.offered_roots() {
        connection.watch_roots(roots).await;
    }
    Ok(Arc::new(connection))
}

/// The advice is part of the message, so that it also reaches a host, a session's guest and a later search.
fn with_sandbox_advice(failure: Failure, address: &Address) -> Failure {
    if let Address::Stdio(command) = address
        && let Some(sandbox) = &command.sandbox
        && !failure.is_explained()
        && !failure.lacks_program()
    {
        let advice = sandbox.advice(command.get_program(), failure.stderr());
        return failure.advised(&advice);
    }
    failure
}
