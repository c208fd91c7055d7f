//! Numbers for words, so that each distinct word is stemmed once.

use foldhash::HashMap;
use pegboard_core::search::{is_stop_word, stem};

#[derive(Default)]
pub(crate) struct Vocabulary {
    words: HashMap<Box<str>, Word>,
    by_stem: HashMap<Box<str>, Vec<u32>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Word {
    /// Counts up from 0.
    pub(crate) id: u32,
    pub(crate) is_stop: bool,
}

impl Vocabulary {
    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn add(&mut self, text: &str) -> Word {
        if let Some(word) = self.words.get(text) {
            return *word;
        }
        let word = Word { id: self.len() as u32, is_stop: is_stop_word(text) };
        self.words.insert(text.into(), word);
        if !word.is_stop {
            self.by_stem.entry(stem(text).into()).or_default().push(word.id);
        }
        word
    }

    /// The ids of the words that a query term matches.
    pub(crate) fn matching(&self, text: &str, is_stem: bool) -> &[u32] {
        let ids = if is_stem {
            self.by_stem.get(text).map(Vec::as_slice)
        } else {
            self.words.get(text).map(|word| std::slice::from_ref(&word.id))
        };
        ids.unwrap_or_default()
    }
}
