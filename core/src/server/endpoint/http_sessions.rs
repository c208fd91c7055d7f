//! Streamable HTTP before 2026-07-28: sessions, batches and the GET stream.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_channel::Sender;
use futures::future::{Either, select};
use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;

use super::response::{Refused, Response, empty, refused, with};
use super::session::Session;
use super::{Budget, Inner, Replies, refusal};
use crate::model::Caller;
use crate::ports::{Task, random_id};
use crate::wire::{self, Message, method, single_header};

/// How soon a session ends after its token has.
const TOKEN_CHECK: Duration = Duration::from_secs(60);

impl Inner {
    pub(super) fn session(
        &self,
        head: &Parts,
        caller: &Caller,
    ) -> Result<(String, Arc<Session>), Refused> {
        let id = single_header(&head.headers, &wire::SESSION_ID);
        let id = id.ok_or_else(|| refused(StatusCode::BAD_REQUEST, "Send initialize for an Mcp-Session-Id, or use the headers and `_meta` of 2026-07-28"))?;
        let session =
            self.sessions.find(&id, caller, head.headers.get(AUTHORIZATION), self.runtime.now());
        Ok((
            id.into_owned(),
            session.ok_or_else(|| refused(StatusCode::NOT_FOUND, "Session not found"))?,
        ))
    }

    pub(super) async fn post_legacy(
        self: &Arc<Self>,
        head: &Parts,
        messages: Vec<Message>,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let (session_id, session) =
            if messages.iter().any(|message| message.method() == Some(method::INITIALIZE)) {
                let full = || {
                    refused(
                        StatusCode::SERVICE_UNAVAILABLE,
                        "The server has its limit of sessions (limits.sessions)",
                    )
                };
                let id = random_id(&*self.runtime).map_err(|_| full())?;
                let check =
                    Task::spawn(&*self.runtime, end_with_token(Arc::downgrade(self), id.clone()));
                self.sessions
                    .open(&id, &caller, head.headers.get(AUTHORIZATION), self.runtime.now(), check)
                    .map(|session| (id, session))
                    .ok_or_else(full)?
            } else {
                self.session(head, &caller)?
            };
        let (is_batch, (sender, replies), mut request_id) =
            (messages.len() > 1, async_channel::bounded(16), None);
        let mut has_requests = false;
        for message in messages {
            let Message::Request(request) = message else {
                session.hear(message);
                continue;
            };
            let (id, place) = (request.id.clone(), self.place(head, &caller, &request));
            let answering = match place {
                Err(refused) if !is_batch => return Err(refused),
                place => place
                    .map_err(|Refused(_, _, error)| error)
                    .and_then(|place| self.legacy(&session, request, caller.clone(), place)),
            };
            let answers: Replies;
            (request_id, answers) = answering
                .unwrap_or_else(|error| (None, stream::iter([refusal(Some(id), error)]).boxed()));
            has_requests = true;
            self.runtime.spawn(pass_on(answers, sender.clone(), Arc::clone(&session)).boxed());
        }
        drop(sender);
        let credential = head.headers.get(AUTHORIZATION).cloned();
        let response = match (has_requests, is_batch) {
            (false, _) => empty(StatusCode::ACCEPTED),
            (true, false) => {
                self.respond(replies.boxed(), request_id, credential, |_| StatusCode::OK).await
            }
            (true, true) => self.events(replies.boxed(), credential),
        };
        Ok(with(response, wire::SESSION_ID, &session_id))
    }

    /// The legacy GET stream.
    pub(super) async fn listen(
        self: &Arc<Self>,
        head: &Parts,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let (_, session) = self.session(head, &caller)?;
        let unavailable = |error| Refused(StatusCode::SERVICE_UNAVAILABLE, None, error);
        let (place, closing) =
            (self.admit(Budget::Streams).map_err(unavailable)?, self.closing.1.clone());
        self.subscribe(&session, &caller, None).await.map_err(unavailable)?;
        let messages = session
            .outbox
            .1
            .clone()
            .take_until(async move { closing.recv().map(|_| drop(place)).await });
        Ok(self.events(messages.boxed(), head.headers.get(AUTHORIZATION).cloned()))
    }
}

/// In these revisions a caller who hangs up hasn't cancelled, so the work goes on, unless it waits for them.
async fn pass_on(mut answers: Replies, outbox: Sender<Message>, session: Arc<Session>) {
    let mut question = None;
    loop {
        let next = match select(answers.next(), pin!(outbox.closed())).await {
            Either::Left((next, _)) => next,
            Either::Right(_) if question.is_some_and(|id| session.awaits(id)) => return,
            Either::Right(((), next)) => next.await,
        };
        let Some(answer) = next else { return };
        if let Message::Request(asked) = &answer {
            question = asked.id.as_number();
        }
        outbox.send(answer).await.ok();
    }
}

/// A session's subscriptions keep servers running, though no one can use them any more.
async fn end_with_token(endpoint: Weak<Inner>, id: String) {
    while let Some(pause) = endpoint.upgrade().map(|endpoint| endpoint.runtime.sleep(TOKEN_CHECK)) {
        pause.await;
        let Some(endpoint) = endpoint.upgrade() else { return };
        let credential = endpoint.sessions.credential(&id);
        if let Err(Refused(StatusCode::UNAUTHORIZED, ..)) =
            endpoint.authenticate(credential.as_ref()).await
        {
            return endpoint.sessions.end(&id);
        }
    }
}
