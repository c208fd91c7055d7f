//! One ranking from those of a request's parts.

use std::collections::{HashMap, HashSet};

use crate::ports::Scored;

/// How many of a part's hits share its vote.
pub(super) const DEPTH: usize = 20;
/// A hit's share is its score to this power, so a clear winner takes nearly all.
const SHARPNESS: f64 = 4.5;

/// Each part's best hit comes first. The rest follow by the votes that they got.
///
/// A part's vote is its best score, so a part that fits a tool well counts for more than one that
/// fits none.
#[derive(Default)]
pub(super) struct Merge {
    votes: HashMap<usize, f64>,
    winners: HashSet<usize>,
    best_scores: Vec<f64>,
}

impl Merge {
    pub(super) fn add_part(&mut self, hits: &[Scored]) {
        if let Some(best) = hits.first() {
            self.winners.insert(best.position);
            self.best_scores.push(best.score);
            self.share_out(best.score, hits);
        }
    }

    /// Gives the hits of the whole request `weight` times the vote of an average part.
    pub(super) fn add_whole(&mut self, hits: &[Scored], weight: f64) {
        let average = self.best_scores.iter().sum::<f64>() / self.best_scores.len().max(1) as f64;
        self.share_out(weight * average, hits);
    }

    fn share_out(&mut self, vote: f64, hits: &[Scored]) {
        let Some(best) = hits.first() else { return };
        let claim = |hit: &Scored| {
            if best.score > 0.0 { (hit.score / best.score).max(0.0).powf(SHARPNESS) } else { 1.0 }
        };
        let total: f64 = hits.iter().take(DEPTH).map(claim).sum();
        for hit in hits {
            *self.votes.entry(hit.position).or_default() += vote.max(0.0) * claim(hit) / total;
        }
    }

    pub(super) fn best(self, limit: usize) -> Vec<Scored> {
        let lift = 1.0 + self.votes.values().copied().fold(0.0, f64::max);
        let hits = self.votes.iter().map(|(&position, &votes)| Scored {
            position,
            score: if self.winners.contains(&position) { votes + lift } else { votes },
        });
        Scored::best(hits, limit)
    }
}
