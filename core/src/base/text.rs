//! Showing text that someone else wrote.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::SystemTime;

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
    use unicode_general_category::GeneralCategory::*;
    use unicode_general_category::get_general_category;
    let mut shown = String::new();
    for character in text.chars().take(max_chars) {
        match get_general_category(character) {
            Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | Unassigned => {
                shown.extend(character.escape_default())
            }
            _ => shown.push(character),
        }
    }
    match text.chars().skip(max_chars).count() {
        0 => shown,
        more => format!("{shown}… ({more} more characters are not shown)"),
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
    bytes.iter().fold(String::new(), |mut hex, byte| {
        write!(hex, "{byte:02x}").ok();
        hex
    })
}

/// How stored records write a time.
pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Up to three of `candidates` that `typed` may be a misspelling of, the likeliest first.
///
/// A candidate of the form `server/name` is also compared by its name alone.
pub(crate) fn near_misses<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Vec<String> {
    let typed = typed.to_lowercase();
    let typed_name = typed.split_once('/').map_or(typed.as_str(), |(_, name)| name);
    let slack = (typed_name.len() / 3).clamp(1, 4);
    let distance = |left: &str, right: &str| {
        // Checking lengths first keeps a huge name from costing its length squared.
        let comparable = left.len().abs_diff(right.len()) <= slack && left.len() <= 256;
        comparable.then(|| strsim::osa_distance(left, right)).filter(|edits| *edits <= slack)
    };
    let mut scored: Vec<(usize, String)> = candidates
        .into_iter()
        .filter_map(|candidate| {
            let whole = candidate.as_ref().to_lowercase();
            let name = whole.split_once('/').map_or(whole.as_str(), |(_, name)| name);
            let part_of_name = typed_name.len() >= 3 && name.contains(typed_name);
            let edits = distance(&typed, &whole)
                .or_else(|| distance(typed_name, name).map(|edits| edits + 1))
                .or(part_of_name.then_some(slack + 2))?;
            Some((edits, candidate.as_ref().to_owned()))
        })
        .collect();
    scored.sort_by_key(|(edits, _)| *edits);
    scored.into_iter().take(3).map(|(_, candidate)| candidate).collect()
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
    fn the_closest_name_is_suggested_first() {
        let names = ["files/read_files", "files/read_file", "chat/send"];
        assert_eq!(near_misses("files/raed_file", names), ["files/read_file", "files/read_files"]);
        assert_eq!(near_misses("Sned", names), ["chat/send"]);
        assert_eq!(near_misses("deploy", names), [""; 0]);
    }
}
