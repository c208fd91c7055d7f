//! Fuzz targets for the parsers of logs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a target reports a finding by panicking")]

use std::io::Cursor;

use crate::backwards::{Backwards, LINE_BYTES, Line};
use crate::formats::{Format, Parser};
use crate::redact::{Redactor, without_colour};
use crate::time::{self, Millis};

const NOW: Millis = 1_800_000_000_000;

/// A line is read the same whatever came before it.
pub fn log_lines(text: &str) {
    for format in [Format::Combined, Format::Json, Format::Text] {
        let mut parser = Parser::new(format, NOW);
        for line in text.lines() {
            let alone = Parser::new(format, NOW).parse(line);
            // They are compared as text, since a duration may be NaN.
            assert_eq!(format!("{:?}", parser.parse(line)), format!("{alone:?}"));
        }
    }
}

/// A time that is read is shown as that time.
pub fn log_time(text: &str) {
    if let Some(read) = time::leading(text, NOW)
        && read >= 0
    {
        assert_eq!(time::leading(&time::show(read), NOW), Some(read));
    }
}

/// A credential or an address is hidden, whatever else is on its line.
pub fn redaction(text: &str) {
    let (before, after) = text.split_once('\n').unwrap_or((text, ""));
    let redactor = Redactor::default();
    for (written, secret) in [
        ("Authorization: Bearer Zq7Xw9Kv3", "Zq7Xw9Kv3"),
        ("password=Zq7Xw9Kv3", "Zq7Xw9Kv3"),
        (r#"{"api_key": "Zq7Xw9Kv3"}"#, "Zq7Xw9Kv3"),
        ("https://user:Zq7Xw9Kv3@example.com/", "Zq7Xw9Kv3"),
        ("from 203.0.113.79", "203.0.113.79"),
    ] {
        let line = format!("{before} {written} {after}");
        let clean = redactor.clean(&line, false);
        let is_in_the_input = without_colour(text).contains(secret);
        assert!(!clean.contains(secret) || is_in_the_input, "{line}\nbecame\n{clean}");
    }
}

/// Reading from the end gives the lines that reading from the start does.
pub fn backwards(text: &str) {
    // This makes lines that are too long, and files of several chunks.
    let text = text.replacen('~', &"~".repeat(LINE_BYTES / 2), 40);
    let mut reader = Backwards::new(Cursor::new(&text), text.len() as u64, u64::MAX);
    for (from_end, line) in text.rsplit('\n').enumerate() {
        let expected = match line.strip_suffix('\r').unwrap_or(line) {
            "" => continue,
            _ if from_end == 0 => Line::Unfinished,
            line if line.len() > LINE_BYTES => Line::Oversized,
            line => Line::Whole(line.as_bytes()),
        };
        assert_eq!(reader.next().unwrap(), Some(expected));
    }
    assert_eq!(reader.next().unwrap(), None);
}
