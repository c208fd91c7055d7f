//! One life of a server, from its start to its end, and why it ended.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use crate::model::Exit;

/// Why a server stopped, or lost what it held for us.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Its process ended by itself.
    Exited(Exit),
    ConnectionLost,
    SessionExpired,
    /// It had been idle for this long.
    Idle(Duration),
    EntryChanged,
    NewCode,
    /// Someone signed in to it or out of it, and a session belongs to one account.
    SignInChanged,
    StoppedOnRequest,
    RestartedOnRequest,
}

/// It is small, so that it can be kept long after its connection has gone.
pub(crate) struct Run {
    /// A later run has a greater one.
    pub(crate) number: u64,
    is_used: AtomicBool,
    ending: OnceLock<Ending>,
}

impl Run {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            is_used: AtomicBool::new(false),
            ending: OnceLock::new(),
        }
    }

    /// Whether it has had a tool call, a resource read or a prompt.
    pub(crate) fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Acquire)
    }

    pub(crate) fn mark_used(&self) {
        self.is_used.store(true, Ordering::Release);
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending.get().copied()
    }

    /// The first reason counts, since a process that we stop also exits.
    pub(super) fn end(&self, ending: Ending) {
        self.ending.set(ending).ok();
    }
}
