//! Where background calls are kept by an engine that has no store.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use crate::base::sync::lock;
use crate::ports::{RecordKey, RecordLock, RecordStore};

#[derive(Default)]
pub(super) struct Memory {
    records: Mutex<HashMap<RecordKey, Vec<u8>>>,
    /// Background calls have one lock between them.
    turn: Arc<async_lock::Mutex<()>>,
}

impl RecordStore for Memory {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.records).get(key).cloned())
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        lock(&self.records).insert(key.clone(), bytes.to_vec());
        Ok(())
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.records).remove(key))
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        Ok(lock(&self.records).keys().filter(|key| key.kind() == kind).cloned().collect())
    }

    fn lock(&self, _: &RecordKey) -> io::Result<RecordLock> {
        Ok(RecordLock::new(self.turn.lock_arc_blocking()))
    }
}
