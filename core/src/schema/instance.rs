//! Decoding arguments for a validator.
//!
//! serde_json unescapes a string into a buffer and then copies it, so a file that is passed as an
//! argument would be in memory three times. Here such an argument is decoded a piece at a time.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::base::json::Object;

const PIECE_BYTES: usize = 1 << 20;
/// That of a surrogate pair, such as `\ud83d\ude00`.
const LONGEST_ESCAPE: usize = 12;

/// The same as `serde_json::from_str`.
pub(super) fn decode(arguments: &RawValue) -> serde_json::Result<Value> {
    if arguments.get().len() > PIECE_BYTES
        && let Some(members) = decode_members(arguments)
    {
        return Ok(Value::Object(members));
    }
    serde_json::from_str(arguments.get())
}

fn decode_members(arguments: &RawValue) -> Option<Map<String, Value>> {
    let mut members = Map::new();
    for (name, value) in Object::parse(arguments)?.members() {
        let value = match value.get().strip_prefix('"') {
            Some(quoted) => Value::String(unescape(quoted.strip_suffix('"')?, PIECE_BYTES)?),
            None => serde_json::from_str(value.get()).ok()?,
        };
        members.insert(name.to_owned(), value);
    }
    Some(members)
}

fn unescape(mut escaped: &str, piece_bytes: usize) -> Option<String> {
    let mut text = String::with_capacity(escaped.len());
    while !escaped.is_empty() {
        let end = (piece_bytes..escaped.len()).find(|at| is_between_characters(escaped, *at));
        let (piece, rest) = escaped.split_at(end.unwrap_or(escaped.len()));
        text += &serde_json::from_str::<String>(&format!("\"{piece}\"")).ok()?;
        escaped = rest;
    }
    Some(text)
}

fn is_between_characters(escaped: &str, at: usize) -> bool {
    let before = &escaped.as_bytes()[at.saturating_sub(LONGEST_ESCAPE)..at];
    escaped.is_char_boundary(at) && !before.contains(&b'\\')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::json::to_raw;
    use crate::testing::seeded;

    #[test]
    fn long_arguments_decode_as_short_ones_do() {
        let file = "a line of \"é\", and then some more\n".repeat(PIECE_BYTES / 10);
        let arguments = json!({ "file": file, "empty": "", "others": [1, { "a": "\n" }] });
        assert!(decode(&to_raw(&arguments)).unwrap() == arguments);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_piece_ends_inside_a_character(
            escaped in r#"([a-zé😀]{0,16}(\\n|\\\\|\\"|\\u00e9|\\ud83d\\ude00|\\ud83d)?){0,6}"#,
            piece_bytes in 1..30_usize,
        ) {
            let whole = serde_json::from_str::<String>(&format!("\"{escaped}\"")).ok();
            prop_assert_eq!(unescape(&escaped, piece_bytes), whole);
        }
    }
}
