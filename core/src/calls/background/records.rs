//! Keeping the records of background calls: bounded in number and in size, and each for a time.

use std::io;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Ending, Record};
use crate::base::json::to_raw;
use crate::base::secrets::Secrets;
use crate::base::text::{millis, unix_millis};
use crate::client::Round;
use crate::model::{BackgroundCall, Error, Failure, FailureKind, Phase};
use crate::ports::{RecordKey, RecordStore, StoreOrMemory, blocking, random_id};
use crate::roster::Registry;

const KIND: &str = "background";
const RESULT_KIND: &str = "background-result";
const FORMAT: u32 = 1;
/// A holder has this long to write again, however short `limits.task_timeout` is.
const HELD_FOR_MS: u64 = 60_000;

const UNKNOWN: Error = Error::NotPending {
    reason: "it is unknown, or has expired. `pegboard pending` lists the ids.",
};
const DAMAGED: Error =
    Error::NotPending { reason: "its record is damaged, or from a later version of Pegboard." };

#[derive(Clone)]
pub(crate) struct BackgroundRecords {
    registry: Arc<Registry>,
    store: Arc<dyn RecordStore>,
}

/// The store at one moment, for work that may block.
struct Access<'a> {
    store: &'a dyn RecordStore,
    now: u64,
    /// When a record that is written now expires.
    expires_at: u64,
}

impl BackgroundRecords {
    pub(in crate::calls) fn new(registry: Arc<Registry>) -> Self {
        let store = registry.adapters().store.clone();
        Self {
            store: store.unwrap_or_else(|| Arc::new(StoreOrMemory::new(None, "a task"))),
            registry,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        unix_millis(self.registry.runtime().wall_time())
    }

    /// Records a call that this process is about to hold, and gives its id.
    pub(crate) async fn add(
        &self,
        tool: String,
        server: String,
        fingerprint: String,
    ) -> Result<String, Error> {
        let id = format!("{}{}", BackgroundCall::ID_PREFIX, random_id(self.registry.runtime())?);
        let limit = self.registry.roster().servers.limits.tasks;
        self.change(move |access| {
            if !access.make_room(1, limit, |_| 1)? {
                let what = "the number of background calls that run or wait to be collected";
                return Err(Error::Limit { what, setting: "tasks", limit });
            }
            let mut record = Record {
                format: FORMAT,
                id,
                tool,
                server,
                fingerprint,
                started_at: access.now,
                held_at: Some(access.now),
                ..Record::default()
            };
            access.write(&mut record)?;
            Ok(record.id)
        })
        .await
    }

    pub(crate) async fn read(&self, id: &str) -> Result<Record, Error> {
        let id = id.to_owned();
        self.look(move |access| access.read(&id)).await
    }

    /// Every record, the oldest first. Those that have expired are removed.
    pub(crate) async fn all(&self) -> Result<Vec<Record>, Error> {
        self.look(|access| Ok(access.unexpired()?)).await
    }

    /// Has `edit` change the record, with no other change in between. It is then kept anew.
    pub(crate) async fn edit<T: Send + 'static>(
        &self,
        id: &str,
        edit: impl FnOnce(&mut Record) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let id = id.to_owned();
        self.change(move |access| {
            let mut record = access.read(&id)?;
            let output = edit(&mut record);
            access.write(&mut record)?;
            Ok(output)
        })
        .await
    }

    /// Records that only the server has the call now, as the task in `round`. False if it has ended.
    pub(crate) async fn leave_to_server(&self, id: &str, round: Round) -> Result<bool, Error> {
        let leaving = self.edit(id, |record| {
            if record.ending.is_some() {
                return false;
            }
            record.round = Some(round);
            record.held_at = None;
            true
        });
        leaving.await
    }

    /// Records the call's outcome, unless it has one, and that no one holds it any more.
    ///
    /// # Errors
    /// [`Error::Limit`] if there is no room for the result. The record is then as it was.
    pub(crate) async fn end(
        &self,
        id: &str,
        outcome: &Result<Box<RawValue>, Error>,
    ) -> Result<(), Error> {
        let (id, outcome) = (id.to_owned(), outcome.clone());
        let limit = self.registry.roster().servers.limits.task_bytes;
        self.change(move |access| {
            let mut record = access.read(&id)?;
            if record.ending.is_none() {
                record.is_collected = false;
                record.ending = Some(match &outcome {
                    Ok(result) => {
                        access.put_result(&id, result, limit)?;
                        record.result_bytes = result.get().len();
                        Ending::Result
                    }
                    Err(error) => Ending::of(error),
                });
            }
            record.outage = None;
            record.held_at = None;
            record.round = None;
            record.asking = None;
            Ok(access.write(&mut record)?)
        })
        .await
    }

    /// What came of the call to `server` that has ended in `ending`.
    pub(crate) async fn outcome(
        &self,
        id: &str,
        server: String,
        ending: Ending,
    ) -> Result<Box<RawValue>, Error> {
        let failure = match ending {
            Ending::Result => {
                let key = result_key(id);
                let bytes = self.look(move |access| Ok(access.store.get(&key)?)).await?;
                let text = String::from_utf8(bytes.ok_or(UNKNOWN)?).map_err(|_| DAMAGED)?;
                return RawValue::from_string(text).map_err(|_| DAMAGED);
            }
            Ending::Declined { what, reason } => {
                return Err(Error::Declined { server, what, reason });
            }
            Ending::Failed(failure) => Failure::from(*failure),
            Ending::Cancelled => Failure::new(FailureKind::Cancelled, "it was cancelled"),
        };
        Err(failure.attributed(&server, Phase::Call, &Secrets::default()).into())
    }

    /// A store that can't be written costs only a line in the list, so that is no failure.
    pub(crate) async fn mark_collected(&self, id: &str) {
        self.edit(id, |record| record.is_collected = true).await.ok();
    }

    pub(crate) async fn remove(&self, id: &str) -> Result<(), Error> {
        let id = id.to_owned();
        self.change(move |access| Ok(access.remove(&id)?)).await
    }

    /// One lock serves all records, since a store may keep each lock that it was ever asked for.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Access<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.look(|access| {
            let _turn = access.store.lock(&RecordKey::new(KIND, ["all"]))?;
            work(access)
        })
        .await
    }

    async fn look<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Access<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = Arc::clone(&self.store);
        let now = self.now();
        let kept_for = millis(self.registry.roster().servers.limits.task_timeout);
        let expires_at = now.saturating_add(kept_for);
        blocking(self.registry.runtime(), move || work(&Access { store: &*store, now, expires_at }))
            .await
    }
}

impl Access<'_> {
    fn read(&self, id: &str) -> Result<Record, Error> {
        let bytes = self.store.get(&key(id))?.ok_or(UNKNOWN)?;
        let record = decode(&bytes).ok_or(DAMAGED)?;
        if record.expires_at <= self.now {
            self.remove(id).ok();
            return Err(UNKNOWN);
        }
        Ok(record)
    }

    fn write(&self, record: &mut Record) -> io::Result<()> {
        record.expires_at = self.expires_at;
        if record.held_at.is_some() {
            record.expires_at = record.expires_at.max(self.now.saturating_add(HELD_FOR_MS));
        }
        self.store.put(&key(&record.id), to_raw(record).get().as_bytes())
    }

    /// The result goes first, since nothing but the record leads to it.
    fn remove(&self, id: &str) -> io::Result<()> {
        self.store.take(&result_key(id))?;
        self.store.take(&key(id)).map(drop)
    }

    fn unexpired(&self) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        for key in self.store.list(KIND)? {
            let Some(record) = self.store.get(&key)?.as_deref().and_then(decode) else { continue };
            if self.now < record.expires_at {
                records.push(record);
            } else {
                // A store that is read-only can still be listed.
                self.remove(&record.id).ok();
            }
        }
        records.sort_by(|a, b| (a.started_at, &a.id).cmp(&(b.started_at, &b.id)));
        Ok(records)
    }

    fn put_result(&self, id: &str, result: &RawValue, limit: usize) -> Result<(), Error> {
        let bytes = result.get().as_bytes();
        if !self.make_room(bytes.len(), limit, |record| record.result_bytes)? {
            let what = "the size of the results that wait to be collected";
            return Err(Error::Limit { what, setting: "task_bytes", limit });
        }
        Ok(self.store.put(&result_key(id), bytes)?)
    }

    /// Removes the oldest collected calls, until `wanted` more fits in `limit` beside the `size` of
    /// the rest. If that can't be done it removes none, and gives false.
    fn make_room(
        &self,
        wanted: usize,
        limit: usize,
        size: fn(&Record) -> usize,
    ) -> io::Result<bool> {
        let (collected, needed): (Vec<_>, Vec<_>) =
            self.unexpired()?.into_iter().partition(|record| record.is_collected);
        let needed = needed.iter().map(size).fold(wanted, usize::saturating_add);
        let Some(mut room) = limit.checked_sub(needed) else { return Ok(false) };
        for record in collected.iter().rev() {
            if size(record) > room {
                self.remove(&record.id)?;
            }
            room = room.saturating_sub(size(record));
        }
        Ok(true)
    }
}

fn decode(bytes: &[u8]) -> Option<Record> {
    serde_json::from_slice(bytes).ok().filter(|record: &Record| record.format == FORMAT)
}

fn key(id: &str) -> RecordKey {
    RecordKey::new(KIND, [id])
}

fn result_key(id: &str) -> RecordKey {
    RecordKey::new(RESULT_KIND, [id])
}
