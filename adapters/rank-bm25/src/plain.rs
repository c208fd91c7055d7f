//! The reference ranker. Its formula is fixed, so that its scores can be compared anywhere.

use std::borrow::Cow;
use std::collections::HashMap;

use pegboard_core::ports::{Document, Index, RankError, Ranker, Scored};
use pegboard_core::search::tokens;

const K1: f64 = 1.2;
const B: f64 = 0.75;

/// Plain BM25 over a tool's name, counted twice, and its description.
///
/// There is no stemming: `issue` does not find `list_issues`.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Bm25;

impl Bm25 {
    /// The ranker.
    pub fn new() -> Self {
        Self
    }
}

struct Postings {
    documents: usize,
    by_term: HashMap<String, Vec<Scored>>,
}

impl Ranker for Bm25 {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        let mut counts = HashMap::<Cow<'_, str>, Vec<(usize, f64)>>::new();
        let mut lengths = vec![0.0; documents.len()];
        for (position, document) in documents.iter().enumerate() {
            for term in tokens(document.name)
                .chain(tokens(document.name))
                .chain(tokens(document.description))
            {
                lengths[position] += 1.0;
                let postings = counts.entry(term).or_default();
                match postings.last_mut() {
                    Some((last, count)) if *last == position => *count += 1.0,
                    _ => postings.push((position, 1.0)),
                }
            }
        }
        let total = documents.len() as f64;
        let average_length = lengths.iter().sum::<f64>() / total;
        let weigh = |(term, postings): (Cow<'_, str>, Vec<(usize, f64)>)| {
            let containing = postings.len() as f64;
            let idf = (1.0 + (total - containing + 0.5) / (containing + 0.5)).ln();
            let scored = |(position, count): (usize, f64)| {
                let saturation = K1 * (1.0 - B + B * lengths[position] / average_length);
                Scored { position, score: idf * count * (K1 + 1.0) / (count + saturation) }
            };
            (term.into_owned(), postings.into_iter().map(scored).collect())
        };
        Ok(Box::new(Postings {
            documents: documents.len(),
            by_term: counts.into_iter().map(weigh).collect(),
        }))
    }
}

impl Index for Postings {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let mut scores = vec![0.0; self.documents];
        for posting in tokens(query).filter_map(|term| self.by_term.get(&*term)).flatten() {
            scores[posting.position] += posting.score;
        }
        let matches = scores
            .into_iter()
            .enumerate()
            .filter(|&(position, score)| score > 0.0 && admit(position));
        Ok(Scored::best(matches.map(|(position, score)| Scored { position, score }), limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_the_reference_table() {
        let documents = [
            ("create_issue", "Open a new issue"),
            ("list_issues", "List issues in a repository"),
            ("sendMessage", "Send a chat message"),
            ("close_issue", "Close an open issue"),
        ]
        .map(|(name, description)| Document::new("s", name, description));
        let index = Bm25.index(&documents).unwrap();
        for (query, expected) in [
            ("issue", "create_issue 1.0964, close_issue 1.0964"),
            ("issues", "list_issues 1.8558"),
            ("send message", "sendMessage 3.8086"),
            ("open issue issue", "create_issue 2.8945, close_issue 2.8945"),
            ("weather", ""),
        ] {
            let hits = index.search(query, 5, &|_| true).unwrap();
            let hits: Vec<_> = hits
                .iter()
                .map(|hit| format!("{} {:.4}", documents[hit.position].name, hit.score))
                .collect();
            assert_eq!(hits.join(", "), expected);
        }
    }
}
