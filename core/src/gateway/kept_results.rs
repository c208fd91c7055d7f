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
    /// Keeps as much of `text` as `limits.result_bytes` allows, and gives the part that is kept.
    pub(super) fn keep<'t>(
        &self,
        caller: &Caller,
        id: String,
        text: &'t str,
        limits: &Limits,
        now: Duration,
    ) -> &'t str {
        let text =
            &text[..text.floor_char_boundary(limits.result_bytes.saturating_sub(OVERHEAD_BYTES))];
        let bytes = text.len() + OVERHEAD_BYTES;
        let mut callers = lock(&self.0);
        drop_expired(&mut callers, now);
        // Whoever has the most gives way, so that one caller can't push out all the others' results.
        while callers.values().map(|theirs| theirs.bytes).sum::<usize>() + bytes
            > limits.result_bytes
            && let Some(largest) = callers
                .values_mut()
                .filter(|theirs| theirs.bytes > 0)
                .max_by_key(|theirs| theirs.bytes)
        {
            largest.drop_oldest();
        }
        let theirs = callers.entry(caller.identity().to_owned()).or_default();
        theirs.results.push_back(Kept {
            id,
            caller: caller.clone(),
            text: text.into(),
            expires: now.saturating_add(limits.result_timeout),
        });
        theirs.bytes += bytes;
        text
    }

    pub(super) fn get(&self, caller: &Caller, id: &str, now: Duration) -> Option<Arc<str>> {
        let mut callers = lock(&self.0);
        drop_expired(&mut callers, now);
        let kept = callers.get(caller.identity())?.results.iter().rfind(|kept| kept.id == id)?;
        (kept.expires > now && caller.keeps_grants_of(&kept.caller)).then(|| Arc::clone(&kept.text))
    }
}

fn drop_expired(callers: &mut HashMap<String, OfOneCaller>, now: Duration) {
    for theirs in callers.values_mut() {
        while theirs.results.front().is_some_and(|oldest| oldest.expires <= now) {
            theirs.drop_oldest();
        }
    }
    callers.retain(|_, theirs| !theirs.results.is_empty());
}
