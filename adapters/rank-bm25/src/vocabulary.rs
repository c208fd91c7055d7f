//! Numbers for words, so that each distinct word is stemmed once.
//!
//! A text is known by a 64-bit hash, since keeping the texts would take several times the memory.
//! With 100,000 words, two share one in about one index of a billion.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use pegboard_core::search::{is_stop_word, stem};

#[derive(Default)]
pub(crate) struct Vocabulary {
    hasher: RandomState,
    words: HashMap<u64, Word>,
    /// Each stem with the id of a word that has it.
    stems: Vec<(u64, u32)>,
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
        let hash = self.hasher.hash_one(text);
        if let Some(word) = self.words.get(&hash) {
            return *word;
        }
        let word = Word { id: self.len() as u32, is_stop: is_stop_word(text) };
        self.words.insert(hash, word);
        if !word.is_stop {
            self.stems.push((self.hasher.hash_one(&*stem(text)), word.id));
        }
        word
    }

    /// Call this after the last [`add`](Self::add), and before [`matching`](Self::matching).
    pub(crate) fn finish(&mut self) {
        self.stems.sort_unstable();
        self.stems.shrink_to_fit();
    }

    /// The ids of the words that a query term matches.
    pub(crate) fn matching(&self, text: &str, is_stem: bool) -> Vec<u32> {
        let hash = self.hasher.hash_one(text);
        if !is_stem {
            return self.words.get(&hash).map(|word| word.id).into_iter().collect();
        }
        let first = self.stems.partition_point(|(stem, _)| *stem < hash);
        let same = self.stems[first..].iter().take_while(|(stem, _)| *stem == hash);
        same.map(|(_, id)| *id).collect()
    }
}
