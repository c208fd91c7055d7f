//! A host that stays connected to `serve` on stdio.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// The gateway is killed when this is dropped.
pub(crate) struct LiveHost {
    pub(crate) gateway: Child,
    messages: Receiver<String>,
    /// What came while another message was awaited.
    pub(crate) unread: Vec<Value>,
    requests: u64,
}

/// The lines of `stream`, which a thread reads from now on.
pub(crate) fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    let mut stream = BufReader::new(stream).lines().map_while(Result::ok);
    std::thread::spawn(move || stream.try_for_each(|line| sender.send(line)));
    lines
}

impl LiveHost {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::that_can(command, &json!({ "roots": {} }))
    }

    pub(crate) fn that_can(command: &mut Command, capabilities: &Value) -> Self {
        let mut gateway = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = lines_of(gateway.stdout.take().unwrap());
        let mut host = Self { gateway, messages, unread: Vec::new(), requests: 0 };
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities });
        host.ask("initialize", greeting);
        host.send(json!({ "method": "notifications/initialized" }));
        host
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.gateway.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Sends a request, and gives its id.
    pub(crate) fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    pub(crate) fn wait_for(&mut self, is_awaited: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(place) = self.unread.iter().position(&is_awaited) {
                return self.unread.remove(place);
            }
            let line = self.messages.recv_timeout(PATIENCE).unwrap();
            self.unread.push(serde_json::from_str(&line).unwrap());
        }
    }

    /// The whole response.
    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.wait_for(|message| message["id"] == id)
    }

    pub(crate) fn call(&mut self, tool: &str) -> Value {
        self.ask("tools/call", json!({ "name": tool }))
    }
}

impl Drop for LiveHost {
    fn drop(&mut self) {
        self.gateway.kill().unwrap();
        self.gateway.wait().unwrap();
    }
}
