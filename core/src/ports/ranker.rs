//! Scoring tools against a query.

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::model::RankError;

/// A way to search. Its methods may block: core calls them off the async threads.
///
/// ```
/// use pegboard_core::ports::{Document, Index, RankError, Ranker, Scored};
///
/// struct ByName;
/// struct Names(Vec<String>);
///
/// impl Ranker for ByName {
///     fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
///         Ok(Box::new(Names(documents.iter().map(|tool| tool.name.to_owned()).collect())))
///     }
/// }
///
/// impl Index for Names {
///     fn search(
///         &self,
///         query: &str,
///         limit: usize,
///         admit: &dyn Fn(usize) -> bool,
///     ) -> Result<Vec<Scored>, RankError> {
///         let mut matches = Vec::new();
///         for (position, name) in self.0.iter().enumerate() {
///             if admit(position) && name.split('_').any(|word| word == query) {
///                 matches.push(Scored { position, score: 1.0 });
///             }
///         }
///         Ok(Scored::best(matches, limit))
///     }
/// }
///
/// let tools = [Document::new("fs", "read_file", ""), Document::new("fs", "write_file", "")];
/// let found = ByName.index(&tools)?.search("write", 5, &|_| true)?;
/// assert_eq!(found, [Scored { position: 1, score: 1.0 }]);
/// # Ok::<(), RankError>(())
/// ```
pub trait Ranker: Send + Sync + 'static {
    /// Indexes the whole catalogue.
    ///
    /// This is called again whenever the catalogue changes. An earlier index may still be in use,
    /// and must go on answering for the documents that it was built from.
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Ranker + ?Sized> Ranker for Arc<T> {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        (**self).index(documents)
    }
}

/// A searchable catalogue. [`Ranker`] has an example.
pub trait Index: Send + Sync + 'static {
    /// The best `limit` matches among the positions that `admit` accepts, best first.
    ///
    /// The query is free text with no syntax. Documents that don't match are left out, and equal
    /// scores keep catalogue order.
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError>;

    /// Whether an admitted document has `word`, which is in lower case, or another form of it.
    ///
    /// By default, whether a search for it finds anything.
    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        Ok(!self.search(word, 1, admit)?.is_empty())
    }

    /// If no admitted document fits `query` well, the words of it that none of them has.
    ///
    /// Any such word makes the query's hits weak. By default there are none.
    fn missing_words(
        &self,
        query: &str,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<String>, RankError> {
        let _ = (query, admit);
        Ok(Vec::new())
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Index + ?Sized> Index for Arc<T> {
    fn search(
        &self,
        query: &str,
        limit: usize,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<Scored>, RankError> {
        (**self).search(query, limit, admit)
    }

    fn has_word(&self, word: &str, admit: &dyn Fn(usize) -> bool) -> Result<bool, RankError> {
        (**self).has_word(word, admit)
    }

    fn missing_words(
        &self,
        query: &str,
        admit: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<String>, RankError> {
        (**self).missing_words(query, admit)
    }
}

/// What a ranker knows of one tool.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Document<'a> {
    /// The server's label.
    pub server: &'a str,
    /// What the config says the server is about. It may be empty.
    pub server_description: &'a str,
    /// The server's own name for the tool.
    pub name: &'a str,
    /// The tool's description. It may be empty.
    pub description: &'a str,
    /// The JSON Schema of its arguments.
    pub input_schema: Option<&'a RawValue>,
    /// The user's own words for the tool, from the config, with commas between. It may be empty.
    pub keywords: &'a str,
}

impl<'a> Document<'a> {
    /// A document with no schema, server description or keywords.
    pub fn new(server: &'a str, name: &'a str, description: &'a str) -> Self {
        Self { server, server_description: "", name, description, input_schema: None, keywords: "" }
    }
}

/// A document that matched.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scored {
    /// Its place in the slice that was indexed.
    pub position: usize,
    /// How well it matched; higher is better. Scores compare only within one search.
    pub score: f64,
}

impl Scored {
    /// The best `limit` of `matches`, in the order that [`Index::search`] promises.
    pub fn best(matches: impl IntoIterator<Item = Self>, limit: usize) -> Vec<Self> {
        let order =
            |a: &Self, b: &Self| b.score.total_cmp(&a.score).then(a.position.cmp(&b.position));
        let mut matches: Vec<Self> = matches.into_iter().collect();
        if matches.len() > limit {
            matches.select_nth_unstable_by(limit, order);
            matches.truncate(limit);
        }
        matches.sort_unstable_by(order);
        matches
    }
}
