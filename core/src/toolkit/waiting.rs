//! Where pending requests wait: in the store, or in memory if they can't be stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Setup;
use super::job::{Job, Stop};
use crate::base::json::to_raw;
use crate::base::sync::lock;
use crate::base::text::unix_millis;
use crate::model::Error;
use crate::ports::{RecordKey, RecordStore, Runtime, Task, blocking, random_id};

const KIND: &str = "pending";
const FORMAT: u32 = 1;
/// Starts the id of a request that is only in memory, so that a later process can say why it is gone.
const IN_MEMORY: &str = "live-";

/// All that is needed to judge an answer. The job itself is read only when the id is spent.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ticket {
    format: u32,
    /// Milliseconds since the Unix epoch.
    expires_at: u64,
    /// That of the server's entry.
    pub(super) fingerprint: String,
    pub(super) has_begun: bool,
    pub(super) stop: Stop,
}

#[derive(Serialize, Deserialize)]
struct Record<T, J> {
    ticket: T,
    job: J,
}

struct Held {
    ticket: Arc<Ticket>,
    job: Job,
    _expiry: Task,
}

pub(super) struct Waiting {
    runtime: Arc<dyn Runtime>,
    store: Option<Arc<dyn RecordStore>>,
    held: Arc<Mutex<HashMap<String, Held>>>,
    most: usize,
    lifetime: Duration,
}

impl Ticket {
    pub(super) fn expires_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
            .checked_add(Duration::from_millis(self.expires_at))
            .unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

pub(super) fn is_stored(id: &str) -> bool {
    !id.starts_with(IN_MEMORY)
}

impl Waiting {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            runtime: Arc::clone(&setup.runtime),
            store: setup.store.clone(),
            held: Arc::default(),
            most: setup.limits.pending,
            lifetime: setup.limits.pending_timeout,
        }
    }

    pub(super) async fn add(
        &self,
        job: Job,
        stop: Stop,
        fingerprint: String,
    ) -> Result<(String, Arc<Ticket>), Error> {
        let now = unix_millis(self.runtime.wall_time());
        let expires_at =
            now.saturating_add(self.lifetime.as_millis().try_into().unwrap_or(u64::MAX));
        let ticket = Arc::new(Ticket {
            format: FORMAT,
            expires_at,
            fingerprint,
            has_begun: job.round.is_some(),
            stop,
        });
        let (id, most) = (random_id(&*self.runtime)?, self.most);
        let too_many = move || Error::Limit {
            what: "the number of pending requests",
            setting: "pending",
            limit: most,
        };
        if let Some(store) = self.store.clone().filter(|_| !is_parked(&job)) {
            let (key, record) = (key(&id), to_raw(&Record { ticket: &*ticket, job }));
            let save = move || {
                if prune(&*store, now)? >= most {
                    return Err(too_many());
                }
                Ok(store.put(&key, record.get().as_bytes())?)
            };
            return blocking(&*self.runtime, save).await.map(|()| (id, ticket));
        }
        let mut held = lock(&self.held);
        if held.len() >= most {
            return Err(too_many());
        }
        let id = format!("{IN_MEMORY}{id}");
        let (table, expired, timer) =
            (Arc::downgrade(&self.held), id.clone(), self.runtime.sleep(self.lifetime));
        let expiry = Task::spawn(&*self.runtime, async move {
            timer.await;
            drop(table.upgrade().and_then(|table| lock(&table).remove(&expired)));
        });
        held.insert(id.clone(), Held { ticket: Arc::clone(&ticket), job, _expiry: expiry });
        Ok((id, ticket))
    }

    pub(super) async fn peek(&self, id: &str) -> Result<Arc<Ticket>, Error> {
        if !is_stored(id) {
            return lock(&self.held)
                .get(id)
                .map(|held| Arc::clone(&held.ticket))
                .ok_or_else(|| gone(id));
        }
        let record = self.read::<serde::de::IgnoredAny>(id, |store, key| store.get(key)).await?;
        Ok(Arc::new(record.ticket))
    }

    /// Spends the id. Of callers that race, one gets the job.
    pub(super) async fn take(&self, id: &str) -> Result<Job, Error> {
        if !is_stored(id) {
            return lock(&self.held).remove(id).map(|held| held.job).ok_or_else(|| gone(id));
        }
        Ok(self.read(id, |store, key| store.take(key)).await?.job)
    }

    /// Cancels the calls that servers hold open.
    pub(super) fn drop_parked(&self) {
        lock(&self.held).retain(|_, held| !is_parked(&held.job));
    }

    async fn read<J: serde::de::DeserializeOwned>(
        &self,
        id: &str,
        fetch: impl FnOnce(&dyn RecordStore, &RecordKey) -> std::io::Result<Option<Vec<u8>>>
        + Send
        + 'static,
    ) -> Result<Record<Ticket, J>, Error> {
        let (store, key) = (self.store.clone().ok_or_else(|| gone(id))?, key(id));
        let bytes = blocking(&*self.runtime, move || fetch(&*store, &key))
            .await?
            .ok_or_else(|| gone(id))?;
        match serde_json::from_slice::<Record<Ticket, J>>(&bytes) {
            Ok(record) if record.ticket.expires_at() <= self.runtime.wall_time() => {
                Err(Error::NotPending { reason: "it has expired. Make the call again." })
            }
            Ok(record) if record.ticket.format == FORMAT => Ok(record),
            _ => Err(Error::NotPending {
                reason: "its record is damaged, or from a later version of Pegboard.",
            }),
        }
    }
}

fn is_parked(job: &Job) -> bool {
    job.round.as_ref().is_some_and(|round| round.is_parked())
}

fn key(id: &str) -> RecordKey {
    RecordKey::new(KIND, [id])
}

fn gone(id: &str) -> Error {
    let reason = if is_stored(id) {
        "it is unknown, used or expired."
    } else {
        "it is used or expired, or its process has ended. A question from a server older than 2026-07-28 can't outlive the process."
    };
    Error::NotPending { reason }
}

/// Removes the records that have expired, since they hold arguments, and counts the rest.
fn prune(store: &dyn RecordStore, now: u64) -> std::io::Result<usize> {
    let mut left = 0;
    for key in store.list(KIND)? {
        let record = store.get(&key)?.and_then(|bytes| {
            serde_json::from_slice::<Record<Ticket, serde::de::IgnoredAny>>(&bytes).ok()
        });
        match record {
            Some(record) if record.ticket.expires_at <= now => drop(store.take(&key)?),
            Some(_) => left += 1,
            None => {}
        }
    }
    Ok(left)
}
