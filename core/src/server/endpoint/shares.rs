//! Dividing a limit among callers.
//!
//! Where there are several, a caller gets a place only while more are free than it holds. Of 12
//! places, one that floods gets 6, and two that flood together get 4 each. A fixed reserve would be
//! gone with the second flood.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Inner;
use crate::base::sync::lock;
use crate::model::Caller;
use crate::ports::within;

/// How long it is believed that there are several callers. A flood asks no more often than this.
const SEVERAL_FOR: Duration = Duration::from_secs(1);
/// How long it is believed that there is only one. A new token needs its room at once.
const ALONE_FOR: Duration = Duration::from_millis(100);
/// How long the authenticator has to say which it is.
const ASK_TIMEOUT: Duration = Duration::from_secs(1);

/// The places under one limit, and who holds them.
pub(super) struct Shares {
    pub(super) limit: usize,
    held: Mutex<Holdings>,
}

#[derive(Default)]
struct Holdings {
    total: usize,
    /// By [`Caller::key`].
    by_caller: HashMap<u64, usize>,
}

/// How much of a limit a caller may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Allowance {
    Share,
    Whole,
}

/// Why there is no place for a caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NoRoom {
    /// What is free is held for the others.
    OverShare,
    Full,
}

/// One place. Dropping it frees the place.
pub(super) struct Permit {
    shares: Arc<Shares>,
    caller: u64,
}

impl Shares {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: Mutex::default() })
    }

    pub(super) fn take(
        self: &Arc<Self>,
        caller: &Caller,
        allowance: Allowance,
    ) -> Result<Permit, NoRoom> {
        let held = &mut *lock(&self.held);
        let free = self.limit - held.total;
        if free == 0 {
            return Err(NoRoom::Full);
        }
        let theirs = held.by_caller.entry(caller.key()).or_default();
        if allowance == Allowance::Share && *theirs >= free {
            return Err(NoRoom::OverShare);
        }
        *theirs += 1;
        held.total += 1;
        Ok(Permit { shares: Arc::clone(self), caller: caller.key() })
    }

    /// How many places each caller holds, by [`Caller::key`].
    pub(super) fn holdings(&self) -> HashMap<u64, usize> {
        lock(&self.held).by_caller.clone()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let held = &mut *lock(&self.shares.held);
        held.total -= 1;
        if let Entry::Occupied(mut theirs) = held.by_caller.entry(self.caller) {
            *theirs.get_mut() -= 1;
            if *theirs.get() == 0 {
                theirs.remove();
            }
        }
    }
}

/// What the authenticator last said, and until when that is believed.
pub(super) struct KnownAllowance {
    allowance: Allowance,
    until: Duration,
}

impl Default for KnownAllowance {
    fn default() -> Self {
        Self { allowance: Allowance::Share, until: Duration::ZERO }
    }
}

impl Inner {
    /// A place for an HTTP caller. Within its share, it doesn't matter whether there are others.
    pub(super) async fn take_place(
        &self,
        shares: &Arc<Shares>,
        caller: &Caller,
    ) -> Result<Permit, NoRoom> {
        match shares.take(caller, Allowance::Share) {
            // Boxed, so that other requests don't pay for the size of this.
            Err(NoRoom::OverShare) => shares.take(caller, Box::pin(self.allowance()).await),
            taken => taken,
        }
    }

    /// One request asks the authenticator, and those that come meanwhile get the same answer.
    pub(super) async fn allowance(&self) -> Allowance {
        let Some(authenticator) = &self.authenticator else { return Allowance::Whole };
        let mut known = self.known_allowance.lock().await;
        if self.runtime.now() < known.until {
            return known.allowance;
        }
        // If this request is dropped while it asks, the next must not ask again at once.
        known.until = self.runtime.now() + ALONE_FOR;
        let answer = within(&*self.runtime, ASK_TIMEOUT, authenticator.has_several_callers()).await;
        if let Some(Err(error)) = &answer {
            tracing::warn!("can't tell whether there are several callers: {error}");
        }
        let (allowance, lifetime) = match answer {
            Some(Ok(false)) => (Allowance::Whole, ALONE_FOR),
            _ => (Allowance::Share, SEVERAL_FOR),
        };
        *known = KnownAllowance { allowance, until: self.runtime.now() + lifetime };
        allowance
    }
}
