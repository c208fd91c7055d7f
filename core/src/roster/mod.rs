//! Which servers and tools there are now, and under which names.
//!
//! A [`Roster`] is that answer at one moment, and never changes. The [`Registry`] gives out the
//! current one. From the bottom: a `Catalogue` keeps one list current, an [`Instance`] is one
//! process or connection with its catalogues, and an [`Upstream`] is a server under one config.

mod background;
mod cache;
mod cache_store;
mod catalogue;
mod environment;
mod flat_names;
mod freshness;
pub(crate) mod grants;
mod instance;
mod keywords;
mod labels;
mod lifecycle;
mod names;
mod notices;
mod pin;
mod recent_failure;
mod registry;
mod reviews;
mod schedule;
mod search;
mod servers;
mod setup;
mod snapshot;
mod spec;
mod upstream;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use catalogue::Served;
pub use flat_names::flat_names;
pub(crate) use flat_names::{CALL_TOOL, SEARCH_TOOLS};
pub(crate) use freshness::{DAY, Demand, Need};
pub(crate) use instance::{Instance, PROMPTS, Pick, RESOURCES, SKILLS, TEMPLATES, TOOLS};
pub(crate) use labels::derive_label;
pub use labels::label_for;
pub(crate) use names::{Collision, NameTable, NamedTool, Offer, listed_names};
pub(crate) use pin::{Pin, PinRecord};
pub(crate) use registry::{Reason, Registry};
pub(crate) use search::{Query, unless_it_panics};
pub(crate) use servers::Servers;
pub use setup::{Configuration, Setup};
pub(crate) use snapshot::Snapshot;
pub use spec::{ServerSpec, TransportKind};
pub(crate) use upstream::Upstream;
pub(crate) use view::{Permission, View};

use crate::model::{Caller, ToolDefinition};
use crate::ports::{Index, Ranker};

/// The servers and their tools at one moment.
pub(crate) struct Roster {
    pub(crate) servers: Arc<Servers>,
    /// Each server's tools before policy, at the server's position. `None` if they aren't known.
    lists: Vec<Option<Snapshot<ToolDefinition>>>,
    /// How many new lists there had been when it was made.
    generation: u64,
    derived: Arc<Derived>,
    views: Mutex<HashMap<view::ViewKey, Arc<View>>>,
}

/// What follows from the tools alone. Each part is worked out when it is first needed, and the
/// next roster keeps it if its tools are the same.
#[derive(Default)]
struct Derived {
    permitted: OnceLock<Vec<ToolDefinition>>,
    flat_names: OnceLock<Arc<NameTable>>,
    listed_names: OnceLock<Arc<NameTable>>,
    by_own_name: OnceLock<HashMap<String, Vec<ToolDefinition>>>,
    index: async_lock::OnceCell<Arc<dyn Index>>,
    /// Those of the rankers that searches have chosen instead of the engine's own.
    other_indexes: async_lock::Mutex<Vec<RankerIndex>>,
}

type RankerIndex = (Arc<dyn Ranker>, Arc<dyn Index>);

impl Roster {
    /// Gathers the lists that are in memory.
    fn new(servers: Arc<Servers>, generation: u64, previous: Option<&Self>) -> Self {
        let lists =
            servers.all.iter().map(|upstream| upstream.shared().ok()?.tools.snapshot()).collect();
        let mut roster =
            Self { servers, lists, generation, derived: Arc::default(), views: Mutex::default() };
        if let Some(previous) = previous
            && roster.has_same_tools_as(previous)
        {
            roster.derived = Arc::clone(&previous.derived);
        }
        roster
    }

    pub(crate) fn has_same_config_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.servers, &other.servers)
    }

    fn has_same_tools_as(&self, other: &Self) -> bool {
        self.has_same_config_as(other)
            && self.lists.iter().zip(&other.lists).all(|lists| match lists {
                (Some(ours), Some(theirs)) => Arc::ptr_eq(&ours.items, &theirs.items),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            })
    }

    /// The tools of `upstream` before policy, if they are known.
    pub(crate) fn list_of(&self, upstream: &Upstream) -> Option<&Snapshot<ToolDefinition>> {
        self.lists.get(upstream.position)?.as_ref()
    }

    pub(crate) fn instructions_of(&self, upstream: &Upstream) -> Option<&str> {
        self.list_of(upstream)?.instructions.as_deref()
    }

    /// The user's own words for `tool`, with commas between.
    pub(crate) fn keywords_of(&self, tool: &ToolDefinition) -> String {
        match self.servers.labelled(tool.server()) {
            Some(upstream) => upstream.spec.keywords.of(tool.name()),
            None => String::new(),
        }
    }

    /// The servers that are enabled, and whose tools aren't known.
    pub(crate) fn unlisted(&self) -> Vec<&Arc<Upstream>> {
        self.servers.enabled().filter(|upstream| self.list_of(upstream).is_none()).collect()
    }

    /// The tools that `upstream` has for `caller`. An isolated server may give each caller others.
    pub(crate) fn tools_for(&self, upstream: &Upstream, caller: &Caller) -> Arc<[ToolDefinition]> {
        if upstream.is_isolated()
            && let Ok(instance) = upstream.instance_for(caller)
            && let Some(own) = instance.tools.snapshot()
        {
            return own.items;
        }
        self.list_of(upstream).map(|list| Arc::clone(&list.items)).unwrap_or_default()
    }

    /// Every tool with its server, in catalogue order. Denied tools too.
    fn all_tools(&self) -> impl Iterator<Item = (&Arc<Upstream>, &ToolDefinition)> {
        self.servers.all.iter().flat_map(|upstream| {
            let tools = self.list_of(upstream).map_or(&[][..], |list| &list.items);
            tools.iter().map(move |tool| (upstream, tool))
        })
    }

    /// The tools that the policy permits, in catalogue order. A position in the index is one here.
    pub(crate) fn permitted(&self) -> &[ToolDefinition] {
        self.derived.permitted.get_or_init(|| {
            let permitted = self.all_tools().filter(|(upstream, tool)| upstream.permits(tool));
            permitted.map(|(_, tool)| tool.clone()).collect()
        })
    }
}
