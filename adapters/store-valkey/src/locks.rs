//! Locks as leases, and the refusal of writes from a holder whose lease has run out.

use std::collections::HashSet;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pegboard_core::ports::RecordKey;
use redis::{FromRedisValue, Value, cmd};

use crate::connection::Failure;
use crate::pool::Pool;
use crate::{guard, keys, nonce, script};

const LEASE_MS: u64 = 5000;
const RENEW_EVERY: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);
/// How often one that waits for its turn checks that the server is still there.
const CHECK_EVERY: Duration = Duration::from_millis(500);

/// `KEYS`: the lock. `ARGV`: the holder, the lease.
const ACQUIRE: &str = "
if redis.call('GET', KEYS[1]) == ARGV[1] then return 1 end
return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0";

/// `KEYS`: the lock. `ARGV`: the holder, the new lease. One of no length releases the lock.
const SET_LEASE: &str = "
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])";

/// Goes before a write that has two keys and two arguments of its own. After those, `KEYS` has each
/// lock, and `ARGV` has that lock's holder.
const CHECK_LEASES: &str = "
for i = 3, #ARGV do
  if redis.call('GET', KEYS[i]) ~= ARGV[i] then return redis.status_reply('LAPSED') end
end";

pub(crate) struct Locks {
    pool: Arc<Pool>,
    /// The locks that a thread here holds or is asking for. Others wait for a turn, so that the
    /// server is polled by only one of them.
    turns: Mutex<HashSet<RecordKey>>,
    turn_ended: Condvar,
    held: Mutex<Vec<Lease>>,
}

#[derive(Clone, PartialEq)]
struct Lease {
    key: RecordKey,
    holder: String,
    thread: ThreadId,
}

/// Releases its lock when it is dropped.
pub(crate) struct HeldLock {
    lease: Lease,
    turn: Turn,
    _stop_renewing: mpsc::Sender<()>,
}

struct Turn {
    locks: Arc<Locks>,
    key: RecordKey,
}

impl Locks {
    pub(crate) fn new(pool: &Arc<Pool>) -> Self {
        Self {
            pool: Arc::clone(pool),
            turns: Mutex::default(),
            turn_ended: Condvar::new(),
            held: Mutex::default(),
        }
    }

    pub(crate) fn acquire(self: &Arc<Self>, key: &RecordKey) -> io::Result<HeldLock> {
        let turn = self.wait_for_turn(key)?;
        let lease = Lease { key: key.clone(), holder: nonce()?, thread: thread::current().id() };
        let mut acquire = script(ACQUIRE, &[keys::lock(key)]);
        acquire.arg(&lease.holder).arg(LEASE_MS);
        while !self.pool.run::<bool>(&acquire)? {
            thread::sleep(POLL);
        }
        guard(&self.held).push(lease.clone());

        let (stop, stopped) = mpsc::channel();
        let held = HeldLock { lease: lease.clone(), turn, _stop_renewing: stop };
        let pool = Arc::clone(&self.pool);
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                lease.set(&pool, LEASE_MS);
            }
        })?;
        Ok(held)
    }

    fn wait_for_turn(self: &Arc<Self>, key: &RecordKey) -> io::Result<Turn> {
        loop {
            let is_taken = |turns: &mut HashSet<_>| turns.contains(key);
            let waited =
                self.turn_ended.wait_timeout_while(guard(&self.turns), CHECK_EVERY, is_taken);
            let (mut turns, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if turns.insert(key.clone()) {
                return Ok(Turn { locks: Arc::clone(self), key: key.clone() });
            }
            drop(turns);
            self.pool.run::<()>(cmd("EXISTS").arg(keys::lock(key)))?;
        }
    }

    /// The leases that a write of `key` depends on. The port doesn't say, so they are the one on the
    /// record itself, and any of the same kind that this thread has taken.
    fn covering(&self, key: &RecordKey) -> Vec<Lease> {
        let thread = thread::current().id();
        let covers = |lease: &&Lease| {
            lease.key == *key || (lease.thread == thread && lease.key.kind() == key.kind())
        };
        guard(&self.held).iter().filter(covers).cloned().collect()
    }

    /// Runs the script `source`, which changes the record at `key`, unless a lease on that has run out.
    pub(crate) fn write<T: FromRedisValue>(
        &self,
        key: &RecordKey,
        source: &str,
        own_keys: &[String; 2],
        arguments: &[&[u8]; 2],
    ) -> io::Result<T> {
        loop {
            let leases = self.covering(key);
            let mut all_keys = own_keys.to_vec();
            all_keys.extend(leases.iter().map(|lease| keys::lock(&lease.key)));
            let mut command = script(&[CHECK_LEASES, source].concat(), &all_keys);
            command.arg(arguments[0]).arg(arguments[1]);
            for lease in &leases {
                command.arg(&lease.holder);
            }
            match self.pool.run(&command)? {
                // The lock was another thread's, which has just released it.
                Value::SimpleString(_) if self.covering(key) != leases => {}
                Value::SimpleString(_) => {
                    let lapsed = "a lock ran out while it was out of reach, so a write was refused";
                    return Err(self.pool.error(&Failure::Disconnected(lapsed.to_owned())));
                }
                reply => return self.pool.convert(reply),
            }
        }
    }
}

impl Lease {
    /// If this fails, the lease runs out by itself.
    fn set(&self, pool: &Arc<Pool>, millis: u64) {
        let mut command = script(SET_LEASE, &[keys::lock(&self.key)]);
        pool.run::<()>(command.arg(&self.holder).arg(millis)).ok();
    }
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        let locks = &self.turn.locks;
        guard(&locks.held).retain(|lease| *lease != self.lease);
        self.lease.set(&locks.pool, 0);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        guard(&self.locks.turns).remove(&self.key);
        self.locks.turn_ended.notify_all();
    }
}
