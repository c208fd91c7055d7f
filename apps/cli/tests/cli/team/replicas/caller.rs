//! A caller that sends one request at a time, and never sends one again by itself.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

pub(super) struct Reply {
    pub(super) status: u16,
    head: String,
    /// The last JSON-RPC message.
    pub(super) message: Value,
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The first text of its result, or its error's message.
    pub(super) fn text(&self) -> &str {
        let text = self.message["result"]["content"][0]["text"].as_str();
        text.or(self.message["error"]["message"].as_str()).unwrap_or_default()
    }

    pub(super) fn pending_id(&self) -> Option<&str> {
        self.message["result"]["_meta"]["pegboard/pending"]["id"].as_str()
    }
}

/// `headers` are whole lines. HTTP/1.0 gets a body that is not in chunks.
pub(super) fn post(url: &str, headers: &str, message: &Value) -> Reply {
    let address = url.split('/').nth(2).unwrap();
    let body = message.to_string();
    let request = format!(
        "POST /mcp HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let mut lines = body.lines().rev().map(|line| line.trim_start_matches("data: "));
    Reply {
        status: head[9..12].parse().unwrap(),
        head: head.to_owned(),
        message: lines.find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default(),
    }
}

/// A 2026-07-28 call of one of the counting server's tools.
#[derive(Clone)]
pub(super) struct Call {
    token: String,
    params: Value,
}

impl Call {
    pub(super) fn new(token: &str, tool: &str, id: &str) -> Self {
        let params = json!({
            "name": "call_tool",
            "arguments": { "name": format!("s/{tool}"), "arguments": { "id": id } },
            "_meta": {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
            },
        });
        Self { token: token.to_owned(), params }
    }

    /// From a host that can't ask its person.
    pub(super) fn headless(mut self) -> Self {
        self.params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        self
    }

    /// The same call, with a yes to the question in `asked`.
    pub(super) fn answering(&self, asked: &Reply) -> Self {
        let result = &asked.message["result"];
        let questions = result["inputRequests"].as_object();
        let key = questions.unwrap_or_else(|| panic!("{}", asked.message)).keys().next().unwrap();
        let mut call = self.clone();
        call.params["requestState"] = result["requestState"].clone();
        call.params["inputResponses"] =
            json!({ key: { "action": "accept", "content": { "name": "you" } } });
        call
    }

    pub(super) fn send(&self, url: &str) -> Reply {
        let headers = format!(
            "Authorization: Bearer {}\r\nMCP-Protocol-Version: 2026-07-28\r\n\
             Mcp-Method: tools/call\r\nMcp-Name: call_tool\r\n",
            self.token
        );
        let message =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": self.params });
        post(url, &headers, &message)
    }
}
