//! Reading a tool's input schema: which parameters it has, and whether arguments fit it.

pub(crate) mod arguments;
mod cost;
mod edit;
mod form;
#[cfg(feature = "gateway")]
mod host_formats;
mod instance;
mod members;
#[cfg(feature = "gateway")]
mod output;
mod parameters;
#[cfg(feature = "gateway")]
mod portable_pattern;
mod repair;
mod tolerance;
mod typing;
mod unused_defs;
mod validate;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use arguments::{StoredArguments, misspelt_names};
pub(crate) use edit::{Edit, edit_keywords};
pub(crate) use form::Form;
pub use form::FormField;
#[cfg(feature = "gateway")]
pub(crate) use output::OutputSchema;
pub use parameters::Parameter;
#[cfg(feature = "gateway")]
pub(crate) use repair::{for_strict_hosts, is_sound_2020_12};
pub(crate) use unused_defs::without_unused_defs;
pub(crate) use validate::Verdict;

/// A parsed input schema. Its validator is compiled on first use.
#[derive(Debug)]
pub(crate) struct Schema {
    root: Value,
    /// `format` is an annotation in a tool's schema, whatever its draft, and a rule in a form.
    checks_formats: bool,
    validator: OnceLock<Result<jsonschema::Validator, Verdict>>,
    has_nested_base: OnceLock<bool>,
    only_names: OnceLock<BTreeSet<String>>,
}

impl Schema {
    /// The root is `null` if the schema is too large, or has a number such as `1e999`.
    pub(crate) fn new(raw: &RawValue) -> Self {
        Self::of(parse(raw).unwrap_or_default())
    }

    fn of(root: Value) -> Self {
        Self {
            root,
            checks_formats: false,
            validator: OnceLock::new(),
            has_nested_base: OnceLock::new(),
            only_names: OnceLock::new(),
        }
    }

    /// The target of a `$ref` that is a pointer into this schema.
    fn resolve(&self, reference: &Value) -> Option<&Value> {
        let pointer = reference.as_str()?.strip_prefix('#')?;
        self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
    }
}

/// `None` if the schema is too large or can't be parsed.
pub(crate) fn parse(schema: &RawValue) -> Option<Value> {
    // Parsed JSON can take ninety times the memory of its text. Real schemas are a few kilobytes.
    const MAX_BYTES: usize = 1 << 20;
    if schema.get().len() > MAX_BYTES {
        return None;
    }
    serde_json::from_str(schema.get()).ok()
}

/// A schema directly inside another.
pub(crate) struct Subschema<'a> {
    /// The keyword that holds it.
    pub(crate) keyword: &'a str,
    /// Its name, under a keyword such as `properties`.
    pub(crate) name: Option<&'a str>,
    pub(crate) schema: &'a Value,
}

/// The schemas directly inside `schema`.
///
/// `default`, `const`, `enum` and `examples` are skipped: they hold data, which may only look like
/// a schema.
pub(crate) fn subschemas(schema: &Value) -> Vec<Subschema<'_>> {
    let mut found = Vec::new();
    let Some(members) = schema.as_object() else { return found };
    for (keyword, value) in members {
        match value {
            Value::Object(named) if holds_named_schemas(keyword) => {
                for (name, schema) in named {
                    found.push(Subschema { keyword, name: Some(name), schema });
                }
            }
            Value::Array(listed) if holds_listed_schemas(keyword) => {
                for schema in listed {
                    found.push(Subschema { keyword, name: None, schema });
                }
            }
            Value::Object(_) if holds_one_schema(keyword) => {
                found.push(Subschema { keyword, name: None, schema: value });
            }
            _ => {}
        }
    }
    found
}

fn holds_named_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "properties"
            | "patternProperties"
            | "dependentSchemas"
            | "dependencies"
            | "$defs"
            | "definitions"
    )
}

fn holds_listed_schemas(keyword: &str) -> bool {
    matches!(keyword, "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items")
}

fn holds_one_schema(keyword: &str) -> bool {
    matches!(
        keyword,
        "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
    )
}

#[cfg(test)]
fn schema(value: &Value) -> Schema {
    Schema::new(&crate::base::json::to_raw(value))
}
