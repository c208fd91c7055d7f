//! One list of servers from many files.
//!
//! This file gathers the entries: within a client, a later one replaces an earlier one of the same
//! name. Nothing is filled in until all files are read, since any of them may hold a variable or a rule.

mod list;
mod names;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use list::Facts;
use pegboard_core::Policy;

use self::names::label;
use crate::client::Client;
use crate::entry::Entry;
use crate::file::File;
use crate::filters::Rules;
use crate::variables::Scope;

#[derive(Default)]
pub(crate) struct Servers {
    /// Otherwise the user named the files, and they are layers of one config.
    has_many_clients: bool,
    trusted: Vec<Sourced>,
    /// Each trusted entry's place, by its client and name.
    places: HashMap<(Option<Client>, String), usize>,
    /// Each moved entry's place, by its name and each client in its `from`.
    moved: HashMap<(Client, String), usize>,
    untrusted: Vec<Sourced>,
    /// What a `pegboard.toml` says of a label, whichever client has the server.
    overlays: HashMap<String, Overlays>,
    rules: Vec<(Client, Rules)>,
}

/// An entry, where it is from, and what later files have restricted it to.
#[derive(Clone)]
struct Sourced {
    entry: Entry,
    scope: Arc<Scope>,
    source: String,
    filter: Policy,
    is_disabled: bool,
}

#[derive(Default)]
struct Overlays {
    trusted: Vec<Sourced>,
    /// Of the untrusted ones too, since it only tightens.
    filter: Policy,
    is_disabled: bool,
}

impl Sourced {
    fn all_of(file: &mut File) -> Vec<Self> {
        let scope = Arc::new(file.scope.clone());
        let source = file.path.display().to_string();
        let sourced = |entry: Entry| Self {
            is_disabled: entry.is_disabled(),
            filter: Policy::new(),
            scope: Arc::clone(&scope),
            source: source.clone(),
            entry,
        };
        file.layer.entries.drain(..).map(sourced).collect()
    }

    fn restrict(&mut self, by: &Entry) {
        self.is_disabled |= by.is_disabled();
        tighten(&mut self.filter, by.filter.clone());
    }

    fn is_overlay(&self) -> bool {
        self.scope.client == Client::Pegboard && self.entry.is_partial()
    }

    /// Whether it has no effect but on a server that another entry describes.
    fn only_amends(&self) -> bool {
        self.entry.is_switch() || self.is_overlay()
    }
}

fn tighten(filter: &mut Policy, more: Policy) {
    *filter = std::mem::take(filter).and(more);
}

impl Servers {
    pub(crate) fn of_many_clients() -> Self {
        Self { has_many_clients: true, ..Self::default() }
    }

    pub(crate) fn add(&mut self, mut file: File) {
        for mut new in Sourced::all_of(&mut file) {
            if self.has_many_clients && new.entry.is_own_gateway() {
                new.entry.skipped = Some("it is Pegboard's own gateway");
            }
            self.note_overlay(&new);
            if !self.amend_moved(&new) {
                self.place(new);
            }
        }
        self.add_rules(file.scope.client, file.rules);
    }

    fn note_overlay(&mut self, new: &Sourced) {
        if new.is_overlay() {
            let overlays = self.overlays.entry(label(&new.entry.name)).or_default();
            if self.has_many_clients && new.entry.is_switch() {
                overlays.is_disabled = new.is_disabled;
            }
            tighten(&mut overlays.filter, new.entry.filter.clone());
            overlays.trusted.push(new.clone());
        } else if new.scope.client == Client::Pegboard {
            self.overlays.remove(&label(&new.entry.name));
        }
    }

    /// Applies what a client still says of a server that was moved. Gives whether that was all of `new`.
    fn amend_moved(&mut self, new: &Sourced) -> bool {
        let (client, entry) = (new.scope.client, &new.entry);
        let is_all = entry.is_partial() && !self.has(client, &entry.name);
        let place = self.moved.get(&(client, entry.name.clone()));
        let Some(moved) = place.and_then(|place| self.trusted.get_mut(*place)) else {
            return false;
        };
        if entry.is_partial() {
            moved.restrict(entry);
            moved.entry.take_timeouts_of(entry);
        } else if new.scope.is_project {
            moved.restrict(entry);
        }
        is_all
    }

    fn place(&mut self, new: Sourced) {
        let key = (self.has_many_clients.then_some(new.scope.client), new.entry.name.clone());
        let place = *self.places.entry(key).or_insert(self.trusted.len());
        for host in &new.entry.from {
            self.moved.insert((host.client(), new.entry.name.clone()), place);
        }
        match self.trusted.get_mut(place) {
            None => self.trusted.push(new),
            Some(earlier) if new.entry.is_switch() => earlier.is_disabled = new.is_disabled,
            Some(_) if new.is_overlay() => {}
            Some(earlier) => *earlier = new,
        }
    }

    /// Its off switches and filters still hold, for the user's server of the same name.
    pub(crate) fn add_untrusted(&mut self, mut file: File) {
        let client = file.scope.client;
        for new in Sourced::all_of(&mut file) {
            let name = &new.entry.name;
            let own = self.places.get(&(Some(client), name.clone()));
            for place in own.into_iter().chain(self.moved.get(&(client, name.clone()))) {
                if let Some(trusted) = self.trusted.get_mut(*place) {
                    trusted.restrict(&new.entry);
                }
            }
            if new.is_overlay() {
                let overlays = self.overlays.entry(label(name)).or_default();
                overlays.is_disabled |= new.is_disabled;
                tighten(&mut overlays.filter, new.entry.filter.clone());
            }
            if !(new.entry.is_switch() && new.is_disabled) {
                self.untrusted.push(new);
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
}
