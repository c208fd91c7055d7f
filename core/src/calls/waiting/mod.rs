//! The table of calls that wait for an answer: in the store where they can be, and else in memory.

mod rounds;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

pub(crate) use rounds::Found;

use super::{Job, OpenQuestion};
use crate::base::json::to_raw;
use crate::base::sync::lock;
use crate::base::text::{from_unix_millis, millis, unix_millis};
use crate::model::{Caller, Error};
use crate::ports::{RecordKey, RecordStore, Task, blocking, random_id};
use crate::roster::Registry;

const KIND: &str = "pending";
const FORMAT: u32 = 1;
/// That of a request which a session holds open. A version that knows no sessions would send it again.
const HELD_FORMAT: u32 = 2;
/// That of a call which has become a task. A version that knows no tasks would send it again.
const TASK_FORMAT: u32 = 3;
/// Starts the id of a request that is only in memory, so that a later process can say why it is gone.
const IN_MEMORY: &str = "live-";
/// One of several callers may fill this fraction of the table.
const SHARES: usize = 4;
/// How long a gateway lets a legacy server's request stay open. Meanwhile that server's other
/// questions can't be told from this call's.
const PARKED_AT_GATEWAY: Duration = Duration::from_secs(600);

/// All that is needed to judge a person's answer. The job itself is read only when the id is spent.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ticket {
    format: u32,
    /// Without it a stored request can be resumed, but not listed, since its key is a hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// Milliseconds since the Unix epoch.
    expires_at: u64,
    /// That of the server's entry.
    pub(crate) fingerprint: String,
    pub(crate) has_begun: bool,
    #[serde(rename = "stop")]
    pub(crate) open: OpenQuestion,
}

impl Ticket {
    pub(crate) fn expires_at(&self) -> SystemTime {
        from_unix_millis(self.expires_at).unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

#[derive(Serialize, Deserialize)]
struct Record<T, J> {
    ticket: T,
    job: J,
}

struct Entry {
    job: Job,
    /// A gateway's calls have none, since their callers are shown the question.
    ticket: Option<Arc<Ticket>>,
    caller: Caller,
    _expiry: Task,
}

/// Gets a record from the store, or takes it.
type Fetch = fn(&dyn RecordStore, &RecordKey) -> io::Result<Option<Vec<u8>>>;

type Table = Mutex<HashMap<String, Entry>>;

#[derive(Clone)]
pub(crate) struct Waiting {
    registry: Arc<Registry>,
    in_memory: Arc<Table>,
    /// Ends the id of each gateway's call in memory, and so tells ours from another replica's.
    replica: Arc<OnceLock<String>>,
}

/// Gives up a waiting call when it is dropped, which cancels a parked request.
pub(crate) struct CancelGuard {
    table: Weak<Table>,
    id: String,
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        if let Some(table) = self.table.upgrade() {
            // The entry is dropped after the lock is released.
            let _entry = lock(&table).remove(&self.id);
        }
    }
}

pub(crate) fn is_stored(id: &str) -> bool {
    !id.starts_with(IN_MEMORY)
}

impl Waiting {
    pub(super) fn new(registry: Arc<Registry>) -> Self {
        Self { registry, in_memory: Arc::default(), replica: Arc::default() }
    }

    /// Puts `job` aside until a person answers `open`, and gives its id.
    pub(crate) async fn suspend(
        &self,
        job: Job,
        open: OpenQuestion,
        fingerprint: String,
    ) -> Result<(String, Arc<Ticket>), Error> {
        let runtime = self.registry.runtime();
        let limits = Arc::clone(&self.registry.roster().servers.limits);
        let now = unix_millis(runtime.wall_time());
        let id = random_id(runtime)?;
        let ticket = Arc::new(Ticket {
            format: format_for(&job),
            id: Some(id.clone()),
            expires_at: now.saturating_add(millis(limits.pending_timeout)),
            fingerprint,
            has_begun: job.round.is_some(),
            open,
        });
        let store = match &self.registry.adapters().store {
            Some(store) if !job.is_tied_here() => Arc::clone(store),
            _ => {
                let id = self.keep(
                    job,
                    Some(Arc::clone(&ticket)),
                    &Caller::owner(),
                    limits.pending_timeout,
                )?;
                return Ok((id, ticket));
            }
        };
        let key = key(&id);
        let record = to_raw(&Record { ticket: &*ticket, job });
        let save = move || {
            if unexpired(&*store, now)?.len() >= limits.pending {
                return Err(too_many(limits.pending));
            }
            Ok(store.put(&key, record.get().as_bytes())?)
        };
        blocking(runtime, save).await?;
        Ok((id, ticket))
    }

    /// Keeps `job` in memory while a gateway's `caller` answers, and gives its id.
    pub(crate) fn hold(&self, job: Job, caller: &Caller) -> Result<String, Error> {
        let mut lifetime = self.registry.roster().servers.limits.pending_timeout;
        if job.is_parked() {
            lifetime = lifetime.min(PARKED_AT_GATEWAY);
        }
        self.keep(job, None, caller, lifetime)
    }

    /// Keeps `job` in memory for a later command, and gives its id.
    pub(crate) fn set_aside(&self, mut job: Job, caller: &Caller) -> Result<String, Error> {
        if let Some(round) = &mut job.round {
            round.set_aside();
        }
        self.keep(job, None, caller, self.registry.roster().servers.limits.pending_timeout)
    }

    fn keep(
        &self,
        job: Job,
        ticket: Option<Arc<Ticket>>,
        caller: &Caller,
        lifetime: Duration,
    ) -> Result<String, Error> {
        let runtime = self.registry.runtime();
        let limit = self.registry.roster().servers.limits.pending;
        let random = random_id(runtime)?;
        let mut id = format!("{IN_MEMORY}{random}");
        if self.registry.adapters().is_gateway {
            id.push_str(self.replica.get_or_init(|| format!("-{random:.12}")));
        }
        let mut table = lock(&self.in_memory);
        let theirs = table.values().filter(|entry| entry.caller.identity() == caller.identity());
        check_room(limit, table.len(), caller, theirs.count())?;
        let timer = runtime.sleep(lifetime);
        let weak_table = Arc::downgrade(&self.in_memory);
        let expired_id = id.clone();
        let expiry = Task::spawn(runtime, async move {
            timer.await;
            drop(CancelGuard { table: weak_table, id: expired_id });
        });
        table.insert(id.clone(), Entry { job, ticket, caller: caller.clone(), _expiry: expiry });
        Ok(id)
    }

    pub(crate) fn cancel_guard(&self, id: &str) -> CancelGuard {
        CancelGuard { table: Arc::downgrade(&self.in_memory), id: id.to_owned() }
    }

    /// The requests that wait for a person, with their ids.
    pub(crate) async fn tickets(&self) -> Result<Vec<(String, Arc<Ticket>)>, Error> {
        let mut tickets = Vec::new();
        for (id, entry) in lock(&self.in_memory).iter() {
            if let Some(ticket) = &entry.ticket {
                tickets.push((id.clone(), Arc::clone(ticket)));
            }
        }
        let Some(store) = self.registry.adapters().store.clone() else { return Ok(tickets) };
        let runtime = self.registry.runtime();
        let now = unix_millis(runtime.wall_time());
        for ticket in blocking(runtime, move || unexpired(&*store, now)).await? {
            if let Some(id) = ticket.id.clone() {
                tickets.push((id, Arc::new(ticket)));
            }
        }
        Ok(tickets)
    }

    /// Looks, and doesn't spend the id.
    pub(crate) async fn ticket(&self, id: &str) -> Result<Arc<Ticket>, Error> {
        if !is_stored(id) {
            return lock(&self.in_memory)
                .get(id)
                .and_then(|entry| entry.ticket.clone())
                .ok_or_else(|| gone(id));
        }
        let record = self.read::<IgnoredAny>(id, |store, key| store.get(key)).await?;
        Ok(Arc::new(record.ticket))
    }

    /// Spends the id. Of callers that race, one gets the job.
    pub(crate) async fn take(&self, id: &str) -> Result<Job, Error> {
        if !is_stored(id) {
            return lock(&self.in_memory).remove(id).map(|entry| entry.job).ok_or_else(|| gone(id));
        }
        Ok(self.read(id, |store, key| store.take(key)).await?.job)
    }

    /// Cancels the calls that servers hold open.
    pub(super) fn cancel_parked(&self) {
        lock(&self.in_memory).retain(|_, entry| !entry.job.is_parked());
    }

    async fn read<J: DeserializeOwned>(
        &self,
        id: &str,
        fetch: Fetch,
    ) -> Result<Record<Ticket, J>, Error> {
        let runtime = self.registry.runtime();
        let store = self.registry.adapters().store.clone().ok_or_else(|| gone(id))?;
        let key = key(id);
        let bytes =
            blocking(runtime, move || fetch(&*store, &key)).await?.ok_or_else(|| gone(id))?;
        match serde_json::from_slice::<Record<Ticket, J>>(&bytes) {
            Ok(record) if record.ticket.expires_at() <= runtime.wall_time() => {
                Err(Error::NotPending { reason: "it has expired. Make the call again." })
            }
            Ok(record) if matches!(record.ticket.format, FORMAT | HELD_FORMAT | TASK_FORMAT) => {
                Ok(record)
            }
            _ => Err(Error::NotPending {
                reason: "its record is damaged, or from a later version of Pegboard.",
            }),
        }
    }
}

fn format_for(job: &Job) -> u32 {
    if job.task().is_some() {
        TASK_FORMAT
    } else if job.is_parked() {
        HELD_FORMAT
    } else {
        FORMAT
    }
}

fn key(id: &str) -> RecordKey {
    RecordKey::new(KIND, [id])
}

/// Fails if `waiting` calls fill `limit`, or the `theirs` among them fill the share of `caller`.
pub(super) fn check_room(
    limit: usize,
    waiting: usize,
    caller: &Caller,
    theirs: usize,
) -> Result<(), Error> {
    if waiting >= limit {
        return Err(too_many(limit));
    }
    let share = limit.div_ceil(SHARES);
    if theirs >= share && !caller.is_owner() {
        let what = "this caller's share of the calls that wait for an answer";
        return Err(Error::Limit { what, setting: "pending", limit: share });
    }
    Ok(())
}

fn too_many(limit: usize) -> Error {
    Error::Limit { what: "the number of pending requests", setting: "pending", limit }
}

fn gone(id: &str) -> Error {
    let reason = if is_stored(id) {
        "it is unknown, used or expired."
    } else {
        "it is used or expired, or its process has ended. A question from a server older than 2026-07-28, or from a local server's task, can't outlive the process."
    };
    Error::NotPending { reason }
}

/// Removes the records that have expired, since they hold arguments, and gives the tickets of the rest.
fn unexpired(store: &dyn RecordStore, now: u64) -> io::Result<Vec<Ticket>> {
    let mut left = Vec::new();
    for key in store.list(KIND)? {
        let Some(bytes) = store.get(&key)? else { continue };
        let Ok(record) = serde_json::from_slice::<Record<Ticket, IgnoredAny>>(&bytes) else {
            continue;
        };
        if record.ticket.expires_at <= now {
            store.take(&key)?;
        } else {
            left.push(record.ticket);
        }
    }
    Ok(left)
}
