//! One message a line, to and from the owner.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use async_channel::Sender;
use futures::future::{Either, select};
use futures::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use futures::{FutureExt, Stream, StreamExt, stream};

use super::roots::RootsWatch;
use super::session::{Session, Subscription};
use super::{Endpoint, Inner, Pool, Replies, error_response, modern, parse};
use crate::base::lines::{Line, Lines};
use crate::model::Caller;
use crate::ports::within;
use crate::wire::{Message, Request, RpcError, method};

/// Past this many unwritten messages, requests wait for the caller to read.
const QUEUED_MESSAGES: usize = 64;

impl Endpoint {
    /// Serves one caller, who is the owner, until `reader` ends or the endpoint is
    /// [closed](Self::close).
    ///
    /// The endpoint is then closed, and requests in flight get
    /// [`Limits::timeout`](crate::Limits::timeout) to finish.
    ///
    /// # Errors
    /// If `writer` fails. A `reader` that fails counts as one that has ended.
    pub async fn serve(
        &self,
        reader: impl AsyncRead + Send + Unpin + 'static,
        mut writer: impl AsyncWrite + Send + Unpin,
    ) -> io::Result<()> {
        let inner = &self.0;
        let limits = &inner.host.limits;
        let session = Session::new();
        let (outbox, replies) = async_channel::bounded(QUEUED_MESSAGES);
        let write = pin!(write_lines(stream::select(replies, session.read_outbox()), &mut writer));
        let read = async {
            let lines = Lines::new(Box::new(reader), limits.message_bytes);
            // Writing ends only when every sender is gone, so `outbox` must be dropped here.
            select(pin!(inner.read_lines(lines, &session, outbox)), pin!(inner.shutdown.wait()))
                .await;
        };
        let written = match select(write, pin!(read)).await {
            Either::Left((written, _)) => written,
            Either::Right(((), write)) => {
                self.close();
                session.close();
                within(&*inner.runtime, limits.timeout, write).await.unwrap_or(Ok(()))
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
        let owner = Caller::owner();
        let roots = self.service.roots().map(|roots| RootsWatch::new(roots, session));
        let mut in_long_line = false;
        while let Some(line) = lines.next().await {
            let is_rest_of_line = in_long_line;
            in_long_line = line.is_cut;
            if is_rest_of_line || line.text.trim().is_empty() {
                continue;
            }
            match self.parse_line(&line) {
                Ok(messages) => {
                    for message in messages {
                        if let Some(roots) = &roots {
                            roots.see(&message);
                        }
                        self.handle_message(message, session, &owner, &outbox).await;
                    }
                }
                Err(error) => {
                    outbox.send(error_response(None, error)).await.ok();
                }
            }
        }
    }

    fn parse_line(&self, line: &Line) -> Result<Vec<Message>, RpcError> {
        if line.is_cut {
            let limit = self.host.limits.message_bytes;
            let why = format!("The line is over the limit of {limit} bytes (limits.message_bytes)");
            return Err(RpcError::new(RpcError::INVALID_REQUEST, why));
        }
        parse(&line.text)
    }

    /// A request runs as a task of its own, so that the next line can be read meanwhile.
    async fn handle_message(
        self: &Arc<Self>,
        message: Message,
        session: &Arc<Session>,
        owner: &Caller,
        outbox: &Sender<Message>,
    ) {
        match message {
            Message::Request(request) => {
                let id = request.id.clone();
                match self.accept(session, request, owner) {
                    Ok(replies) => self.runtime.spawn(pass_on(replies, outbox.clone()).boxed()),
                    Err(error) => {
                        outbox.send(error_response(Some(id), error)).await.ok();
                    }
                }
            }
            // A legacy caller is told of changed lists without asking.
            Message::Notification(note) if note.method == method::INITIALIZED => {
                let endpoint = Arc::clone(self);
                let session = Arc::clone(session);
                let owner = owner.clone();
                let subscribe = async move {
                    endpoint.subscribe(&session, &owner, Subscription::Lists).await.ok();
                };
                self.runtime.spawn(subscribe.boxed());
            }
            other => session.receive(other),
        }
    }

    fn accept(
        self: &Arc<Self>,
        session: &Arc<Session>,
        request: Request,
        owner: &Caller,
    ) -> Result<Replies, RpcError> {
        let permit = self.acquire(Pool::of(&request))?;
        if modern::is_modern(&request) {
            let id = request.id.clone();
            let accepted = self.accept_modern(request, owner.clone(), None, permit)?;
            Ok(session.track(&id, accepted.replies))
        } else {
            Ok(self.accept_legacy(session, request, owner.clone(), permit)?.replies)
        }
    }
}

async fn write_lines(
    messages: impl Stream<Item = Message>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut messages = pin!(messages);
    while let Some(message) = messages.next().await {
        writer.write_all((message.to_line() + "\n").as_bytes()).await?;
        writer.flush().await?;
    }
    Ok(())
}

async fn pass_on(mut replies: Replies, outbox: Sender<Message>) {
    while let Some(reply) = replies.next().await {
        if outbox.send(reply).await.is_err() {
            return;
        }
    }
}
