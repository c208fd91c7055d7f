//! Half a surrogate pair, as JavaScript leaves when it cuts an emoji. JSON's grammar allows one, but
//! some parsers refuse the whole message for it.

use serde_json::value::RawValue;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

/// `json` with U+FFFD for each lone surrogate, in names and values alike. `None` if it has none.
pub(crate) fn replace_lone(json: &RawValue) -> Option<Box<RawValue>> {
    let text = json.get();
    // Much quicker than visiting each escape, and nearly always enough.
    if !text.contains(r"\ud") && !text.contains(r"\uD") {
        return None;
    }
    let mut replaced = String::new();
    let mut copied = 0;
    let mut next = 0;
    while let Some(distance) = text.get(next..).and_then(|rest| rest.find('\\')) {
        let at = next + distance;
        match (code_unit(text, at), code_unit(text, at + ESCAPE_LENGTH)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => next = at + 2 * ESCAPE_LENGTH,
            (Some(0xD800..=0xDFFF), _) => {
                replaced.push_str(&text[copied..at]);
                replaced.push_str(r"\ufffd");
                next = at + ESCAPE_LENGTH;
                copied = next;
            }
            // What is escaped may be another backslash.
            _ => next = at + 2,
        }
    }
    if replaced.is_empty() {
        return None;
    }
    RawValue::from_string(replaced + &text[copied..]).ok()
}

/// The value of the `\u` escape that starts at `at`, if one does.
fn code_unit(text: &str, at: usize) -> Option<u16> {
    let digits = text.get(at..at + ESCAPE_LENGTH)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn only_a_half_without_its_partner_is_replaced() {
        assert!(replace_lone(&raw(r#"["\ud83d\uDE00","\\ud83d","\ud7ff"]"#)).is_none());
        let cut = raw(r#"{"\uDE00é":"\\\ud83d\ud83d\ude00\ud83d"}"#);
        assert_eq!(
            replace_lone(&cut).unwrap().get(),
            r#"{"\ufffdé":"\\\ufffd\ud83d\ude00\ufffd"}"#
        );
    }
}
