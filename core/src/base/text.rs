//! Showing text that someone else wrote.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

/// Whether a terminal would act on `character` instead of showing it.
///
/// These are the control characters other than newline and tab, and the overrides that reorder
/// the text around them.
pub fn is_unprintable(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that a terminal would act on. CRLF becomes a plain newline.
///
/// ```
/// assert_eq!(pegboard_core::text::printable("\x1b[2Jhi"), r"\u{1b}[2Jhi");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// Makes `text` [`printable`] and one line, and cuts it after `max_chars` characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    // Most are names.
    if text.len() <= max_chars && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_owned();
    }
    let mut words =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = words.by_ref().take(max_chars).collect();
    if words.next().is_some() {
        line.push('…');
    }
    printable(&line).into_owned()
}

/// For text that a person approves: it is one line, nothing in it is invisible, and a cut is announced.
pub fn visible(text: &str, max_chars: usize) -> String {
    let mut shown = String::new();
    for character in text.chars().take(max_chars) {
        if is_invisible(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    match text.chars().skip(max_chars).count() {
        0 => shown,
        more => format!("{shown}… ({more} more characters are not shown)"),
    }
}

fn is_invisible(character: char) -> bool {
    use unicode_general_category::GeneralCategory::*;
    match unicode_general_category::get_general_category(character) {
        Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | Unassigned => true,
        SpaceSeparator => character != ' ',
        // Variation selectors, fillers and the blank Braille pattern count as marks, letters and symbols.
        _ => matches!(
            character,
            '\u{34f}'
                | '\u{115f}'..='\u{1160}'
                | '\u{17b4}'..='\u{17b5}'
                | '\u{180b}'..='\u{180f}'
                | '\u{2800}'
                | '\u{3164}'
                | '\u{fe00}'..='\u{fe0f}'
                | '\u{ffa0}'
                | '\u{e0100}'..='\u{e01ef}'
        ),
    }
}

/// The SHA-256 of `parts`, in hex. Lengths are hashed too, so no two lists run together.
pub(crate) fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex(&hasher.finalize())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    // Each request's token is digested, and `format!` would cost more than the hash does.
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut hex = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        hex.push(char::from(DIGITS[usize::from(byte >> 4)]));
        hex.push(char::from(DIGITS[usize::from(byte & 0xf)]));
    }
    hex
}

/// How stored records write a duration.
pub(crate) fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

/// How stored records write a time.
pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn from_unix_millis(millis: u64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis))
}

/// `text` in `max_chars` at most, ending in `…` if it was cut.
pub(crate) fn shortened(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Joins as many of `entries` as fit in `max_bytes`, and says how many more there are.
pub(crate) fn as_many_as_fit(
    entries: impl ExactSizeIterator<Item = String>,
    max_bytes: usize,
) -> String {
    let total = entries.len();
    let mut shown = Vec::new();
    let mut bytes = 0;
    for entry in entries {
        bytes += entry.len() + ", ".len();
        if bytes > max_bytes {
            break;
        }
        shown.push(entry);
    }
    if shown.len() < total {
        shown.push(format!("and {} more", total - shown.len()));
    }
    shown.join(", ")
}

/// Where `part` lies in `whole`, if it was borrowed from there.
pub(crate) fn range_in(whole: &str, part: &str) -> Option<std::ops::Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    let end = start + part.len();
    (end <= whole.len()).then_some(start..end)
}

/// Like `String::from_utf8_lossy`, without a copy of text that is valid.
pub(crate) fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_become_text() {
        assert_eq!(printable("a\r\nb\tc\rd\u{9b}\u{202e}"), "a\nb\tc\\rd\\u{9b}\\u{202e}");
        assert_eq!(one_line("  two\n lines\x07 ", 80), "two lines\\u{7}");
        assert_eq!(one_line("héllo world", 5), "héllo…");
    }

    #[test]
    fn nothing_hides_in_visible_text() {
        for hidden in ['\u{200b}', '\u{e0041}', '\u{fe01}', '\u{e0100}', '\u{3164}', '\u{a0}'] {
            assert_eq!(
                visible(&format!("é {hidden}"), 9),
                format!("é {}", hidden.escape_unicode())
            );
        }
    }
}
