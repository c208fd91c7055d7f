//! BM25F: a word's count is weighted by field before it saturates.
//!
//! There are postings for words only. A stem's are those of its words, added up when it is asked
//! for, which halves the work of building: a command builds once and asks once.

use pegboard_core::ports::{Document, Index, RankError, Ranker, Scored};
use pegboard_core::search::{Field, NamesFirst, query_terms, tokens, words};

use crate::vocabulary::Vocabulary;

const FIELDS: usize = Field::ALL.len();
const K1: f32 = 1.2;
const B: f32 = 0.5;
/// What a tool gains when the query has every word of its name. This is what tells `get_user` from
/// `get_users` and `get_user_posts`, whose other text is nearly the same.
const WHOLE_NAME: f32 = 0.2;

/// BM25F over a tool's name, server, description and parameters, with stems and synonyms.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Bm25f;

impl Bm25f {
    /// The ranker.
    pub fn new() -> Self {
        Self
    }
}

struct Postings {
    vocabulary: Vocabulary,
    by_word: ByWord,
    /// How many words each document's name has.
    name_lengths: Vec<f32>,
}

/// All postings in one allocation, word after word. A session keeps them for hours.
struct ByWord {
    postings: Vec<Posting>,
    /// Where each word's begin, and last where they all end.
    starts: Vec<usize>,
}

impl ByWord {
    fn of(&self, word: u32) -> &[Posting] {
        &self.postings[self.starts[word as usize]..self.starts[word as usize + 1]]
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
struct Posting {
    position: u32,
    /// Weighted by field, and by the field's length.
    count: f32,
    is_in_name: bool,
}

/// What one query has found in one document.
#[derive(Clone, Default)]
struct Tally {
    score: f32,
    /// Of the term being read.
    count: f32,
    /// A word of the name counts once for its stem, and once more if it is spelt as typed.
    name_matches: u16,
    is_told: bool,
}

impl Ranker for Bm25f {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        let mut vocabulary = Vocabulary::default();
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
        vocabulary.finish();
        let by_word = weigh(&occurrences, &lengths, vocabulary.len());
        Ok(Box::new(NamesFirst::new(documents, Postings { vocabulary, by_word, name_lengths })))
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
    ByWord { postings, starts }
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

impl Index for Postings {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let (mut tallies, mut containing) =
            (vec![Tally::default(); self.name_lengths.len()], Vec::new());
        for term in query_terms(query) {
            for word in self.vocabulary.matching(&term.text, term.is_stem) {
                for posting in self.by_word.of(word) {
                    let tally = &mut tallies[posting.position as usize];
                    if tally.count == 0.0 {
                        containing.push(posting.position as usize);
                    }
                    tally.count += posting.count;
                    tally.name_matches = tally
                        .name_matches
                        .saturating_add((posting.is_in_name && !term.is_synonym).into());
                }
            }
            let (total, found) = (tallies.len() as f32, containing.len() as f32);
            let weight =
                term.weight * (1.0 + (total - found + 0.5) / (found + 0.5)).ln() * (K1 + 1.0);
            for position in containing.drain(..) {
                let tally = &mut tallies[position];
                let count = std::mem::take(&mut tally.count);
                tally.score += weight * count / (count + K1);
                tally.is_told |= term.is_telling;
            }
        }
        let matches = tallies
            .iter()
            .enumerate()
            .filter(|(position, tally)| tally.is_told && admit(*position));
        let scored = matches.map(|(position, tally)| {
            let coverage =
                (f32::from(tally.name_matches) / (2.0 * self.name_lengths[position])).min(1.0);
            Scored { position, score: (tally.score * (1.0 + WHOLE_NAME * coverage.powi(2))).into() }
        });
        Ok(Scored::best(scored, limit))
    }
}
