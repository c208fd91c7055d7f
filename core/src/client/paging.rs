//! Reading a whole list, however its server pages it.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use serde_json::value::RawValue;

use super::Client;
use super::exchange::Deadline;
use crate::base::json::Object;
use crate::model::{Failure, Listed, Phase, Topic};
use crate::wire::{RpcError, method};

/// More warnings than this about one list would bury everything else.
const MAX_WARNINGS: usize = 10;

/// One of the protocol's lists.
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub(crate) method: &'static str,
    pub(crate) capability: &'static str,
    pub(crate) member: &'static str,
    /// The notification that makes it stale.
    pub(crate) topic: Topic,
}

impl List {
    pub(crate) const TOOLS: Self = Self {
        method: method::LIST_TOOLS,
        capability: "tools",
        member: "tools",
        topic: Topic::Tools,
    };
    pub(crate) const PROMPTS: Self = Self {
        method: method::LIST_PROMPTS,
        capability: "prompts",
        member: "prompts",
        topic: Topic::Prompts,
    };
    pub(crate) const RESOURCES: Self = Self {
        method: method::LIST_RESOURCES,
        capability: "resources",
        member: "resources",
        topic: Topic::Resources,
    };
    pub(crate) const TEMPLATES: Self =
        Self { method: method::LIST_TEMPLATES, member: "resourceTemplates", ..Self::RESOURCES };
    pub(crate) const SKILLS: Self = Self {
        method: method::LIST_SKILLS,
        capability: "skills",
        member: "skills",
        topic: Topic::Resources,
    };
}

/// All pages of a list.
pub(crate) struct Pages<T> {
    pub(crate) items: Vec<T>,
    /// What was left out, and why.
    pub(crate) warnings: Vec<String>,
    /// The shortest `ttlMs` of any page.
    pub(crate) ttl: Option<Duration>,
}

impl<T> Pages<T> {
    pub(crate) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl Client {
    /// Boxed, since a call that is refused for its headers lists tools, and listing dispatches.
    pub(crate) fn list<T: Listed>(&self, list: List) -> BoxFuture<'_, Result<Pages<T>, Failure>> {
        async move {
            self.read_pages(list).await.map_err(|failure| self.context.blame(Phase::List, failure))
        }
        .boxed()
    }

    async fn read_pages<T: Listed>(&self, list: List) -> Result<Pages<T>, Failure> {
        let mut pages = Pages { items: Vec::new(), warnings: Vec::new(), ttl: None };
        if !self.connect().await?.declares(list.capability) {
            return Ok(pages);
        }
        let limits = self.context.limits();
        let over = |limit, setting| {
            Failure::malformed(format!(
                "{} is over the limit of {limit} (limits.{setting})",
                list.method
            ))
        };
        let mut deadline = Deadline::new(limits.timeout, limits.total_timeout);
        let (mut cursors, mut identities) = (HashSet::new(), HashSet::new());
        let (mut cursor, mut bytes, mut count) = (None::<Box<RawValue>>, 0, 0);
        for _ in 0..limits.list_pages {
            let params = Object::default().with_some("cursor", cursor.as_deref());
            let result = match self.ask(list.method, params, &mut deadline).await {
                Err(failure) if means_no_more(list, cursor.as_deref(), &failure) => {
                    return Ok(pages);
                }
                Err(failure)
                    if failure
                        .rpc_answer()
                        .is_some_and(|error| error.code == RpcError::METHOD_NOT_FOUND)
                        && list.capability == List::SKILLS.capability =>
                {
                    pages.warn(
                        "it declares skills, but doesn't know skills/list (-32601)".to_owned(),
                    );
                    return Ok(pages);
                }
                result => result?,
            };
            let page = Object::parse(&result).unwrap_or_default();
            // Go writes an empty list as `null`.
            let items =
                page.present(list.member).map_or(Some(Vec::new()), crate::base::json::array);
            let items = items
                .ok_or_else(|| Failure::malformed(format!("`{}` is not an array", list.member)))?;
            (bytes, count) = (bytes + result.get().len(), count + items.len());
            if count > limits.list_items {
                return Err(over(limits.list_items, "list_items"));
            } else if bytes > limits.list_bytes {
                return Err(over(limits.list_bytes, "list_bytes"));
            }
            for raw in items {
                match T::read(&self.context.origin, raw) {
                    Ok(item) if identities.insert(item.identity().to_owned()) => {
                        pages.items.push(item)
                    }
                    Ok(_) => pages
                        .warn(format!("{} repeats items; the first of each is kept", list.method)),
                    Err(reason) => {
                        pages.warn(format!("an item of {} {reason}, and is skipped", list.method))
                    }
                }
            }
            let ttl = page.read::<f64>("ttlMs").map(|millis| Duration::from_millis(millis as u64));
            pages.ttl = pages.ttl.into_iter().chain(ttl).min();
            match page.present("nextCursor") {
                None => return Ok(pages),
                Some(next) if cursors.insert(next.get().to_owned()) => {
                    cursor = Some(next.to_owned())
                }
                Some(_) => {
                    pages.warn(format!(
                        "{} repeats a cursor, so it was read only that far",
                        list.method
                    ));
                    return Ok(pages);
                }
            }
        }
        Err(over(limits.list_pages, "list_pages"))
    }
}

/// Some servers write "no more pages" as an empty cursor and then refuse it, and many that have
/// resources don't know that there are templates.
fn means_no_more(list: List, cursor: Option<&RawValue>, failure: &Failure) -> bool {
    failure.rpc_answer().is_some_and(|error| {
        cursor.is_some_and(|cursor| cursor.get() == r#""""#)
            || (list.method == List::TEMPLATES.method && error.code == RpcError::METHOD_NOT_FOUND)
    })
}
