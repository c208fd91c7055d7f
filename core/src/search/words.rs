//! Words as the field-aware rankers see them: finer than [`tokens`](super::tokens), and with stems.

use std::borrow::Cow;

use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// Calls `each` with every lowercase word of `text`.
///
/// Words end at a change of case, acronyms too. A word of two such parts is also given whole, so
/// that `github` finds `GitHub`. Accents are dropped. Scripts that have no spaces become overlapping
/// pairs of characters, and each Han character is also a word.
///
/// ```
/// let mut found = Vec::new();
/// pegboard_core::search::words("getHTTPStatus GitHub 天气", |word| found.push(word.to_owned()));
/// assert_eq!(found, ["get", "http", "status", "git", "hub", "github", "天气", "天", "气"]);
/// ```
pub fn words(text: &str, mut each: impl FnMut(&str)) {
    let mut buffer = String::new();
    let mut rest = text;
    while let Some(start) = rest.bytes().position(may_be_in_word) {
        rest = &rest[start..];
        // Nearly every run is one lowercase ASCII word, which needs no more work. That matters,
        // since this loop is most of the time that a search takes.
        let plain_length = prefix_length(rest.as_bytes(), |byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit()
        });
        let length = plain_length + prefix_length(&rest.as_bytes()[plain_length..], may_be_in_word);
        let run;
        (run, rest) = rest.split_at(length);
        if plain_length == length {
            each(run);
        } else {
            split_run(run, &mut |word| each(lowercase(word, &mut buffer)));
        }
    }
}

pub(super) fn words_in(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    words(text, |word| found.push(word.to_owned()));
    found
}

fn may_be_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// How many bytes at the start `accepts` holds for.
fn prefix_length(bytes: &[u8], accepts: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !accepts(byte)).unwrap_or(bytes.len())
}

/// Lowercases into `buffer`, so that a word needs no allocation of its own.
fn lowercase<'a>(word: &str, buffer: &'a mut String) -> &'a str {
    buffer.clear();
    if word.is_ascii() {
        buffer.push_str(word);
        buffer.make_ascii_lowercase();
    } else {
        buffer.extend(word.chars().flat_map(char::to_lowercase));
    }
    buffer
}

/// Gives the words of a run that has capitals, or characters beyond ASCII.
fn split_run(run: &str, give: &mut impl FnMut(&str)) {
    let is_capitalised_word = run.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    if is_capitalised_word {
        give(run);
        return;
    }
    for part in unaccented(run).split(|character: char| !character.is_alphanumeric()) {
        by_script(part, give);
    }
}

/// One spelling for text that looks the same, or that people type without its accents.
pub(super) fn unaccented(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    text.nfkd().filter(|mark| !('\u{300}'..='\u{36f}').contains(mark)).nfc().collect()
}

/// Splits where a script with spaces meets one without, and gives the words of each part.
fn by_script(mut run: &str, give: &mut impl FnMut(&str)) {
    while let Some(first) = run.chars().next() {
        let end = run.find(|character| is_unspaced(character) != is_unspaced(first));
        let part;
        (part, run) = run.split_at(end.unwrap_or(run.len()));
        if is_unspaced(first) { pairs(part, give) } else { by_case(part, give) }
    }
}

/// Splits camelCase. A word of exactly two parts is also given whole.
fn by_case(word: &str, give: &mut impl FnMut(&str)) {
    let mut start = 0;
    let mut parts = 1;
    for (before, (at, letter)) in word.chars().zip(word.char_indices().skip(1)) {
        let mut after = word[at + letter.len_utf8()..].chars();
        // The last capital of `HTTPServer` starts a word, but not that of `URLs`.
        let starts_a_word = match after.next() {
            Some('s') => after.next().is_some_and(char::is_lowercase),
            next => next.is_some_and(char::is_lowercase),
        };
        if letter.is_uppercase() && (before.is_lowercase() || starts_a_word) {
            give(&word[start..at]);
            start = at;
            parts += 1;
        }
    }
    give(&word[start..]);
    if parts == 2 {
        give(word);
    }
}

/// Gives each pair of neighbouring characters, and then each Han character alone.
fn pairs(text: &str, give: &mut impl FnMut(&str)) {
    let starts = || text.char_indices().map(|(at, _)| at);
    for (start, end) in starts().zip(starts().skip(2).chain([text.len()])) {
        give(&text[start..end]);
    }
    if starts().nth(1).is_some() {
        text.matches(is_han).for_each(give);
    }
}

pub(super) fn is_han(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Thai, kana, Han and Hangul.
fn is_unspaced(character: char) -> bool {
    is_han(character)
        || matches!(character, '\u{0e00}'..='\u{0e7f}' | '\u{3005}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
}

/// The English stem of a lowercase word: `issues` and `issue` both give `issu`.
pub fn stem(word: &str) -> Cow<'_, str> {
    let is_english = word.len() <= 40 && word.is_ascii();
    if is_english { Stemmer::new(Algorithm::English).stem(word) } else { Cow::Borrowed(word) }
}

/// Whether a lowercase word is only grammar. Words that tell tools apart, such as `all`, `off` and
/// `up`, are not.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    matches!(word,
        "a" | "about" | "also" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been"
        | "but" | "by" | "can" | "could" | "d" | "did" | "do" | "does" | "for" | "from" | "had"
        | "has" | "have" | "he" | "her" | "his" | "how" | "i" | "if" | "in" | "into" | "is" | "it"
        | "its" | "just" | "like" | "ll" | "m" | "me" | "my" | "need" | "of" | "on" | "or" | "our"
        | "please" | "re" | "s" | "she" | "should" | "so" | "some" | "t" | "that" | "the" | "their"
        | "them" | "then" | "there" | "these" | "they" | "this" | "those" | "to" | "us" | "ve"
        | "want" | "was" | "we" | "were" | "what" | "when" | "where" | "which" | "who" | "will"
        | "with" | "would" | "you" | "your")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn acronyms_plurals_digits_and_scripts_split_where_a_reader_would() {
        assert_eq!(words_in("listAPIKeys listURLsByID").join(" "), "list api keys list urls by id");
        assert_eq!(words_in("S3 utf8ToText OAUTH2").join(" "), "s3 utf8 to text oauth2");
        assert_eq!(
            words_in("Größe 读取PDF文件 天").join(" "),
            "große 读取 读 取 pdf 文件 文 件 天"
        );
        assert_eq!(
            words_in("café cafe\u{301} ｃａｆｅ ガス 한국").join(" "),
            "cafe cafe cafe ガス 한국"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_words_that_have_stems(text in "[aAsS1_天気é İ]{0,12}|\\PC{0,12}") {
            prop_assert!(words_in(&text).iter().all(|word| !stem(word).is_empty()));
        }
    }
}
