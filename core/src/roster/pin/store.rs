//! Where an engine's pins are kept.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ports::{RecordKey, RecordStore, Runtime, StoreOrMemory, blocking, within};
use crate::roster::Setup;
use crate::roster::cache_store::{CacheStore, GATEWAY_WAIT};

pub(in crate::roster) struct PinStore {
    records: Arc<dyn RecordStore>,
    reader: CacheStore,
    pub(super) runtime: Arc<dyn Runtime>,
    is_gateway: bool,
    is_down: AtomicBool,
}

impl PinStore {
    pub(in crate::roster) fn new(setup: &Setup) -> Self {
        let records: Arc<dyn RecordStore> =
            Arc::new(StoreOrMemory::new(setup.store.clone(), "a server's pin").strict());
        Self {
            reader: CacheStore::new(Arc::clone(&records), setup),
            records,
            runtime: Arc::clone(&setup.runtime),
            is_gateway: setup.is_gateway,
            is_down: AtomicBool::new(false),
        }
    }

    pub(super) async fn get(&self, key: RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.reader.get(key).await
    }

    /// A gateway stops waiting for `write`, which then goes on by itself.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&dyn RecordStore) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let records = Arc::clone(&self.records);
        let writing = blocking(&*self.runtime, move || write(&*records));
        if !self.is_gateway {
            return writing.await;
        }
        let written = within(&*self.runtime, GATEWAY_WAIT, writing).await;
        written.unwrap_or_else(|| Err(ErrorKind::TimedOut.into()))
    }

    /// A gateway warns once of an outage, however many servers it affects. A listing has its problems.
    pub(super) fn note<T>(&self, outcome: &io::Result<T>) {
        let was_down = self.is_down.swap(outcome.is_err(), Ordering::Relaxed);
        if let Err(error) = outcome
            && !was_down
            && self.is_gateway
        {
            tracing::warn!("tools count as changed while their pins can't be read: {error}");
        }
    }
}
