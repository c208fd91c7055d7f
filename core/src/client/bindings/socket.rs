//! One message a line, on a connection to a session.

use std::sync::Mutex;

use async_channel::{Receiver, Sender};
use futures::future::{BoxFuture, FutureExt, ready};
use futures::io::{AsyncWrite, AsyncWriteExt};
use futures::{StreamExt, stream};

use super::delivery;
use crate::base::lines::Lines;
use crate::base::sync::lock;
use crate::model::Failure;
use crate::ports::{Messages, Outgoing, Runtime, Streams, Transport};
use crate::wire::Message;

const QUEUED_LINES: usize = 16;

pub(in crate::client) struct Socket {
    lines: Sender<String>,
    reader: Mutex<Option<Lines>>,
}

impl Socket {
    pub(in crate::client) fn new(runtime: &dyn Runtime, streams: Streams) -> Self {
        let (lines, queued) = async_channel::bounded(QUEUED_LINES);
        runtime.spawn(write_lines(queued, streams.writer).boxed());
        // The session has held what it passes on to its own limits.
        Self { lines, reader: Mutex::new(Some(Lines::new(streams.reader, usize::MAX))) }
    }
}

/// The only writer, so that a cancelled call never leaves half a line.
async fn write_lines(queued: Receiver<String>, mut writer: Box<dyn AsyncWrite + Send + Unpin>) {
    while let Ok(line) = queued.recv().await {
        if writer.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
    writer.close().await.ok();
}

fn session_ended() -> Failure {
    Failure::transport("the session that it ran in has ended").explained()
}

impl Transport for Socket {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let lines = self.lines.clone();
        delivery(async move {
            let sent = lines.send(outgoing.message.to_line() + "\n").await;
            sent.map_err(|_| session_ended().not_run())
        })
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
        self.lines.close();
        ready(()).boxed()
    }
}
