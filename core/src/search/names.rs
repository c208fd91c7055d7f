//! A query that is a tool's name, or nearly, finds that tool whatever the ranker thinks.

use std::collections::HashMap;
use std::fmt;

use super::query::paraphrases;
use super::words::unaccented;
use crate::ports::{Document, Index, RankError, Scored};

/// With fewer letters than this, almost any word is one slip from some name.
const SHORTEST_MISSPELT: usize = 3;

/// Wraps an [`Index`] so that a tool's name comes first, and one wrong letter in it still finds it.
///
/// Case and separators are ignored, and the server's label may come before the name. A name that
/// is the query in other words, as `create_directory` is `make a folder`, comes next.
pub struct NamesFirst<I> {
    inner: I,
    /// Each document's name as written, after its server's label and a slash.
    full_names: Vec<(String, usize)>,
    /// The letters of each name, with and without its server's, by their length in bytes.
    spellings: HashMap<usize, Vec<(Box<str>, usize)>>,
}

/// How well a query names a tool; greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Paraphrase,
    OneSlip,
    SameLetters,
    Exact,
}

impl<I: Index> NamesFirst<I> {
    /// `inner` must have been built from `documents`.
    pub fn new(documents: &[Document<'_>], inner: I) -> Self {
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for (position, document) in documents.iter().enumerate() {
            let name = letters(document.name);
            for spelling in [letters(document.server) + &name, name] {
                spellings.entry(spelling.len()).or_default().push((spelling.into(), position));
            }
        }
        let full_name = |document: &Document<'_>| {
            ([document.server, "/", document.name].concat(), document.server.len() + 1)
        };
        Self { inner, full_names: documents.iter().map(full_name).collect(), spellings }
    }

    fn named_by(&self, query: &str, admit: &dyn Fn(usize) -> bool) -> HashMap<usize, Likeness> {
        let typed = letters(query);
        // A character takes up to four bytes.
        let slack = if typed.is_ascii() { 1 } else { 4 };
        let near = (typed.len().saturating_sub(slack)..=typed.len() + slack)
            .filter_map(|length| self.spellings.get(&length));
        let may_be_misspelt = typed.chars().count() >= SHORTEST_MISSPELT;
        let mut named = HashMap::new();
        for said in paraphrases(query) {
            let spelt = self.spellings.get(&said.len()).into_iter().flatten();
            let meant = spelt.filter(|(spelling, position)| **spelling == said && admit(*position));
            named.extend(meant.map(|(_, position)| (*position, Likeness::Paraphrase)));
        }
        for (spelling, position) in near.flatten() {
            let is_exact = || {
                let (full_name, name_start) = &self.full_names[*position];
                query == full_name || query == &full_name[*name_start..]
            };
            let likeness = match **spelling == typed {
                true if is_exact() => Likeness::Exact,
                true if !typed.is_empty() => Likeness::SameLetters,
                false if may_be_misspelt && is_one_slip(&typed, spelling) => Likeness::OneSlip,
                _ => continue,
            };
            if admit(*position) {
                let best = named.entry(*position).or_insert(likeness);
                *best = likeness.max(*best);
            }
        }
        named
    }
}

impl<I: Index> Index for NamesFirst<I> {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let query = query.trim();
        let (found, mut named) =
            (self.inner.search(query, limit, admit)?, self.named_by(query, admit));
        let is_spelt_right = named.values().any(|likeness| *likeness > Likeness::OneSlip);
        named.retain(|_, likeness| !is_spelt_right || *likeness != Likeness::OneSlip);
        if named.is_empty() {
            return Ok(found);
        }
        let among_named = match named.len() {
            1 => Vec::new(),
            count => self.inner.search(query, count, &|position| named.contains_key(&position))?,
        };
        let own_scores: HashMap<usize, f64> =
            found.iter().chain(&among_named).map(|hit| (hit.position, hit.score)).collect();
        // Each step of likeness is worth more than any two of the ranker's own scores differ by.
        let step =
            1.0 + 2.0 * own_scores.values().fold(0.0_f64, |most, score| most.max(score.abs()));
        let score = |position, steps: u8| {
            own_scores.get(&position).unwrap_or(&0.0) + step * f64::from(steps)
        };
        let mut hits: Vec<_> = named
            .iter()
            .map(|(&position, &likeness)| Scored {
                position,
                score: score(position, likeness as u8 + 1),
            })
            .collect();
        // A plain word that the ranker knows, such as `match`, is likelier meant than `watch`.
        let mut keeps_the_lead =
            !is_spelt_right && query.len() <= 6 && query.chars().all(char::is_lowercase);
        for hit in &found {
            let steps =
                if std::mem::take(&mut keeps_the_lead) { Likeness::OneSlip as u8 + 2 } else { 0 };
            hits.extend(
                (!named.contains_key(&hit.position))
                    .then(|| Scored { score: score(hit.position, steps), ..*hit }),
            );
        }
        Ok(Scored::best(hits, limit))
    }
}

impl<I> fmt::Debug for NamesFirst<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NamesFirst").finish_non_exhaustive()
    }
}

fn letters(name: &str) -> String {
    let mut letters = unaccented(name).to_lowercase();
    letters.retain(char::is_alphanumeric);
    letters
}

/// Whether one letter is wrong, missing, extra, or swapped with the next.
fn is_one_slip(typed: &str, name: &str) -> bool {
    let (mut typed, mut name) = (typed.chars(), name.chars());
    loop {
        let (typed_here, name_here) = (typed.as_str(), name.as_str());
        match (typed.next(), name.next()) {
            (None, None) => return false,
            (left, right) if left == right => {}
            (left, right) => {
                let (typed_rest, name_rest) = (typed.as_str(), name.as_str());
                let is_swap =
                    typed.next() == right && name.next() == left && typed.as_str() == name.as_str();
                return typed_rest == name_rest
                    || typed_rest == name_here
                    || typed_here == name_rest
                    || is_swap;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn one_slip_is_an_edit_distance_of_one(typed in "[aé]{0,4}", name in "[aéb]{0,4}") {
            prop_assert_eq!(is_one_slip(&typed, &name), strsim::osa_distance(&typed, &name) == 1);
        }
    }
}
