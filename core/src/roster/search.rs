//! Searching a roster's tools.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Registry, Roster, View};
use crate::base::limits::Limits;
use crate::model::{Error, RankError, ToolDefinition, WeakMatch};
use crate::ports::{Document, Index, Ranker, blocking};
use crate::search::{Doubt, Hit};

const DEFAULT_HITS: usize = 5;

/// A search that is within the limits.
pub(crate) struct Query {
    pub(crate) text: String,
    pub(crate) max_hits: usize,
    /// Instead of the engine's own.
    pub(crate) ranker: Option<Arc<dyn Ranker>>,
}

impl Query {
    pub(crate) fn new(
        text: String,
        max_hits: Option<usize>,
        limits: &Limits,
    ) -> Result<Self, Error> {
        if text.chars().nth(limits.query_chars).is_some() {
            return Err(Error::Limit {
                what: "the query's length",
                setting: "query_chars",
                limit: limits.query_chars,
            });
        }
        let max_hits = max_hits.unwrap_or(DEFAULT_HITS.min(limits.hits));
        if max_hits > limits.hits {
            return Err(Error::Limit {
                what: "the number of hits",
                setting: "hits",
                limit: limits.hits,
            });
        }
        Ok(Self { text, max_hits, ranker: None })
    }
}

/// What a search gave.
pub(crate) struct Matches {
    pub(crate) hits: Vec<Hit>,
    pub(crate) weak: Option<WeakMatch>,
}

impl Registry {
    /// The best matches among the permitted tools. A `server`'s label or a `view` narrows those.
    pub(crate) async fn search(
        &self,
        roster: Arc<Roster>,
        query: Query,
        server: Option<Arc<str>>,
        view: Option<Arc<View>>,
    ) -> Result<Matches, Error> {
        let index = match &query.ranker {
            Some(ranker) => self.index_of(ranker, &roster).await?,
            None => self.index(&roster).await?,
        };
        let search = move || {
            let tools = roster.permitted();
            let is_granted = |position: usize| {
                view.as_ref().is_none_or(|view| view.is_granted.get(position) == Some(&true))
            };
            let is_in_scope = |position: usize| {
                let Some(tool) = tools.get(position) else { return false };
                server.as_deref().is_none_or(|label| label == tool.server()) && is_granted(position)
            };
            let mut matches = index.search(&query.text, query.max_hits, &is_in_scope)?;
            // The ranker may be an embedder's, and a mistake in it must not widen a grant.
            matches.retain(|scored| is_in_scope(scored.position));
            matches.truncate(query.max_hits);

            // Where there is no tool to search, every word is missing, and that says nothing.
            let mut doubt = Doubt::default();
            if (0..tools.len()).any(is_in_scope) {
                doubt = Doubt::about(&*index, &query.text, &matches, &is_in_scope)?;
            }
            let hits = matches.iter().map(|scored| Hit {
                tool: tools[scored.position].clone(),
                score: scored.score,
                is_weak: doubt.weak_hits.contains(&scored.position),
            });
            let hits = hits.collect();
            let weak = (!doubt.missing_words.is_empty()).then(|| WeakMatch {
                missing_words: doubt.missing_words,
                servers: servers_of(tools, is_granted),
                is_partial: doubt.is_partial,
            });
            Ok(Matches { hits, weak })
        };
        Ok(blocking(self.runtime(), || unless_it_panics(search)).await?)
    }

    async fn index(&self, roster: &Arc<Roster>) -> Result<Arc<dyn Index>, RankError> {
        let build = || self.build(&self.adapters().ranker, roster);
        roster.derived.index.get_or_try_init(build).await.cloned()
    }

    async fn index_of(
        &self,
        ranker: &Arc<dyn Ranker>,
        roster: &Arc<Roster>,
    ) -> Result<Arc<dyn Index>, RankError> {
        let mut indexes = roster.derived.other_indexes.lock().await;
        if let Some((_, index)) = indexes.iter().find(|(known, _)| Arc::ptr_eq(known, ranker)) {
            return Ok(Arc::clone(index));
        }
        let index = self.build(ranker, roster).await?;
        indexes.push((Arc::clone(ranker), Arc::clone(&index)));
        Ok(index)
    }

    async fn build(
        &self,
        ranker: &Arc<dyn Ranker>,
        roster: &Arc<Roster>,
    ) -> Result<Arc<dyn Index>, RankError> {
        let ranker = Arc::clone(ranker);
        let roster = Arc::clone(roster);
        blocking(self.runtime(), move || unless_it_panics(|| build_index(&*ranker, &roster))).await
    }
}

/// The labels of the servers that have a granted tool. A server's tools are next to each other.
fn servers_of(tools: &[ToolDefinition], is_granted: impl Fn(usize) -> bool) -> Vec<String> {
    let granted = tools.iter().enumerate().filter(|(position, _)| is_granted(*position));
    let mut labels: Vec<_> = granted.map(|(_, tool)| tool.server()).collect();
    labels.dedup();
    labels.into_iter().map(str::to_owned).collect()
}

fn build_index(ranker: &dyn Ranker, roster: &Roster) -> Result<Arc<dyn Index>, RankError> {
    let tools = roster.permitted();
    let descriptions: Vec<_> = tools.iter().map(ToolDefinition::scan_description).collect();
    let keywords: Vec<_> = tools.iter().map(|tool| roster.keywords_of(tool)).collect();
    let mut documents = Vec::with_capacity(tools.len());
    for ((tool, description), keywords) in tools.iter().zip(&descriptions).zip(&keywords) {
        documents.push(Document {
            server_description: tool.server_description(),
            input_schema: Some(tool.input_schema()),
            keywords,
            ..Document::new(tool.server(), tool.name(), description)
        });
    }
    ranker.index(&documents).map(Arc::from)
}

pub(crate) fn unless_it_panics<T>(
    rank: impl FnOnce() -> Result<T, RankError>,
) -> Result<T, RankError> {
    catch_unwind(AssertUnwindSafe(rank))
        .unwrap_or_else(|_| Err(RankError::new("the ranker panicked")))
}
