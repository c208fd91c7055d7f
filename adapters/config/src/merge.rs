//! One list of servers from many files.
//!
//! Within a client, a later entry replaces an earlier one of the same name. Across clients, one
//! server is listed once under all of its filters, and two servers with one name both stay.

use std::collections::{HashMap, HashSet};

use pegboard_core::toolkit::label_for;
use pegboard_core::{Policy, ServerSpec};

use crate::client::Client;
use crate::entry::Resolved;
use crate::file::File;
use crate::filters::Rules;

#[derive(Default)]
pub(crate) struct Servers {
    /// Otherwise the user named the files, and they are layers of one config.
    has_many_clients: bool,
    trusted: Vec<Found>,
    /// Each trusted entry's place, by its client and name.
    places: HashMap<(Option<Client>, String), usize>,
    untrusted: Vec<Found>,
    rules: Vec<(Client, Rules)>,
    /// The names that a `pegboard.toml` turns off, whichever client has them.
    switched_off: HashSet<String>,
}

struct Found {
    client: Client,
    spec: ServerSpec,
    /// Equal for the same server.
    identity: Option<String>,
    names: Vec<String>,
    sources: Vec<String>,
    filter: Policy,
    is_disabled: bool,
    is_switch: bool,
}

impl Found {
    fn new(file: &File, spec: ServerSpec) -> Self {
        Self {
            client: file.scope.client,
            // A policy for `name-client` must hold even when no clash gives the server that name.
            names: vec![
                spec.name().to_owned(),
                format!("{}-{}", label(spec.name()), file.scope.client.suffix()),
            ],
            spec,
            identity: None,
            sources: vec![file.path.display().to_string()],
            filter: Policy::new(),
            is_disabled: false,
            is_switch: false,
        }
    }

    fn absorb(&mut self, same: Self) {
        self.is_disabled &= same.is_disabled;
        self.filter = std::mem::take(&mut self.filter).and(same.filter);
        self.names.extend(same.names);
        self.sources.extend(same.sources);
    }
}

impl Servers {
    pub(crate) fn of_many_clients() -> Self {
        Self { has_many_clients: true, ..Self::default() }
    }

    pub(crate) fn add(&mut self, mut file: File) {
        let client = file.scope.client;
        for mut entry in std::mem::take(&mut file.layer.entries) {
            if self.has_many_clients && entry.is_own_gateway() {
                entry.skipped = Some("it is Pegboard's own gateway");
            }
            let (is_disabled, is_switch) = (entry.is_disabled(), entry.is_switch());
            if client == Client::Pegboard && is_switch && is_disabled && self.has_many_clients {
                self.switched_off.insert(label(&entry.name));
            } else if client == Client::Pegboard {
                self.switched_off.remove(&label(&entry.name));
            }
            let Resolved { spec, identity } = entry.resolve(&file.scope);
            let found = Found {
                identity: Some(identity.to_string()),
                filter: entry.filter,
                is_disabled,
                is_switch,
                ..Found::new(&file, spec)
            };
            let place = *self
                .places
                .entry((self.has_many_clients.then_some(client), entry.name))
                .or_insert(self.trusted.len());
            match self.trusted.get_mut(place) {
                Some(earlier) if is_switch => earlier.is_disabled = is_disabled,
                Some(earlier) => *earlier = found,
                None => self.trusted.push(found),
            }
        }
        self.rules.push((client, file.rules));
    }

    /// Its off switches and filters still hold, for the user's server of the same name.
    pub(crate) fn add_untrusted(&mut self, file: File) {
        let client = file.scope.client;
        for entry in &file.layer.entries {
            let place = self.places.get(&(Some(client), entry.name.clone()));
            if let Some(own) = place.and_then(|place| self.trusted.get_mut(*place)) {
                own.is_disabled |= entry.is_disabled();
                own.filter = std::mem::take(&mut own.filter).and(entry.filter.clone());
            }
            if !(entry.is_switch() && entry.is_disabled()) {
                let spec = ServerSpec::untrusted(&entry.name, entry.transport().ok());
                self.untrusted.push(Found::new(&file, spec));
            } else if client == Client::Pegboard {
                self.switched_off.insert(label(&entry.name));
            }
        }
        self.add_rules(client, file.rules);
    }

    pub(crate) fn add_rules(&mut self, client: Client, rules: Rules) {
        self.rules.push((client, rules));
    }

    pub(crate) fn has(&self, client: Client, name: &str) -> bool {
        self.places.contains_key(&(Some(client), name.to_owned()))
    }

    pub(crate) fn into_specs(mut self) -> Vec<ServerSpec> {
        for found in &mut self.trusted {
            for (client, rules) in self.rules.iter().filter(|(client, _)| *client == found.client) {
                found.is_disabled |= rules.disables(found.spec.name());
                found.filter =
                    std::mem::take(&mut found.filter).and(rules.filter(*client, found.spec.name()));
            }
        }
        let mut servers =
            if self.has_many_clients { without_repeats(self.trusted) } else { self.trusted };
        let mut names = Names::default();
        if self.has_many_clients {
            names.assign(&mut servers);
        }
        let described: HashSet<String> = servers
            .iter()
            .filter(|found| !found.is_switch)
            .flat_map(|found| &found.names)
            .map(|name| label(name))
            .collect();
        servers.retain(|found| !found.is_switch || !described.contains(&label(found.spec.name())));
        // They get the names that are left, since renaming a trusted server would lift its policy.
        names.assign(&mut self.untrusted);
        let spec = |found: Found| {
            let is_off = found.identity.is_some()
                && found.names.iter().any(|name| self.switched_off.contains(&label(name)));
            let spec = found
                .names
                .iter()
                .flat_map(|name| [name.clone(), label(name)])
                .fold(found.spec, ServerSpec::alias);
            spec.source(found.sources.join(", "))
                .filter(found.filter)
                .disabled(found.is_disabled || is_off)
        };
        servers.into_iter().chain(self.untrusted).map(spec).collect()
    }
}

/// One client's two entries for the same command are meant as two.
fn without_repeats(mut servers: Vec<Found>) -> Vec<Found> {
    servers.sort_by_key(|found| found.client);
    let (mut kept, mut places) = (Vec::<Found>::new(), HashMap::new());
    for found in servers {
        let place = *places.entry(found.identity.clone()).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(earlier) if earlier.client != found.client && !found.is_switch => {
                earlier.absorb(found)
            }
            _ => kept.push(found),
        }
    }
    kept
}

/// Labels that differ only in case are one.
fn label(name: &str) -> String {
    label_for(name).to_ascii_lowercase()
}

/// The labels that are taken.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    /// The first server of a name keeps it, and a later one gets its client's as well.
    fn assign(&mut self, servers: &mut [Found]) {
        let described = servers.iter_mut().filter(|found| !found.is_switch);
        let later: Vec<_> =
            described.filter(|found| !self.0.insert(label(found.spec.name()))).collect();
        for found in later {
            let suffixed = format!("{}-{}", label(found.spec.name()), found.client.suffix());
            let mut name = suffixed.clone();
            for number in 2.. {
                if self.0.insert(name.clone()) {
                    break;
                }
                name = format!("{suffixed}-{number}");
            }
            found.spec = found.spec.clone().renamed(&name);
            found.names.push(name);
        }
    }
}
