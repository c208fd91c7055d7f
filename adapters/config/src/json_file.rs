//! An `mcpServers` file, as Claude and most other clients keep it. Other keys are not ours to judge.

use jsonc_parser::ast::{self, ObjectProp};
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::Value;

use crate::entry::Entry;
use crate::error::{ConfigError, Source};

pub(crate) fn read(source: Source<'_>) -> Result<Vec<Entry>, ConfigError> {
    // JSON5's escapes would silently read `C:\Users` as `C:Users`.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(source.text, &CollectOptions::default(), &options)
        .map_err(|error| source.error(error.range().start, &error.kind().to_string()))?;
    let members = parsed
        .value
        .as_ref()
        .and_then(ast::Value::as_object)
        .into_iter()
        .flat_map(|root| &root.properties);
    let mut blocks = members.filter(|member| member.name.as_str() == "mcpServers").peekable();
    if blocks.peek().is_none() {
        return Err(source.error(0, "there is no `mcpServers` object at the top of this file"));
    }
    let mut entries = Vec::new();
    // Pasting a second server's snippet often repeats the key.
    for block in blocks {
        let servers = block.value.as_object().ok_or_else(|| {
            source.error(block.range.start, "`mcpServers` must be an object of named servers")
        })?;
        entries.extend(
            servers.properties.iter().map(member).map(|(name, value)| Entry { name, value }),
        );
    }
    Ok(entries)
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
