//! Streamable HTTP before 2026-07-28: sessions, batches and the GET stream.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;

use super::response::{Refused, Response, empty, refused, with};
use super::session::Session;
use super::{Inner, Replies, refusal};
use crate::server::Caller;
use crate::text::random_id;
use crate::wire::{self, Message, method, single_header};

impl Inner {
    pub(super) fn session(
        &self,
        head: &Parts,
        caller: &Caller,
    ) -> Result<(String, Arc<Session>), Refused> {
        let id = single_header(&head.headers, &wire::SESSION_ID);
        let id = id.ok_or_else(|| refused(StatusCode::BAD_REQUEST, "Send initialize for an Mcp-Session-Id, or use the headers and `_meta` of 2026-07-28"))?;
        let session = self.sessions.find(&id, caller.name(), self.runtime.now());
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
                self.sessions
                    .open(&id, caller.name(), self.runtime.now())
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
            let (mut answers, outbox): (Replies, _);
            (request_id, answers) = answering
                .unwrap_or_else(|error| (None, stream::iter([refusal(Some(id), error)]).boxed()));
            (outbox, has_requests) = (sender.clone(), true);
            // In these revisions a caller who hangs up hasn't cancelled, so the work goes on.
            let work = async move {
                while let Some(answer) = answers.next().await {
                    let is_question = matches!(answer, Message::Request(_));
                    if outbox.send(answer).await.is_err() && is_question {
                        return;
                    }
                }
            };
            self.runtime.spawn(work.boxed());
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
        let (place, closing) = (self.admit().map_err(unavailable)?, self.closing.1.clone());
        self.subscribe(&session, &caller, None).await.map_err(unavailable)?;
        let messages = session
            .outbox
            .1
            .clone()
            .take_until(async move { closing.recv().map(|_| drop(place)).await });
        Ok(self.events(messages.boxed(), head.headers.get(AUTHORIZATION).cloned()))
    }
}
