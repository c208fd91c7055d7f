//! Leaving a server's large results unread while a gateway has no room for them.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::context::Context;
use super::link::Router;
use crate::base::reply_budget::Charge;
use crate::base::sync::lock;
use crate::ports::Body;
use crate::wire::{Message, Notification, method};

/// How often a result that waits looks for room.
const RETRY: Duration = Duration::from_millis(20);

impl Router {
    /// If `message` is a result for a gateway's caller, waits until there is room for it, or its
    /// caller has left.
    pub(super) async fn wait_for_room(&self, message: &Message, leads_to_session: bool) {
        while let Some(arrival) = self.arrival_of(message)
            && !arrival.try_receive(message.payload_bytes(), self.context.runtime().now())
        {
            // A session would otherwise drop us for reading nothing, and all our callers with us.
            if leads_to_session {
                let waiting = Notification::new(method::SESSION_WAITING, None);
                self.post(Message::Notification(waiting)).await.ok();
            }
            self.context.hold_back().await;
        }
    }
}

impl Context {
    /// Leaves the server unread for a moment.
    async fn hold_back(&self) {
        self.runtime().sleep(RETRY).await;
        *lock(&self.held_back_at) = self.runtime().now();
    }

    /// When the server was last left unread. It is not to blame for its silence until then.
    pub(super) fn held_back_at(&self) -> Duration {
        *lock(&self.held_back_at)
    }

    /// `body`, read only as there is room. In an event stream, each line counts by itself.
    pub(super) fn metered(
        self: &Arc<Self>,
        body: Body,
        charge: Arc<Charge>,
        is_events: bool,
    ) -> Body {
        let meter = Meter {
            context: Arc::clone(self),
            body,
            charge,
            is_events,
            bytes: 0,
            line_ended: false,
        };
        stream::unfold(meter, async |mut meter| Some((meter.next().await?, meter))).boxed()
    }
}

struct Meter {
    context: Arc<Context>,
    body: Body,
    charge: Arc<Charge>,
    is_events: bool,
    bytes: usize,
    line_ended: bool,
}

impl Meter {
    async fn next(&mut self) -> Option<<Body as futures::Stream>::Item> {
        // A stream that is read on after a whole line had no result in it.
        if self.line_ended {
            self.bytes = 0;
            self.charge.clear();
        }
        let chunk = self.body.next().await?;
        if let Ok(chunk) = &chunk {
            self.bytes += chunk.len();
            self.line_ended = self.is_events && chunk.contains(&b'\n');
            while !self.charge.try_receive(self.bytes, self.context.runtime().now()) {
                self.context.hold_back().await;
            }
        }
        Some(chunk)
    }
}
