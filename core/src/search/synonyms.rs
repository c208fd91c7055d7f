//! The table of everyday words and abbreviations, which `synonyms.txt` spells out.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::{is_stop_word, stem};

/// The most words that an entry has.
const LONGEST_PHRASE: usize = 3;

/// By the stems of what is typed, with spaces between.
static TABLE: LazyLock<HashMap<String, Synonyms>> =
    LazyLock::new(|| read_table(include_str!("synonyms.txt")));

/// What a word or a phrase may stand for. Each is itself a word or a phrase.
#[derive(Default)]
pub(super) struct Synonyms {
    /// Its group of words for the same thing, itself included.
    pub(super) equals: Vec<&'static str>,
    /// What else it may mean, the likeliest first.
    pub(super) meanings: Vec<&'static str>,
}

/// Words of a query that the table knows.
pub(super) struct KnownPhrase {
    /// Their places among the query's words.
    pub(super) places: Range<usize>,
    pub(super) synonyms: &'static Synonyms,
}

impl Synonyms {
    pub(super) fn all(&self) -> impl Iterator<Item = &'static str> {
        self.equals.iter().chain(&self.meanings).copied()
    }
}

fn read_table(text: &'static str) -> HashMap<String, Synonyms> {
    let entries = |list: &'static str| list.split(',').map(str::trim);
    let key = |entry: &str| entry.split(' ').map(stem).collect::<Vec<_>>().join(" ");
    let mut table = HashMap::<_, Synonyms>::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some((typed, meanings)) = line.split_once("=>") else {
            for entry in entries(line) {
                table.entry(key(entry)).or_default().equals = entries(line).collect();
            }
            continue;
        };
        for entry in entries(typed) {
            let known = &mut table.entry(key(entry)).or_default().meanings;
            for meaning in entries(meanings) {
                if meaning != entry && !known.contains(&meaning) {
                    known.push(meaning);
                }
            }
        }
    }
    table
}

/// Each word and phrase of `typed` that the table knows, in order. They may overlap.
pub(super) fn known_in(typed: &[String]) -> Vec<KnownPhrase> {
    let stems: Vec<_> = typed.iter().map(|word| stem(singular_abbreviation(word))).collect();
    let mut known = Vec::new();
    for start in 0..stems.len() {
        for end in (start + 1..=stems.len().min(start + LONGEST_PHRASE)).rev() {
            if let Some(synonyms) = TABLE.get(&stems[start..end].join(" ")) {
                known.push(KnownPhrase { places: start..end, synonyms });
            }
        }
    }
    known
}

/// The group that `word` is in as it is spelt, itself included.
pub(super) fn equals_of(word: &str) -> Option<&'static [&'static str]> {
    let equals = &TABLE.get(&*stem(word))?.equals;
    equals.contains(&word).then_some(equals)
}

/// The words of a synonym that an index has.
pub(super) fn words_of(synonym: &str) -> impl Iterator<Item = &str> {
    synonym.split(' ').filter(|word| !is_stop_word(word))
}

/// The stemmer leaves the `s` on a word that has no vowel, such as `prs`.
fn singular_abbreviation(word: &str) -> &str {
    match word.strip_suffix('s') {
        Some(singular) if !TABLE.contains_key(word) && TABLE.contains_key(singular) => {
            if singular.contains(['a', 'e', 'i', 'o', 'u']) { word } else { singular }
        }
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::search::words::words_in;

    fn meanings(query: &str) -> Vec<&'static str> {
        known_in(&words_in(query)).iter().flat_map(|known| known.synonyms.all()).collect()
    }

    #[test]
    fn every_entry_can_be_typed_and_no_word_is_in_two_groups() {
        let mut grouped = HashSet::new();
        let lines = include_str!("synonyms.txt").lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            for entry in line.replace("=>", ",").split(',').map(str::trim) {
                let words = words_in(entry);
                assert_eq!(words.join(" "), entry, "in `{line}`");
                assert!((1..=LONGEST_PHRASE).contains(&words.len()), "`{entry}` in `{line}`");
                assert!(line.contains("=>") || grouped.insert(entry.to_owned()), "{entry}");
            }
        }
    }

    #[test]
    fn any_form_of_a_word_or_phrase_is_known_and_a_meaning_goes_one_way() {
        assert!(meanings("my PRs").contains(&"pull request"));
        assert!(meanings("getting rid of it").contains(&"delete"));
        assert!(meanings("bugs").contains(&"issue") && !meanings("issues").contains(&"bug"));
        assert!(!meanings("news").contains(&"create"));
    }
}
