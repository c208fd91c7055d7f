//! Word from another process, which runs the server for us, that the server has lost its state.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Client, Context};
use crate::base::sync::lock;
use crate::wire::Notification;

#[derive(Clone)]
pub(crate) struct OutsideNotice {
    /// No other notice has it, even under another config.
    pub(crate) number: u64,
    pub(crate) text: Arc<str>,
}

impl Context {
    /// Takes a gateway's notice.
    pub(super) fn pass_on_notice(&self, notification: &Notification) {
        // Any other server could use it to speak as Pegboard.
        if !self.is_behind_gateway {
            return;
        }
        if let Some(text) = notification.fields().text("message") {
            self.tell_callers(&text);
        }
    }

    /// Gives a notice to our own callers if we have any, and otherwise to the log.
    pub(crate) fn tell_callers(&self, text: &str) {
        if self.ports.relays {
            self.add_notice(text);
        } else {
            tracing::warn!("{}", self.quote(text));
        }
    }

    /// Has each caller that has used this server told `text`, once. It replaces an earlier one for
    /// those who have yet to hear that, since both say that their state is gone.
    fn add_notice(&self, text: &str) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        *lock(&self.outside_notice) = Some(OutsideNotice { number, text: self.quote(text).into() });
    }
}

impl Client {
    /// The latest notice that was [added](Context::add_notice).
    pub(crate) fn outside_notice(&self) -> Option<OutsideNotice> {
        lock(&self.context.outside_notice).clone()
    }
}
