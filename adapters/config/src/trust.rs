//! A project's files come from whoever wrote the repository, so each needs the user's consent.

use std::collections::BTreeSet;
use std::path::PathBuf;

use heck::ToSnakeCase;
use pegboard_core::ports::{RecordKey, RecordStore};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ConfigError;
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
    /// Its other effects, a line each: settings, folders of skills, and logs.
    pub settings: Vec<String>,
    text_digest: String,
}

/// What would go to one of a project's servers. All of it is the file's text, with nothing filled in.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exposure {
    /// The entry's name.
    pub name: String,
    /// The program and its arguments. It inherits the whole environment.
    pub command: Vec<String>,
    /// The variables that the entry sets for the program, such as `NODE_OPTIONS=…`.
    pub env: Vec<String>,
    /// The program's folder.
    pub cwd: Option<String>,
    /// The address that it connects to.
    pub url: Option<String>,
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
        // With nothing pinned, no file is read to work out another's name.
        file.scope.pinned = Some(Contents::new());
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
        let mut reviewed = Self {
            path: file.path.clone(),
            is_trusted: false,
            has_changed: false,
            servers: layer.entries.iter().map(|entry| Exposure::of(entry, &file.scope)).collect(),
            settings: settings.collect(),
            text_digest: digest([&file.text]),
        };
        let saved = store.get(&reviewed.key()).ok().flatten();
        if let Some(record) = saved.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok())
        {
            // The files that it names are read only if the text that names them was accepted.
            let contents = (record.format == FORMAT && record.text == reviewed.text_digest)
                .then(|| reviewed.contents());
            file.scope.pinned = contents.filter(|contents| digest_of(contents) == record.files);
            reviewed.is_trusted = file.scope.pinned.is_some();
            reviewed.has_changed = !reviewed.is_trusted;
        }
        (!reviewed.servers.is_empty() || !reviewed.settings.is_empty()).then_some(reviewed)
    }

    /// Accepts the file as it was when it was loaded. Show a person its servers and settings first.
    pub fn trust(&self, store: &dyn RecordStore) -> Result<(), ConfigError> {
        let record = Record {
            format: FORMAT,
            text: self.text_digest.clone(),
            files: digest_of(&self.contents()),
        };
        let saved = serde_json::to_vec(&record)
            .map_err(Into::into)
            .and_then(|bytes| store.put(&self.key(), &bytes));
        saved.map_err(|cause| self.unsaved(cause))
    }

    /// Takes the consent back.
    pub fn revoke(&self, store: &dyn RecordStore) -> Result<(), ConfigError> {
        store.take(&self.key()).map(drop).map_err(|cause| self.unsaved(cause))
    }

    fn unsaved(&self, cause: std::io::Error) -> ConfigError {
        ConfigError::Write {
            path: format!("the record of trust in {}", self.path.display()).into(),
            cause,
        }
    }

    fn key(&self) -> RecordKey {
        RecordKey::new("trust", [self.path.as_os_str().as_encoded_bytes()])
    }

    fn contents(&self) -> Contents {
        let paths: BTreeSet<_> = self.servers.iter().flat_map(|server| &server.files).collect();
        paths.into_iter().map(|path| (path.clone(), read_referenced(path))).collect()
    }
}

impl Exposure {
    fn of(entry: &Entry, scope: &Scope) -> Self {
        let members = entry.members();
        let text = |key| members.string(key).ok().flatten().map(str::to_owned);
        let env = members.table("env").unwrap_or_default();
        let mut exposure = Self {
            name: entry.name.clone(),
            command: text("command")
                .into_iter()
                .chain(members.list("args").unwrap_or_default())
                .collect(),
            env: env.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            cwd: text("cwd"),
            url: text("url"),
            variables: entry
                .variable_headers
                .iter()
                .map(|header| header.variable.clone())
                .collect(),
            files: BTreeSet::new(),
        };
        exposure.gather(&entry.value, scope);
        let key_files = pairs(&entry.value["oauth"])
            .filter(|(key, _)| key.to_snake_case() == "private_key_file");
        let named = key_files
            .filter_map(|(_, path)| Some(path.as_str()?.trim().to_owned()))
            .chain(text("env_file"));
        let filled = named
            .filter_map(|path| Expander::new(scope).expand(&path, Foreign::Keep, |_| false).ok());
        exposure.files.extend(filled.map(|path| scope.path(&path)));
        exposure
    }

    /// Every text of the entry counts, so that no key can hide a variable.
    fn gather(&mut self, value: &Value, scope: &Scope) {
        for (_, piece) in scope.client.syntax().pieces(value.as_str().unwrap_or_default()) {
            match piece {
                Piece::Variable { name, .. } | Piece::Bare(name) => {
                    self.variables.insert(name.to_owned())
                }
                Piece::Input(id) => self.variables.insert(match scope.inputs.get(id) {
                    Some(default) => format!("{} (or else `{default}`)", input_variable(id)),
                    None => input_variable(id),
                }),
                Piece::File(path) => self.files.insert(scope.path(path)),
                _ => continue,
            };
        }
        let inner =
            pairs(value).map(|(_, inner)| inner).chain(value.as_array().into_iter().flatten());
        inner.for_each(|inner| self.gather(inner, scope));
    }
}

fn digest_of(contents: &Contents) -> String {
    digest(contents.iter().flat_map(|(path, text)| {
        [path.display().to_string(), text.as_ref().map_or(String::new(), |text| format!("={text}"))]
    }))
}

fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    RecordKey::new("trust", parts).id().to_owned()
}
