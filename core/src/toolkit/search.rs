//! Finding tools by what they do.

use std::fmt;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};

use super::Toolkit;
use crate::model::{Error, Listing, ToolDefinition};
use crate::ports::Ranker;
use crate::roster::{DAY, Demand, Need, Query};
use crate::search::Hit;

impl Toolkit {
    /// Finds the tools that best match `query`. A server with a saved catalogue is not started.
    pub fn search(&self, query: impl Into<String>) -> Search {
        Search {
            toolkit: self.clone(),
            query: query.into(),
            limit: None,
            server: None,
            need: Need::Recent,
            ranker: None,
        }
    }

    /// The [keywords](crate::ServerSpec::keywords) that `tool` has, with commas between.
    #[doc(hidden)]
    pub fn keywords_of(&self, tool: &ToolDefinition) -> String {
        self.registry().roster().keywords_of(tool)
    }
}

/// A search for tools. Await it.
///
/// ```
/// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
/// for hit in toolkit.search("open a pull request").server("github").limit(3).await? {
///     println!("{:.2} {}", hit.score, hit.tool.full_name());
/// }
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing happens until it is awaited"]
pub struct Search {
    toolkit: Toolkit,
    query: String,
    limit: Option<usize>,
    server: Option<String>,
    need: Need,
    ranker: Option<Arc<dyn Ranker>>,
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
        Self { need: Need::for_listing(refresh), ..self }
    }

    /// Searches with `ranker` instead of the toolkit's own. Its index is kept for a clone of it.
    #[doc(hidden)]
    pub fn ranker(self, ranker: Arc<dyn Ranker>) -> Self {
        Self { ranker: Some(ranker), ..self }
    }

    async fn run(self) -> Result<Listing<Hit>, Error> {
        let registry = self.toolkit.registry();
        let roster = registry.roster();
        let mut query = Query::new(self.query, self.limit, &roster.servers.limits)?;
        query.ranker = self.ranker;
        let mut listing = registry.update_scope(&roster, self.server.as_deref(), self.need).await?;
        let mut only = None;
        if let Some(server) = &self.server {
            only = Some(Arc::clone(&roster.servers.named(server)?.label));
            // A word's weight depends on all the tools that there are.
            registry.update(&roster.unlisted(), Demand::of_all(Need::Saved)).await;
        } else if self.need != Need::Renewed && roster.servers.limits.list_age > DAY {
            listing.problems.extend(registry.renew_old_remote_lists(&roster).await);
        }
        let matches = registry.search(registry.roster_after(&roster), query, only, None).await?;
        let mut listing = listing.with_items(matches.hits);
        listing.weak_match = matches.weak.map(Box::new);
        Ok(listing)
    }
}

impl IntoFuture for Search {
    type Output = Result<Listing<Hit>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("query", &self.query).finish_non_exhaustive()
    }
}
