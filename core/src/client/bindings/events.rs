//! Reading a live event stream, one message at a time.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::StreamExt;

use super::http_peer::HttpPeer;
use crate::base::sync::yield_now;
use crate::model::Failure;
use crate::ports::Body;
use crate::wire::{Event, EventDecoder, Message};

pub(super) enum StreamItem {
    Message(Message),
    /// Where an HTTP+SSE server wants its requests.
    Endpoint(String),
    /// The stream ended or broke. It may be possible to resume it.
    Closed(Failure),
    /// The stream can't be read any further.
    Unreadable(Failure),
}

pub(super) struct Events {
    pub(super) decoder: EventDecoder,
    /// `None` once the response has ended or broken.
    body: Option<Body>,
    has_read: bool,
    chunk: Bytes,
    parsed: VecDeque<Message>,
}

impl Events {
    pub(super) fn new(body: Body, limit: usize) -> Self {
        Self {
            decoder: EventDecoder::new(limit),
            body: Some(body),
            has_read: false,
            chunk: Bytes::new(),
            parsed: VecDeque::new(),
        }
    }

    /// Goes on with the body of a new connection.
    pub(super) fn resume(&mut self, body: Body) {
        self.decoder.reconnect();
        self.body = Some(body);
    }

    pub(super) async fn next(&mut self, peer: &HttpPeer) -> StreamItem {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return StreamItem::Message(message);
            }
            let has_ended = self.body.is_none();
            let last_whole_id =
                if has_ended { self.decoder.last_event_id().map(str::to_owned) } else { None };
            match self.decoder.next(&mut self.chunk) {
                Some(Ok(Event::Messages(messages))) if !messages.is_empty() => {
                    self.parsed.extend(messages);
                    continue;
                }
                Some(Ok(Event::Messages(_))) if !has_ended => continue,
                Some(Ok(Event::Endpoint(url))) => return StreamItem::Endpoint(url),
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
}
