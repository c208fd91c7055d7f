//! One message a line, on a child's standard streams.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::Sender;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Either, FutureExt, Shared, select};
use futures::{StreamExt, stream};

use super::child::{StderrTail, Supervisor};
use super::delivery;
use super::launch::launch;
use super::outbox::Outbox;
use crate::base::lines::{Line, Lines};
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::model::Failure;
use crate::ports::{Command, Exit, Messages, Outgoing, Transport, within};
use crate::wire::{Message, Outline, Response};

/// How long a pipe is still read after the child has ended.
const DRAIN: Duration = Duration::from_millis(250);
const STDERR_LINE_BYTES: usize = 16 << 10;

/// Completes when the child's tree is gone and its stderr has been read.
type Ended = Shared<BoxFuture<'static, Option<Exit>>>;

pub(in crate::client) struct Stdio {
    process_id: Option<u32>,
    outbox: Outbox,
    stop: Sender<()>,
    ended: Ended,
    tail: StderrTail,
    reader: Mutex<Option<Reader>>,
}

impl Stdio {
    pub(in crate::client) fn launch(
        context: &Arc<Context>,
        command: &Command,
    ) -> Result<Self, Failure> {
        let child = launch(context, command)?;
        let process_id = child.process.id();
        let outbox = Outbox::default();
        let (stop, stopped) = async_channel::bounded(1);
        let (done, ended) = oneshot::channel();
        let tail = StderrTail::default();
        let stderr =
            tail.clone().follow(Lines::new(child.stderr, STDERR_LINE_BYTES), Arc::clone(context));
        let supervisor = Supervisor {
            context: Arc::clone(context),
            process: child.process,
            outbox: outbox.clone(),
            stop: stopped,
        };
        let runtime = Arc::clone(&context.ports.runtime);
        let supervise = async move {
            let exit = match select(pin!(supervisor.run(child.stdin)), pin!(stderr)).await {
                // A process that left the tree may hold stderr open for ever.
                Either::Left((exit, stderr)) => {
                    within(&*runtime, DRAIN, stderr).await;
                    exit
                }
                Either::Right(((), supervisor)) => supervisor.await,
            };
            done.send(exit).ok();
        };
        context.runtime().spawn(supervise.boxed());
        let ended = ended.map(|exit| exit.ok().flatten()).boxed().shared();
        let reader = Reader {
            context: Arc::clone(context),
            stdout: Lines::new(child.stdout, context.limits().message_bytes),
            parsed: VecDeque::new(),
            stop: stop.clone(),
            ended: ended.clone(),
            tail: tail.clone(),
        };
        Ok(Self { process_id, outbox, stop, ended, tail, reader: Mutex::new(Some(reader)) })
    }
}

impl Transport for Stdio {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let sent = self.outbox.send(outgoing);
        let ended = self.ended.clone();
        let tail = self.tail.clone();
        delivery(async move {
            match sent.await {
                Ok(()) => Ok(()),
                Err(_) => Err(exit_failure(ended.await, &tail).not_run()),
            }
        })
    }

    fn incoming(&self) -> Messages {
        stream::unfold(lock(&self.reader).take(), async |reader| {
            let mut reader = reader?;
            match reader.next().await {
                Ok(message) => Some((Ok(message), Some(reader))),
                Err(failure) if failure.skipped().is_some() => Some((Err(failure), Some(reader))),
                // Any other failure is the stream's last item.
                Err(failure) => Some((Err(failure), None)),
            }
        })
        .boxed()
    }

    fn last_words(&self) -> Vec<String> {
        self.tail.lines()
    }

    fn process_id(&self) -> Option<u32> {
        self.process_id
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.stop.close();
        self.ended.clone().map(drop).boxed()
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.stop.close();
    }
}

/// Turns the child's stdout into messages.
struct Reader {
    context: Arc<Context>,
    stdout: Lines,
    parsed: VecDeque<Message>,
    stop: Sender<()>,
    ended: Ended,
    tail: StderrTail,
}

impl Reader {
    async fn next(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return Ok(message);
            }
            let Some(mut line) = self.next_line().await else {
                self.stop.close();
                return Err(exit_failure(self.ended.clone().await, &self.tail));
            };
            if line.is_cut {
                return Err(self.skip_long_line(line).await);
            }
            if let Some(result) = Message::take_large_result(&mut line.text) {
                return Ok(result);
            }
            self.parsed.extend(Message::parse(&line.text));
            if matches!(
                self.parsed.front(),
                None | Some(Message::Response(Response { id: None, .. }))
            ) {
                self.note_stray(line.text.trim());
            }
        }
    }

    async fn next_line(&mut self) -> Option<Line> {
        match select(pin!(self.stdout.next()), &mut self.ended.clone()).await {
            Either::Left((line, _)) => line,
            // What the child wrote before it died still counts, but the pipe may never close.
            Either::Right((_, line)) => within(self.context.runtime(), DRAIN, line).await.flatten(),
        }
    }

    /// Reads on from the first piece of a line that is past the limit, to learn whose it was.
    async fn skip_long_line(&mut self, mut piece: Line) -> Failure {
        let mut outline = Outline::default();
        loop {
            outline.add(piece.text.as_bytes());
            if !piece.is_cut || outline.is_hopeless() {
                break;
            }
            drop(piece);
            let Some(next) = self.next_line().await else { break };
            piece = next;
        }
        let failure = Failure::too_large(self.stdout.limit()).skipping(outline.messages());
        if failure.skipped().is_none() {
            // The line's id is unknown, so no request can be sure of its reply any more.
            self.stop.close();
        }
        failure
    }

    /// Logs a line that answers nothing. If it was meant as a reply, its request must hear of that.
    fn note_stray(&mut self, line: &str) {
        let quoted = self.context.quote(line);
        tracing::debug!("{} stdout: {quoted}", self.context.label);
        if line.contains("\"jsonrpc\"") && line.contains("\"result\"") {
            self.tail.push(format!("(stdout, not valid JSON) {quoted}"));
            // Python writes `NaN`. The members before the result still say whose reply it was.
            if let Some((head, _)) = line.split_once("\"result\"") {
                self.parsed.extend(Message::parse(&format!("{head}\"result\":null}}")));
            }
        } else if !self.parsed.is_empty() {
            self.tail.push(format!("(stdout, for no request) {quoted}"));
        }
    }
}

/// How the child ended, with the last lines that it printed.
fn exit_failure(exit: Option<Exit>, tail: &StderrTail) -> Failure {
    let how = match exit {
        Some(exit) => exit.to_string(),
        None => "closed its streams, and was stopped".to_owned(),
    };
    Failure::transport(format!("the process {how}")).with_exit(exit).with_stderr(tail.lines())
}
