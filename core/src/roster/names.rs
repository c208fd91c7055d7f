//! The names of tools that have no `server/` in them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{Roster, Upstream, flat_names};
use crate::base::text::one_line;
use crate::model::{Caller, Error, ToolDefinition};

/// One name for each tool.
#[derive(Default)]
pub(crate) struct NameTable {
    /// In catalogue order. Denied tools have names too, so that a change of policy renames nothing.
    pub(crate) entries: Vec<NamedTool>,
    positions: HashMap<String, usize>,
    /// The positions of the tools whose entry says `tool_search = false`.
    always_listed: Vec<usize>,
    /// The positions of the tools that belong to an MCP App.
    of_apps: Vec<usize>,
    /// The names that no tool has, since several would.
    pub(crate) collisions: BTreeMap<String, Error>,
}

pub(crate) struct NamedTool {
    pub(crate) name: String,
    pub(crate) tool: ToolDefinition,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) is_permitted: bool,
}

impl NamedTool {
    pub(crate) fn is_usable_by(&self, caller: &Caller) -> bool {
        self.is_permitted && self.upstream.grants_tool(caller, &self.tool)
    }
}

/// A tool or a prompt that needs a name.
#[derive(Clone, Copy)]
pub(crate) struct Offer<'a> {
    pub(crate) server: &'a str,
    pub(crate) own_name: &'a str,
    pub(crate) has_prefix: bool,
    pub(crate) is_secondary: bool,
}

/// A name that several servers with no prefix have.
pub(crate) struct Collision {
    name: String,
    pub(crate) error: Error,
}

impl Collision {
    pub(crate) fn new(name: &str, server: &str, owners: &[&str]) -> Self {
        let reason = format!(
            "`{}` is a name on {}. Remove `prefix = false` from one",
            one_line(name, 200),
            owners.join(" and on ")
        );
        Self { name: name.to_owned(), error: Error::Config { server: server.to_owned(), reason } }
    }
}

/// The name of each offer: its flat name, or its own if it has no prefix.
pub(crate) fn listed_names(offers: &[Offer<'_>]) -> Vec<Result<String, Collision>> {
    let mut names = names_among_equals(offers);
    if !offers.iter().any(|offer| offer.is_secondary) {
        return names;
    }
    // The others are named as if the secondary servers weren't there.
    let primary: Vec<_> = offers.iter().copied().filter(|offer| !offer.is_secondary).collect();
    let primary_names = names_among_equals(&primary);
    let taken: HashSet<String> = primary_names.iter().flatten().cloned().collect();
    let mut primary_names = primary_names.into_iter();
    for (name, offer) in names.iter_mut().zip(offers) {
        if offer.is_secondary {
            if let Ok(own) = name
                && taken.contains(own)
            {
                *name = Err(Collision::new(own, offer.server, &[offer.server, "another server"]));
            }
        } else if let Some(primary_name) = primary_names.next() {
            *name = primary_name;
        }
    }
    names
}

fn names_among_equals(offers: &[Offer<'_>]) -> Vec<Result<String, Collision>> {
    let prefixed: Vec<_> = offers
        .iter()
        .filter(|offer| offer.has_prefix)
        .map(|offer| (offer.server, offer.own_name))
        .collect();
    let mut flat = flat_names(&prefixed).into_iter();
    if prefixed.len() == offers.len() {
        return flat.map(Ok).collect();
    }
    let mut names = Vec::with_capacity(offers.len());
    for offer in offers {
        let flat_name = if offer.has_prefix { flat.next() } else { None };
        names.push(flat_name.unwrap_or_else(|| offer.own_name.to_owned()));
    }
    let mut owners = HashMap::<&str, Vec<&str>>::new();
    for (name, offer) in names.iter().zip(offers) {
        owners.entry(name).or_default().push(offer.server);
    }
    let unless_shared = |(name, offer): (&String, &Offer<'_>)| match owners.get(name.as_str()) {
        Some(owners) if owners.len() > 1 => Err(Collision::new(name, offer.server, owners)),
        _ => Ok(name.clone()),
    };
    names.iter().zip(offers).map(unless_shared).collect()
}

impl NameTable {
    fn new(roster: &Roster, has_prefix: fn(&Upstream) -> bool) -> Self {
        // With no prefix a denied tool has no name, so that denying it settles a collision.
        let tools: Vec<_> = roster
            .all_tools()
            .filter(|(upstream, tool)| has_prefix(upstream) || upstream.permits(tool))
            .collect();
        let offers: Vec<_> = tools
            .iter()
            .map(|(upstream, tool)| Offer {
                server: tool.server(),
                own_name: tool.name(),
                has_prefix: has_prefix(upstream),
                is_secondary: upstream.spec.is_secondary,
            })
            .collect();
        let mut table = Self::default();
        for (name, (upstream, tool)) in listed_names(&offers).into_iter().zip(tools) {
            match name {
                Ok(name) => table.add(name, upstream, tool),
                Err(collision) => {
                    table.collisions.insert(collision.name, collision.error);
                }
            }
        }
        table
    }

    fn add(&mut self, name: String, upstream: &Arc<Upstream>, tool: &ToolDefinition) {
        let position = self.entries.len();
        if upstream.spec.serving.tool_search == Some(false) {
            self.always_listed.push(position);
        }
        if tool.is_of_an_app() {
            self.of_apps.push(position);
        }
        self.positions.insert(name.clone(), position);
        let is_permitted = upstream.permits(tool);
        self.entries.push(NamedTool {
            name,
            tool: tool.clone(),
            upstream: Arc::clone(upstream),
            is_permitted,
        });
    }

    pub(crate) fn get(&self, name: &str) -> Option<&NamedTool> {
        self.entries.get(*self.positions.get(name)?)
    }

    /// The tools that a gateway lists even in search mode.
    pub(crate) fn always_listed(&self) -> impl Iterator<Item = &NamedTool> {
        self.always_listed.iter().filter_map(|position| self.entries.get(*position))
    }

    pub(crate) fn of_apps(&self) -> impl Iterator<Item = &NamedTool> {
        self.of_apps.iter().filter_map(|position| self.entries.get(*position))
    }
}

impl Roster {
    /// Each tool as `server_tool`.
    pub(crate) fn flat_names(&self) -> &Arc<NameTable> {
        self.derived.flat_names.get_or_init(|| Arc::new(NameTable::new(self, |_| true)))
    }

    /// Each tool as a gateway lists it: by its flat name, or its own where `prefix = false`.
    pub(crate) fn listed_names(&self) -> &Arc<NameTable> {
        self.derived.listed_names.get_or_init(|| {
            if self.servers.enabled().all(|upstream| upstream.spec.serving.prefix) {
                return Arc::clone(self.flat_names());
            }
            Arc::new(NameTable::new(self, |upstream| upstream.spec.serving.prefix))
        })
    }

    /// The tools that their servers call `name`. Denied tools too.
    pub(crate) fn with_own_name(&self, name: &str) -> &[ToolDefinition] {
        let by_own_name = self.derived.by_own_name.get_or_init(|| {
            let mut by_own_name = HashMap::<String, Vec<ToolDefinition>>::new();
            for (_, tool) in self.all_tools() {
                by_own_name.entry(tool.name().to_owned()).or_default().push(tool.clone());
            }
            by_own_name
        });
        by_own_name.get(name).map_or(&[], Vec::as_slice)
    }
}
