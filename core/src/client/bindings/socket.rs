//! One message a line, on a connection to a session.

use std::sync::Mutex;

use futures::future::{BoxFuture, FutureExt, TryFutureExt, ready};
use futures::io::{AsyncWrite, AsyncWriteExt};
use futures::{StreamExt, stream};

use super::delivery;
use super::outbox::Outbox;
use crate::base::lines::Lines;
use crate::base::sync::lock;
use crate::model::Failure;
use crate::ports::{Messages, Outgoing, Runtime, Streams, Transport};
use crate::wire::Message;

pub(in crate::client) struct Socket {
    outbox: Outbox,
    reader: Mutex<Option<Lines>>,
}

impl Socket {
    pub(in crate::client) fn new(runtime: &dyn Runtime, streams: Streams) -> Self {
        let outbox = Outbox::default();
        runtime.spawn(write_lines(outbox.clone(), streams.writer).boxed());
        // The session has held what it passes on to its own limits.
        Self { outbox, reader: Mutex::new(Some(Lines::new(streams.reader, usize::MAX))) }
    }
}

async fn write_lines(outbox: Outbox, mut writer: Box<dyn AsyncWrite + Send + Unpin>) {
    outbox.write_to(&mut *writer).await.ok();
    outbox.close();
    writer.close().await.ok();
}

fn session_ended() -> Failure {
    Failure::transport("the session that it ran in has ended").explained()
}

impl Transport for Socket {
    fn send(&self, outgoing: Outgoing) -> Messages {
        delivery(self.outbox.send(outgoing).map_err(|_| session_ended().not_run()))
    }

    fn incoming(&self) -> Messages {
        let lines = stream::unfold(lock(&self.reader).take(), async |reader| {
            let mut reader = reader?;
            Some((reader.next().await?, Some(reader)))
        });
        let messages = lines.flat_map(|line| stream::iter(Message::parse(&line.text))).map(Ok);
        messages.chain(stream::once(ready(Err(session_ended())))).boxed()
    }

    /// The session then cancels whatever it was still doing for us.
    fn close(&self) -> BoxFuture<'_, ()> {
        self.outbox.close();
        ready(()).boxed()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.outbox.close();
    }
}
