//! A child process from launch to its end.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::Receiver;
use futures::future::{self, select};
use futures::io::{AsyncWrite, AsyncWriteExt};

use crate::base::lines::Lines;
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::ports::{Exit, Process, within};

/// How long a child gets to end after its stdin closes, and again after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
/// A stack trace can come after the line that says what is wrong.
const KEPT_LINES: usize = 20;

/// The last lines of a child's stderr, safe to show.
#[derive(Clone, Default)]
pub(super) struct Tail(Arc<Mutex<VecDeque<String>>>);

impl Tail {
    pub(super) fn lines(&self) -> Vec<String> {
        lock(&self.0).iter().cloned().collect()
    }

    /// Reads all of stderr, since a child whose pipe is full stops.
    pub(super) async fn follow(self, mut stderr: Lines, context: Arc<Context>) {
        let mut in_long_line = false;
        while let Some(line) = stderr.next().await {
            // The rest of a cut line could start with half a secret.
            if std::mem::replace(&mut in_long_line, line.is_cut) || line.text.trim().is_empty() {
                continue;
            }
            let line = context.quote(&line.text);
            tracing::debug!("{} stderr: {line}", context.label);
            context
                .ports
                .observer
                .iter()
                .for_each(|observer| observer.server_said(&context.label, &line));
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

/// Owns a child. It is the only writer to its stdin, so a cancelled call never leaves half a line.
pub(super) struct Supervisor {
    pub(super) context: Arc<Context>,
    pub(super) process: Box<dyn Process>,
    pub(super) lines: Receiver<String>,
    /// Closed to ask for the end.
    pub(super) stop: Receiver<()>,
}

impl Supervisor {
    /// Feeds the child until it fails or is asked to stop, then ends its whole tree.
    ///
    /// Gives the exit status if the child ended without a signal from us.
    pub(super) async fn run(
        mut self,
        mut stdin: Box<dyn AsyncWrite + Send + Unpin>,
    ) -> Option<Exit> {
        let context = Arc::clone(&self.context);
        let runtime = context.runtime();
        {
            let mut feed = pin!(async {
                while let Ok(line) = self.lines.recv().await {
                    stdin.write_all(line.as_bytes()).await?;
                    stdin.flush().await?;
                }
                std::io::Result::Ok(())
            });
            let crashed = pin!(async {
                // A launcher may exit well and leave the real server on the pipes.
                if matches!(self.process.wait().await, Ok(Exit::Code(0))) {
                    future::pending::<()>().await;
                }
            });
            let stopped = pin!(self.stop.recv());
            if let future::Either::Right(_) = select(&mut feed, select(crashed, stopped)).await {
                // A last cancellation may still be queued.
                self.lines.close();
                within(runtime, POLL * 10, feed).await;
            }
        }
        self.lines.close();
        drop(stdin);
        let exit = within(runtime, GRACE, self.process.wait()).await.and_then(Result::ok);
        if self.process.is_alive() {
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
        exit
    }
}
