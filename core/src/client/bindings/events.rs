//! Reading a live event stream, one message at a time.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::StreamExt;

use super::http_peer::HttpPeer;
use crate::base::sync::yield_now;
use crate::model::Failure;
use crate::ports::Body;
use crate::wire::{Event, EventDecoder, Message, Outline, TooLarge};

pub(super) enum StreamItem {
    Message(Message),
    /// Where an HTTP+SSE server wants its requests.
    Endpoint(String),
    /// The stream ended or broke. It may be possible to resume it.
    Closed(Failure),
    /// An event is too large. The stream can be read further only if this says whose it was.
    Unreadable(Failure),
}

pub(super) struct Events {
    pub(super) decoder: EventDecoder,
    /// `None` once the response has ended or broken.
    body: Option<Body>,
    has_read: bool,
    chunk: Bytes,
    parsed: VecDeque<Message>,
    /// The line that is being read, on a stream that all requests share.
    line: Option<Outline>,
    /// The limit that this line has passed.
    passed_limit: Option<usize>,
}

impl Events {
    pub(super) fn new(body: Body, limit: usize) -> Self {
        Self {
            decoder: EventDecoder::new(limit),
            body: Some(body),
            has_read: false,
            chunk: Bytes::new(),
            parsed: VecDeque::new(),
            line: None,
            passed_limit: None,
        }
    }

    /// For a stream that all requests share, where one large event must not cost them all.
    pub(super) fn shared(body: Body, limit: usize) -> Self {
        Self { line: Some(Outline::default()), ..Self::new(body, limit) }
    }

    /// Goes on with the body of a new connection.
    pub(super) fn resume(&mut self, body: Body) {
        self.decoder.reconnect();
        self.passed_limit = None;
        self.body = Some(body);
    }

    pub(super) async fn next(&mut self, peer: &HttpPeer) -> StreamItem {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return StreamItem::Message(message);
            }
            if let Some(failure) = self.skip_long_line() {
                return StreamItem::Unreadable(failure);
            }
            let has_ended = self.body.is_none();
            let last_whole_id =
                if has_ended { self.decoder.last_event_id().map(str::to_owned) } else { None };
            match self.decode() {
                Some(Ok(Event::Messages(messages))) if !messages.is_empty() => {
                    self.parsed.extend(messages);
                    continue;
                }
                Some(Ok(Event::Messages(_))) if !has_ended => continue,
                Some(Ok(Event::Endpoint(url))) => return StreamItem::Endpoint(url),
                Some(Err(event)) if self.line.is_some() => {
                    self.passed_limit = Some(event.limit);
                    continue;
                }
                Some(Err(event)) => return StreamItem::Unreadable(Failure::too_large(event.limit)),
                Some(Ok(Event::Messages(_))) | None => {}
            }
            let Some(body) = &mut self.body else {
                // An event that the end cut short must be asked for again, so its id doesn't count.
                self.decoder.rewind_to(last_whole_id.as_deref());
                self.chunk.clear();
                return StreamItem::Closed(Failure::transport(
                    "the event stream closed with no response",
                ));
            };
            // A server that never pauses would starve other tasks and timers.
            if self.has_read {
                yield_now().await;
            }
            self.has_read = true;
            match body.next().await {
                Some(Ok(chunk)) => self.chunk = chunk,
                Some(Err(error)) => {
                    self.body = None;
                    return StreamItem::Closed(peer.broken(&error).after_dispatch());
                }
                None => {
                    self.body = None;
                    self.chunk = Bytes::from_static(EventDecoder::END);
                }
            }
        }
    }

    /// The next event in the chunk. The decoder forgets an event that turns out too large, so the
    /// unfinished line is outlined beside it.
    fn decode(&mut self) -> Option<Result<Event, TooLarge>> {
        let before = self.chunk.clone();
        let event = self.decoder.next(&mut self.chunk);
        if let Some(line) = &mut self.line {
            let mut read = &before[..before.len() - self.chunk.len()];
            if let Some(end) = read.iter().rposition(is_line_end) {
                *line = Outline::default();
                read = &read[end + 1..];
            }
            line.add(read);
        }
        event
    }

    /// Reads on in a line that is past the limit, and gives its failure once it has ended.
    fn skip_long_line(&mut self) -> Option<Failure> {
        let limit = self.passed_limit?;
        let line = self.line.as_mut()?;
        let end = self.chunk.iter().position(is_line_end);
        // The decoder is waiting for the line's end, and needs nothing before it.
        line.add(&self.chunk.split_to(end.unwrap_or(self.chunk.len())));
        if end.is_none() && !line.is_hopeless() {
            return None;
        }
        self.passed_limit = None;
        Some(Failure::too_large(limit).skipping(line.messages()))
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
