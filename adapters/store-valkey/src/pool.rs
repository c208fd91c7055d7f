//! The connections that a store's threads share, and what happens while the server is down.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, Value, cmd};

use crate::connection::{Connection, Connector, Failure, TIMEOUT};
use crate::guard;

const CONNECTIONS: usize = 16;
/// A firewall may forget a quiet connection without telling either end.
const IDLE_LIFE: Duration = Duration::from_secs(60);
/// A failure that takes longer is an outage: no one else is made to wait for the same.
const SLOW_FAILURE: Duration = Duration::from_millis(500);
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Pool {
    connector: Connector,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// With the time of their last use. The newest is last.
    idle: Vec<(Connection, Instant)>,
    /// How many [`Slot`]s there are.
    busy: usize,
    /// While there is one, every command gets it at once, and a thread watches for its end.
    outage: Option<Failure>,
}

/// The right to use or open one connection.
struct Slot(Arc<Pool>);

impl Drop for Slot {
    fn drop(&mut self) {
        guard(&self.0.state).busy -= 1;
        self.0.changed.notify_one();
    }
}

impl Pool {
    pub(crate) fn new(connector: Connector) -> Self {
        Self { connector, state: Mutex::default(), changed: Condvar::new() }
    }

    pub(crate) fn connector(&self) -> &Connector {
        &self.connector
    }

    /// Runs `command`, which must be safe to send twice.
    pub(crate) fn run<T: FromRedisValue>(self: &Arc<Self>, command: &Cmd) -> io::Result<T> {
        self.convert(self.ask(command).map_err(|failure| self.error(&failure))?)
    }

    pub(crate) fn convert<T: FromRedisValue>(&self, reply: Value) -> io::Result<T> {
        // The reason would quote the reply, which may be a secret.
        let reason = "its reply is not of the expected type";
        T::from_redis_value(reply).map_err(|_| self.error(&Failure::Refused(reason.to_owned())))
    }

    pub(crate) fn error(&self, failure: &Failure) -> io::Error {
        let address = &self.connector.address;
        match failure {
            Failure::Refused(_) => {
                io::Error::other(format!("Valkey at {address} can't be used: {failure}"))
            }
            _ => io::Error::new(
                ErrorKind::NotConnected,
                format!("Valkey at {address} can't be reached: {failure}"),
            ),
        }
    }

    fn ask(self: &Arc<Self>, command: &Cmd) -> Result<Value, Failure> {
        let start = Instant::now();
        let mut may_retry = true;
        loop {
            let (slot, idle) = self.take_slot()?;
            let sent = Instant::now();
            let failure = match self.ask_once(slot, idle, command) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            match failure {
                Failure::Refused(_) => return Err(failure),
                Failure::Loading if start.elapsed() < TIMEOUT => thread::sleep(RETRY_PAUSE),
                // The server may have restarted, which has closed the idle connections too.
                Failure::Disconnected(_) if may_retry && start.elapsed() < TIMEOUT => {
                    guard(&self.state).idle.clear();
                    may_retry = false;
                }
                Failure::Disconnected(_) if sent.elapsed() < SLOW_FAILURE => return Err(failure),
                _ => {
                    self.begin_outage(&failure);
                    return Err(failure);
                }
            }
        }
    }

    fn ask_once(
        &self,
        slot: Slot,
        idle: Option<Connection>,
        command: &Cmd,
    ) -> Result<Value, Failure> {
        let (mut connection, slot) = match idle {
            Some(connection) => (connection, slot),
            None => connect_in_time(slot)?,
        };
        let reply = connection.ask(command);
        // This comes before the slot is free, or a waiter would take it and wait as long again.
        if let Err(Failure::Silent) = reply {
            slot.0.begin_outage(&Failure::Silent);
        }
        let reply = reply?;
        guard(&self.state).idle.push((connection, Instant::now()));
        Ok(reply)
    }

    fn take_slot(self: &Arc<Self>) -> Result<(Slot, Option<Connection>), Failure> {
        let is_full = |state: &mut State| state.busy == CONNECTIONS && state.outage.is_none();
        let waited = self.changed.wait_timeout_while(guard(&self.state), TIMEOUT, is_full);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = &state.outage {
            return Err(failure.clone());
        }
        if wait.timed_out() {
            return Err(Failure::Silent);
        }
        state.busy += 1;
        state.idle.retain(|(_, last_use)| last_use.elapsed() < IDLE_LIFE);
        let idle = state.idle.pop().map(|(connection, _)| connection);
        Ok((Slot(Arc::clone(self)), idle))
    }

    fn begin_outage(self: &Arc<Self>, failure: &Failure) {
        let mut state = guard(&self.state);
        state.idle.clear();
        let pool = Arc::downgrade(self);
        if state.outage.is_none() && thread::Builder::new().spawn(move || watch(&pool)).is_ok() {
            state.outage = Some(failure.clone());
            self.changed.notify_all();
        }
    }
}

/// Connects on another thread, which can be left behind. It keeps the slot, so there are few of them.
fn connect_in_time(slot: Slot) -> Result<(Connection, Slot), Failure> {
    let (done, outcome) = mpsc::channel();
    let pool = Arc::clone(&slot.0);
    thread::Builder::new().spawn(move || drop(done.send((slot.0.connector.connect(), slot))))?;
    match outcome.recv_timeout(TIMEOUT) {
        Ok((Ok(connection), slot)) => Ok((connection, slot)),
        Ok((Err(Failure::Silent), _)) | Err(_) => {
            pool.begin_outage(&Failure::Silent);
            Err(Failure::Silent)
        }
        Ok((Err(failure), _)) => Err(failure),
    }
}

/// Ends the outage once asking the server no longer means a long wait.
fn watch(pool: &Weak<Pool>) {
    while let Some(pool) = pool.upgrade() {
        let start = Instant::now();
        match pool.connector.connect().and_then(|mut connection| connection.ask(&cmd("PING"))) {
            Err(Failure::Silent | Failure::Loading) => {}
            Err(Failure::Disconnected(_)) if start.elapsed() >= SLOW_FAILURE => {}
            _ => {
                guard(&pool.state).outage = None;
                return;
            }
        }
        drop(pool);
        thread::sleep(RETRY_PAUSE);
    }
}
