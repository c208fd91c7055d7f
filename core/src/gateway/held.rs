//! What can't pass through a caller between two rounds: an approval, which must count only once,
//! and a legacy server's open request. The caller's signed state names it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::client::Round;
use crate::error::Error;
use crate::ports::Runtime;
use crate::task::{Task, lock};
use crate::text::random_id;
use crate::toolkit::Setup;

pub(super) enum Waiting {
    ForApproval,
    ForAnswers { is_approved: bool, round: Box<Round> },
}

type Table = Mutex<HashMap<String, (Waiting, Task)>>;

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

    pub(super) fn keep(&self, waiting: Waiting) -> Result<String, Error> {
        let (id, mut table) = (random_id(&*self.runtime)?, lock(&self.table));
        if table.len() >= self.most {
            return Err(Error::Limit {
                what: "the number of calls that wait for an answer",
                setting: "pending",
                limit: self.most,
            });
        }
        let (timer, all, expired) =
            (self.runtime.sleep(self.lifetime), Arc::downgrade(&self.table), id.clone());
        let expiry = Task::spawn(&*self.runtime, async move {
            timer.await;
            drop(Tether(all, expired));
        });
        table.insert(id.clone(), (waiting, expiry));
        Ok(id)
    }

    pub(super) fn tether(&self, id: &str) -> Tether {
        Tether(Arc::downgrade(&self.table), id.to_owned())
    }

    pub(super) fn take(&self, id: &str) -> Option<Waiting> {
        lock(&self.table).remove(id).map(|(waiting, _)| waiting)
    }

    pub(super) fn clear(&self) {
        lock(&self.table).clear();
    }
}
