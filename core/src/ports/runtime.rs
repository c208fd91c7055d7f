//! Time, tasks and randomness.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;

/// An async runtime and its clocks.
///
/// This one wraps another, and shifts its time of day:
///
/// ```
/// use std::io;
/// use std::time::{Duration, SystemTime};
/// use pegboard_core::ports::{BoxFuture, Runtime};
///
/// struct Ahead<R>(R, Duration);
///
/// impl<R: Runtime> Runtime for Ahead<R> {
///     fn now(&self) -> Duration {
///         self.0.now()
///     }
///
///     fn wall_time(&self) -> SystemTime {
///         self.0.wall_time() + self.1
///     }
///
///     fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
///         self.0.sleep(duration)
///     }
///
///     fn spawn(&self, task: BoxFuture<'static, ()>) {
///         self.0.spawn(task);
///     }
///
///     fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
///         self.0.spawn_blocking(work);
///     }
///
///     fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
///         self.0.fill_random(buffer)
///     }
/// }
///
/// # #[cfg(feature = "testing")] {
/// let runtime = pegboard_core::testing::ManualRuntime::new();
/// let hour = Duration::from_secs(3600);
/// assert_eq!(Ahead(runtime.clone(), hour).wall_time(), runtime.wall_time() + hour);
/// # }
/// ```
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

    /// Fills `buffer` with cryptographically secure random bytes.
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
