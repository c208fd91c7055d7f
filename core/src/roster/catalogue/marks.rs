//! Keeping a list's marks current: which of its tools differ from the server's pin.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::Catalogue;
use crate::base::sync::lock;
use crate::model::{Change, Listed};
use crate::roster::Snapshot;
use crate::roster::snapshot::PinCheck;

/// Compares a list with its pin. Only lists of tools have one.
pub(in crate::roster) trait Marker<T>: Send + Sync {
    /// `list` with each item marked. Its items are the same `Arc` if no mark has changed.
    fn mark<'a>(&'a self, list: &'a Snapshot<T>, source: Source) -> BoxFuture<'a, Snapshot<T>>;
}

/// Where a list comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::roster) enum Source {
    /// The server, just now.
    Server,
    /// Memory, or the store.
    Earlier,
}

impl<T: Listed> Catalogue<T> {
    /// Whether an `accept`, or the end of an outage, could change its marks.
    pub(in crate::roster) fn awaits_pin(&self) -> bool {
        let state = lock(&self.state);
        self.marker.is_some()
            && state.snapshot.as_ref().is_some_and(|list| list.pin_check != PinCheck::Passed)
    }

    /// Compares the copy in memory with the pin again.
    pub(in crate::roster) async fn follow_pin(&self) {
        let (Some(marker), Some(old)) = (&self.marker, self.snapshot()) else { return };
        let new = marker.mark(&old, Source::Earlier).await;
        if Arc::ptr_eq(&new.items, &old.items) && new.pin_check == old.pin_check {
            return;
        }
        let has_passed = new.pin_check == PinCheck::Passed;
        {
            let mut state = lock(&self.state);
            // A renewal may have come meanwhile.
            let is_old = |list: &Snapshot<T>| {
                Arc::ptr_eq(&list.items, &old.items) && list.listed_at == old.listed_at
            };
            if !state.snapshot.as_ref().is_some_and(is_old) {
                return;
            }
            state.snapshot = Some(new);
        }
        self.environment.schedule.make_due(&self.client.context.label);
        self.outdate_roster();
        self.client.context.changes.publish(&Change::List(self.list.topic));
        if has_passed {
            self.save_as_passed().await;
        }
    }

    /// Marks a list that the server has just given.
    pub(super) async fn mark_fresh(&self, mut new: Snapshot<T>) -> Snapshot<T> {
        if let Some(old) = self.snapshot().filter(|old| old.has_same_items_as(&new)) {
            new.items = old.items;
            new.pin_check = old.pin_check;
            // The pin may have been replaced or deleted since another process saved this list.
            let was_checked_here = old.epoch.is_some();
            if was_checked_here && new.pin_check == PinCheck::Passed {
                return new;
            }
        }
        match &self.marker {
            Some(marker) => marker.mark(&new, Source::Server).await,
            None => new,
        }
    }

    /// Marks a saved list that isn't known to pass, and says whether it now does.
    pub(super) async fn mark_saved(&self, saved: &mut Option<Snapshot<T>>) -> bool {
        let (Some(marker), Some(list)) = (&self.marker, saved) else { return false };
        if list.pin_check == PinCheck::Passed {
            return false;
        }
        *list = marker.mark(list, Source::Earlier).await;
        list.pin_check == PinCheck::Passed
    }

    /// Spares the next process reading the pin, so it is no loss if this fails.
    pub(super) async fn save_as_passed(&self) {
        let Some(cache) = &self.cache else { return };
        let account = self.account().await;
        let saved = self.to_saved(&account);
        if saved.snapshot.is_some() {
            cache.try_save(self.list, &self.client.context, &account, &saved).await.ok();
        }
    }
}
