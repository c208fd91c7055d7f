//! A legacy server, on either HTTP binding, with one habit that real ones or their proxies have.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use crate::Listener;

/// How a server carries its messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// Streamable HTTP, with a session and JSON replies.
    Json,
    /// The same, with each reply on an event stream that stays open.
    Events,
    /// HTTP+SSE.
    Sse,
}

impl Binding {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Json, Self::Events, Self::Sse];
}

/// What is odd about a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    /// Nothing, until it is [restarted](QuirkyServer::restart).
    None,
    /// Answers `server/discover` with this status, in plain text.
    RefusesProbe(u16),
    /// Compresses every reply.
    Gzips,
    /// Answers a call with under 200 KB, which decompress to 60 MB.
    SendsBomb,
    /// Sets a cookie as a session begins, and fails a request that has another session's, or none.
    Balances,
    /// Answers the first of these requests with 429 and `Retry-After: 1`.
    Throttles(&'static str),
    /// Redirects each path to the same with a slash at its end.
    Redirects,
    /// Declares no capability.
    DeclaresNothing,
}

/// Has the tool `work`, which says `done`.
#[derive(Debug)]
pub struct QuirkyServer {
    /// Where it listens.
    pub listener: Listener,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    binding: Binding,
    quirk: Quirk,
    /// The method of each request that got past any redirect.
    log: Vec<String>,
    /// Each session's id, and on HTTP+SSE its stream.
    sessions: HashMap<String, Option<UnboundedSender<String>>>,
}

impl QuirkyServer {
    /// A server on `binding` that has `quirk`.
    pub fn start(binding: Binding, quirk: Quirk) -> Self {
        let state = State { binding, quirk, log: Vec::new(), sessions: HashMap::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let handler = move |head: Parts, body: Bytes| {
            let message = serde_json::from_slice(&body).unwrap_or_default();
            std::future::ready(shared.lock().unwrap().respond(&head, &message))
        };
        let app = axum::Router::new().fallback(handler);
        Self { listener: Listener::start(async |socket| axum::serve(socket, app).await), state }
    }

    /// How often it has been sent `method`.
    pub fn count(&self, method: &str) -> usize {
        self.state.lock().unwrap().log.iter().filter(|seen| *seen == method).count()
    }

    /// Forgets its sessions, whose ids then get a bare 401. Their streams stay open, as a proxy's may.
    pub fn restart(&self) {
        let sessions = &mut self.state.lock().unwrap().sessions;
        *sessions = sessions.drain().map(|(id, stream)| (format!("lost {id}"), stream)).collect();
    }
}

impl State {
    fn respond(&mut self, head: &Parts, message: &Value) -> Response {
        let (path, query) = (head.uri.path(), head.uri.query());
        if self.quirk == Quirk::Redirects && !path.ends_with('/') {
            let to = format!("{path}/{}", query.map_or(String::new(), |query| format!("?{query}")));
            return (StatusCode::TEMPORARY_REDIRECT, [("location", to)]).into_response();
        }
        let method = message["method"].as_str().unwrap_or(head.method.as_str());
        let is_first = !self.log.iter().any(|seen| seen == method);
        self.log.push(method.to_owned());
        match self.quirk {
            Quirk::RefusesProbe(status) if method == "server/discover" => {
                return (StatusCode::from_u16(status).unwrap(), "Not this").into_response();
            }
            Quirk::Throttles(throttled) if method == throttled && is_first => {
                return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
            }
            _ => {}
        }

        let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap());
        let is_sse = self.binding == Binding::Sse;
        let session = if is_sse { query } else { header("mcp-session-id") };
        let expected_cookie = session.map(|id| format!("node={id}"));
        if self.quirk == Quirk::Balances && header("cookie") != expected_cookie.as_deref() {
            return (StatusCode::BAD_GATEWAY, "Another replica").into_response();
        }
        let Some(session) = session else {
            let begins_session = method == if is_sse { "GET" } else { "initialize" };
            return if begins_session { self.begin(message) } else { not_allowed() };
        };
        match self.sessions.get(session) {
            None => StatusCode::UNAUTHORIZED.into_response(),
            Some(_) if head.method != Method::POST => not_allowed(),
            Some(None) => self.reply(message),
            Some(Some(stream)) => {
                if let Some(answer) = self.answer(message) {
                    stream.unbounded_send(event(&answer)).ok();
                }
                StatusCode::ACCEPTED.into_response()
            }
        }
    }

    fn begin(&mut self, message: &Value) -> Response {
        let id = format!("s{}", self.sessions.len());
        let (mut response, stream) = if self.binding == Binding::Sse {
            let (sender, events) = unbounded();
            // The address is relative, so it depends on where a redirect led.
            sender.unbounded_send(format!("event: endpoint\ndata: messages?{id}\n\n")).unwrap();
            (self.body("text/event-stream", events), Some(sender))
        } else {
            (self.reply(message), None)
        };
        let headers = response.headers_mut();
        headers.insert("mcp-session-id", id.parse().unwrap());
        if self.quirk == Quirk::Balances {
            headers.insert("set-cookie", format!("node={id}; Path=/; HttpOnly").parse().unwrap());
        }
        self.sessions.insert(id, stream);
        response
    }

    fn answer(&self, message: &Value) -> Option<Value> {
        let mut answer = answer(message)?;
        if self.quirk == Quirk::DeclaresNothing && message["method"] == "initialize" {
            answer["result"]["capabilities"] = json!({});
        }
        Some(answer)
    }

    /// The response to a POST on Streamable HTTP.
    fn reply(&self, message: &Value) -> Response {
        let Some(answer) = self.answer(message) else {
            return StatusCode::ACCEPTED.into_response();
        };
        let is_json = self.binding == Binding::Json;
        let kind = if is_json { "application/json" } else { "text/event-stream" };
        if self.quirk == Quirk::SendsBomb && message["method"] == "tools/call" {
            // Members of gzip may follow each other. Each of these is under 200 bytes.
            let mut member = GzEncoder::new(Vec::new(), Compression::default());
            member.write_all("data: ".repeat(10_000).as_bytes()).unwrap();
            let members = stream::repeat(Ok::<_, Infallible>(member.finish().unwrap()));
            let headers = [("content-type", kind), ("content-encoding", "gzip")];
            (headers, Body::from_stream(members.take(1000))).into_response()
        } else if is_json {
            self.body(kind, stream::iter([answer.to_string()]))
        } else {
            self.body(kind, stream::iter([event(&answer)]).chain(stream::pending()))
        }
    }

    fn body(&self, kind: &str, parts: impl Stream<Item = String> + Send + 'static) -> Response {
        let kind = [("content-type", kind)];
        if self.quirk != Quirk::Gzips {
            return (kind, Body::from_stream(parts.map(Ok::<_, Infallible>))).into_response();
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let compressed = parts.map(Some).chain(stream::iter([None])).map(move |part| {
            match part {
                Some(part) => encoder.write_all(part.as_bytes()).and_then(|()| encoder.flush()),
                None => encoder.try_finish(),
            }
            .map(|()| std::mem::take(encoder.get_mut()))
        });
        (kind, [("content-encoding", "gzip")], Body::from_stream(compressed)).into_response()
    }
}

fn not_allowed() -> Response {
    StatusCode::METHOD_NOT_ALLOWED.into_response()
}

fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

/// What a legacy server with the tool `work` says. Only a request gets an answer.
pub(crate) fn answer(message: &Value) -> Option<Value> {
    let id = message.get("id")?;
    let result = match message["method"].as_str()? {
        "initialize" => json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } }),
        "ping" => json!({}),
        "tools/list" => json!({ "tools": [{ "name": "work" }] }),
        "tools/call" => json!({ "content": [{ "type": "text", "text": "done" }] }),
        _ => {
            let error = json!({ "code": -32601, "message": "Method not found" });
            return Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
        }
    };
    Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
}
