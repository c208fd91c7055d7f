//! One list of servers from many files.
//!
//! Within a client, a later entry replaces an earlier one of the same name. Across clients, one
//! server is listed once under all of its filters, and two servers with one name both stay.

use std::collections::{HashMap, HashSet};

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
            names: vec![spec.name().to_owned()],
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
                self.switched_off.insert(entry.name.clone());
            } else if client == Client::Pegboard {
                self.switched_off.remove(&entry.name);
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

    pub(crate) fn add_untrusted(&mut self, file: File) {
        for entry in &file.layer.entries {
            let spec = ServerSpec::untrusted(&entry.name, entry.transport().ok());
            self.untrusted.push(Found::new(&file, spec));
        }
        self.rules.push((file.scope.client, file.rules));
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
        // They come last, so that none takes a trusted server's name.
        servers.append(&mut self.untrusted);
        let names = distinct_names(&servers);
        let described: HashSet<&String> = servers
            .iter()
            .zip(&names)
            .filter(|(found, _)| !found.is_switch)
            .flat_map(|(found, name)| found.names.iter().chain([name]))
            .collect();
        let is_spent: Vec<bool> = servers
            .iter()
            .map(|found| found.is_switch && described.contains(&found.spec.name().to_owned()))
            .collect();
        let kept = servers.into_iter().zip(names).zip(is_spent).filter(|(_, is_spent)| !is_spent);
        kept.map(|((found, name), _)| {
            let is_off =
                found.names.iter().chain([&name]).any(|name| self.switched_off.contains(name));
            let spec = found.names.into_iter().fold(found.spec.renamed(name), ServerSpec::alias);
            spec.source(found.sources.join(", "))
                .filter(found.filter)
                .disabled(found.is_disabled || is_off)
        })
        .collect()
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

/// The first server of a name keeps it, and a later one gets its client's as well.
fn distinct_names(servers: &[Found]) -> Vec<String> {
    let described = servers.iter().filter(|found| !found.is_switch);
    let written: HashSet<&str> = described.map(|found| found.spec.name()).collect();
    let mut taken = HashSet::new();
    let name = |found: &Found| {
        let own = found.spec.name();
        if found.is_switch || taken.insert(own.to_owned()) {
            return own.to_owned();
        }
        let mut derived = format!("{own}-{}", found.client.suffix());
        while written.contains(derived.as_str()) || !taken.insert(derived.clone()) {
            derived.push_str("-2");
        }
        derived
    };
    servers.iter().map(name).collect()
}
