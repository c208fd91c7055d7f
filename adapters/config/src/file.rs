//! One config file of any client, parsed, with nothing in it filled in or followed yet.

use std::collections::HashSet;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use pegboard_core::Limits;
use pegboard_core::text::one_line;
use serde_json::Value;

use crate::client::{Client, PROJECT_FILES};
use crate::disk::Disk;
use crate::document::Document;
use crate::entry::Entry;
use crate::error::{ConfigError, Source};
use crate::members::{Members, pairs, scalar};
use crate::rules::Rules;
use crate::text::read_text_file;
use crate::toml_file::{self, Layer};
use crate::variables::{Added, Scope};
use crate::{Exposure, claude_state, client, dialect, document, env_file, habits};

pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// What trust is given to. It is empty where none is needed.
    pub(crate) text: String,
    pub(crate) scope: Scope,
    pub(crate) layer: Layer,
    pub(crate) rules: Rules,
    /// What it sets for all of its client's servers.
    pub(crate) variables: Added,
    pub(crate) document: Value,
}

impl File {
    /// The file that a user named, in whichever dialect it is. It may be a pipe.
    pub(crate) fn named(path: &Path, disk: &Arc<Disk>) -> Result<Self, ConfigError> {
        let read = || read_text_file(path, Limits::default().message_bytes);
        disk.read(path, read, |text| {
            let text = text.map_err(|cause| ConfigError::Read { path: path.to_owned(), cause })?;
            Self::of_any_dialect(Source { path, text: &text }, disk)
        })
    }

    fn of_any_dialect(source: Source<'_>, disk: &Arc<Disk>) -> Result<Self, ConfigError> {
        let path = source.path;
        let unreadable = |cause| ConfigError::Read { path: path.to_owned(), cause };
        let current = disk.working_folder().map_err(unreadable)?;
        let document = parse_what_is_needed(source, &current)?;
        let client = Client::of_file(path, &document.value).ok_or_else(|| source.error(0, "there is no `mcpServers`, `servers`, `mcp` or `context_servers` object at the top of this file"))?;
        let absolute = path::absolute(path).map_err(unreadable)?;
        let mut usual =
            PROJECT_FILES.iter().filter(|(_, name)| name.contains('/') && absolute.ends_with(name));
        let root = usual
            .next()
            .and(absolute.ancestors().nth(2))
            .filter(|root| Some(*root) != std::env::home_dir().as_deref());
        let scope = Scope::new(
            client,
            root.or(absolute.parent()).unwrap_or(&current),
            root.unwrap_or(&current),
            disk,
        );
        Ok(Self { path: absolute, ..Self::new(source, document, scope)? })
    }

    /// The file at one of a client's usual places, if it is there.
    pub(crate) fn usual(path: &Path, scope: Scope) -> Result<Option<Self>, ConfigError> {
        scope.disk.read_if_there(path, |text| {
            let source = Source { path, text: &text };
            let file =
                Self::new(source, parse_what_is_needed(source, &scope.workspace)?, scope.clone())?;
            Ok(Self { text, ..file })
        })
    }

    /// Gemini's `.env`, if it is there.
    pub(crate) fn of_variables(path: &Path, scope: Scope) -> Result<Option<Self>, ConfigError> {
        scope.disk.read_if_there(path, |text| {
            let fallback = env_file::parse(&text).into_iter().collect();
            let variables = Added { fallback, ..Added::default() };
            Ok(Self { text, variables, ..Self::empty(path, scope.clone()) })
        })
    }

    /// The servers that a plugin or an extension brings, by name.
    pub(crate) fn of_add_on(path: &Path, servers: &Value, scope: Scope) -> Self {
        let mut file = Self::empty(path, scope);
        for written in pairs(servers).filter(|(_, entry)| entry.is_object()) {
            file.layer.entries.push(Entry { is_secondary: true, ..dialect::entry(written) });
        }
        file
    }

    fn empty(path: &Path, scope: Scope) -> Self {
        Self {
            path: path.to_owned(),
            text: String::new(),
            scope,
            layer: Layer::default(),
            rules: Rules::default(),
            variables: Added::default(),
            document: Value::Null,
        }
    }

    fn new(source: Source<'_>, document: Document, mut scope: Scope) -> Result<Self, ConfigError> {
        let key = scope.client.root_key();
        let mut layer = match &document.value[key] {
            _ if scope.client == Client::Pegboard => toml_file::read(source)?,
            Value::Object(_) | Value::Null => read_entries(source.path, &document, scope.client),
            _ => {
                return Err(source.error(
                    source.text.find(key).unwrap_or(0),
                    &format!("`{key}` must be an object of named servers"),
                ));
            }
        };
        let others = ["mcpServers", "servers", "context_servers", "mcp_servers"];
        if document.value[key].is_null()
            && let Some(other) = others.into_iter().find(|other| document.value[other].is_object())
        {
            layer.warnings.push(format!(
                "{}: `{other}` is not read, since this client keeps its servers under `{key}`.",
                source.path.display()
            ));
        }
        let inputs = document.value["inputs"].as_array().into_iter().flatten();
        scope.inputs.extend(inputs.filter_map(|input| {
            Some((input["id"].as_str()?.to_owned(), Members(input).scalar("default").ok()??))
        }));
        let rules = Rules::read(&document, &scope);
        let mut variables = Added::default();
        if holds_only_rules(scope.client, source.path) {
            for (name, value) in pairs(&document.value["env"]) {
                variables.overriding.extend(scalar(value).map(|value| (name.to_owned(), value)));
            }
        }
        Ok(Self {
            path: source.path.to_owned(),
            text: String::new(),
            scope,
            layer,
            rules,
            variables,
            document: document.value,
        })
    }

    /// Takes out the entries that read a file of whichever project the user is in.
    pub(crate) fn split_off_readers_of_the_project(&mut self) -> Self {
        let elsewhere = Scope { workspace: PathBuf::new(), ..self.scope.clone() };
        let reads = |entry: &mut Entry| {
            Exposure::of(entry, &self.scope).files != Exposure::of(entry, &elsewhere).files
        };
        let entries = self.layer.entries.extract_if(.., reads).collect();
        Self {
            text: std::mem::take(&mut self.text),
            layer: Layer { entries, ..Layer::default() },
            ..Self::empty(&self.path, self.scope.clone())
        }
    }

    /// What Claude Code keeps in the user's file for the first of `folders` that it knows.
    pub(crate) fn part_for(&self, folders: &[&Path]) -> Option<Self> {
        if !matches!(self.scope.client, Client::ClaudeCode | Client::Unknown) {
            return None;
        }
        let projects = &self.document["projects"];
        let (folder, part) = folders
            .iter()
            .find_map(|folder| pairs(projects).find(|(key, _)| Path::new(key) == *folder))?;
        let scope = Scope {
            is_project: true,
            ..Scope::new(self.scope.client, Path::new(folder), Path::new(folder), &self.scope.disk)
        };
        Self::new(Source { path: &self.path, text: "" }, part.clone().into(), scope).ok()
    }
}

/// Whether it is one of Claude Code's files of settings.
pub(crate) fn holds_only_rules(client: Client, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_dropped_in = path.parent().is_some_and(|folder| folder.ends_with("managed-settings.d"));
    client == Client::ClaudeCode && (name.contains("settings.") || is_dropped_in)
}

/// Whether it can have switches or rules for a server that another of its client's files describes.
pub(crate) fn may_restrict_other_files(client: Client, path: &Path) -> bool {
    match client {
        Client::ClaudeCode => path.ends_with(".claude.json"),
        Client::Codex | Client::Copilot | Client::Gemini | Client::Opencode => true,
        _ => false,
    }
}

fn parse_what_is_needed(source: Source<'_>, workspace: &Path) -> Result<Document, ConfigError> {
    if source.path.ends_with(".claude.json")
        && let Some(text) = claude_state::pruned(source.text, workspace)
        && let Ok(document) = document::parse(Source { text: &text, ..source })
    {
        return Ok(document);
    }
    document::parse(source)
}

fn read_entries(path: &Path, document: &Document, client: Client) -> Layer {
    let is_secondary = client::is_secondary(client, path);
    let mut layer = Layer::default();
    let mut nested = &Value::Null;
    for (name, written) in document.in_order(client.root_key()) {
        // opencode 2 has these two beside version 1's servers, which may have any name.
        let is_version_2 = client == Client::Opencode && written.is_object() && !is_entry(written);
        match name {
            "servers" if is_version_2 => nested = written,
            "timeout" if is_version_2 => {}
            _ => layer.entries.push(Entry { is_secondary, ..dialect::entry((name, written)) }),
        }
    }
    let older: HashSet<_> = layer.entries.iter().map(|entry| entry.name.clone()).collect();
    for written in pairs(nested).filter(|(name, _)| !older.contains(*name)) {
        layer.entries.push(Entry { is_secondary: true, ..dialect::entry(written) });
    }
    for entry in &mut layer.entries {
        for warning in habits::apply(client.writer_of(path), entry, &document.value) {
            let name = one_line(&entry.name, 200);
            layer.warnings.push(format!("{}: the server `{name}`: {warning}", path.display()));
        }
    }
    layer
}

/// Otherwise it is a table of opencode's entries, or of its timeouts.
fn is_entry(written: &Value) -> bool {
    let keys = ["type", "enabled", "command", "url"];
    keys.into_iter().any(|key| written.get(key).is_some_and(|value| !value.is_object()))
}
