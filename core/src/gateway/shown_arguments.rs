//! A call's arguments, as the person who approves it sees them.

use serde_json::value::RawValue;

use crate::base::json::compact;
use crate::base::text::visible;

/// A longer message would be cut by the host, where we can't say so.
const SHOWN_CHARS: usize = 8000;
/// How much of each string is shown: the first of these with which everything fits.
const STRING_CHARS: [usize; 4] = [SHOWN_CHARS, 2000, 600, 200];

/// Every name and short value is in it, so that a long value can't hide another. `None` if they don't fit.
pub(super) fn show(arguments: &RawValue) -> Option<String> {
    let json = compact(arguments);
    let fits = |text: &String| text.chars().nth(SHOWN_CHARS).is_none();
    STRING_CHARS.into_iter().find_map(|most| {
        let text = with_strings_cut(&json, most).filter(fits)?;
        Some(visible(&text, SHOWN_CHARS)).filter(fits)
    })
}

/// The note of a cut stands outside the quotes, where no value can imitate it.
fn with_strings_cut(json: &str, most: usize) -> Option<String> {
    let (mut shown, mut rest) = (String::new(), json);
    while let Some((before, opened)) = rest.split_once('"') {
        let mut is_escaped = false;
        let end = opened.find(|character| {
            let is_end = character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            is_end
        })?;
        let text = &opened[..end];
        rest = &opened[end + 1..];
        let is_name = rest.starts_with(':');
        match text.char_indices().nth(most).filter(|_| !is_name) {
            None => shown.extend([before, "\"", text, "\""]),
            Some((at, _)) => {
                let head = text[..at].trim_end_matches('\\');
                let more = text[head.len()..].chars().count().to_string();
                shown.extend([
                    before,
                    "\"",
                    head,
                    "…\" (",
                    &more,
                    " more characters are not shown)",
                ]);
            }
        }
    }
    Some(shown + rest)
}
