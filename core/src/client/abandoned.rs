//! Calls that a gateway's callers have given up, and that their server may still be running.
//!
//! A question or a log message on a shared stream names no call, so it may be one of theirs.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::model::Caller;

/// A server that heeds a cancellation never responds, so only time can tell that it has stopped.
const LINGERING: Duration = Duration::from_secs(300);
/// A principal's newer calls outlast the older, so a few stand for them all.
const MOST_EACH: usize = 64;

/// By principal: each call's id, and when it stops counting. The oldest is first.
#[derive(Default)]
pub(super) struct Abandoned(HashMap<String, VecDeque<(u64, Duration)>>);

impl Abandoned {
    pub(super) fn add(&mut self, id: u64, caller: &Caller, now: Duration) {
        self.forget_old(now);
        let calls = self.0.entry(caller.identity().to_owned()).or_default();
        if calls.len() == MOST_EACH {
            calls.pop_front();
        }
        calls.push_back((id, now.saturating_add(LINGERING)));
    }

    /// Its response has come.
    pub(super) fn end(&mut self, id: u64) {
        self.0.values_mut().for_each(|calls| calls.retain(|(call, _)| *call != id));
    }

    pub(super) fn are_all_of(&mut self, caller: Option<&Caller>, now: Duration) -> bool {
        self.forget_old(now);
        self.0.keys().all(|owner| caller.is_some_and(|caller| caller.identity() == owner))
    }

    fn forget_old(&mut self, now: Duration) {
        self.0.retain(|_, calls| calls.back().is_some_and(|(_, until)| now < *until));
    }
}
