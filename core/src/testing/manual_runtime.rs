//! A runtime whose clock moves only when every task is waiting for it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use futures::channel::oneshot;
use futures::executor::LocalPool;
use futures::future::{BoxFuture, FutureExt};
use futures::task::SpawnExt;

use crate::base::sync::lock;
use crate::ports::Runtime;

/// A single-threaded [`Runtime`] with a simulated clock. An hour's timeout takes no real time, and
/// a test takes the same steps on every run.
///
/// ```
/// use std::time::Duration;
/// use pegboard_core::{ports::Runtime, testing::ManualRuntime};
///
/// let runtime = ManualRuntime::new();
/// runtime.run(runtime.sleep(Duration::from_secs(3600)));
/// assert_eq!(runtime.now(), Duration::from_secs(3600));
/// ```
#[derive(Clone, Default)]
pub struct ManualRuntime(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: Duration,
    timers: BTreeMap<Duration, Vec<oneshot::Sender<()>>>,
    spawned: Vec<BoxFuture<'static, ()>>,
    counter: u8,
}

impl ManualRuntime {
    /// A runtime at time zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `test` and the tasks that it spawns, jumping to the next timer whenever all are waiting.
    /// Tasks that are left when it ends are dropped.
    ///
    /// # Panics
    /// If `test` waits for something that can never happen.
    pub fn run<F: Future>(&self, test: F) -> F::Output {
        let mut pool = LocalPool::new();
        let mut test = pin!(test);
        let woken = Arc::new(Flag(AtomicBool::new(true)));
        let waker = Waker::from(Arc::clone(&woken));
        loop {
            pool.run_until_stalled();
            let spawned = std::mem::take(&mut lock(&self.0).spawned);
            if !spawned.is_empty() {
                for task in spawned {
                    pool.spawner().spawn(task).ok();
                }
            } else if woken.0.swap(false, Ordering::SeqCst) {
                if let Poll::Ready(output) = test.as_mut().poll(&mut Context::from_waker(&waker)) {
                    return output;
                }
            } else {
                assert!(self.fire_next_timer(), "every task is waiting, and no timer is set");
            }
        }
    }

    /// Moves the clock to the next timer that is still awaited. `false` if there is none.
    fn fire_next_timer(&self) -> bool {
        let mut state = lock(&self.0);
        while let Some((due, sleepers)) = state.timers.pop_first() {
            let mut woke_any = false;
            for sleeper in sleepers {
                woke_any |= sleeper.send(()).is_ok();
            }
            if woke_any {
                state.now = due;
                return true;
            }
        }
        false
    }
}

impl Runtime for ManualRuntime {
    fn now(&self) -> Duration {
        lock(&self.0).now
    }

    fn wall_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (sleeper, alarm) = oneshot::channel();
        let mut state = lock(&self.0);
        let due = state.now.saturating_add(duration);
        state.timers.entry(due).or_default().push(sleeper);
        alarm.map(drop).boxed()
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        lock(&self.0).spawned.push(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(async move { work() }.boxed());
    }

    /// Counts, so that tests repeat. These bytes are not fit for keys.
    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = lock(&self.0);
        state.counter = state.counter.wrapping_add(1);
        buffer.fill(state.counter);
        Ok(())
    }
}

impl fmt::Debug for ManualRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualRuntime").field("now", &self.now()).finish_non_exhaustive()
    }
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}
