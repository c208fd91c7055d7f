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
use crate::base::sync::lock;
use crate::model::LogLevel;
use crate::ports::Task;
use crate::server::inbound::{Notes, Outcome};
use crate::wire::{Id, Message, Request, RpcError, method};

const BACKLOG: usize = 256;

pub(super) struct Session {
    /// The caller's capabilities, once they have sent `initialize`.
    pub(super) capabilities: Mutex<Option<Box<RawValue>>>,
    pub(super) log_level: Mutex<LogLevel>,
    /// One for each resource, and one for all lists.
    pub(super) subscriptions: Mutex<HashMap<String, Task>>,
    /// Messages that belong to no request.
    pub(super) outbox: (Sender<Message>, Receiver<Message>),
    running: Mutex<HashMap<String, AbortHandle>>,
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
        Arc::new(Self {
            capabilities: Mutex::default(),
            log_level: Mutex::new(LogLevel::Info),
            subscriptions: Mutex::default(),
            outbox: async_channel::unbounded(),
            running: Mutex::default(),
            asked: Mutex::default(),
            next_id: AtomicU64::new(1),
        })
    }

    /// `replies`, ended early if the caller cancels `id`.
    pub(super) fn track(self: &Arc<Self>, id: &Id, replies: Replies) -> Replies {
        let (session, key, (replies, handle)) =
            (Arc::clone(self), id.as_written().to_owned(), abortable(replies));
        lock(&self.running).insert(key.clone(), handle);
        let untrack = Finally(move || drop(lock(&session.running).remove(&key)));
        replies.inspect(move |_| _ = &untrack).boxed()
    }

    /// Takes a notification or a response from the caller.
    pub(super) fn hear(&self, message: Message) {
        match message {
            Message::Notification(note) if note.method == method::CANCELLED => {
                note.fields()
                    .get("requestId")
                    .and_then(|id| lock(&self.running).remove(id.get()))
                    .inspect(AbortHandle::abort);
            }
            Message::Response(response) => {
                let asker = response.id.and_then(|id| lock(&self.asked).remove(&id.as_number()?));
                drop(asker.map(|asker| asker.send(response.outcome)));
            }
            Message::Notification(_) | Message::Request(_) => {}
        }
    }

    /// Puts a question on the stream of the request that it belongs to.
    pub(super) async fn ask(
        &self,
        notes: &Notes,
        method: String,
        params: Option<Box<RawValue>>,
    ) -> Outcome {
        let (id, (asker, answer)) =
            (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        lock(&self.asked).insert(id, asker);
        let _withdraw = Finally(|| {
            if lock(&self.asked).remove(&id).is_some() {
                self.post(Message::Notification(crate::wire::Notification::new(
                    method::CANCELLED,
                    Some(&Object::default().with("requestId", &id)),
                )));
            }
        });
        if !self.outbox.0.is_closed() {
            notes.sender.try_send(Message::Request(Request { id: id.into(), method, params })).ok();
            if let Ok(outcome) = answer.await {
                return outcome;
            }
        }
        Err(RpcError::new(RpcError::INTERNAL_ERROR, "The caller has gone"))
    }

    /// Whether the question `id` has yet to be answered.
    pub(super) fn awaits(&self, id: u64) -> bool {
        lock(&self.asked).contains_key(&id)
    }

    pub(super) fn post(&self, message: Message) {
        if self.outbox.0.len() < BACKLOG {
            self.outbox.0.try_send(message).ok();
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.running).is_empty() || self.outbox.1.receiver_count() > 1
    }

    /// The caller will say no more. Requests that need nothing from them can still finish.
    pub(super) fn hang_up(&self) {
        self.outbox.0.close();
        lock(&self.asked).clear();
        lock(&self.subscriptions).clear();
    }

    pub(super) fn cancel_all(&self) {
        self.hang_up();
        lock(&self.running).values().for_each(AbortHandle::abort);
    }
}
