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
use super::exchange::Relay;
use super::roots::RootsState;
use super::tasks::TaskQuestions;
use super::{Ending, Run};
use crate::base::json::{Object, to_raw};
use crate::base::reply_budget::{Charge, fits_queue};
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

/// An open transport, and the task that reads its shared stream. Dropping it ends that task.
pub(super) struct Link {
    pub(super) board: Arc<Router>,
    pub(super) leads_to_session: bool,
    _pump: Task,
}

impl Link {
    pub(super) fn new(context: &Arc<Context>, transport: Arc<dyn Transport>) -> Arc<Self> {
        Arc::new(Self::open(context, transport, false))
    }

    pub(super) fn to_session(context: &Arc<Context>, transport: Arc<dyn Transport>) -> Arc<Self> {
        Arc::new(Self::open(context, transport, true))
    }

    fn open(context: &Arc<Context>, transport: Arc<dyn Transport>, leads_to_session: bool) -> Self {
        context.opened(&transport);
        let incoming = transport.incoming();
        let router = Arc::new(Router {
            context: Arc::clone(context),
            transport,
            next_id: AtomicU64::new(1),
            state: Mutex::default(),
            answers: Arc::new(Semaphore::new(ANSWERS_IN_FLIGHT)),
            roots: RootsState::default(),
            task_questions: TaskQuestions::default(),
            run: Arc::new(Run::new()),
        });
        let pump =
            Task::spawn(context.runtime(), Arc::clone(&router).pump(incoming, leads_to_session));
        Self { board: router, leads_to_session, _pump: pump }
    }
}

/// Gives each message on the shared stream to the request that it belongs to.
pub(super) struct Router {
    pub(super) context: Arc<Context>,
    pub(super) transport: Arc<dyn Transport>,
    next_id: AtomicU64,
    state: Mutex<State>,
    /// A permit for each answer of ours that is still on its way.
    pub(super) answers: Arc<Semaphore>,
    pub(super) roots: RootsState,
    pub(super) task_questions: TaskQuestions,
    pub(super) run: Arc<Run>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, Waiter>,
    abandoned: Abandoned,
    /// The revision that the handshake agreed on.
    version: Option<ProtocolVersion>,
    /// Why the shared stream ended, once it has.
    closed: Option<Failure>,
}

struct Waiter {
    role: Role,
    /// For whom a gateway sent it.
    caller: Option<Caller>,
    arrival: Option<Arc<Charge>>,
    inbox: Sender<Result<Message, Failure>>,
    /// How many questions its inbox has got since it was last empty.
    questions: usize,
}

impl Waiter {
    /// Whether its inbox takes `message`. Notifications never cost a question its place.
    fn admits(&mut self, message: &Message) -> bool {
        if self.inbox.is_empty() {
            self.questions = 0;
        }
        let ahead = match message {
            Message::Response(_) => return false,
            Message::Notification(_) => self.inbox.len(),
            Message::Request(_) => {
                self.questions += 1;
                self.questions - 1
            }
        };
        ahead < INBOX && fits_queue(ahead, message.payload_bytes())
    }
}

/// Some messages name no request. A waiting request's role says which of those it may be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// An error with no id, which is how some servers say that they couldn't read the probe.
    Probe,
    /// A legacy server's questions.
    Call,
    Other,
}

impl Role {
    pub(super) fn of(method: &str) -> Self {
        if method == method::DISCOVER {
            Self::Probe
        } else if method::runs_something(method) {
            Self::Call
        } else {
            Self::Other
        }
    }
}

impl Router {
    /// A fresh request id, and the messages that the shared stream brings for it.
    pub(super) fn register(
        &self,
        role: Role,
        relay: Option<&Relay>,
    ) -> Result<(u64, Receiver<Result<Message, Failure>>), Failure> {
        let mut state = lock(&self.state);
        if let Some(failure) = &state.closed {
            return Err(failure.clone().not_run());
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        // An unbounded channel allocates only as it fills; `route` keeps the bound.
        let (inbox, receiver) = async_channel::unbounded();
        let caller = relay.map(|relay| relay.caller.clone());
        let arrival = relay.map(|relay| Arc::clone(&relay.arrival));
        state.waiting.insert(id, Waiter { role, caller, arrival, inbox, questions: 0 });
        Ok((id, receiver))
    }

    /// Stops routing to `id`. A relayed call that may still be running is recorded as abandoned.
    pub(super) fn unregister(&self, id: u64, may_be_running: bool) {
        let mut state = lock(&self.state);
        if let Some(Waiter { role: Role::Call, caller: Some(caller), .. }) =
            state.waiting.remove(&id)
            && may_be_running
        {
            state.abandoned.add(id, &caller, self.context.runtime().now());
        }
    }

    /// Gives the call `id` no more questions. Like an abandoned call, it may still be the one that asks.
    pub(super) fn set_aside(&self, id: u64) {
        let state = &mut *lock(&self.state);
        let Some(waiter) = state.waiting.get_mut(&id) else { return };
        waiter.role = Role::Other;
        if let Some(caller) = &waiter.caller {
            state.abandoned.add(id, caller, self.context.runtime().now());
        }
    }

    pub(super) fn take_up(&self, id: u64) {
        let mut state = lock(&self.state);
        state.abandoned.remove(id);
        if let Some(waiter) = state.waiting.get_mut(&id) {
            waiter.role = Role::Call;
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
        async move {
            match sent.next().await {
                Some(Err(failure)) => Err(failure),
                Some(Ok(_)) | None => Ok(()),
            }
        }
    }

    /// Answers a request of the server's that no caller will see: a ping succeeds, and a question
    /// is declined.
    pub(super) fn answer_unattended(&self, request: Request) {
        let outcome = match request.method.as_str() {
            method::PING => Ok(to_raw(&Object::default())),
            method::ELICIT => Ok(Checked::bare("decline").result),
            _ => Err(RpcError::no_such_method()),
        };
        self.answer_in_background(request.id, outcome);
    }

    fn answer_in_background(&self, id: Id, outcome: Result<Box<RawValue>, RpcError>) {
        let Some(permit) = self.answers.try_acquire_arc() else { return };
        let sent = self.answer(id, outcome);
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
    pub(super) fn handle_notification(&self, notification: &Notification) {
        if let Some(change) = Change::read(notification) {
            self.context.changed(&change);
        } else if notification.method == method::NOTICE {
            self.context.pass_on_notice(notification);
        } else if notification.method == method::LOG {
            let params = notification.params.as_deref().map_or("", RawValue::get);
            tracing::debug!("{} log: {}", self.context.label, self.context.quote(params));
        }
    }

    /// What counts `message`, if it is a response for a gateway's caller.
    pub(super) fn arrival_of(&self, message: &Message) -> Option<Arc<Charge>> {
        let Message::Response(Response { id: Some(id), .. }) = message else { return None };
        lock(&self.state).waiting.get(&id.as_number()?)?.arrival.clone()
    }

    /// Routes the shared stream until it ends, and then fails every request that is still waiting.
    async fn pump(self: Arc<Self>, mut incoming: Messages, leads_to_session: bool) {
        let mut failure = loop {
            match incoming.next().await {
                Some(Ok(message)) => {
                    self.wait_for_room(&message, leads_to_session).await;
                    self.route(message);
                }
                Some(Err(failure)) => match failure.skipped() {
                    Some(messages) => self.report_skipped(messages, &failure),
                    None => break failure,
                },
                None => break Failure::transport("the server closed the connection"),
            }
        };
        self.run.end(failure.exit().map_or(Ending::ConnectionLost, Ending::Exited));
        if matches!(self.run.ending(), Some(Ending::StoppedOnRequest | Ending::RestartedOnRequest))
        {
            failure = Failure::transport("someone stopped it");
        }
        let mut state = lock(&self.state);
        if state.version.is_some() {
            let blamed = self.context.blame(Phase::Call, failure.clone().not_run());
            self.context.report(ServerState::Failed, Some(&blamed));
        }
        for (_, waiter) in state.waiting.drain() {
            waiter.inbox.try_send(Err(failure.clone())).ok();
        }
        state.closed = Some(failure);
    }

    /// Tells whoever waits for `messages`, or for an answer to them, that they were too large.
    fn report_skipped(&self, messages: &[Message], failure: &Failure) {
        for message in messages {
            match message {
                Message::Response(Response { id: Some(id), .. }) => {
                    if let Some(id) = id.as_number() {
                        lock(&self.state).finish(id, Err(failure.clone()));
                    }
                }
                Message::Request(request) => {
                    let error = RpcError::new(RpcError::INVALID_REQUEST, failure.message());
                    self.answer_in_background(request.id.clone(), Err(error));
                }
                Message::Response(_) | Message::Notification(_) => {
                    tracing::warn!("{}: {}; it was skipped", self.context.label, failure.message());
                }
            }
        }
    }

    fn route(self: &Arc<Self>, message: Message) {
        if let Message::Request(request) = &message
            && request.method == method::LIST_ROOTS
            && self.answer_with_roots(&request.id)
        {
            return;
        }
        if let Message::Request(request) = &message
            && self.task_questions.keep(request)
        {
            return;
        }
        let mut state = lock(&self.state);
        let owner = self.owner_of(&message, &mut state);
        let waiter = owner.and_then(|id| state.waiting.get_mut(&id));
        if let Some(waiter) = waiter
            && waiter.admits(&message)
        {
            waiter.inbox.try_send(Ok(message)).ok();
            return;
        }
        match message {
            Message::Response(response) => {
                if let Some(id) = owner {
                    state.finish(id, Ok(Message::Response(response)));
                }
            }
            Message::Request(request) => {
                // Sending the answer takes the same lock.
                drop(state);
                self.answer_unattended(request);
            }
            Message::Notification(notification) => self.handle_notification(&notification),
        }
    }

    /// The id of the request that `message` belongs to, if that can be known.
    fn owner_of(&self, message: &Message, state: &mut State) -> Option<u64> {
        match message {
            Message::Response(Response { id: Some(id), .. }) => id.as_number(),
            Message::Response(_) => state.only(Role::Probe),
            Message::Request(request) if request.method == method::PING => None,
            Message::Request(_) => self.owner_of_question(state),
            Message::Notification(note) if Change::read(note).is_some() => None,
            Message::Notification(note) if note.method == method::LOG => {
                state.only_call(self.context.runtime().now())
            }
            Message::Notification(note) => note.request_number(),
        }
    }

    /// A question goes only to the call it belongs to, and with several that can't be known.
    fn owner_of_question(&self, state: &mut State) -> Option<u64> {
        let owner = state.only_call(self.context.runtime().now());
        if owner.is_none() && state.waiting.values().any(|waiter| waiter.caller.is_some()) {
            tracing::warn!(
                "{}: a question was declined, since it may belong to any of several calls. \
                 With `isolate = true` in its entry, only a caller's own calls can cause that.",
                self.context.label
            );
        }
        owner
    }
}

impl State {
    /// A response ends its request, so it is delivered however full the inbox is.
    fn finish(&mut self, id: u64, response: Result<Message, Failure>) {
        if let Some(waiter) = self.waiting.remove(&id) {
            waiter.inbox.try_send(response).ok();
        } else {
            self.abandoned.remove(id);
        }
    }

    /// The one call in flight, unless another principal's may still be running.
    fn only_call(&mut self, now: Duration) -> Option<u64> {
        let id = self.only(Role::Call)?;
        let caller = self.waiting.get(&id)?.caller.as_ref();
        if self.abandoned.all_belong_to(caller, now) { Some(id) } else { None }
    }

    /// The waiting request that has `role`, if there is exactly one.
    fn only(&self, role: Role) -> Option<u64> {
        let mut ids =
            self.waiting.iter().filter(|(_, waiter)| waiter.role == role).map(|(id, _)| *id);
        let first = ids.next()?;
        if ids.next().is_none() { Some(first) } else { None }
    }
}
