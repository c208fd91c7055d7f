//! One list of servers from many files.
//!
//! This file gathers the entries: within a client, a later one replaces an earlier one of the same
//! name. Nothing is filled in until all files are read, since any of them may hold a variable or a rule.

mod list;
mod names;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(crate) use list::Facts;
use pegboard_core::Policy;

use self::names::label;
use crate::client::Client;
use crate::dialect;
use crate::entry::Entry;
use crate::file::File;
use crate::rules::{Rulebook, Rules, Standing};
use crate::sandbox::SandboxSetting;
use crate::variables::{Added, Scope};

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
    pub(crate) rules: Rulebook,
    variables: HashMap<Client, Added>,
    /// The same without a project's, which could name any file in a sandboxed server's `args`.
    users_variables: HashMap<Client, Added>,
    /// The clients with a file that can't be read, which may have had rules for a moved entry.
    unreadable: HashSet<Client>,
}

/// An entry, where it is from, and what later files have restricted it to.
#[derive(Clone)]
struct Sourced {
    entry: Entry,
    scope: Arc<Scope>,
    source: String,
    standing: Standing,
    filter: Policy,
    sandbox: SandboxSetting,
    is_disabled: bool,
    /// It was moved, and a project has its own in its place.
    is_replaced: bool,
}

#[derive(Default)]
struct Overlays {
    trusted: Vec<Sourced>,
    /// Of the untrusted ones too, since it only tightens.
    filter: Policy,
    is_disabled: bool,
}

impl Sourced {
    fn all_of(file: &mut File, standing: Standing) -> Vec<Self> {
        let scope = Arc::new(file.scope.clone());
        let source = file.path.display().to_string();
        let sourced = |entry: Entry| Self {
            is_disabled: entry.is_disabled(),
            is_replaced: false,
            filter: Policy::new(),
            sandbox: SandboxSetting::read(&entry.value["sandbox"], &scope),
            scope: Arc::clone(&scope),
            source: source.clone(),
            standing,
            entry,
        };
        file.layer.entries.drain(..).map(sourced).collect()
    }

    /// Those whose rules and variables apply to it.
    fn clients(&self) -> impl Iterator<Item = Client> {
        self.entry.from.iter().map(|host| host.client()).chain([self.scope.client])
    }

    /// Its place in a clash of names. A move doesn't change that, since a label carries permissions.
    fn rank(&self) -> Client {
        self.entry.from.iter().map(|host| host.client()).min().unwrap_or(self.scope.client)
    }

    /// Claude Desktop's scope is a project's only in that its commands run in one folder.
    fn is_a_projects_server(&self) -> bool {
        self.scope.is_project
            && self.scope.client != Client::ClaudeDesktop
            && !self.entry.is_partial()
    }

    fn restrict(&mut self, by: &Entry) {
        self.is_disabled |= by.is_disabled();
        tighten(&mut self.filter, by.filter.clone());
    }

    /// A project can only tighten a sandbox.
    fn set_on(&self, sandbox: &mut SandboxSetting) {
        if self.standing == Standing::Project {
            sandbox.tighten(&self.sandbox);
        } else {
            sandbox.replace_with(&self.sandbox);
        }
    }

    /// A command stays in the sandbox of the server whose place it takes, unless its user says otherwise.
    fn keep_sandbox_of(&mut self, replaced: &Self) {
        let may_loosen = self.standing != Standing::Project && self.sandbox.is_set();
        if !may_loosen && self.entry.value["url"].is_null() {
            self.sandbox.tighten(&replaced.sandbox);
        }
    }

    fn merge_table(&mut self, later: Self) {
        later.set_on(&mut self.sandbox);
        if later.entry.value["disabled"].is_boolean() {
            self.is_disabled = later.is_disabled;
        }
        // Relative paths start at the file that wrote them.
        if ["command", "url", "cwd", "env_file"].iter().any(|key| !later.entry.value[key].is_null())
        {
            self.scope = later.scope;
            self.source = later.source;
        }
        self.entry = dialect::merged(&self.entry, &later.entry);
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

    pub(crate) fn add(&mut self, mut file: File, standing: Standing) {
        for mut new in Sourced::all_of(&mut file, standing) {
            new.entry.is_secondary &= self.has_many_clients;
            self.note_overlay(&mut new);
            if self.has_many_clients && new.is_a_projects_server() {
                self.replace_moved(&mut new);
            }
            if !self.amend_moved(&new) {
                self.place(new);
            }
        }
        self.add_variables(file.scope.client, standing, &file.variables);
        self.add_rules(file.scope.client, standing, file.rules);
    }

    /// Gemini prefers the user's entry of the same name, and keeps the filters of both.
    pub(crate) fn add_extension(&mut self, mut file: File) {
        for mut new in Sourced::all_of(&mut file, Standing::User) {
            let key = (Client::Gemini, new.entry.name.clone());
            let own = self.places.get(&(Some(key.0), key.1.clone())).or(self.moved.get(&key));
            match own.and_then(|place| self.trusted.get_mut(*place)) {
                Some(own) if own.entry.is_partial() => {
                    new.restrict(&own.entry);
                    tighten(&mut new.filter, own.filter.clone());
                    *own = new;
                }
                Some(own) => own.restrict(&new.entry),
                None => {
                    // An untrusted file may have restricted it before it was known.
                    for earlier in self.untrusted.iter().filter(|earlier| {
                        earlier.scope.client == Client::Gemini && earlier.entry.name == key.1
                    }) {
                        new.restrict(&earlier.entry);
                    }
                    self.place(new);
                }
            }
        }
    }

    fn note_overlay(&mut self, new: &mut Sourced) {
        if new.is_overlay() {
            let overlays = self.overlays.entry(label(&new.entry.name)).or_default();
            if self.has_many_clients && new.entry.is_switch() {
                overlays.is_disabled = new.is_disabled;
            }
            tighten(&mut overlays.filter, new.entry.filter.clone());
            overlays.trusted.push(new.clone());
        } else if new.scope.client == Client::Pegboard {
            let replaced = self.overlays.remove(&label(&new.entry.name)).unwrap_or_default();
            for overlay in replaced.trusted.iter().rev() {
                new.keep_sandbox_of(overlay);
            }
        }
    }

    /// A project's entry replaces a moved one, as it did the original. Other hosts keep theirs.
    fn replace_moved(&mut self, new: &mut Sourced) {
        let client = new.scope.client;
        let place = self.moved.remove(&(client, new.entry.name.clone()));
        let Some(moved) = place.and_then(|place| self.trusted.get_mut(place)) else { return };
        // A project's `pegboard.toml` may have taken its place already.
        if moved.entry.from.is_empty() {
            return;
        }
        moved.entry.from.retain(|host| host.client() != client);
        moved.is_replaced = moved.entry.from.is_empty();
        // Its `tools` may have been an overlay's, which holds for any server of the name.
        tighten(&mut new.filter, moved.entry.filter.clone().and(moved.filter.clone()));
        new.keep_sandbox_of(moved);
        // Codex merges the two tables, and so keeps the switch.
        if client == Client::Codex && !new.entry.value["disabled"].is_boolean() {
            new.is_disabled = moved.is_disabled;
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

    fn place(&mut self, mut new: Sourced) {
        if self.has_many_clients && new.entry.is_own_gateway() {
            new.entry.skipped = Some("it is Pegboard's own gateway");
        }
        let name = new.entry.plugin_name.as_ref().unwrap_or(&new.entry.name);
        let key = (self.has_many_clients.then_some(new.scope.client), name.clone());
        let place = *self.places.entry(key).or_insert(self.trusted.len());
        for host in &new.entry.from {
            self.moved.insert((host.client(), new.entry.name.clone()), place);
        }
        match self.trusted.get_mut(place) {
            None => self.trusted.push(new),
            Some(earlier)
                if [&earlier.scope, &new.scope]
                    .iter()
                    .all(|scope| scope.client == Client::Codex) =>
            {
                earlier.merge_table(new);
            }
            Some(earlier) if new.entry.is_switch() => earlier.is_disabled = new.is_disabled,
            Some(_) if new.is_overlay() => {}
            Some(earlier) => {
                new.entry.is_secondary &= earlier.entry.is_secondary;
                new.keep_sandbox_of(earlier);
                *earlier = new;
            }
        }
    }

    /// Its servers are only listed. Its off switches, filters and rules still hold.
    pub(crate) fn add_untrusted(&mut self, mut file: File) {
        for new in Sourced::all_of(&mut file, Standing::TighteningOnly) {
            self.restrict_namesakes(&new);
            if new.is_overlay() {
                let overlays = self.overlays.entry(label(&new.entry.name)).or_default();
                overlays.is_disabled |= new.is_disabled;
                tighten(&mut overlays.filter, new.entry.filter.clone());
            }
            if !(new.entry.is_switch() && new.is_disabled) {
                self.untrusted.push(new);
            }
        }
        self.add_rules(file.scope.client, Standing::TighteningOnly, file.rules);
    }

    /// Takes all of a file but its servers.
    pub(crate) fn add_without_servers(&mut self, mut file: File, standing: Standing) {
        for new in Sourced::all_of(&mut file, standing) {
            self.restrict_namesakes(&new);
        }
        if standing != Standing::TighteningOnly {
            self.add_variables(file.scope.client, standing, &file.variables);
        }
        self.add_rules(file.scope.client, standing, file.rules);
    }

    fn restrict_namesakes(&mut self, by: &Sourced) {
        let (client, name) = (by.scope.client, &by.entry.name);
        let own = self.places.get(&(Some(client), name.clone()));
        for place in own.into_iter().chain(self.moved.get(&(client, name.clone()))) {
            if let Some(trusted) = self.trusted.get_mut(*place) {
                trusted.restrict(&by.entry);
            }
        }
    }

    pub(crate) fn add_rules(&mut self, client: Client, standing: Standing, rules: Rules) {
        self.rules.add(client, standing, rules);
    }

    pub(crate) fn add_variables(&mut self, client: Client, standing: Standing, variables: &Added) {
        self.variables.entry(client).or_default().override_with(variables);
        if standing != Standing::Project {
            self.users_variables.entry(client).or_default().override_with(variables);
        }
    }

    pub(crate) fn note_unreadable(&mut self, client: Client) {
        self.unreadable.insert(client);
    }

    /// The clients that entries were moved from.
    pub(crate) fn moved_from(&self) -> HashSet<Client> {
        self.moved.keys().map(|(client, _)| *client).collect()
    }

    /// Whether the client's rules and variables could apply to any server.
    pub(crate) fn has_any_of(&self, client: Client) -> bool {
        let mut entries = self.trusted.iter().chain(&self.untrusted);
        entries.any(|sourced| sourced.clients().any(|own| own == client))
    }

    /// Whether a project's entry of this name would replace one of the user's.
    pub(crate) fn has_or_moved(&self, client: Client, name: &str) -> bool {
        self.has(client, name) || self.moved.contains_key(&(client, name.to_owned()))
    }

    fn has(&self, client: Client, name: &str) -> bool {
        self.places.contains_key(&(Some(client), name.to_owned()))
    }
}
