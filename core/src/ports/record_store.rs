//! Small records that outlive the process.

use std::sync::Arc;
use std::{fmt, io};

use crate::base::text::digest;

/// Keyed bytes, shared by tasks and processes. Its methods may block: core calls them off the
/// async threads.
pub trait RecordStore: Send + Sync + 'static {
    /// The record, if there is one.
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>>;

    /// Replaces the record. A reader sees the old bytes or the new ones, never a mix.
    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()>;

    /// Removes the record and returns it. Of callers that race, exactly one gets it.
    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>>;

    /// The keys of every record of one kind, in any order.
    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>>;

    /// Waits until no one else holds the lock on `key`. It stops only other calls of `lock`.
    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock>;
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
        Self { kind: kind.replace(|c: char| !c.is_ascii_lowercase(), "-"), id: digest(identity) }
    }

    /// The key whose [`kind`](Self::kind) and [`id`](Self::id) these are, if they can be any key's.
    pub fn from_parts(kind: &str, id: &str) -> Option<Self> {
        let is_digest =
            id.len() == 64 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let key = Self { id: id.to_owned(), ..Self::new(kind, [""; 0]) };
        (is_digest && key.kind == kind).then_some(key)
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
