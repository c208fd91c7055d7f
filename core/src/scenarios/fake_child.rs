//! A launcher whose children are async functions.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use async_channel::{Receiver, Sender};
use futures::future::{BoxFuture, Either, FutureExt, select};
use futures::io::{AsyncRead, AsyncWrite};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::{Log, World, method};
use crate::ports::{Child, Command, Exit, Launcher, Process, Runtime};
use crate::toolkit::Setup;
use crate::{ServerSpec, Toolkit};

/// A child's side of its pipes.
#[derive(Clone)]
pub(super) struct Pipes {
    pub(super) world: World,
    pub(super) log: Log,
    /// The program that its entry names.
    pub(super) program: String,
    stdin: Receiver<Vec<u8>>,
    stdout: Sender<Vec<u8>>,
    stderr: Sender<Vec<u8>>,
}

impl Pipes {
    /// The next message, whose method is logged.
    pub(super) async fn read(&self) -> Option<Value> {
        let message = serde_json::from_slice(&self.stdin.recv().await.ok()?).unwrap();
        self.log.push(method(&message));
        Some(message)
    }

    pub(super) fn print(&self, line: impl std::fmt::Display) {
        self.stdout.try_send(format!("{line}\n").into()).ok();
    }

    pub(super) fn eprint(&self, line: &str) {
        self.stderr.try_send(format!("{line}\n").into()).ok();
    }

    /// Answers until stdin closes, and gives the status 0.
    pub(super) async fn serve(&self, answer: impl Fn(&Value) -> Option<Value>) -> i32 {
        while let Some(message) = self.read().await {
            answer(&message).into_iter().for_each(|reply| self.print(reply));
        }
        0
    }

    /// Answers until `wanted` comes, and gives that message.
    pub(super) async fn serve_until(
        &self,
        wanted: &str,
        answer: impl Fn(&Value) -> Option<Value>,
    ) -> Value {
        loop {
            let message = self.read().await.unwrap();
            if method(&message) == wanted {
                return message;
            }
            answer(&message).into_iter().for_each(|reply| self.print(reply));
        }
    }
}

/// Logs `launch`, `TERM` and `KILL` beside the messages. Its children ignore TERM.
#[derive(Clone)]
pub(super) struct Program {
    world: World,
    pub(super) log: Log,
    /// The program of each launch.
    pub(super) launched: Log,
    main: Arc<dyn Fn(Pipes) -> BoxFuture<'static, i32> + Send + Sync>,
}

impl Program {
    pub(super) fn new<F: Future<Output = i32> + Send + 'static>(
        world: &World,
        main: impl Fn(Pipes) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            world: world.clone(),
            log: Log::default(),
            launched: Log::default(),
            main: Arc::new(move |pipes| main(pipes).boxed()),
        }
    }

    pub(super) fn answering(
        world: &World,
        answer: impl Fn(&Value) -> Option<Value> + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::new(world, move |pipes| {
            let answer = answer.clone();
            async move { pipes.serve(answer).await }
        })
    }

    /// A toolkit with this as the server `s`.
    pub(super) fn toolkit(&self) -> Toolkit {
        self.toolkit_with(|_| {})
    }

    pub(super) fn toolkit_with(&self, configure: impl FnOnce(&mut Setup)) -> Toolkit {
        self.world.toolkit(|setup| {
            setup.launcher = Some(Arc::new(self.clone()));
            setup
                .servers
                .push(ServerSpec::stdio("s", Command::new("server").env("API_KEY", "sk-secret-1")));
            configure(setup);
        })
    }
}

impl Launcher for Program {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        self.log.push("launch");
        self.launched.push(command.get_program());
        let [(stdin, from_stdin), (to_stdout, stdout), (to_stderr, stderr), (kill, killed)] =
            [(); 4].map(|()| async_channel::unbounded());
        let (exited, ended) = async_channel::bounded::<()>(1);
        let main = (self.main)(Pipes {
            world: self.world.clone(),
            log: self.log.clone(),
            program: command.get_program().to_owned(),
            stdin: from_stdin,
            stdout: to_stdout,
            stderr: to_stderr,
        });
        let exit = Arc::new(Mutex::new(None));
        let process = FakeProcess { log: self.log.clone(), exit: Arc::clone(&exit), kill, ended };
        let life = async move {
            let ending = match select(main, Box::pin(killed.recv())).await {
                Either::Left((code, _)) => Exit::Code(code),
                Either::Right(_) => Exit::Signal(9),
            };
            *exit.lock().unwrap() = Some(ending);
            drop(exited);
        };
        self.world.runtime.spawn(life.boxed());
        Ok(Child {
            stdin: Box::new(Writer(stdin)),
            stdout: reader(stdout),
            stderr: reader(stderr),
            process: Box::new(process),
        })
    }
}

struct FakeProcess {
    log: Log,
    exit: Arc<Mutex<Option<Exit>>>,
    kill: Sender<Vec<u8>>,
    ended: Receiver<()>,
}

impl Process for FakeProcess {
    fn wait(&mut self) -> BoxFuture<'_, io::Result<Exit>> {
        self.ended.recv().map(|_| Ok(self.exit.lock().unwrap().unwrap())).boxed()
    }

    fn is_alive(&mut self) -> bool {
        self.exit.lock().unwrap().is_none()
    }

    fn terminate(&mut self) {
        self.log.push("TERM");
    }

    fn kill(&mut self) {
        self.log.push("KILL");
        self.kill.close();
    }
}

pub(super) fn reader(chunks: Receiver<Vec<u8>>) -> Box<dyn AsyncRead + Send + Unpin> {
    Box::new(chunks.map(io::Result::Ok).boxed().into_async_read())
}

pub(super) struct Writer(pub(super) Sender<Vec<u8>>);

impl AsyncWrite for Writer {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(
            self.0
                .try_send(bytes.to_vec())
                .map(|()| bytes.len())
                .map_err(|_| io::ErrorKind::BrokenPipe.into()),
        )
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
