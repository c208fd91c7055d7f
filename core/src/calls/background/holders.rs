//! The background calls that this process holds.

use std::sync::{Arc, Mutex};

use async_channel::{Receiver, Sender};

use crate::base::sync::lock;

#[derive(Clone, Default)]
pub(crate) struct Holders(Arc<Mutex<Vec<Holder>>>);

/// Neither channel carries anything. Each says what it has to by closing.
struct Holder {
    stop: Sender<()>,
    done: Receiver<()>,
}

/// Counts one call as held, until it is dropped.
pub(crate) struct Holding {
    stop: Receiver<()>,
    _done: Sender<()>,
}

impl Holders {
    pub(crate) fn add(&self) -> Holding {
        let (stop, stopped) = async_channel::bounded(1);
        let (_done, done) = async_channel::bounded(1);
        let mut holders = lock(&self.0);
        holders.retain(|holder| !holder.done.is_closed());
        holders.push(Holder { stop, done });
        Holding { stop: stopped, _done }
    }

    pub(crate) fn are_any_left(&self) -> bool {
        lock(&self.0).iter().any(|holder| !holder.done.is_closed())
    }

    /// Returns once each has cancelled its call, and recorded that.
    pub(in crate::calls) async fn stop_all(&self) {
        let holders = std::mem::take(&mut *lock(&self.0));
        for holder in &holders {
            holder.stop.close();
        }
        for holder in holders {
            holder.done.recv().await.ok();
        }
    }
}

impl Holding {
    pub(crate) async fn until_stopped(&self) {
        self.stop.recv().await.ok();
    }
}
