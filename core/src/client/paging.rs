//! Reading a whole list, however its server pages it.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::Deadline;
use super::{Client, Context, WholeList};
use crate::base::json::{self, Object};
use crate::model::{Failure, Listed, Phase, Topic};
use crate::ports::within;
use crate::wire::{RpcError, meta, method};

/// More warnings than this about one list would bury everything else.
const MAX_WARNINGS: usize = 10;
/// A server that declares no list most likely has only tools, and may ignore any other request.
const GUESSED_LIST_WAIT: Duration = Duration::from_secs(3);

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

/// What a gateway is told of why a list is wanted, so that it tries as hard as the asker would have.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListHints {
    /// It is wanted of this server in particular, and not of all.
    pub(crate) is_named: bool,
    /// No saved copy will do.
    pub(crate) is_renewal: bool,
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
    /// Reads a list that is wanted of this server in particular.
    pub(crate) fn list<T: Listed>(&self, list: List) -> BoxFuture<'_, Result<Pages<T>, Failure>> {
        self.list_for(list, ListHints { is_named: true, is_renewal: false })
    }

    /// Boxed, since a call that is refused for its headers lists tools, and listing dispatches.
    pub(crate) fn list_for<T: Listed>(
        &self,
        list: List,
        hints: ListHints,
    ) -> BoxFuture<'_, Result<Pages<T>, Failure>> {
        async move {
            let pages = self.read_pages(list, hints).await;
            pages.map_err(|failure| self.context.blame(Phase::List, failure))
        }
        .boxed()
    }

    async fn read_pages<T: Listed>(
        &self,
        list: List,
        hints: ListHints,
    ) -> Result<Pages<T>, Failure> {
        let mut reader = PageReader::new(list, &self.context);
        let connection = self.connect().await?;
        if connection.is_in_session() && list.method == List::TOOLS.method {
            let params = Object::default().with("hints", &hints);
            let whole: WholeList<Box<RawValue>> =
                connection.ask_session(list.method, params, None, None).await?;
            for item in &whole.items {
                reader.add_item(item);
            }
            return Ok(Pages { warnings: whole.warnings, ttl: whole.ttl, ..reader.pages });
        }
        if !connection.declares(list.capability) {
            return Ok(reader.pages);
        }
        let limits = self.context.limits();
        let mut deadline = Deadline::new(limits.timeout, limits.total_timeout);
        let mut cursor: Option<Box<RawValue>> = None;
        for _ in 0..limits.list_pages {
            let mut params = Object::default().with_some("cursor", cursor.as_deref());
            if self.context.is_behind_gateway {
                params = params.with("_meta", &Object::default().with(meta::LIST_HINTS, &hints));
            }
            let page = self.ask(list.method, params, &mut deadline);
            let page = if connection.lists_are_guessed && cursor.is_none() {
                let Some(page) = self.unless_missing(list, page).await else {
                    return Ok(reader.pages);
                };
                page
            } else {
                page.await
            };
            match page {
                Ok(page) => cursor = reader.add_page(&page)?,
                Err(failure) if means_no_more(list, cursor.as_deref(), &failure) => cursor = None,
                Err(failure)
                    if list.method == List::SKILLS.method && is_unknown_method(&failure) =>
                {
                    let warning = "it declares skills, but doesn't know skills/list (-32601)";
                    reader.pages.warn(warning.to_owned());
                    cursor = None;
                }
                Err(failure) => return Err(failure),
            }
            if cursor.is_none() {
                return Ok(reader.pages);
            }
        }
        Err(over_limit(list, limits.list_pages, "list_pages"))
    }

    /// The first page of a list that the server didn't declare. `None` if it has no such list.
    async fn unless_missing(
        &self,
        list: List,
        page: impl Future<Output = Result<Box<RawValue>, Failure>>,
    ) -> Option<Result<Box<RawValue>, Failure>> {
        if list.method != List::TOOLS.method {
            // It never promised this list, so no way of not giving it is a fault.
            let page = within(self.context.runtime(), GUESSED_LIST_WAIT, page).await?;
            return page.ok().map(Ok);
        }
        match page.await {
            Err(failure) if is_turned_down(&failure) => None,
            page => Some(page),
        }
    }
}

/// Gathers the pages of one list, within the limits.
struct PageReader<'a, T> {
    list: List,
    context: &'a Context,
    pages: Pages<T>,
    cursors: HashSet<String>,
    identities: HashSet<String>,
    bytes: usize,
    /// Those that were skipped count too.
    item_count: usize,
}

impl<'a, T: Listed> PageReader<'a, T> {
    fn new(list: List, context: &'a Context) -> Self {
        Self {
            list,
            context,
            pages: Pages { items: Vec::new(), warnings: Vec::new(), ttl: None },
            cursors: HashSet::new(),
            identities: HashSet::new(),
            bytes: 0,
            item_count: 0,
        }
    }

    /// Gives the cursor of the next page, if there is one to read.
    fn add_page(&mut self, result: &RawValue) -> Result<Option<Box<RawValue>>, Failure> {
        let List { method, member, .. } = self.list;
        let page = Object::parse(result).unwrap_or_default();
        let items = match page.present(member) {
            // Go writes an empty list as `null`.
            None => Vec::new(),
            Some(items) => json::array(items)
                .ok_or_else(|| Failure::malformed(format!("`{member}` is not an array")))?,
        };
        self.count(items.len(), result.get().len())?;
        for item in items {
            self.add_item(item);
        }
        if let Some(millis) = page.read::<f64>("ttlMs") {
            let ttl = Duration::from_millis(millis as u64);
            self.pages.ttl = Some(self.pages.ttl.unwrap_or(ttl).min(ttl));
        }
        let Some(cursor) = page.present("nextCursor") else { return Ok(None) };
        if !self.cursors.insert(cursor.get().to_owned()) {
            self.pages.warn(format!("{method} repeats a cursor, so it was read only that far"));
            return Ok(None);
        }
        Ok(Some(cursor.to_owned()))
    }

    fn count(&mut self, items: usize, bytes: usize) -> Result<(), Failure> {
        let limits = self.context.limits();
        self.item_count += items;
        self.bytes += bytes;
        if self.item_count > limits.list_items {
            return Err(over_limit(self.list, limits.list_items, "list_items"));
        }
        if self.bytes > limits.list_bytes {
            return Err(over_limit(self.list, limits.list_bytes, "list_bytes"));
        }
        Ok(())
    }

    fn add_item(&mut self, raw: &RawValue) {
        let method = self.list.method;
        match T::read(&self.context.origin, raw) {
            Ok(item) if self.identities.insert(item.identity().to_owned()) => {
                self.pages.items.push(item)
            }
            Ok(_) => self.pages.warn(format!("{method} repeats items; the first of each is kept")),
            Err(reason) => self.pages.warn(format!("an item of {method} {reason}, and is skipped")),
        }
    }
}

fn over_limit(list: List, limit: usize, setting: &str) -> Failure {
    Failure::malformed(format!("{} is over the limit of {limit} (limits.{setting})", list.method))
}

/// Servers say in many ways that they don't know a method.
fn is_turned_down(failure: &Failure) -> bool {
    failure.rpc_answer().is_some()
        || failure.status().is_some_and(|status| matches!(status.as_u16(), 400 | 404 | 405 | 501))
}

fn is_unknown_method(failure: &Failure) -> bool {
    failure.rpc_answer().is_some_and(|error| error.code == RpcError::METHOD_NOT_FOUND)
}

/// Some servers write "no more pages" as an empty cursor and then refuse it, and many that have
/// resources don't know that there are templates.
fn means_no_more(list: List, cursor: Option<&RawValue>, failure: &Failure) -> bool {
    let refused_empty_cursor =
        failure.rpc_answer().is_some() && cursor.is_some_and(|cursor| cursor.get() == r#""""#);
    refused_empty_cursor || (list.method == List::TEMPLATES.method && is_unknown_method(failure))
}
