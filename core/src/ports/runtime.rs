//! Time, tasks and randomness.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;

/// An async runtime and its clocks.
pub trait Runtime: Send + Sync + 'static {
    /// Time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// The time of day, for records that outlive the process.
    fn wall_time(&self) -> SystemTime;

    /// Completes after `duration`, which may be as long as [`Duration::MAX`].
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `task` in the background. This is called from any thread, and from destructors.
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// Runs `work` where it may block without holding up tasks.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);

    /// Fills `buffer` with bytes that are fit for keys.
    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Runtime + ?Sized> Runtime for Arc<T> {
    fn now(&self) -> Duration {
        (**self).now()
    }

    fn wall_time(&self) -> SystemTime {
        (**self).wall_time()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        (**self).sleep(duration)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        (**self).spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        (**self).spawn_blocking(work);
    }

    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        (**self).fill_random(buffer)
    }
}
