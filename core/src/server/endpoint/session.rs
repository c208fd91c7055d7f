//! What is kept for a caller who began with `initialize`, or who is on stdio.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_channel::{Receiver, Sender};
use futures::channel::oneshot;
use futures::stream::{AbortHandle, StreamExt, abortable};
use serde_json::value::RawValue;

use super::Replies;
use crate::base::json::Object;
use crate::base::reply_budget::fits_queue;
use crate::base::sync::lock;
use crate::model::{Caller, LogLevel};
use crate::ports::Task;
use crate::server::inbound::Outcome;
use crate::wire::{Id, Message, Notification, ProtocolVersion, Request, RpcError, method};

/// Past this many unread messages in the outbox, new ones are dropped.
const BACKLOG: usize = 256;

/// What a legacy caller is told of when it changes.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Subscription {
    /// Every list.
    Lists,
    /// The resource with this URI.
    Resource(String),
}

/// What the caller said of themselves in `initialize`.
pub(super) struct Greeting {
    /// The revision that was agreed on.
    pub(super) version: ProtocolVersion,
    pub(super) capabilities: Box<RawValue>,
    pub(super) client_name: Option<Arc<str>>,
}

pub(super) struct Session {
    pub(super) greeting: Mutex<Option<Greeting>>,
    pub(super) log_level: Mutex<LogLevel>,
    /// Over HTTP, the caller with the grants of their latest token.
    pub(super) caller: Mutex<Option<Caller>>,
    /// The task that feeds the outbox for each subscription.
    pub(super) subscriptions: Mutex<HashMap<Subscription, Task>>,
    /// Messages that belong to no request.
    outbox: Sender<Message>,
    /// Keeps the outbox open while no stream reads it.
    outbox_reader: Receiver<Message>,
    /// The caller's requests in flight, by their ids as written.
    running: Mutex<HashMap<String, AbortHandle>>,
    /// Our questions that the caller has yet to answer, by their ids.
    asked: Mutex<HashMap<u64, oneshot::Sender<Outcome>>>,
    next_id: AtomicU64,
}

/// Runs a function when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Session {
    pub(super) fn new() -> Arc<Self> {
        let (outbox, outbox_reader) = async_channel::unbounded();
        Arc::new(Self {
            greeting: Mutex::default(),
            log_level: Mutex::new(LogLevel::Info),
            caller: Mutex::default(),
            subscriptions: Mutex::default(),
            outbox,
            outbox_reader,
            running: Mutex::default(),
            asked: Mutex::default(),
            next_id: AtomicU64::new(1),
        })
    }

    /// Only that revision has tasks, and streams that the server may close.
    pub(super) fn is_2025_11_25(&self) -> bool {
        let greeting = lock(&self.greeting);
        greeting.as_ref().is_some_and(|greeting| greeting.version == ProtocolVersion::V2025_11_25)
    }

    /// `replies`, ended early if the caller cancels `id`.
    pub(super) fn track(self: &Arc<Self>, id: &Id, replies: Replies) -> Replies {
        let key = id.as_written().to_owned();
        let (replies, handle) = abortable(replies);
        lock(&self.running).insert(key.clone(), handle);
        let session = Arc::clone(self);
        let untrack = Finally(move || {
            lock(&session.running).remove(&key);
        });
        // The closure owns the guard, so the request is untracked when the stream is dropped.
        replies
            .inspect(move |_| {
                let _owned = &untrack;
            })
            .boxed()
    }

    /// Takes a notification or a response from the caller.
    pub(super) fn receive(&self, message: Message) {
        match message {
            Message::Notification(note) if note.method == method::CANCELLED => {
                if let Some(id) = note.fields().get("requestId") {
                    self.cancel(id.get());
                }
            }
            Message::Response(response) => {
                let Some(id) = response.id.and_then(|id| id.as_number()) else { return };
                let asker = lock(&self.asked).remove(&id);
                if let Some(asker) = asker {
                    asker.send(response.outcome).ok();
                }
            }
            Message::Notification(_) | Message::Request(_) => {}
        }
    }

    fn cancel(&self, id: &str) {
        let running = lock(&self.running).remove(id);
        if let Some(running) = running {
            running.abort();
        }
    }

    /// Puts a question on the stream of the request that it belongs to, and waits for the answer.
    /// Dropping the future withdraws the question.
    pub(super) async fn ask(
        &self,
        stream: &Sender<Message>,
        method: String,
        params: Option<Box<RawValue>>,
    ) -> Outcome {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (asker, answer) = oneshot::channel();
        lock(&self.asked).insert(id, asker);
        let _withdraw = Finally(|| {
            if lock(&self.asked).remove(&id).is_some() {
                let params = Object::default().with("requestId", &id);
                let cancellation = Notification::new(method::CANCELLED, Some(&params));
                self.post(Message::Notification(cancellation));
            }
        });
        if !self.is_closed() {
            stream.try_send(Message::Request(Request { id: id.into(), method, params })).ok();
            if let Ok(outcome) = answer.await {
                return outcome;
            }
        }
        Err(RpcError::new(RpcError::INTERNAL_ERROR, "The caller has gone"))
    }

    /// Like [`Self::ask`], for a question that belongs to no request.
    pub(super) async fn ask_outside_a_request(&self, method: &str) -> Outcome {
        self.ask(&self.outbox, method.to_owned(), None).await
    }

    /// Whether the question `id` has yet to be answered.
    pub(super) fn awaits(&self, id: u64) -> bool {
        lock(&self.asked).contains_key(&id)
    }

    /// Queues a message that belongs to no request.
    pub(super) fn post(&self, message: Message) {
        let queued = self.outbox.len();
        if queued < BACKLOG && fits_queue(queued, message.payload_bytes()) {
            self.outbox.try_send(message).ok();
        }
    }

    /// Drops the posted messages that no stream has read yet.
    pub(super) fn clear_outbox(&self) {
        while self.outbox_reader.try_recv().is_ok() {}
    }

    /// The messages that are posted. The session counts as busy while this is held.
    pub(super) fn read_outbox(&self) -> Receiver<Message> {
        self.outbox_reader.clone()
    }

    /// Whether a request is in flight, or a stream is reading the outbox.
    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.running).is_empty() || self.outbox.receiver_count() > 1
    }

    /// The caller will say no more. Requests that need nothing from them can still finish.
    pub(super) fn close(&self) {
        self.outbox.close();
        lock(&self.asked).clear();
        lock(&self.subscriptions).clear();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.outbox.is_closed()
    }

    /// Closes the session, and cancels its requests too.
    pub(super) fn cancel_all(&self) {
        self.close();
        lock(&self.running).values().for_each(AbortHandle::abort);
    }
}
