//! Numbers for words, so that each distinct word is stemmed once.
//!
//! A text is known by a 64-bit hash, since keeping the texts would take several times the memory.
//! With 100,000 words, two share one in about one index of a billion.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::{FixedState, RandomState};
use pegboard_core::search::{is_stop_word, stem};

/// The hash of a text, and the id of a word.
pub(crate) type Entry = (u64, u32);

pub(crate) struct Vocabulary {
    /// Of the hashes. It is random, so that no server can choose words that collide with another's.
    pub(crate) seed: u64,
    /// Sorted.
    pub(crate) words: Vec<Entry>,
    /// Each stem with the id of a word that has it, sorted.
    pub(crate) stems: Vec<Entry>,
}

impl Vocabulary {
    /// The ids of the words that a query term matches.
    pub(crate) fn matching(&self, text: &str, is_stem: bool) -> Vec<u32> {
        let wanted = hash(self.seed, text);
        let entries = if is_stem { &self.stems } else { &self.words };
        let first = entries.partition_point(|(hash, _)| *hash < wanted);
        let same = entries[first..].iter().take_while(|(hash, _)| *hash == wanted);
        same.map(|(_, id)| *id).collect()
    }
}

pub(crate) struct VocabularyBuilder {
    seed: u64,
    words: HashMap<u64, Word>,
    stems: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub(crate) struct Word {
    /// Counts up from 0.
    pub(crate) id: u32,
    pub(crate) is_stop: bool,
}

impl VocabularyBuilder {
    pub(crate) fn new() -> Self {
        let seed = RandomState::default().hash_one(0_u8);
        Self { seed, words: HashMap::default(), stems: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn add(&mut self, text: &str) -> Word {
        let key = hash(self.seed, text);
        if let Some(word) = self.words.get(&key) {
            return *word;
        }
        let word = Word { id: self.len() as u32, is_stop: is_stop_word(text) };
        self.words.insert(key, word);
        if !word.is_stop {
            self.stems.push((hash(self.seed, &stem(text)), word.id));
        }
        word
    }

    pub(crate) fn finish(self) -> Vocabulary {
        let Self { seed, words, mut stems } = self;
        let mut words: Vec<_> = words.into_iter().map(|(hash, word)| (hash, word.id)).collect();
        words.sort_unstable();
        stems.sort_unstable();
        stems.shrink_to_fit();
        Vocabulary { seed, words, stems }
    }
}

/// The same in every run of one build.
fn hash(seed: u64, text: &str) -> u64 {
    FixedState::with_seed(seed).hash_one(text)
}
