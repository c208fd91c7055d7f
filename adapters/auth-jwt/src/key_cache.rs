//! An issuer's keys, kept up to date by one background task.
//!
//! Only that task talks to the issuer, so concurrent requests share a fetch, and a caller who hangs
//! up cancels none.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use pegboard_core::ports::{HttpClient, Runtime, within};

use crate::fetch::{FetchError, Fetcher};
use crate::key::Key;
use crate::lock;

/// How often the keys are fetched, which is how soon a withdrawn one stops working.
const REFRESH: Duration = Duration::from_secs(60);
/// The pause after a failure, and the least time between fetches that tokens cause.
const COOLDOWN: Duration = Duration::from_secs(5);
/// How long keys are used while the issuer can't be asked whether they still hold.
const MAX_AGE: Duration = Duration::from_secs(3600);
/// How long a request waits for a fetch. It is under the endpoint's own deadline.
const WAIT: Duration = Duration::from_secs(3);

/// Clones share the keys. The task ends with the last one.
#[derive(Clone)]
pub(crate) struct KeyCache {
    state: Arc<Mutex<State>>,
    runtime: Arc<dyn Runtime>,
}

#[derive(Default)]
struct State {
    keys: Arc<[Key]>,
    fetched_at: Duration,
    /// Why the last fetch failed, if it did.
    outage: Option<String>,
    /// When a token last caused a fetch.
    demanded_at: Option<Duration>,
    /// Cuts the task's pause short. It is `None` during a fetch.
    wake: Option<oneshot::Sender<()>>,
    /// Dropped when the fetch ends, which wakes the requests that wait for it.
    waiting: Vec<oneshot::Sender<()>>,
}

impl KeyCache {
    pub(crate) fn start(
        issuer: &str,
        http: &Arc<dyn HttpClient>,
        runtime: &Arc<dyn Runtime>,
    ) -> Self {
        let state = Arc::default();
        let fetcher = Fetcher::new(issuer, Arc::clone(http), Arc::clone(runtime));
        runtime.spawn(keep_fresh(Arc::downgrade(&state), fetcher, Arc::clone(runtime)).boxed());
        Self { state, runtime: Arc::clone(runtime) }
    }

    /// The keys that may be used now.
    pub(crate) fn current(&self) -> Arc<[Key]> {
        let state = lock(&self.state);
        if self.runtime.now().saturating_sub(state.fetched_at) < MAX_AGE {
            Arc::clone(&state.keys)
        } else {
            Arc::default()
        }
    }

    /// The newest keys that can be had, for a token that fits none of the current ones.
    pub(crate) async fn refreshed(&self) -> io::Result<Arc<[Key]>> {
        let fetch = lock(&self.state).demand_fetch(self.runtime.now());
        if let Some(fetch) = fetch
            && within(&*self.runtime, WAIT, fetch).await.is_none()
        {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the issuer is slow to answer"));
        }
        let state = lock(&self.state);
        match &state.outage {
            Some(cause) => Err(io::Error::other(cause.clone())),
            None => Ok(Arc::clone(&state.keys)),
        }
    }
}

impl State {
    /// Joins the fetch that is under way, or starts one. `None` if there is nothing to wait for.
    fn demand_fetch(&mut self, now: Duration) -> Option<oneshot::Receiver<()>> {
        // The task is trying again by itself, and no request should hang with it.
        if self.outage.is_some() {
            return None;
        }
        if self.wake.is_some() {
            if self.demanded_at.is_some_and(|then| now.saturating_sub(then) < COOLDOWN) {
                return None;
            }
            self.demanded_at = Some(now);
            self.wake = None;
        }
        let (waiter, fetch) = oneshot::channel();
        self.waiting.push(waiter);
        Some(fetch)
    }

    /// Takes the outcome of a fetch, and gives the pause before the next.
    fn record(
        &mut self,
        outcome: Result<Vec<Key>, FetchError>,
        issuer: &str,
        now: Duration,
    ) -> Duration {
        self.waiting.clear();
        match outcome {
            Ok(keys) => {
                if self.outage.take().is_some() {
                    tracing::warn!("the issuer `{issuer}` gives its keys again");
                }
                if keys.is_empty() {
                    tracing::warn!("{}", no_usable_key(issuer));
                }
                self.keys = keys.into();
                self.fetched_at = now;
                REFRESH
            }
            Err(error) => {
                let cause = format!("can't get the keys of the issuer `{issuer}`: {error}");
                if self.outage.is_none() {
                    tracing::warn!("{cause}");
                }
                self.outage = Some(cause);
                COOLDOWN
            }
        }
    }
}

pub(crate) fn no_usable_key(issuer: &str) -> String {
    format!("the issuer `{issuer}` has no signing key for RS*, PS*, ES256, ES384 or EdDSA")
}

async fn keep_fresh(state: Weak<Mutex<State>>, mut fetcher: Fetcher, runtime: Arc<dyn Runtime>) {
    loop {
        let outcome = fetcher.fetch().await;
        let (wake, woken) = oneshot::channel();
        let pause = {
            let Some(state) = state.upgrade() else { return };
            let mut state = lock(&state);
            state.wake = Some(wake);
            state.record(outcome, &fetcher.issuer, runtime.now())
        };
        // Dropping `wake` ends this, and so does dropping the cache.
        within(&*runtime, pause, woken).await;
        let Some(state) = state.upgrade() else { return };
        lock(&state).wake = None;
    }
}
