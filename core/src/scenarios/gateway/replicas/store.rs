//! One replica's way to the shared store, which can fail, hang or be slow.

use std::io::ErrorKind;
use std::time::SystemTime;

use super::*;

/// What the store's errors say, and no caller may hear.
pub(in crate::scenarios::gateway) const ADDRESS: &str = "store.example:6379";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::scenarios::gateway) enum Fault {
    /// Operations fail, and change nothing.
    Refused,
    /// The first operation happens, but its reply is lost. The rest are refused.
    ReplyLost,
    /// Operations wait until the store is back, and then happen.
    Hung,
    /// Only reading works.
    DiskFull,
}

#[derive(Default)]
struct State {
    operations: usize,
    puts: usize,
    /// The fault, the number of the operation that it starts with, and how long it lasts.
    planned: Option<(Fault, usize, Duration)>,
    /// The fault, and when it ends.
    current: Option<(Fault, Duration)>,
    /// Decides how long each operation takes, unless it is 0.
    seed: u64,
}

/// It is also the replica's runtime, since on a manual clock only that can delay blocking work.
#[derive(Clone)]
pub(in crate::scenarios::gateway) struct Store {
    world: World,
    state: Arc<Mutex<State>>,
}

impl Store {
    pub(in crate::scenarios::gateway) fn new(world: &World) -> Self {
        Self { world: world.clone(), state: Arc::default() }
    }

    /// Lets `operations` more succeed, and then has `fault` for `seconds`.
    pub(in crate::scenarios::gateway) fn fail_after(
        &self,
        operations: usize,
        fault: Fault,
        seconds: u64,
    ) {
        let mut state = self.state.lock().unwrap();
        state.planned = Some((fault, state.operations + operations, Duration::from_secs(seconds)));
    }

    pub(in crate::scenarios::gateway) fn puts(&self) -> usize {
        self.state.lock().unwrap().puts
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state.lock().unwrap().current.is_some()
    }

    /// Makes each operation take up to 16 ms, so that replicas overtake each other.
    pub(super) fn vary_speed(&self, seed: u64) {
        self.state.lock().unwrap().seed = seed;
    }

    fn operate<T>(&self, writes: bool, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state.lock().unwrap();
        let Some((fault, _)) = state.current.as_mut().filter(|(_, end)| self.now() < *end) else {
            return work();
        };
        match fault {
            Fault::DiskFull if writes => return Err(ErrorKind::StorageFull.into()),
            Fault::DiskFull | Fault::Hung => return work(),
            Fault::ReplyLost => {
                work()?;
                *fault = Fault::Refused;
            }
            Fault::Refused => {}
        }
        Err(io::Error::new(ErrorKind::ConnectionReset, ADDRESS))
    }

    /// Counts an operation, and says how long it waits before it happens.
    fn begin(&self) -> Duration {
        let mut state = self.state.lock().unwrap();
        if let Some((fault, first, lasts)) = state.planned
            && state.operations == first
        {
            state.current = Some((fault, self.now() + lasts));
        }
        state.operations += 1;
        if let Some((Fault::Hung, end)) = state.current {
            return end.saturating_sub(self.now());
        }
        state.seed = state.seed.wrapping_mul(6_364_136_223_846_793_005);
        Duration::from_millis(state.seed >> 60)
    }
}

impl RecordStore for Store {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.operate(false, || self.world.get(key))
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.state.lock().unwrap().puts += 1;
        self.operate(true, || self.world.put(key, bytes))
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.operate(true, || self.world.take(key))
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        self.operate(false, || self.world.list(kind))
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        let why = "a waiting call must need no lock, whose holder may be killed";
        assert!(["served-task", "pin"].contains(&key.kind()), "{why}");
        self.operate(true, || self.world.lock(key))
    }
}

impl Runtime for Store {
    fn now(&self) -> Duration {
        self.world.runtime.now()
    }

    fn wall_time(&self) -> SystemTime {
        self.world.runtime.wall_time()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.world.runtime.sleep(duration)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.world.runtime.spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(self.sleep(self.begin()).map(|()| work()).boxed());
    }

    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        self.world.runtime.fill_random(buffer)
    }
}
