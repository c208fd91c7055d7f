//! Counting the replies that are in memory because their callers have yet to read them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::limits::Limits;
use super::sync::lock;

/// A reply of this size or less isn't counted, so most requests never take the lock.
pub(crate) const SMALL_BYTES: usize = 64 << 10;
/// A result of this size or less never waits, so slow readers of large ones don't hold it up.
const PROMPT_BYTES: usize = 1 << 20;
/// A result that has stopped arriving for this long lets the next one pass.
const PASS_TIMEOUT: Duration = Duration::from_secs(2);
/// Roughly how much a queue of notifications holds.
const QUEUE_BYTES: usize = 4 << 20;

/// Whether a queue that has `queued` notifications may take one of `bytes`. The larger they are the
/// fewer it takes, which bounds its bytes with no counter to keep.
pub(crate) fn fits_queue(queued: usize, bytes: usize) -> bool {
    queued.saturating_mul(bytes) <= QUEUE_BYTES
}

/// `limits.reply_bytes`, and who is using it.
#[derive(Debug)]
pub(crate) struct ReplyBudget {
    limit: usize,
    /// How long a caller may read nothing.
    pub(crate) timeout: Duration,
    entries: Mutex<HashMap<u64, Entry>>,
    next_id: AtomicU64,
}

#[derive(Debug)]
struct Entry {
    bytes: usize,
    stage: Stage,
    caller: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It is being read from its server, or made into a reply.
    Arriving,
    /// It is arriving past the limit, which one result at a time may. It last grew at this time.
    Passing(Duration),
    /// Its server isn't read until there is room.
    Waiting,
    Unwritten,
}

/// One message's part of the budget, which is given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Arc<ReplyBudget>,
    id: u64,
    /// The key of the caller that it is for, if it is a request's result.
    pub(crate) caller: Option<u64>,
    has_entry: AtomicBool,
}

impl ReplyBudget {
    pub(crate) fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            limit: limits.reply_bytes.max(1),
            timeout: limits.timeout,
            entries: Mutex::default(),
            next_id: AtomicU64::new(0),
        })
    }

    /// For a result that has yet to arrive.
    pub(crate) fn empty_charge(self: &Arc<Self>, caller: Option<u64>) -> Charge {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        Charge { budget: Arc::clone(self), id, caller, has_entry: AtomicBool::new(false) }
    }

    /// For a reply that is ready to be written. It is in memory already, so it never waits.
    pub(crate) fn charge(self: &Arc<Self>, bytes: usize, caller: Option<u64>) -> Option<Charge> {
        if bytes <= SMALL_BYTES {
            return None;
        }
        let charge = self.empty_charge(caller);
        charge.enter(&mut lock(&self.entries), bytes, Stage::Unwritten);
        Some(charge)
    }

    /// Whether unwritten replies take all of it.
    pub(crate) fn is_spent(&self) -> bool {
        bytes_of(&lock(&self.entries), |stage| stage == Stage::Unwritten) >= self.limit
    }

    /// Whether room is needed now. One reply alone, however large, is in no one's way.
    pub(crate) fn is_crowded(&self) -> bool {
        let entries = lock(&self.entries);
        let largest = entries.values().map(|entry| entry.bytes).max().unwrap_or(0);
        bytes_of(&entries, |_| true) - largest >= self.limit
            || entries.values().any(|entry| entry.stage == Stage::Waiting)
    }
}

fn bytes_of(entries: &HashMap<u64, Entry>, counts: impl Fn(Stage) -> bool) -> usize {
    entries.values().filter(|entry| counts(entry.stage)).map(|entry| entry.bytes).sum()
}

impl Charge {
    /// Records that `bytes` of a result have arrived, and says whether it may go on. If not, ask
    /// again later.
    pub(crate) fn try_receive(&self, bytes: usize, now: Duration) -> bool {
        if bytes <= PROMPT_BYTES {
            return true;
        }
        let limit = self.budget.limit;
        let mut entries = lock(&self.budget.entries);
        let was_passing =
            matches!(entries.remove(&self.id), Some(Entry { stage: Stage::Passing(_), .. }));
        let is_another_passing = entries
            .values()
            .any(|entry| matches!(entry.stage, Stage::Passing(at) if now < at + PASS_TIMEOUT));
        // Results that wait can fill the budget by themselves, and then one of them must go on.
        let may_pass = !is_another_passing && (was_passing || self.bytes_ahead(&entries) < limit);
        let stage = if bytes_of(&entries, |_| true) < limit {
            Stage::Arriving
        } else if may_pass {
            Stage::Passing(now)
        } else {
            Stage::Waiting
        };
        self.enter(&mut entries, bytes, stage);
        stage != Stage::Waiting
    }

    /// The bytes that this result has to wait for. The other caller who holds the most counts for
    /// half of the limit at most, so that one who reads slowly holds up only itself.
    fn bytes_ahead(&self, entries: &HashMap<u64, Entry>) -> usize {
        let mut total = 0;
        let mut of_others = HashMap::<u64, usize>::new();
        for entry in entries.values().filter(|entry| entry.stage != Stage::Waiting) {
            total += entry.bytes;
            if let Some(caller) = entry.caller
                && entry.caller != self.caller
            {
                *of_others.entry(caller).or_default() += entry.bytes;
            }
        }
        let most = of_others.into_values().max().unwrap_or(0);
        total - most.saturating_sub(self.budget.limit / 2)
    }

    /// Gives back what has arrived so far.
    pub(crate) fn clear(&self) {
        if self.has_entry.swap(false, Ordering::AcqRel) {
            lock(&self.budget.entries).remove(&self.id);
        }
    }

    fn enter(&self, entries: &mut HashMap<u64, Entry>, bytes: usize, stage: Stage) {
        entries.insert(self.id, Entry { bytes, stage, caller: self.caller });
        self.has_entry.store(true, Ordering::Release);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_results_that_fill_the_budget_go_on_one_at_a_time() {
        const PART: usize = 2 << 20;
        let budget = ReplyBudget::new(&Limits { reply_bytes: PART, ..Limits::default() });
        let charges = [(); 3].map(|()| budget.empty_charge(None));
        let round = |seconds| {
            charges.each_ref().map(|charge| charge.try_receive(PART, Duration::from_secs(seconds)))
        };
        assert_eq!(round(0), [true, false, false]);
        assert_eq!(round(1), [true, false, false]);
        charges[0].clear();
        assert!(charges[1].try_receive(PART, Duration::from_secs(1)));
        assert_eq!(round(1), [false, true, false]);
    }
}
