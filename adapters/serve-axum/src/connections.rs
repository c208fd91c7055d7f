//! The bound on connections. Near it, each new one has another closed, of the caller who has the
//! most. So nobody locks the others out by keeping connections open. No request is cut off for that.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::header::{AUTHORIZATION, CONNECTION};
use axum::http::{HeaderValue, Request, Response, StatusCode};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// Closing begins when this fraction of the room is left, so that a newcomer seldom has to wait.
const SLACK: usize = 4;
/// How long a newcomer waits for one connection to close, before the next is asked to.
const CLOSE_WAIT: Duration = Duration::from_millis(20);
/// How long a new connection has to bring its first request, even if its place is needed.
const GRACE: Duration = Duration::from_millis(250);

type Table = Mutex<HashMap<u64, Arc<Activity>>>;

pub(crate) struct Connections {
    room: Arc<Semaphore>,
    slack: usize,
    open: Arc<Table>,
    next_id: u64,
    hasher: RandomState,
}

/// One connection's place. Dropping it frees the place.
pub(crate) struct Place {
    pub(crate) activity: Arc<Activity>,
    open: Arc<Table>,
    id: u64,
    _room: OwnedSemaphorePermit,
}

/// What a connection is doing.
pub(crate) struct Activity {
    state: Mutex<State>,
    may_close: Notify,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
struct State {
    /// A hash of its last `Authorization`. All who have given no good one count as one caller.
    caller: Option<u64>,
    is_busy: bool,
    last_used: Instant,
    is_closing: bool,
}

/// Marks a connection as busy, from a request's headers to the end of its response.
pub(crate) struct Busy(Arc<Activity>);

/// Each update is a few assignments or one map operation, so a panic can't have left it half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connections {
    pub(crate) fn new(limit: usize) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self {
            room: Arc::new(Semaphore::new(limit)),
            slack: limit / SLACK,
            open: Arc::default(),
            next_id: 0,
            hasher: RandomState::new(),
        }
    }

    /// A place for a new connection. `None` if all that are open have requests that go on.
    pub(crate) async fn admit(&mut self) -> Option<Place> {
        let _room = loop {
            let has_asked = self.room.available_permits() <= self.slack && self.close_one();
            let room = Arc::clone(&self.room).acquire_owned();
            match tokio::time::timeout(CLOSE_WAIT, room).await {
                Ok(room) => break room.ok()?,
                Err(_) if has_asked => {}
                Err(_) => return None,
            }
        };
        let state =
            State { caller: None, is_busy: false, last_used: Instant::now(), is_closing: false };
        let activity = Arc::new(Activity {
            state: Mutex::new(state),
            may_close: Notify::new(),
            hasher: self.hasher.clone(),
        });
        self.next_id += 1;
        lock(&self.open).insert(self.next_id, Arc::clone(&activity));
        Some(Place { activity, open: Arc::clone(&self.open), id: self.next_id, _room })
    }

    /// Has a connection of the caller with the most close: the longest idle, or else one that is busy,
    /// once it has answered. `false` if all are closing already.
    fn close_one(&self) -> bool {
        let open = lock(&self.open);
        let mut candidates = Vec::new();
        let mut counts = HashMap::<_, usize>::new();
        for activity in open.values() {
            let state = *lock(&activity.state);
            if !state.is_closing {
                *counts.entry(state.caller).or_default() += 1;
                candidates.push((state, activity));
            }
        }
        let chosen = candidates.into_iter().min_by_key(|(state, _)| {
            (Reverse(counts.get(&state.caller)), state.is_busy, state.last_used)
        });
        let Some((_, activity)) = chosen else { return false };
        lock(&activity.state).is_closing = true;
        activity.may_close.notify_one();
        true
    }
}

impl Place {
    /// Runs `connection` to its end, or until it is to close and is idle.
    pub(crate) async fn keep(self, connection: impl Future) {
        let grace_ends = tokio::time::Instant::now() + GRACE;
        let given_up = async {
            loop {
                self.activity.may_close.notified().await;
                tokio::time::sleep_until(grace_ends).await;
                if !lock(&self.activity.state).is_busy {
                    return;
                }
            }
        };
        // The connection goes first, so that a request which has just arrived is served.
        tokio::select! {
            biased;
            _ = connection => {}
            () = given_up => {}
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.open).remove(&self.id);
    }
}

impl Busy {
    pub(crate) fn new<B>(activity: &Arc<Activity>, request: &Request<B>) -> Self {
        // Other paths may be served without a look at the header, so anyone could make it up.
        let caller = match request.headers().get(AUTHORIZATION) {
            Some(header) if request.uri().path() == "/mcp" => {
                Some(activity.hasher.hash_one(header))
            }
            _ => None,
        };
        let mut state = lock(&activity.state);
        state.caller = caller;
        state.is_busy = true;
        Self(Arc::clone(activity))
    }

    /// Has `response` say so, if its connection is to close. hyper then closes it after the last byte.
    pub(crate) fn answer<B>(&self, response: &mut Response<B>) {
        let mut state = lock(&self.0.state);
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            state.caller = None;
        }
        if state.is_closing {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.is_busy = false;
        state.last_used = Instant::now();
        if state.is_closing {
            self.0.may_close.notify_one();
        }
    }
}
