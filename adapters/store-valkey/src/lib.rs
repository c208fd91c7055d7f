//! The [`RecordStore`] port on Valkey or Redis, for processes on several machines.
//!
//! | Key | Holds |
//! |---|---|
//! | `pegboard:records:KIND` | a hash of that kind's records, by id |
//! | `pegboard:count:KIND:ID` | a count, until its window ends |
//! | `pegboard:lock:KIND:ID` | a lock's holder, for as long as that renews it |
//! | `pegboard:write:NONCE` | what makes it safe to send a write again |
//! | `pegboard:imported` | the set of every `KIND:ID` that an import has copied or passed over |

mod address;
mod connection;
mod durability;
mod import;
mod keys;
mod locks;
mod pool;
mod takes;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use pegboard_core::ports::{Count, RecordKey, RecordLock, RecordStore};
use redis::{Cmd, FromRedisValue, cmd};

use crate::address::Address;
use crate::connection::Connector;
pub use crate::import::Imported;
use crate::locks::Locks;
use crate::pool::Pool;
use crate::takes::Takes;

/// `KEYS`: the records, the write. `ARGV`: the id, the bytes.
///
/// A write that is sent again must not bring back what someone has taken since.
const PUT: &str = "
if redis.call('SET', KEYS[2], '', 'NX', 'EX', 60) then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
end
return 1";

/// `KEYS`: the count. `ARGV`: the window, in milliseconds.
const INCREMENT: &str = "
if redis.call('PTTL', KEYS[1]) <= 0 then redis.call('SET', KEYS[1], 0, 'PX', ARGV[1]) end
return {redis.call('INCR', KEYS[1]), math.max(redis.call('PTTL', KEYS[1]), 1)}";

/// Keeps a time within what the server's scripts can count exactly.
const LONGEST_WINDOW: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Records in one Valkey or Redis server. Its clones share up to 16 connections.
///
/// An operation fails once the server has been silent for two seconds, and later ones fail at once
/// until it answers again. The error of a server that is down is
/// [`NotConnected`](io::ErrorKind::NotConnected).
///
/// A lock is a lease, which ends five seconds after its holder does. If it runs out under a holder
/// that has stalled, that holder's writes are refused. Dropping a lock waits for the server.
///
/// ```no_run
/// use pegboard_core::ports::{RecordKey, RecordStore};
/// use pegboard_store_valkey::ValkeyStore;
///
/// let store = ValkeyStore::new("redis://127.0.0.1:6379")?;
/// store.put(&RecordKey::new("note", ["first"]), b"hello")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ValkeyStore {
    pool: Arc<Pool>,
    locks: Arc<Locks>,
    takes: Arc<Takes>,
}

/// A store can't be set up as asked. The message never quotes the URL, which may hold a password.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ValkeyError {
    /// The URL is wrong in this way.
    #[error(
        "{0}. It has the form redis://USER:PASSWORD@HOST:PORT/DATABASE, where only HOST is needed, or rediss:// for TLS"
    )]
    Url(&'static str),
    /// What was given to [`ValkeyStore::trust`] is not one or more certificates.
    #[error("the PEM holds no certificate, or a damaged one")]
    Authority,
}

impl ValkeyStore {
    /// The store at `url`. Nothing connects until it is used.
    ///
    /// That is `redis://USER:PASSWORD@HOST:PORT/DATABASE`, `rediss://` for TLS, `valkey://` or
    /// `valkeys://` likewise, or `unix:///PATH?user=USER&pass=PASSWORD&db=DATABASE`.
    pub fn new(url: &str) -> Result<Self, ValkeyError> {
        Ok(Self::with(Connector::new(Address::parse(url)?)))
    }

    /// Also trusts the certificate authorities in `pem`, besides the system's.
    pub fn trust(self, pem: &[u8]) -> Result<Self, ValkeyError> {
        Ok(Self::with(self.pool.connector().trusting(pem)?))
    }

    fn with(connector: Connector) -> Self {
        let pool = Arc::new(Pool::new(connector));
        Self { locks: Arc::new(Locks::new(&pool)), takes: Arc::new(Takes::new(&pool)), pool }
    }

    /// The server's host and port, or its socket, and any database but the first.
    pub fn address(&self) -> String {
        self.pool.connector().address.to_string()
    }

    /// The pool, once any record that a failed take removed is back in its place.
    fn ready(&self) -> io::Result<&Arc<Pool>> {
        self.takes.finish_all()?;
        Ok(&self.pool)
    }

    fn run<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        self.ready()?.run(command)
    }
}

impl RecordStore for ValkeyStore {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.run(cmd("HGET").arg(keys::records(key.kind())).arg(key.id()))
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.ready()?;
        let keys = [keys::records(key.kind()), keys::write(&nonce()?)];
        self.locks.write(key, PUT, &keys, &[key.id().as_bytes(), bytes])
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.ready()?;
        self.takes.take(key, &self.locks)
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        let ids: Vec<String> = self.run(cmd("HKEYS").arg(keys::records(kind)))?;
        Ok(ids.iter().filter_map(|id| RecordKey::from_parts(kind, id)).collect())
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        self.ready()?;
        self.locks.acquire(key).map(RecordLock::new)
    }

    fn increment(&self, key: &RecordKey, window: Duration, _: SystemTime) -> io::Result<Count> {
        let window = window.min(LONGEST_WINDOW).as_millis().max(1).to_string();
        let (total, left) = self.run(script(INCREMENT, &[keys::count(key)]).arg(window))?;
        Ok(Count::new(total, Duration::from_millis(left)))
    }
}

impl fmt::Debug for ValkeyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ValkeyStore").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// The command that runs `source` as one step. Its arguments are still to be added.
fn script(source: &str, keys: &[String]) -> Cmd {
    let mut command = cmd("EVAL");
    command.arg(source).arg(keys.len()).arg(keys);
    command
}

fn nonce() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
