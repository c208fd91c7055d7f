//! What all servers of one engine share, whatever its config.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::{Receiver, Sender};
use async_lock::Semaphore;

use super::Setup;
use super::cache_store::CacheStore;
use super::pin::PinStore;
use super::schedule::Schedule;
use crate::base::sync::lock;
use crate::client::Ports;
use crate::model::{Changes, HostRoots, ServerChange};
use crate::ports::{Runtime, within};

/// A server that takes longer to start gives up its place to the next, and goes on starting.
const SLOW_START: Duration = Duration::from_secs(3);

pub(super) struct Environment {
    /// Only its adapters. The servers, policy and limits are in each roster.
    pub(super) setup: Setup,
    pub(super) cache: Option<CacheStore>,
    pub(super) pins: Arc<PinStore>,
    /// Has an item when a list has come that differs from its pin.
    unreviewed: (Sender<()>, Receiver<()>),
    pub(super) schedule: Arc<Schedule>,
    pub(super) roots: Arc<HostRoots>,
    pub(super) changes: Arc<Changes<ServerChange>>,
    /// Grows with each new list of tools.
    generation: AtomicU64,
    start_places: Mutex<Arc<Semaphore>>,
}

impl Environment {
    pub(super) fn new(setup: Setup, starts: usize) -> Self {
        Self {
            cache: setup.store.clone().map(|store| CacheStore::new(store, &setup)),
            pins: Arc::new(PinStore::new(&setup)),
            unreviewed: async_channel::bounded(1),
            setup,
            schedule: Arc::default(),
            roots: Arc::default(),
            changes: Arc::default(),
            generation: AtomicU64::new(0),
            start_places: Mutex::new(places(starts)),
        }
    }

    pub(super) fn runtime(&self) -> &dyn Runtime {
        &*self.setup.runtime
    }

    pub(super) fn client_ports(&self, gives_roots: bool) -> Ports {
        Ports {
            runtime: Arc::clone(&self.setup.runtime),
            http: self.setup.http.clone(),
            launcher: self.setup.launcher.clone(),
            sandboxer: self.setup.sandboxer.clone(),
            interaction: self.setup.interaction.clone(),
            observer: self.setup.observer.clone(),
            relays: self.setup.is_gateway,
            gives_roots,
            roots: (self.setup.is_gateway && gives_roots).then(|| Arc::clone(&self.roots)),
            follows_code: self.setup.follows_code,
        }
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(super) fn note_new_list(&self) {
        self.generation.fetch_add(1, Ordering::AcqRel);
    }

    pub(super) fn note_unreviewed(&self) {
        self.unreviewed.0.try_send(()).ok();
    }

    pub(super) fn unreviewed_lists(&self) -> Receiver<()> {
        self.unreviewed.1.clone()
    }

    pub(super) fn limit_starts(&self, starts: usize) {
        *lock(&self.start_places) = places(starts);
    }

    /// Runs `work`, which starts a process, when fewer than `limits.starts` others are starting.
    pub(super) async fn start_in_turn<F: Future>(&self, work: F) -> F::Output {
        let places = Arc::clone(&lock(&self.start_places));
        let place = places.acquire().await;
        let mut work = pin!(work);
        if let Some(output) = within(self.runtime(), SLOW_START, &mut work).await {
            return output;
        }
        drop(place);
        work.await
    }
}

fn places(starts: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(starts.max(1)))
}
