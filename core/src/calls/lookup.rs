//! Getting the lists that it takes to say what a name means, and no others.

use std::sync::Arc;

use super::Engine;
use super::resolve::{closest_servers, on_any_server, resolve, suggestions, unknown};
use crate::base::spelling::near_misses;
use crate::model::{Access, Caller, Error, Listing, Phase, Problem, ToolDefinition};
use crate::roster::{Demand, NameTable, Need, Reason, Roster, Upstream};

/// Where a name points. The server may turn out not to have such a tool.
pub(super) struct Target {
    pub(super) roster: Arc<Roster>,
    pub(super) upstream: Arc<Upstream>,
    pub(super) own_name: String,
}

impl Engine {
    /// The tool called `name`, for someone who only wants to read about it.
    pub(crate) async fn describe(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<ToolDefinition, Error> {
        let roster = self.registry.roster();
        let names_server = roster.servers.split_full_name(name).is_some();
        let demand = Demand::new(Need::Recent, names_server);
        let target = self.locate(&roster, caller, name, demand).await?;
        let roster = self.list_target(caller, &target, demand).await?;
        let tool = resolve(&roster, caller, &target)?;
        tool.warn_if_unreviewed();
        Ok(tool)
    }

    /// The full name of the tool that `server` calls `tool`.
    pub(crate) fn full_name_on(&self, server: &str, tool: &str) -> Result<String, Error> {
        Ok(format!("{}/{tool}", self.registry.roster().servers.named(server)?.label))
    }

    /// Whether the lists that are in memory have the target's tool.
    pub(super) fn is_listed(&self, caller: &Caller, target: &Target) -> bool {
        let tools = self.registry.roster_after(&target.roster).tools_for(&target.upstream, caller);
        tools.iter().any(|tool| tool.name() == target.own_name)
    }

    /// Finds the server that `name` is for.
    pub(super) async fn locate(
        &self,
        roster: &Arc<Roster>,
        caller: &Caller,
        name: &str,
        demand: Demand,
    ) -> Result<Target, Error> {
        let roster = Arc::clone(roster);
        if let Some((upstream, own_name)) = roster.servers.split_full_name(name) {
            let upstream = Arc::clone(upstream);
            return Ok(Target { roster, upstream, own_name: own_name.to_owned() });
        }
        // Boxed, so that a call by full name doesn't pay for the size of this.
        let tool = Box::pin(self.find_on_any_server(&roster, caller, name, demand)).await?;
        let upstream = Arc::clone(roster.servers.named(tool.server())?);
        Ok(Target { roster, upstream, own_name: tool.name().to_owned() })
    }

    /// A roster in which the target's server has a list as current as `demand` needs. A list that
    /// lacks the tool is renewed.
    pub(super) async fn list_target(
        &self,
        caller: &Caller,
        target: &Target,
        demand: Demand,
    ) -> Result<Arc<Roster>, Error> {
        let Target { roster, upstream, own_name } = target;
        // What is refused even if it is read-only needs no server started to say so.
        if !upstream.grants_name(caller, own_name)
            || upstream.access(own_name, true) == Access::Deny
        {
            return Err(upstream.denied(own_name));
        }
        let instance = upstream.instance_for(caller)?;
        if demand.need == Need::Running
            && instance.client.context.session.is_some()
            && Box::pin(instance.list_only(own_name)).await?
        {
            return Ok(self.registry.roster_after(roster));
        }
        for need in [demand.need, Need::Renewed] {
            let served = instance.tools(demand.needing(need)).await;
            let is_listed = served
                .snapshot
                .is_some_and(|list| list.items.iter().any(|tool| tool.name() == own_name));
            if let Some(failure) = served.failure {
                // A server must not hide a change from `changed = "deny"` by failing to list it.
                let bars_call = failure.phase() == Phase::Start || upstream.denies_changed();
                if !is_listed || (need == Need::Running && bars_call) {
                    return Err(failure.into());
                }
                tracing::warn!("{}", Problem::Stale(failure.into()));
            }
            if is_listed {
                break;
            }
        }
        Ok(self.registry.roster_after(roster))
    }

    async fn find_on_any_server(
        &self,
        roster: &Roster,
        caller: &Caller,
        name: &str,
        demand: Demand,
    ) -> Result<ToolDefinition, Error> {
        let mut roster = self.load_saved_lists(roster, caller).await;
        // `nowhere/tool` is far more likely a misspelt server than a reason to start them all.
        let is_misspelt_server = name.contains('/') && roster.with_own_name(name).is_empty();
        if demand.need != Need::Saved && !is_misspelt_server {
            roster = self.registry.update_due(&roster, caller, Reason::Name).await;
        }
        if let Some(tool) = on_any_server(&roster, caller, name)? {
            return Ok(tool);
        }

        let owners = servers_where(&roster, caller, |upstream| upstream.may_have_flat_name(name));
        let listing = self.renew_for_unknown_name(&roster, caller, name, &owners, demand).await;
        let renewed = self.registry.roster_after(&roster);
        if let Some(tool) = on_any_server(&renewed, caller, name)? {
            return Ok(tool);
        }
        if let Some((server, _)) = name.split_once('/') {
            if suggestions(&renewed, caller, name).is_empty() {
                renewed.servers.named(server)?;
            }
        } else if let Some(error) = failure_among(&listing, &owners) {
            return Err(error);
        } else if let Some(error) = listing.total_failure() {
            return Err(error.clone());
        }
        Err(unknown(&renewed, caller, name))
    }

    /// Renews the lists that `name` may have been added to since they were saved.
    async fn renew_for_unknown_name(
        &self,
        roster: &Roster,
        caller: &Caller,
        name: &str,
        owners: &[&Arc<Upstream>],
        demand: Demand,
    ) -> Listing<()> {
        let mut servers = owners.to_vec();
        servers.extend(closest_servers(roster, caller, name));
        servers.sort_by_key(|upstream| upstream.position);
        servers.dedup_by_key(|upstream| upstream.position);
        if servers.is_empty() && !name.contains('/') {
            if self.registry.adapters().is_gateway {
                // A name that a model makes up must not start every server, nor wait for them.
                self.registry.update_due(roster, caller, Reason::Listing).await;
                self.registry.renew_old_lists(roster, |upstream| upstream.may_grant_tools(caller));
            } else {
                servers = roster.servers.enabled().collect();
            }
        }
        self.registry.update(&servers, demand.widened(Need::Renewed)).await
    }

    /// The full name of the tool that is listed as `name` in the table that `names` gives. No other
    /// reading of the name is tried, so it never comes to mean another tool.
    pub(crate) async fn listed_as(
        &self,
        caller: &Caller,
        name: &str,
        names: fn(&Roster) -> &Arc<NameTable>,
    ) -> Result<String, Error> {
        if let Some(full_name) = self.registry.last_listed_as(name) {
            return Ok(full_name);
        }
        // The list may have been another replica's. Going through all the servers is the last resort.
        let roster = self.registry.roster();
        let may_own = |upstream: &Arc<Upstream>| {
            !upstream.spec.serving.prefix || upstream.may_have_flat_name(name)
        };
        if !roster.view(caller).unlisted.iter().any(may_own)
            && let Some(named) = names(&roster).get(name)
        {
            return Ok(named.tool.full_name());
        }
        Box::pin(self.find_listed(caller, name, names)).await
    }

    async fn find_listed(
        &self,
        caller: &Caller,
        name: &str,
        names: fn(&Roster) -> &Arc<NameTable>,
    ) -> Result<String, Error> {
        let first = self.registry.roster();
        let is_gateway = self.registry.adapters().is_gateway;
        let lacks_prefix = |upstream: &Upstream| is_gateway && !upstream.spec.serving.prefix;
        let owners = servers_where(&first, caller, |upstream| {
            upstream.is_enabled() && (lacks_prefix(upstream) || upstream.may_have_flat_name(name))
        });
        let demand = Demand::named(Need::Saved);
        let mut failure = None;
        let mut roster = Arc::clone(&first);
        for need in [Need::Saved, Need::Recent, Need::Renewed] {
            failure =
                failure_among(&self.registry.update(&owners, demand.needing(need)).await, &owners);
            roster = self.registry.roster_after(&first);
            // A server that isn't listed may have a tool that changes whose flat name this is.
            let are_all_known =
                owners.iter().all(|owner| lacks_prefix(owner) || roster.list_of(owner).is_some());
            if are_all_known && let Some(named) = names(&roster).get(name) {
                return Ok(named.tool.full_name());
            }
            if let Some(collision) = names(&roster).collisions.get(name) {
                tracing::warn!("{collision}");
                let with_name =
                    roster.usable_by(caller).into_iter().filter(|tool| tool.name() == name);
                let candidates: Vec<_> = with_name.map(ToolDefinition::full_name).collect();
                if !candidates.is_empty() {
                    return Err(Error::Ambiguous { name: name.to_owned(), candidates });
                }
            }
        }
        if let Some(error) = failure {
            return Err(error);
        }
        let usable = names(&roster).entries.iter().filter(|named| named.is_usable_by(caller));
        let suggestions = near_misses(name, usable.map(|named| &named.name));
        Err(Error::Unknown { what: "tool", name: name.to_owned(), server: None, suggestions })
    }

    /// Reads the saved lists that aren't in memory yet.
    async fn load_saved_lists(&self, roster: &Roster, caller: &Caller) -> Arc<Roster> {
        let view = roster.view(caller);
        let unlisted: Vec<_> = view.unlisted.iter().collect();
        self.registry.update(&unlisted, Demand::of_all(Need::Saved)).await;
        self.registry.roster_after(roster)
    }
}

/// The servers that fit, among those that may have tools for `caller`.
fn servers_where<'r>(
    roster: &'r Roster,
    caller: &Caller,
    fits: impl Fn(&Upstream) -> bool,
) -> Vec<&'r Arc<Upstream>> {
    let all = roster.servers.all().iter();
    all.filter(|upstream| {
        fits(upstream) && upstream.may_grant_tools(caller) && !upstream.is_ourselves()
    })
    .collect()
}

/// The first failure in `listing` that is of one of `servers`.
fn failure_among(listing: &Listing<()>, servers: &[&Arc<Upstream>]) -> Option<Error> {
    for problem in listing.problems() {
        if let Problem::Unavailable(error) | Problem::Stale(error) = problem
            && servers.iter().any(|upstream| error.server() == Some(&upstream.label))
        {
            return Some(error.clone());
        }
    }
    None
}
