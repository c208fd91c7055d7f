//! Served tasks in the record store, within their limits.
//!
//! A task has one small record, which changes under a lock. Its result and its request are *data*:
//! written once, under a key that has their size, so that a list of keys adds up to the bytes in use.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use super::id::{TaskId, owner};
use super::memory::StoreOrMemory;
use super::record::{Ending, Record};
use crate::base::json::to_raw;
use crate::base::limits::Limits;
use crate::base::text::unix_millis;
use crate::model::Caller;
use crate::ports::{RecordKey, RecordStore, Runtime, blocking, within};

const TASK: &str = "served-task";
/// A caller other than the owner may use this part of each limit.
const SHARES: u64 = 4;
/// How long a step waits for the store, so that a caller hears of a fault within five seconds.
const STORE_WAIT: Duration = Duration::from_secs(3);
/// The same for data, which may be large.
const DATA_WAIT: Duration = Duration::from_secs(30);
/// How many expired records one request removes.
const PRUNED_BY_A_REQUEST: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Data {
    /// The request, for a replica that takes the task over.
    Call,
    Result,
}

impl Data {
    const KINDS: [&str; 2] = [Self::Call.kind(), Self::Result.kind()];

    const fn kind(self) -> &'static str {
        match self {
            Self::Call => "served-task-call",
            Self::Result => "served-task-result",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error("the server has its limit of {limit} {what}")]
    Full { limit: u64, what: &'static str },
    #[error("you have your share of the server's {limit} {what}")]
    OverShare { limit: u64, what: &'static str },
    /// Its cause may name the store, so no caller is told that.
    #[error("the server can't use its store just now")]
    Fault(#[from] io::Error),
}

/// One of the two limits.
#[derive(Clone, Copy)]
struct Quota {
    kinds: &'static [&'static str],
    limit: u64,
    what: &'static str,
}

/// Clones share it.
#[derive(Clone)]
pub(super) struct TaskStore {
    runtime: Arc<dyn Runtime>,
    store: Arc<dyn RecordStore>,
    tasks: Quota,
    bytes: Quota,
}

impl TaskStore {
    pub(super) fn new(
        runtime: Arc<dyn Runtime>,
        store: Option<Arc<dyn RecordStore>>,
        limits: &Limits,
    ) -> Self {
        Self {
            runtime,
            store: Arc::new(StoreOrMemory::new(store)),
            tasks: Quota {
                kinds: &[TASK],
                limit: limits.tasks as u64,
                what: "tasks (limits.tasks)",
            },
            bytes: Quota {
                kinds: &Data::KINDS,
                limit: limits.task_bytes as u64,
                what: "bytes for tasks (limits.task_bytes)",
            },
        }
    }

    pub(super) fn now(&self) -> u64 {
        unix_millis(self.runtime.wall_time())
    }

    pub(super) async fn create(
        &self,
        id: &TaskId,
        record: &Record,
        caller: &Caller,
    ) -> Result<(), StoreError> {
        let key = record_key(id);
        let record = to_raw(record);
        let caller = caller.clone();
        self.run(STORE_WAIT, move |this| this.add(&key, record.get(), &caller, this.tasks)).await
    }

    /// `None` if it is unknown or has expired.
    pub(super) async fn read(&self, id: &TaskId) -> Result<Option<Record>, StoreError> {
        let id = id.clone();
        self.run(STORE_WAIT, move |this| Ok(this.get(&id)?)).await
    }

    /// Changes the record, and gives what it has become, with what `change` returns.
    pub(super) async fn update<T: Send + 'static>(
        &self,
        id: &TaskId,
        change: impl FnOnce(&mut Record, u64) -> T + Send + 'static,
    ) -> Result<Option<(Record, T)>, StoreError> {
        let id = id.clone();
        self.run(STORE_WAIT, move |this| {
            let _lock = this.store.lock(&id.lock_key(TASK))?;
            let Some(mut record) = this.get(&id)? else { return Ok(None) };
            let returned = change(&mut record, this.now());
            this.store.put(&record_key(&id), to_raw(&record).get().as_bytes())?;
            Ok(Some((record, returned)))
        })
        .await
    }

    /// Gives the size under which it is found again.
    pub(super) async fn put_data(
        &self,
        id: &TaskId,
        data: Data,
        text: Arc<str>,
        caller: &Caller,
    ) -> Result<u64, StoreError> {
        let bytes = text.len() as u64;
        let key = id.key(data.kind(), bytes);
        let caller = caller.clone();
        self.run(DATA_WAIT, move |this| this.add(&key, &text, &caller, this.bytes)).await?;
        Ok(bytes)
    }

    pub(super) async fn data(
        &self,
        id: &TaskId,
        data: Data,
        bytes: u64,
    ) -> Result<Option<String>, StoreError> {
        let key = id.key(data.kind(), bytes);
        let stored = self.run(DATA_WAIT, move |this| Ok(this.store.get(&key)?)).await?;
        Ok(stored.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// Removes data that does no harm if it stays until it expires.
    pub(super) async fn discard_data(&self, id: &TaskId, data: Data, bytes: u64) {
        let key = id.key(data.kind(), bytes);
        self.run(STORE_WAIT, move |this| Ok(this.store.take(&key)?)).await.ok();
    }

    /// The ids that may be those of `caller`, the oldest first.
    pub(super) async fn ids_of(&self, caller: &Caller) -> Result<Vec<TaskId>, StoreError> {
        let all = self.run(STORE_WAIT, |this| Ok(this.unexpired(&[TASK], 0)?)).await?;
        let owner = owner(caller);
        Ok(all.into_iter().map(|(id, _)| id).filter(|id| id.may_belong_to(&owner)).collect())
    }

    /// Removes all that has expired.
    pub(super) async fn prune(&self) -> Result<(), StoreError> {
        self.run(DATA_WAIT, |this| {
            this.unexpired(&Data::KINDS, usize::MAX)?;
            this.unexpired(&[TASK], usize::MAX)?;
            Ok(())
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        wait: Duration,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let this = self.clone();
        let runtime = &*self.runtime;
        let outcome = within(runtime, wait, blocking(runtime, move || work(&this))).await;
        let too_slow = || io::Error::new(ErrorKind::TimedOut, "it took too long to answer");
        outcome.unwrap_or_else(|| Err(too_slow().into()))
    }
}

/// These block.
impl TaskStore {
    fn get(&self, id: &TaskId) -> io::Result<Option<Record>> {
        if id.expires_at() <= self.now() {
            return Ok(None);
        }
        Ok(self.store.get(&record_key(id))?.and_then(|bytes| Record::read(&bytes)))
    }

    fn add(
        &self,
        key: &RecordKey,
        text: &str,
        caller: &Caller,
        quota: Quota,
    ) -> Result<(), StoreError> {
        self.make_room(key, caller, quota)?;
        self.store.put(key, text.as_bytes())?;
        // Others may have added theirs meanwhile.
        let room = self.make_room(key, caller, quota);
        if room.is_err() {
            self.store.take(key)?;
        }
        room
    }

    /// Fails unless `key` fits in `quota`. The caller's collected tasks give way, the oldest first.
    fn make_room(&self, key: &RecordKey, caller: &Caller, quota: Quota) -> Result<(), StoreError> {
        let Quota { kinds, limit, what } = quota;
        let (own_id, amount) = TaskId::of(key);
        let owner = owner(caller);
        let mut others = self.unexpired(kinds, PRUNED_BY_A_REQUEST)?;
        others.retain(|(_, other)| other != key);
        let amount_of = |key: &RecordKey| TaskId::of(key).1;
        let mut total =
            others.iter().fold(amount, |sum, (_, key)| sum.saturating_add(amount_of(key)));
        others.retain(|(id, _)| id.may_belong_to(&owner));
        let mut theirs =
            others.iter().fold(amount, |sum, (_, key)| sum.saturating_add(amount_of(key)));

        let share = if caller.is_owner() { limit } else { limit.div_ceil(SHARES) };
        // Nothing gives way to what can never fit.
        let mut candidates = others.iter().filter(|(id, _)| *id != own_id && amount <= share);
        while total > limit || theirs > share {
            let Some((id, key)) = candidates.next() else {
                return Err(if total > limit {
                    StoreError::Full { limit, what }
                } else {
                    StoreError::OverShare { limit, what }
                });
            };
            if self.remove_if_collected(id, &owner)? {
                self.store.take(key)?;
                total -= amount_of(key);
                theirs -= amount_of(key);
            }
        }
        Ok(())
    }

    /// Whether the task is gone by now.
    fn remove_if_collected(&self, id: &TaskId, owner: &str) -> io::Result<bool> {
        let Some(record) = self.get(id)? else { return Ok(true) };
        if !record.is_collected || record.owner != owner {
            return Ok(false);
        }
        let _lock = self.store.lock(&id.lock_key(TASK))?;
        self.store.take(&record_key(id))?;
        if let Some(Ending::Result { bytes, .. }) = record.ending {
            self.store.take(&id.key(Data::Result.kind(), bytes))?;
        }
        Ok(true)
    }

    /// The keys that have not expired, the oldest first. Up to `most` of the others are removed.
    fn unexpired(&self, kinds: &[&str], mut most: usize) -> io::Result<Vec<(TaskId, RecordKey)>> {
        let now = self.now();
        let mut found = Vec::new();
        for kind in kinds {
            for key in self.store.list(kind)? {
                let (id, _) = TaskId::of(&key);
                if id.expires_at() > now {
                    found.push((id, key));
                } else if most > 0 {
                    most -= 1;
                    // A store that is read-only can still be listed.
                    self.store.take(&key).ok();
                }
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }
}

/// A key's number is what it counts for in its quota, which for a record is one task.
fn record_key(id: &TaskId) -> RecordKey {
    id.key(TASK, 1)
}
