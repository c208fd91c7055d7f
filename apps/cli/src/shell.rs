//! Command lines that we print for pasting.
//!
//! We can't know which shell one will be pasted into, so each is written to mean the same in bash,
//! zsh, fish, elvish and PowerShell. They agree on single quotes, but not on any way to escape.

use std::fmt::Write;

use pegboard::text::visible;
use serde_json::Value;

/// PowerShell takes each of these for a `'`.
const CURLY_QUOTES: [char; 4] = ['‘', '’', '‚', '‛'];

/// `words`, each of them [`quoted`].
pub(crate) fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// `word` as one argument. What the shells have no common way to write becomes `�`, so such a word
/// arrives wrong, and never runs anything. Where that matters, ask [`fits_in_quotes`] first.
pub(crate) fn quoted(word: &str) -> String {
    let starts_plainly = word.starts_with(|first| is_plain(first) && !matches!(first, '=' | '@'));
    if starts_plainly && word.chars().all(is_plain) {
        return word.to_owned();
    }
    if !starts_plainly || !word.contains(is_quote) {
        return single_quoted(word);
    }

    // PowerShell joins quoted pieces into one argument only if that starts with a bare character.
    let (first, rest) = word.split_at(1);
    let mut line = first.to_owned();
    for piece in rest.split_inclusive(is_quote) {
        let text = piece.trim_end_matches(is_quote);
        if !text.is_empty() {
            line += &single_quoted(text);
        }
        if text.len() < piece.len() {
            write!(line, "\"{}\"", &piece[text.len()..]).ok();
        }
    }
    line
}

/// Whether one pair of single quotes carries `word` unchanged through every shell.
pub(crate) fn fits_in_quotes(word: &str) -> bool {
    quotable(word) == word
}

/// `value` as JSON that [`fits_in_quotes`], by way of JSON's own escapes.
pub(crate) fn quotable_json(value: &Value) -> String {
    let mut json = String::new();
    for character in value.to_string().replace(r"\\", r"\u005c").chars() {
        if is_quote(character) || is_invisible(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                write!(json, "\\u{unit:04x}").ok();
            }
        } else {
            json.push(character);
        }
    }
    json
}

fn single_quoted(text: &str) -> String {
    format!("'{}'", quotable(text))
}

fn quotable(text: &str) -> String {
    let mut kept = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        // Between single quotes fish reads `\\` and `\'` as escapes. It doesn't run on Windows,
        // where a path may start with two backslashes.
        let is_escape =
            cfg!(unix) && character == '\\' && matches!(characters.peek(), None | Some('\\'));
        if is_escape || is_quote(character) || is_invisible(character) {
            kept.push(char::REPLACEMENT_CHARACTER);
        } else {
            kept.push(character);
        }
    }
    kept
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-./=:@+".contains(character)
}

fn is_quote(character: char) -> bool {
    character == '\'' || CURLY_QUOTES.contains(&character)
}

/// A terminal would act on it, or it could be lost in copying.
fn is_invisible(character: char) -> bool {
    !visible(character.encode_utf8(&mut [0; 4]), 1).starts_with(character)
}
