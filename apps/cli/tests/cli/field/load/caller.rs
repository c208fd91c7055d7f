//! An HTTP caller that reads only when it is told to.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::gateway::Serving;

/// A debug build on a busy machine takes minutes over hundreds of megabytes.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct Caller {
    address: String,
    /// Those that each request has.
    headers: String,
    is_legacy: bool,
}

fn request(method: &str, params: Value) -> Value {
    static IDS: AtomicU64 = AtomicU64::new(0);
    let id = IDS.fetch_add(1, Ordering::Relaxed);
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn legacy_call(tool: &str, arguments: Value) -> Value {
    let meta = json!({ "progressToken": 1 });
    request("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": meta }))
}

fn as_modern(mut request: Value) -> Value {
    let meta = &mut request["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    request
}

pub(super) fn modern_call(tool: &str, kind: &str) -> Value {
    as_modern(legacy_call(tool, json!({ "kind": kind })))
}

/// Whatever comes until the connection ends, in good order or not.
pub(crate) fn read_all(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).ok();
    String::from_utf8(bytes).unwrap()
}

impl Caller {
    pub(crate) fn new(gateway: &Serving, is_legacy: bool) -> Self {
        let address = gateway.url.split('/').nth(2).unwrap().to_owned();
        let mut caller = Self { address, headers: String::new(), is_legacy };
        if is_legacy {
            let greeting = request("initialize", json!({ "protocolVersion": "2025-11-25" }));
            let response = read_all(caller.send("POST /mcp", "", &greeting.to_string()));
            let session = response.lines().find(|line| line.starts_with("mcp-session-id"));
            caller.headers = format!("{}\r\n", session.unwrap());
        }
        caller
    }

    pub(crate) fn with_token(mut self, token: &str) -> Self {
        self.headers += &format!("authorization: Bearer {}\r\n", token.trim());
        self
    }

    pub(crate) fn send(&self, method_and_path: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{method_and_path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n{}{headers}\r\n{body}",
            body.len(),
            self.headers,
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Calls `tool` with the one argument `kind`.
    pub(crate) fn call(&self, tool: &str, kind: &str) -> TcpStream {
        self.call_with(tool, json!({ "kind": kind }))
    }

    pub(crate) fn call_with(&self, tool: &str, arguments: Value) -> TcpStream {
        let call = legacy_call(tool, arguments);
        if self.is_legacy {
            return self.send("POST /mcp", "", &call.to_string());
        }
        let headers = format!(
            "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {tool}\r\n"
        );
        self.send("POST /mcp", &headers, &as_modern(call).to_string())
    }
}
