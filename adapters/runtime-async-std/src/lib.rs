//! The [`Runtime`] and [`Launcher`](pegboard_core::ports::Launcher) ports on async-std.
//!
//! async-std's executor and reactor are global and run on threads of their own, so this adapter
//! also works under smol or a plain `block_on`. async-std is no longer maintained.

mod launcher;
mod program;
#[cfg(unix)]
mod watchdog;

use std::io;
use std::time::{Duration, Instant, SystemTime};

use async_std::task;
use pegboard_core::ports::{BoxFuture, Runtime};

/// Timers, tasks and child processes on async-std.
///
/// Its tasks are not dropped when `main` returns, so a child that ignores the end of its stdin
/// outlives a program that doesn't shut its toolkit down.
#[derive(Debug, Clone)]
pub struct AsyncStdRuntime {
    origin: Instant,
}

impl AsyncStdRuntime {
    /// The global runtime.
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }
}

impl Default for AsyncStdRuntime {
    fn default() -> Self {
        Self::new()
    }
}

impl Runtime for AsyncStdRuntime {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn wall_time(&self) -> SystemTime {
        SystemTime::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(task::sleep(duration))
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        task::spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        task::spawn_blocking(work);
    }

    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        Ok(getrandom::fill(buffer)?)
    }
}
