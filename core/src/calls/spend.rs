//! Using a shared record once over all replicas, with a store that may fail at any step.
//!
//! `take` picks one of the requests that race. But a `take` that fails may still have happened. To
//! refuse the call then would lose its approval, and to put the record back could run the call twice.
//! So a request first writes a *claim* under a key of its own, and goes on only if it finds no other.
//!
//! - If the store fails before that, the request is refused. Its claim is removed once the store is
//!   back, and the record is as good as before.
//! - If the store fails after that, the call runs. Its claim keeps others out until the record is gone.
//!
//! A claim never lapses, so nothing depends on a lease. One that stays is that of a replica which
//! was killed and may have sent its call, so its record counts as spent.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;

use super::shared::{BRIEF_WAIT, CLAIM, MARK, SharedId, SharedRecords, too_slow};
use crate::ports::{RecordKey, random_id, within};

/// How long a request may take to win a record.
const CLAIM_WAIT: Duration = Duration::from_secs(4);
/// How long a request watches another's claim before it takes that replica for dead.
const ABANDONED_AFTER: Duration = Duration::from_secs(3);
/// The pause between looks at others' claims.
const POLL: Duration = Duration::from_millis(25);
/// The pause between attempts to remove a record from a store that is failing.
const RETRY: Duration = Duration::from_millis(200);

/// A record that this request alone may act on.
#[derive(Default)]
pub(crate) struct Spent {
    /// `None` if it was in memory.
    records: Option<SharedRecords>,
    /// What was removed, in the order in which to put it back. Empty if the store didn't confirm that.
    pub(super) removed: Vec<(RecordKey, Vec<u8>)>,
}

impl Spent {
    /// Makes the record good again, for a call that certainly did not run.
    pub(crate) async fn give_back(self) {
        let Some(records) = &self.records else { return };
        // Each is tried once: a second `put` could land after someone has spent the first.
        let restore = async {
            for (key, bytes) in &self.removed {
                records.put(key.clone(), bytes).await?;
            }
            Ok(())
        };
        if let Err(error) = records.promptly(restore).await {
            tracing::warn!("an approval is lost, though its call did not run: {error}");
        }
    }
}

impl SharedRecords {
    /// Spends a record. `None` if it is unknown, used or expired. After an error it is still good.
    pub(super) async fn spend(
        &self,
        kind: &'static str,
        id: &SharedId,
    ) -> io::Result<Option<Spent>> {
        let runtime = &*self.runtime;
        let key = id.key_ending(CLAIM, &random_id(runtime)?);
        let claim = Claim { records: self.clone(), kind, id: id.clone(), key };
        let (won_sender, mut won) = oneshot::channel();
        let (taken_sender, taken) = oneshot::channel();
        // A task of its own, so that it cleans up after a request that has ended.
        runtime.spawn(claim.run(won_sender, taken_sender).boxed());

        let outcome = match within(runtime, CLAIM_WAIT, &mut won).await {
            Some(outcome) => outcome.ok(),
            None => {
                won.close();
                won.try_recv().ok().flatten()
            }
        };
        if !outcome.ok_or_else(too_slow)?? {
            return Ok(None);
        }
        let removed = match within(runtime, BRIEF_WAIT, taken).await {
            // A person declined it at the last moment.
            Some(Ok(None)) => return Ok(None),
            Some(Ok(Some(bytes))) => vec![(id.key(kind), bytes)],
            Some(Err(oneshot::Canceled)) | None => Vec::new(),
        };
        Ok(Some(Spent { records: Some(self.clone()), removed }))
    }
}

/// One request's attempt on the record `id` of `kind`.
struct Claim {
    records: SharedRecords,
    kind: &'static str,
    id: SharedId,
    key: RecordKey,
}

impl Claim {
    async fn run(
        self,
        won: oneshot::Sender<io::Result<bool>>,
        taken: oneshot::Sender<Option<Vec<u8>>>,
    ) {
        let outcome = self.contend(&won).await;
        let has_won = matches!(outcome, Ok(true));
        // A request that has stopped listening will send nothing, so its record stays.
        if won.send(outcome).is_ok() && has_won {
            let record = self.id.key(self.kind);
            match self.records.take(record.clone()).await {
                Ok(bytes) => drop(taken.send(bytes)),
                Err(error) => {
                    tracing::warn!("can't yet remove a spent record from the store: {error}");
                    drop(taken);
                    self.remove(&record).await;
                }
            }
        }
        self.remove(&self.key).await;
    }

    /// Waits until this is the record's only claim. `false` if the record is gone by then.
    async fn contend(&self, request: &oneshot::Sender<io::Result<bool>>) -> io::Result<bool> {
        let Self { records, kind, id, key } = self;
        let mut is_placed = false;
        let mut rival = None;
        let mut rival_since = Duration::ZERO;
        while !request.is_canceled() {
            if rival.is_none() && !is_placed {
                records.put(key.clone(), MARK).await?;
                is_placed = true;
            }
            let first = self.first_rival().await?;
            // This comes after the list, since a winner removes the record before its claim.
            if records.read(kind, id).await?.is_none() {
                return Ok(false);
            }
            if first != rival {
                rival = first;
                rival_since = records.runtime.now();
            }
            match &rival {
                None if is_placed => return Ok(true),
                None => continue,
                // Of claims that meet, all but the first step back.
                Some(rival) if is_placed && rival.id() < key.id() => {
                    records.take(key.clone()).await?;
                    is_placed = false;
                }
                Some(_) if records.runtime.now() >= rival_since + ABANDONED_AFTER => {
                    records.take(id.key(kind)).await?;
                    return Ok(false);
                }
                Some(_) => {}
            }
            records.runtime.sleep(POLL).await;
        }
        Err(too_slow())
    }

    /// The first of the record's other claims, in the order of their keys.
    async fn first_rival(&self) -> io::Result<Option<RecordKey>> {
        let mut claims = self.records.keys(CLAIM).await?;
        claims.retain(|claim| *claim != self.key && SharedId::of(claim) == self.id);
        Ok(claims.into_iter().min_by(|a, b| a.id().cmp(b.id())))
    }

    /// Tries until the store is back, or the record has expired.
    async fn remove(&self, key: &RecordKey) {
        while self.records.take(key.clone()).await.is_err() && !self.records.has_expired(&self.id) {
            self.records.runtime.sleep(RETRY).await;
        }
    }
}
