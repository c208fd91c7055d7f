//! A message on its way to a caller, and what is done about a caller who doesn't read.

use std::borrow::Cow;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use async_channel::{Receiver, Sender};
use async_lock::SemaphoreGuardArc;
use bytes::Bytes;
use futures::future::{Either, ready, select};
use futures::stream::{self, BoxStream, Stream, StreamExt};

use super::session::Session;
use super::{Inner, Permit};
use crate::base::reply_budget::{Charge, SMALL_BYTES};
use crate::base::sync::{lock, yield_now};
use crate::ports::within;
use crate::wire::{Message, method};

/// A request whose caller is this far behind drops its notifications.
const BACKLOG_BYTES: usize = 1 << 20;
/// How long a caller may read nothing while others need the room.
const GRACE: Duration = Duration::from_secs(1);
/// A stall is counted in steps, so that a time when we ourselves didn't run counts as only one.
const STEP: Duration = Duration::from_millis(100);

/// The messages that answer one request. The last is its response.
pub(super) type Replies = BoxStream<'static, Reply>;

/// A message that has yet to be written. It counts against the limits until it is dropped.
pub(super) struct Reply {
    pub(super) kind: Kind,
    /// Its place in a stream that can be resumed.
    pub(super) position: Option<u64>,
    line: String,
    _charge: Option<Charge>,
    permit: Option<Permit>,
    refusal: Option<SemaphoreGuardArc>,
    backlog: Option<Arc<AtomicUsize>>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Notification,
    /// A request of ours, with its id.
    Question(Option<u64>),
    Result,
    /// An error response, with its code.
    Error(i64),
}

impl Reply {
    /// Keeps a place among the unwritten refusals, until it is written.
    pub(super) fn holding(mut self, refusal: SemaphoreGuardArc) -> Self {
        self.refusal = Some(refusal);
        self
    }

    pub(super) fn len(&self) -> usize {
        self.line.len()
    }

    pub(super) fn line(&self) -> &str {
        &self.line
    }

    pub(super) fn is_small(&self) -> bool {
        self.len() <= SMALL_BYTES
    }

    pub(super) fn into_line(mut self) -> String {
        std::mem::take(&mut self.line)
    }

    /// Its line between `before` and `after`, in small pieces. They are copies, so that a piece
    /// that is stuck in a buffer doesn't keep the whole line in memory.
    ///
    /// The reply is dropped just before its last piece, since a caller who has read that may send
    /// the next request at once.
    pub(super) fn into_pieces(
        self,
        before: Cow<'static, str>,
        after: &'static str,
    ) -> impl Iterator<Item = Bytes> {
        let mut reply = Some(self);
        let mut start = 0;
        std::iter::from_fn(move || {
            let line = reply.as_ref()?.line.as_bytes();
            let end = line.len().min(start + SMALL_BYTES);
            let is_last = end == line.len();
            let head = if start == 0 { &*before } else { "" };
            let tail = if is_last { after } else { "" };
            let piece = [head.as_bytes(), &line[start..end], tail.as_bytes()].concat();
            start = end;
            if is_last {
                reply = None;
            }
            Some(piece.into())
        })
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(backlog) = &self.backlog {
            backlog.fetch_sub(self.line.len(), Ordering::Relaxed);
        }
    }
}

/// Whether a caller can be dropped to make room for others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    OneOfMany,
    /// It is the only one, or it speaks for others.
    Essential,
}

impl Inner {
    pub(super) fn reply(&self, message: Message) -> Reply {
        self.reply_to(None, message)
    }

    /// Its bytes count against the `caller` with this key.
    fn reply_to(&self, caller: Option<u64>, message: Message) -> Reply {
        let kind = match &message {
            Message::Notification(_) => Kind::Notification,
            Message::Request(request) => Kind::Question(request.id.as_number()),
            Message::Response(response) => match &response.outcome {
                Ok(_) => Kind::Result,
                Err(error) => Kind::Error(error.code),
            },
        };
        self.reply_of(kind, message.into_line(), caller)
    }

    pub(super) fn reply_of(&self, kind: Kind, line: String, caller: Option<u64>) -> Reply {
        let _charge = self.host.reply_budget.charge(line.len(), caller);
        Reply { kind, position: None, line, _charge, permit: None, refusal: None, backlog: None }
    }

    /// The messages for `session` that belong to no request.
    pub(super) fn outbox_of(self: &Arc<Self>, session: &Session) -> Replies {
        let endpoint = Arc::clone(self);
        session.read_outbox().map(move |message| endpoint.reply(message)).boxed()
    }

    /// One request's `messages` as replies. Its response takes over `permit`, and the room that
    /// `arrival` has.
    pub(super) fn replies(
        self: &Arc<Self>,
        messages: BoxStream<'static, Message>,
        permit: Permit,
        arrival: Arc<Charge>,
    ) -> Replies {
        let endpoint = Arc::clone(self);
        let mut permit = Some(permit);
        let backlog = Arc::new(AtomicUsize::new(0));
        let convert = move |message| {
            ready(match &message {
                Message::Response(_) => {
                    let mut reply = endpoint.reply_to(arrival.caller, message);
                    reply.permit = permit.take();
                    arrival.clear();
                    Some(reply)
                }
                Message::Notification(note) if note.method != method::NOTICE => {
                    endpoint.reply_unless_behind(message, &backlog)
                }
                _ => Some(endpoint.reply(message)),
            })
        };
        // The writer gets a turn before each notification. Otherwise a burst would all be queued at
        // once, and a caller who keeps up would seem to be behind.
        let in_turn = async |message| {
            if matches!(message, Message::Notification(_)) {
                yield_now().await;
            }
            message
        };
        messages.then(in_turn).filter_map(convert).boxed()
    }

    fn reply_unless_behind(&self, message: Message, backlog: &Arc<AtomicUsize>) -> Option<Reply> {
        if backlog.load(Ordering::Relaxed) >= BACKLOG_BYTES
            || (message.payload_bytes() > SMALL_BYTES && self.host.reply_budget.is_spent())
        {
            return None;
        }
        let mut reply = self.reply(message);
        backlog.fetch_add(reply.len(), Ordering::Relaxed);
        reply.backlog = Some(Arc::clone(backlog));
        Some(reply)
    }

    /// Waits for `write`, which hands the caller one piece. `None` if the caller is to be dropped.
    pub(super) async fn unless_stalled<F: Future>(
        &self,
        standing: Standing,
        write: F,
    ) -> Option<F::Output> {
        let budget = &self.host.reply_budget;
        let mut write = pin!(write);
        let mut stalled = Duration::ZERO;
        loop {
            if let Some(output) = within(&*self.runtime, STEP, &mut write).await {
                return Some(output);
            }
            stalled += STEP;
            let setting = if stalled >= budget.timeout {
                "timeout"
            } else if standing == Standing::OneOfMany && stalled >= GRACE && budget.is_crowded() {
                "reply_bytes"
            } else {
                continue;
            };
            let millis = stalled.as_millis();
            tracing::warn!(
                "a caller read nothing for {millis} ms, and was dropped (limits.{setting})"
            );
            return None;
        }
    }
}

/// A queue in which no request waits for its caller: one that did would leave its server's messages
/// to pile up. What is in it is bounded by what each [`Reply`] holds.
pub(super) fn queue() -> (Sender<Reply>, Replies) {
    let (sender, receiver) = async_channel::unbounded();
    let replies = stream::unfold(Queued(receiver), async |queued| {
        Some((queued.0.recv().await.ok()?, queued))
    });
    (sender, replies.boxed())
}

struct Queued(Receiver<Reply>);

impl Drop for Queued {
    /// A channel would keep them for as long as it has a sender.
    fn drop(&mut self) {
        self.0.close();
        while self.0.try_recv().is_ok() {}
    }
}

/// Runs a request, and queues its replies. It is cancelled once the queue has no reader.
pub(super) async fn run_while_wanted(mut replies: Replies, queue: Sender<Reply>) {
    let mut closed = pin!(queue.closed());
    while let Either::Left((Some(reply), _)) = select(replies.next(), &mut closed).await {
        if queue.try_send(reply).is_err() {
            return;
        }
    }
}

/// A request that a task runs. Dropping any clone cancels it at once, not when that task next runs.
#[derive(Clone)]
pub(super) struct Running(Arc<Mutex<Option<Replies>>>);

impl Running {
    pub(super) fn new(replies: Replies) -> Self {
        Self(Arc::new(Mutex::new(Some(replies))))
    }
}

impl Stream for Running {
    type Item = Reply;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Reply>> {
        match &mut *lock(&self.0) {
            Some(replies) => replies.poll_next_unpin(cx),
            None => Poll::Ready(None),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        *lock(&self.0) = None;
    }
}
