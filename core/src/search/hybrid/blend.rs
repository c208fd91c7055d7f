//! One score from a tool's words and its meaning.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::gloss::glossed;
use super::job::Vectors;
use super::shard::Vector;
use super::{Hybrid, normalised};
use crate::base::sync::lock;
use crate::ports::{Index, RankError, Scored};
use crate::search::parts::MOST_PARTS;
use crate::search::weak::unknown_words;

/// The share of the score that the cosine has, once both parts are scaled to run up to 1.
const MEANING: f64 = 0.73;
/// A query of more words than this is taken for a sentence.
const MAX_KEYWORDS: usize = 3;
/// How deep the word ranking is read. Further down, its scores no longer move a tool into the top.
const WORD_HITS: usize = 200;
/// A tool fits well if its cosine is this many times the one that unrelated texts seldom reach.
const GOOD_FIT: f32 = 1.28;
/// Enough for the parts of two requests.
const RECENT_QUERIES: usize = 2 * (MOST_PARTS + 1);

pub(super) struct Blend {
    hybrid: Hybrid,
    lexical: Box<dyn Index>,
    vectors: Arc<Vectors>,
    /// The latest texts and their vectors, since one search may ask about a text several times.
    recent: Mutex<VecDeque<(String, Vector)>>,
}

impl Blend {
    pub(super) fn new(hybrid: Hybrid, lexical: Box<dyn Index>, vectors: Arc<Vectors>) -> Self {
        Self { hybrid, lexical, vectors, recent: Mutex::default() }
    }

    fn embed(&self, query: &str, dimensions: usize) -> Result<Vector, RankError> {
        if let Some((_, vector)) = lock(&self.recent).iter().find(|(text, _)| text == query) {
            return Ok(Arc::clone(vector));
        }
        let vector = normalised(self.hybrid.embedder.embed_query(query)?)?;
        if vector.len() != dimensions {
            return Err(RankError::new(
                "the embedder's vectors have changed in length, and its model's name has not",
            ));
        }
        let mut recent = lock(&self.recent);
        recent.push_front((query.to_owned(), Arc::clone(&vector)));
        recent.truncate(RECENT_QUERIES);
        Ok(vector)
    }

    /// Compares the query with each admitted tool. `None` if words alone must answer.
    fn similarities(
        &self,
        query: &str,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Option<Similarities>, RankError> {
        let Some(vectors) = self.vectors.get() else { return Ok(None) };
        if vectors.is_empty() || !query.contains(char::is_alphanumeric) {
            return Ok(None);
        }
        let text = glossed(query, &*self.lexical, admit)?;
        let query_vector = self.embed(&text, vectors[0].len())?;
        if query_vector.iter().all(|value| *value == 0.0) {
            return Ok(None);
        }
        let mut similarities = Similarities {
            cosines: Vec::new(),
            least: 1.0,
            most: -1.0,
            related: self.hybrid.embedder.related_above(),
            catalogue_size: vectors.len(),
        };
        for (position, vector) in vectors.iter().enumerate() {
            if admit(position) {
                similarities.add(position, dot(vector, &query_vector));
            }
        }
        Ok(Some(similarities))
    }
}

#[warn(clippy::missing_trait_methods)]
impl Index for Blend {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let by_words = self.lexical.search(query, limit.max(WORD_HITS), admit)?;
        let similarities = match self.similarities(query, admit) {
            Ok(similarities) => similarities,
            Err(error) => self.hybrid.tolerate(error).map(|()| None)?,
        };
        let Some(similarities) = similarities else {
            return Ok(Scored::best(by_words, limit));
        };
        if similarities.is_off_topic(query, &by_words) {
            return Ok(Vec::new());
        }
        Ok(Scored::best(similarities.blend(query, &by_words), limit))
    }

    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        self.lexical.has_word(word, admit)
    }

    /// Either sign alone would mark many good searches: people use words of their own, and a terse
    /// query is far from any description.
    fn missing_words(
        &self,
        query: &str,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<String>, RankError> {
        let unknown = unknown_words(&*self.lexical, query, admit)?;
        if unknown.is_empty() {
            return Ok(unknown);
        }
        match self.similarities(query, admit) {
            Ok(Some(near)) if near.most < near.related * GOOD_FIT => Ok(unknown),
            // The search itself reports an embedder that fails.
            _ => Ok(Vec::new()),
        }
    }
}

/// How near in meaning one query is to the tools.
struct Similarities {
    /// The position and cosine of each admitted tool.
    cosines: Vec<(usize, f32)>,
    least: f32,
    most: f32,
    /// The cosine that unrelated texts seldom reach.
    related: f32,
    catalogue_size: usize,
}

impl Similarities {
    fn add(&mut self, position: usize, cosine: f32) {
        self.cosines.push((position, cosine));
        self.least = self.least.min(cosine);
        self.most = self.most.max(cosine);
    }

    /// Whether the query is about nothing that the catalogue has.
    fn is_off_topic(&self, query: &str, by_words: &[Scored]) -> bool {
        // A sentence shares some word with some tool by accident. A keyword or two don't.
        let is_sentence = query.split_whitespace().nth(MAX_KEYWORDS).is_some();
        if is_sentence && self.most < self.related / 2.0 {
            return true;
        }
        // Something is always nearest, even to nonsense, and nearer the more tools there are.
        let tools = self.cosines.len() as f32;
        let by_chance = self.related * (1.0 + (tools / 10.0).log10().max(0.0) / 10.0);
        by_words.is_empty() && self.most < by_chance
    }

    /// Scores each tool that matched a word, or is near enough in meaning.
    fn blend(&self, query: &str, by_words: &[Scored]) -> Vec<Scored> {
        let word_scores = scaled_word_scores(by_words, self.catalogue_size);
        // Where nothing is near, the nearest must not be scaled up to outweigh a word that matched.
        let spread = (self.most.max(self.related * 1.25) - self.least).max(f32::EPSILON);
        // One word carries little meaning, so the tools that match it go before all the others.
        let is_one_word = !query.trim().contains(char::is_whitespace);
        let word_bonus = if is_one_word { 1.0 / (1.0 - MEANING) } else { 0.0 };

        let mut blended = Vec::new();
        for &(position, cosine) in &self.cosines {
            let words = match word_scores[position] {
                Some(score) => score + word_bonus,
                None if cosine >= self.related / 2.0 => 0.0,
                None => continue,
            };
            let meaning = f64::from((cosine - self.least) / spread);
            blended.push(Scored { position, score: MEANING * meaning + (1.0 - MEANING) * words });
        }
        blended
    }
}

/// Each tool's word score by its position, scaled so that the best is 1.
fn scaled_word_scores(by_words: &[Scored], catalogue_size: usize) -> Vec<Option<f64>> {
    let mut scores = vec![None; catalogue_size];
    let best = by_words.first().map_or(1.0, |best| best.score.max(f64::MIN_POSITIVE));
    for hit in by_words {
        if let Some(score) = scores.get_mut(hit.position) {
            *score = Some(hit.score / best);
        }
    }
    scores
}

/// Separate running sums let the compiler use SIMD, which one sum of floats forbids.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    const LANES: usize = 16;
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(left, right)| left * right)).sum()
}
