//! Running one ranker over a dataset.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pegboard_core::ports::{Document, RankError, Ranker};
use pegboard_core::search::Doubt;

use super::Dataset;

const DEPTH: usize = 10;
const MADE_UP_QUERIES: usize = 200;
const MADE_UP_WORDS: usize = 6;

/// How one ranker did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// `None` if the dataset has no queries.
    pub quality: Option<Quality>,
    /// The time to index the catalogue.
    pub build: Duration,
    /// The median time of a query.
    pub p50: Duration,
    /// The time that 99% of queries stay within.
    pub p99: Duration,
    /// Each query, and its best ten tools as `server/name`.
    pub hits: Vec<(String, Vec<String>)>,
    /// The queries for which the ranker says that nothing fits well.
    pub weak: BTreeSet<String>,
}

/// Means over the queries, in percent, with binary relevance.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Quality {
    /// How often the first hit is relevant.
    pub hit1: f64,
    /// How often one of the first five is.
    pub hit5: f64,
    /// Normalised discounted cumulative gain over the first ten.
    pub ndcg10: f64,
}

impl Dataset {
    /// Builds an index and runs each query once. This blocks. A dataset with no queries is timed on
    /// the opening words of some of its descriptions.
    pub fn measure(&self, ranker: &dyn Ranker) -> Result<Report, RankError> {
        let documents = self.documents();
        let began = Instant::now();
        let index = ranker.index(&documents)?;
        let build = began.elapsed();

        let labelled: Vec<String> = self.queries.iter().map(|query| query.query.clone()).collect();
        let (mut times, mut hits) = (Vec::new(), Vec::new());
        let mut weak = BTreeSet::new();
        for query in if labelled.is_empty() { made_up(&documents) } else { labelled } {
            let began = Instant::now();
            let found = index.search(&query, DEPTH, &|_| true)?;
            times.push(began.elapsed());
            if !Doubt::about(&*index, &query, &found, &|_| true)?.missing_words.is_empty() {
                weak.insert(query.clone());
            }
            hits.push((
                query,
                found.iter().filter_map(|hit| self.full_name(hit.position)).collect::<Vec<_>>(),
            ));
        }
        times.sort_unstable();
        let percentile = |percent: usize| {
            times
                .get((times.len() * percent).div_ceil(100).saturating_sub(1))
                .copied()
                .unwrap_or_default()
        };
        let mean = |score: &dyn Fn(&[String], &BTreeSet<String>) -> f64| {
            let scores = hits
                .iter()
                .zip(&self.queries)
                .map(|((_, found), query)| score(found, &query.relevant));
            100.0 * scores.sum::<f64>() / self.queries.len() as f64
        };
        let hit_within = |depth| {
            mean(&|found, relevant| {
                found.iter().take(depth).any(|name| relevant.contains(name)).into()
            })
        };
        let quality = (!self.queries.is_empty()).then(|| Quality {
            hit1: hit_within(1),
            hit5: hit_within(5),
            ndcg10: mean(&ndcg),
        });
        Ok(Report { quality, build, p50: percentile(50), p99: percentile(99), hits, weak })
    }
}

fn ndcg(found: &[String], relevant: &BTreeSet<String>) -> f64 {
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let earned = found
        .iter()
        .enumerate()
        .filter(|(_, name)| relevant.contains(*name))
        .fold(0.0, |sum, (rank, _)| sum + gain(rank));
    earned / (0..relevant.len().min(DEPTH)).map(gain).sum::<f64>()
}

fn made_up(documents: &[Document<'_>]) -> Vec<String> {
    let opening = |document: &Document<'_>| {
        let text = if document.description.trim().is_empty() {
            document.name
        } else {
            document.description
        };
        text.split_whitespace().take(MADE_UP_WORDS).collect::<Vec<_>>().join(" ")
    };
    documents
        .iter()
        .step_by(documents.len().div_ceil(MADE_UP_QUERIES).max(1))
        .map(opening)
        .collect()
}
