//! One score from a tool's words and its meaning.

use std::sync::{Arc, Mutex};

use super::job::Vectors;
use super::shard::Vector;
use super::{Hybrid, normalised};
use crate::base::sync::lock;
use crate::ports::{Index, RankError, Scored};

/// The share of the score that the cosine has, once both parts are scaled to run up to 1.
const MEANING: f64 = 0.7;
const KEYWORDS: usize = 3;
/// How deep the word ranking is read. Further down, its scores no longer move a tool into the top.
const WORD_HITS: usize = 200;

pub(super) struct Blend {
    hybrid: Hybrid,
    lexical: Box<dyn Index>,
    vectors: Arc<Vectors>,
    /// Ordering tools of one name searches twice for the same text.
    last_query: Mutex<Option<(String, Vector)>>,
}

impl Blend {
    pub(super) fn new(hybrid: Hybrid, lexical: Box<dyn Index>, vectors: Arc<Vectors>) -> Self {
        Self { hybrid, lexical, vectors, last_query: Mutex::default() }
    }

    fn embed(&self, query: &str, dimensions: usize) -> Result<Vector, RankError> {
        if let Some((_, vector)) = lock(&self.last_query).as_ref().filter(|(last, _)| last == query)
        {
            return Ok(Arc::clone(vector));
        }
        let vector = normalised(self.hybrid.embedder.embed_query(query)?)?;
        if vector.len() != dimensions {
            return Err(RankError::new(
                "the embedder's vectors have changed in length, and its model's name has not",
            ));
        }
        *lock(&self.last_query) = Some((query.to_owned(), Arc::clone(&vector)));
        Ok(vector)
    }
}

impl Index for Blend {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let by_words = self.lexical.search(query, limit.max(WORD_HITS), admit)?;
        let Some(vectors) = self
            .vectors
            .get()
            .filter(|vectors| !vectors.is_empty() && query.contains(char::is_alphanumeric))
        else {
            return Ok(Scored::best(by_words, limit));
        };
        let meaning = match self.embed(query, vectors[0].len()) {
            Ok(meaning) if meaning.iter().any(|value| *value != 0.0) => meaning,
            Ok(_) => return Ok(Scored::best(by_words, limit)),
            Err(error) => {
                return self.hybrid.tolerate(error).map(|()| Scored::best(by_words, limit));
            }
        };
        let admitted = vectors.iter().enumerate().filter(|(position, _)| admit(*position));
        let cosines: Vec<(usize, f32)> =
            admitted.map(|(position, vector)| (position, dot(vector, &meaning))).collect();
        let (least, most) =
            cosines.iter().fold((1.0_f32, -1.0_f32), |(least, most), (_, cosine)| {
                (least.min(*cosine), most.max(*cosine))
            });
        let related = self.hybrid.embedder.related_above();
        // Something is always nearest, even to nonsense, and nearer the more tools there are.
        let by_chance = related * (1.0 + (cosines.len() as f32 / 10.0).log10().max(0.0) / 10.0);
        // A sentence shares some word with some tool by accident. A keyword or two don't.
        let is_accident = most < related / 2.0 && query.split_whitespace().nth(KEYWORDS).is_some();
        if is_accident || (by_words.is_empty() && most < by_chance) {
            return Ok(Vec::new());
        }
        // Where nothing is near, the nearest must not be scaled up to outweigh a word that matched.
        let spread = (most.max(related * 1.5) - least).max(f32::EPSILON);

        let mut word_scores = vec![None; vectors.len()];
        let best_by_words = by_words.first().map_or(1.0, |best| best.score.max(f64::MIN_POSITIVE));
        for hit in &by_words {
            word_scores
                .get_mut(hit.position)
                .into_iter()
                .for_each(|score| *score = Some(hit.score / best_by_words));
        }
        // One word has too little meaning to outrank the tools that have it, or nearly are it.
        let lead =
            if query.trim().contains(char::is_whitespace) { 0.0 } else { 1.0 / (1.0 - MEANING) };
        let blended = cosines.into_iter().filter_map(|(position, cosine)| {
            let words = word_scores[position]
                .map(|score| score + lead)
                .or((cosine >= related / 2.0).then_some(0.0))?;
            let meaning = f64::from((cosine - least) / spread);
            Some(Scored { position, score: MEANING * meaning + (1.0 - MEANING) * words })
        });
        Ok(Scored::best(blended, limit))
    }
}

/// Separate running sums let the compiler use SIMD, which one sum of floats forbids.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.into_iter().chain(left_rest.iter().zip(right_rest).map(|(left, right)| left * right)).sum()
}
