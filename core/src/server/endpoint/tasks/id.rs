//! A served task's id, which is also the start of its records' keys.

use std::io;

use crate::base::text::digest;
use crate::model::Caller;
use crate::ports::{RecordKey, Runtime, random_id};

const LENGTH: usize = 48;

/// 48 hex digits: 12 of the expiry, 8 that stand for the caller, and 28 random ones. So a list of
/// keys is enough to count tasks and to prune them. The oldest sorts first.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct TaskId(String);

impl TaskId {
    /// `expires_at` is in milliseconds since the Unix epoch.
    pub(super) fn new(caller: &Caller, expires_at: u64, runtime: &dyn Runtime) -> io::Result<Self> {
        let expiry = expires_at.min(0xffff_ffff_ffff);
        Ok(Self(format!("{expiry:012x}{:.8}{:.28}", owner(caller), random_id(runtime)?)))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (text.len() == LENGTH && is_hex).then(|| Self(text.to_owned()))
    }

    /// The id and the number that [`Self::key`] made `key` of.
    pub(super) fn of(key: &RecordKey) -> (Self, u64) {
        let (id, number) = key.id().split_at(LENGTH);
        (Self(id.to_owned()), u64::from_str_radix(number, 16).unwrap_or(0))
    }

    pub(super) fn key(&self, kind: &str, number: u64) -> RecordKey {
        let id = format!("{}{number:016x}", self.0);
        RecordKey::from_parts(kind, &id).unwrap_or_else(|| RecordKey::new(kind, [id]))
    }

    /// One of sixteen keys. A store may keep something for each key that was ever locked.
    pub(super) fn lock_key(&self, kind: &str) -> RecordKey {
        RecordKey::new(kind, ["lock", &self.0[LENGTH - 1..]])
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn expires_at(&self) -> u64 {
        u64::from_str_radix(&self.0[..12], 16).unwrap_or(0)
    }

    /// Whether it may be the task of this [`owner`]. Only its record can say that it is.
    pub(super) fn may_belong_to(&self, owner: &str) -> bool {
        owner.starts_with(&self.0[12..20])
    }
}

/// What stands for `caller` in a task's id and record.
pub(super) fn owner(caller: &Caller) -> String {
    digest([caller.identity()])
}
