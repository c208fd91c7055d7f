//! JSON-RPC 2.0 frames.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};
use crate::base::text::into_text;

/// What most messages have around their payload, at most.
const USUAL_FRAME_BYTES: usize = 128;

/// One JSON-RPC message.
///
/// ```
/// use pegboard_core::wire::Message;
///
/// let line = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
/// let messages = Message::parse(line);
/// assert_eq!(messages[0].method(), Some("ping"));
/// assert_eq!(messages[0].to_line(), line);
/// assert!(Message::parse("Server started").is_empty());
/// ```
#[derive(Debug, Clone)]
pub enum Message {
    /// Asks for a response.
    Request(Request),
    /// Asks for nothing.
    Notification(Notification),
    /// Answers a request.
    Response(Response),
}

/// A message that asks for a response.
#[derive(Debug, Clone)]
pub struct Request {
    /// What the response will carry to match it.
    pub id: Id,
    /// The method, such as `tools/call`.
    pub method: String,
    /// Its parameters.
    pub params: Option<Box<RawValue>>,
}

/// A message that gets no response.
#[derive(Debug, Clone)]
pub struct Notification {
    /// The method, such as `notifications/progress`.
    pub method: String,
    /// Its parameters.
    pub params: Option<Box<RawValue>>,
}

/// The answer to a request.
#[derive(Debug, Clone)]
pub struct Response {
    /// The request's id. An error has none if the request could not be read.
    pub id: Option<Id>,
    /// The result or the error.
    pub outcome: Result<Box<RawValue>, RpcError>,
}

/// A request id, kept as it was written so that it can be echoed exactly.
#[derive(Debug, Clone, serde::Serialize)]
#[serde(transparent)]
pub struct Id(Box<RawValue>);

impl Id {
    /// As it was written, to tell one caller's requests apart.
    pub(crate) fn as_written(&self) -> &str {
        self.0.get()
    }

    pub(crate) fn from_written(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Self)
    }

    /// The id as a number. Some servers echo `7` as `"7"` or `7.0`, so those count too.
    pub fn as_number(&self) -> Option<u64> {
        number_in(&self.0)
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(to_raw(&number))
    }
}

fn number_in(id: &RawValue) -> Option<u64> {
    let digits = id.get().trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

/// The error of a JSON-RPC response.
///
/// ```
/// use pegboard_core::wire::RpcError;
///
/// let error = RpcError::new(RpcError::INVALID_PARAMS, "No such city");
/// assert_eq!(error.to_string(), "No such city (JSON-RPC error -32602)");
/// ```
#[derive(Debug, Clone, serde::Serialize)]
pub struct RpcError {
    /// The error's code.
    pub code: i64,
    /// What the server said.
    pub message: String,
    /// Whatever else it attached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
}

impl RpcError {
    /// The message is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message is not a valid request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The receiver has no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong, or name something that doesn't exist.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The receiver failed while it handled the request.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// What revisions before 2026-07-28 say for a resource that doesn't exist.
    pub(crate) const NO_SUCH_RESOURCE: i64 = -32002;
    /// The HTTP headers don't match the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server doesn't speak the requested revision.
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    /// An error with no data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Attaches `data`.
    #[must_use]
    pub fn with_data(self, data: &serde_json::Value) -> Self {
        Self { data: Some(to_raw(data)), ..self }
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    pub(crate) fn no_such_resource(uri: &str) -> Self {
        Self::invalid_params("Resource not found").with_data(&serde_json::json!({ "uri": uri }))
    }

    pub(crate) fn no_such_method() -> Self {
        Self::new(Self::METHOD_NOT_FOUND, "Method not found")
    }

    /// Whether the code proves that the request never reached a handler.
    ///
    /// JSON-RPC's own codes prove nothing, since a handler that fails halfway may pass on any of them.
    pub(crate) fn precedes_dispatch(&self) -> bool {
        matches!(self.code, Self::HEADER_MISMATCH | Self::UNSUPPORTED_VERSION)
    }

    /// Reads an `error` member. If it is malformed, its JSON text becomes the message.
    pub(crate) fn read(error: &RawValue) -> Self {
        let fields = Object::parse(error).unwrap_or_default();
        Self {
            code: fields.read("code").unwrap_or_default(),
            message: fields.text("message").unwrap_or_else(|| error.get().to_owned()),
            data: fields
                .present("data")
                .filter(|data| !json::is_too_deep(data))
                .map(ToOwned::to_owned),
        }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (JSON-RPC error {})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}

impl Message {
    /// The messages in `text`: one, several if it is a 2025-03-26 batch, or none if it is
    /// anything else.
    pub fn parse(text: &str) -> Vec<Self> {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if text.starts_with('[') {
            let batch: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
            batch.into_iter().filter_map(|item| Self::parse_one(item.get())).collect()
        } else {
            Self::parse_one(text).into_iter().collect()
        }
    }

    fn parse_one(text: &str) -> Option<Self> {
        let frame = Object::parse_text(text)?;
        let id = frame.present("id").map(|id| Id(id.to_owned()));
        // Structured log lines have `method`, `id` and `error` members too.
        let says_jsonrpc = frame.get("jsonrpc").is_some();
        if says_jsonrpc && let Some(method) = frame.text("method") {
            let params = frame.present("params").map(ToOwned::to_owned);
            return Some(match id {
                Some(id) => Self::Request(Request { id, method, params }),
                None => Self::Notification(Notification { method, params }),
            });
        }
        let outcome = match (frame.present("error"), frame.get("result")) {
            (Some(error), _) if says_jsonrpc => Err(RpcError::read(error)),
            (None, Some(result)) if says_jsonrpc || id.is_some() => Ok(result.to_owned()),
            // An empty reply still ends its request, which would otherwise wait until it times out.
            (None, None) if says_jsonrpc && id.is_some() => Ok(RawValue::NULL.to_owned()),
            _ => return None,
        };
        Some(Self::Response(Response { id, outcome }))
    }

    /// The message as JSON on one line, even if a payload came pretty-printed.
    pub fn to_line(&self) -> String {
        let mut line = Vec::with_capacity(self.payload_bytes() + USUAL_FRAME_BYTES);
        // Neither a `Vec` nor any member of a message can fail.
        serde_json::to_writer(&mut line, self).ok();
        without_line_breaks(line)
    }

    /// The size of its parameters, result or error, which is nearly all of a large message.
    pub(crate) fn payload_bytes(&self) -> usize {
        let size = |json: &Option<Box<RawValue>>| json.as_ref().map_or(0, |json| json.get().len());
        match self {
            Self::Request(Request { params, .. })
            | Self::Notification(Notification { params, .. }) => size(params),
            Self::Response(Response { outcome: Ok(result), .. }) => result.get().len(),
            Self::Response(Response { outcome: Err(error), .. }) => {
                error.message.len() + size(&error.data)
            }
        }
    }

    /// The method of a request or a notification.
    pub fn method(&self) -> Option<&str> {
        match self {
            Self::Request(Request { method, .. })
            | Self::Notification(Notification { method, .. }) => Some(method),
            Self::Response(_) => None,
        }
    }
}

/// JSON can hold a raw line break only as white space between tokens.
pub(super) fn without_line_breaks(mut json: Vec<u8>) -> String {
    let mut at = 0;
    while let Some(distance) = memchr::memchr2(b'\n', b'\r', &json[at..]) {
        at += distance;
        json[at] = b' ';
    }
    into_text(json)
}

impl Notification {
    pub(crate) fn new(method: &str, params: Option<&Object<'_>>) -> Self {
        Self { method: method.to_owned(), params: params.map(to_raw) }
    }

    pub(crate) fn fields(&self) -> Object<'_> {
        self.params.as_deref().and_then(Object::parse).unwrap_or_default()
    }

    /// The id of the request that this is about, from its progress token or subscription id.
    /// Pegboard's requests use their id as their progress token.
    pub(crate) fn request_number(&self) -> Option<u64> {
        let fields = self.fields();
        match fields.get("progressToken") {
            Some(token) => number_in(token),
            None => number_in(fields.object("_meta")?.get(super::meta::SUBSCRIPTION_ID)?),
        }
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut frame = to.serialize_map(None)?;
        frame.serialize_entry("jsonrpc", "2.0")?;
        match self {
            Self::Request(Request { id, method, params }) => {
                frame.serialize_entry("id", id)?;
                frame.serialize_entry("method", method)?;
                if let Some(params) = params {
                    frame.serialize_entry("params", params)?;
                }
            }
            Self::Notification(Notification { method, params }) => {
                frame.serialize_entry("method", method)?;
                if let Some(params) = params {
                    frame.serialize_entry("params", params)?;
                }
            }
            Self::Response(Response { id, outcome }) => {
                if let Some(id) = id {
                    frame.serialize_entry("id", id)?;
                }
                match outcome {
                    Ok(result) => frame.serialize_entry("result", result)?,
                    Err(error) => frame.serialize_entry("error", error)?,
                }
            }
        }
        frame.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        Message::parse(text).iter().map(Message::to_line).collect()
    }

    #[test]
    fn each_kind_of_frame_survives_a_round_trip() {
        for frame in [
            r#"{"jsonrpc":"2.0","id":"a","method":"ping"}"#,
            r#"{"jsonrpc":"2.0","method":"n","params":{"big":9007199254740993}}"#,
            r#"{"jsonrpc":"2.0","id":1,"result":{"z":1,"a":2}}"#,
            r#"{"jsonrpc":"2.0","error":{"code":-1,"message":"no","data":[1]}}"#,
        ] {
            assert_eq!(lines(frame), [frame]);
            assert_eq!(lines(&format!("\u{feff}[{frame}, 7, {frame}]")), [frame, frame]);
        }
    }

    #[test]
    fn a_pretty_payload_stays_on_one_line() {
        let pretty = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\r\n\"a\":\"x\\ny\"\n}}";
        assert_eq!(lines(pretty), [r#"{"jsonrpc":"2.0","id":1,"result":{  "a":"x\ny" }}"#]);
    }

    #[test]
    fn log_lines_are_not_messages() {
        for line in
            ["ready", "[info] up", r#"{"id":1,"method":"GET"}"#, r#"{"id":1,"error":"x"}"#, "{"]
        {
            assert_eq!(lines(line), [""; 0], "{line}");
        }
    }
}
