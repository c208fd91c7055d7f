//! A gateway in front of scripted servers, driven by HTTP requests.

mod abandoned;
mod approvals;
mod apps;
mod call_rate;
mod edits;
mod failures;
mod faults;
mod gate;
mod issuer;
mod life;
mod load;
mod long_calls;
mod long_results;
mod mending;
mod notices;
mod own_tools;
mod pins;
mod questions;
mod read_only;
mod reconfigure;
mod replicas;
mod requests;
mod results;
mod resuming;
mod roots;
mod saved_lists;
mod search;
mod shares;
mod tasks;
mod tokens;

use ::http::Request;
use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, StreamExt};

use super::fake_child::Program;
use super::*;
use crate::Mode;
use crate::gateway::Gateway;
use crate::model::Caller;
use crate::ports::Authenticator;
use crate::server::{Endpoint, ResponseBody};

/// A token is its own name and its one grant, unless it is `owner`.
struct ByGrant;

impl Authenticator for ByGrant {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        let caller =
            |token| if token == "owner" { Caller::owner() } else { Caller::new(token, [token]) };
        futures::future::ok(token.map(caller)).boxed()
    }
}

async fn gateway(
    world: &World,
    program: &Program,
    mode: Option<Mode>,
    configure: impl FnOnce(&mut Setup),
) -> Result<Gateway, Error> {
    let mut setup = Setup::new(Arc::new(world.runtime.clone()), Arc::new(NameContains(Vec::new())));
    setup.launcher = Some(Arc::new(program.clone()));
    setup.store = Some(Arc::new(world.clone()));
    setup.servers.push(stdio("s"));
    configure(&mut setup);
    Gateway::new(setup, mode).await
}

async fn host(
    world: &World,
    program: &Program,
    mode: Mode,
    configure: impl FnOnce(&mut Setup),
) -> Host {
    host_of(&gateway(world, program, Some(mode), configure).await.unwrap())
}

fn host_of(gateway: &Gateway) -> Host {
    let endpoint = gateway.endpoint().authenticator(ByGrant).signing_key("shared");
    Host {
        endpoint: endpoint.build().unwrap(),
        token: "*",
        session: None,
        name: "a-host",
        capabilities: json!({ "elicitation": {} }),
    }
}

#[derive(Clone)]
struct Host {
    endpoint: Endpoint,
    token: &'static str,
    session: Option<String>,
    name: &'static str,
    capabilities: Value,
}

type Heard = BoxStream<'static, Value>;

impl Host {
    fn with_token(&self, token: &'static str) -> Self {
        Self { token, ..self.clone() }
    }

    async fn in_era(mut self, is_legacy: bool) -> Self {
        if is_legacy {
            let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": { "protocolVersion": "2025-11-25", "capabilities": self.capabilities, "clientInfo": { "name": self.name } } });
            let response = self.endpoint.handle(self.post(&[], greeting.to_string())).await;
            self.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().to_owned());
        }
        self
    }

    fn post(&self, headers: &[(&str, &str)], body: String) -> Request<crate::ports::Body> {
        let request = Request::post("/mcp")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("authorization", format!("Bearer {}", self.token));
        let headers =
            headers.iter().copied().chain(self.session.as_deref().map(|id| ("mcp-session-id", id)));
        headers
            .fold(request, |request, (name, value)| request.header(name, value))
            .body(stream::iter([Ok(body.into())]).boxed())
            .unwrap()
    }

    async fn send(&self, request: Request<crate::ports::Body>) -> (u16, Heard) {
        let response = self.endpoint.handle(request).await;
        let status = response.status().as_u16();
        let chunks = match response.into_body() {
            ResponseBody::Whole(bytes) => stream::iter([bytes]).boxed(),
            ResponseBody::Stream(chunks) => chunks,
        };
        (
            status,
            chunks
                .filter_map(async |chunk| {
                    let chunk = String::from_utf8_lossy(&chunk);
                    let data = chunk.lines().find_map(|line| line.strip_prefix("data: "));
                    serde_json::from_str(data.unwrap_or(&chunk)).ok()
                })
                .boxed(),
        )
    }

    /// `RAW` in `params` stands for `raw`, which need not survive parsing.
    fn request(&self, method: &str, mut params: Value, raw: &str) -> Request<crate::ports::Body> {
        params["_meta"]["progressToken"] = "mine".into();
        let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str());
        let name = name.unwrap_or_default().to_owned();
        let mut headers = Vec::new();
        if self.session.is_none() {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                self.capabilities.clone();
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({ "name": self.name });
            headers = vec![
                ("mcp-protocol-version", "2026-07-28"),
                ("mcp-method", method),
                ("mcp-name", &name),
            ];
        }
        self.post(
            &headers,
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
                .to_string()
                .replace("\"RAW\"", raw),
        )
    }

    async fn begin(&self, method: &str, params: Value) -> Heard {
        self.send(self.request(method, params, "")).await.1
    }

    /// The result, or else the error.
    async fn ask(&self, method: &str, params: Value) -> Value {
        let mut response =
            self.begin(method, params).await.collect::<Vec<_>>().await.pop().unwrap();
        response.get_mut("result").map(Value::take).unwrap_or_else(|| response["error"].take())
    }

    async fn call(&self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments })).await
    }

    async fn tools(&self) -> Vec<String> {
        self.ask("tools/list", json!({})).await["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

fn said(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// The text of each block.
fn texts(result: &Value) -> Vec<&str> {
    result["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect()
}

/// A modern server with these tools. Each call gives the result that is its argument `give`.
fn with_tools(world: &World, tools: Value) -> Program {
    Program::answering(world, move |request| match method(request) {
        "tools/list" => Some(result(request, json!({ "tools": tools }))),
        "tools/call" if request["params"]["arguments"]["give"].is_object() => {
            Some(result(request, request["params"]["arguments"]["give"].clone()))
        }
        _ => modern(request),
    })
}
