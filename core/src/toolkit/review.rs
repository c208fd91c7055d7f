//! Reviewing what has changed on a server since it was pinned, and accepting that.

use std::fmt;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};

use super::Toolkit;
use crate::model::{Error, Listing, ToolChange};
use crate::roster::{Demand, Need, Pin, PinRecord};

impl Toolkit {
    /// Finds the servers whose tools, as they were last listed, differ from their pins.
    ///
    /// A server's pin is the first list of its tools that was seen, until a change is accepted. It is
    /// kept in the store, or else for as long as the toolkit. No server is started for this.
    ///
    /// ```
    /// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
    /// for review in toolkit.review().refresh(true).await? {
    ///     for change in review.changes() {
    ///         println!("{}/{} is {}", review.server(), change.tool, change.kind.as_str());
    ///     }
    ///     // Once a person has said yes:
    ///     toolkit.accept(&review).await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn review(&self) -> ListReviews {
        ListReviews { toolkit: self.clone(), server: None, need: Need::Saved }
    }

    /// Makes the tools that `review` showed its server's pin. What has changed again since then
    /// still needs a review. Each process with the same store follows.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn accept(&self, review: &Review) -> Result<(), Error> {
        Ok(review.pin.accept(Arc::clone(&review.list)).await?)
    }
}

/// How one server differs from its pin.
#[derive(Clone)]
pub struct Review {
    server: String,
    changes: Vec<ToolChange>,
    pin: Arc<Pin>,
    list: Arc<PinRecord>,
}

impl Review {
    /// The server's label.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// At least one change. They are in order of name, with the removed tools last.
    pub fn changes(&self) -> &[ToolChange] {
        &self.changes
    }
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Review")
            .field("server", &self.server)
            .field("changes", &self.changes)
            .finish_non_exhaustive()
    }
}

/// A request for reviews. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct ListReviews {
    toolkit: Toolkit,
    server: Option<String>,
    need: Need,
}

impl ListReviews {
    /// Looks only at this server.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { server: Some(label.into()), ..self }
    }

    /// Whether to list the servers first. One that fails is a problem in the listing, and no error.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: if refresh { Need::Renewed } else { Need::Saved }, ..self }
    }

    async fn run(self) -> Result<Listing<Review>, Error> {
        let registry = self.toolkit.registry();
        let roster = registry.roster();
        let scope = roster.servers.scope(self.server.as_deref())?;
        let listing = registry.update(&scope, Demand::new(self.need, self.server.is_some())).await;
        let roster = registry.roster_after(&roster);
        let mut reviews = Vec::new();
        for upstream in scope {
            if let Ok(instance) = upstream.shared()
                && let Some(pin) = &instance.pin
                && let Some((list, changes)) =
                    pin.unreviewed(roster.tools_for(upstream, &self.toolkit.0.owner)).await?
            {
                let server = upstream.label.to_string();
                reviews.push(Review {
                    server,
                    changes,
                    pin: Arc::clone(pin),
                    list: Arc::new(list),
                });
            }
        }
        Ok(listing.with_items(reviews))
    }
}

impl IntoFuture for ListReviews {
    type Output = Result<Listing<Review>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}
