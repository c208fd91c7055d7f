//! Records in memory, where there is no store, or one on a disk that can't be written.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, Once};

use super::{RecordKey, RecordLock, RecordStore, is_disk_fault};
use crate::base::sync::lock;

/// A record stays where it was first written, so other replicas never read one that is out of date.
pub(crate) struct StoreOrMemory {
    store: Option<Arc<dyn RecordStore>>,
    records: Mutex<HashMap<RecordKey, Vec<u8>>>,
    /// One for all keys, since each is held only to change one record.
    lock: Arc<async_lock::Mutex<()>>,
    /// What its warning calls a record, such as "a task".
    what: &'static str,
    warning: Once,
    is_strict: bool,
}

impl StoreOrMemory {
    pub(crate) fn new(store: Option<Arc<dyn RecordStore>>, what: &'static str) -> Self {
        Self {
            store,
            records: Mutex::default(),
            lock: Arc::default(),
            what,
            warning: Once::new(),
            is_strict: false,
        }
    }

    /// Makes it an error, and not an absent record, if we may not read the store.
    pub(crate) fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// What `step` gives. `None` if there is no store, or its disk is at fault.
    fn in_store<T>(
        &self,
        step: impl FnOnce(&dyn RecordStore) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        match self.store.as_deref().map(step) {
            Some(Err(error)) if is_disk_fault(&error) => Ok(None),
            outcome => outcome.transpose(),
        }
    }
}

impl RecordStore for StoreOrMemory {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        if let Some(bytes) = lock(&self.records).get(key) {
            return Ok(Some(bytes.clone()));
        }
        let Some(store) = &self.store else { return Ok(None) };
        match store.get(key) {
            Err(error) if self.is_strict && error.kind() == ErrorKind::PermissionDenied => {
                Err(error)
            }
            Err(error) if is_disk_fault(&error) => Ok(None),
            outcome => outcome,
        }
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        let is_in_memory = lock(&self.records).contains_key(key);
        if !is_in_memory && let Some(store) = &self.store {
            match store.put(key, bytes) {
                Err(error) if is_disk_fault(&error) && self.get(key)?.is_none() => {
                    self.warning.call_once(|| {
                        tracing::warn!(
                            "{} is kept in memory, and not in the store: {error}",
                            self.what
                        );
                    });
                }
                outcome => return outcome,
            }
        }
        lock(&self.records).insert(key.clone(), bytes.to_vec());
        Ok(())
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        if let Some(bytes) = lock(&self.records).remove(key) {
            return Ok(Some(bytes));
        }
        Ok(self.in_store(|store| store.take(key))?.flatten())
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        let mut keys = self.in_store(|store| store.list(kind))?.unwrap_or_default();
        keys.extend(lock(&self.records).keys().filter(|key| key.kind() == kind).cloned());
        Ok(keys)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        let shared = self.in_store(|store| store.lock(key))?;
        Ok(shared.unwrap_or_else(|| RecordLock::new(self.lock.lock_arc_blocking())))
    }
}
