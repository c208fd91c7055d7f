//! One message a line, to and from the owner.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use async_channel::Sender;
use futures::future::{Either, select};
use futures::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use futures::{FutureExt, StreamExt, stream};

use super::session::Session;
use super::{Budget, Endpoint, Inner, Replies, modern, parse, refusal};
use crate::base::lines::Lines;
use crate::model::Caller;
use crate::ports::within;
use crate::wire::{Message, Request, RpcError, method};

impl Endpoint {
    /// Serves one caller, who is the owner, until `reader` ends or the endpoint is [closed](Self::close).
    ///
    /// Requests in flight then get [`Limits::timeout`](crate::Limits::timeout) to finish. It closes the endpoint.
    pub async fn serve(
        &self,
        reader: impl AsyncRead + Send + Unpin + 'static,
        mut writer: impl AsyncWrite + Send + Unpin,
    ) -> io::Result<()> {
        let (inner, session, (outbox, outgoing)) =
            (&self.0, Session::new(), async_channel::bounded::<Message>(64));
        let write = pin!(async {
            let mut messages = pin!(stream::select(outgoing, session.outbox.1.clone()));
            while let Some(message) = messages.next().await {
                writer.write_all((message.to_line() + "\n").as_bytes()).await?;
                writer.flush().await?;
            }
            Ok(())
        });
        let read = Box::pin(inner.read_lines(
            Lines::new(Box::new(reader), inner.host.limits.message_bytes),
            &session,
            outbox,
        ));
        let written = match select(write, select(read, pin!(inner.closing.1.recv())).map(drop))
            .await
        {
            Either::Left((written, _)) => written,
            Either::Right(((), write)) => {
                self.close();
                session.hang_up();
                within(&*inner.runtime, inner.host.limits.timeout, write).await.unwrap_or(Ok(()))
            }
        };
        session.cancel_all();
        written
    }
}

impl Inner {
    async fn read_lines(
        self: &Arc<Self>,
        mut lines: Lines,
        session: &Arc<Session>,
        outbox: Sender<Message>,
    ) {
        let (owner, mut in_long_line) = (Caller::owner(), false);
        while let Some(line) = lines.next().await {
            if std::mem::replace(&mut in_long_line, line.is_cut) || line.text.trim().is_empty() {
                continue;
            }
            let too_large = || {
                RpcError::new(
                    RpcError::INVALID_REQUEST,
                    format!(
                        "The line is over the limit of {} bytes (limits.message_bytes)",
                        self.host.limits.message_bytes
                    ),
                )
            };
            let messages = match if line.is_cut { Err(too_large()) } else { parse(&line.text) } {
                Ok(messages) => messages,
                Err(error) => {
                    outbox.send(refusal(None, error)).await.ok();
                    continue;
                }
            };
            for message in messages {
                match message {
                    Message::Request(request) => {
                        match (request.id.clone(), self.begin(session, request, &owner)) {
                            (_, Ok(replies)) => {
                                self.runtime.spawn(pass_on(replies, outbox.clone()).boxed())
                            }
                            (id, Err(error)) => drop(outbox.send(refusal(Some(id), error)).await),
                        }
                    }
                    Message::Notification(note) if note.method == method::INITIALIZED => {
                        let (endpoint, session, owner) =
                            (Arc::clone(self), Arc::clone(session), owner.clone());
                        self.runtime.spawn(
                            async move { drop(endpoint.subscribe(&session, &owner, None).await) }
                                .boxed(),
                        );
                    }
                    other => session.hear(other),
                }
            }
        }
    }

    fn begin(
        self: &Arc<Self>,
        session: &Arc<Session>,
        request: Request,
        owner: &Caller,
    ) -> Result<Replies, RpcError> {
        let (place, id) = (self.admit(Budget::of(&request))?, request.id.clone());
        if modern::is_modern(&request) {
            Ok(session.track(&id, self.modern(request, owner.clone(), None, place)?.1))
        } else {
            Ok(self.legacy(session, request, owner.clone(), place)?.1)
        }
    }
}

async fn pass_on(mut replies: Replies, outbox: Sender<Message>) {
    while let Some(reply) = replies.next().await {
        if outbox.send(reply).await.is_err() {
            return;
        }
    }
}
