//! BERT's uncased WordPiece. rten's own differs from Hugging Face's on text outside ASCII.

use foldhash::{HashMap, HashMapExt};
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::char::decompose_canonical;

const UNKNOWN: i32 = 100;
const START: i32 = 101;
const END: i32 = 102;
const LONGEST_WORD: usize = 100;

pub(crate) struct Tokenizer {
    first_pieces: HashMap<Box<str>, i32>,
    later_pieces: HashMap<Box<str>, i32>,
}

impl Tokenizer {
    /// `vocabulary` has one piece a line. One that continues a word starts with `##`.
    pub(crate) fn new(vocabulary: &str) -> Self {
        let mut tokenizer =
            Self { first_pieces: HashMap::with_capacity(1 << 15), later_pieces: HashMap::new() };
        for (piece, id) in vocabulary.lines().zip(0..) {
            match piece.strip_prefix("##") {
                Some(piece) => tokenizer.later_pieces.insert(piece.into(), id),
                None => tokenizer.first_pieces.insert(piece.into(), id),
            };
        }
        tokenizer
    }

    /// At most `limit` ids. `[SEP]` and the like in the text are plain text.
    pub(crate) fn encode(&self, text: &str, limit: usize) -> Vec<i32> {
        let text = spaced(text);
        let pieces = text
            .split_whitespace()
            .flat_map(|word| self.pieces(word).unwrap_or_else(|| vec![UNKNOWN]));
        std::iter::once(START).chain(pieces.take(limit - 2)).chain([END]).collect()
    }

    /// Whether every word falls into scraps. The model puts all such texts near each other, and so
    /// near any tool with an odd name.
    pub(crate) fn is_noise(&self, text: &str) -> bool {
        let is_scraps = |word: &str| {
            self.pieces(word)
                .is_none_or(|pieces| pieces.len() > 1 && pieces.len() * 5 > word.len() * 2)
        };
        spaced(text)
            .split_whitespace()
            .filter(|word| word.contains(char::is_alphabetic))
            .all(is_scraps)
    }

    /// Takes the longest known piece each time.
    fn pieces(&self, mut word: &str) -> Option<Vec<i32>> {
        let mut ids = Vec::new();
        word.chars().nth(LONGEST_WORD).is_none().then_some(())?;
        while !word.is_empty() {
            let known = if ids.is_empty() { &self.first_pieces } else { &self.later_pieces };
            let mut ends = word.char_indices().rev().map(|(at, last)| at + last.len_utf8());
            let (id, end) = ends.find_map(|end| Some((*known.get(&word[..end])?, end)))?;
            ids.push(id);
            word = &word[end..];
        }
        Some(ids)
    }
}

/// Lowercase, with no accents or controls, and with spaces around whatever is a word by itself.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut push = |character: char| match get_general_category(character) {
        _ if matches!(character, '\t' | '\n' | '\r') => spaced.push(' '),
        Category::Control | Category::Format | Category::PrivateUse | Category::NonspacingMark => {}
        _ if character == char::REPLACEMENT_CHARACTER => {}
        category
            if character.is_ascii_punctuation()
                || category.abbreviation().starts_with('P')
                || is_han(character) =>
        {
            spaced.extend([' ', character, ' ']);
        }
        _ => spaced.extend(character.to_lowercase()),
    };
    text.chars().for_each(|character| decompose_canonical(character, &mut push));
    spaced
}

fn is_han(character: char) -> bool {
    matches!(u32::from(character),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2a6df
        | 0x2a700..=0x2b81f | 0x2b920..=0x2ceaf | 0x2f800..=0x2fa1f)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_cleaned_split_and_cut_into_the_longest_pieces() {
        let tokenizer = Tokenizer::new("cafe\ncaf\n##s\n##e\n_\n天");
        assert_eq!(
            tokenizer.encode("CA\u{200b}FÉS_天天\tcafex", 128),
            [START, 0, 2, 4, 5, 5, UNKNOWN, END]
        );
        assert_eq!(tokenizer.encode("cafes cafes", 5), [START, 0, 2, 0, END]);
        assert!(tokenizer.is_noise("cafeses, xyz") && !tokenizer.is_noise("cafes xyz"));
    }

    #[test]
    #[ignore = "needs the model, and the ids that .ci/full gets from Hugging Face's tokenizer"]
    fn model_tokens_agree_with_hugging_face() {
        let read = |variable| std::fs::read_to_string(std::env::var(variable).unwrap()).unwrap();
        let tokenizer = Tokenizer::new(&read("MODEL_VOCABULARY"));
        let expected: Vec<(String, Vec<i32>)> =
            serde_json::from_str(&read("REFERENCE_TOKENS")).unwrap();
        let differing: Vec<_> =
            expected.iter().filter(|(text, ids)| tokenizer.encode(text, 128) != *ids).collect();
        assert!(
            !expected.is_empty() && differing.is_empty(),
            "{} differ, such as {:?}",
            differing.len(),
            differing.first()
        );
    }
}
