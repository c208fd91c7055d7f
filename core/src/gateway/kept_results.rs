//! The whole text of results that were cut, for their callers to read on in.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::base::limits::Limits;
use crate::base::sync::lock;
use crate::model::Caller;

/// What one costs besides its text, so that many small ones are bounded too.
const OVERHEAD_BYTES: usize = 256;

/// By the identity of their caller.
#[derive(Default)]
pub(super) struct KeptResults(Mutex<HashMap<String, OfOneCaller>>);

#[derive(Default)]
struct OfOneCaller {
    /// The oldest first.
    results: VecDeque<Kept>,
    bytes: usize,
}

struct Kept {
    id: String,
    /// With the grants that got it, which their next token may lack.
    caller: Caller,
    text: Arc<str>,
    expires: Duration,
}

impl OfOneCaller {
    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.results.pop_front() {
            self.bytes -= oldest.text.len() + OVERHEAD_BYTES;
        }
    }
}

impl KeptResults {
    /// Keeps as much of `text` as the caller's part of `limits.result_bytes` allows, and gives that.
    ///
    /// A caller may use all that is free, but takes from the others only up to an equal part. So one
    /// who keeps no more than that never loses a result to another.
    pub(super) fn keep<'t>(
        &self,
        caller: &Caller,
        id: String,
        text: &'t str,
        limits: &Limits,
        now: Duration,
    ) -> &'t str {
        let limit = limits.result_bytes;
        let mut callers = lock(&self.0);
        drop_expired(&mut callers, now);
        let mut theirs = callers.remove(caller.identity()).unwrap_or_default();
        let equal_part = limit / (callers.len() + 1);
        let part = limit.saturating_sub(total_bytes(&callers)).max(equal_part);

        let text = &text[..text.floor_char_boundary(part.saturating_sub(OVERHEAD_BYTES))];
        let bytes = text.len() + OVERHEAD_BYTES;
        while theirs.bytes > 0 && theirs.bytes + bytes > part {
            theirs.drop_oldest();
        }
        while total_bytes(&callers) + theirs.bytes + bytes > limit
            && let Some(largest) =
                callers.values_mut().filter(|other| other.bytes > 0).max_by_key(|other| other.bytes)
        {
            largest.drop_oldest();
        }
        theirs.results.push_back(Kept {
            id,
            caller: caller.clone(),
            text: text.into(),
            expires: now.saturating_add(limits.result_timeout),
        });
        theirs.bytes += bytes;
        callers.insert(caller.identity().to_owned(), theirs);
        text
    }

    pub(super) fn get(&self, caller: &Caller, id: &str, now: Duration) -> Option<Arc<str>> {
        let mut callers = lock(&self.0);
        drop_expired(&mut callers, now);
        let kept = callers.get(caller.identity())?.results.iter().rfind(|kept| kept.id == id)?;
        (kept.expires > now && caller.keeps_grants_of(&kept.caller)).then(|| Arc::clone(&kept.text))
    }
}

fn total_bytes(callers: &HashMap<String, OfOneCaller>) -> usize {
    callers.values().map(|theirs| theirs.bytes).sum()
}

fn drop_expired(callers: &mut HashMap<String, OfOneCaller>, now: Duration) {
    for theirs in callers.values_mut() {
        while theirs.results.front().is_some_and(|oldest| oldest.expires <= now) {
            theirs.drop_oldest();
        }
    }
    callers.retain(|_, theirs| !theirs.results.is_empty());
}
