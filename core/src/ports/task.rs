//! Timeouts, blocking work, background tasks and random ids, built on the [`Runtime`] port.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, FutureExt, abortable, poll_fn};

use super::Runtime;
use crate::base::text::hex;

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
        // Read the clock too: a peer that floods `work` can use up the runtime's polling budget,
        // and then the timer never fires.
        let left = deadline.saturating_sub(runtime.now());
        if left.is_zero() {
            return Poll::Ready(None);
        }
        let timer = timer.get_or_insert_with(|| runtime.sleep(left));
        timer.poll_unpin(cx).map(|()| None)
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
        Ok(Ok(output)) => output,
        Ok(Err(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(oneshot::Canceled) => std::future::pending().await,
    }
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

/// 128 bits that no one can guess, in hex.
pub(crate) fn random_id(runtime: &dyn Runtime) -> std::io::Result<String> {
    let mut bytes = [0; 16];
    runtime.fill_random(&mut bytes)?;
    Ok(hex(&bytes))
}
