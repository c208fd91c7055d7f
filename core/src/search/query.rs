//! Reading a query.

use std::collections::HashSet;

use super::words::is_han;
use super::{is_stop_word, stem, words};

// Weights, relative to a stem's 1.
const AS_TYPED: f32 = 0.3;
const SYNONYM: f32 = 0.25;
const STOP_WORD: f32 = 0.2;

/// Words that tool authors use for the same thing. No word is in two groups.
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
///
/// ```
/// let terms = pegboard_core::search::query_terms("the folders");
/// let has = |text, is_synonym| terms.iter().any(|t| t.text == text && t.is_synonym == is_synonym);
/// assert!(has("folder", false) && has("dir", true));
/// ```
pub fn query_terms(query: &str) -> Vec<QueryTerm> {
    let mut typed = Vec::new();
    words(query, |word| typed.push(word.to_owned()));
    let has_specific = typed.iter().any(|word| is_specific(word));
    // A vague word is reason to return a tool only if the query has nothing better.
    let is_telling =
        |word: &str| if has_specific { is_specific(word) } else { !is_stop_word(word) };

    let mut terms = Vec::new();
    for word in &typed {
        if is_stop_word(word) {
            terms.push(QueryTerm::exact(word, STOP_WORD));
        } else {
            terms.push(QueryTerm { is_telling: is_telling(word), ..QueryTerm::stemmed(word, 1.0) });
            terms.push(QueryTerm::exact(word, AS_TYPED));
        }
    }
    for word in &typed {
        let singular = word.strip_suffix('s').unwrap_or(word);
        for synonym in synonyms_of(singular).unwrap_or_default() {
            let term = QueryTerm::stemmed(synonym, SYNONYM);
            terms.push(QueryTerm { is_telling: is_telling(word), is_synonym: true, ..term });
        }
    }
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert((term.text.clone(), term.is_stem)));
    terms
}

impl QueryTerm {
    fn exact(word: &str, weight: f32) -> Self {
        Self { text: word.to_owned(), is_stem: false, weight, is_telling: false, is_synonym: false }
    }

    fn stemmed(word: &str, weight: f32) -> Self {
        let text = stem(word).into_owned();
        Self { text, is_stem: true, weight, is_telling: false, is_synonym: false }
    }
}

/// Whether `word` says something about which tool is wanted.
fn is_specific(word: &str) -> bool {
    let is_one_han_character = word.strip_prefix(is_han) == Some("");
    !is_stop_word(word) && !VAGUE.contains(&word) && !is_one_han_character
}

/// The group that `word` is in, itself included.
fn synonyms_of(word: &str) -> Option<&'static [&'static str]> {
    SYNONYMS.iter().copied().find(|group| group.contains(&word))
}

/// The letters of each name that a short query is another way to say: `make a new folder` gives
/// `createdirectory`, among others.
pub(super) fn paraphrases(query: &str) -> HashSet<String> {
    const MOST_WORDS: usize = 3;
    let mut typed = Vec::new();
    words(query, |word| {
        if !is_stop_word(word) {
            typed.push(word.to_owned());
        }
    });
    let mut choices: Vec<Vec<&str>> = Vec::new();
    for word in &typed {
        match synonyms_of(word) {
            Some(group) => choices.push(group.to_vec()),
            None => choices.push(vec![word]),
        }
    }
    // `make` and `new` say the same thing, so together they count as one word.
    choices.dedup();
    if !(2..=MOST_WORDS).contains(&choices.len()) {
        return HashSet::new();
    }
    let mut names = HashSet::from([String::new()]);
    for choice in &choices {
        let mut longer = HashSet::new();
        for start in &names {
            longer.extend(choice.iter().map(|word| format!("{start}{word}")));
        }
        names = longer;
    }
    names
}
