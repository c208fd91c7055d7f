//! Spelling out a query's jargon for the model, to which `PR` and `ls` mean little.

use crate::ports::{Index, RankError};
use crate::search::is_stop_word;
use crate::search::query::{SHORT_QUERY, content_words};
use crate::search::synonyms::known_in;
use crate::search::words::words_in;

/// `query` with the meaning of each word that no admitted tool has: `my PRs (pull request)`.
///
/// A longer query gives the model enough to go by, and stays as it is.
pub(super) fn glossed(
    query: &str,
    lexical: &dyn Index,
    admit: &dyn Fn(usize) -> bool,
) -> Result<String, RankError> {
    let typed = words_in(query);
    if content_words(&typed) > SHORT_QUERY {
        return Ok(query.to_owned());
    }
    let mut meanings = Vec::new();
    for known in known_in(&typed) {
        let Some(meaning) = known.synonyms.meanings.first() else { continue };
        let is_used_by_tools = match &typed[known.places] {
            [word] => !is_stop_word(word) && lexical.has_word(word, admit)?,
            _ => false,
        };
        if !is_used_by_tools && !meanings.contains(meaning) {
            meanings.push(*meaning);
        }
    }
    if meanings.is_empty() {
        return Ok(query.to_owned());
    }
    Ok(format!("{query} ({})", meanings.join(", ")))
}
