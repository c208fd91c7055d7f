//! The events that legacy sessions' streams have sent, kept for a caller whose connection breaks.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_channel::Sender;

use super::reply::{self, Kind, Replies, Reply};
use crate::base::sync::lock;
use crate::model::Caller;

/// How long a stream can be resumed after its end.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// One caller may use this part of the bytes.
const SHARES: usize = 4;
/// What an event counts for besides its text.
const OVERHEAD_BYTES: usize = 256;
/// A stream keeps only its latest notifications. It keeps all of its questions and responses.
const NOTIFICATIONS: usize = 256;
/// How many of a caller's streams are kept after their ends.
const ENDED_STREAMS: usize = 256;

/// A stream's caller, by their key, and its number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StreamKey {
    caller: u64,
    pub(super) number: u64,
}

impl StreamKey {
    pub(super) fn all_of(caller: u64) -> RangeInclusive<Self> {
        Self { caller, number: 0 }..=Self { caller, number: u64::MAX }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// It answers a POST, and ends with the response.
    Request,
    /// It is a GET stream, and ends with its connection.
    Outbox,
}

#[derive(Clone)]
pub(super) struct Event {
    pub(super) position: u64,
    pub(super) kind: Kind,
    pub(super) line: Arc<str>,
}

/// A new connection's part of a stream.
pub(super) struct Attached {
    pub(super) key: StreamKey,
    /// How many connections the stream has had before this one.
    pub(super) connection: u64,
    /// The caller as the stream was opened.
    pub(super) admitted: Caller,
    pub(super) missed: Vec<Event>,
    /// What is [sent](Replay::send) from now on, until another connection takes over. `None` if the
    /// stream has ended.
    pub(super) live: Option<Replies>,
}

struct Stream {
    source: Source,
    session: String,
    admitted: Caller,
    events: VecDeque<Event>,
    last_position: u64,
    connections: u64,
    /// `None` once the stream has ended.
    reader: Option<Sender<Reply>>,
    ended_at: Option<Duration>,
}

impl Stream {
    fn is_attached(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| !reader.is_closed())
    }

    fn has_ended(&self) -> bool {
        match self.source {
            Source::Request => self.reader.is_none(),
            Source::Outbox => !self.is_attached(),
        }
    }

    /// Removes its oldest notification, and gives the bytes that this frees.
    fn drop_notification(&mut self) -> Option<usize> {
        let oldest =
            self.events.iter().position(|event| matches!(event.kind, Kind::Notification))?;
        Some(cost(&self.events.remove(oldest)?.line))
    }
}

fn cost(line: &str) -> usize {
    line.len() + OVERHEAD_BYTES
}

pub(super) struct Replay(Mutex<Table>);

struct Table {
    limit: usize,
    /// Each caller's are together, the oldest first.
    streams: BTreeMap<StreamKey, Stream>,
    last_number: u64,
    bytes: usize,
    bytes_by_caller: HashMap<u64, usize>,
}

impl Replay {
    /// It keeps `limit` bytes at most.
    pub(super) fn new(limit: usize) -> Self {
        Self(Mutex::new(Table {
            limit,
            streams: BTreeMap::new(),
            last_number: 0,
            bytes: 0,
            bytes_by_caller: HashMap::new(),
        }))
    }

    /// Begins a stream, and gives its first connection.
    pub(super) fn open(&self, source: Source, session: &str, caller: &Caller) -> Attached {
        let mut table = lock(&self.0);
        let ended = table.ended_streams_of(caller.key());
        for key in ended.iter().rev().skip(ENDED_STREAMS) {
            table.remove(*key);
        }
        table.last_number += 1;
        let key = StreamKey { caller: caller.key(), number: table.last_number };
        let (reader, live) = reply::queue();
        let stream = Stream {
            source,
            session: session.to_owned(),
            admitted: caller.clone(),
            events: VecDeque::new(),
            last_position: 0,
            connections: 0,
            reader: Some(reader),
            ended_at: None,
        };
        table.streams.insert(key, stream);
        let admitted = caller.clone();
        Attached { key, connection: 0, admitted, missed: Vec::new(), live: Some(live) }
    }

    /// Gives the stream `number` to a new connection, with its events after `position`. Another
    /// session's stream looks like one that doesn't exist.
    pub(super) fn attach(
        &self,
        source: Source,
        session: &str,
        caller: &Caller,
        number: u64,
        position: u64,
    ) -> Option<Attached> {
        let key = StreamKey { caller: caller.key(), number };
        let mut table = lock(&self.0);
        let stream = table.streams.get_mut(&key)?;
        if stream.session != session || stream.source != source || position > stream.last_position {
            return None;
        }
        let mut live = None;
        if source == Source::Outbox || !stream.has_ended() {
            let (reader, replies) = reply::queue();
            stream.reader = Some(reader);
            stream.ended_at = None;
            live = Some(replies);
        }
        stream.connections += 1;
        let missed = stream.events.iter().filter(|event| event.position > position);
        Some(Attached {
            key,
            connection: stream.connections,
            admitted: stream.admitted.clone(),
            missed: missed.cloned().collect(),
            live,
        })
    }

    /// Gives `reply` the stream's next position, and keeps a copy. If there is no room for that, it
    /// keeps what `stand_in` gives.
    pub(super) fn record(
        &self,
        key: StreamKey,
        reply: &mut Reply,
        stand_in: impl FnOnce() -> Option<(Kind, String)>,
    ) {
        lock(&self.0).record(key, reply, stand_in);
    }

    /// Like [`Self::record`], and passes `reply` to the stream's connection, if it has one.
    pub(super) fn send(
        &self,
        key: StreamKey,
        mut reply: Reply,
        stand_in: impl FnOnce() -> Option<(Kind, String)>,
    ) {
        // One lock for both, so that a connection which attaches gets each event once.
        let mut table = lock(&self.0);
        table.record(key, &mut reply, stand_in);
        if let Some(reader) = table.streams.get(&key).and_then(|stream| stream.reader.as_ref()) {
            reader.try_send(reply).ok();
        }
    }

    /// If the stream has no connection, how many it has had before its last.
    pub(super) fn lost_connection(&self, key: StreamKey) -> Option<u64> {
        let table = lock(&self.0);
        let stream = table.streams.get(&key)?;
        (!stream.is_attached()).then_some(stream.connections)
    }

    /// A request's stream will send no more.
    pub(super) fn end(&self, key: StreamKey, now: Duration) {
        if let Some(stream) = lock(&self.0).streams.get_mut(&key) {
            stream.reader = None;
            stream.ended_at = Some(now);
        }
    }

    /// Removes the streams that ended long ago.
    pub(super) fn prune(&self, now: Duration) {
        let mut table = lock(&self.0);
        let mut old = Vec::new();
        for (key, stream) in &mut table.streams {
            if stream.has_ended() && now >= *stream.ended_at.get_or_insert(now) + KEPT_FOR {
                old.push(*key);
            }
        }
        for key in old {
            table.remove(key);
        }
    }
}

impl Table {
    fn record(
        &mut self,
        key: StreamKey,
        reply: &mut Reply,
        stand_in: impl FnOnce() -> Option<(Kind, String)>,
    ) {
        let kept = if self.make_room(key, cost(reply.line())) {
            Some((reply.kind, Arc::from(reply.line())))
        } else {
            stand_in().map(|(kind, line)| (kind, Arc::from(line)))
        };
        let Some(stream) = self.streams.get_mut(&key) else { return };
        stream.last_position += 1;
        reply.position = Some(stream.last_position);
        let Some((kind, line)) = kept else { return };
        let added = cost(&line);
        stream.events.push_back(Event { position: stream.last_position, kind, line });
        let freed =
            if stream.events.len() > NOTIFICATIONS { stream.drop_notification() } else { None };
        self.bytes += added;
        *self.bytes_by_caller.entry(key.caller).or_default() += added;
        self.release(key.caller, freed.unwrap_or(0));
    }

    /// Whether the stream `key` may keep `bytes` more. Streams that have ended give way, the oldest
    /// first: its own caller's for their share, and anyone's for the whole. Then its notifications do.
    fn make_room(&mut self, key: StreamKey, bytes: usize) -> bool {
        let share = self.limit / SHARES;
        if bytes > share {
            return false;
        }
        let fits_share = |table: &Self| {
            table.bytes_by_caller.get(&key.caller).copied().unwrap_or(0) + bytes <= share
        };
        let fits_whole = |table: &Self| table.bytes + bytes <= table.limit;
        if !fits_share(self) {
            self.remove_until(fits_share, self.ended_streams_of(key.caller), key);
        }
        if !fits_whole(self) {
            self.remove_until(fits_whole, self.ended_streams(), key);
        }
        while !fits_share(self) || !fits_whole(self) {
            match self.streams.get_mut(&key).and_then(Stream::drop_notification) {
                Some(freed) => self.release(key.caller, freed),
                None => return false,
            }
        }
        true
    }

    /// Removes `streams` in their order, but for `spared`, until there is enough room.
    fn remove_until(
        &mut self,
        is_enough: impl Fn(&Self) -> bool,
        streams: Vec<StreamKey>,
        spared: StreamKey,
    ) {
        for key in streams {
            if key != spared && !is_enough(self) {
                self.remove(key);
            }
        }
    }

    /// The oldest first.
    fn ended_streams(&self) -> Vec<StreamKey> {
        let ended = self.streams.iter().filter(|(_, stream)| stream.has_ended());
        let mut ended: Vec<_> = ended.map(|(key, _)| *key).collect();
        ended.sort_by_key(|key| key.number);
        ended
    }

    /// The oldest first.
    fn ended_streams_of(&self, caller: u64) -> Vec<StreamKey> {
        let theirs = self.streams.range(StreamKey::all_of(caller));
        let ended = theirs.filter(|(_, stream)| stream.has_ended());
        ended.map(|(key, _)| *key).collect()
    }

    fn remove(&mut self, key: StreamKey) {
        if let Some(stream) = self.streams.remove(&key) {
            self.release(key.caller, stream.events.iter().map(|event| cost(&event.line)).sum());
        }
    }

    fn release(&mut self, caller: u64, bytes: usize) {
        let Some(theirs) = self.bytes_by_caller.get_mut(&caller) else { return };
        self.bytes -= bytes;
        *theirs -= bytes;
        if *theirs == 0 {
            self.bytes_by_caller.remove(&caller);
        }
    }
}
