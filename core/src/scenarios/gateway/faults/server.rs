//! A server that does what each call's arguments say, and stalls or crashes when it is told to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::Sender;
use futures::channel::oneshot;
use futures::future::{AbortHandle, BoxFuture, FutureExt, abortable};
use serde_json::{Value, json};

use super::ledger::Ledger;
use super::plan::Work;
use crate::ports::{Runtime, within};
use crate::scenarios::{World, error, legacy, method, modern, progress, result, text, tools};

/// There is one server for each way to reach one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    ModernStdio,
    LegacyStdio,
    ModernHttp,
    LegacyHttp,
    Sse,
}

impl Binding {
    pub(super) const ALL: [Self; 5] =
        [Self::ModernStdio, Self::LegacyStdio, Self::ModernHttp, Self::LegacyHttp, Self::Sse];

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn is_modern(self) -> bool {
        matches!(self, Self::ModernStdio | Self::ModernHttp)
    }
}

pub(super) struct Server {
    pub(super) binding: Binding,
    world: World,
    ledger: Ledger,
    state: Mutex<ServerState>,
}

#[derive(Default)]
struct ServerState {
    stalled_until: Duration,
    has_extra_tool: bool,
    /// By number, with those that have ended.
    connections: Vec<Arc<Connection>>,
}

impl Server {
    pub(super) fn new(binding: Binding, world: &World, ledger: &Ledger) -> Self {
        Self { binding, world: world.clone(), ledger: ledger.clone(), state: Mutex::default() }
    }

    pub(super) fn stall(&self, millis: u64) {
        let mut state = self.state.lock().unwrap();
        let until = self.world.runtime.now() + Duration::from_millis(millis);
        state.stalled_until = state.stalled_until.max(until);
    }

    /// Completes when the present stall is over.
    pub(super) fn is_reading(&self) -> BoxFuture<'static, ()> {
        let until = self.state.lock().unwrap().stalled_until;
        self.world.runtime.sleep(until.saturating_sub(self.world.runtime.now()))
    }

    pub(super) fn crash(&self) {
        for connection in self.connections() {
            connection.end();
        }
    }

    pub(super) fn change_list(&self) {
        self.state.lock().unwrap().has_extra_tool ^= true;
        let changed = json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" });
        for connection in self.connections() {
            if !self.binding.is_modern() {
                connection.stream.try_send(changed.clone()).ok();
            }
        }
    }

    pub(super) fn connections(&self) -> Vec<Arc<Connection>> {
        self.state.lock().unwrap().connections.clone()
    }

    pub(super) fn connect(&self, stream: Sender<Value>) -> Arc<Connection> {
        let connections = &mut self.state.lock().unwrap().connections;
        let number = connections.len();
        let connection = Arc::new(Connection { number, stream, state: Mutex::default() });
        connections.push(Arc::clone(&connection));
        connection
    }

    /// Acts on `message`, and puts what it says about it in `replies`.
    pub(super) fn receive(&self, from: &Arc<Connection>, message: Value, replies: Sender<Value>) {
        if from.has_ended() {
            return;
        }
        let has_extra_tool = self.state.lock().unwrap().has_extra_tool;
        let names: &[&str] = if has_extra_tool { &["work", "extra"] } else { &["work"] };
        let reply = match method(&message) {
            "tools/list" => Some(result(&message, json!({ "tools": tools(names) }))),
            "tools/call" if names.iter().any(|name| message["params"]["name"] == *name) => {
                return self.begin_call(from, message, replies);
            }
            "tools/call" => Some(error(&message, -32602, Value::Null)),
            "notifications/cancelled" => return from.cancel(&message["params"]["requestId"]),
            "response" => return from.take_answer(&message["id"]),
            _ if self.binding.is_modern() => modern(&message),
            _ => legacy(&message),
        };
        if let Some(reply) = reply {
            replies.try_send(reply).ok();
        }
    }

    fn begin_call(&self, from: &Arc<Connection>, request: Value, replies: Sender<Value>) {
        let arguments = &request["params"]["arguments"];
        let name = arguments["call"].as_str().unwrap().to_owned();
        let work: Work = serde_json::from_value(arguments["work"].clone()).unwrap();
        let has_answer = request["params"].get("inputResponses").is_some();
        self.ledger.note(&name, |record| {
            record.is_running = true;
            *(if has_answer { &mut record.continuations } else { &mut record.runs }) += 1;
        });

        let id = request["id"].to_string();
        let ignores_cancellation = work.ignores_cancellation;
        let call = RunningCall {
            world: self.world.clone(),
            ledger: self.ledger.clone(),
            name,
            request,
            replies,
        };
        let asks_by_result = work.asks && self.binding.is_modern() && !has_answer;
        let answer =
            (work.asks && !self.binding.is_modern()).then(|| from.await_answer(&call.name));
        let (run, abort) = abortable(async move {
            if asks_by_result {
                return call.ask_by_result();
            }
            if let Some(answer) = answer {
                // By then its caller may have gone, and another's call may be the one in flight.
                let delay = Duration::from_millis(work.millis.unwrap_or_default());
                call.world.runtime.sleep(delay).await;
                call.ask_by_request(answer).await;
            }
            call.finish(&work).await;
        });
        from.state.lock().unwrap().calls.insert(id, (abort, ignores_cancellation));
        self.world.runtime.spawn(run.map(drop).boxed());
    }
}

/// A process, an HTTP session, or one modern HTTP request.
pub(super) struct Connection {
    pub(super) number: usize,
    /// For what belongs to no request. It is closed when the connection has ended.
    pub(super) stream: Sender<Value>,
    state: Mutex<ConnectionState>,
}

#[derive(Default)]
struct ConnectionState {
    /// By request id, each with whether it ignores a cancellation.
    calls: BTreeMap<String, (AbortHandle, bool)>,
    /// By the name of the call that asks.
    questions: BTreeMap<String, oneshot::Sender<()>>,
    has_ended: bool,
}

impl Connection {
    pub(super) fn end(&self) {
        let mut state = self.state.lock().unwrap();
        state.has_ended = true;
        for (call, _) in state.calls.values() {
            call.abort();
        }
        self.stream.close();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().unwrap().has_ended
    }

    fn cancel(&self, id: &Value) {
        if let Some((call, false)) = self.state.lock().unwrap().calls.get(&id.to_string()) {
            call.abort();
        }
    }

    fn await_answer(&self, call: &str) -> oneshot::Receiver<()> {
        let (answered, answer) = oneshot::channel();
        self.state.lock().unwrap().questions.insert(call.to_owned(), answered);
        answer
    }

    fn take_answer(&self, id: &Value) {
        let question = self.state.lock().unwrap().questions.remove(id.as_str().unwrap_or_default());
        if let Some(answered) = question {
            answered.send(()).ok();
        }
    }
}

struct RunningCall {
    world: World,
    ledger: Ledger,
    name: String,
    request: Value,
    replies: Sender<Value>,
}

impl RunningCall {
    fn say(&self, message: Value) {
        self.replies.try_send(message).ok();
    }

    fn question(&self) -> Value {
        let params = json!({ "message": self.name, "requestedSchema": { "type": "object", "properties": {} } });
        json!({ "jsonrpc": "2.0", "id": self.name, "method": "elicitation/create", "params": params })
    }

    fn ask_by_result(&self) {
        let asking =
            json!({ "resultType": "input_required", "inputRequests": { "q": self.question() } });
        self.say(result(&self.request, asking));
    }

    /// Goes on unanswered after a minute, as the SDKs do.
    async fn ask_by_request(&self, answer: oneshot::Receiver<()>) {
        self.say(self.question());
        within(&self.world.runtime, Duration::from_secs(60), answer).await;
    }

    async fn finish(&self, work: &Work) {
        let mut left = work.millis.unwrap_or(u64::MAX);
        for step in 1.. {
            if work.reports_progress {
                let mut report = progress(&self.request, step);
                report["params"]["message"] = self.name.clone().into();
                self.say(report);
            }
            let pause = if work.reports_progress { left.min(3000) } else { left };
            self.world.runtime.sleep(Duration::from_millis(pause)).await;
            left -= pause;
            if left == 0 {
                break;
            }
        }
        self.say(text(&self.request, &self.name));
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        self.ledger.note(&self.name, |record| record.is_running = false);
    }
}
