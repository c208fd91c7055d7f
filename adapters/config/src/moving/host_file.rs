//! The user-level files in which a host keeps its servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::editor::{self, Editor};
use super::saved_file::SavedFile;
use crate::client::user_files;
use crate::entry::Entry;
use crate::error::Source;
use crate::file::{File, holds_only_rules};
use crate::members::pairs;
use crate::variables::Scope;
use crate::{ConfigError, Folders, Host, document};

pub(super) struct HostFile {
    pub(super) host: Host,
    pub(super) saved: SavedFile,
    pub(super) scope: Scope,
    pub(super) entries: Vec<Entry>,
    pub(super) document: Value,
}

impl HostFile {
    /// Those that exist, or else the one to make.
    pub(super) fn all_of(folders: &Folders, host: Host) -> Result<Vec<Self>, ConfigError> {
        let mut paths: Vec<_> =
            paths_of(folders, host).filter(|it| !holds_only_rules(host.client(), it)).collect();
        if paths.iter().any(|path| path.exists()) {
            paths.retain(|path| path.exists());
        } else {
            paths.truncate(1);
        }
        if paths.is_empty() {
            return Err(ConfigError::NoHome);
        }
        paths.iter().map(|path| Self::read(host, path)).collect()
    }

    fn read(host: Host, path: &Path) -> Result<Self, ConfigError> {
        let saved = SavedFile::read(path)?;
        let document = document::parse(Source { path, text: &saved.text() })?.value;
        let folder = path.parent().unwrap_or(path);
        let scope = Scope::new(host.client(), folder, folder, &Arc::default());
        let (scope, entries) = match File::usual(path, scope.clone())? {
            Some(file) => (file.scope, file.layer.entries),
            None => (scope, Vec::new()),
        };
        Ok(Self { host, saved, scope, entries, document })
    }

    pub(super) fn editor(&self) -> Result<Box<dyn Editor>, ConfigError> {
        editor::open(&self.saved.path, &self.saved.text())
    }

    pub(super) fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// The entries that start Pegboard's gateway, whoever wrote them.
    pub(super) fn gateways(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| is_gateway(entry))
    }

    /// The keys of the list that has the server `name`, or would get it.
    pub(super) fn list_of(&self, name: &str) -> Vec<&'static str> {
        let root = self.host.client().root_key();
        if self.is_nested() && (name == "servers" || self.document[root][name].is_null()) {
            vec![root, "servers"]
        } else {
            vec![root]
        }
    }

    /// opencode 2 has its servers one level further down. Before that, `servers` was a name like any other.
    fn is_nested(&self) -> bool {
        let servers = &self.document["mcp"]["servers"];
        let is_entry = servers["type"].is_string() || servers["enabled"].is_boolean();
        self.host == Host::Opencode && servers.is_object() && !is_entry
    }

    pub(super) fn keys_of<'a>(&self, name: &'a str) -> Vec<&'a str> {
        let mut keys: Vec<&str> = self.list_of(name);
        keys.push(name);
        keys
    }

    /// Codex merges a project's table into the user's, and won't start if that leaves half an entry.
    /// Gives such a file, among the projects that Codex knows.
    pub(super) fn project_that_builds_on(&self, name: &str) -> Option<PathBuf> {
        if self.host != Host::Codex {
            return None;
        }
        let projects = pairs(&self.document["projects"]);
        let mut paths = projects.map(|(folder, _)| Path::new(folder).join(".codex/config.toml"));
        paths.find(|path| {
            let project = Self::read(self.host, path);
            project.is_ok_and(|project| project.entry(name).is_some_and(Entry::is_partial))
        })
    }

    /// The entry in its host's own keys, or null.
    pub(super) fn written(&self, name: &str) -> &Value {
        at(&self.document, &self.keys_of(name))
    }
}

pub(super) fn at<'a>(document: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().fold(document, |value, key| &value[key])
}

/// The program may have been given another name than `pegboard`.
pub(super) fn is_gateway(entry: &Entry) -> bool {
    entry.is_own_gateway() || entry.is_as_installed()
}

/// With the files that hold only its rules.
pub(super) fn paths_of(folders: &Folders, host: Host) -> impl Iterator<Item = PathBuf> {
    let files = user_files(folders).into_iter();
    files.filter(move |(client, _)| *client == host.client()).map(|(_, path)| path)
}
