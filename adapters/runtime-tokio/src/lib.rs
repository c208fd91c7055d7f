//! The [`Runtime`] and [`Launcher`](pegboard_core::ports::Launcher) ports on tokio.
//!
//! The adapter holds a handle to its runtime and doesn't rely on the calling thread's, because
//! core spawns from destructors, which run on whichever thread drops a value.

mod launcher;
mod program;
#[cfg(unix)]
mod watchdog;

use std::io;
use std::time::{Duration, Instant, SystemTime};

use pegboard_core::ports::{BoxFuture, Runtime};
use tokio::runtime::Handle;

/// Timers, tasks and child processes on a tokio runtime, which must have I/O and time enabled.
///
/// On Windows each running stdio server keeps up to three of the runtime's blocking threads waiting
/// on its pipes. Allow for that in `max_blocking_threads`.
#[derive(Debug, Clone)]
pub struct TokioRuntime {
    handle: Handle,
    origin: Instant,
}

impl TokioRuntime {
    /// Uses the runtime behind `handle`.
    pub fn new(handle: Handle) -> Self {
        Self { handle, origin: Instant::now() }
    }

    /// Uses the runtime that this thread is in, if it is in one.
    pub fn current() -> Option<Self> {
        Handle::try_current().ok().map(Self::new)
    }
}

impl Runtime for TokioRuntime {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn wall_time(&self) -> SystemTime {
        SystemTime::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let _entered = self.handle.enter();
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.handle.spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.handle.spawn_blocking(work);
    }

    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        Ok(getrandom::fill(buffer)?)
    }
}
