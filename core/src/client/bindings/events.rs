//! Reading a live event stream, one message at a time.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::StreamExt;

use super::http_peer::HttpPeer;
use crate::base::sync::yield_now;
use crate::model::Failure;
use crate::ports::Body;
use crate::wire::{Event, EventDecoder, Message};

pub(super) enum Heard {
    Message(Message),
    Address(String),
    /// The stream ended or broke. It may be possible to resume it.
    Closed(Failure),
    /// The stream can't be read any further.
    Unreadable(Failure),
}

pub(super) struct Events {
    pub(super) decoder: EventDecoder,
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

    pub(super) async fn next(&mut self, peer: &HttpPeer) -> Heard {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return Heard::Message(message);
            }
            let last_whole_event =
                self.body.is_none().then(|| self.decoder.last_event_id().map(str::to_owned));
            match self.decoder.next(&mut self.chunk) {
                Some(Ok(Event::Messages(messages))) if !messages.is_empty() => {
                    self.parsed.extend(messages);
                    continue;
                }
                Some(Ok(Event::Messages(_))) if last_whole_event.is_none() => continue,
                Some(Ok(Event::Endpoint(url))) => return Heard::Address(url),
                Some(Err(event)) => return Heard::Unreadable(Failure::too_large(event.limit)),
                // An event that the end cut short must be asked for again, so its id doesn't count.
                _ => last_whole_event
                    .into_iter()
                    .for_each(|id| self.decoder.rewind_to(id.as_deref())),
            }
            let Some(body) = &mut self.body else {
                self.chunk.clear();
                return Heard::Closed(Failure::transport(
                    "the event stream closed with no response",
                ));
            };
            if std::mem::replace(&mut self.has_read, true) {
                yield_now().await;
            }
            match body.next().await {
                Some(Ok(chunk)) => self.chunk = chunk,
                Some(Err(error)) => {
                    self.body = None;
                    return Heard::Closed(peer.broken(&error).after_dispatch());
                }
                None => (self.body, self.chunk) = (None, Bytes::from_static(EventDecoder::END)),
            }
        }
    }
}
