//! Reading a query.

use std::collections::HashSet;

use super::words::is_han;
use super::{is_stop_word, stem, words};

// Weights, beside a stem's 1.
const AS_TYPED: f32 = 0.3;
const SYNONYM: f32 = 0.25;
const STOP_WORD: f32 = 0.2;

/// Words that tool authors use for the same thing.
const SYNONYMS: &[&[&str]] = &[
    &["create", "make", "new", "add"],
    &["delete", "remove", "erase"],
    &["update", "edit", "modify", "change"],
    &["search", "find", "lookup"],
    &["get", "fetch", "retrieve"],
    &["list", "show"],
    &["run", "execute"],
    &["write", "save"],
    &["directory", "folder", "dir"],
    &["repository", "repo"],
    &["database", "db"],
    &["image", "picture", "photo"],
    &["email", "mail"],
    &["information", "info"],
    &["configuration", "config"],
];

/// Verbs and fillers that would match something in any catalogue.
const VAGUE: &[&str] = &[
    "add", "all", "create", "find", "get", "give", "good", "help", "know", "list", "make", "more",
    "new", "no", "not", "one", "out", "provide", "set", "show", "tell", "tool", "two", "up", "use",
];

/// One thing to look for.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct QueryTerm {
    /// A lowercase word, or a stem.
    pub text: String,
    /// Whether it matches every word with this [`stem`], or only the very word.
    pub is_stem: bool,
    /// How much a match counts.
    pub weight: f32,
    /// Whether a match is reason enough to return a tool. Other terms only order those.
    pub is_telling: bool,
    /// Whether it was not typed, but stands in for a word that was.
    pub is_synonym: bool,
}

/// The terms of `query`, each once.
///
/// A word counts by its stem, and again as typed, so that `issues` prefers `list_issues` to
/// `list_issue`. Its synonyms count for less. A stop word counts only as typed: rankers index those
/// only in names, where `turn_on` needs them.
pub fn query_terms(query: &str) -> Vec<QueryTerm> {
    let mut typed = Vec::new();
    words(query, |word| typed.push(word.to_owned()));
    let is_one_han = |word: &str| word.strip_prefix(is_han) == Some("");
    let is_specific =
        |word: &str| !is_stop_word(word) && !VAGUE.contains(&word) && !is_one_han(word);
    let has_specific = typed.iter().any(|word| is_specific(word));
    let (mut terms, mut seen) = (Vec::new(), HashSet::new());
    let mut add = |text: &str, is_stem, weight, is_telling, is_synonym| {
        if seen.insert((text.to_owned(), is_stem)) {
            terms.push(QueryTerm {
                text: text.to_owned(),
                is_stem,
                weight,
                is_telling,
                is_synonym,
            });
        }
    };
    let is_telling = |word: &str| is_specific(word) || !(has_specific || is_stop_word(word));
    for word in &typed {
        if is_stop_word(word) {
            add(word, false, STOP_WORD, false, false);
        } else {
            add(&stem(word), true, 1.0, is_telling(word), false);
            add(word, false, AS_TYPED, false, false);
        }
    }
    for word in &typed {
        let singular = word.strip_suffix('s').unwrap_or(word);
        for synonym in SYNONYMS.iter().filter(|group| group.contains(&singular)).copied().flatten()
        {
            add(&stem(synonym), true, SYNONYM, is_telling(word), true);
        }
    }
    terms
}

/// The letters of each name that a short query is another way to say: `make a new folder` gives
/// `createdirectory`, among others.
pub(super) fn paraphrases(query: &str) -> HashSet<String> {
    const MOST_WORDS: usize = 3;
    let mut typed = Vec::new();
    words(query, |word| typed.extend((!is_stop_word(word)).then(|| word.to_owned())));
    let mut choices: Vec<Vec<&str>> = (typed.iter().map(String::as_str))
        .map(|word| {
            let group = SYNONYMS.iter().find(|group| group.contains(&word));
            group.map_or_else(|| vec![word], |group| group.to_vec())
        })
        .collect();
    choices.dedup();
    if !(2..=MOST_WORDS).contains(&choices.len()) {
        return HashSet::new();
    }
    choices.iter().fold(HashSet::from([String::new()]), |starts, choice| {
        let longer = |start| choice.iter().map(move |word| format!("{start}{word}"));
        starts.iter().flat_map(longer).collect()
    })
}
