//! The signal that an endpoint is shutting down.

use async_channel::{Receiver, Sender};

/// A channel on which nothing is sent: closing it wakes all who wait. Clones share it.
#[derive(Clone)]
pub(super) struct Shutdown {
    sender: Sender<()>,
    receiver: Receiver<()>,
}

impl Shutdown {
    pub(super) fn new() -> Self {
        let (sender, receiver) = async_channel::bounded(1);
        Self { sender, receiver }
    }

    pub(super) fn begin(&self) {
        self.sender.close();
    }

    pub(super) fn has_begun(&self) -> bool {
        self.sender.is_closed()
    }

    /// Completes once the shutdown has begun.
    pub(super) async fn wait(&self) {
        self.receiver.recv().await.ok();
    }
}
