//! Adding a server to the user's `pegboard.toml` and removing one, with the rest left as it is.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use pegboard_core::toolkit::label_for;
use pegboard_core::{Command, Remote};
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, InlineTable, Item, Table, value};

use crate::error::{ConfigError, Source};
use crate::moving::saved_file::{SavedFile, stage, target_of};
use crate::variables::{Piece, Syntax, placeholder};
use crate::{Folders, toml_file};

/// An entry to write. Its texts may hold `${VAR}`, which is filled in on each use.
#[derive(Debug, Clone)]
pub struct NewServer {
    name: String,
    table: Table,
}

impl NewServer {
    /// A server that `command` starts.
    pub fn stdio(name: impl Into<String>, command: &Command) -> Self {
        let mut table = Table::new();
        table.insert("command", value(on_one_line(command.get_program())));
        if !command.get_args().is_empty() {
            table.insert(
                "args",
                value(
                    command
                        .get_args()
                        .iter()
                        .map(|word| on_one_line(word))
                        .collect::<toml_edit::Array>(),
                ),
            );
        }
        insert_pairs(&mut table, "env", command.get_env());
        if let Some(cwd) = command.get_cwd() {
            table.insert("cwd", value(on_one_line(&cwd.to_string_lossy())));
        }
        Self { name: name.into(), table }
    }

    /// A server at `url`.
    pub fn http(
        name: impl Into<String>,
        url: &str,
        headers: &[(String, String)],
    ) -> Result<Self, ConfigError> {
        let name = name.into();
        let checked = Remote::new(if url.contains("${") { "https://example.com" } else { url });
        if let Err(error) =
            headers.iter().fold(checked, |remote, (name, value)| remote?.header(name, value))
        {
            return Err(ConfigError::NotAdded { name, reason: error.to_string() });
        }
        if headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case("authorization") && lacks_its_token(value)
        }) {
            return Err(ConfigError::NotAdded { name, reason: "its Authorization header has no token. Write a variable as '… ${NAME}', in single quotes.".to_owned() });
        }
        let mut table = Table::new();
        table.insert("url", value(on_one_line(url)));
        insert_pairs(&mut table, "headers", headers.iter().map(|(name, value)| (name, value)));
        Ok(Self { name, table })
    }
}

/// A string in which the file's line endings can't become part of the value.
pub(crate) fn on_one_line(text: &str) -> toml_edit::Value {
    if !text.contains(['\r', '\n']) {
        return text.into();
    }
    // TOML has JSON's escapes, and needs one more.
    let escaped = serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f");
    escaped.parse().unwrap_or_else(|_| text.into())
}

fn lacks_its_token(credential: &str) -> bool {
    let is_filled_in =
        Syntax::Braces.pieces(credential).any(|(_, piece)| matches!(piece, Piece::Variable { .. }));
    !is_filled_in
        && (placeholder(credential).is_some() || matches!(credential.trim(), "" | "Bearer"))
}

fn insert_pairs<'a>(
    table: &mut Table,
    key: &str,
    pairs: impl IntoIterator<Item = (&'a String, &'a String)>,
) {
    let pairs: InlineTable =
        pairs.into_iter().map(|(name, text)| (name, on_one_line(text))).collect();
    if !pairs.is_empty() {
        table.insert(key, value(pairs));
    }
}

/// Adds a server to the user's file, which must not have its name yet.
pub fn add_server(
    folders: &Folders,
    NewServer { name, mut table }: NewServer,
) -> Result<(), ConfigError> {
    let refuse = |reason: String| ConfigError::NotAdded { name: name.clone(), reason };
    if name.trim().is_empty() {
        return Err(refuse("a server needs a name".to_owned()));
    }
    if table.get("command").and_then(Item::as_str).is_some_and(|program| program.trim().is_empty())
    {
        return Err(refuse("its command is empty".to_owned()));
    }
    let added = edit(folders, |document| {
        // What ends the file stays above the new table, and not below it.
        let last_words = document.trailing().as_str().unwrap_or_default().to_owned();
        let is_empty = document.is_empty() && last_words.is_empty();
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = document.entry("servers").or_insert(Item::Table(implicit));
        let is_inline = servers.is_inline_table();
        let Some(servers) =
            servers.as_table_like_mut().filter(|servers| !servers.contains_key(&name))
        else {
            return false;
        };
        if is_inline {
            servers.insert(&name, value(table.into_inline_table()));
        } else {
            table.decor_mut().set_prefix(if is_empty { last_words } else { last_words + "\n" });
            servers.insert(&name, Item::Table(table));
            document.set_trailing("");
        }
        true
    })?;
    if added {
        return Ok(());
    }
    let file = folders.user_file();
    Err(refuse(format!("{} has a server of that name. Remove it first.", file.display())))
}

/// Removes a server from the user's file, and says whether it was there. Comments above it stay.
pub fn remove_server(folders: &Folders, name: &str) -> Result<bool, ConfigError> {
    edit(folders, |document| {
        let servers = document.get_mut("servers").and_then(Item::as_table_like_mut);
        let removed = servers.and_then(|servers| {
            let labelled = servers
                .iter()
                .find(|(written, _)| label_for(written) == name)
                .map(|(written, _)| written.to_owned());
            servers.remove(name).or_else(|| servers.remove(&labelled?))
        });
        let Some(removed) = removed else { return false };
        if let Item::Table(removed) = removed
            && prefix(&removed).contains('#')
        {
            keep_comments(document, &removed);
        }
        true
    })
}

fn prefix(table: &Table) -> &str {
    table.decor().prefix().and_then(|raw| raw.as_str()).unwrap_or_default()
}

/// The comments above a table belong to it, so they move to whatever followed it.
pub(crate) fn keep_comments(document: &mut DocumentMut, removed: &Table) {
    let mut next = None;
    EachTable(|table: &mut Table| {
        if table.position() > removed.position() && (next.is_none() || table.position() < next) {
            next = table.position();
        }
    })
    .visit_document_mut(document);
    if next.is_none() {
        let trailing =
            format!("{}{}", prefix(removed), document.trailing().as_str().unwrap_or_default());
        return document.set_trailing(trailing);
    }
    EachTable(|table: &mut Table| {
        if table.position() == next {
            let joined = format!("{}{}", prefix(removed), prefix(table));
            table.decor_mut().set_prefix(joined);
        }
    })
    .visit_document_mut(document);
}

struct EachTable<F>(F);

impl<F: FnMut(&mut Table)> VisitMut for EachTable<F> {
    fn visit_table_mut(&mut self, table: &mut Table) {
        (self.0)(table);
        visit_mut::visit_table_mut(self, table);
    }
}

/// Saves the file if `change` says that it changed it.
fn edit(
    folders: &Folders,
    change: impl FnOnce(&mut DocumentMut) -> bool,
) -> Result<bool, ConfigError> {
    // A link into a repository of dotfiles stays a link.
    let path = target_of(&folders.user_file());
    let unwritable = |cause| ConfigError::Write { path: path.clone(), cause };
    let _lock = lock(&folders.config).map_err(unwritable)?;
    let saved = SavedFile::read(&path)?;
    let text = saved.text();
    let source = Source { path: &path, text: &text };
    toml_file::read(source)?;
    let mut document: DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| source.error(0, error.message()))?;
    if !change(&mut document) {
        return Ok(false);
    }
    let staged = stage(&path, &saved.encode(&document.to_string())).map_err(unwritable)?;
    staged.persist(&path).map_err(|error| unwritable(error.error))?;
    Ok(true)
}

pub(crate) fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".pegboard.toml.lock"))?;
    file.lock()?;
    Ok(file)
}
