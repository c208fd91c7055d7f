//! The toolkit against scripted servers, on a manual clock: no runtime, socket, process or sleep.

mod background;
mod busy_servers;
mod call_timeout;
mod catalogue;
mod declarations;
mod dpop;
mod fake_child;
mod fake_http;
mod gate;
#[cfg(feature = "gateway")]
mod gateway;
mod http;
mod hybrid;
mod lists;
mod models;
mod names_and_lists;
mod narrow_pipe;
mod network;
mod own_tools;
mod pending;
mod pins;
mod processes;
mod questions;
mod raw_requests;
mod reconfigure;
mod resend;
mod sign_in;
mod skills;
mod tasks;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::ports::{
    Document, Index, RankError, Ranker, RecordKey, RecordLock, RecordStore, Runtime, Scored,
};
use crate::testing::ManualRuntime;
use crate::toolkit::Setup;
use crate::{Command, Error, Failure, ServerSpec, Toolkit};

/// A clock and a disk that outlive any one toolkit, as they outlive a process.
#[derive(Clone, Default)]
struct World {
    runtime: ManualRuntime,
    records: Arc<Mutex<HashMap<RecordKey, Vec<u8>>>>,
    /// The kind of each record that was read.
    reads: Log,
}

impl World {
    fn run(test: impl AsyncFnOnce(&Self)) {
        let world = Self::default();
        world.runtime.run(test(&world));
    }

    fn toolkit(&self, configure: impl FnOnce(&mut Setup)) -> Toolkit {
        let mut setup =
            Setup::new(Arc::new(self.runtime.clone()), Arc::new(NameContains(Vec::new())));
        setup.store = Some(Arc::new(self.clone()));
        configure(&mut setup);
        Toolkit::new(setup)
    }

    async fn pass(&self, seconds: u64) {
        self.runtime.sleep(Duration::from_secs(seconds)).await;
    }

    fn seconds(&self) -> u64 {
        self.runtime.now().as_secs()
    }
}

impl RecordStore for World {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.reads.push(key.kind());
        Ok(self.records.lock().unwrap().get(key).cloned())
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.records.lock().unwrap().insert(key.clone(), bytes.to_vec());
        Ok(())
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(self.records.lock().unwrap().remove(key))
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        Ok(self.records.lock().unwrap().keys().filter(|key| key.kind() == kind).cloned().collect())
    }

    fn lock(&self, _: &RecordKey) -> io::Result<RecordLock> {
        // Blocking work never overlaps on this runtime.
        Ok(RecordLock::new(()))
    }
}

struct NameContains(Vec<String>);

impl Ranker for NameContains {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        Ok(Box::new(Self(documents.iter().map(|document| document.name.to_owned()).collect())))
    }
}

impl Index for NameContains {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let matches = (0..self.0.len())
            .filter(|&position| self.0[position].contains(query) && admit(position));
        Ok(Scored::best(matches.map(|position| Scored { position, score: 1.0 }), limit))
    }
}

/// Everything that a scripted server has received.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().push(entry.into());
    }

    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// The entries since the last time that they were taken.
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    fn count(&self, entry: &str) -> usize {
        self.all().iter().filter(|seen| *seen == entry).count()
    }
}

/// A server whose program has its name.
fn stdio(name: &str) -> ServerSpec {
    ServerSpec::stdio(name, Command::new(name))
}

fn method(message: &Value) -> &str {
    message["method"].as_str().unwrap_or("response")
}

fn result(request: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

fn error(request: &Value, code: i64, data: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": "no", "data": data } })
}

fn text(request: &Value, text: &str) -> Value {
    result(request, json!({ "content": [{ "type": "text", "text": text }] }))
}

fn progress(request: &Value, progress: u64) -> Value {
    let params = json!({ "progressToken": request["params"]["_meta"]["progressToken"], "progress": progress });
    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
}

fn tools(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect()
}

/// What a well-behaved legacy server with the tool `work` says. A notification gets `None`.
fn legacy(request: &Value) -> Option<Value> {
    request.get("id").and(request.get("method"))?;
    Some(match method(request) {
        "initialize" => result(
            request,
            json!({ "protocolVersion": request["params"]["protocolVersion"], "capabilities": { "tools": {} } }),
        ),
        "tools/list" => result(request, json!({ "tools": tools(&["work"]) })),
        "tools/call" => text(request, "done"),
        _ => error(request, -32601, Value::Null),
    })
}

/// The same for a server that speaks only 2026-07-28.
fn modern(request: &Value) -> Option<Value> {
    request.get("id")?;
    if request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] != "2026-07-28" {
        return Some(error(request, -32022, json!({ "supported": ["2026-07-28"] })));
    }
    match method(request) {
        "server/discover" => Some(result(
            request,
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }),
        )),
        _ => legacy(request),
    }
}

fn failure<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Failure {
    match outcome {
        Err(Error::Server(failure)) => failure,
        other => panic!("expected a server's failure, got {other:?}"),
    }
}

async fn names(toolkit: &Toolkit) -> Vec<String> {
    toolkit.tools().await.unwrap().iter().map(|tool| tool.full_name()).collect()
}

async fn protocol(toolkit: &Toolkit) -> &'static str {
    let report = toolkit.servers().await.remove(0);
    assert!(report.error.is_none(), "{report:?}");
    report.protocol.unwrap().as_str()
}
