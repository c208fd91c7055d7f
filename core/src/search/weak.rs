//! Admitting that nothing fits a request well.

use std::collections::HashSet;

use super::parts::parts;
use super::query::is_specific;
use super::synonyms::{known_in, words_of};
use super::words::words_in;
use crate::ports::{Index, RankError, Scored};

/// What a search could not find a good match for.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Doubt {
    /// The words that no tool has, from each part that nothing fits well. Empty if there is none.
    pub missing_words: Vec<String>,
    /// The positions of the hits that only those parts found.
    pub(crate) weak_hits: HashSet<usize>,
    /// Whether some other part is not in doubt.
    pub(crate) is_partial: bool,
}

impl Doubt {
    /// `hits` are what `index` gave for `query` and `admit`.
    pub fn about(
        index: &dyn Index,
        query: &str,
        hits: &[Scored],
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Self, RankError> {
        let mut doubt = Self::default();
        let mut sound_parts = Vec::new();
        for part in parts(query) {
            let missing = index.missing_words(part, admit)?;
            if missing.is_empty() {
                sound_parts.push(part);
            }
            for word in missing {
                if !doubt.missing_words.contains(&word) {
                    doubt.missing_words.push(word);
                }
            }
        }
        if doubt.missing_words.is_empty() {
            return Ok(doubt);
        }
        doubt.is_partial = !sound_parts.is_empty();
        doubt.weak_hits = hits.iter().map(|hit| hit.position).collect();
        for part in sound_parts {
            for hit in index.search(part, hits.len(), admit)? {
                doubt.weak_hits.remove(&hit.position);
            }
        }
        Ok(doubt)
    }
}

/// The words of `query` that no admitted tool has, as typed or by a synonym.
pub(super) fn unknown_words(
    index: &dyn Index,
    query: &str,
    admit: &dyn Fn(usize) -> bool,
) -> Result<Vec<String>, RankError> {
    let mut unknown = Vec::new();
    for word in prose_words(query) {
        if is_specific(&word) && !unknown.contains(&word) && !index.has_word(&word, admit)? {
            unknown.push(word);
        }
    }
    let typed = words_in(query);
    for known in known_in(&typed) {
        let phrase = &typed[known.places];
        if !unknown.iter().any(|word| phrase.contains(word)) {
            continue;
        }
        for synonym in known.synonyms.all() {
            if has_all(index, synonym, admit)? {
                unknown.retain(|word| !phrase.contains(word));
                break;
            }
        }
    }
    Ok(unknown)
}

fn has_all(
    index: &dyn Index,
    synonym: &str,
    admit: &dyn Fn(usize) -> bool,
) -> Result<bool, RankError> {
    let mut has_any = false;
    for word in words_of(synonym) {
        if !index.has_word(word, admit)? {
            return Ok(false);
        }
        has_any = true;
    }
    Ok(has_any)
}

/// The English words of `query`, in lower case. Paths, flags, numbers and quotations are left out:
/// they are a tool's arguments, which no tool is expected to have.
fn prose_words(query: &str) -> impl Iterator<Item = String> {
    let is_word = |token: &&str| match token.as_bytes() {
        [_, _, _, ..] if token.bytes().all(|byte| byte.is_ascii_alphabetic()) => true,
        // Such as `s3`, `ec2` and `k8s`.
        [first, rest @ ..] if first.is_ascii_alphabetic() && rest.len() <= 2 => {
            rest.iter().all(u8::is_ascii_alphanumeric) && rest.iter().any(u8::is_ascii_digit)
        }
        _ => false,
    };
    let unquoted = query.split(['"', '`', '“', '”']).step_by(2);
    let tokens = unquoted.flat_map(str::split_whitespace).map(|token| {
        token.trim_start_matches('(').trim_end_matches([',', '.', '?', '!', ':', ';', ')'])
    });
    tokens.filter(is_word).map(str::to_ascii_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_not_prose() {
        let query = "Copy src/a.rs -v to S3 (GitLab), say \"zork it\" at 9am 天气?";
        assert_eq!(prose_words(query).collect::<Vec<_>>(), ["copy", "s3", "gitlab", "say"]);
    }
}
