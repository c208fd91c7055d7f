//! One message a line, on a child's standard streams.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use async_channel::Sender;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Either, FutureExt, Shared, select};
use futures::{StreamExt, stream};

use super::child::{GRACE, Supervisor, Tail};
use super::delivery;
use crate::base::lines::Lines;
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::model::Failure;
use crate::ports::{Command, Exit, Messages, Outgoing, Transport, within};
use crate::wire::{Message, Response};

const QUEUED_LINES: usize = 16;
const STDERR_LINE_BYTES: usize = 16 << 10;

/// Completes when the child's tree is gone and its stderr has been read.
type Ended = Shared<BoxFuture<'static, Option<Exit>>>;

pub(in crate::client) struct Stdio {
    lines: Sender<String>,
    stop: Sender<()>,
    ended: Ended,
    tail: Tail,
    reader: Mutex<Option<Reader>>,
}

impl Stdio {
    pub(in crate::client) fn launch(
        context: &Arc<Context>,
        command: &Command,
    ) -> Result<Self, Failure> {
        let launcher = context.ports.launcher.as_ref();
        let launcher = launcher.ok_or_else(|| {
            Failure::transport("this program was built with no way to start processes")
        })?;
        let child = launcher.launch(command).map_err(|error| {
            let program = command.get_program();
            let reason = match (error.kind(), command.get_cwd()) {
                (ErrorKind::NotFound, _) if program.contains(' ') => {
                    "no executable file has that name. `command` is the program alone; its arguments go in `args`".to_owned()
                }
                (ErrorKind::NotFound, _) => "no executable file has that name".to_owned(),
                (ErrorKind::NotADirectory, Some(cwd)) => format!("its `cwd`, {}, is no folder", cwd.display()),
                _ => error.to_string(),
            };
            Failure::transport(format!("can't run `{program}`: {reason}"))
        })?;
        let (lines, queued) = async_channel::bounded(QUEUED_LINES);
        let (stop, stopped) = async_channel::bounded(1);
        let (done, ended) = oneshot::channel();
        let tail = Tail::default();
        let stderr =
            tail.clone().follow(Lines::new(child.stderr, STDERR_LINE_BYTES), Arc::clone(context));
        let supervisor = Supervisor {
            context: Arc::clone(context),
            process: child.process,
            lines: queued,
            stop: stopped,
        };
        let runtime = Arc::clone(&context.ports.runtime);
        let life = async move {
            let exit = match select(pin!(supervisor.run(child.stdin)), pin!(stderr)).await {
                // A process that left the tree may hold stderr open for ever.
                Either::Left((exit, stderr)) => {
                    within(&*runtime, GRACE / 4, stderr).map(|_| exit).await
                }
                Either::Right(((), supervisor)) => supervisor.await,
            };
            done.send(exit).ok();
        };
        context.runtime().spawn(life.boxed());
        let ended = ended.map(|exit| exit.ok().flatten()).boxed().shared();
        let reader = Reader {
            context: Arc::clone(context),
            stdout: Lines::new(child.stdout, context.limits().message_bytes),
            parsed: VecDeque::new(),
            stop: stop.clone(),
            ended: ended.clone(),
            tail: tail.clone(),
        };
        Ok(Self { lines, stop, ended, tail, reader: Mutex::new(Some(reader)) })
    }
}

impl Transport for Stdio {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let (lines, ended, tail) = (self.lines.clone(), self.ended.clone(), self.tail.clone());
        delivery(async move {
            match lines.send(outgoing.message.to_line() + "\n").await {
                Ok(()) => Ok(()),
                Err(_) => Err(obituary(ended.await, &tail).not_run()),
            }
        })
    }

    fn incoming(&self) -> Messages {
        stream::unfold(lock(&self.reader).take(), async |reader| {
            let mut reader = reader?;
            let next = reader.next().await;
            let reader = next.is_ok().then_some(reader);
            Some((next, reader))
        })
        .boxed()
    }

    fn last_words(&self) -> Vec<String> {
        self.tail.lines()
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

struct Reader {
    context: Arc<Context>,
    stdout: Lines,
    parsed: VecDeque<Message>,
    stop: Sender<()>,
    ended: Ended,
    tail: Tail,
}

impl Reader {
    async fn next(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return Ok(message);
            }
            let line = match select(pin!(self.stdout.next()), &mut self.ended.clone()).await {
                Either::Left((line, _)) => line,
                // What the child wrote before it died still counts, but the pipe may never close.
                Either::Right((_, line)) => {
                    within(self.context.runtime(), GRACE / 4, line).await.flatten()
                }
            };
            let Some(line) = line else {
                self.stop.close();
                return Err(obituary(self.ended.clone().await, &self.tail));
            };
            if line.is_cut {
                // The line's id is unknown, so no request can be sure of its reply any more.
                self.stop.close();
                return Err(Failure::too_large(self.context.limits().message_bytes));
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

    /// Logs a line that answers nothing. If it was meant as a reply, its request must hear of that.
    fn note_stray(&mut self, line: &str) {
        let quoted = self.context.quote(line);
        tracing::debug!("{} stdout: {quoted}", self.context.label);
        if line.contains("\"jsonrpc\"") && line.contains("\"result\"") {
            self.tail.push(format!("(stdout, not valid JSON) {quoted}"));
            // Python writes `NaN`. The members before the result still say whose it was.
            self.parsed.extend(
                line.split_once("\"result\"")
                    .into_iter()
                    .flat_map(|(head, _)| Message::parse(&format!("{head}\"result\":null}}"))),
            );
        } else if !self.parsed.is_empty() {
            self.tail.push(format!("(stdout, for no request) {quoted}"));
        }
    }
}

fn obituary(exit: Option<Exit>, tail: &Tail) -> Failure {
    let how =
        exit.map_or("closed its streams, and was stopped".to_owned(), |exit| exit.to_string());
    Failure::transport(format!("the process {how}")).with_exit(exit).with_stderr(tail.lines())
}
