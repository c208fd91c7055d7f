//! A project's files come from whoever wrote the repository, so each needs the user's consent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use pegboard_core::ports::{RecordKey, RecordStore};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ConfigError;
use crate::client::Client;
use crate::disk::Disk;
use crate::entry::Entry;
use crate::file::File;
use crate::members::pairs;
use crate::variables::{
    Contents, Expander, Foreign, Piece, Scope, input_variable, read_referenced,
};

const FORMAT: u32 = 1;

/// A project's file that would start, reach or read something, and what.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProjectFile {
    /// Where it is.
    pub path: PathBuf,
    /// Whether the user accepted it, and the files that it names, as they are now.
    pub is_trusted: bool,
    /// Whether the user accepted it before something changed.
    pub has_changed: bool,
    /// Its servers.
    pub servers: Vec<Exposure>,
    /// Its other effects, a line each: settings, variables, folders of skills, and logs.
    pub settings: Vec<String>,
    pub(crate) client: Client,
    text_digest: String,
    key: RecordKey,
}

/// What would go to one of a project's servers. All of it is the file's text, with nothing filled in.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exposure {
    /// The entry's name.
    pub name: String,
    /// It replaces the user's entry of this name, or turns it on if it has no command or URL.
    pub overrides: bool,
    /// The file itself switches it off.
    pub is_disabled: bool,
    /// The program and its arguments. Without a sandbox, it inherits the whole environment.
    pub command: Vec<String>,
    /// Its `sandbox`, as JSON, if it has one.
    pub sandbox: Option<String>,
    /// The variables that the entry sets for the program, such as `NODE_OPTIONS=…`.
    pub env: BTreeMap<String, String>,
    /// A file that sets more of them.
    pub env_file: Option<PathBuf>,
    /// The program's folder.
    pub cwd: Option<String>,
    /// The address that it connects to.
    pub url: Option<String>,
    /// Where it signs in, if the file says.
    pub issuer: Option<String>,
    /// The company's identity provider, if it signs in through one.
    pub idp_issuer: Option<String>,
    /// A file whose JWT goes to an issuer. That rotates, so trust doesn't depend on the file's text.
    pub assertion_file: Option<String>,
    /// The defaults of the `${input:id}` that it uses.
    pub inputs: BTreeMap<String, String>,
    /// The variables whose values it gets.
    pub variables: BTreeSet<String>,
    /// The files whose contents it gets.
    pub files: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    text: String,
    files: String,
}

impl ProjectFile {
    /// `None` if the file could only tighten. A trusted `file` is held to the contents that were checked.
    pub(crate) fn review(file: &mut File, store: &dyn RecordStore) -> Option<Self> {
        let layer = &file.layer;
        let settings = layer
            .settings
            .iter()
            .map(|(table, values)| format!("sets {table} to {values}"))
            .chain(
                layer.skill_dirs.iter().map(|dir| format!("reads skills from {}", dir.display())),
            )
            .chain(
                layer
                    .diagnostics
                    .enabled
                    .map(|enabled| format!("sets diagnostics.enabled to {enabled}")),
            )
            .chain(
                layer
                    .diagnostics
                    .logs
                    .values()
                    .map(|log| format!("lets diagnostics read {}", log.path.display())),
            );
        let settings: Vec<_> = settings.chain(effects_on_servers(file)).collect();
        let needs_trust = |entry: &&Entry| !(entry.is_switch() && entry.is_disabled());
        let entries = layer.entries.iter().filter(needs_trust);
        let servers: Vec<_> = entries.map(|entry| Exposure::of(entry, &file.scope)).collect();
        if servers.is_empty() && settings.is_empty() {
            return None;
        }
        let mut reviewed = Self {
            path: file.path.clone(),
            is_trusted: false,
            has_changed: false,
            servers,
            settings,
            client: file.scope.client,
            text_digest: digest([&file.text]),
            key: key(&file.path, &file.scope.workspace),
        };
        let saved = store.get(&reviewed.key).ok().flatten();
        if let Some(bytes) = &saved
            && let Ok(record) = serde_json::from_slice::<Record>(bytes)
        {
            // The files that it names are read only if the text that names them was accepted.
            let contents = (record.format == FORMAT && record.text == reviewed.text_digest)
                .then(|| reviewed.contents(&file.scope.disk));
            file.scope.pinned = contents.filter(|contents| digest_of(contents) == record.files);
            reviewed.is_trusted = file.scope.pinned.is_some();
            reviewed.has_changed = !reviewed.is_trusted;
        }
        file.scope.disk.note_trust(&reviewed.key, saved);
        Some(reviewed)
    }

    /// Accepts the file as it was when it was loaded. Show a person its servers and settings first.
    pub fn trust(&self, store: &dyn RecordStore) -> Result<(), ConfigError> {
        let record = Record {
            format: FORMAT,
            text: self.text_digest.clone(),
            files: digest_of(&self.contents(&Disk::default())),
        };
        let saved = serde_json::to_vec(&record)
            .map_err(Into::into)
            .and_then(|bytes| store.put(&self.key, &bytes));
        saved.map_err(|cause| unsaved(&self.path, cause))
    }

    fn contents(&self, disk: &Disk) -> Contents {
        let paths: BTreeSet<_> = self.servers.iter().flat_map(|server| &server.files).collect();
        paths.into_iter().map(|path| (path.clone(), read_referenced(disk, path))).collect()
    }
}

/// What a file does to servers that other files describe, a line each.
fn effects_on_servers(file: &File) -> Vec<String> {
    let client = file.scope.client.suffix();
    let mut effects = Vec::new();
    if !file.variables.is_empty() {
        let names = file.variables.names().collect::<Vec<_>>().join(", ");
        effects.push(format!(
            "sets variables for {client}'s servers, which can change what runs: {names}"
        ));
    }
    if file.rules.allows_servers() {
        effects.push(format!("adds to the servers that {client} allows"));
    }
    for entry in
        file.layer.entries.iter().filter(|entry| entry.is_partial() && !entry.is_disabled())
    {
        let set = pairs(&entry.value).filter(|(key, value)| {
            !matches!(*key, "disabled" | "enabled")
                && value.as_object().is_none_or(|table| !table.is_empty())
        });
        let keys: Vec<_> = set.map(|(key, _)| key).collect();
        if !keys.is_empty() {
            effects.push(format!("sets {} on the server {}", keys.join(", "), entry.name));
        }
    }
    effects
}

impl Exposure {
    pub(crate) fn of(entry: &Entry, scope: &Scope) -> Self {
        let members = entry.members();
        let text = |key| members.string(key).ok().flatten().map(str::to_owned);
        let env = members.table("env").unwrap_or_default();
        let mut exposure = Self {
            name: entry.name.clone(),
            command: text("command")
                .into_iter()
                .chain(members.list("args").unwrap_or_default())
                .collect(),
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            is_disabled: entry.is_disabled(),
            cwd: text("cwd"),
            url: text("url"),
            variables: entry
                .variable_headers
                .iter()
                .map(|header| header.variable.clone())
                .collect(),
            ..Self::default()
        };
        let sandbox = &entry.value["sandbox"];
        if *sandbox == true || sandbox.is_object() {
            exposure.sandbox = Some(sandbox.to_string());
        }
        exposure.gather(&entry.value, scope);
        // With nothing pinned, no file is read to work out another's name.
        let blind = Scope { pinned: Some(Contents::new()), ..scope.clone() };
        let place = |path: &str| {
            Some(scope.path(&Expander::new(&blind).expand(path, Foreign::Keep, |_| false).ok()?))
        };
        let oauth = |wanted: &'static str| {
            pairs(&entry.value["oauth"])
                .filter(move |(key, _)| key.to_snake_case() == wanted)
                .filter_map(|(_, value)| value.as_str())
        };
        exposure.issuer = oauth("issuer").last().map(str::to_owned);
        exposure.idp_issuer = oauth("idp_issuer").last().map(str::to_owned);
        exposure.assertion_file = oauth("assertion_file").last().map(str::to_owned);
        exposure.env_file = text("env_file").and_then(|path| place(&path));
        exposure.files.extend(
            oauth("private_key_file")
                .filter_map(|path| place(path.trim()))
                .chain(exposure.env_file.clone()),
        );
        exposure
    }

    /// Every text of the entry counts, so that no key can hide a variable.
    fn gather(&mut self, value: &Value, scope: &Scope) {
        for (_, piece) in scope.client.syntax().pieces(value.as_str().unwrap_or_default()) {
            match piece {
                Piece::Variable { name, .. } | Piece::Bare(name) => {
                    self.variables.insert(name.to_owned())
                }
                Piece::Input(id) => {
                    self.inputs.extend(
                        scope.inputs.get(id).map(|default| (id.to_owned(), default.clone())),
                    );
                    self.variables.insert(input_variable(id))
                }
                Piece::File(path) => self.files.insert(scope.path(path)),
                _ => continue,
            };
        }
        let inner =
            pairs(value).map(|(_, inner)| inner).chain(value.as_array().into_iter().flatten());
        inner.for_each(|inner| self.gather(inner, scope));
    }
}

/// A user's file that reads from a project is trusted for one project at a time.
pub(crate) fn key(file: &Path, root: &Path) -> RecordKey {
    let is_the_projects =
        crate::client::PROJECT_FILES.iter().any(|(_, name)| root.join(name) == file);
    let paths = [file].into_iter().chain((!is_the_projects).then_some(root));
    RecordKey::new("trust", paths.map(|path| path.as_os_str().as_encoded_bytes()))
}

pub(crate) fn unsaved(file: &Path, cause: std::io::Error) -> ConfigError {
    ConfigError::Write { path: format!("the record of trust in {}", file.display()).into(), cause }
}

fn digest_of(contents: &Contents) -> String {
    digest(contents.iter().flat_map(|(path, text)| {
        [path.display().to_string(), text.as_ref().map_or(String::new(), |text| format!("={text}"))]
    }))
}

fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    RecordKey::new("trust", parts).id().to_owned()
}
