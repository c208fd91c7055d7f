//! Streamable HTTP before 2026-07-28: sessions, batches and the GET stream.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_channel::Sender;
use futures::future::{Either, select};
use futures::{FutureExt, StreamExt};
use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;

use super::admission::{Denial, Pool};
use super::credential::{Credential, reads_events};
use super::refused::Refused;
use super::replay::Source;
use super::reply::{self, Kind, Reply};
use super::response::{Response, empty, with_header};
use super::resume::EventId;
use super::session::{Session, Subscription};
use super::shares::{Allowance, NoRoom};
use super::{Accepted, Inner, Replies, error_response};
use crate::model::Caller;
use crate::ports::{Task, random_id};
use crate::wire::{self, Message, method, single_header};

/// How soon a session ends after its token has.
const TOKEN_CHECK: Duration = Duration::from_secs(60);

impl Inner {
    /// The session that the request names, and its id.
    fn find_session(
        &self,
        head: &Parts,
        caller: &Caller,
    ) -> Result<(String, Arc<Session>), Refused> {
        let Some(id) = single_header(&head.headers, &wire::SESSION_ID) else {
            let why = "Send initialize for an Mcp-Session-Id, \
                       or use the headers and `_meta` of 2026-07-28";
            return Err(Refused::new(StatusCode::BAD_REQUEST, why));
        };
        let credential = head.headers.get(AUTHORIZATION);
        match self.sessions.find(&id, caller, credential, self.runtime.now()) {
            Some(session) => Ok((id.into_owned(), session)),
            None => Err(Refused::new(StatusCode::NOT_FOUND, "Session not found")),
        }
    }

    /// A new session, and its id.
    async fn open_session(
        self: &Arc<Self>,
        head: &Parts,
        caller: &Caller,
    ) -> Result<(String, Arc<Session>), Refused> {
        let deny = |why| self.deny(Denial::NoRoom(Pool::Sessions, why), head, caller, None);
        let id = random_id(&*self.runtime).map_err(|_| deny(NoRoom::Full))?;
        self.sessions.remove_abandoned(self.runtime.now());
        let place = match self.sessions.places.take(caller, Allowance::Share) {
            Ok(place) => place,
            Err(_) => {
                let allowance = self.allowance().await;
                self.sessions.make_room(caller, allowance, self.runtime.now()).map_err(deny)?
            }
        };
        let token_check =
            Task::spawn(&*self.runtime, end_with_token(Arc::downgrade(self), id.clone()));
        let credential = head.headers.get(AUTHORIZATION);
        let now = self.runtime.now();
        let session = self.sessions.open(&id, caller, credential, now, place, token_check);
        Ok((id, session))
    }

    pub(super) fn delete_session(
        &self,
        head: &Parts,
        caller: &Caller,
    ) -> Result<Response, Refused> {
        let (id, _) = self.find_session(head, caller)?;
        self.sessions.end(&id);
        Ok(empty(StatusCode::OK))
    }

    pub(super) async fn post_legacy(
        self: &Arc<Self>,
        head: &Parts,
        messages: Vec<Message>,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let initializes =
            messages.iter().any(|message| message.method() == Some(method::INITIALIZE));
        let (session_id, session) = if initializes {
            self.open_session(head, &caller).await?
        } else {
            self.find_session(head, &caller)?
        };

        self.follow_grants(&session, &caller);

        let is_batch = messages.len() > 1;
        let (sender, replies) = reply::queue();
        let mut last_id = None;
        let mut request_id = None;
        let mut has_let_in = false;
        // What the whole POST gets, if none of its requests is let in.
        let mut refusal = None;
        for message in messages {
            let Message::Request(request) = message else {
                session.receive(message);
                continue;
            };
            let id = request.id.clone();
            last_id = Some(id.clone());
            let accepted = match self.let_in(&caller, &request).await {
                Ok(permit) => {
                    has_let_in = true;
                    self.accept_legacy(&session, request, caller.clone(), permit)
                }
                // The rest of a batch may still run, so this request fails alone.
                Err(denial) => {
                    let refused = self.deny(denial, head, &caller, Some(&request));
                    let error = refused.error.clone();
                    if !is_batch || !denial.is_overload() {
                        refusal.get_or_insert(refused);
                    }
                    Err(error)
                }
            };
            match accepted {
                Ok(accepted) => {
                    request_id = accepted.request_id;
                    let run = pass_on(accepted.replies, sender.clone(), Arc::clone(&session));
                    self.runtime.spawn(run.boxed());
                }
                Err(error) => {
                    sender.try_send(self.reply(error_response(Some(id), error))).ok();
                }
            }
        }
        // The replies end when the last request's own sender is dropped.
        drop(sender);
        if !has_let_in && let Some(refused) = refusal {
            // Its caller will never learn its id.
            if initializes {
                self.sessions.end(&session_id);
            }
            return Err(refused);
        }

        let credential = Credential {
            header: head.headers.get(AUTHORIZATION).cloned(),
            admitted: Some(caller),
            session: Some((session_id.clone(), session)),
            reads_events: reads_events(&head.headers),
        };
        let response = match last_id {
            None => empty(StatusCode::ACCEPTED),
            Some(_) if is_batch => self.resumable_events(replies, None, credential),
            Some(id) => {
                let accepted = Accepted { id, request_id, replies };
                self.respond(accepted, credential, |_| StatusCode::OK).await
            }
        };
        Ok(with_header(response, wire::SESSION_ID, &session_id))
    }

    /// The GET stream, for messages that belong to no request, or the rest of a stream that broke.
    pub(super) async fn open_stream(
        self: &Arc<Self>,
        head: &Parts,
        caller: Caller,
    ) -> Result<Response, Refused> {
        let (session_id, session) = self.find_session(head, &caller)?;
        self.follow_grants(&session, &caller);
        let unavailable = |error| Refused::with_error(StatusCode::SERVICE_UNAVAILABLE, error);
        let permit = self.acquire(Pool::Streams, &caller).await;
        let permit = permit.map_err(|denial| self.deny(denial, head, &caller, None))?;
        let credential = Credential {
            header: head.headers.get(AUTHORIZATION).cloned(),
            admitted: None,
            session: Some((session_id.clone(), Arc::clone(&session))),
            reads_events: reads_events(&head.headers),
        };
        let last = EventId::last_in(head);
        if let Some(last) = last
            && last.source == Source::Request
        {
            return self.resume_request(last, &caller, credential, permit);
        }
        self.subscribe(&session, &caller, Subscription::Lists).await.map_err(unavailable)?;
        let shutdown = self.shutdown.clone();
        // This holds the permit for as long as the stream lives.
        let until_shutdown = async move {
            shutdown.wait().await;
            drop(permit);
        };
        let (start, replies) = self.resume_outbox(last, &session_id, &session, &caller);
        Ok(self.events(replies.take_until(until_shutdown).boxed(), None, Some(start), credential))
    }
}

/// Runs a request, and sends its messages to `outbox`.
///
/// In these revisions a caller who disconnects hasn't cancelled, so the work goes on, unless it is
/// waiting for their answer.
async fn pass_on(mut answers: Replies, outbox: Sender<Reply>, session: Arc<Session>) {
    let mut question = None;
    loop {
        let next = match select(answers.next(), pin!(outbox.closed())).await {
            Either::Left((next, _)) => next,
            Either::Right(_) if question.is_some_and(|id| session.awaits(id)) => return,
            Either::Right(((), next)) => next.await,
        };
        let Some(answer) = next else { return };
        if let Kind::Question(id) = answer.kind {
            question = id;
        }
        outbox.try_send(answer).ok();
    }
}

/// Ends the session `id` once its token is no longer valid. Otherwise its subscriptions would keep
/// servers running, though no one can use them any more.
async fn end_with_token(endpoint: Weak<Inner>, id: String) {
    let mut has_lapsed = false;
    loop {
        // The endpoint isn't held during the pause, so that this task never keeps it alive.
        let pause = match endpoint.upgrade() {
            Some(endpoint) => endpoint.runtime.sleep(TOKEN_CHECK),
            None => return,
        };
        pause.await;
        let Some(endpoint) = endpoint.upgrade() else { return };
        let credential = endpoint.sessions.credential(&id);
        match endpoint.authenticate(credential.as_ref()).await {
            Ok(_) => has_lapsed = false,
            Err(refused) if refused.status == StatusCode::SERVICE_UNAVAILABLE => {}
            // A client gets its next token from an issuer only after it is refused. Give it time.
            Err(_) if !has_lapsed && endpoint.protected_resource().is_some() => has_lapsed = true,
            Err(_) => return endpoint.sessions.end(&id),
        }
    }
}
