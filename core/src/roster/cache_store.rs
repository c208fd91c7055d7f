//! The record store, for what can be fetched again. A gateway's callers don't wait for one that hangs.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::Setup;
use crate::base::sync::lock;
use crate::ports::{RecordKey, RecordStore, Runtime, blocking, within};

/// How long a gateway waits to read or write a cached record.
pub(super) const GATEWAY_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct CacheStore {
    store: Arc<dyn RecordStore>,
    runtime: Arc<dyn Runtime>,
    is_gateway: bool,
    /// Alive while an operation that we stopped waiting for still runs. No other begins meanwhile.
    overdue: Arc<Mutex<Weak<()>>>,
}

impl CacheStore {
    pub(super) fn new(store: Arc<dyn RecordStore>, setup: &Setup) -> Self {
        Self {
            store,
            runtime: Arc::clone(&setup.runtime),
            is_gateway: setup.is_gateway,
            overdue: Arc::default(),
        }
    }

    pub(crate) async fn get(&self, key: RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.run(move |store| store.get(&key)).await
    }

    /// What `decode` makes of the record. It also runs off the async threads.
    pub(super) async fn get_decoded<T: Send + 'static>(
        &self,
        key: RecordKey,
        decode: impl FnOnce(Vec<u8>) -> Option<T> + Send + 'static,
    ) -> io::Result<Option<T>> {
        if !self.is_gateway {
            // A command may read a thousand, and each change of thread costs as much as a read.
            return self.run(move |store| Ok(store.get(&key)?.and_then(decode))).await;
        }
        // Decoding a long list must not count as the store's delay.
        let Some(bytes) = self.get(key).await? else { return Ok(None) };
        Ok(blocking(&*self.runtime, move || decode(bytes)).await)
    }

    pub(crate) async fn put(&self, key: RecordKey, bytes: Vec<u8>) -> io::Result<()> {
        self.run(move |store| store.put(&key, &bytes)).await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn RecordStore) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let too_slow = || io::Error::new(ErrorKind::TimedOut, "the store takes too long to answer");
        if lock(&self.overdue).strong_count() > 0 {
            return Err(too_slow());
        }
        let store = Arc::clone(&self.store);
        let running = Arc::new(());
        let still_running = Arc::downgrade(&running);
        let work = blocking(&*self.runtime, move || {
            let _running = running;
            work(&*store)
        });
        if !self.is_gateway {
            return work.await;
        }
        within(&*self.runtime, GATEWAY_WAIT, work).await.unwrap_or_else(|| {
            *lock(&self.overdue) = still_running;
            Err(too_slow())
        })
    }
}
