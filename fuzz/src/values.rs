//! Messages, cookies, patterns, timestamps and saved text.

use std::time::{Duration, SystemTime};

use http::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use jiff::fmt::temporal::Pieces;
use pegboard_config::read_text;
use pegboard_core::fuzz::text::is_timestamp;
use pegboard_core::wire::Message;
use serde_json::Value;

use crate::cookies::CookieJar;
use crate::portable_pattern::is_portable;

/// A message is written as one line, which is read as the same message.
pub(crate) fn message(text: &str) {
    let sent = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    for message in Message::parse(text) {
        let line = message.to_line();
        assert!(!line.contains(['\n', '\r']));
        let again: Vec<_> = Message::parse(&line).iter().map(Message::to_line).collect();
        assert_eq!(again, [line.as_str()]);

        let Some(sent) = &sent else { continue };
        let written: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(written["id"], sent["id"]);
        if message.method().is_some() {
            assert_eq!(
                (&written["method"], &written["params"]),
                (&sent["method"], &sent["params"])
            );
        } else if sent["error"].is_null() {
            assert_eq!(written["result"], sent["result"]);
        }
    }
}

/// Each line is a `Set-Cookie`. What is sent back is short, and never replaces the entry's own cookie.
pub(crate) fn cookies(text: &str) {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    // This makes cookies that fill the jar.
    let text = text.replacen('~', &"~".repeat(1500), 10);
    let lines = text.lines().filter_map(|line| HeaderValue::from_str(line).ok());
    let mut jar = CookieJar::default();
    jar.store(&lines.map(|line| (SET_COOKIE, line)).collect(), now);
    let mut headers = HeaderMap::from_iter([(COOKIE, HeaderValue::from_static("own=1"))]);
    jar.add_to(&mut headers, "/mcp", now);
    let sent = headers[COOKIE].to_str().unwrap();
    assert!(sent.len() <= 8192);
    assert!(sent.split("; ").filter(|pair| pair.starts_with("own=")).eq(["own=1"]));
}

/// A portable pattern is whole: it can be grouped, repeated and joined, and it opens nothing.
pub(crate) fn pattern(text: &str) {
    if is_portable(text) {
        assert!(is_portable(&format!("(?:{text})+|{text}")));
        assert!(!is_portable(&format!("{text})")) && !is_portable(&format!("{text}]")));
    }
}

/// jiff reads each timestamp that we take, and we take each that it writes.
pub(crate) fn timestamp(text: &str) {
    let read = Pieces::parse(text);
    // jiff stops at nanoseconds.
    if is_timestamp(text) && text.len() <= "2026-01-31T09:30:00.123456789Z".len() {
        assert!(read.is_ok());
    }
    if let Ok(time) = text.parse::<jiff::Timestamp>()
        && time.as_second() >= 0
    {
        assert!(is_timestamp(&time.to_string()));
    }
}

/// Text is read the same from UTF-8 and from UTF-16, and never past the limit.
pub(crate) fn saved_text(bytes: &[u8]) {
    const LIMIT: usize = 100;
    let Ok(text) = read_text(bytes, LIMIT) else { return };
    assert!(bytes.len() <= LIMIT && !text.contains('\0'));
    let marked = format!("\u{feff}{text}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [marked.as_bytes(), &utf16] {
        assert_eq!(read_text(saved, usize::MAX).unwrap(), text);
    }
}
