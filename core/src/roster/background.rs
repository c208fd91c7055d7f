//! Renewing a server's lists in the background, while the copies in memory answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};

use super::{Demand, Instance, Need, Pick, Snapshot, TOOLS};
use crate::base::sync::lock;
use crate::client::List;
use crate::model::{Failure, Listed, ToolDefinition};
use crate::ports::{Task, within};

/// How long a slow server holds up a list, once. After that it is announced when it is ready.
const GRACE: Duration = Duration::from_secs(3);
/// How long after a renewal that failed the next one may begin.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// The latest renewal of each list, by the list's method.
#[derive(Default)]
pub(super) struct Renewals(Mutex<HashMap<&'static str, (Renewal, Task)>>);

#[derive(Clone)]
pub(crate) struct Renewal {
    began: Duration,
    pub(super) outcome: Shared<oneshot::Receiver<Result<(), Failure>>>,
}

impl Renewals {
    pub(super) fn cancel(&self) {
        lock(&self.0).clear();
    }

    fn is_running(&self, list: List) -> bool {
        let renewals = lock(&self.0);
        renewals
            .get(list.method)
            .is_some_and(|(renewal, _)| renewal.outcome.clone().now_or_never().is_none())
    }
}

impl Renewal {
    /// Whether a request should make do with this one, rather than begin another.
    fn still_counts(&self, now: Duration) -> bool {
        match self.outcome.clone().now_or_never() {
            None => true,
            Some(Ok(Ok(()))) => false,
            Some(_) => now < self.began + RETRY_AFTER,
        }
    }
}

impl Instance {
    /// One of its lists, without waiting long. `None` if it has no such list, or has yet to give it.
    pub(crate) async fn list_promptly<T: Listed>(
        self: &Arc<Self>,
        pick: Pick<T>,
    ) -> Option<Snapshot<T>> {
        let list = pick(self).list;
        let demand = Demand::of_all(Need::Recent);
        if list.method == List::TOOLS.method {
            return self.copy_promptly(pick, demand).await;
        }
        match self.tools_promptly(demand).await {
            Some(tools) if tools.declares(list.capability) => {
                self.copy_promptly(pick, demand).await
            }
            Some(_) => None,
            None => {
                // The server is still starting, and may turn out to have this list.
                if self.renewals.is_running(List::TOOLS) {
                    pick(self).note_served_stale();
                    self.renew_in_background(pick, demand);
                }
                None
            }
        }
    }

    pub(crate) async fn tools_promptly(
        self: &Arc<Self>,
        demand: Demand,
    ) -> Option<Snapshot<ToolDefinition>> {
        self.copy_promptly(TOOLS, demand).await
    }

    async fn copy_promptly<T: Listed>(
        self: &Arc<Self>,
        pick: Pick<T>,
        demand: Demand,
    ) -> Option<Snapshot<T>> {
        let catalogue = pick(self);
        if let Some(served) = catalogue.without_asking(demand).await {
            if served.failure.is_some() {
                catalogue.note_served_stale();
            }
            return served.snapshot;
        }
        let renewal = self.renew_in_background(pick, demand);
        let runtime = self.client.context.runtime();
        // An old list serves at once, rather than wait for a start.
        let wait = if catalogue.snapshot().is_some() && self.client.running().is_none() {
            Duration::ZERO
        } else {
            (renewal.began + GRACE).saturating_sub(runtime.now())
        };
        if !matches!(within(runtime, wait, renewal.outcome).await, Some(Ok(Ok(())))) {
            catalogue.note_served_stale();
        }
        catalogue.snapshot()
    }

    /// The renewal that is running or has just failed, or else a new one.
    pub(super) fn renew_in_background<T: Listed>(
        self: &Arc<Self>,
        pick: Pick<T>,
        demand: Demand,
    ) -> Renewal {
        let runtime = self.client.context.runtime();
        let method = pick(self).list.method;
        let mut renewals = lock(&self.renewals.0);
        if let Some((renewal, _)) = renewals.get(method)
            && renewal.still_counts(runtime.now())
        {
            return renewal.clone();
        }
        let (done, outcome) = oneshot::channel();
        let server = Arc::clone(self);
        let renew = async move {
            let Some(failure) = server.list(pick, demand).await.failure else {
                done.send(Ok(())).ok();
                return;
            };
            // A gateway has only its log to say this in.
            let context = &server.client.context;
            if context.ports.relays && !context.is_ourselves() {
                tracing::warn!("{failure}");
            }
            done.send(Err(failure)).ok();
        };
        let renewal = Renewal { began: runtime.now(), outcome: outcome.shared() };
        renewals.insert(method, (renewal.clone(), Task::spawn(runtime, renew)));
        renewal
    }
}
