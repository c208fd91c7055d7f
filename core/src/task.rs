//! Timeouts, blocking work and background tasks, built on the [`Runtime`] port.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, FutureExt, abortable, poll_fn};

use crate::ports::Runtime;

/// Gives the output of `work`, or `None` once `limit` has passed.
pub async fn within<F: Future>(
    runtime: &dyn Runtime,
    limit: Duration,
    work: F,
) -> Option<F::Output> {
    let deadline = runtime.now().saturating_add(limit);
    let mut work = pin!(work);
    let mut timer = None;
    poll_fn(|cx| {
        if let Poll::Ready(output) = work.as_mut().poll(cx) {
            return Poll::Ready(Some(output));
        }
        // A flooding peer can use up a runtime's polling budget before the timer is reached.
        let left = deadline.saturating_sub(runtime.now());
        if left.is_zero() {
            return Poll::Ready(None);
        }
        timer.get_or_insert_with(|| runtime.sleep(left)).poll_unpin(cx).map(|()| None)
    })
    .await
}

/// Runs `work` where it may block. A panic in it continues in the caller.
pub async fn blocking<T: Send + 'static>(
    runtime: &dyn Runtime,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, receiver) = oneshot::channel();
    runtime.spawn_blocking(Box::new(move || {
        sender.send(catch_unwind(AssertUnwindSafe(work))).ok();
    }));
    match receiver.await {
        Ok(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        // The runtime is shutting down, and is about to drop this task too.
        Err(oneshot::Canceled) => std::future::pending().await,
    }
}

/// Lets other tasks and timers run. A loop over a peer that never pauses would starve them.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// A background task that ends when this handle is dropped.
#[derive(Debug)]
pub(crate) struct Task(AbortHandle);

impl Task {
    pub(crate) fn spawn(
        runtime: &dyn Runtime,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (work, handle) = abortable(work);
        runtime.spawn(work.map(drop).boxed());
        Self(handle)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Locks `mutex`. No update under these locks can be left half done, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
