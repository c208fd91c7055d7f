//! Editing TOML.

use std::path::PathBuf;

use serde_json::Value;
use toml_edit::{Array, Decor, DocumentMut, Item, Key, Table, TableLike, TomlError};

use super::Editor;
use crate::edit::keep_comments;
use crate::error::{ConfigError, Source};

/// A server's entry is this deep. Tables within one are written inline.
const ENTRY_DEPTH: usize = 2;

pub(super) struct TomlEditor {
    path: PathBuf,
    document: DocumentMut,
    ends_with_newline: bool,
}

impl TomlEditor {
    pub(super) fn new(source: Source<'_>) -> Result<Self, ConfigError> {
        Ok(Self {
            path: source.path.to_owned(),
            document: parse(source)?,
            ends_with_newline: source.text.is_empty() || source.text.ends_with('\n'),
        })
    }

    /// The table at `keys`, which is made if need be, and whether it is inline.
    fn table(&mut self, keys: &[&str]) -> Result<(&mut dyn TableLike, bool), ConfigError> {
        let source = Source { path: &self.path, text: "" };
        // What ends the file stays above a table that is added there.
        let mut last_words = String::new();
        if keys.first().is_some_and(|key| !self.document.contains_key(key)) {
            last_words = self.document.trailing().as_str().unwrap_or_default().to_owned();
        }
        let takes_last_words = last_words.contains('#');
        if takes_last_words {
            self.document.set_trailing("");
        }
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut is_inline = false;
        for (depth, key) in keys.iter().enumerate() {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                if takes_last_words && depth + 1 == keys.len().min(ENTRY_DEPTH) {
                    new.decor_mut().set_prefix(format!("{last_words}\n"));
                    new.set_implicit(false);
                }
                if is_inline || depth >= ENTRY_DEPTH {
                    table.insert(key, toml_edit::value(new.into_inline_table()));
                } else {
                    table.insert(key, Item::Table(new));
                }
            }
            let item = table.get_mut(key);
            is_inline = item.as_ref().is_some_and(|item| item.is_inline_table());
            table = item
                .and_then(Item::as_table_like_mut)
                .ok_or_else(|| source.error(0, &format!("`{key}` must be a table")))?;
        }
        Ok((table, is_inline))
    }

    fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// Puts comments whose line has gone above the table's member at `place`, or else at the end.
    fn keep(&mut self, comments: &str, table: &[&str], place: usize) -> Result<(), ConfigError> {
        let (table, is_inline) = self.table(table)?;
        if let Some((mut next, item)) = table.iter_mut().nth(place)
            && item.is_value()
            && !is_inline
        {
            let joined = format!("{comments}{}", prefix(next.leaf_decor()));
            next.leaf_decor_mut().set_prefix(joined);
            return Ok(());
        }
        let trailing = self.document.trailing().as_str().unwrap_or_default();
        self.document.set_trailing(format!("{comments}{trailing}"));
        Ok(())
    }
}

impl Editor for TomlEditor {
    fn set_plain(&mut self, keys: &[&str], value: &Value) -> Result<(), ConfigError> {
        let Some((key, parents)) = keys.split_last() else { return Ok(()) };
        let mut new = to_toml(value);
        let (table, _) = self.table(parents)?;
        match (table.get_mut(key).and_then(Item::as_value_mut), &mut new) {
            (Some(toml_edit::Value::Array(old)), toml_edit::Value::Array(new)) => update(old, new),
            (Some(old), _) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            (None, _) => drop(table.insert(key, Item::Value(new))),
        }
        Ok(())
    }

    fn cut(&mut self, keys: &[&str]) -> Result<Option<String>, ConfigError> {
        let Some((key, parents)) = keys.split_last() else { return Ok(None) };
        if self.get(keys).is_none() {
            return Ok(None);
        }
        let (table, is_inline) = self.table(parents)?;
        let place = table.iter().position(|(name, _)| name == *key).unwrap_or_default();
        let mut comments = table.key(key).map_or("", |key| prefix(key.leaf_decor())).to_owned();
        let Some(mut item) = table.remove(key) else { return Ok(None) };
        match &mut item {
            Item::Table(dotted) if dotted.is_dotted() => {
                if let Some((mut first, _)) = dotted.iter_mut().next() {
                    comments = prefix(first.leaf_decor()).to_owned();
                    first.leaf_decor_mut().set_prefix("");
                }
            }
            Item::Table(table) => {
                if prefix(table.decor()).contains('#') {
                    keep_comments(&mut self.document, table);
                }
                table.decor_mut().set_prefix("\n");
            }
            Item::Value(value) if is_inline => make_portable(value),
            _ => {}
        }
        if comments.contains('#') {
            self.keep(&comments, parents, place)?;
        }
        let mut alone = DocumentMut::new();
        alone.insert(key, item);
        Ok(Some(alone.to_string()))
    }

    fn paste(&mut self, keys: &[&str], text: &str) -> Result<(), ConfigError> {
        let Some((key, parents)) = keys.split_last() else { return Ok(()) };
        let mut alone = parse(Source { path: &self.path, text })?;
        let Some(mut item) = alone.remove(key) else { return Ok(()) };
        forget_positions(&mut item);
        let (table, is_inline) = self.table(parents)?;
        if is_inline && let Item::Value(value) = &mut item {
            make_portable(value);
        }
        table.insert(key, item);
        Ok(())
    }

    fn text(&self) -> String {
        let mut text = self.document.to_string();
        if !self.ends_with_newline && text.ends_with('\n') {
            text.pop();
        }
        text
    }
}

fn parse(source: Source<'_>) -> Result<DocumentMut, ConfigError> {
    source.text.parse().map_err(|error: TomlError| {
        source.error(error.span().map_or(0, |span| span.start), error.message())
    })
}

fn prefix(decor: &Decor) -> &str {
    decor.prefix().and_then(|raw| raw.as_str()).unwrap_or_default()
}

/// For a value that moves into or out of an inline table. A line break around it is allowed only
/// inside one, and a comment after it would swallow the closing brace.
fn make_portable(value: &mut toml_edit::Value) {
    if value.to_string().contains(['\n', '#']) {
        value.decor_mut().clear();
        if let Some(table) = value.as_inline_table_mut() {
            table.set_dotted(false);
        }
    }
}

/// A table with no position of its own is written after its neighbour.
fn forget_positions(item: &mut Item) {
    if let Item::Table(table) = item {
        table.set_position(None);
        table.iter_mut().for_each(|(_, inner)| forget_positions(inner));
    }
}

/// Items that stay keep their place on the page, and their comments.
fn update(old: &mut Array, new: &Array) {
    let is_padded = old.get(0).is_some_and(|first| prefix(first.decor()) == " ");
    let mut wanted = new.iter().peekable();
    old.retain(|item| wanted.next_if(|next| is_same(item, next)).is_some());
    if let Some(first) = old.get_mut(0)
        && prefix(first.decor()) == " "
        && !is_padded
    {
        first.decor_mut().set_prefix("");
    }
    for item in wanted {
        old.push(item.clone().decorated(if old.is_empty() { "" } else { " " }, ""));
    }
}

fn is_same(one: &toml_edit::Value, other: &toml_edit::Value) -> bool {
    match (one, other) {
        (toml_edit::Value::InlineTable(one), toml_edit::Value::InlineTable(other)) => {
            let has = |(key, value)| other.get(key).is_some_and(|theirs| is_same(value, theirs));
            one.len() == other.len() && one.iter().all(has)
        }
        _ => one.as_str().is_some() && one.as_str() == other.as_str(),
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (Key::new(key), to_toml(value))).collect()
        }
        Value::String(text) => crate::edit::on_one_line(text),
        Value::Null => "".into(),
    }
}
