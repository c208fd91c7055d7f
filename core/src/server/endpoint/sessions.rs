//! The legacy sessions of an HTTP endpoint.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderValue;

use super::session::Session;
use crate::base::sync::lock;
use crate::model::Caller;
use crate::ports::Task;

/// At the limit, a session that has been quiet for this long gives way to a new one. Its caller
/// starts another.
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
    limit: usize,
}

impl Sessions {
    pub(super) fn new(limit: usize) -> Self {
        Self { by_id: Mutex::default(), limit }
    }

    /// `None` if the limit is reached and no session can give way. `token_check` runs for as long
    /// as the session is kept.
    pub(super) fn open(
        &self,
        id: &str,
        caller: &Caller,
        credential: Option<&HeaderValue>,
        now: Duration,
        token_check: Task,
    ) -> Option<Arc<Session>> {
        let mut by_id = lock(&self.by_id);
        for (_, abandoned) in by_id.extract_if(|_, entry| entry.is_quiet_for(ABANDONED, now)) {
            abandoned.session.close();
        }
        if by_id.len() >= self.limit {
            let (oldest, _) = by_id
                .iter()
                .filter(|(_, entry)| entry.is_quiet_for(QUIET, now))
                .min_by_key(|(_, entry)| entry.last_seen)?;
            let oldest = oldest.clone();
            by_id.remove(&oldest)?.session.close();
        }
        let session = Session::new();
        let entry = Entry {
            session: Arc::clone(&session),
            caller: caller.clone(),
            credential: credential.map(detached),
            last_seen: now,
            _token_check: token_check,
        };
        by_id.insert(id.to_owned(), entry);
        Some(session)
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
