//! For each word, the documents that have it and how much it counts in each.

use pegboard_core::ports::Document;
use pegboard_core::search::{Field, tokens, words};

use crate::vocabulary::{Vocabulary, VocabularyBuilder};

const FIELDS: usize = Field::ALL.len();
/// How much a long field's words count for less.
const B: f32 = 0.6;

pub(crate) struct Postings {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) by_word: ByWord,
    /// How many words each document's name has.
    pub(crate) name_lengths: Vec<f32>,
}

/// All postings in one allocation, word after word. A session keeps them for hours.
pub(crate) struct ByWord {
    /// They stay as they are saved, so that a command decodes only those of its query's words.
    pub(crate) postings: Vec<u8>,
    /// How many postings come before each word's, and last how many there are.
    pub(crate) starts: Vec<u64>,
}

impl ByWord {
    pub(crate) fn of(&self, word: u32) -> impl Iterator<Item = Posting> {
        let (start, end) = (self.starts[word as usize], self.starts[word as usize + 1]);
        self.postings.as_chunks().0[start as usize..end as usize].iter().map(Posting::from_bytes)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub(crate) struct Posting {
    pub(crate) position: u32,
    /// Weighted by field, and by the field's length.
    pub(crate) count: f32,
    pub(crate) is_in_name: bool,
}

impl Posting {
    fn to_bytes(self) -> [u8; 9] {
        let [p0, p1, p2, p3] = self.position.to_le_bytes();
        let [c0, c1, c2, c3] = self.count.to_le_bytes();
        [p0, p1, p2, p3, c0, c1, c2, c3, self.is_in_name.into()]
    }

    fn from_bytes(&[p0, p1, p2, p3, c0, c1, c2, c3, is_in_name]: &[u8; 9]) -> Self {
        Self {
            position: u32::from_le_bytes([p0, p1, p2, p3]),
            count: f32::from_le_bytes([c0, c1, c2, c3]),
            is_in_name: is_in_name != 0,
        }
    }
}

impl Postings {
    pub(crate) fn new(documents: &[Document<'_>]) -> Self {
        let mut vocabulary = VocabularyBuilder::new();
        let mut occurrences = Vec::<(u32, Field)>::new();
        let mut lengths = vec![[0_u32; FIELDS]; documents.len()];
        for (document, lengths) in documents.iter().zip(&mut lengths) {
            document.fields(|field, text| {
                words(text, |word| {
                    let word = vocabulary.add(word);
                    if !word.is_stop || field == Field::Name {
                        occurrences.push((word.id, field));
                        lengths[field as usize] += 1;
                    }
                });
            });
        }
        let name_lengths =
            documents.iter().map(|document| tokens(document.name).count().max(1) as f32).collect();
        let by_word = weigh(&occurrences, &lengths, vocabulary.len());
        Self { vocabulary: vocabulary.finish(), by_word, name_lengths }
    }
}

/// `occurrences` are in document order, and `lengths` says how many each field of each has.
fn weigh(occurrences: &[(u32, Field)], lengths: &[[u32; FIELDS]], words: usize) -> ByWord {
    // Over the documents that have the field, so that it isn't penalised for being rare.
    let average: [f32; FIELDS] = std::array::from_fn(|field| {
        let present =
            lengths.iter().map(|lengths| f64::from(lengths[field])).filter(|length| *length > 0.0);
        (present.clone().sum::<f64>() / present.count().max(1) as f64) as f32
    });
    let weights: [f32; FIELDS] = std::array::from_fn(|field| Field::ALL[field].weight());
    let starts = starts_of_postings(occurrences, lengths, words);
    let mut postings = vec![Posting::default(); starts[words]];
    let mut ends = starts.clone();
    let mut occurrences = occurrences.iter();
    for (position, lengths) in (0..).zip(lengths) {
        let worth: [f32; FIELDS] = std::array::from_fn(|field| {
            weights[field] / (1.0 - B + B * lengths[field] as f32 / average[field])
        });
        for &(word, field) in occurrences.by_ref().take(lengths.iter().sum::<u32>() as usize) {
            let (word, count) = (word as usize, worth[field as usize]);
            let end = ends[word];
            if end > starts[word] && postings[end - 1].position == position {
                postings[end - 1].count += count;
            } else {
                // A document's name comes before its other fields.
                postings[end] = Posting { position, count, is_in_name: field == Field::Name };
                ends[word] += 1;
            }
        }
    }
    let starts = starts.into_iter().map(|start| start as u64).collect();
    ByWord {
        postings: postings.into_iter().map(Posting::to_bytes).collect::<Vec<_>>().into_flattened(),
        starts,
    }
}

/// Gives each word room for one posting for each document that has it.
fn starts_of_postings(
    occurrences: &[(u32, Field)],
    lengths: &[[u32; FIELDS]],
    words: usize,
) -> Vec<usize> {
    let mut starts = vec![0; words + 1];
    let mut last_seen_in = vec![usize::MAX; words];
    let mut occurrences = occurrences.iter();
    for (position, lengths) in lengths.iter().enumerate() {
        for &(word, _) in occurrences.by_ref().take(lengths.iter().sum::<u32>() as usize) {
            if std::mem::replace(&mut last_seen_in[word as usize], position) != position {
                starts[word as usize + 1] += 1;
            }
        }
    }
    for word in 0..words {
        starts[word + 1] += starts[word];
    }
    starts
}
