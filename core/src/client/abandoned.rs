//! Calls that a gateway's callers have given up, and that their server may still be running.
//!
//! A question or a log message on a shared stream names no call, so it may be one of theirs.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::model::Caller;

/// A server that heeds a cancellation never responds, so only time can tell that it has stopped.
const MAY_RUN_FOR: Duration = Duration::from_secs(300);
/// A principal's newer calls expire after their older ones, so it is enough to keep the newest.
const MAX_PER_PRINCIPAL: usize = 64;

/// Each principal's abandoned calls, oldest first.
#[derive(Default)]
pub(super) struct Abandoned(HashMap<String, VecDeque<AbandonedCall>>);

struct AbandonedCall {
    id: u64,
    /// When it no longer counts as running.
    expires_at: Duration,
}

impl Abandoned {
    pub(super) fn add(&mut self, id: u64, caller: &Caller, now: Duration) {
        self.remove_expired(now);
        let calls = self.0.entry(caller.identity().to_owned()).or_default();
        if calls.len() == MAX_PER_PRINCIPAL {
            calls.pop_front();
        }
        calls.push_back(AbandonedCall { id, expires_at: now.saturating_add(MAY_RUN_FOR) });
    }

    /// Forgets a call whose response has come.
    pub(super) fn remove(&mut self, id: u64) {
        for calls in self.0.values_mut() {
            calls.retain(|call| call.id != id);
        }
    }

    /// Whether every call that may still be running is `caller`'s. True if there is none.
    pub(super) fn all_belong_to(&mut self, caller: Option<&Caller>, now: Duration) -> bool {
        self.remove_expired(now);
        match caller {
            Some(caller) => self.0.keys().all(|owner| owner == caller.identity()),
            None => self.0.is_empty(),
        }
    }

    fn remove_expired(&mut self, now: Duration) {
        self.0.retain(|_, calls| calls.back().is_some_and(|newest| now < newest.expires_at));
    }
}
