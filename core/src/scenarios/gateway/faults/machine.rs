//! The ports that the engine runs on: pipes and a network that lead to the servers, and a count of tasks.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use ::http::{Method, Request};
use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, select};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::ledger::Ledger;
use super::server::{Binding, Connection, Server};
use crate::ports::{Child, Command, HttpClient, HttpError, Launcher, Runtime};
use crate::scenarios::fake_child::{Pipes, Program};
use crate::scenarios::fake_http::{Reply, data, events, reply, with_header};
use crate::scenarios::narrow_pipe::narrow;
use crate::scenarios::{World, method};

const SESSION_ID: &str = "mcp-session-id";

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) world: World,
    pub(super) ledger: Ledger,
    servers: Vec<Arc<Server>>,
    /// Each of the engine's tasks holds a clone.
    tasks: Arc<()>,
    random: Arc<AtomicU64>,
}

impl Machine {
    pub(super) fn new(world: &World) -> Self {
        let ledger = Ledger::new(&world.runtime);
        let servers = Binding::ALL.map(|binding| Arc::new(Server::new(binding, world, &ledger)));
        Self {
            world: world.clone(),
            ledger,
            servers: servers.into(),
            tasks: Arc::default(),
            random: Arc::default(),
        }
    }

    pub(super) fn server(&self, binding: Binding) -> &Arc<Server> {
        &self.servers[binding as usize]
    }

    fn server_named(&self, name: &str) -> Arc<Server> {
        Arc::clone(self.servers.iter().find(|server| server.binding.name() == name).unwrap())
    }

    /// How many tasks are left, and how many parts of an engine that still hold a port.
    pub(super) fn users(&self) -> usize {
        Arc::strong_count(&self.tasks) - 1
    }

    /// The servers that still have a process, a stream or a request open. A legacy HTTP session
    /// has none of these, and is the server's to forget.
    pub(super) fn open_connections(&self) -> Vec<Binding> {
        let mut open = Vec::new();
        for server in &self.servers {
            let is_open = |connection: &Arc<Connection>| !connection.stream.is_closed();
            if server.connections().iter().any(is_open) {
                open.push(server.binding);
            }
        }
        open
    }
}

impl Runtime for Machine {
    fn now(&self) -> Duration {
        self.world.runtime.now()
    }

    fn wall_time(&self) -> SystemTime {
        self.world.runtime.wall_time()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.world.runtime.sleep(duration)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        let counted = Arc::clone(&self.tasks);
        self.world.runtime.spawn(task.map(move |()| drop(counted)).boxed());
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.world.runtime.spawn_blocking(work);
    }

    /// A run makes more ids than the manual runtime has.
    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        let number = self.random.fetch_add(1, Ordering::Relaxed).to_le_bytes();
        for (place, byte) in buffer.iter_mut().enumerate() {
            *byte = number[place % number.len()];
        }
        Ok(())
    }
}

impl Launcher for Machine {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        let server = self.server_named(command.get_program());
        let reader = Arc::clone(&server);
        let program = Program::new(&self.world, move |pipes| run(Arc::clone(&server), pipes));
        let mut child = program.launch(command)?;
        let ledger = self.ledger.clone();
        narrow(
            &self.world,
            &mut child,
            move || reader.is_reading(),
            move |line| ledger.note_sent(line),
        );
        Ok(child)
    }
}

async fn run(server: Arc<Server>, pipes: Pipes) -> i32 {
    let (stdout, printed) = async_channel::unbounded();
    let process = EndOnDrop(server.connect(stdout.clone()));
    let read = async {
        while let Some(message) = pipes.read().await {
            server.receive(&process.0, message, stdout.clone());
        }
        0
    };
    let print = async {
        while let Ok(message) = printed.recv().await {
            pipes.print(message);
        }
        1
    };
    select(Box::pin(read), Box::pin(print)).await.factor_first().0
}

struct EndOnDrop(Arc<Connection>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl HttpClient for Machine {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Reply> {
        async move {
            self.ledger.note_sent(request.body());
            let server = self.server_named(request.uri().host().unwrap());
            // A request that has left arrives, whether or not anyone still waits for its reply.
            let (answer, reply) = futures::channel::oneshot::channel();
            let arrive = async move {
                server.is_reading().await;
                answer.send(serve(&server, &request)).ok();
            };
            self.world.runtime.spawn(arrive.boxed());
            reply.await.map_err(|error| HttpError::lost(&error))?
        }
        .boxed()
    }
}

fn serve(server: &Server, request: &Request<Bytes>) -> Reply {
    let message: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    match (server.binding, request.method()) {
        (Binding::Sse, &Method::GET) => open_sse_stream(server),
        (Binding::Sse, _) => {
            let Some(session) = session(server, request.uri().query()) else {
                return reply(404, "");
            };
            server.receive(&session, message, session.stream.clone());
            reply(202, "")
        }
        (_, &Method::GET) => reply(405, ""),
        (Binding::ModernHttp, _) => {
            let (stream, open) = async_channel::unbounded();
            let connection = EndOnDrop(server.connect(stream));
            answer(server, &Arc::clone(&connection.0), message, (connection, open))
        }
        _ => serve_in_session(server, request, message),
    }
}

fn serve_in_session(server: &Server, request: &Request<Bytes>, message: Value) -> Reply {
    if method(&message) == "initialize" {
        let session = server.connect(async_channel::unbounded().0);
        let response = answer(server, &session, message, ());
        return with_header(response, SESSION_ID, &session.number.to_string());
    }
    let Some(id) = request.headers().get(SESSION_ID) else { return reply(400, "") };
    let Some(session) = session(server, id.to_str().ok()) else { return reply(404, "") };
    if request.method() == Method::DELETE {
        session.end();
        return reply(200, "");
    }
    answer(server, &session, message, ())
}

fn session(server: &Server, id: Option<&str>) -> Option<Arc<Connection>> {
    let session = server.connections().swap_remove(id?.parse().ok()?);
    (!session.has_ended()).then_some(session)
}

/// Answers with an event stream, which holds `kept` until it is dropped.
fn answer(
    server: &Server,
    connection: &Arc<Connection>,
    message: Value,
    kept: impl Send + 'static,
) -> Reply {
    let is_request = message.get("id").and(message.get("method")).is_some();
    let (replies, stream) = async_channel::unbounded();
    server.receive(connection, message, replies);
    if !is_request {
        return reply(202, "");
    }
    events(stream.map(move |message| {
        let _kept = &kept;
        data(&message)
    }))
}

fn open_sse_stream(server: &Server) -> Reply {
    let (replies, stream) = async_channel::unbounded();
    let session = EndOnDrop(server.connect(replies));
    let endpoint = format!("event: endpoint\ndata: /messages?{}\n\n", session.0.number);
    events(stream::iter([endpoint]).chain(stream.map(move |message| {
        let _kept = &session;
        data(&message)
    })))
}
