//! Another client's file as plain data, whether it is JSON with comments or TOML.

use std::collections::HashMap;
use std::path::Path;

use jsonc_parser::ast::{self, ObjectProp};
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::{Map, Value};

use crate::error::{ConfigError, Source};

pub(crate) struct Document {
    pub(crate) value: Value,
    /// Where each member of each top-level object starts, since `Value` sorts them.
    offsets: HashMap<(String, String), usize>,
}

impl From<Value> for Document {
    fn from(value: Value) -> Self {
        Self { value, offsets: HashMap::new() }
    }
}

impl Document {
    /// The members of the top-level object `key`, in the order of the file.
    pub(crate) fn in_order(&self, key: &str) -> Vec<(&str, &Value)> {
        let mut members: Vec<_> = crate::members::pairs(&self.value[key]).collect();
        members.sort_by_cached_key(|(name, _)| {
            self.offsets.get(&(key.to_owned(), (*name).to_owned())).copied()
        });
        members
    }
}

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// An empty file gives an empty object.
pub(crate) fn parse(source: Source<'_>) -> Result<Document, ConfigError> {
    if is_toml(source.path) {
        return toml::from_str::<Value>(source.text)
            .map(Document::from)
            .map_err(|error| source.toml_error(&error));
    }
    // JSON5's escapes would silently read `C:\Users` as `C:Users`.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(source.text, &CollectOptions::default(), &options)
        .map_err(|error| source.error(error.range().start, &error.kind().to_string()))?;
    let members = match &parsed.value {
        None => &[][..],
        Some(ast::Value::Object(root)) => &root.properties,
        Some(_) => return Err(source.error(0, "the file must hold one object, in `{` and `}`")),
    };
    let mut root = Map::new();
    for (key, value) in members.iter().map(member) {
        match (root.get_mut(&key), value) {
            // Pasting a second server's snippet often repeats the key.
            (Some(Value::Object(earlier)), Value::Object(more)) => earlier.extend(more),
            (_, value) => drop(root.insert(key, value)),
        }
    }
    let mut offsets = HashMap::new();
    for outer in members {
        for inner in outer.value.as_object().into_iter().flat_map(|object| &object.properties) {
            offsets.insert(
                (outer.name.as_str().to_owned(), inner.name.as_str().to_owned()),
                inner.range.start,
            );
        }
    }
    Ok(Document { value: root.into(), offsets })
}

fn member(property: &ObjectProp<'_>) -> (String, Value) {
    (property.name.as_str().to_owned(), to_value(&property.value))
}

/// A number stays as it was written: `1.10` in `args` is a version, not 1.1.
fn to_value(value: &ast::Value<'_>) -> Value {
    match value {
        ast::Value::StringLit(text) => text.value.as_ref().into(),
        ast::Value::NumberLit(number) => number.value.into(),
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::Object(object) => object.properties.iter().map(member).collect(),
        ast::Value::Array(array) => array.elements.iter().map(to_value).collect(),
        ast::Value::NullKeyword(_) => Value::Null,
    }
}
