//! From the gathered entries to the list of specs.
//!
//! Across clients, one server is listed once under all of its filters, and two servers with one
//! name both stay.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use pegboard_core::{Access, Policy, ServerSpec};

use super::names::{Names, label};
use super::{Servers, Sourced, tighten};
use crate::Host;
use crate::client::Client;
use crate::entry::{Overlay, Resolved};
use crate::rules::{Standing, Subject};
use crate::sandbox::SandboxSetting;
use crate::variables::{Added, Scope};

/// What is known of a server besides its spec.
#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    pub(crate) started_by: Vec<Host>,
    pub(crate) unset_variable: Option<String>,
    /// It is secondary, and no overlay names it.
    pub(crate) is_unasked_for: bool,
    pub(crate) is_own_gateway: bool,
    pub(crate) is_disabled: bool,
    /// The client and name of each entry that describes it.
    pub(crate) entries: Vec<(Client, String)>,
}

pub(super) struct Found<'a> {
    sourced: &'a Sourced,
    resolved: Resolved,
    pub(super) name: String,
    /// All that a policy may know it by.
    pub(super) names: Vec<String>,
    rank: Client,
    entries: Vec<(Client, String)>,
    sources: Vec<&'a str>,
    filter: Policy,
    sandbox: SandboxSetting,
    is_disabled: bool,
    is_secondary: bool,
    has_overlay: bool,
    started_by: Vec<Host>,
}

impl<'a> Found<'a> {
    fn new(sourced: &'a Sourced, resolved: Resolved) -> Self {
        let mut found = Self {
            sourced,
            resolved,
            name: sourced.entry.name.clone(),
            names: vec![sourced.entry.name.clone()],
            rank: sourced.rank(),
            entries: vec![(sourced.scope.client, sourced.entry.name.clone())],
            sources: vec![&sourced.source],
            filter: Policy::new(),
            sandbox: sourced.sandbox.clone(),
            is_disabled: false,
            is_secondary: sourced.entry.is_secondary,
            has_overlay: false,
            started_by: Vec::new(),
        };
        // A policy for `name-client` must hold even when no clash gives the server that name.
        found.names.push(found.suffixed_name());
        for host in &sourced.entry.from {
            found.names.push(format!("{}-{host}", label(&sourced.entry.name)));
        }
        found
    }

    pub(super) fn suffixed_name(&self) -> String {
        format!("{}-{}", label(&self.name), self.rank.suffix())
    }

    fn absorb(&mut self, same: Self) {
        // A moved entry's settings count first, but the label stays what it was before the move.
        if same.rank < self.rank && !same.is_secondary {
            (self.rank, self.name) = (same.rank, same.name);
        }
        self.entries.extend(same.entries);
        // The source is part of a saved catalogue's name, which a secondary copy must not change.
        if self.is_secondary || !same.is_secondary {
            self.sources.extend(same.sources);
        }
        if self.is_disabled && !same.is_disabled {
            self.is_disabled = false;
            self.is_secondary = same.is_secondary;
        }
        tighten(&mut self.filter, same.filter);
        self.sandbox.tighten(&same.sandbox);
        self.names.extend(same.names);
        self.started_by.extend(same.started_by);
    }

    fn finish(mut self) -> (ServerSpec, Facts) {
        let mut spec = self.sandbox.apply_to(self.resolved.spec);
        if self.sourced.is_a_projects_server() {
            spec = spec.project(&self.sourced.scope.workspace);
        }
        if spec.name() != self.name {
            spec = spec.renamed(self.name);
        }
        for name in &self.names {
            spec = spec.alias(name).alias(label(name));
        }
        self.started_by.sort();
        self.started_by.dedup();
        self.sources.dedup();
        (
            spec.source(self.sources.join(", "))
                .filter(self.filter)
                .disabled(self.is_disabled)
                .secondary(self.is_secondary),
            Facts {
                is_own_gateway: self.sourced.entry.is_own_gateway(),
                is_disabled: self.is_disabled,
                entries: self.entries,
                started_by: self.started_by,
                unset_variable: self.resolved.unset_variable,
                is_unasked_for: self.is_secondary && !self.has_overlay,
            },
        )
    }
}

impl Servers {
    pub(crate) fn list(&self) -> Vec<(ServerSpec, Facts)> {
        let listed = self.trusted.iter().filter(|sourced| self.is_listed(sourced));
        let mut servers: Vec<_> = listed.map(|sourced| self.find(sourced)).collect();
        let mut untrusted: Vec<_> = self.untrusted.iter().map(only_listed).collect();
        if self.has_many_clients {
            servers = without_repeats(servers);
            let mut names = Names::default();
            for is_secondary in [false, true] {
                // The untrusted get the names that are left, since renaming a server could lift its policy.
                for group in [&mut servers, &mut untrusted] {
                    names.assign(group.iter_mut().filter(|found| {
                        found.sourced.entry.is_secondary == is_secondary
                            && !found.sourced.only_amends()
                    }));
                }
            }
        }
        drop_amendments_of_known_servers(&mut servers);
        self.apply_overlays(&mut servers);
        servers.extend(untrusted);
        drop_amendments_of_known_servers(&mut servers);
        servers.into_iter().map(Found::finish).collect()
    }

    /// A row for the entry that `install` wrote would look like a failure.
    fn is_listed(&self, sourced: &Sourced) -> bool {
        let is_our_own = self.has_many_clients
            && sourced.entry.is_own_gateway()
            && sourced.entry.is_as_installed();
        !sourced.is_replaced && !is_our_own
    }

    /// The entry's scope, with the variables that its clients add.
    fn scope_of<'a>(&self, sourced: &'a Sourced, sandbox: &SandboxSetting) -> Cow<'a, Scope> {
        let mut added = Added::default();
        let by_client = if sandbox.is_on() { &self.users_variables } else { &self.variables };
        for variables in sourced.clients().filter_map(|client| by_client.get(&client)) {
            added.override_with(variables);
        }
        let mut scope = Cow::Borrowed(&*sourced.scope);
        if !added.is_empty() {
            added.override_with(&sourced.scope.added);
            scope.to_mut().added = added;
        }
        // It runs where it did before it was moved, and not in whichever repository the user is in.
        if sourced.entry.from == [Host::ClaudeDesktop]
            && !scope.is_project
            && let Some(home) = std::env::home_dir()
        {
            scope.to_mut().workspace = home;
            scope.to_mut().is_project = true;
        }
        scope
    }

    /// Fills the entry in, and applies the rules of its client, and of those that it was moved from.
    fn find<'a>(&self, sourced: &'a Sourced) -> Found<'a> {
        let Sourced { entry, scope, .. } = sourced;
        let mut found =
            Found::new(sourced, entry.resolve(&self.scope_of(sourced, &sourced.sandbox), &[]));
        found.is_disabled = sourced.is_disabled;
        found.filter = entry.filter.clone().and(sourced.filter.clone());
        let subject = Subject {
            name: entry.plugin_name.as_ref().unwrap_or(&entry.name),
            targets: entry
                .written_target()
                .into_iter()
                .chain(found.resolved.target.take())
                .collect(),
            is_managed: sourced.standing == Standing::Managed,
            is_of_a_plugin: entry.plugin_name.is_some(),
        };
        for client in sourced.clients() {
            found.is_disabled |= self.rules.disables(client, &subject);
            tighten(&mut found.filter, self.rules.filter(client, subject.name));
            if client != scope.client && self.unreadable.contains(&client) {
                tighten(&mut found.filter, Policy::new().others(Access::Ask));
            }
        }
        if self.has_many_clients && !found.is_disabled && !entry.is_partial() {
            found.started_by.extend(Host::of(scope.client));
        }
        found
    }

    /// A restriction holds for every server that has or had the name, as a policy does. The other
    /// keys, which may hold a secret, go to one server alone.
    fn apply_overlays(&self, servers: &mut [Found<'_>]) {
        if self.overlays.is_empty() {
            return;
        }
        let held: HashSet<String> = servers.iter().map(|found| label(&found.name)).collect();
        let mut given = HashSet::new();
        for found in servers {
            let own_label = label(&found.name);
            let mut labels: Vec<String> = found.names.iter().map(|name| label(name)).collect();
            labels.sort();
            labels.dedup();
            let mut settings = Vec::new();
            let mut sandboxes: Vec<&Sourced> = Vec::new();
            for label in labels {
                let Some(overlays) = self.overlays.get(&label) else { continue };
                found.is_disabled |= overlays.is_disabled;
                tighten(&mut found.filter, overlays.filter.clone());
                sandboxes.extend(&overlays.trusted);
                if label == own_label || (!held.contains(&label) && given.insert(label)) {
                    let trusted = overlays.trusted.iter();
                    settings.extend(
                        trusted.map(|own| Overlay { entry: &own.entry, scope: &own.scope }),
                    );
                }
            }
            // A project's come last, whichever of the server's names they go by.
            sandboxes.sort_by_key(|overlay| overlay.standing == Standing::Project);
            for overlay in sandboxes {
                overlay.set_on(&mut found.sandbox);
            }
            found.has_overlay = !settings.is_empty();
            let is_newly_confined = found.sandbox.is_on() && !found.sourced.sandbox.is_on();
            if found.has_overlay || is_newly_confined {
                let scope = self.scope_of(found.sourced, &found.sandbox);
                found.resolved = found.sourced.entry.resolve(&scope, &settings);
            }
        }
    }
}

fn only_listed(sourced: &Sourced) -> Found<'_> {
    let spec = ServerSpec::untrusted(&sourced.entry.name, sourced.entry.transport().ok());
    Found::new(sourced, Resolved::new(spec, serde_json::Value::Null))
}

/// A switch or an overlay that amends nothing stays, so that its name is reported.
fn drop_amendments_of_known_servers(servers: &mut Vec<Found<'_>>) {
    if !servers.iter().any(|found| found.sourced.only_amends()) {
        return;
    }
    let described: HashSet<String> = servers
        .iter()
        .filter(|found| !found.sourced.only_amends())
        .flat_map(|found| &found.names)
        .map(|name| label(name))
        .collect();
    servers
        .retain(|found| !found.sourced.only_amends() || !described.contains(&label(&found.name)));
}

/// One client's two entries for the same command are meant as two, also once they are moved.
fn without_repeats(mut servers: Vec<Found<'_>>) -> Vec<Found<'_>> {
    let author = |found: &Found<'_>| (found.sourced.scope.client, found.sourced.rank());
    servers.sort_by_key(|found| (found.is_secondary, author(found)));
    let mut kept = Vec::<Found<'_>>::new();
    let mut places = HashMap::new();
    for found in servers {
        let place = *places.entry(found.resolved.identity.to_string()).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(earlier) if author(earlier) != author(&found) && !found.sourced.only_amends() => {
                earlier.absorb(found);
            }
            _ => kept.push(found),
        }
    }
    kept.sort_by_key(|found| (found.sourced.entry.is_secondary, found.rank));
    kept
}
