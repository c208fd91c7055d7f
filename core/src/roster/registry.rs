//! Giving out the current roster, and bringing its lists up to date.

use std::sync::{Arc, Mutex};

use futures::future::join_all;

use super::background::Renewal;
use super::environment::Environment;
use super::freshness::DAY;
use super::instance::BRIEF_WAIT;
use super::notices::Notices;
use super::{Demand, Instance, NameTable, Need, Roster, Servers, Setup, TOOLS, Upstream};
use crate::base::sync::lock;
use crate::client::{List, ListHints, Pages};
use crate::model::{Caller, Changes, Error, HostRoots, Listed, Listing, Problem, ServerChange};
use crate::ports::{Runtime, within};

/// The one part of the engine that changes.
pub(crate) struct Registry {
    pub(super) environment: Arc<Environment>,
    pub(super) current: Mutex<Arc<Roster>>,
    /// Servers of earlier configs that are finishing their calls.
    pub(super) retiring: Arc<Mutex<Vec<Arc<Instance>>>>,
    pub(super) reconfigured: Changes<()>,
    pub(super) notices: Notices,
    /// The names in the latest list that a host or a model was given.
    last_listed: Mutex<Arc<NameTable>>,
}

/// Why a request wants every server's list, which decides how long it waits for one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// To list or search. A slow server is waited for briefly, and then goes on in the background.
    Listing,
    /// To tell what a name means. Each list is waited for, but a running server that has said
    /// nothing of a change isn't asked again, since it may be busy.
    Name,
}

impl Registry {
    /// Starts nothing and reads nothing yet.
    pub(crate) fn new(mut setup: Setup) -> Self {
        let configuration = setup.take_configuration();
        let environment = Arc::new(Environment::new(setup, configuration.limits.starts));
        let servers = Arc::new(Servers::new(configuration, None, &environment));
        let roster = Roster::new(Arc::clone(&servers), environment.generation(), None);
        let registry = Self {
            environment,
            current: Mutex::new(Arc::new(roster)),
            retiring: Arc::default(),
            reconfigured: Changes::default(),
            notices: Notices::default(),
            last_listed: Mutex::default(),
        };
        for upstream in servers.all() {
            registry.register(upstream);
        }
        registry
    }

    /// The adapters that the engine runs on.
    pub(crate) fn adapters(&self) -> &Setup {
        &self.environment.setup
    }

    pub(crate) fn host_roots(&self) -> &Arc<HostRoots> {
        &self.environment.roots
    }

    /// What all servers say has changed, under any config.
    pub(crate) fn changes(&self) -> &Changes<ServerChange> {
        &self.environment.changes
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        self.environment.runtime()
    }

    /// The current roster. However many lists have arrived since the last one, it is made once.
    pub(crate) fn roster(&self) -> Arc<Roster> {
        let mut current = lock(&self.current);
        let generation = self.environment.generation();
        if current.generation != generation {
            *current =
                Arc::new(Roster::new(Arc::clone(&current.servers), generation, Some(&current)));
        }
        Arc::clone(&current)
    }

    /// The latest lists under the config of `earlier`, so that one request sees one config.
    pub(crate) fn roster_after(&self, earlier: &Roster) -> Arc<Roster> {
        let current = self.roster();
        if current.has_same_config_as(earlier) {
            return current;
        }
        Arc::new(Roster::new(Arc::clone(&earlier.servers), current.generation, Some(earlier)))
    }

    /// Brings the tools of `servers` up to `demand`, side by side, and says how each server fared.
    pub(crate) async fn update(&self, servers: &[&Arc<Upstream>], demand: Demand) -> Listing<()> {
        let lists = join_all(servers.iter().map(|upstream| upstream.tools(demand))).await;
        let mut listing = Listing::default();
        for (upstream, served) in servers.iter().zip(lists) {
            listing.note_served(&upstream.label, served);
        }
        listing
    }

    /// Like [`Self::update`], for the server that was named or else for all. The failure of one
    /// that was named is an error.
    pub(crate) async fn update_scope(
        &self,
        roster: &Roster,
        server: Option<&str>,
        need: Need,
    ) -> Result<Listing<()>, Error> {
        let scope = roster.servers.scope(server)?;
        let mut listing = self.update(&scope, Demand::new(need, server.is_some())).await;
        listing.problems.extend(scope.iter().filter_map(|upstream| upstream.unreviewed()));
        if server.is_some() { listing.or_total_failure() } else { Ok(listing) }
    }

    /// Renews those lists that `caller` may see and that have expired, and gives the roster that
    /// has them. It costs nothing for a server whose list is current.
    pub(crate) async fn update_due(
        &self,
        roster: &Roster,
        caller: &Caller,
        reason: Reason,
    ) -> Arc<Roster> {
        let schedule = &self.environment.schedule;
        let mut due = Vec::new();
        for label in schedule.due(self.runtime().wall_time()) {
            if let Some(upstream) = roster.servers.labelled(&label)
                && let Ok(instance) = upstream.shared()
                && upstream.may_grant_tools(caller)
            {
                due.push((upstream.position, instance));
            }
        }
        due.sort_by_key(|(position, _)| *position);
        let update = async |instance: &Arc<Instance>| {
            match reason {
                Reason::Listing => drop(instance.list_promptly(TOOLS).await),
                Reason::Name if instance.tools.is_of_running_server() => {}
                Reason::Name => drop(instance.tools(Demand::of_all(Need::Recent)).await),
            }
            schedule.plan(instance);
        };
        let mut updates = Vec::new();
        for (_, instance) in due {
            updates.push(update(instance));
        }
        join_all(updates).await;
        self.roster_after(roster)
    }

    /// Begins to renew the day-old lists of the servers that `is_wanted` accepts.
    pub(crate) fn renew_old_lists<'r>(
        &self,
        roster: &'r Roster,
        is_wanted: impl Fn(&Upstream) -> bool,
    ) -> Vec<(&'r Instance, Renewal)> {
        let mut renewals = Vec::new();
        for upstream in roster.servers.enabled() {
            if let Ok(instance) = upstream.shared()
                && is_wanted(upstream)
                && instance.tools.is_older_than(DAY)
                && !instance.tools.failed_lately()
            {
                instance.tools.note_served_stale();
                renewals.push((
                    &**instance,
                    instance.renew_in_background(TOOLS, Demand::of_all(Need::Renewed)),
                ));
            }
        }
        renewals
    }

    /// Renews the day-old lists of remote servers, which may never run for any other reason. It
    /// waits a second at most, and says which lists are still old.
    pub(crate) async fn renew_old_remote_lists(&self, roster: &Roster) -> Vec<Problem> {
        let mut waits = Vec::new();
        for (instance, renewal) in self.renew_old_lists(roster, Upstream::is_remote) {
            waits.push(async move {
                match within(self.runtime(), BRIEF_WAIT, renewal.outcome).await {
                    Some(outcome) => outcome.ok()?.err(),
                    // This process may end first, and the next must not wait as well.
                    None => Some(instance.tools.count_as_timed_out().await),
                }
            });
        }
        let failures = join_all(waits).await.into_iter().flatten();
        failures.map(|failure| Problem::Stale(failure.into())).collect()
    }

    /// Asks `server`, or every server, for a list. No saved copy is used.
    pub(crate) async fn list_afresh<T: Listed>(
        &self,
        server: Option<&str>,
        list: List,
    ) -> Result<Listing<T>, Error> {
        let roster = self.roster();
        let scope = roster.servers.scope(server)?;
        let lists = scope.iter().map(|upstream| ask_for_list(upstream, list, server.is_some()));
        let mut listing = Listing::default();
        for (upstream, pages) in scope.iter().zip(join_all(lists).await) {
            match pages {
                Ok(pages) => {
                    listing.note_answer(&upstream.label, &pages.warnings);
                    listing.items.extend(pages.items);
                }
                Err(error) => listing.problems.push(Problem::Unavailable(error)),
            }
        }
        if server.is_some() { listing.or_total_failure() } else { Ok(listing) }
    }

    /// Records the names that were just given out, so that each keeps its meaning until the next list.
    pub(crate) fn note_listed(&self, names: &Arc<NameTable>) {
        let mut last_listed = lock(&self.last_listed);
        if !Arc::ptr_eq(&last_listed, names) {
            *last_listed = Arc::clone(names);
            for collision in names.collisions.values() {
                tracing::warn!("{collision}");
            }
        }
    }

    /// The full name of the tool that was last listed as `name`.
    pub(crate) fn last_listed_as(&self, name: &str) -> Option<String> {
        lock(&self.last_listed).get(name).map(|named| named.tool.full_name())
    }
}

async fn ask_for_list<T: Listed>(
    upstream: &Upstream,
    list: List,
    is_named: bool,
) -> Result<Pages<T>, Error> {
    let instance = upstream.shared()?;
    instance.start(is_named).await?;
    Ok(instance.client.list_for(list, ListHints { is_named, is_renewal: false }).await?)
}
