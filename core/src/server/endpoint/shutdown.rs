//! Ending an endpoint's work: no new requests, and then none at all.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_lock::{RwLock, RwLockReadGuardArc};
use futures::future::{Either, select};

use super::Endpoint;
use crate::base::sync::Latch;
use crate::ports::within;
use crate::server::inbound::Outcome;
use crate::wire::RpcError;

/// A cancelled request ends when it is next polled. This is for one that nobody polls.
const CANCEL_WAIT: Duration = Duration::from_secs(2);

/// A shutdown waits for whoever holds one.
pub(super) type RunningGuard = RwLockReadGuardArc<()>;

/// Clones share it.
#[derive(Clone)]
pub(super) struct Shutdown {
    closing: Latch,
    cancelling: Latch,
    /// Each running request holds this for reading.
    running: Arc<RwLock<()>>,
}

impl Shutdown {
    pub(super) fn new() -> Self {
        Self { closing: Latch::new(), cancelling: Latch::new(), running: Arc::default() }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.closing.is_set()
    }

    /// Completes once the shutdown has begun.
    pub(super) async fn wait(&self) {
        self.closing.wait().await;
    }

    /// Completes once what is still running is to be cancelled.
    pub(super) async fn wait_for_cancelling(&self) {
        self.cancelling.wait().await;
    }

    /// For work that outlasts its request. `None` if it is too late to begin any.
    pub(super) fn enter(&self) -> Option<RunningGuard> {
        self.running.try_read_arc()
    }

    /// Runs a request's `work`, which a shutdown waits for or cancels.
    pub(super) async fn run(&self, work: impl Future<Output = Outcome>) -> Outcome {
        let Some(_running) = self.running.try_read() else {
            return Err(error("The server is shutting down. Nothing ran."));
        };
        match select(pin!(work), pin!(self.cancelling.wait())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(error("The server is shutting down. This may have run.")),
        }
    }
}

fn error(message: &str) -> RpcError {
    RpcError::new(RpcError::INTERNAL_ERROR, message)
}

impl Endpoint {
    /// Refuses new requests, and ends the streams that would never end. Calls in flight go on.
    pub fn close(&self) {
        self.0.shutdown.closing.set();
    }

    /// [Closes](Self::close) the endpoint, and waits until no request or task is running.
    ///
    /// Waiting for the connections is not enough, since a call from before 2026-07-28 goes on after
    /// its caller has hung up. Dropping the future only ends the wait.
    pub async fn drain(&self) {
        self.close();
        drop(self.0.shutdown.running.write().await);
    }

    /// [Closes](Self::close) the endpoint, and cancels the requests that are still running. Call it
    /// before a gateway's `shutdown`, so that its servers are told.
    pub async fn cancel_all(&self) {
        self.0.shutdown.cancelling.set();
        within(&*self.0.runtime, CANCEL_WAIT, self.drain()).await;
    }
}
