//! When each server's list of tools next needs a look, so that a request can pass over the rest.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::Instance;
use crate::base::sync::lock;

#[derive(Default)]
pub(super) struct Schedule(Mutex<Times>);

/// The same times twice, to find them by either.
#[derive(Default)]
struct Times {
    in_order: BTreeSet<(SystemTime, Arc<str>)>,
    by_label: HashMap<Arc<str>, SystemTime>,
}

impl Schedule {
    /// The labels of the servers whose time has come. They stay due until they are planned again.
    pub(super) fn due(&self, now: SystemTime) -> Vec<Arc<str>> {
        let times = lock(&self.0);
        let due = times.in_order.iter().take_while(|(time, _)| *time <= now);
        due.map(|(_, label)| Arc::clone(label)).collect()
    }

    pub(super) fn make_due(&self, label: &Arc<str>) {
        lock(&self.0).set(label, Some(SystemTime::UNIX_EPOCH));
    }

    pub(super) fn remove(&self, label: &Arc<str>) {
        lock(&self.0).set(label, None);
    }

    /// Makes `server` due when its list expires.
    pub(super) fn plan(&self, server: &Instance) {
        // The time is worked out under the lock, so that a change that comes meanwhile isn't lost.
        let mut times = lock(&self.0);
        if !server.client.context.is_retired() {
            times.set(server.label(), server.tools.expires_at());
        }
    }
}

impl Times {
    fn set(&mut self, label: &Arc<str>, time: Option<SystemTime>) {
        if let Some(old) = self.by_label.remove(label) {
            self.in_order.remove(&(old, Arc::clone(label)));
        }
        if let Some(time) = time {
            self.by_label.insert(Arc::clone(label), time);
            self.in_order.insert((time, Arc::clone(label)));
        }
    }
}
