//! Finding tools by what they do.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};

use super::catalogue::{Moment, Need};
use super::{Listing, Snapshot, Toolkit};
use crate::model::{Error, ToolDefinition};
use crate::ports::{Document, Index, RankError, Scored, blocking};
use crate::search::Hit;

const DEFAULT_HITS: usize = 5;

impl Toolkit {
    /// Finds the tools that best match `query`. A server with a saved catalogue is not started.
    pub fn search(&self, query: impl Into<String>) -> Search {
        Search {
            toolkit: self.clone(),
            query: query.into(),
            limit: None,
            server: None,
            need: Need::Recent,
            admit: None,
        }
    }

    /// How many hits to give.
    pub(crate) fn check_search(&self, query: &str, limit: Option<usize>) -> Result<usize, Error> {
        let limits = &self.0.limits;
        match limit.unwrap_or(DEFAULT_HITS.min(limits.hits)) {
            _ if query.chars().nth(limits.query_chars).is_some() => Err(Error::Limit {
                what: "the query's length",
                setting: "query_chars",
                limit: limits.query_chars,
            }),
            limit if limit > limits.hits => Err(Error::Limit {
                what: "the number of hits",
                setting: "hits",
                limit: limits.hits,
            }),
            limit => Ok(limit),
        }
    }

    fn build_index(&self, snapshot: &Snapshot) -> Result<Arc<dyn Index>, RankError> {
        let documents: Vec<Document<'_>> = (snapshot.permitted.iter())
            .map(|tool| Document {
                server_description: tool.server_description(),
                input_schema: Some(tool.input_schema()),
                ..Document::new(tool.server(), tool.name(), tool.description())
            })
            .collect();
        self.0.ranker.index(&documents).map(Arc::from)
    }
}

pub(super) fn unless_it_panics<T>(
    rank: impl FnOnce() -> Result<T, RankError>,
) -> Result<T, RankError> {
    catch_unwind(AssertUnwindSafe(rank))
        .unwrap_or_else(|_| Err(RankError::new("the ranker panicked")))
}

/// A search for tools. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct Search {
    toolkit: Toolkit,
    query: String,
    limit: Option<usize>,
    server: Option<String>,
    need: Need,
    admit: Option<Admit>,
}

/// Which tools the caller may use.
struct Admit(Box<dyn Fn(&ToolDefinition) -> bool + Send + Sync>);

impl fmt::Debug for Admit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Admit")
    }
}

impl Search {
    /// Returns at most this many hits, instead of five.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Searches only this server's tools, and fails if it does.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { server: Some(label.into()), ..self }
    }

    /// Whether to ask the servers even where a saved catalogue would serve.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: if refresh { Need::Renewed } else { Need::Recent }, ..self }
    }

    /// Searches the catalogues that are at hand, and only the tools that `admit` accepts.
    #[cfg(feature = "gateway")]
    pub(crate) fn among(
        self,
        admit: impl Fn(&ToolDefinition) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { need: Need::AtHand, admit: Some(Admit(Box::new(admit))), ..self }
    }

    async fn run(self) -> Result<Listing<Hit>, Error> {
        let Self { toolkit, query, limit, server, need, admit } = self;
        let (limit, runtime) = (toolkit.check_search(&query, limit)?, &*toolkit.0.runtime);
        let only = server.as_deref().map(|name| toolkit.server(name)).transpose()?;
        let (snapshot, listing) = toolkit.snapshot(only, need, Moment::now()).await?;
        let build = || {
            let (toolkit, snapshot) = (toolkit.clone(), Arc::clone(&snapshot));
            blocking(runtime, move || unless_it_panics(|| toolkit.build_index(&snapshot)))
        };
        let index = Arc::clone(snapshot.index.get_or_try_init(build).await?);
        let only = only.map(|only| Arc::clone(&only.label));
        let search = move || {
            let tool_at = |position: usize| {
                snapshot
                    .permitted
                    .get(position)
                    .filter(|tool| only.as_deref().is_none_or(|only| only == tool.server()))
                    .filter(|tool| admit.as_ref().is_none_or(|admit| admit.0(tool)))
            };
            let hit =
                |Scored { position, score }| Some(Hit { tool: tool_at(position)?.clone(), score });
            let scored = index.search(&query, limit, &|position| tool_at(position).is_some());
            scored.map(|scored| scored.into_iter().filter_map(hit).take(limit).collect())
        };
        Ok(listing.with_items(blocking(runtime, || unless_it_panics(search)).await?))
    }
}

impl IntoFuture for Search {
    type Output = Result<Listing<Hit>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}
