//! From a name that someone gave to the one tool that it means. No server is asked here.

use std::sync::Arc;

use super::lookup::Target;
use crate::base::spelling::{near_misses, rank_near_misses};
use crate::model::{Caller, Error, ToolDefinition};
use crate::roster::{Roster, Upstream};

/// The tool that `target` points to, if `caller` and the policy both allow it.
pub(super) fn resolve(
    roster: &Roster,
    caller: &Caller,
    target: &Target,
) -> Result<ToolDefinition, Error> {
    let Target { upstream, own_name, .. } = target;
    let tool = on_server(roster, caller, upstream, own_name)?;
    if !upstream.grants_tool(caller, &tool) {
        return Err(upstream.denied(own_name));
    }
    if !upstream.permits(&tool) {
        return Err(upstream.refusal_of(&tool));
    }
    Ok(tool)
}

fn on_server(
    roster: &Roster,
    caller: &Caller,
    upstream: &Upstream,
    own_name: &str,
) -> Result<ToolDefinition, Error> {
    let tools = roster.tools_for(upstream, caller);
    if let Some(tool) = tools.iter().find(|tool| tool.name() == own_name) {
        return Ok(tool.clone());
    }
    let name = format!("{}/{own_name}", upstream.label);
    let usable =
        tools.iter().filter(|tool| upstream.permits(tool) && upstream.grants_tool(caller, tool));
    let mut close = near_misses(&name, usable.map(ToolDefinition::full_name));
    if close.is_empty() {
        close = suggestions(roster, caller, &name);
    }
    Err(Error::Unknown {
        what: "tool",
        name,
        server: Some(upstream.label.to_string()),
        suggestions: close,
    })
}

/// The tool that has `name` as its own, flat or listed name.
///
/// One that may not be used is given only where no other fits, so that it is refused by name.
pub(super) fn on_any_server(
    roster: &Roster,
    caller: &Caller,
    name: &str,
) -> Result<Option<ToolDefinition>, Error> {
    match among(roster, caller, name, |upstream| !upstream.spec.is_secondary)? {
        Some(tool) => Ok(Some(tool)),
        None => among(roster, caller, name, |_| true),
    }
}

fn among(
    roster: &Roster,
    caller: &Caller,
    name: &str,
    counts: fn(&Upstream) -> bool,
) -> Result<Option<ToolDefinition>, Error> {
    let upstream_of = |tool: &ToolDefinition| roster.servers.labelled(tool.server());
    let is_granted = |tool: &ToolDefinition| {
        upstream_of(tool).is_some_and(|upstream| upstream.grants_tool(caller, tool))
    };
    let is_permitted =
        |tool: &ToolDefinition| upstream_of(tool).is_some_and(|upstream| upstream.permits(tool));

    let mut matches: Vec<&ToolDefinition> = roster.with_own_name(name).iter().collect();
    matches.retain(|tool| upstream_of(tool).is_some_and(|upstream| counts(upstream)));
    for table in [roster.flat_names(), roster.listed_names()] {
        let Some(named) = table.get(name).filter(|named| counts(&named.upstream)) else { continue };
        // The flat name of a denied tool must not fall through to some other tool.
        if !named.is_permitted && is_granted(&named.tool) {
            return Ok(Some(named.tool.clone()));
        }
        if !matches.iter().any(|tool| tool.full_name() == named.tool.full_name()) {
            matches.push(&named.tool);
        }
    }
    matches.sort_by_key(|tool| upstream_of(tool).map(|upstream| upstream.position));

    let usable: Vec<_> =
        matches.iter().copied().filter(|tool| is_granted(tool) && is_permitted(tool)).collect();
    let mut candidates: Vec<_> = usable.iter().map(|tool| tool.full_name()).collect();
    let Some(&tool) = usable.first() else { return Ok(matches.first().copied().cloned()) };

    // With staging down, `delete` must not come to mean production's.
    if usable.len() == 1 && !tool.is_pinned_as_read_only() {
        for upstream in &roster.view(caller).unlisted {
            if counts(upstream) && (tool.name() == name || upstream.may_have_flat_name(name)) {
                candidates.push(format!("{}/…", upstream.label));
            }
        }
    }
    if candidates.len() > 1 {
        return Err(Error::Ambiguous { name: name.to_owned(), candidates });
    }
    Ok(Some(tool.clone()))
}

pub(super) fn unknown(roster: &Roster, caller: &Caller, name: &str) -> Error {
    Error::Unknown {
        what: "tool",
        name: name.to_owned(),
        server: None,
        suggestions: suggestions(roster, caller, name),
    }
}

/// The full names of the tools that `caller` may use and that `name` is close to.
pub(crate) fn suggestions(roster: &Roster, caller: &Caller, name: &str) -> Vec<String> {
    near_misses(name, roster.usable_by(caller).into_iter().map(ToolDefinition::full_name))
}

/// The servers of the tools that `name` is closest to.
pub(super) fn closest_servers<'r>(
    roster: &'r Roster,
    caller: &Caller,
    name: &str,
) -> Vec<&'r Arc<Upstream>> {
    let misses =
        rank_near_misses(name, roster.usable_by(caller).into_iter().map(ToolDefinition::full_name));
    let Some(best) = misses.first() else { return Vec::new() };
    let closest = misses.iter().filter(|miss| miss.distance == best.distance);
    closest
        .filter_map(|miss| roster.servers.split_full_name(&miss.name))
        .map(|(upstream, _)| upstream)
        .collect()
}
