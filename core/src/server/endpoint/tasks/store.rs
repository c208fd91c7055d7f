//! Served tasks in the record store, within their limits.
//!
//! A task has one small record, which changes under a lock. Its result and its request are *data*:
//! written once, under a key that has their size, so that a list of keys adds up to the bytes in use.
//! An empty record marks a task as collected, so a list of keys also says which tasks may give way.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use super::id::{TaskId, owner};
use super::record::Record;
use crate::base::json::to_raw;
use crate::base::limits::Limits;
use crate::base::text::unix_millis;
use crate::model::Caller;
use crate::ports::{RecordKey, RecordStore, Runtime, StoreOrMemory, blocking, within};

const TASK: &str = "served-task";
const COLLECTED: &str = "served-task-collected";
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
            store: Arc::new(StoreOrMemory::new(store, "a task")),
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

    /// Lets the task give way to a new one. If this fails, it only stays until it expires.
    pub(super) async fn mark_collected(&self, id: &TaskId) {
        let key = collected_key(id);
        let mark = move |this: &Self| {
            if this.store.get(&key)?.is_none() {
                this.store.put(&key, b"")?;
            }
            Ok(())
        };
        self.run(STORE_WAIT, mark).await.ok();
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
            this.unexpired(&[TASK, COLLECTED], usize::MAX)?;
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

    /// Fails unless `key` fits in the caller's share of `quota`, and in the whole of it.
    fn make_room(&self, key: &RecordKey, caller: &Caller, quota: Quota) -> Result<(), StoreError> {
        let Quota { kinds, limit, what } = quota;
        let mut others = self.unexpired(kinds, PRUNED_BY_A_REQUEST)?;
        others.retain(|(_, other)| other != key);
        if !caller.is_owner() {
            let owner = owner(caller);
            let mut theirs = others.clone();
            theirs.retain(|(id, _)| id.may_belong_to(&owner));
            let Some(removed) = self.fit(key, &theirs, limit.div_ceil(SHARES))? else {
                return Err(StoreError::OverShare { limit, what });
            };
            others.retain(|(id, _)| !removed.contains(id));
        }
        match self.fit(key, &others, limit)? {
            Some(_) => Ok(()),
            None => Err(StoreError::Full { limit, what }),
        }
    }

    /// Removes collected tasks, the oldest first, until `key` and `others` are within `limit`. It
    /// gives those tasks. `None`, and nothing is removed, if all of them would not be enough.
    fn fit(
        &self,
        key: &RecordKey,
        others: &[(TaskId, RecordKey)],
        limit: u64,
    ) -> io::Result<Option<HashSet<TaskId>>> {
        let amount_of = |key: &RecordKey| TaskId::of(key).1;
        let used =
            others.iter().fold(amount_of(key), |sum, (_, key)| sum.saturating_add(amount_of(key)));
        let mut excess = used.saturating_sub(limit);
        if excess == 0 {
            return Ok(Some(HashSet::new()));
        }
        let marks = self.unexpired(&[COLLECTED], PRUNED_BY_A_REQUEST)?;
        let collected: HashSet<_> = marks.into_iter().map(|(id, _)| id).collect();
        let mut giving_way = Vec::new();
        for (id, key) in others {
            if excess > 0 && collected.contains(id) {
                excess = excess.saturating_sub(amount_of(key));
                giving_way.push((id, key));
            }
        }
        if excess > 0 {
            return Ok(None);
        }
        for (id, key) in &giving_way {
            self.remove(id, key)?;
        }
        Ok(Some(giving_way.into_iter().map(|(id, _)| id.clone()).collect()))
    }

    /// Removes a task, and `key`, which is one of its own.
    fn remove(&self, id: &TaskId, key: &RecordKey) -> io::Result<()> {
        let _lock = self.store.lock(&id.lock_key(TASK))?;
        let record = self.store.take(&record_key(id))?.and_then(|bytes| Record::read(&bytes));
        if let Some(bytes) = record.and_then(|record| record.ending?.result_bytes()) {
            self.store.take(&id.key(Data::Result.kind(), bytes))?;
        }
        self.store.take(key)?;
        self.store.take(&collected_key(id))?;
        Ok(())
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

fn collected_key(id: &TaskId) -> RecordKey {
    id.key(COLLECTED, 0)
}
