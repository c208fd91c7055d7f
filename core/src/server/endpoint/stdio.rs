//! One message a line, to and from the owner.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use async_channel::{Receiver, Sender};
use async_lock::Semaphore;
use futures::future::{Either, select};
use futures::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use futures::{FutureExt, Stream, StreamExt, stream};

use super::admission::Pool;
use super::reply::{self, Reply, Standing};
use super::roots::RootsWatch;
use super::session::{Session, Subscription};
use super::{Endpoint, Inner, Replies, error_response, modern, parse};
use crate::base::lines::{Line, Lines};
use crate::model::Caller;
use crate::ports::within;
use crate::wire::{Id, Message, Request, RpcError, method};

/// Past this many unwritten refusals, no more is read from the caller.
const QUEUED_REFUSALS: usize = 64;

/// The way to the writer.
struct Outbox {
    queue: Sender<Reply>,
    /// A request that was refused has no permit to bound it.
    refusals: Arc<Semaphore>,
    /// Tells it that the caller isn't stuck, though it reads nothing.
    is_waiting: Sender<()>,
}

impl Endpoint {
    /// Serves one caller, who is the owner, until `reader` ends or the endpoint is
    /// [closed](Self::close).
    ///
    /// The endpoint is then closed, and requests in flight get
    /// [`Limits::timeout`](crate::Limits::timeout) to finish.
    ///
    /// # Errors
    /// If `writer` fails, or takes nothing for that long. A `reader` that fails counts as one that
    /// has ended.
    pub async fn serve(
        &self,
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin,
    ) -> io::Result<()> {
        self.serve_one(Standing::Essential, reader, writer).await
    }

    pub(crate) async fn serve_one(
        &self,
        standing: Standing,
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin,
    ) -> io::Result<()> {
        let inner = &self.0;
        let limits = &inner.host.limits;
        let session = Session::new();
        let (queue, replies) = reply::queue();
        let refusals = Arc::new(Semaphore::new(QUEUED_REFUSALS));
        let (is_waiting, waits) = async_channel::bounded(1);
        let outbox = Outbox { queue, refusals, is_waiting };
        let replies = stream::select(replies, inner.outbox_of(&session));
        let write = pin!(inner.write_lines(standing, replies, &waits, writer));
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
        outbox: Outbox,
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
            match self.parse_line(line) {
                Ok(messages) => {
                    for message in messages {
                        if let Some(roots) = &roots {
                            roots.see(&message);
                        }
                        self.handle_message(message, session, &owner, &outbox).await;
                    }
                }
                Err(error) => self.refuse(None, error, &outbox).await,
            }
        }
    }

    fn parse_line(&self, line: Line) -> Result<Vec<Message>, RpcError> {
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
        outbox: &Outbox,
    ) {
        match message {
            Message::Request(request) => {
                let id = request.id.clone();
                match self.accept(session, request, owner) {
                    Ok(replies) => {
                        let run = reply::run_while_wanted(replies, outbox.queue.clone());
                        self.runtime.spawn(run.boxed());
                    }
                    Err(error) => self.refuse(Some(id), error, outbox).await,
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
            Message::Notification(note) if note.method == method::SESSION_WAITING => {
                outbox.is_waiting.try_send(()).ok();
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
        let permit = self.acquire_alone(Pool::of(&request), owner);
        let permit = permit.map_err(|denial| self.error_for(denial))?;
        if modern::is_modern(&request) {
            let id = request.id.clone();
            let accepted = self.accept_modern(request, owner.clone(), None, permit)?;
            Ok(session.track(&id, accepted.replies))
        } else {
            Ok(self.accept_legacy(session, request, owner.clone(), permit)?.replies)
        }
    }

    async fn refuse(&self, id: Option<Id>, error: RpcError, outbox: &Outbox) {
        let permit = outbox.refusals.acquire_arc().await;
        outbox.queue.try_send(self.reply(error_response(id, error)).holding(permit)).ok();
    }

    async fn write_lines(
        &self,
        standing: Standing,
        mut replies: impl Stream<Item = Reply> + Unpin,
        waits: &Receiver<()>,
        mut writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        while let Some(reply) = replies.next().await {
            for piece in reply.into_pieces("".into(), "\n") {
                let write = async {
                    writer.write_all(&piece).await?;
                    writer.flush().await
                };
                self.unless_stuck(standing, waits, write).await?;
            }
        }
        Ok(())
    }

    /// Waits for `write`. The caller's time to read starts again whenever it says that it `waits`.
    async fn unless_stuck(
        &self,
        standing: Standing,
        waits: &Receiver<()>,
        write: impl Future<Output = io::Result<()>>,
    ) -> io::Result<()> {
        let mut write = pin!(write);
        let mut waits = pin!(waits.clone().chain(stream::pending()));
        loop {
            match self.unless_stalled(standing, select(&mut write, waits.next())).await {
                Some(Either::Left((written, _))) => return written,
                Some(Either::Right(_)) => {}
                None => {
                    return Err(io::Error::new(
                        io::ErrorKind::TimedOut,
                        "the caller stopped reading",
                    ));
                }
            }
        }
    }
}
