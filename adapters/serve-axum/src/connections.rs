//! The bound on connections. At the bound an idle one makes room for a new one, so that nobody
//! locks the others out by keeping connections open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// How long a connection has to close, before the next is asked to.
const CLOSE_WAIT: Duration = Duration::from_millis(20);

type Table = Mutex<HashMap<u64, Arc<Activity>>>;

pub(crate) struct Connections {
    room: Arc<Semaphore>,
    open: Arc<Table>,
    next_id: u64,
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
    /// `None` while it has a request.
    idle: Mutex<Option<Idle>>,
    asked_to_close: Notify,
}

/// The least of these is closed first: one that was last refused, and then the longest idle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Idle {
    is_welcome: bool,
    since: Instant,
}

/// Marks a connection as busy, from a request's headers to the end of its response.
pub(crate) struct Busy {
    activity: Arc<Activity>,
    is_welcome: bool,
}

/// Each update is one assignment or map operation, so a panic can't have left it half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connections {
    pub(crate) fn new(limit: usize) -> Self {
        let room = Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
        Self { room, open: Arc::default(), next_id: 0 }
    }

    /// A place for a new connection. `None` if all that are open have requests.
    pub(crate) async fn admit(&mut self) -> Option<Place> {
        let room = match Arc::clone(&self.room).try_acquire_owned() {
            Ok(room) => room,
            Err(_) => self.make_room().await?,
        };
        let idle = Mutex::new(Some(Idle { is_welcome: true, since: Instant::now() }));
        let activity = Arc::new(Activity { idle, asked_to_close: Notify::new() });
        self.next_id += 1;
        lock(&self.open).insert(self.next_id, Arc::clone(&activity));
        Some(Place { activity, open: Arc::clone(&self.open), id: self.next_id, _room: room })
    }

    async fn make_room(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            let Some(activity) = self.first_to_close() else {
                // One may have closed meanwhile.
                return Arc::clone(&self.room).try_acquire_owned().ok();
            };
            activity.asked_to_close.notify_one();
            let room = Arc::clone(&self.room).acquire_owned();
            if let Ok(room) = tokio::time::timeout(CLOSE_WAIT, room).await {
                return room.ok();
            }
        }
    }

    fn first_to_close(&self) -> Option<Arc<Activity>> {
        let open = lock(&self.open);
        let idle = open.values().filter_map(|activity| Some(((*lock(&activity.idle))?, activity)));
        idle.min_by_key(|(idle, _)| *idle).map(|(_, activity)| Arc::clone(activity))
    }
}

impl Place {
    /// Runs `connection` to its end, or until its place is needed while it is idle.
    pub(crate) async fn keep(self, connection: impl Future) {
        let given_up = async {
            loop {
                self.activity.asked_to_close.notified().await;
                if lock(&self.activity.idle).is_some() {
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
    pub(crate) fn new(activity: &Arc<Activity>) -> Self {
        *lock(&activity.idle) = None;
        Self { activity: Arc::clone(activity), is_welcome: true }
    }

    pub(crate) fn answered_with(&mut self, status: StatusCode) {
        self.is_welcome = status.is_success();
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let idle = Idle { is_welcome: self.is_welcome, since: Instant::now() };
        *lock(&self.activity.idle) = Some(idle);
    }
}
