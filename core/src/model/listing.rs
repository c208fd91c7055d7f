//! What many servers gave, and what went wrong with some of them.

use std::fmt;

use super::{Error, WeakMatch};
use crate::base::text::{as_many_as_fit, visible};

/// Items from every server that worked. It dereferences to a slice of them.
///
/// ```
/// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
/// let tools = toolkit.tools().await?;
/// for problem in tools.problems() {
///     eprintln!("warning: {problem}");
/// }
/// println!("{} tools", tools.len());
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Listing<T> {
    pub(crate) items: Vec<T>,
    pub(crate) problems: Vec<Problem>,
    any_answered: bool,
    pub(crate) weak_match: Option<Box<WeakMatch>>,
}

/// Something wrong with one server, which cost the others nothing, or with the listing's size.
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
    /// Some of its tools are new or changed since it was pinned. See [`Toolkit::review`](crate::Toolkit::review).
    #[non_exhaustive]
    Unreviewed {
        /// The server's label.
        server: String,
        /// Its own names for those tools.
        tools: Vec<String>,
        /// Whether the policy hides them all meanwhile.
        are_hidden: bool,
    },
    /// There are more declarations than their provider takes in one request. None was left out.
    #[non_exhaustive]
    TooManyFunctions {
        /// How many there are.
        count: usize,
        /// How many the provider takes.
        limit: usize,
    },
}

impl<T> Listing<T> {
    /// What went wrong, in catalogue order.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// For a search of tools, what it could find no good match for.
    pub fn weak_match(&self) -> Option<&WeakMatch> {
        self.weak_match.as_deref()
    }

    /// The first error, if there were servers to ask and none of them gave anything.
    pub fn total_failure(&self) -> Option<&Error> {
        match self.problems.first() {
            Some(Problem::Unavailable(error)) if !self.any_answered => Some(error),
            _ => None,
        }
    }

    /// Records that `server` gave its list, less the items that `warnings` are about.
    pub(crate) fn note_answer(&mut self, server: &str, warnings: &[String]) {
        self.any_answered = true;
        for warning in warnings {
            self.problems
                .push(Problem::Skipped { server: server.to_owned(), warning: warning.clone() });
        }
    }

    /// Turns a [total failure](Self::total_failure) into an error.
    pub(crate) fn or_total_failure(self) -> Result<Self, Error> {
        match self.total_failure() {
            Some(error) => Err(error.clone()),
            None => Ok(self),
        }
    }

    /// The same problems, with other items.
    pub(crate) fn with_items<U>(self, items: Vec<U>) -> Listing<U> {
        Listing {
            items,
            problems: self.problems,
            any_answered: self.any_answered,
            weak_match: None,
        }
    }
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { items: Vec::new(), problems: Vec::new(), any_answered: false, weak_match: None }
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
            // A name is the server's text too, and an agent may read this.
            Self::Unreviewed { server, tools, are_hidden: true } => write!(
                f,
                "{server} has new or changed tools, {} in all, which are hidden until you accept them. \
                 See them with `pegboard review {server}`.",
                tools.len()
            ),
            Self::Unreviewed { server, tools, are_hidden: false } => write!(
                f,
                "{server} has new or changed tools: {}. See them with `pegboard review {server}`.",
                as_many_as_fit(tools.iter().map(|name| visible(name, 100)), 300)
            ),
            Self::TooManyFunctions { count, limit } => write!(
                f,
                "there are {count} functions, and this provider refuses a request with over {limit}. \
                 Use search mode (--mode search, or Mode::Search), or declare one server's tools."
            ),
        }
    }
}
