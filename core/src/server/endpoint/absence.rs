//! A legacy request that waits for the answer of a caller whose connection has gone.
//!
//! They may resume the stream. But while the request is open, a server that all callers share can't
//! put any other call's question, so it isn't kept for long.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_channel::Sender;

use super::Inner;
use super::replay::StreamKey;
use super::session::Session;
use crate::base::sync::lock;
use crate::model::Caller;
use crate::ports::within;

/// How long the caller may be away.
const ABSENCE: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The streams whose requests wait for an answer. Each has a channel, which is signalled when its
/// caller makes a new call.
#[derive(Default)]
pub(super) struct Asking(Mutex<BTreeMap<StreamKey, Sender<()>>>);

/// Takes a stream out of the table when it is dropped.
struct Entry<'a>(&'a Asking, StreamKey);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

impl Asking {
    pub(super) fn note_call(&self, caller: &Caller) {
        let streams = lock(&self.0);
        if streams.is_empty() {
            return;
        }
        for (_, new_calls) in streams.range(StreamKey::all_of(caller.key())) {
            new_calls.try_send(()).ok();
        }
    }
}

impl Inner {
    /// Whether the caller abandons `question`: they stay away from its stream, or make a new call
    /// instead of resuming it. It gives `false` soon after they have answered.
    pub(super) async fn is_abandoned(
        &self,
        stream: StreamKey,
        session: &Session,
        question: u64,
    ) -> bool {
        let (sender, new_calls) = async_channel::bounded(1);
        lock(&self.asking.0).insert(stream, sender);
        let _entry = Entry(&self.asking, stream);
        let mut last_lost = None;
        let mut lost_at = Duration::ZERO;
        loop {
            let has_called = within(&*self.runtime, LOOK_EVERY, new_calls.recv()).await.is_some();
            if !session.awaits(question) {
                return false;
            }
            let Some(lost) = self.replay.lost_connection(stream) else { continue };
            if last_lost != Some(lost) {
                last_lost = Some(lost);
                lost_at = self.runtime.now();
            }
            // With `reconnect_after` it may be we who closed the connection.
            let has_moved_on = has_called && self.reconnect_after.is_none();
            if has_moved_on || self.runtime.now() >= lost_at + ABSENCE {
                return true;
            }
        }
    }
}
