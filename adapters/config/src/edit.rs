//! Adding a server to the user's `pegboard.toml` and removing one, with the rest left as it is.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use pegboard_core::toolkit::label_for;
use pegboard_core::{Command, Limits, Remote};
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, InlineTable, Item, Table, value};

use crate::error::{ConfigError, Source};
use crate::variables::{Piece, Syntax, placeholder};
use crate::{Folders, read_text_file, toml_file};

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
        table.insert("command", value(command.get_program()));
        if !command.get_args().is_empty() {
            table.insert("args", value(command.get_args().iter().collect::<toml_edit::Array>()));
        }
        insert_pairs(&mut table, "env", command.get_env());
        if let Some(cwd) = command.get_cwd() {
            table.insert("cwd", value(&*cwd.to_string_lossy()));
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
        table.insert("url", value(url));
        insert_pairs(&mut table, "headers", headers.iter().map(|(name, value)| (name, value)));
        Ok(Self { name, table })
    }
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
    let pairs: InlineTable = pairs.into_iter().collect();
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
    added.then_some(()).ok_or_else(|| {
        refuse(format!(
            "{} has a server of that name. Remove it first.",
            folders.user_file().display()
        ))
    })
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
    let path = folders.user_file().canonicalize().unwrap_or_else(|_| folders.user_file());
    let unwritable = |cause| ConfigError::Write { path: path.clone(), cause };
    let _lock = lock(&folders.config).map_err(unwritable)?;
    let text = match read_text_file(&path, Limits::default().message_bytes) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(|cause| ConfigError::Read { path: path.clone(), cause })?,
    };
    let source = Source { path: &path, text: &text };
    toml_file::read(source)?;
    let mut document: DocumentMut = text
        .replace("\r\n", "\n")
        .parse()
        .map_err(|error: toml_edit::TomlError| source.error(0, error.message()))?;
    if !change(&mut document) {
        return Ok(false);
    }
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    replace(&path, &document.to_string().replace('\n', line_end)).map_err(unwritable)?;
    Ok(true)
}

pub(crate) fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".pegboard.toml.lock"))?;
    file.lock()?;
    Ok(file)
}

/// A new file is its owner's alone, since a header may hold a key.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
