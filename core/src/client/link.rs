//! A transport, and the routing of what comes over it to whoever is waiting.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::{Receiver, Sender};
use async_lock::Semaphore;
use futures::StreamExt;
use serde_json::value::RawValue;

use super::abandoned::Abandoned;
use super::context::Context;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Caller, Change, Checked, Failure, Phase};
use crate::ports::{Messages, Outgoing, ServerState, Task, Transport};
use crate::wire::{
    Id, Message, Notification, ProtocolVersion, Request, Response, RpcError, method,
};

/// Past this many unread messages a request gets only its response, so a flood costs no memory.
const INBOX: usize = 1024;
/// Past this many undelivered answers a server's pings go unanswered, since it isn't reading.
const ANSWERS_IN_FLIGHT: usize = 32;

pub(super) struct Link {
    pub(super) board: Arc<Switchboard>,
    _pump: Task,
}

impl Link {
    pub(super) fn new(context: &Arc<Context>, transport: Arc<dyn Transport>) -> Arc<Self> {
        context.opened(&transport);
        let incoming = transport.incoming();
        let board = Arc::new(Switchboard {
            context: Arc::clone(context),
            transport,
            next_id: AtomicU64::new(1),
            state: Mutex::default(),
            answers: Arc::new(Semaphore::new(ANSWERS_IN_FLIGHT)),
        });
        let pump = Task::spawn(context.runtime(), Arc::clone(&board).pump(incoming));
        Arc::new(Self { board, _pump: pump })
    }
}

pub(super) struct Switchboard {
    pub(super) context: Arc<Context>,
    pub(super) transport: Arc<dyn Transport>,
    next_id: AtomicU64,
    state: Mutex<State>,
    answers: Arc<Semaphore>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, Waiter>,
    abandoned: Abandoned,
    /// The revision that the handshake agreed on.
    version: Option<ProtocolVersion>,
    closed: Option<Failure>,
}

struct Waiter {
    role: Role,
    /// For whom a gateway sent it.
    caller: Option<Caller>,
    inbox: Sender<Result<Message, Failure>>,
}

/// Which messages that name no request a waiting request may be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// An error with no id, which is how some servers say that they couldn't read the probe.
    Probe,
    /// A legacy server's questions.
    Call,
    Other,
}

impl Switchboard {
    /// A fresh request id, and the messages that the shared stream brings for it.
    pub(super) fn register(
        &self,
        role: Role,
        caller: Option<Caller>,
    ) -> Result<(u64, Receiver<Result<Message, Failure>>), Failure> {
        let mut state = lock(&self.state);
        if let Some(failure) = &state.closed {
            return Err(failure.clone().not_run());
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        // An unbounded channel allocates only as it fills; `route` keeps the bound.
        let (inbox, receiver) = async_channel::unbounded();
        state.waiting.insert(id, Waiter { role, caller, inbox });
        Ok((id, receiver))
    }

    pub(super) fn unregister(&self, id: u64, may_be_running: bool) {
        let mut state = lock(&self.state);
        if let Some(Waiter { role: Role::Call, caller: Some(caller), .. }) =
            state.waiting.remove(&id)
            && may_be_running
        {
            state.abandoned.add(id, &caller, self.context.runtime().now());
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.state).closed.is_some()
    }

    pub(super) fn agree_on(&self, version: ProtocolVersion) {
        lock(&self.state).version = Some(version);
    }

    /// Sends a message that gets no reply.
    pub(super) fn post(
        &self,
        message: Message,
    ) -> impl Future<Output = Result<(), Failure>> + use<> {
        let version = lock(&self.state).version;
        let mut sent = self.transport.send(Outgoing::new(message, version));
        async move { sent.next().await.transpose().map(drop) }
    }

    /// Answers a request of the server's, without waiting for the answer to arrive.
    pub(super) fn answer_unattended(&self, request: Request) {
        let Some(permit) = self.answers.try_acquire_arc() else { return };
        let outcome = match request.method.as_str() {
            method::PING => Ok(to_raw(&Object::default())),
            method::ELICIT => Ok(Checked::bare("decline").result),
            _ => Err(RpcError::no_such_method()),
        };
        let sent = self.answer(request.id, outcome);
        self.context.farewell(async move {
            sent.await.ok();
            drop(permit);
        });
    }

    pub(super) fn answer(
        &self,
        id: Id,
        outcome: Result<Box<RawValue>, RpcError>,
    ) -> impl Future<Output = Result<(), Failure>> + use<> {
        self.post(Message::Response(Response { id: Some(id), outcome }))
    }

    /// Acts on a notification that is about the server rather than about one request.
    pub(super) fn notice(&self, notification: &Notification) {
        if let Some(change) = Change::read(notification) {
            self.context.changed(&change);
        } else if notification.method == method::LOG {
            let params = notification.params.as_deref().map_or("", RawValue::get);
            tracing::debug!("{} log: {}", self.context.label, self.context.quote(params));
        }
    }

    async fn pump(self: Arc<Self>, mut incoming: Messages) {
        let failure = loop {
            match incoming.next().await {
                Some(Ok(message)) => self.route(message),
                Some(Err(failure)) => break failure,
                None => break Failure::transport("the server closed the connection"),
            }
        };
        let mut state = lock(&self.state);
        if state.version.is_some() {
            self.context.report(
                ServerState::Failed,
                Some(&self.context.blame(Phase::Call, failure.clone().not_run())),
            );
        }
        for (_, waiter) in state.waiting.drain() {
            waiter.inbox.try_send(Err(failure.clone())).ok();
        }
        state.closed = Some(failure);
    }

    fn route(&self, message: Message) {
        let mut state = lock(&self.state);
        let now = || self.context.runtime().now();
        let owner = match &message {
            Message::Response(Response { id: Some(id), .. }) => id.as_number(),
            Message::Response(_) => state.only(Role::Probe),
            // A question goes only to the call it belongs to, and with several that can't be known.
            Message::Request(request) if request.method != method::PING => {
                let owner = state.only_call(now());
                if owner.is_none() && state.waiting.values().any(|waiter| waiter.caller.is_some()) {
                    tracing::warn!(
                        "{}: a question was declined, since it may belong to any of several calls. With `isolate = true` in its entry, only a caller's own calls can cause that.",
                        self.context.label
                    );
                }
                owner
            }
            Message::Request(_) => None,
            Message::Notification(note) if Change::read(note).is_some() => None,
            Message::Notification(note) if note.method == method::LOG => state.only_call(now()),
            Message::Notification(note) => note.request_number(),
        };
        match (owner.and_then(|id| state.waiting.get(&id)), message) {
            (Some(_), response @ Message::Response(_)) => {
                owner
                    .and_then(|id| state.waiting.remove(&id))
                    .map(|waiter| waiter.inbox.try_send(Ok(response)));
            }
            (Some(waiter), message) if waiter.inbox.len() < INBOX => {
                drop(waiter.inbox.try_send(Ok(message)))
            }
            (_, Message::Request(request)) => {
                drop(state);
                self.answer_unattended(request);
            }
            (_, Message::Notification(notification)) => self.notice(&notification),
            (None, Message::Response(_)) => {
                owner.into_iter().for_each(|id| state.abandoned.end(id))
            }
        }
    }
}

impl State {
    /// The one call in flight, unless another principal's may still be running.
    fn only_call(&mut self, now: Duration) -> Option<u64> {
        let id = self.only(Role::Call)?;
        self.abandoned.are_all_of(self.waiting.get(&id)?.caller.as_ref(), now).then_some(id)
    }

    fn only(&self, role: Role) -> Option<u64> {
        let mut ids =
            self.waiting.iter().filter(|(_, waiter)| waiter.role == role).map(|(id, _)| *id);
        ids.next().filter(|_| ids.next().is_none())
    }
}
