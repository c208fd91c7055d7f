//! Finding out whose a message is, when it is too large to keep.

use super::Message;

/// A frame's own members are far shorter than this.
const MAX_KEPT_BYTES: usize = 4096;
/// A longer line is taken to have no end.
const MAX_LINE_BYTES: usize = 1 << 30;

/// A line of JSON with everything below a frame's own members left out, such as
/// `{"result":{},"jsonrpc":"2.0","id":7}`. It takes the line in pieces, since the id may come last.
#[derive(Default)]
pub(crate) struct Outline {
    kept: Vec<u8>,
    seen: usize,
    /// 1 among a frame's own members. A batch's brackets don't count.
    depth: usize,
    is_in_string: bool,
    is_after_backslash: bool,
}

impl Outline {
    pub(crate) fn add(&mut self, piece: &[u8]) {
        self.seen = self.seen.saturating_add(piece.len());
        for &byte in piece {
            let depth_before = self.depth;
            self.step(byte);
            if depth_before <= 1 || self.depth <= 1 {
                if self.kept.len() > MAX_KEPT_BYTES {
                    return;
                }
                self.kept.push(byte);
            }
        }
    }

    fn step(&mut self, byte: u8) {
        if self.is_after_backslash {
            self.is_after_backslash = false;
            return;
        }
        match byte {
            b'"' => self.is_in_string = !self.is_in_string,
            b'\\' if self.is_in_string => self.is_after_backslash = true,
            _ if self.is_in_string => {}
            b'[' | b']' if self.depth == 0 => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    /// Whether the rest of the line isn't worth reading.
    pub(crate) fn is_hopeless(&self) -> bool {
        self.kept.len() > MAX_KEPT_BYTES || self.seen > MAX_LINE_BYTES
    }

    /// The line's messages, with empty payloads. The line may be the `data` of an event.
    pub(crate) fn messages(&self) -> Vec<Message> {
        if self.is_hopeless() {
            return Vec::new();
        }
        let json = self.kept.strip_prefix(b"data:").unwrap_or(&self.kept);
        Message::parse(&String::from_utf8_lossy(json))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn outline_of(line: &str, piece_size: usize) -> Outline {
        let mut outline = Outline::default();
        for piece in line.as_bytes().chunks(piece_size) {
            outline.add(piece);
        }
        outline
    }

    #[test]
    fn a_long_line_that_is_no_frame_is_hopeless() {
        assert!(outline_of(&"x".repeat(5000), 100).is_hopeless());
        let frame = json!({ "id": 1, "result": { "text": "x".repeat(5000) } });
        assert!(!outline_of(&frame.to_string(), 100).is_hopeless());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_payload_hides_the_id(
            text in r#"(["\\{}\[\]é]|"id":9){0,20}"#,
            piece_size in 1..40_usize,
            is_batch: bool,
        ) {
            let result = json!({ "id": 8, "content": [{ "text": text }] });
            let frame = format!(r#"{{"result":{result},"jsonrpc":"2.0","id":7}}"#);
            let line = if is_batch { format!("[{frame}]") } else { frame };
            let messages = outline_of(&line, piece_size).messages();
            let lines: Vec<_> = messages.iter().map(Message::to_line).collect();
            prop_assert_eq!(lines, [r#"{"jsonrpc":"2.0","id":7,"result":{}}"#]);
        }
    }
}
