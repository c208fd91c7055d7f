//! HTTP reply bodies: plain JSON, or server-sent events.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Buf;
use sse_core::{SseDecoder, SseEvent};

use super::{Message, Response};
use crate::base::text::into_text;

/// The response in a complete body: plain JSON, or the last server-sent event that holds a result
/// or an error.
///
/// ```
/// let body = b": hello\n\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n";
/// let response = pegboard_core::wire::parse_body(body).unwrap();
/// assert_eq!(response.outcome.unwrap().get(), "{}");
/// ```
pub fn parse_body(body: &[u8]) -> Option<Response> {
    last_response(Message::parse(&String::from_utf8_lossy(body))).or_else(|| last_in_events(body))
}

/// Like [`parse_body`], without a copy of a large result.
pub(crate) fn into_response(body: Vec<u8>) -> Option<Response> {
    let mut text = into_text(body);
    last_response(messages_in(&mut text)).or_else(|| last_in_events(text.as_bytes()))
}

/// A large result is taken out of `text`.
fn messages_in(text: &mut String) -> Vec<Message> {
    match Message::take_large_result(text) {
        Some(result) => vec![result],
        None => Message::parse(text),
    }
}

fn last_in_events(body: &[u8]) -> Option<Response> {
    let mut decoder = EventDecoder::new(body.len());
    let mut rest = body.chain(EventDecoder::END);
    let mut last = None;
    while let Some(event) = decoder.next(&mut rest) {
        if let Ok(Event::Messages(messages)) = event
            && let Some(response) = last_response(messages)
        {
            last = Some(response);
        }
    }
    last
}

fn last_response(messages: Vec<Message>) -> Option<Response> {
    messages.into_iter().rev().find_map(|message| match message {
        Message::Response(response) => Some(response),
        _ => None,
    })
}

/// A server-sent event that means something to the protocol.
#[derive(Debug)]
pub(crate) enum Event {
    Messages(Vec<Message>),
    /// Where the 2024-11-05 transport wants its requests.
    Endpoint(String),
}

/// An event is longer than `limit` bytes.
#[derive(Debug)]
pub(crate) struct TooLarge {
    pub(crate) limit: usize,
}

/// Turns chunks, split anywhere, into events.
pub(crate) struct EventDecoder {
    decoder: SseDecoder,
    limit: usize,
    retry: Option<Duration>,
}

impl EventDecoder {
    /// Feed this after a body that ended cleanly: some servers leave out the last blank line.
    pub(crate) const END: &[u8] = b"\n\n";

    pub(crate) fn new(limit: usize) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
        Self { decoder, limit, retry: None }
    }

    /// The next event, or `None` once `chunk` is used up.
    pub(crate) fn next(&mut self, chunk: &mut impl Buf) -> Option<Result<Event, TooLarge>> {
        loop {
            match self.decoder.next(chunk)? {
                Err(_) => return Some(Err(TooLarge { limit: self.limit })),
                Ok(SseEvent::Retry(millis)) => {
                    self.retry = Some(Duration::from_millis(millis.into()))
                }
                Ok(SseEvent::Message(event)) if event.event == "endpoint" => {
                    return Some(Ok(Event::Endpoint(event.data)));
                }
                Ok(SseEvent::Message(mut event)) => {
                    return Some(Ok(Event::Messages(messages_in(&mut event.data))));
                }
            }
        }
    }

    pub(crate) fn last_event_id(&self) -> Option<&str> {
        self.decoder.last_event_id().map(|id| &**id).filter(|id| !id.is_empty())
    }

    /// How long the server asked us to wait before reconnecting.
    pub(crate) fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Drops a half-read event, and goes back to an earlier id.
    pub(crate) fn rewind_to(&mut self, last_event_id: Option<&str>) {
        self.decoder.reconnect_with_id(last_event_id.map(Into::into));
    }

    /// Drops a half-read event, and keeps the last id.
    pub(crate) fn reconnect(&mut self) {
        self.decoder.reconnect();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn result_of(body: &str) -> Option<String> {
        parse_body(body.as_bytes()).map(|response| response.outcome.unwrap().get().to_owned())
    }

    #[test]
    fn the_last_response_in_a_body_wins() {
        let reply = |n| format!(r#"{{"jsonrpc":"2.0","id":1,"result":{n}}}"#);
        let note = r#"{"jsonrpc":"2.0","method":"n"}"#;
        assert_eq!(result_of(&reply(1)).unwrap(), "1");
        assert_eq!(
            result_of(&format!("data: {}\n\ndata: {}\n\ndata: {note}\n\n", reply(1), reply(2)))
                .unwrap(),
            "2"
        );
        assert_eq!(result_of(&format!("data: {}", reply(3))).unwrap(), "3");
        for body in ["", "<html>", note, &format!("data: {note}\n\n")] {
            assert_eq!(result_of(body), None);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_chunking_gives_the_same_messages(
            texts in prop::collection::vec("(?s:.){0,12}", 1..5),
            newline in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            sizes in prop::collection::vec(1..20_usize, 1..30),
        ) {
            let mut body = "\u{feff}id: 0\ndata:\n\n".to_owned();
            let mut expected = Vec::new();
            for text in texts {
                let text = serde_json::to_string(&text).unwrap();
                body += &format!(": ping\n\nevent: message\ndata: {{\"jsonrpc\":\"2.0\",\ndata:\"method\":{text}}}\n\n");
                expected.push(format!(r#"{{"jsonrpc":"2.0","method":{text}}}"#));
            }
            let body = body.replace('\n', newline);
            let (mut rest, mut sizes) = (body.as_bytes(), sizes.into_iter().cycle());
            let (mut decoder, mut received) = (EventDecoder::new(1024), Vec::new());
            while !rest.is_empty() {
                let mut chunk = rest.split_off(..sizes.next().unwrap().min(rest.len())).unwrap();
                while let Some(Ok(Event::Messages(messages))) = decoder.next(&mut chunk) {
                    received.extend(messages.iter().map(Message::to_line));
                }
            }
            prop_assert_eq!(received, expected);
            prop_assert_eq!(decoder.last_event_id(), Some("0"));
        }
    }
}
