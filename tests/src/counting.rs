//! A server that runs a call, counts it, and then goes wrong. It writes its own HTTP, since no
//! framework will send half a response.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::{Era, Listener};

/// What the server does after it has run a call.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// Writes these bytes, and closes the connection.
    Close(&'static str),
    /// Resets the connection.
    Reset,
    /// Writes these bytes, and says no more.
    Stall(&'static str),
    /// Answers with this status line and these extra headers, and no body.
    Status(&'static str),
}

/// Has the tool `work`. Connections are kept alive, so the call goes out on a reused one, which is
/// where HTTP stacks are tempted to retry.
#[derive(Debug)]
pub struct CountingServer {
    /// Where it listens.
    pub listener: Listener,
    runs: Arc<AtomicUsize>,
}

impl CountingServer {
    /// A server of `era` that meets every call with `fault`.
    pub fn start(era: Era, fault: Fault) -> Self {
        let runs = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&runs);
        let listener = Listener::start(async move |socket| {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(converse(BufReader::new(stream), era, fault, Arc::clone(&counter)));
            }
        });
        Self { listener, runs }
    }

    /// How often the tool has run.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }
}

async fn converse(
    mut stream: BufReader<TcpStream>,
    era: Era,
    fault: Fault,
    runs: Arc<AtomicUsize>,
) -> io::Result<()> {
    loop {
        let request = read_request(&mut stream).await?;
        let result = match (request["method"].as_str(), era) {
            (Some("tools/call"), _) => {
                runs.fetch_add(1, Ordering::SeqCst);
                match fault {
                    Fault::Close(bytes) => return stream.write_all(bytes.as_bytes()).await,
                    Fault::Reset => return stream.get_ref().set_zero_linger(),
                    Fault::Stall(bytes) => stream.write_all(bytes.as_bytes()).await?,
                    Fault::Status(status) => {
                        stream.write_all(response(status, "").as_bytes()).await?
                    }
                }
                continue;
            }
            (Some("server/discover"), Era::Modern) => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
            }
            (Some("initialize"), _) => {
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } })
            }
            (Some("tools/list"), _) => json!({ "tools": [{ "name": "work" }] }),
            (method, _) => {
                let is_notification = method.is_some() && request["id"].is_null();
                let status =
                    if is_notification { "202 Accepted" } else { "405 Method Not Allowed" };
                stream.write_all(response(status, "").as_bytes()).await?;
                continue;
            }
        };
        let body = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string();
        stream.write_all(response("200 OK\r\nmcp-session-id: s", &body).as_bytes()).await?;
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<Value> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head
        .to_ascii_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

fn response(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}
