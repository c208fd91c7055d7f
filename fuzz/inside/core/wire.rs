//! Streams and headers.

use bytes::Buf;
use futures::executor::block_on;
use futures::io::Cursor;
use http::{HeaderMap, StatusCode};

use crate::base::json::Object;
use crate::base::lines::Lines;
use crate::model::{Challenge, ParamHeaders};
use crate::wire::{self, EventDecoder, Message, Outline, header_value, single_header};

/// An event stream gives the same events wherever its chunks end.
pub fn events(bytes: &[u8]) {
    let whole = events_in(bytes, usize::MAX);
    for size in [1, 3] {
        assert_eq!(events_in(bytes, size), whole);
    }
    // A body is read as JSON first, and as events otherwise.
    if wire::parse_body(bytes).is_some() && bytes.starts_with(b"data:") {
        assert!(whole.iter().any(|event| event.contains("Response")));
    }
}

fn events_in(bytes: &[u8], chunk_size: usize) -> Vec<String> {
    let mut decoder = EventDecoder::new(1 << 20);
    let mut events = Vec::new();
    for mut chunk in bytes.chunks(chunk_size).chain([EventDecoder::END]) {
        while let Some(event) = decoder.next(&mut chunk) {
            events.push(format!("{event:?}"));
        }
        assert!(!chunk.has_remaining());
    }
    events.push(format!("{:?} {:?}", decoder.last_event_id(), decoder.retry()));
    events
}

/// No line is over the limit, and together they are the stream.
pub fn lines(text: &str) {
    const LIMIT: usize = 16;
    let mut lines = Lines::new(Box::new(Cursor::new(text.to_owned())), LIMIT);
    let mut joined = String::new();
    while let Some(line) = block_on(lines.next()) {
        assert!(line.text.chars().count() <= LIMIT + 1);
        assert!(!line.text.strip_suffix('\n').unwrap_or(&line.text).contains('\n'));
        assert!(!(line.is_cut && line.text.ends_with('\n')));
        joined += &line.text;
    }
    // A cut may fall inside a character.
    let ascii = |text: &str| text.replace(|character: char| !character.is_ascii(), "");
    assert_eq!(ascii(&joined), ascii(text));
}

/// The outline of a line has the same kinds of message as the line, with the same ids.
pub fn outline(text: &str) {
    let mut outline = Outline::default();
    for piece in text.as_bytes().chunks(3) {
        outline.add(piece);
    }
    let key = |message: &Message| match message {
        Message::Request(request) => ("request", request.id.as_number()),
        Message::Notification(_) => ("notification", None),
        Message::Response(response) => {
            ("response", response.id.as_ref().and_then(|id| id.as_number()))
        }
    };
    let outlined: Vec<_> = outline.messages().iter().map(key).collect();
    if super::raw(text).is_some() && !outline.is_hopeless() {
        assert_eq!(outlined, Message::parse(text).iter().map(key).collect::<Vec<_>>());
    }
}

/// Any text survives a header, and what a header decodes to survives another.
pub fn header(text: &str) {
    let decoded = wire::decode_header(text);
    for value in [text].into_iter().chain(decoded.as_deref()) {
        let headers = HeaderMap::from_iter([(wire::NAME, header_value(value))]);
        assert_eq!(single_header(&headers, &wire::NAME).unwrap(), value);
    }
}

/// Of `{schema, arguments}`: our server takes the `Mcp-Param-*` headers that our client makes, and
/// misses each that is left out.
pub fn param_headers(text: &str) {
    let input = Object::parse_text(text).unwrap_or_default();
    let (Some(schema), Some(arguments)) = (input.get("schema"), input.get("arguments")) else {
        return;
    };
    let Ok(params) = ParamHeaders::from_schema(schema) else { return };
    let headers = params.headers(arguments);
    assert_eq!(params.mismatch(arguments, &headers), None);
    for name in headers.keys() {
        let mut fewer = headers.clone();
        fewer.remove(name);
        assert_eq!(params.mismatch(arguments, &fewer), Some(name));
    }
}

/// For the target that reads challenges, since only core can make one.
pub fn challenge(header: &str) -> Challenge {
    Challenge { status: StatusCode::UNAUTHORIZED, header: header.to_owned(), rejected: None }
}
