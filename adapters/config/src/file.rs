//! One config file of any client, parsed, with nothing in it filled in or followed yet.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use pegboard_core::Limits;
use serde_json::Value;

use crate::client::{Client, PROJECT_FILES};
use crate::disk::Disk;
use crate::document::Document;
use crate::entry::Entry;
use crate::error::{ConfigError, Source};
use crate::filters::Rules;
use crate::members::{Members, pairs};
use crate::text::{read_regular_file, read_text_file};
use crate::toml_file::{self, Layer};
use crate::variables::Scope;
use crate::{Exposure, dialect, document};

pub(crate) struct File {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) scope: Scope,
    pub(crate) layer: Layer,
    pub(crate) rules: Rules,
    document: Value,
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
        let document = document::parse(source)?;
        let client = Client::of_file(path, &document.value).ok_or_else(|| source.error(0, "there is no `mcpServers`, `servers`, `mcp` or `context_servers` object at the top of this file"))?;
        let absolute = path::absolute(path).map_err(unreadable)?;
        let mut usual =
            PROJECT_FILES.iter().filter(|(_, name)| name.contains('/') && absolute.ends_with(name));
        let root = usual
            .next()
            .and(absolute.ancestors().nth(2))
            .filter(|root| Some(*root) != std::env::home_dir().as_deref());
        let current = disk.working_folder().map_err(unreadable)?;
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
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let read = || read_regular_file(path, Limits::default().message_bytes);
        scope.disk.read(path, read, |text| match text {
            Ok(text) => {
                let source = Source { path, text: &text };
                Self::new(source, document::parse(source)?, scope.clone()).map(Some)
            }
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
            // Any other failure counts: a policy that can't be read must not be taken for none.
            Err(cause) => Err(ConfigError::Read { path: path.to_owned(), cause }),
        })
    }

    fn new(source: Source<'_>, document: Document, mut scope: Scope) -> Result<Self, ConfigError> {
        let key = scope.client.root_key();
        let mut layer = match &document.value[key] {
            _ if scope.client == Client::Pegboard => toml_file::read(source)?,
            Value::Object(_) | Value::Null => Layer {
                entries: document.in_order(key).into_iter().map(dialect::entry).collect(),
                ..Layer::default()
            },
            _ => {
                return Err(source.error(
                    source.text.find(key).unwrap_or(0),
                    &format!("`{key}` must be an object of named servers"),
                ));
            }
        };
        let mut others = ["mcpServers", "servers", "context_servers", "mcp_servers"]
            .into_iter()
            .filter(|_| document.value[key].is_null());
        if let Some(other) = others.find(|other| document.value[other].is_object()) {
            layer.warnings.push(format!(
                "{}: `{other}` is not read, since this client keeps its servers under `{key}`.",
                source.path.display()
            ));
        }
        let inputs = document.value["inputs"].as_array().into_iter().flatten();
        scope.inputs.extend(inputs.filter_map(|input| {
            Some((input["id"].as_str()?.to_owned(), Members(input).scalar("default").ok()??))
        }));
        let rules = Rules::read(scope.client, &document);
        Ok(Self {
            path: source.path.to_owned(),
            text: source.text.to_owned(),
            scope,
            layer,
            rules,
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
            path: self.path.clone(),
            text: std::mem::take(&mut self.text),
            scope: self.scope.clone(),
            layer: Layer { entries, ..Layer::default() },
            rules: Rules::default(),
            document: Value::Null,
        }
    }

    /// What Claude Code keeps in the user's file for the first of `folders` that it knows.
    pub(crate) fn part_for(&self, folders: &[&Path]) -> Option<Self> {
        let projects = Some(&self.document["projects"])
            .filter(|_| matches!(self.scope.client, Client::ClaudeCode | Client::Unknown))?;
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
