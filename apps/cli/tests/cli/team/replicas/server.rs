//! A 2026-07-28 server that counts each run by the call's `id`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// `question` and `greet` ask for a name first.
const TOOLS: [&str; 4] = ["plain", "question", "guarded", "greet"];

/// By the call's id, and whether the request had an answer.
type Runs = Mutex<HashMap<(String, bool), usize>>;

pub(super) struct Counting {
    server: Arc<Server>,
    runs: Arc<Runs>,
    /// Whether it turns each call away before it runs.
    pub(super) is_refusing: Arc<AtomicBool>,
}

impl Counting {
    pub(super) fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let counting =
            Self { server: Arc::clone(&server), runs: Arc::default(), is_refusing: Arc::default() };
        let runs = Arc::clone(&counting.runs);
        let is_refusing = Arc::clone(&counting.is_refusing);
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let runs = Arc::clone(&runs);
                let is_refusing = is_refusing.load(Ordering::SeqCst);
                thread::spawn(move || answer(request, &runs, is_refusing));
            }
        });
        counting
    }

    /// A config with this as the server `s`, in which `guarded` and `greet` need an approval.
    pub(super) fn config(&self) -> String {
        let url = format!("http://{}/mcp", self.server.server_addr());
        format!("servers.s.url = '{url}'\npolicy.ask = ['s/guarded', 's/greet']\n")
    }

    /// How often the call's first request came, and how often its answer.
    pub(super) fn runs(&self, id: &str) -> [usize; 2] {
        let runs = self.runs.lock().unwrap();
        [false, true].map(|is_answer| runs.get(&(id.to_owned(), is_answer)).copied().unwrap_or(0))
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, runs: &Runs, is_refusing: bool) {
    let Ok(message) = serde_json::from_reader::<_, Value>(request.as_reader()) else { return };
    if is_refusing && message["method"] == "tools/call" {
        request.respond(Response::empty(403)).ok();
        return;
    }
    let result = match message["method"].as_str() {
        Some("server/discover") => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
        }
        Some("tools/list") => {
            let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
            json!({ "tools": TOOLS.map(tool) })
        }
        Some("tools/call") => run(&message["params"], runs),
        _ => json!({}),
    };
    let reply = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    let header = Header::from_bytes("content-type", "application/json").unwrap();
    request.respond(Response::from_string(reply.to_string()).with_header(header)).ok();
}

fn run(call: &Value, runs: &Runs) -> Value {
    let name = call["inputResponses"]["who"]["content"]["name"].as_str();
    let id = call["arguments"]["id"].as_str().unwrap_or_default();
    *runs.lock().unwrap().entry((id.to_owned(), name.is_some())).or_default() += 1;
    // So that calls are in flight when a fault comes.
    thread::sleep(Duration::from_millis(20));
    let text = match name {
        Some(name) if call["requestState"] == "asked" => format!("Hello, {name}"),
        _ if call["name"] == "question" || call["name"] == "greet" => {
            let schema =
                json!({ "type": "object", "properties": { "name": { "type": "string" } } });
            let form = json!({ "message": "Who?", "requestedSchema": schema });
            let questions = json!({ "who": { "method": "elicitation/create", "params": form } });
            return json!({ "resultType": "input_required", "inputRequests": questions, "requestState": "asked" });
        }
        _ => "done".to_owned(),
    };
    json!({ "content": [{ "type": "text", "text": text }] })
}
