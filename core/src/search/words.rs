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
    let (mut lowered, mut rest) = (String::new(), text);
    while let Some(start) =
        rest.bytes().position(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
    {
        rest = &rest[start..];
        // Nearly every run is one ASCII word, and this loop is most of the time that a search takes.
        let end = rest
            .bytes()
            .position(|byte| !byte.is_ascii_lowercase() && !byte.is_ascii_digit())
            .unwrap_or(rest.len());
        let goes_on = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        let length = end
            + rest.bytes().skip(end).position(|byte| !goes_on(byte)).unwrap_or(rest.len() - end);
        let run;
        (run, rest) = rest.split_at(length);
        if end == length {
            each(run);
            continue;
        }
        let mut give = |word: &str| {
            lowered.clear();
            if word.is_ascii() {
                lowered.push_str(word);
                lowered.make_ascii_lowercase();
            } else {
                lowered.extend(word.chars().flat_map(char::to_lowercase));
            }
            each(&lowered);
        };
        if run.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
            give(run);
        } else {
            unaccented(run)
                .split(|character: char| !character.is_alphanumeric())
                .for_each(|run| by_script(run, &mut give));
        }
    }
}

/// One spelling for text that looks the same, or that people type without its accents.
pub(super) fn unaccented(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    text.nfkd().filter(|mark| !('\u{300}'..='\u{36f}').contains(mark)).nfc().collect()
}

fn by_script(mut run: &str, give: &mut impl FnMut(&str)) {
    while let Some(first) = run.chars().next() {
        let end = run.find(|character| is_unspaced(character) != is_unspaced(first));
        let part;
        (part, run) = run.split_at(end.unwrap_or(run.len()));
        if is_unspaced(first) { pairs(part, give) } else { by_case(part, give) }
    }
}

fn by_case(word: &str, give: &mut impl FnMut(&str)) {
    let (mut start, mut parts) = (0, 1);
    for (before, (at, letter)) in word.chars().zip(word.char_indices().skip(1)) {
        let mut after = word[at + letter.len_utf8()..].chars();
        // The last capital of `HTTPServer` starts a word, but not that of `URLs`.
        let starts_a_word = match after.next() {
            Some('s') => after.next().is_some_and(char::is_lowercase),
            next => next.is_some_and(char::is_lowercase),
        };
        if letter.is_uppercase() && (before.is_lowercase() || starts_a_word) {
            give(&word[start..at]);
            (start, parts) = (at, parts + 1);
        }
    }
    give(&word[start..]);
    if parts == 2 {
        give(word);
    }
}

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

    fn all(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        words(text, |word| found.push(word.to_owned()));
        found
    }

    #[test]
    fn acronyms_plurals_digits_and_scripts_split_where_a_reader_would() {
        assert_eq!(all("listAPIKeys listURLsByID").join(" "), "list api keys list urls by id");
        assert_eq!(all("S3 utf8ToText OAUTH2").join(" "), "s3 utf8 to text oauth2");
        assert_eq!(all("Größe 读取PDF文件 天").join(" "), "große 读取 读 取 pdf 文件 文 件 天");
        assert_eq!(
            all("café cafe\u{301} ｃａｆｅ ガス 한국").join(" "),
            "cafe cafe cafe ガス 한국"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_words_that_have_stems(text in "[aAsS1_天気é İ]{0,12}|\\PC{0,12}") {
            prop_assert!(all(&text).iter().all(|word| !stem(word).is_empty()));
        }
    }
}
