//! Records in a map.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use pegboard_core::ports::{Count, Counters, RecordKey, RecordLock, RecordStore};

use crate::lock;

/// Records that last as long as the process.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Shared>);

#[derive(Default)]
struct Shared {
    records: Mutex<HashMap<RecordKey, Vec<u8>>>,
    counters: Mutex<Counters>,
    locked: Mutex<HashSet<RecordKey>>,
    unlocked: Condvar,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl RecordStore for MemoryStore {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.0.records).get(key).cloned())
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        lock(&self.0.records).insert(key.clone(), bytes.to_vec());
        Ok(())
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.0.records).remove(key))
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        Ok(lock(&self.0.records).keys().filter(|key| key.kind() == kind).cloned().collect())
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        let free = self.0.unlocked.wait_while(lock(&self.0.locked), |locked| locked.contains(key));
        free.unwrap_or_else(PoisonError::into_inner).insert(key.clone());
        Ok(RecordLock::new(HeldLock { shared: Arc::clone(&self.0), key: key.clone() }))
    }

    fn increment(&self, key: &RecordKey, window: Duration, now: SystemTime) -> io::Result<Count> {
        Ok(lock(&self.0.counters).increment(key, window, now))
    }
}

/// Leaves out the records, which may be tokens.
impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

struct HeldLock {
    shared: Arc<Shared>,
    key: RecordKey,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        lock(&self.shared.locked).remove(&self.key);
        self.shared.unlocked.notify_all();
    }
}
