//! Time, tasks and randomness.

use std::io;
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
