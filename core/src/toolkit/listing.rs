//! What many servers gave, and what went wrong with some of them.

use std::fmt;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, TryFutureExt};

use super::catalogue::{Moment, Need, Served};
use super::edition::Edition;
use super::{Snapshot, Toolkit};
use crate::model::{Error, ToolDefinition};

/// Items from every server that worked. It dereferences to a slice of them.
#[derive(Debug, Clone)]
pub struct Listing<T> {
    pub(super) items: Vec<T>,
    pub(super) problems: Vec<Problem>,
    any_answered: bool,
}

/// Something wrong with one server, which cost the others nothing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Problem {
    /// It gave nothing.
    Unavailable(Error),
    /// It could not be asked, so an older copy of its list was used.
    Stale(Error),
    /// It answered, but part of the answer was left out.
    #[non_exhaustive]
    Skipped {
        /// The server's label.
        server: String,
        /// What was left out, and why.
        warning: String,
    },
}

impl<T> Listing<T> {
    /// What went wrong, in catalogue order.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The first error, if there were servers to ask and none of them gave anything.
    pub fn total_failure(&self) -> Option<&Error> {
        match self.problems.first() {
            Some(Problem::Unavailable(error)) if !self.any_answered => Some(error),
            _ => None,
        }
    }

    pub(super) fn answered(&mut self, server: &str, warnings: &[String]) {
        self.any_answered = true;
        let skipped = |warning: &String| Problem::Skipped {
            server: server.to_owned(),
            warning: warning.clone(),
        };
        self.problems.extend(warnings.iter().map(skipped));
    }

    /// Notes how one server fared, and gives its list if there is one.
    pub(super) fn take_in<U>(
        &mut self,
        server: &str,
        served: Result<Served<U>, Error>,
    ) -> Option<Edition<U>> {
        let Served { copy, failure } =
            served.map_err(|error| self.problems.push(Problem::Unavailable(error))).ok()?;
        let problem = if copy.is_some() { Problem::Stale } else { Problem::Unavailable };
        if copy.is_some() || failure.is_none() {
            self.any_answered = true;
        }
        self.problems.extend(failure.map(|failure| problem(failure.into())));
        copy.inspect(|copy| self.answered(server, &copy.warnings))
    }

    /// When one server was asked for by name, its failure is the request's.
    pub(super) fn or_failure_if(self, named: bool) -> Result<Self, Error> {
        match self.total_failure().filter(|_| named) {
            Some(error) => Err(error.clone()),
            None => Ok(self),
        }
    }

    pub(super) fn with_items<U>(self, items: Vec<U>) -> Listing<U> {
        Listing { items, problems: self.problems, any_answered: self.any_answered }
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { items: Vec::new(), problems: Vec::new(), any_answered: false }
    }
}

impl<T> std::ops::Deref for Listing<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> IntoIterator for Listing<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Listing<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

/// An array of the items, without the problems.
impl<T: serde::Serialize> serde::Serialize for Listing<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.items.serialize(to)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(error) => error.fmt(f),
            Self::Stale(error) => write!(f, "using an old, saved list. {error}"),
            Self::Skipped { server, warning } => write!(f, "{server}: {warning}"),
        }
    }
}

impl Toolkit {
    /// Lists the tools that may be used. A server with a saved catalogue is not started.
    pub fn tools(&self) -> ListTools {
        ListTools { toolkit: self.clone(), server: None, need: Need::Recent }
    }
}

/// A listing of tools. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct ListTools {
    pub(super) toolkit: Toolkit,
    pub(super) server: Option<String>,
    need: Need,
}

impl ListTools {
    /// Lists only this server's tools, and fails if it does.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { server: Some(label.into()), ..self }
    }

    /// Whether to ask the servers even where a saved catalogue would serve.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { need: if refresh { Need::Renewed } else { Need::Recent }, ..self }
    }

    pub(super) async fn run(self) -> Result<(Arc<Snapshot>, Listing<ToolDefinition>), Error> {
        let only = self.server.as_deref().map(|name| self.toolkit.server(name)).transpose()?;
        let (snapshot, listing) = self.toolkit.snapshot(only, self.need, Moment::now()).await?;
        let in_scope =
            |tool: &&ToolDefinition| only.is_none_or(|only| *only.label == *tool.server());
        let tools = snapshot.permitted.iter().filter(in_scope).cloned().collect();
        Ok((snapshot, listing.with_items(tools)))
    }
}

impl IntoFuture for ListTools {
    type Output = Result<Listing<ToolDefinition>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().map_ok(|(_, tools)| tools).boxed()
    }
}
