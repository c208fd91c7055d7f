//! A child process from launch to its end.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::Receiver;
use futures::future::{self, Either, select};
use futures::io::AsyncWrite;

use super::outbox::Outbox;
use crate::base::lines::Lines;
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::ports::{Exit, Process, within};

/// How long a child gets to end after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// How long the last cancellations get to be written, once the child is to stop.
const FLUSH: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(10);
/// A stack trace can come after the line that says what is wrong.
const KEPT_LINES: usize = 20;

/// The last lines of a child's stderr, safe to show.
#[derive(Clone, Default)]
pub(super) struct StderrTail(Arc<Mutex<VecDeque<String>>>);

impl StderrTail {
    pub(super) fn lines(&self) -> Vec<String> {
        lock(&self.0).iter().cloned().collect()
    }

    /// Reads all of stderr, since a child whose pipe is full stops.
    pub(super) async fn follow(self, mut stderr: Lines, context: Arc<Context>) {
        let mut in_long_line = false;
        while let Some(line) = stderr.next().await {
            let is_rest_of_line = in_long_line;
            in_long_line = line.is_cut;
            // The rest of a cut line could start with half a secret.
            if is_rest_of_line || line.text.trim().is_empty() {
                continue;
            }
            let line = context.quote(&line.text);
            tracing::debug!("{} stderr: {line}", context.label);
            if let Some(observer) = &context.ports.observer {
                observer.server_said(&context.label, &line);
            }
            context.log.push(line.clone());
            self.push(line);
        }
    }

    pub(super) fn push(&self, line: String) {
        let mut kept = lock(&self.0);
        if kept.len() == KEPT_LINES {
            kept.pop_front();
        }
        kept.push_back(line);
    }
}

/// Owns a child, and writes to its stdin.
pub(super) struct Supervisor {
    pub(super) context: Arc<Context>,
    pub(super) process: Box<dyn Process>,
    pub(super) outbox: Outbox,
    /// Closed to ask for the end.
    pub(super) stop: Receiver<()>,
}

impl Supervisor {
    /// Feeds the child until it fails or is asked to stop, then ends its whole tree.
    ///
    /// Gives the exit status if the child ended without a signal from us.
    pub(super) async fn run(mut self, stdin: Box<dyn AsyncWrite + Send + Unpin>) -> Option<Exit> {
        self.feed(stdin).await;
        let exit = within(self.context.runtime(), GRACE, self.process.wait()).await;
        if self.process.is_alive() {
            self.end_tree().await;
        }
        exit?.ok()
    }

    /// Writes queued lines until the child fails or is asked to stop. Returning closes `stdin`.
    async fn feed(&mut self, mut stdin: Box<dyn AsyncWrite + Send + Unpin>) {
        let mut write = pin!(self.outbox.write_to(&mut *stdin));
        let crashed = pin!(async {
            // A launcher may exit well and leave the real server on the pipes.
            if matches!(self.process.wait().await, Ok(Exit::Code(0))) {
                future::pending::<()>().await;
            }
        });
        let stopped = pin!(self.stop.recv());
        let first = select(&mut write, select(crashed, stopped)).await;
        self.outbox.close();
        if let Either::Right((_, write)) = first {
            within(self.context.runtime(), FLUSH, write).await;
        }
    }

    /// Asks the child's tree to end, and kills it if it doesn't.
    async fn end_tree(&mut self) {
        let runtime = self.context.runtime();
        self.process.terminate();
        let gone = async {
            self.process.wait().await.ok();
            while self.process.is_alive() {
                runtime.sleep(POLL).await;
            }
        };
        if within(runtime, GRACE, gone).await.is_none() {
            self.process.kill();
            within(runtime, GRACE, self.process.wait()).await;
        }
    }
}
