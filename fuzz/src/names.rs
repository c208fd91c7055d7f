//! Names, the globs over them, and searching for them.

use std::collections::HashSet;

use pegboard::adapters::Bm25f;
use pegboard_core::ports::{Document, Ranker};
use pegboard_core::search::{query_terms, tokens, words};
use pegboard_core::toolkit::{flat_names, label_for};
use pegboard_core::{Access, Policy};
use wildmatch::WildMatch;

/// Each line is `server/tool`. A label is its own label, and flat names are short, plain and distinct.
pub(crate) fn labels(text: &str) {
    let tools: Vec<_> = text.lines().filter_map(|line| line.split_once('/')).collect();
    for (server, _) in &tools {
        let label = label_for(server);
        assert!(!label.is_empty() && label.len() <= 63);
        assert_eq!(label_for(&label), label);
    }
    let mut seen = HashSet::from(["search_tools".to_owned(), "call_tool".to_owned()]);
    for name in flat_names(&tools) {
        assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
        assert!(name.len() <= 48 && seen.insert(name));
    }
}

/// The first line is a tool's full name. A policy denies it exactly if one of the other lines,
/// tried by itself as a glob, matches it.
pub(crate) fn policy(text: &str) {
    let Some((name, globs)) = text.split_once('\n') else { return };
    let matches = globs.lines().any(|glob| WildMatch::new_case_insensitive(glob).matches(name));
    let access = Policy::new().deny(globs.lines()).access(name, true);
    assert_eq!(access == Access::Deny, matches);
}

/// Words are never empty, terms are never repeated, and a tool is found by its own name.
pub(crate) fn query(text: &str) {
    assert!(tokens(text).all(|token| !token.is_empty() && !token.contains(char::is_whitespace)));
    words(text, |word| assert!(!word.is_empty() && !word.contains(char::is_whitespace)));
    let terms = query_terms(text);
    let mut seen = HashSet::new();
    assert!(terms.iter().all(|term| seen.insert((&term.text, term.is_stem))));

    let name = text.trim();
    let tools = [Document::new("other", "tool", text), Document::new("server", name, "")];
    let hits = Bm25f::new().index(&tools).unwrap().search(name, 2, &|_| true).unwrap();
    assert!(hits.iter().all(|hit| hit.score.is_finite()));
    if !name.is_empty() && !name.ends_with("tool") {
        assert_eq!(hits[0].position, 1);
    }
}
