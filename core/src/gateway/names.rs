//! The name under which each tool is served.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Inner;
use crate::base::sync::lock;
use crate::model::{Error, ToolDefinition};
use crate::toolkit::catalogue::{Moment, Need};
use crate::toolkit::search_functions::{CALL_TOOL, SEARCH_TOOLS};
use crate::toolkit::skill_function::SKILL;
use crate::toolkit::{Snapshot, flat_names};

#[derive(Default)]
pub(super) struct Names {
    snapshot: Arc<Snapshot>,
    /// The tools that policy permits, in catalogue order.
    pub(super) listed: Vec<(String, ToolDefinition)>,
    places: HashMap<String, usize>,
    /// The names that no tool has, since several would.
    pub(super) collisions: BTreeMap<String, Error>,
}

impl Names {
    pub(super) fn get(&self, name: &str) -> Option<&ToolDefinition> {
        self.listed.get(*self.places.get(name)?).map(|(_, tool)| tool)
    }
}

/// The served name of each `(server, own name, has a prefix)`, or the error if several would have it.
pub(super) fn serve_as(
    items: &[(&str, &str, bool)],
    reserved: &[&str],
) -> Vec<Result<String, (String, Error)>> {
    let prefixed: Vec<_> = items
        .iter()
        .filter(|(_, _, has_prefix)| *has_prefix)
        .map(|&(server, name, _)| (server, name))
        .collect();
    let mut flat = flat_names(&prefixed).into_iter();
    let names: Vec<String> = items
        .iter()
        .map(|&(_, name, has_prefix)| {
            has_prefix.then(|| flat.next()).flatten().unwrap_or_else(|| name.to_owned())
        })
        .collect();
    let mut owners = HashMap::<&str, Vec<&str>>::from_iter(
        reserved.iter().map(|name| (*name, vec!["Pegboard"])),
    );
    for (name, (server, ..)) in names.iter().zip(items) {
        owners.entry(name).or_default().push(server);
    }
    let judge = |(name, (server, ..)): (&String, &(&str, &str, bool))| match owners
        .get(name.as_str())
        .filter(|owners| owners.len() > 1)
    {
        None => Ok(name.clone()),
        Some(owners) => {
            let reason = format!(
                "`{}` is a name on {}. Remove `prefix = false` from one",
                crate::base::text::one_line(name, 200),
                owners.join(" and on ")
            );
            Err((name.clone(), Error::Config { server: (*server).to_owned(), reason }))
        }
    };
    names.iter().zip(items).map(judge).collect()
}

impl Inner {
    /// By the catalogues that are at hand.
    pub(super) async fn names(&self) -> Result<Arc<Names>, Error> {
        let (snapshot, _) = self.toolkit.snapshot(None, Need::AtHand, Moment::now()).await?;
        let mut latest = lock(&self.names);
        if !Arc::ptr_eq(&latest.snapshot, &snapshot) {
            *latest = Arc::new(self.name_all(snapshot));
        }
        Ok(Arc::clone(&latest))
    }

    fn name_all(&self, snapshot: Arc<Snapshot>) -> Names {
        let of_member = |tool| {
            let member = self.members.get(ToolDefinition::server(tool))?;
            Some((tool, member.spec.serving.prefix, member.shared.upstream.permits(tool)))
        };
        // A denied tool keeps its flat name, so that a change of policy renames nothing. With no
        // prefix it has none, so that denying it settles a collision.
        let tools: Vec<_> = snapshot
            .all()
            .filter_map(of_member)
            .filter(|(_, has_prefix, is_permitted)| *has_prefix || *is_permitted)
            .collect();
        let items: Vec<_> = tools
            .iter()
            .map(|(tool, has_prefix, _)| (tool.server(), tool.name(), *has_prefix))
            .collect();
        let reserved: &[&str] =
            if self.offers_search() { &[SEARCH_TOOLS, CALL_TOOL, SKILL] } else { &[] };
        let mut names = Names { snapshot: Arc::clone(&snapshot), ..Names::default() };
        for (name, (tool, _, is_permitted)) in serve_as(&items, reserved).into_iter().zip(tools) {
            match name {
                Ok(name) if is_permitted => {
                    names.places.insert(name.clone(), names.listed.len());
                    names.listed.push((name, tool.clone()));
                }
                Ok(_) => {}
                Err((name, error)) => drop(names.collisions.insert(name, error)),
            }
        }
        names.collisions.values().for_each(|error| tracing::warn!("{error}"));
        names
    }

    pub(super) fn offers_search(&self) -> bool {
        self.mode == crate::Mode::Search
            || self.members.values().any(|member| member.spec.serving.tool_search == Some(true))
    }
}
