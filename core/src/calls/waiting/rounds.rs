//! A gateway's calls between their rounds. Each round counts once, at whichever replica can go on.
//!
//! A request [finds](Waiting::find) its round first, and [spends](Waiting::spend) it only when it is
//! about to act. So a request that fails in between can be sent again.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Waiting, is_stored};
use crate::base::json::to_raw;
use crate::base::sync::lock;
use crate::calls::shared::{ROUND, SharedId, SharedRecords};
use crate::calls::{Job, Spent, is_disk_fault};
use crate::client::Round;
use crate::model::{Caller, Error};
use crate::roster::Registry;

const FORMAT: u32 = 1;
/// That of a task's round. A version that knows no tasks would send the call again.
const TASK_FORMAT: u32 = 2;
/// A round with larger questions than this stays in memory.
const MAX_RECORD_BYTES: usize = 1 << 20;
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);

/// What [`Job::take_rounds`] took. The caller sends the arguments again, so they aren't here.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<R> {
    format: u32,
    tool: String,
    /// That of the server's entry.
    fingerprint: Option<String>,
    is_approved: bool,
    /// `None` while the call waits for its approval.
    round: Option<R>,
}

/// What became of the round under an id.
pub(crate) enum Found {
    /// A copy of the round, which must be spent before it is acted on.
    Unspent(Job),
    /// The round of a parked request. There can be no copy of that, so its id is spent.
    Spent(Job),
    /// It is in the memory of another replica, or of an earlier process.
    Elsewhere,
    /// It is used or expired.
    Gone,
}

impl Waiting {
    /// Like [`Self::hold`], but in the store where that can be done, so that any replica can go on.
    pub(crate) async fn share(&self, job: Job, caller: &Caller) -> Result<String, Error> {
        let record = encode(&job);
        let records = match SharedRecords::new(&self.registry) {
            Some(records)
                if !job.is_parked() && !job.is_tied_here() && record.len() <= MAX_RECORD_BYTES =>
            {
                records
            }
            _ => return self.hold(job, caller),
        };
        let limits = Arc::clone(&self.registry.roster().servers.limits);
        let id = records.new_id(caller, "", limits.pending_timeout)?;
        match records.promptly(records.add(ROUND, &id, &record, caller, limits.pending)).await {
            Ok(()) => Ok(id.as_str().to_owned()),
            // A call that has reached its server can't just be made again.
            Err(error @ Error::Store(_)) if job.round.is_some() || is_disk_fault(&error) => {
                tracing::warn!("a waiting call can go on only at this replica: {error}");
                self.hold(job, caller)
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn find(&self, id: &str) -> Result<Found, Error> {
        let record = if let Some((records, id)) = self.in_store(id) {
            records.promptly(async { Ok(records.read(ROUND, &id).await?) }).await?
        } else if is_stored(id) || !self.replica.get().is_some_and(|ours| id.ends_with(ours)) {
            return Ok(Found::Elsewhere);
        } else {
            let mut table = lock(&self.in_memory);
            if table.get(id).is_some_and(|entry| entry.job.is_parked()) {
                return Ok(table.remove(id).map_or(Found::Gone, |entry| Found::Spent(entry.job)));
            }
            table.get(id).map(|entry| encode(&entry.job))
        };
        Ok(record.as_deref().and_then(decode).map_or(Found::Gone, Found::Unspent))
    }

    /// Spends the id. Of requests that race, at whichever replicas, all but one get `None`.
    pub(crate) async fn spend(&self, id: &str) -> Result<Option<Spent>, Error> {
        match self.in_store(id) {
            Some((records, id)) => Ok(records.spend(ROUND, &id).await?),
            None => Ok(self.take(id).await.ok().map(|_| Spent::default())),
        }
    }

    /// Frees the place of a round that was answered with a no.
    pub(crate) async fn discard(&self, id: &str) {
        match self.in_store(id) {
            Some((records, id)) => records.discard(id.key(ROUND)).await,
            None => drop(self.cancel_guard(id)),
        }
    }

    /// Removes expired rounds and approvals from the store, for as long as the registry lives.
    pub(crate) async fn keep_pruned(registry: Weak<Registry>) {
        while let Some(records) = registry.upgrade().and_then(|all| SharedRecords::new(&all)) {
            records.runtime.sleep(PRUNE_INTERVAL).await;
            records.prune_all().await.ok();
        }
    }

    fn in_store(&self, id: &str) -> Option<(SharedRecords, SharedId)> {
        SharedRecords::new(&self.registry).zip(SharedId::parse(id))
    }
}

fn encode(job: &Job) -> Vec<u8> {
    let record = Record {
        format: if job.task().is_some() { TASK_FORMAT } else { FORMAT },
        tool: job.tool_name(),
        fingerprint: job.fingerprint.clone(),
        is_approved: job.is_approved,
        round: job.round.as_ref(),
    };
    to_raw(&record).get().as_bytes().to_vec()
}

/// `None` if the record is damaged, or from a later version.
fn decode(bytes: &[u8]) -> Option<Job> {
    let record: Record<Round> = serde_json::from_slice(bytes).ok()?;
    if !matches!(record.format, FORMAT | TASK_FORMAT) {
        return None;
    }
    Some(Job::of_rounds(record.tool, record.is_approved, record.round, record.fingerprint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_sample_of_a_tasks_round_opens() {
        let sample = include_bytes!("../../../../apps/cli/tests/stored/2/round-task.json");
        assert_eq!(decode(sample).unwrap().task().unwrap().id, "sample");
    }
}
