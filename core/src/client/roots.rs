//! Giving a legacy server the roots of a gateway's one host, and telling it when they change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_lock::{Mutex, RwLock};
use futures::FutureExt;

use super::link::Router;
use super::{Client, Connection};
use crate::base::sync::lock;
use crate::model::HostRoots;
use crate::ports::{Task, within};
use crate::wire::{Id, Message, Notification, RpcError, method};

/// How long the host gets to answer.
const HOST_WAIT: Duration = Duration::from_secs(10);
/// A server doesn't say when it has taken its roots in, or will ask for new ones. So calls wait this long.
const SETTLING: Duration = Duration::from_millis(250);

/// What one connection knows of the roots.
#[derive(Default)]
pub(super) struct RootsState {
    /// The version of the roots that the server has heard of. `None` unless it was offered any.
    told: Mutex<Option<u64>>,
    /// It has asked for them at some time.
    is_wanted: AtomicBool,
    /// What it was last given.
    given: std::sync::Mutex<Option<String>>,
    /// Is read for as long as an answer is on its way, or settling.
    answering: Arc<RwLock<()>>,
}

impl Router {
    /// Answers a server's `roots/list` in the background, and says whether it could.
    pub(super) fn answer_with_roots(self: &Arc<Self>, id: &Id) -> bool {
        let Some(roots) = &self.context.ports.roots else { return false };
        self.roots.is_wanted.store(true, Ordering::Release);
        let Some(answer) = roots.get() else { return false };
        let Some(permit) = self.answers.try_acquire_arc() else { return false };
        let answering = self.roots.answering.try_read_arc();
        let router = Arc::clone(self);
        let id = id.clone();
        let task = async move {
            let runtime = router.context.runtime();
            let result = within(runtime, HOST_WAIT, answer).await.flatten();
            let given = result.as_ref().map(|result| result.get().to_owned());
            let is_news =
                std::mem::replace(&mut *lock(&router.roots.given), given.clone()) != given;
            let outcome = result
                .ok_or_else(|| RpcError::new(RpcError::INTERNAL_ERROR, "The host gave no roots"));
            within(runtime, HOST_WAIT, router.answer(id, outcome)).await;
            drop(permit);
            if is_news {
                runtime.sleep(SETTLING).await;
            }
            drop(answering);
        };
        self.context.runtime().spawn(task.boxed());
        true
    }

    /// Returns once the server has had the chance to take in the current roots.
    pub(super) async fn settle_roots(&self) {
        let Some(roots) = &self.context.ports.roots else { return };
        let runtime = self.context.runtime();
        let mut told = self.roots.told.lock().await;
        let Some(version) = &mut *told else { return };
        if *version != roots.version() {
            *version = roots.version();
            let changed = Notification { method: method::ROOTS_CHANGED.to_owned(), params: None };
            within(runtime, HOST_WAIT, self.post(Message::Notification(changed))).await;
            if self.roots.is_wanted.load(Ordering::Acquire) {
                runtime.sleep(SETTLING).await;
            }
        }
        drop(self.roots.answering.write().await);
    }
}

impl Connection {
    /// Passes on changes to the roots, for as long as this connection lives.
    pub(super) async fn watch_roots(&mut self, roots: &HostRoots) {
        let router = Arc::clone(&self.link.board);
        let changes = roots.changes.listen();
        *router.roots.told.lock().await = Some(roots.version());
        let pass_on = async move {
            while changes.recv().await.is_ok() {
                router.settle_roots().await;
            }
        };
        self.watcher = Some(Task::spawn(self.link.board.context.runtime(), pass_on));
    }
}

impl Client {
    /// Whether the running server has asked for roots.
    pub(crate) fn wants_roots(&self) -> bool {
        self.running()
            .is_some_and(|connection| connection.link.board.roots.is_wanted.load(Ordering::Acquire))
    }
}
