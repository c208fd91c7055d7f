//! BM25F: a word's count is weighted by field before it saturates.
//!
//! There are postings for words only. A stem's are those of its words, added up when it is asked
//! for, which halves the work of building: a command builds once and asks once.

use pegboard_core::ports::{Document, Index, RankError, Ranker, Scored};
use pegboard_core::search::{NamesFirst, query_terms, stem};

use crate::postings::Postings;

const K1: f32 = 1.6;
/// The power of a word's rarity. Above 1, a sentence's one rare word outweighs its many common ones.
const RARITY: f32 = 1.3;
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

/// What one query has found in one document.
#[derive(Clone, Default)]
struct Tally {
    score: f32,
    /// Of the term being read.
    count: f32,
    /// A word of the name counts once for its stem, and once more if it is spelt as typed.
    name_matches: u16,
    has_telling_term: bool,
}

impl Ranker for Bm25f {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        Ok(Box::new(NamesFirst::new(documents, Postings::new(documents))))
    }
}

impl Index for Postings {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let mut tallies = vec![Tally::default(); self.name_lengths.len()];
        let mut containing = Vec::new();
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
            let rarity = (1.0 + (total - found + 0.5) / (found + 0.5)).ln();
            let weight = term.weight * rarity.powf(RARITY) * (K1 + 1.0);
            for position in containing.drain(..) {
                let tally = &mut tallies[position];
                let count = std::mem::take(&mut tally.count);
                tally.score += weight * count / (count + K1);
                tally.has_telling_term |= term.is_telling;
            }
        }
        let matches = tallies
            .iter()
            .enumerate()
            .filter(|(position, tally)| tally.has_telling_term && admit(*position));
        let scored = matches.map(|(position, tally)| {
            let coverage =
                (f32::from(tally.name_matches) / (2.0 * self.name_lengths[position])).min(1.0);
            Scored { position, score: (tally.score * (1.0 + WHOLE_NAME * coverage.powi(2))).into() }
        });
        Ok(Scored::best(scored, limit))
    }

    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        let forms = self.vocabulary.matching(&stem(word), true);
        let mut postings = forms.into_iter().flat_map(|form| self.by_word.of(form));
        Ok(postings.any(|posting| admit(posting.position as usize)))
    }
}
