//! Taking a record exactly once, even if the reply is lost.
//!
//! A take moves the record to a key that its nonce names, so sending it again gives the same record.
//! Then the taker, who alone knows whether the record arrived, finishes the take: it drops that copy,
//! or else puts it back. Both leave the nonce void, in case the take itself is still on its way.

use std::sync::{Arc, Mutex, Weak};
use std::{io, thread};

use pegboard_core::ports::RecordKey;
use redis::Cmd;

use crate::locks::Locks;
use crate::pool::{Pool, RETRY_PAUSE};
use crate::{guard, keys, nonce, script};

/// `KEYS`: the records, the write. `ARGV`: the id. The second is not used.
///
/// The copy starts with a `+`, since a record may be as empty as a void nonce. It waits a day for its
/// taker. Deleting comes first, since a server that is out of memory allows that.
const TAKE: &str = "
local copy = redis.call('GET', KEYS[2])
if copy then return copy ~= '' and string.sub(copy, 2) end
local record = redis.call('HGET', KEYS[1], ARGV[1])
if not record then return false end
redis.call('HDEL', KEYS[1], ARGV[1])
redis.call('SET', KEYS[2], '+' .. record, 'EX', 86400)
return record";

/// `KEYS`: the records, the write. `ARGV`: the id, whether it arrived.
const FINISH: &str = "
local copy = redis.call('GET', KEYS[2])
redis.call('DEL', KEYS[2])
redis.call('SET', KEYS[2], '', 'EX', 600)
if ARGV[2] == '0' and copy and copy ~= '' then
  redis.call('HSETNX', KEYS[1], ARGV[1], string.sub(copy, 2))
end
return 1";

pub(crate) struct Takes {
    pool: Arc<Pool>,
    /// The commands that finish them, by nonce. While there are any, a thread keeps trying, and
    /// no other take begins.
    unfinished: Mutex<Vec<(String, Cmd)>>,
}

impl Takes {
    pub(crate) fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: Arc::clone(pool), unfinished: Mutex::default() }
    }

    pub(crate) fn take(
        self: &Arc<Self>,
        key: &RecordKey,
        locks: &Locks,
    ) -> io::Result<Option<Vec<u8>>> {
        let nonce = nonce()?;
        let own_keys = [keys::records(key.kind()), keys::write(&nonce)];
        let taken = locks.write(key, TAKE, &own_keys, &[key.id().as_bytes(), b""]);
        if matches!(taken, Ok(None)) {
            return taken;
        }
        let mut finish = script(FINISH, &own_keys);
        finish.arg(key.id()).arg(taken.is_ok());
        if self.pool.run::<()>(&finish).is_err() {
            self.finish_later(nonce, finish);
        }
        taken
    }

    fn finish_later(self: &Arc<Self>, nonce: String, finish: Cmd) {
        let mut unfinished = guard(&self.unfinished);
        unfinished.push((nonce, finish));
        if unfinished.len() == 1 {
            let takes = Arc::downgrade(self);
            // Without the thread, the next use of the store does it.
            thread::Builder::new().spawn(move || keep_trying(&takes)).ok();
        }
    }

    /// It fails only while the server is down.
    pub(crate) fn finish_all(&self) -> io::Result<()> {
        loop {
            let Some((nonce, finish)) = guard(&self.unfinished).first().cloned() else {
                return Ok(());
            };
            match self.pool.run::<()>(&finish) {
                Err(error) if error.kind() == io::ErrorKind::NotConnected => return Err(error),
                // A server that refuses this must still be read from.
                _ => guard(&self.unfinished).retain(|(other, _)| *other != nonce),
            }
        }
    }
}

fn keep_trying(takes: &Weak<Takes>) {
    while takes.upgrade().is_some_and(|takes| takes.finish_all().is_err()) {
        thread::sleep(RETRY_PAUSE);
    }
}
