//! The storage ports in memory, for tests and for programs that must leave nothing on disk.
//!
//! Clones share their records, so two toolkits on one store behave as two processes on one disk.

mod records;
mod skills;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use records::MemoryStore;
pub use skills::MemorySkills;

/// Each update is one map operation, so a panic elsewhere can't have left it half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
