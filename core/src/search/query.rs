//! Reading a query.

use std::collections::{HashMap, HashSet};

use super::synonyms::{equals_of, known_in, words_of};
use super::words::{is_han, words_in};
use super::{is_stop_word, stem};

// Weights, relative to a stem's 1.
const AS_TYPED: f32 = 0.25;
const STOP_WORD: f32 = 0.2;
/// A pleasantry or a number, which says little of the tool.
const INCIDENTAL: f32 = 0.25;
/// Two words written as one.
const COMPOUND: f32 = 0.8;
/// Another word for the same thing.
const EQUAL: f32 = 0.3;
/// What a word may mean, if it has one meaning and the query is short.
const MEANING: f32 = 0.85;

/// With more words than this, a query depends less and less on what any one of them may mean.
pub(super) const SHORT_QUERY: usize = 4;

/// What people say around a request.
#[rustfmt::skip]
const CHATTER: &[&str] = &[
    "able", "actually", "additionally", "anything", "appreciate", "assist", "assistance",
    "available", "based", "best", "better", "both", "certain", "comprehensive", "currently",
    "detailed", "different", "each", "especially", "even", "every", "give", "good", "great",
    "hello", "help", "helpful", "hey", "hi", "hmm", "however", "including", "interested", "kindly",
    "know", "let", "looking", "many", "may", "maybe", "might", "more", "most", "much", "must", "no",
    "not", "now", "ok", "okay", "only", "oops", "other", "particular", "particularly", "perhaps",
    "pls", "possible", "preferably", "provide", "quite", "really", "regarding", "related",
    "relevant", "several", "something", "sorry", "specific", "specifically", "such", "sure", "tell",
    "than", "thank", "thanks", "thing", "things", "through", "too", "try", "trying", "using",
    "various", "very", "way", "well", "while", "why", "within", "wondering",
];

/// Words that would match something in any catalogue, and yet tell one tool from the next.
const VAGUE: &[&str] = &[
    "add", "all", "create", "find", "get", "list", "make", "new", "one", "out", "set", "show",
    "tool", "two", "up", "use",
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
/// `list_issue`. Its synonyms count for less, and so do pleasantries and numbers. A stop word counts
/// only as typed: rankers index those only in names, where `turn_on` needs them.
///
/// ```
/// let terms = pegboard_core::search::query_terms("the folders");
/// let has = |text, is_synonym| terms.iter().any(|t| t.text == text && t.is_synonym == is_synonym);
/// assert!(has("folder", false) && has("dir", true));
/// ```
pub fn query_terms(query: &str) -> Vec<QueryTerm> {
    let typed = words_in(query);
    let has_specific = typed.iter().any(|word| is_specific(word));
    // A vague word is reason to return a tool only if the query has nothing better.
    let is_telling =
        |word: &str| if has_specific { is_specific(word) } else { !is_stop_word(word) };

    let mut terms = typed_terms(&typed, is_telling);
    let mut stand_ins = synonym_terms(&typed, is_telling);
    stand_ins.extend(compound_terms(&typed));
    // Of two terms with one text, the first is kept.
    stand_ins.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    terms.extend(stand_ins.into_iter().map(|term| QueryTerm { is_synonym: true, ..term }));

    let telling: HashSet<_> =
        terms.iter().filter(|term| term.is_telling).map(|term| term.text.clone()).collect();
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert((term.text.clone(), term.is_stem)));
    for term in &mut terms {
        term.is_telling = term.is_stem && telling.contains(&term.text);
    }
    terms
}

fn typed_terms(typed: &[String], is_telling: impl Fn(&str) -> bool) -> Vec<QueryTerm> {
    let mut counts = HashMap::<_, f32>::new();
    for word in typed {
        *counts.entry(stem(word)).or_default() += 1.0;
    }
    let mut terms = Vec::new();
    for word in typed {
        if is_stop_word(word) {
            terms.push(QueryTerm::exact(word, STOP_WORD));
            continue;
        }
        // A word that comes again is likely to be the subject.
        let mut weight = counts[&stem(word)].sqrt();
        if CHATTER.contains(&word.as_str()) || word.bytes().all(|byte| byte.is_ascii_digit()) {
            weight *= INCIDENTAL;
        }
        terms.push(QueryTerm { is_telling: is_telling(word), ..QueryTerm::stemmed(word, weight) });
        terms.push(QueryTerm::exact(word, weight * AS_TYPED));
    }
    terms
}

fn synonym_terms(typed: &[String], is_telling: impl Fn(&str) -> bool) -> Vec<QueryTerm> {
    let brevity = (SHORT_QUERY as f32 / content_words(typed).max(1) as f32).min(1.0);
    let mut terms = Vec::new();
    for known in known_in(typed) {
        let phrase = &typed[known.places];
        // `who am I` is all grammar, and yet asks for something.
        let is_whole_query = phrase.len() > 1 && phrase.len() == typed.len();
        let stands_for_telling = is_whole_query || phrase.iter().any(|word| is_telling(word));
        for word in &known.synonyms.equals {
            let term = QueryTerm::stemmed(word, EQUAL);
            terms.push(QueryTerm { is_telling: stands_for_telling, ..term });
        }
        // The more that a word may mean, the less each meaning is worth.
        let meanings = &known.synonyms.meanings;
        let weight = MEANING * brevity / (meanings.len() as f32).sqrt();
        for word in meanings.iter().flat_map(|meaning| words_of(meaning)) {
            let is_telling = stands_for_telling && is_telling(word);
            terms.push(QueryTerm { is_telling, ..QueryTerm::stemmed(word, weight) });
        }
    }
    terms
}

/// `web page` also looks for `webpage`.
fn compound_terms(typed: &[String]) -> Vec<QueryTerm> {
    let may_be_half = |word: &String| word.is_ascii() && !is_stop_word(word);
    let pairs = typed.windows(2).filter(|pair| pair.iter().all(may_be_half));
    pairs
        .map(|pair| QueryTerm { is_telling: true, ..QueryTerm::stemmed(&pair.concat(), COMPOUND) })
        .collect()
}

/// How many different words there are, besides grammar.
pub(super) fn content_words(typed: &[String]) -> usize {
    typed.iter().filter(|word| !is_stop_word(word)).collect::<HashSet<_>>().len()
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
pub(super) fn is_specific(word: &str) -> bool {
    let is_one_han_character = word.strip_prefix(is_han) == Some("");
    !is_stop_word(word)
        && !VAGUE.contains(&word)
        && !CHATTER.contains(&word)
        && !is_one_han_character
}

/// The letters of each name that a short query is another way to say: `make a new folder` gives
/// `createdirectory`, among others.
pub(super) fn paraphrases(query: &str) -> HashSet<String> {
    const MOST_WORDS: usize = 3;
    let mut typed = words_in(query);
    typed.retain(|word| !is_stop_word(word));
    let mut choices: Vec<Vec<&str>> = Vec::new();
    for word in &typed {
        match equals_of(word) {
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
