//! Event streams that outlast their connections, as revisions before 2026-07-28 have them.
//!
//! Each event has an id. A GET with `Last-Event-ID` gives what came after it, and goes on from there.

use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, select};
use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::request::Parts;

use super::credential::Credential;
use super::refused::Refused;
use super::replay::{Attached, Source, StreamKey};
use super::reply::{Kind, Replies, Reply};
use super::response::{Response, empty};
use super::session::Session;
use super::{Inner, Permit, error_response};
use crate::model::Caller;
use crate::ports::Task;
use crate::wire::{Id, LAST_EVENT_ID, Message, RpcError, single_header};

/// How long a caller is asked to wait before they connect again.
const RETRY_MILLIS: u32 = 500;
const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// Written as `r7-0-3`: request stream 7, its first connection, its third event. `g` is for a GET stream.
#[derive(Clone, Copy)]
pub(super) struct EventId {
    pub(super) source: Source,
    stream: u64,
    connection: u64,
    position: u64,
}

impl EventId {
    /// The request's `Last-Event-ID`, if it has the form of ours.
    pub(super) fn last_in(head: &Parts) -> Option<Self> {
        let text = single_header(&head.headers, &LAST_EVENT_ID)?;
        let (source, numbers) = match text.split_at_checked(1)? {
            ("r", numbers) => (Source::Request, numbers),
            ("g", numbers) => (Source::Outbox, numbers),
            _ => return None,
        };
        let mut numbers = numbers.splitn(3, '-');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self { source, stream: next()?, connection: next()?, position: next()? })
    }

    fn of(source: Source, attached: &Attached, position: u64) -> Self {
        Self { source, stream: attached.key.number, connection: attached.connection, position }
    }

    pub(super) fn at(self, position: u64) -> Self {
        Self { position, ..self }
    }

    /// An event with no message, which gives the caller an id to come back with.
    pub(super) fn priming_event(self) -> Bytes {
        format!("id: {self}\nretry: {RETRY_MILLIS}\ndata: \n\n").into()
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = if self.source == Source::Request { 'r' } else { 'g' };
        write!(f, "{source}{}-{}-{}", self.stream, self.connection, self.position)
    }
}

impl Inner {
    /// Sends a POST's `replies` as events, which answer the request `id` if it is only one. They can
    /// be resumed if the POST is in a session.
    pub(super) fn resumable_events(
        self: &Arc<Self>,
        replies: Replies,
        id: Option<Id>,
        credential: Credential,
    ) -> Response {
        let (Some((session_id, session)), Some(caller)) =
            (&credential.session, &credential.admitted)
        else {
            return self.events(replies, id, None, credential);
        };
        let attached = self.open_replayable(Source::Request, session_id, caller);
        let pump = Arc::clone(self).pump(attached.key, replies, id.clone(), Arc::clone(session));
        self.runtime.spawn(pump.boxed());
        self.connect(attached, 0, id, credential, None)
    }

    /// Goes on with a POST's stream after the event `last`.
    pub(super) fn resume_request(
        self: &Arc<Self>,
        last: EventId,
        caller: &Caller,
        mut credential: Credential,
        permit: Permit,
    ) -> Result<Response, Refused> {
        let session_id = credential.session.as_ref().map_or("", |(id, _)| id);
        let attached =
            self.replay.attach(last.source, session_id, caller, last.stream, last.position);
        // A 404 would say that the session is gone.
        let Some(attached) = attached else {
            let why =
                "This session has no such event, or no longer keeps it. Its request may have run.";
            return Err(Refused::new(StatusCode::GONE, why));
        };
        if !caller.keeps_grants_of(&attached.admitted) {
            let why =
                "The token has lost a grant since this stream began. Its request may have run.";
            return Err(Refused::new(StatusCode::GONE, why));
        }
        if attached.missed.is_empty() && attached.live.is_none() {
            // This tells a reader of events not to come back.
            return Ok(empty(StatusCode::NO_CONTENT));
        }
        credential.admitted = Some(attached.admitted.clone());
        Ok(self.connect(attached, last.position, None, credential, Some(permit)))
    }

    /// The session's GET stream: the one that broke after `last` if that is kept, or else a new one.
    /// It gives the id to count on from, too.
    pub(super) fn resume_outbox(
        self: &Arc<Self>,
        last: Option<EventId>,
        session_id: &str,
        session: &Session,
        caller: &Caller,
    ) -> (EventId, Replies) {
        let kept = last.and_then(|last| {
            self.replay.attach(Source::Outbox, session_id, caller, last.stream, last.position)
        });
        let attached = match kept {
            Some(attached) if caller.keeps_grants_of(&attached.admitted) => attached,
            _ => self.open_replayable(Source::Outbox, session_id, caller),
        };
        let start = EventId::of(Source::Outbox, &attached, 0);
        let key = attached.key;
        let endpoint = Arc::clone(self);
        let recorded = self.outbox_of(session).map(move |mut reply| {
            endpoint.replay.record(key, &mut reply, || None);
            reply
        });
        let missed = self.missed(&attached);
        // Nothing is sent on `live`. It ends when another connection takes over.
        let taken_over = stream::iter(attached.live).flatten().into_future();
        (start, missed.chain(recorded).take_until(taken_over).boxed())
    }

    fn open_replayable(
        self: &Arc<Self>,
        source: Source,
        session: &str,
        caller: &Caller,
    ) -> Attached {
        self.replay_pruning
            .get_or_init(|| Task::spawn(&*self.runtime, keep_pruned(Arc::downgrade(self))));
        self.replay.open(source, session, caller)
    }

    /// The response for one connection of a POST's stream, whose caller has had the events up to `position`.
    fn connect(
        self: &Arc<Self>,
        attached: Attached,
        position: u64,
        id: Option<Id>,
        credential: Credential,
        permit: Option<Permit>,
    ) -> Response {
        let start = EventId::of(Source::Request, &attached, position);
        let missed = self.missed(&attached);
        let live = stream::iter(attached.live).flatten();
        let live = match self.reconnect_after {
            Some(time) if credential.is_primed() => {
                live.take_until(self.runtime.sleep(time)).boxed()
            }
            _ => live.boxed(),
        };
        let response = self.events(missed.chain(live).boxed(), id, Some(start), credential);
        response.map(|body| body.owning(permit))
    }

    fn missed(self: &Arc<Self>, attached: &Attached) -> stream::BoxStream<'static, Reply> {
        let endpoint = Arc::clone(self);
        let caller = attached.admitted.key();
        stream::iter(attached.missed.clone())
            .map(move |event| {
                let mut reply = endpoint.reply_of(event.kind, event.line.to_string(), Some(caller));
                reply.position = Some(event.position);
                reply
            })
            .boxed()
    }

    /// Moves a POST's `replies` to its stream, whether or not that has a connection. Returning drops
    /// them, which cancels a request that waits for an answer.
    async fn pump(
        self: Arc<Self>,
        key: StreamKey,
        mut replies: Replies,
        id: Option<Id>,
        session: Arc<Session>,
    ) {
        let mut question = None;
        loop {
            let mut next = replies.next();
            let next = match question {
                None => next.await,
                Some(asked) => {
                    let is_abandoned = pin!(self.is_abandoned(key, &session, asked));
                    match select(&mut next, is_abandoned).await {
                        Either::Left((next, _)) => next,
                        Either::Right((true, _)) => {
                            self.send_abandoned(key, id);
                            break;
                        }
                        Either::Right((false, _)) => {
                            question = None;
                            continue;
                        }
                    }
                }
            };
            let Some(reply) = next else { break };
            let is_response = matches!(reply.kind, Kind::Result | Kind::Error(_));
            if let Kind::Question(asked) = reply.kind {
                question = asked;
            }
            let stand_in = || {
                let why = "The reply was too large to keep while you were away (limits.reply_bytes). \
                           This may have run.";
                let (kind, message) = internal_error(id.clone()?, why);
                is_response.then(|| (kind, message.into_line()))
            };
            self.replay.send(key, reply, stand_in);
        }
        self.replay.end(key, self.runtime.now());
    }

    /// Keeps the response to an abandoned request, in case its caller does come back.
    fn send_abandoned(&self, key: StreamKey, id: Option<Id>) {
        let Some(id) = id else { return };
        let why = "The request was cancelled, since you were away while it waited for your answer. \
                   It may have run.";
        self.replay.send(key, self.reply(internal_error(id, why).1), || None);
    }
}

fn internal_error(id: Id, why: &str) -> (Kind, Message) {
    let error = RpcError::new(RpcError::INTERNAL_ERROR, why);
    (Kind::Error(error.code), error_response(Some(id), error))
}

async fn keep_pruned(endpoint: Weak<Inner>) {
    // The endpoint isn't held during the pause, so that this task never keeps it alive.
    while let Some(pause) = endpoint.upgrade().map(|endpoint| {
        endpoint.replay.prune(endpoint.runtime.now());
        endpoint.runtime.sleep(PRUNE_EVERY)
    }) {
        pause.await;
    }
}
