//! A query that is a tool's name, or nearly, finds that tool whatever the ranker thinks.

use std::collections::HashMap;
use std::fmt;

use super::merge::{self, Merge};
use super::parts::{parts, sides};
use super::query::paraphrases;
use super::words::unaccented;
use crate::ports::{Document, Index, RankError, Scored};

/// With fewer letters than this, almost any word is one typo away from some name.
const SHORTEST_MISSPELT: usize = 3;
/// A lowercase query of up to this many bytes is likely to be an ordinary word.
const LONGEST_PLAIN_WORD: usize = 6;

/// Wraps an [`Index`] so that a tool's name comes first, and one wrong letter in it still finds it.
///
/// Case and separators are ignored, and the server's label may come before the name. A name that
/// is the query in other words, as `create_directory` is `make a folder`, comes next.
///
/// A request with several parts is searched part by part, and each part's best tool comes first.
///
/// ```
/// use pegboard_core::ports::{Document, Index, RankError, Scored};
/// use pegboard_core::search::NamesFirst;
///
/// struct FindsNothing;
///
/// impl Index for FindsNothing {
///     fn search(&self, _: &str, _: usize, _: &dyn Fn(usize) -> bool) -> Result<Vec<Scored>, RankError> {
///         Ok(Vec::new())
///     }
/// }
///
/// let tools = [Document::new("fs", "read_file", ""), Document::new("fs", "write_file", "")];
/// let index = NamesFirst::new(&tools, FindsNothing);
/// assert_eq!(index.search("wirteFile", 5, &|_| true)?[0].position, 1);
/// # Ok::<(), RankError>(())
/// ```
pub struct NamesFirst<I> {
    inner: I,
    full_names: FullNames,
    /// Two spellings of each name, with and without its server's, by their length in bytes.
    spellings: HashMap<usize, Spellings>,
    /// What the hits of a whole request count for beside those of its parts.
    whole_weight: f64,
}

/// Each document's `server/name`, as written, one after another.
#[derive(Default)]
struct FullNames {
    text: String,
    /// Where each begins, where its tool's own name does, and where it ends.
    bounds: Vec<[usize; 3]>,
}

impl FullNames {
    fn push(&mut self, document: &Document<'_>) {
        let start = self.text.len();
        self.text.extend([document.server, "/", document.name]);
        self.bounds.push([start, start + document.server.len() + 1, self.text.len()]);
    }

    /// Whether `query` is exactly the name at `position`, with or without its server.
    fn has_at(&self, position: usize, query: &str) -> bool {
        let [start, name_start, end] = self.bounds[position];
        query == &self.text[start..end] || query == &self.text[name_start..end]
    }
}

/// The [`letters`] of names that are equally long, one after another, and their documents' positions.
#[derive(Default)]
struct Spellings {
    letters: String,
    positions: Vec<usize>,
}

/// How well a query names a tool; greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Paraphrase,
    OneTypo,
    SameLetters,
    Exact,
}

impl Likeness {
    /// How many tiers it lifts a tool above those that the query doesn't name.
    fn tier(self) -> u8 {
        self as u8 + 1
    }
}

impl<I: Index> NamesFirst<I> {
    /// `inner` must have been built from `documents`.
    pub fn new(documents: &[Document<'_>], inner: I) -> Self {
        let mut full_names = FullNames::default();
        let mut spellings = HashMap::<_, Spellings>::new();
        let mut spelling = String::new();
        for (position, document) in documents.iter().enumerate() {
            full_names.push(document);
            spelling.clear();
            push_letters(&mut spelling, document.server);
            let name_start = spelling.len();
            push_letters(&mut spelling, document.name);
            for letters in [&spelling[..], &spelling[name_start..]] {
                let same_length = spellings.entry(letters.len()).or_default();
                same_length.letters.push_str(letters);
                same_length.positions.push(position);
            }
        }
        for same_length in spellings.values_mut() {
            same_length.letters.shrink_to_fit();
            same_length.positions.shrink_to_fit();
        }
        Self { inner, full_names, spellings, whole_weight: 0.0 }
    }

    /// For an index that gets more out of a whole request than out of its parts.
    pub(super) fn weighing_whole(self, whole_weight: f64) -> Self {
        Self { whole_weight, ..self }
    }

    /// Each spelling that has `length` bytes, with its document's position.
    fn spellings_of_length(&self, length: usize) -> impl Iterator<Item = (&str, usize)> {
        self.spellings.get(&length).into_iter().flat_map(move |all| {
            let numbered = all.positions.iter().enumerate();
            numbered.map(move |(number, position)| {
                (&all.letters[number * length..][..length], *position)
            })
        })
    }

    /// The positions of the tools that `query` names, and how well it names each.
    fn named_by(&self, query: &str, admit: &dyn Fn(usize) -> bool) -> HashMap<usize, Likeness> {
        let mut named = HashMap::new();
        for paraphrase in paraphrases(query) {
            for (letters, position) in self.spellings_of_length(paraphrase.len()) {
                if letters == paraphrase && admit(position) {
                    named.insert(position, Likeness::Paraphrase);
                }
            }
        }

        let typed = letters(query);
        let may_be_misspelt = typed.chars().count() >= SHORTEST_MISSPELT;
        // A typo changes the length by one character, which takes up to four bytes.
        let slack = if typed.is_ascii() { 1 } else { 4 };
        for length in typed.len().saturating_sub(slack)..=typed.len() + slack {
            for (letters, position) in self.spellings_of_length(length) {
                let is_same = letters == typed;
                let likeness = if is_same && self.full_names.has_at(position, query) {
                    Likeness::Exact
                } else if is_same && !typed.is_empty() {
                    Likeness::SameLetters
                } else if may_be_misspelt && is_one_typo(&typed, letters) {
                    Likeness::OneTypo
                } else {
                    continue;
                };
                if admit(position) {
                    let best = named.entry(position).or_insert(likeness);
                    *best = likeness.max(*best);
                }
            }
        }
        named
    }

    /// The inner index's scores for the tools that it `found`, and for those that are `named`.
    fn inner_scores(
        &self,
        query: &str,
        found: &[Scored],
        named: &HashMap<usize, Likeness>,
    ) -> Result<HashMap<usize, f64>, RankError> {
        let mut scores: HashMap<_, _> = found.iter().map(|hit| (hit.position, hit.score)).collect();
        // Several named tools need scores to order them, and the limit may have cut some off.
        if named.len() > 1 {
            let is_named = |position| named.contains_key(&position);
            for hit in self.inner.search(query, named.len(), &is_named)? {
                scores.insert(hit.position, hit.score);
            }
        }
        Ok(scores)
    }

    /// Searches for one thing.
    fn search_part(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let found = self.inner.search(query, limit, admit)?;
        let mut named = self.named_by(query, admit);
        let is_spelt_right = named.values().any(|likeness| *likeness > Likeness::OneTypo);
        if is_spelt_right {
            named.retain(|_, likeness| *likeness != Likeness::OneTypo);
        }
        if named.is_empty() {
            return Ok(found);
        }

        let scores = self.inner_scores(query, &found, &named)?;
        // A tier is worth more than any two of the inner scores differ by.
        let largest = scores.values().map(|score| score.abs()).fold(0.0, f64::max);
        let tier_height = 1.0 + 2.0 * largest;
        let lifted = |position, tier: u8| Scored {
            position,
            score: scores.get(&position).unwrap_or(&0.0) + tier_height * f64::from(tier),
        };
        let mut hits = Vec::new();
        for (&position, likeness) in &named {
            hits.push(lifted(position, likeness.tier()));
        }
        // A plain word that the ranker knows, such as `match`, is probably not a typo for the tool
        // `watch`. So the ranker's best hit stays above the typos.
        let best_stays_first = !is_spelt_right && is_plain_word(query);
        for (rank, hit) in found.iter().enumerate() {
            if !named.contains_key(&hit.position) {
                let tier =
                    if rank == 0 && best_stays_first { Likeness::OneTypo.tier() + 1 } else { 0 };
                hits.push(lifted(hit.position, tier));
            }
        }
        Ok(Scored::best(hits, limit))
    }
}

#[warn(clippy::missing_trait_methods)]
impl<I: Index> Index for NamesFirst<I> {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        let query = query.trim();
        let mut parts = parts(query);
        if parts.len() == 1 {
            parts.extend(sides(query).into_iter().flatten());
        }
        // `search and replace` may be a tool's name.
        if parts.len() == 1 || !self.named_by(query, admit).is_empty() {
            return self.search_part(query, limit, admit);
        }
        let depth = limit.max(merge::DEPTH);
        let mut merge = Merge::default();
        for part in parts {
            merge.add_part(&self.search_part(part, depth, admit)?);
        }
        if self.whole_weight > 0.0 {
            merge.add_whole(&self.inner.search(query, depth, admit)?, self.whole_weight);
        }
        Ok(merge.best(limit))
    }

    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        self.inner.has_word(word, admit)
    }

    fn missing_words(
        &self,
        query: &str,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<String>, RankError> {
        let missing = self.inner.missing_words(query, admit)?;
        let names_a_tool = |text: &str| !self.named_by(text, admit).is_empty();
        let mut identifiers = query.split_whitespace().filter(|token| is_identifier(token));
        if missing.is_empty() || names_a_tool(query.trim()) || identifiers.any(names_a_tool) {
            return Ok(Vec::new());
        }
        Ok(missing)
    }
}

impl<I> fmt::Debug for NamesFirst<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NamesFirst").finish_non_exhaustive()
    }
}

/// Whether `token` is written as names are and words aren't: `git_log`, `git/log`, `gitLog`.
fn is_identifier(token: &str) -> bool {
    token.contains(['_', '-', '/']) || token.chars().skip(1).any(char::is_uppercase)
}

fn is_plain_word(query: &str) -> bool {
    query.len() <= LONGEST_PLAIN_WORD && query.chars().all(char::is_lowercase)
}

/// A name without its case, accents and separators.
fn letters(name: &str) -> String {
    let mut letters = String::new();
    push_letters(&mut letters, name);
    letters
}

fn push_letters(letters: &mut String, name: &str) {
    // Every start spells every name, and nearly all are ASCII.
    if name.is_ascii() {
        let kept = name.bytes().filter(u8::is_ascii_alphanumeric);
        letters.extend(kept.map(|letter| char::from(letter.to_ascii_lowercase())));
    } else {
        let lowercase = unaccented(name).to_lowercase();
        letters.extend(lowercase.chars().filter(|letter| letter.is_alphanumeric()));
    }
}

/// Whether one letter is wrong, missing, extra, or swapped with the next.
fn is_one_typo(typed: &str, name: &str) -> bool {
    let mut typed = typed.chars();
    let mut name = name.chars();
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
        fn one_typo_is_an_edit_distance_of_one(typed in "[aé]{0,4}", name in "[aéb]{0,4}") {
            prop_assert_eq!(is_one_typo(&typed, &name), strsim::osa_distance(&typed, &name) == 1);
        }
    }
}
