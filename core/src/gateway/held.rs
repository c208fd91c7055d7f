//! What can't pass through a caller between two rounds: an approval, which must count only once,
//! and a legacy server's open request. The caller's signed state names it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::base::sync::lock;
use crate::client::Round;
use crate::model::{Caller, Error};
use crate::ports::{Runtime, Task, random_id};
use crate::toolkit::Setup;

/// While a legacy server's request is open, its other questions can't be told from that call's.
const PARKED: Duration = Duration::from_secs(600);
/// One principal may fill this fraction of the table.
const SHARES: usize = 4;

pub(super) enum Waiting {
    ForApproval,
    ForAnswers { is_approved: bool, round: Box<Round> },
}

struct Entry {
    waiting: Waiting,
    caller: Caller,
    _expiry: Task,
}

type Table = Mutex<HashMap<String, Entry>>;

pub(super) struct Held {
    table: Arc<Table>,
    runtime: Arc<dyn Runtime>,
    most: usize,
    lifetime: Duration,
}

/// Gives up the entry when it is dropped, which cancels a parked request.
pub(super) struct Tether(Weak<Table>, String);

impl Drop for Tether {
    fn drop(&mut self) {
        let entry = self.0.upgrade().and_then(|table| lock(&table).remove(&self.1));
        drop(entry);
    }
}

impl Held {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            table: Arc::default(),
            runtime: Arc::clone(&setup.runtime),
            most: setup.limits.pending,
            lifetime: setup.limits.pending_timeout,
        }
    }

    pub(super) fn keep(&self, waiting: Waiting, caller: &Caller) -> Result<String, Error> {
        let (id, mut table) = (random_id(&*self.runtime)?, lock(&self.table));
        if table.len() >= self.most {
            return Err(Error::Limit {
                what: "the number of calls that wait for an answer",
                setting: "pending",
                limit: self.most,
            });
        }
        let share = self.most.div_ceil(SHARES);
        let is_theirs = |entry: &&Entry| entry.caller.identity() == caller.identity();
        // Where there is an owner, every caller is the owner.
        if caller.name() != Caller::OWNER && table.values().filter(is_theirs).count() >= share {
            return Err(Error::Limit {
                what: "this caller's share of the calls that wait for an answer",
                setting: "pending",
                limit: share,
            });
        }
        let lifetime = match &waiting {
            Waiting::ForAnswers { round, .. } if round.is_parked() => self.lifetime.min(PARKED),
            _ => self.lifetime,
        };
        let (timer, all, expired) =
            (self.runtime.sleep(lifetime), Arc::downgrade(&self.table), id.clone());
        let expiry = Task::spawn(&*self.runtime, async move {
            timer.await;
            drop(Tether(all, expired));
        });
        table.insert(id.clone(), Entry { waiting, caller: caller.clone(), _expiry: expiry });
        Ok(id)
    }

    pub(super) fn tether(&self, id: &str) -> Tether {
        Tether(Arc::downgrade(&self.table), id.to_owned())
    }

    pub(super) fn take(&self, id: &str) -> Option<Waiting> {
        lock(&self.table).remove(id).map(|entry| entry.waiting)
    }

    pub(super) fn clear(&self) {
        lock(&self.table).clear();
    }
}
