//! Small records that outlive the process.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use super::Counter;
use crate::base::text::digest;

/// Keyed bytes, shared by tasks and processes. Its methods may block: core calls them off the
/// async threads.
///
/// ```
/// use std::collections::HashMap;
/// use std::io;
/// use std::sync::{Arc, Mutex};
/// use pegboard_core::ports::{RecordKey, RecordLock, RecordStore};
///
/// #[derive(Default)]
/// struct InMemory {
///     records: Mutex<HashMap<RecordKey, Vec<u8>>>,
///     locks: Mutex<HashMap<RecordKey, Arc<async_lock::Mutex<()>>>>,
/// }
///
/// impl RecordStore for InMemory {
///     fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
///         Ok(self.records.lock().unwrap().get(key).cloned())
///     }
///
///     fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
///         self.records.lock().unwrap().insert(key.clone(), bytes.to_vec());
///         Ok(())
///     }
///
///     fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
///         Ok(self.records.lock().unwrap().remove(key))
///     }
///
///     fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
///         let records = self.records.lock().unwrap();
///         Ok(records.keys().filter(|key| key.kind() == kind).cloned().collect())
///     }
///
///     fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
///         let lock = Arc::clone(self.locks.lock().unwrap().entry(key.clone()).or_default());
///         Ok(RecordLock::new(futures::executor::block_on(lock.lock_arc())))
///     }
/// }
///
/// let store = InMemory::default();
/// let key = RecordKey::new("note", ["first"]);
/// store.put(&key, b"hello")?;
/// assert_eq!(store.take(&key)?.unwrap(), b"hello");
/// assert_eq!(store.get(&key)?, None);
/// # Ok::<(), io::Error>(())
/// ```
pub trait RecordStore: Send + Sync + 'static {
    /// The record, if there is one.
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>>;

    /// Replaces the record. A reader sees the old bytes or the new ones, never a mix.
    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()>;

    /// Removes the record and returns it. Of callers that race, exactly one gets it.
    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>>;

    /// The keys of every record of one kind, in any order.
    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>>;

    /// Waits for the lock on `key`. It is advisory: it blocks only other calls of `lock`.
    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock>;

    /// Adds one to the count at `key`. A count starts again `window` after its first addition. Of
    /// callers that race, each gets another number.
    ///
    /// A store with a clock of its own may use that instead of `now`. It may keep counts apart from
    /// records, and should forget those that have ended. The default keeps each as a record, for good.
    fn increment(&self, key: &RecordKey, window: Duration, now: SystemTime) -> io::Result<Count> {
        let _lock = self.lock(key)?;
        let mut counter = Counter::from_bytes(&self.get(key)?.unwrap_or_default());
        let count = counter.add(window, now);
        self.put(key, &counter.to_bytes())?;
        Ok(count)
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: RecordStore + ?Sized> RecordStore for Arc<T> {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        (**self).get(key)
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        (**self).put(key, bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        (**self).take(key)
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        (**self).list(kind)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        (**self).lock(key)
    }

    fn increment(&self, key: &RecordKey, window: Duration, now: SystemTime) -> io::Result<Count> {
        (**self).increment(key, window, now)
    }
}

/// Whether a store's disk is full or can't be written, so that trying again won't help.
pub(crate) fn is_disk_fault(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::ReadOnlyFilesystem
            | ErrorKind::PermissionDenied
            | ErrorKind::StorageFull
            | ErrorKind::QuotaExceeded
            | ErrorKind::FileTooLarge
            // A file is where a folder should be.
            | ErrorKind::NotADirectory
            | ErrorKind::AlreadyExists
    )
}

/// What [`RecordStore::increment`] has counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// The additions in this window, with the latest.
    pub total: u64,
    /// How long until the count starts again.
    pub resets_in: Duration,
}

impl Count {
    /// `total` additions, in a window that has `resets_in` left.
    pub fn new(total: u64, resets_in: Duration) -> Self {
        Self { total, resets_in }
    }
}

/// Names a record. Both parts are safe as file names on any platform.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RecordKey {
    kind: String,
    id: String,
}

impl RecordKey {
    /// The key of the record that `identity` describes. Only its hash is kept, so it may be secret.
    ///
    /// `kind` is a word such as `catalogue`; all but its lowercase ASCII letters become `-`.
    pub fn new<P: AsRef<[u8]>>(kind: &str, identity: impl IntoIterator<Item = P>) -> Self {
        Self { kind: safe_kind(kind), id: digest(identity) }
    }

    /// Rebuilds a key from its [`kind`](Self::kind) and [`id`](Self::id). `None` if
    /// [`new`](Self::new) could not have made them.
    pub fn from_parts(kind: &str, id: &str) -> Option<Self> {
        let is_digest =
            id.len() == 64 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if !is_digest || safe_kind(kind) != kind {
            return None;
        }
        Some(Self { kind: kind.to_owned(), id: id.to_owned() })
    }

    /// The kind of record.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Which record of that kind: 64 hex digits.
    pub fn id(&self) -> &str {
        &self.id
    }
}

fn safe_kind(kind: &str) -> String {
    kind.replace(|c: char| !c.is_ascii_lowercase(), "-")
}

/// Holds a record's lock until it is dropped.
#[must_use]
pub struct RecordLock {
    _guard: Box<dyn Send>,
}

impl RecordLock {
    /// A lock that is released by dropping `guard`.
    pub fn new(guard: impl Send + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

impl fmt::Debug for RecordLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordLock").finish_non_exhaustive()
    }
}
