//! The legacy sessions of an HTTP endpoint.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderValue;

use super::session::Session;
use super::shares::{Allowance, NoRoom, Permit, Shares};
use crate::base::sync::lock;
use crate::model::Caller;
use crate::ports::Task;

/// When there is no room, a session that has been quiet for this long may give way to a new one. Its
/// caller starts another.
const QUIET: Duration = Duration::from_secs(60);
/// A session that has been quiet for this long is removed, limit or not. Few callers end theirs,
/// and a subscription keeps its server running.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

struct Entry {
    session: Arc<Session>,
    caller: Caller,
    /// The `Authorization` of its latest request.
    credential: Option<HeaderValue>,
    last_seen: Duration,
    _place: Permit,
    _token_check: Task,
}

impl Entry {
    fn is_quiet_for(&self, time: Duration, now: Duration) -> bool {
        !self.session.is_busy() && now.saturating_sub(self.last_seen) >= time
    }
}

/// Copies the header's bytes. A clone would keep its connection's whole read buffer alive.
fn detached(header: &HeaderValue) -> HeaderValue {
    HeaderValue::from_bytes(header.as_bytes()).unwrap_or_else(|_| header.clone())
}

pub(super) struct Sessions {
    by_id: Mutex<HashMap<String, Entry>>,
    pub(super) places: Arc<Shares>,
}

impl Sessions {
    pub(super) fn new(limit: usize) -> Self {
        Self { by_id: Mutex::default(), places: Shares::new(limit) }
    }

    pub(super) fn remove_abandoned(&self, now: Duration) {
        let mut by_id = lock(&self.by_id);
        for (_, abandoned) in by_id.extract_if(|_, entry| entry.is_quiet_for(ABANDONED, now)) {
            abandoned.session.close();
        }
    }

    /// A place for `caller`: a free one that it may take, or else that of a quiet session.
    pub(super) fn make_room(
        &self,
        caller: &Caller,
        allowance: Allowance,
        now: Duration,
    ) -> Result<Permit, NoRoom> {
        let mut by_id = lock(&self.by_id);
        let why = match self.places.take(caller, allowance) {
            Ok(place) => return Ok(place),
            Err(why) => why,
        };
        let quiet = by_id.iter().filter(|(_, entry)| entry.is_quiet_for(QUIET, now));
        let giving_way = match allowance {
            Allowance::Whole => quiet.min_by_key(|(_, entry)| entry.last_seen),
            Allowance::Share => self.first_to_give_way(quiet, caller),
        };
        let id = giving_way.ok_or(why)?.0.clone();
        if let Some(entry) = by_id.remove(&id) {
            entry.session.close();
        }
        self.places.take(caller, Allowance::Whole)
    }

    /// The quiet session to close for `caller`: the oldest one of whoever holds the most.
    ///
    /// Another caller's session is closed only if `caller` has none, or if that caller has more than an
    /// equal part and `caller` has less. Few callers end their sessions, so without this those who came
    /// first would keep them all.
    fn first_to_give_way<'a>(
        &self,
        quiet: impl Iterator<Item = (&'a String, &'a Entry)>,
        caller: &Caller,
    ) -> Option<(&'a String, &'a Entry)> {
        let holdings = self.places.holdings();
        let held_by = |caller: &Caller| holdings.get(&caller.key()).copied().unwrap_or(0);
        let equal_part = self.places.limit.div_ceil(holdings.len().max(1));
        let own = held_by(caller);
        let may_give_way = |entry: &Entry| {
            entry.caller.identity() == caller.identity()
                || own == 0
                || (own < equal_part && held_by(&entry.caller) > equal_part)
        };
        quiet
            .filter(|(_, entry)| may_give_way(entry))
            .min_by_key(|(_, entry)| (Reverse(held_by(&entry.caller)), entry.last_seen))
    }

    /// `token_check` runs for as long as the session is kept.
    pub(super) fn open(
        &self,
        id: &str,
        caller: &Caller,
        credential: Option<&HeaderValue>,
        now: Duration,
        place: Permit,
        token_check: Task,
    ) -> Arc<Session> {
        let session = Session::new();
        let entry = Entry {
            session: Arc::clone(&session),
            caller: caller.clone(),
            credential: credential.map(detached),
            last_seen: now,
            _place: place,
            _token_check: token_check,
        };
        lock(&self.by_id).insert(id.to_owned(), entry);
        session
    }

    /// Finds a session, and records that it was used. Another principal's looks like one that
    /// doesn't exist.
    pub(super) fn find(
        &self,
        id: &str,
        caller: &Caller,
        credential: Option<&HeaderValue>,
        now: Duration,
    ) -> Option<Arc<Session>> {
        let mut by_id = lock(&self.by_id);
        let entry = by_id.get_mut(id)?;
        if entry.caller.identity() != caller.identity() {
            return None;
        }
        entry.last_seen = now;
        entry.credential = credential.map(detached);
        Some(Arc::clone(&entry.session))
    }

    pub(super) fn credential(&self, id: &str) -> Option<HeaderValue> {
        lock(&self.by_id).get(id)?.credential.clone()
    }

    /// Removes a session, and cancels its requests.
    pub(super) fn end(&self, id: &str) {
        let removed = lock(&self.by_id).remove(id);
        if let Some(entry) = removed {
            entry.session.cancel_all();
        }
    }
}
