//! The records of waiting calls, which every process with the same store can go on with.
//!
//! A record is written once, under an id that is never used again. The id says when it expires and
//! whose it is, so a list of keys is enough to count records and to prune them. Nothing is locked.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::waiting::check_room;
use crate::base::text::{digest, from_unix_millis, millis, unix_millis};
use crate::model::{Caller, Error};
use crate::ports::{self, RecordKey, RecordStore, Runtime, blocking, random_id, within};
use crate::roster::Registry;

/// A call whose caller has been asked something.
pub(super) const ROUND: &str = "round";
/// A call that waits for `approve`.
pub(super) const APPROVAL: &str = "approval";
/// Marks the [`APPROVAL`] of the same id as given.
pub(super) const APPROVED: &str = "approved";
/// Says that a request is about to spend a record. See [`super::spend`].
pub(super) const CLAIM: &str = "claim";
/// The contents of a record whose key says everything.
pub(super) const MARK: &[u8] = br#"{"format":1}"#;

/// How long a request waits for the store, so that its caller hears of a fault within five seconds.
const STORE_WAIT: Duration = Duration::from_secs(3);
/// How long it waits for a step that it can do without.
pub(super) const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// How many expired records one request removes.
const PRUNED_BY_A_REQUEST: usize = 4;
/// How long a claim outlasts its record, since the clocks of replicas differ.
const CLOCK_MARGIN: Duration = Duration::from_secs(600);

/// 40 hex digits: 12 of the expiry, 8 that stand for the caller, 8 for the call, and 12 random ones.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SharedId(String);

impl SharedId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (text.len() == 40 && is_hex).then(|| Self(text.to_owned()))
    }

    pub(super) fn of(key: &RecordKey) -> Self {
        Self(key.id()[..40].to_owned())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn expires_at(&self) -> SystemTime {
        let millis = u64::from_str_radix(&self.0[..12], 16).ok();
        millis.and_then(from_unix_millis).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub(super) fn key(&self, kind: &str) -> RecordKey {
        self.key_ending(kind, "")
    }

    /// One of several keys for this id. `ending` is in hex, and its first 24 digits count.
    pub(super) fn key_ending(&self, kind: &str, ending: &str) -> RecordKey {
        let id = format!("{}{ending:0<24.24}", self.0);
        RecordKey::from_parts(kind, &id).unwrap_or_else(|| RecordKey::new(kind, [id]))
    }

    /// Whether it may be for the call with this digest. Only its record can say that it is.
    pub(super) fn may_be_for(&self, call: &str) -> bool {
        call.starts_with(&self.0[20..28])
    }

    fn has_same_caller_as(&self, other: &Self) -> bool {
        self.0[12..20] == other.0[12..20]
    }
}

#[derive(Clone)]
pub(super) struct SharedRecords {
    pub(super) runtime: Arc<dyn Runtime>,
    store: Arc<dyn RecordStore>,
}

impl SharedRecords {
    /// `None` without a store.
    pub(super) fn new(registry: &Registry) -> Option<Self> {
        let adapters = registry.adapters();
        Some(Self { runtime: Arc::clone(&adapters.runtime), store: adapters.store.clone()? })
    }

    /// `call` is a digest, of which the id shows a part.
    pub(super) fn new_id(
        &self,
        caller: &Caller,
        call: &str,
        lifetime: Duration,
    ) -> io::Result<SharedId> {
        let now = unix_millis(self.runtime.wall_time());
        let expiry = now.saturating_add(millis(lifetime)).min(0xffff_ffff_ffff);
        let caller = digest([caller.identity()]);
        let random = random_id(&*self.runtime)?;
        Ok(SharedId(format!("{expiry:012x}{caller:.8}{call:0<8.8}{random:.12}")))
    }

    /// Fails if `work` takes longer than a caller should wait.
    pub(super) async fn promptly<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        within(&*self.runtime, STORE_WAIT, work).await.unwrap_or_else(|| Err(too_slow().into()))
    }

    /// Saves a record, unless its kind is at `limit`, or `caller` at their share of that.
    pub(super) async fn add(
        &self,
        kind: &'static str,
        id: &SharedId,
        record: &[u8],
        caller: &Caller,
        limit: usize,
    ) -> Result<(), Error> {
        let check = |mut others: Vec<SharedId>| {
            others.retain(|other| other != id);
            let theirs = others.iter().filter(|other| other.has_same_caller_as(id)).count();
            check_room(limit, others.len(), caller, theirs)
        };
        check(self.prune(kind, PRUNED_BY_A_REQUEST).await?)?;
        self.put(id.key(kind), record).await?;
        // Others may have added theirs meanwhile.
        if let Err(no_room) = check(self.ids(kind).await?) {
            self.take(id.key(kind)).await?;
            return Err(no_room);
        }
        Ok(())
    }

    /// The record, unless it has expired.
    pub(super) async fn read(&self, kind: &str, id: &SharedId) -> io::Result<Option<Vec<u8>>> {
        if self.has_expired(id) {
            return Ok(None);
        }
        let key = id.key(kind);
        self.run(move |store| store.get(&key)).await
    }

    /// The ids of the records that have not expired, the oldest first.
    pub(super) async fn ids(&self, kind: &'static str) -> io::Result<Vec<SharedId>> {
        self.prune(kind, 0).await
    }

    /// Removes all records that have expired, since some hold a call's arguments.
    pub(super) async fn prune_all(&self) -> io::Result<()> {
        for kind in [ROUND, APPROVAL, APPROVED, CLAIM] {
            self.prune(kind, usize::MAX).await?;
        }
        Ok(())
    }

    /// Removes up to `most` expired records, and gives the ids of those that have not expired.
    async fn prune(&self, kind: &'static str, mut most: usize) -> io::Result<Vec<SharedId>> {
        let margin = if kind == CLAIM { CLOCK_MARGIN } else { Duration::ZERO };
        let mut ids = Vec::new();
        for key in self.keys(kind).await? {
            let id = SharedId::of(&key);
            if self.runtime.wall_time() < id.expires_at() + margin {
                ids.push(id);
            } else if most > 0 {
                most -= 1;
                // A store that is read-only can still be listed.
                self.take(key).await.ok();
            }
        }
        ids.sort();
        Ok(ids)
    }

    pub(super) fn has_expired(&self, id: &SharedId) -> bool {
        id.expires_at() <= self.runtime.wall_time()
    }

    pub(super) async fn keys(&self, kind: &'static str) -> io::Result<Vec<RecordKey>> {
        self.run(move |store| store.list(kind)).await
    }

    pub(super) async fn put(&self, key: RecordKey, bytes: &[u8]) -> io::Result<()> {
        let bytes = bytes.to_vec();
        self.run(move |store| store.put(&key, &bytes)).await
    }

    pub(super) async fn take(&self, key: RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.run(move |store| store.take(&key)).await
    }

    /// Removes a record that does no harm if it stays until it expires.
    pub(super) async fn discard(&self, key: RecordKey) {
        within(&*self.runtime, BRIEF_WAIT, self.take(key)).await;
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn RecordStore) -> T + Send + 'static,
    ) -> T {
        let store = Arc::clone(&self.store);
        blocking(&*self.runtime, move || work(&*store)).await
    }
}

pub(super) fn too_slow() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it took too long to answer")
}

/// Whether `error` is that of a disk which is full or can't be written, so that trying again won't help.
pub(crate) fn is_disk_fault(error: &Error) -> bool {
    matches!(error, Error::Store(cause) if ports::is_disk_fault(cause))
}
