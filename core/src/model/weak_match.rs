//! What a search says when nothing fits well.

use std::fmt;

use crate::base::text::as_many_as_fit;

/// The most that naming words, or servers, adds to the message.
const WORD_LIST_BYTES: usize = 200;
const SERVER_LIST_BYTES: usize = 600;

/// No tool fits a query well, or none fits one of its parts. It displays as a note for a person or a model.
///
/// Only a ranker with a model can tell.
///
/// ```
/// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
/// let hits = toolkit.search("refund a payment").await?;
/// if let Some(weak) = hits.weak_match() {
///     eprintln!("{weak}");
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WeakMatch {
    /// The query's words that none of the searched tools has, in lower case.
    pub missing_words: Vec<String>,
    /// The labels of the servers that have a tool for the caller.
    pub servers: Vec<String>,
    /// Whether the request has another part, which is not in doubt.
    pub is_partial: bool,
}

impl fmt::Display for WeakMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.missing_words.iter().map(|word| format!("`{word}`"));
        let what =
            if self.is_partial { "Part of the request fits no tool" } else { "No tool fits" };
        write!(
            f,
            "{what} well, since none of those searched mentions {}. Servers: {}.",
            as_many_as_fit(words, WORD_LIST_BYTES),
            as_many_as_fit(self.servers.iter().cloned(), SERVER_LIST_BYTES)
        )
    }
}
