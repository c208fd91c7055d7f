//! From a line of a log to the few facts that are asked about.

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::time::{self, Millis};

/// How a log's lines are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// The common or combined access log of nginx, Apache and NaviServer.
    Combined,
    /// One JSON object a line.
    Json,
    /// Text with a timestamp at the start of each line.
    Text,
}

/// How much a line matters. The graver compares greater.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "with a description each, the schema would be a list of alternatives"
)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub(crate) fn named(word: &str) -> Option<Self> {
        Some(match &*word.to_ascii_lowercase() {
            "trace" | "debug" => Self::Debug,
            "info" | "information" | "notice" => Self::Info,
            "warn" | "warning" => Self::Warn,
            "err" | "error" | "crit" | "critical" | "alert" | "emerg" | "emergency" | "fatal"
            | "severe" | "panic" | "panicked" => Self::Error,
            _ => return None,
        })
    }

    /// The first level that is named near the start of `text`.
    pub(crate) fn in_text(text: &str) -> Option<Self> {
        text[..text.floor_char_boundary(120)]
            .split(|next: char| !next.is_ascii_alphabetic())
            .find_map(Self::named)
    }

    fn of_status(status: &str) -> Self {
        match status.as_bytes() {
            [b'5', _, _] => Self::Error,
            [b'4', _, _] => Self::Warn,
            _ => Self::Info,
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Entry<'a> {
    pub(crate) time: Millis,
    pub(crate) level: Option<Level>,
    pub(crate) request_id: Option<Cow<'a, str>>,
    /// An HTTP status, or a call's outcome. A line that has one is a request.
    pub(crate) status: Option<Cow<'a, str>>,
    /// A path without its query, or a tool.
    pub(crate) target: Option<Cow<'a, str>>,
    pub(crate) peer: Option<Cow<'a, str>>,
    pub(crate) principal: Option<Cow<'a, str>>,
    pub(crate) duration_ms: Option<f64>,
}

pub(crate) struct Parser {
    format: Format,
    now: Millis,
    /// A busy access log has the same stamp on many lines in a row.
    last_stamp: (String, Option<Millis>),
}

impl Parser {
    pub(crate) fn new(format: Format, now: Millis) -> Self {
        Self { format, now, last_stamp: Default::default() }
    }

    /// `None` if it is malformed.
    pub(crate) fn parse<'a>(&mut self, line: &'a str) -> Option<Entry<'a>> {
        match self.format {
            Format::Combined => self.access(line),
            Format::Json => self.json(line),
            Format::Text => Some(Entry {
                time: time::leading(line, self.now)?,
                level: Level::in_text(line),
                request_id: request_id_in(line),
                ..Entry::default()
            }),
        }
    }

    fn access<'a>(&mut self, line: &'a str) -> Option<Entry<'a>> {
        let (head, rest) = line.split_at(memchr::memchr(b'"', line.as_bytes())?);
        let (who, stamp) = head.trim_end().strip_suffix(']')?.rsplit_once('[')?;
        if self.last_stamp.0 != stamp {
            self.last_stamp = (stamp.to_owned(), time::leading(stamp, self.now));
        }
        let (request, rest) = quoted(rest)?;
        let (status, mut rest) = rest.trim_start().split_once(' ')?;
        if status.len() != 3 || !status.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        // What follows the size, the referrer and the agent is the operator's own.
        rest = rest.split_once(' ').map_or("", |(_, after)| after);
        for _ in 0..2 {
            rest = quoted(rest.trim_start()).map_or(rest, |(_, after)| after);
        }
        let seconds = |word: &str| {
            if !word.contains('.') {
                return None;
            }
            word.trim_start_matches("rt=").trim_start_matches("request_time=").parse::<f64>().ok()
        };
        Some(Entry {
            time: self.last_stamp.1?,
            level: Some(Level::of_status(status)),
            request_id: request_id_in(rest),
            status: Some(status.into()),
            target: Some(path_in(request).into()),
            peer: peer_in(who).map(Into::into),
            principal: None,
            duration_ms: rest.split(' ').find_map(seconds).map(|seconds| seconds * 1e3),
        })
    }

    fn json(&self, line: &str) -> Option<Entry<'static>> {
        let object: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
        let text = |keys: &[&str]| {
            let nested = |key: &str| {
                key.split_once('.').and_then(|(outer, inner)| object.get(outer)?.get(inner))
            };
            keys.iter().find_map(|key| match object.get(*key).or_else(|| nested(key))? {
                Value::String(text) => Some(text.clone()),
                value => value.as_number().map(ToString::to_string),
            })
        };
        let number = |keys: &[&str]| text(keys)?.parse::<f64>().ok();
        let stamp = text(&[
            "time",
            "timestamp",
            "ts",
            "@timestamp",
            "time_iso8601",
            "time_local",
            "asctime",
            "date",
            "@t",
            "StartUTC",
        ])?;
        let status = text(&[
            "outcome",
            "status",
            "status_code",
            "statusCode",
            "res.statusCode",
            "DownstreamStatus",
        ]);
        // pino and bunyan count up from 10, and syslog counts down from 7.
        let numbered = |level: f64| {
            [
                (50.0, Level::Error),
                (40.0, Level::Warn),
                (30.0, Level::Info),
                (7.0, Level::Debug),
                (5.0, Level::Info),
                (4.0, Level::Warn),
                (0.0, Level::Error),
            ]
            .into_iter()
            .find(|(least, _)| level >= *least)
            .map_or(Level::Debug, |(_, level)| level)
        };
        let level = text(&["level", "severity", "lvl", "levelname", "log.level", "@l"])
            .and_then(|level| Level::named(&level).or_else(|| level.parse().ok().map(numbered)));
        let tool = text(&["tool"]).map(|tool| match text(&["server"]) {
            Some(server) if !server.is_empty() => format!("{server}/{tool}"),
            _ => tool,
        });
        Some(Entry {
            time: match stamp.parse() {
                Ok(number) => time::from_number(number)?,
                Err(_) => time::leading(&stamp, self.now)?,
            },
            level: level.or(status.as_deref().map(Level::of_status)),
            request_id: text(&["requestId", "request_id", "reqId", "req_id"]).map(Into::into),
            status: status.map(Into::into),
            target: tool
                .or_else(|| {
                    text(&[
                        "path",
                        "uri",
                        "request_uri",
                        "url",
                        "request",
                        "req.url",
                        "request.uri",
                        "RequestPath",
                    ])
                    .map(|request| path_in(&request).to_owned())
                })
                .map(Into::into),
            peer: text(&[
                "peer",
                "remote_addr",
                "remoteAddr",
                "remote_ip",
                "client_ip",
                "clientIp",
                "ip",
                "req.remoteAddress",
                "request.remote_ip",
                "ClientHost",
            ])
            .map(|peer| peer.parse().map_or(peer, |socket: SocketAddr| socket.ip().to_string()))
            .map(Into::into),
            principal: text(&["principal"]).map(Into::into),
            duration_ms: number(&["durationMs", "duration_ms", "responseTime"])
                .or_else(|| Some(number(&["request_time"])? * 1e3)),
        })
    }
}

/// Apache's `vhost_combined` puts `host:port` first.
fn peer_in(who: &str) -> Option<&str> {
    let mut words = who.split(' ');
    let first = words.next()?;
    let is_virtual_host =
        first.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match words.next() {
        Some(second) if is_virtual_host && !second.starts_with('-') => Some(second),
        _ => Some(first),
    }
}

/// What is in the quotes that `text` starts with, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let is_escaped =
        |at: &usize| inside[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(b'"', inside.as_bytes())
        .find(|at| !is_escaped(at))
        .map(|end| (&inside[..end], &inside[end + 1..]))
}

/// Of `GET /a?b HTTP/1.1`, or of `/a?b`.
fn path_in(request: &str) -> &str {
    let target = request.split(' ').nth(1).unwrap_or(request);
    target.split(['?', '#', ';']).next().unwrap_or_default()
}

fn request_id_in(text: &str) -> Option<Cow<'_, str>> {
    if text.is_empty() {
        return None;
    }
    let rest = ["request_id", "requestId", "request-id"]
        .iter()
        .find_map(|key| Some(text.split_once(key)?.1))?;
    let id = rest
        .strip_prefix(['=', ':'])?
        .trim_start_matches([' ', '"'])
        .split([' ', '"', ',', ']', ')'])
        .next();
    id.filter(|id| !id.is_empty()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(format: Format, line: &str) -> Option<String> {
        let entry = Parser::new(format, 0).parse(line)?;
        let [status, target, peer, id] = [entry.status, entry.target, entry.peer, entry.request_id]
            .map(|text| text.unwrap_or("-".into()));
        Some(format!("{:?} {status} {target} {peer} {id} {:?}", entry.level?, entry.duration_ms))
    }

    #[test]
    fn each_servers_lines_give_their_facts() {
        for (format, line, expected) in [
            (
                Format::Combined,
                r#"2001:db8::1 - bob [25/Dec/2026:12:00:00 +0000] "GET /a?x=1 HTTP/1.0" 404 -"#,
                "Warn 404 /a 2001:db8::1 - None",
            ),
            (
                Format::Combined,
                r#"::1 - - [25/Dec/2026:12:00:00 +0000] "GET /\"a HTTP/1.1" 200 5 "-" "agent 9.5 \"x\\" 0.250"#,
                r#"Info 200 /\"a ::1 - Some(250.0)"#,
            ),
            (
                Format::Combined,
                r#"10.0.0.1 -conn:1- - [25/Dec/2026:12:00:00 +0100] "" 500 0 "" "" rt=1.5 request_id=r1"#,
                "Error 500  10.0.0.1 r1 Some(1500.0)",
            ),
            (
                Format::Json,
                r#"{"ts":1798200000.5,"level":50,"status":"502","request":"GET /b?c HTTP/2","request_time":"0.002"}"#,
                "Error 502 /b - - Some(2.0)",
            ),
            (
                Format::Combined,
                r#"example.com:443 10.0.0.1 - - [25/Dec/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5"#,
                "Info 200 / 10.0.0.1 - None",
            ),
            (
                Format::Json,
                r#"{"time":1798200000000,"level":3,"ip":"10.0.0.1:5","req":{"url":"/a"},"res":{"statusCode":200}}"#,
                "Error 200 /a 10.0.0.1 - None",
            ),
            (
                Format::Text,
                "2026/12/25 12:00:00 [crit] 7#7: request_id=abc, failed",
                "Error - - - abc None",
            ),
        ] {
            assert_eq!(facts(format, line).as_deref(), Some(expected));
            for end in (0..line.len()).filter(|end| *end < 15) {
                assert_eq!(
                    facts(format, &line[..end]),
                    None,
                    "a line that is cut short is malformed"
                );
            }
        }
    }
}
