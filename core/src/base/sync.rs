//! Yielding to other tasks, locking a mutex, and waiting for a flag.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use async_channel::{Receiver, Sender};
use futures::future::poll_fn;

/// Lets other tasks and timers run. A loop over a peer that never pauses would starve them.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if yielded {
            return Poll::Ready(());
        }
        yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Locks `mutex`, even if it is poisoned. No update under these locks can be left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A flag that is set once, and can be waited for. It is a channel that is only ever closed, so
/// clones share it.
#[derive(Clone)]
pub(crate) struct Latch {
    sender: Sender<()>,
    receiver: Receiver<()>,
}

impl Latch {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = async_channel::bounded(1);
        Self { sender, receiver }
    }

    pub(crate) fn set(&self) {
        self.sender.close();
    }

    pub(crate) fn is_set(&self) -> bool {
        self.sender.is_closed()
    }

    pub(crate) async fn wait(&self) {
        self.receiver.recv().await.ok();
    }
}
