//! The legacy sessions of an HTTP endpoint.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderValue;

use super::session::Session;
use crate::base::sync::lock;
use crate::model::Caller;
use crate::ports::Task;

/// A session that has been quiet for this long gives way when there is no room. Its caller starts another.
const QUIET: Duration = Duration::from_secs(60);
/// Few callers say goodbye, and a subscription keeps its server running.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

struct Kept {
    session: Arc<Session>,
    caller: Caller,
    /// The `Authorization` of its latest request.
    credential: Option<HeaderValue>,
    last_seen: Duration,
    _check: Task,
}

/// A clone would keep its connection's whole read buffer alive.
fn detached(header: &HeaderValue) -> HeaderValue {
    HeaderValue::from_bytes(header.as_bytes()).unwrap_or_else(|_| header.clone())
}

pub(super) struct Sessions {
    kept: Mutex<HashMap<String, Kept>>,
    most: usize,
}

impl Sessions {
    pub(super) fn new(most: usize) -> Self {
        Self { kept: Mutex::default(), most }
    }

    /// `None` if there is no room. `check` runs for as long as the session is kept.
    pub(super) fn open(
        &self,
        id: &str,
        caller: &Caller,
        credential: Option<&HeaderValue>,
        now: Duration,
        check: Task,
    ) -> Option<Arc<Session>> {
        let mut kept = lock(&self.kept);
        let is_quiet_for = |kept: &Kept, time| {
            !kept.session.is_busy() && now.saturating_sub(kept.last_seen) >= time
        };
        kept.extract_if(|_, kept| is_quiet_for(kept, ABANDONED))
            .for_each(|(_, gone)| gone.session.hang_up());
        if kept.len() >= self.most {
            let oldest = kept
                .iter()
                .filter(|(_, kept)| is_quiet_for(kept, QUIET))
                .min_by_key(|(_, kept)| kept.last_seen)?
                .0
                .clone();
            kept.remove(&oldest)?.session.hang_up();
        }
        let session = Session::new();
        kept.insert(
            id.to_owned(),
            Kept {
                session: Arc::clone(&session),
                caller: caller.clone(),
                credential: credential.map(detached),
                last_seen: now,
                _check: check,
            },
        );
        Some(session)
    }

    /// Another principal's session looks like one that doesn't exist.
    pub(super) fn find(
        &self,
        id: &str,
        caller: &Caller,
        credential: Option<&HeaderValue>,
        now: Duration,
    ) -> Option<Arc<Session>> {
        let mut all = lock(&self.kept);
        let kept = all.get_mut(id).filter(|kept| kept.caller.identity() == caller.identity())?;
        (kept.last_seen, kept.credential) = (now, credential.map(detached));
        Some(Arc::clone(&kept.session))
    }

    pub(super) fn credential(&self, id: &str) -> Option<HeaderValue> {
        lock(&self.kept).get(id)?.credential.clone()
    }

    pub(super) fn end(&self, id: &str) {
        let ended = lock(&self.kept).remove(id);
        ended.inspect(|kept| kept.session.cancel_all());
    }
}
