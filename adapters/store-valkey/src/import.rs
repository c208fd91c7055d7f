//! Copying in records from another store, once each.

use std::io;

use pegboard_core::ports::RecordKey;
use redis::cmd;

use crate::{ValkeyStore, keys};

/// `KEYS`: the records, the set of those met. `ARGV`: the id, the bytes.
///
/// It is one step, so an import that is killed, or that races another, can't copy without noting it.
const IMPORT: &str = "
local name = string.sub(KEYS[1], #'pegboard:records:' + 1) .. ':' .. ARGV[1]
local is_new = redis.call('SADD', KEYS[2], name) == 1
local there = redis.call('HGET', KEYS[1], ARGV[1])
if there then return there == ARGV[2] and 1 or 2 end
if not is_new then return 3 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 0";

/// What [`ValkeyStore::import`] did with a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Imported {
    /// It is now there.
    Copied,
    /// It was there already.
    Same,
    /// Another record has its key, and stays.
    Different,
    /// It is not there, and stays out, since an import has met its key before.
    Removed,
}

impl ValkeyStore {
    /// Copies a record in, unless one is there, or an import from anywhere has ever met its key.
    pub fn import(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<Imported> {
        self.ready()?;
        let keys = [keys::records(key.kind()), keys::IMPORTED.to_owned()];
        Ok(match self.locks.write(key, IMPORT, &keys, &[key.id().as_bytes(), bytes])? {
            0_u8 => Imported::Copied,
            1 => Imported::Same,
            2 => Imported::Different,
            _ => Imported::Removed,
        })
    }

    /// Keeps every later [`import`](Self::import) from copying this record.
    pub fn never_import(&self, key: &RecordKey) -> io::Result<()> {
        self.run(cmd("SADD").arg(keys::IMPORTED).arg(keys::name(key)))
    }

    /// Whether [`import`](Self::import) would copy this record.
    pub fn would_import(&self, key: &RecordKey) -> io::Result<bool> {
        let was_met: bool = self.run(cmd("SISMEMBER").arg(keys::IMPORTED).arg(keys::name(key)))?;
        let is_there: bool =
            self.run(cmd("HEXISTS").arg(keys::records(key.kind())).arg(key.id()))?;
        Ok(!was_met && !is_there)
    }
}
