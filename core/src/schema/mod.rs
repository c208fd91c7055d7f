//! Reading a tool's input schema: which parameters it has, and whether arguments fit it.

pub(crate) mod arguments;
mod cost;
mod form;
mod parameters;
mod repair;
mod typing;
mod validate;

use std::sync::OnceLock;

use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use arguments::{StoredArguments, misspelt_names};
pub(crate) use form::Form;
pub use form::FormField;
pub use parameters::Parameter;
pub(crate) use validate::Verdict;

/// A parsed input schema. Its validator is compiled on first use.
#[derive(Debug)]
pub(crate) struct Schema {
    root: Value,
    /// `format` is an annotation in a tool's schema, whatever its draft, and a rule in a form.
    checks_formats: bool,
    validator: OnceLock<Result<jsonschema::Validator, Verdict>>,
}

impl Schema {
    /// The root is `null` if the schema is too large, or has a number such as `1e999`.
    pub(crate) fn new(raw: &RawValue) -> Self {
        Self {
            root: parse(raw).unwrap_or_default(),
            checks_formats: false,
            validator: OnceLock::new(),
        }
    }

    /// The target of a `$ref` that is a pointer into this schema.
    fn resolve(&self, reference: &Value) -> Option<&Value> {
        let pointer = reference.as_str()?.strip_prefix('#')?;
        self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
    }
}

/// Parsed JSON can take ninety times the memory of its text. Real schemas are a few kilobytes.
pub(crate) fn parse(schema: &RawValue) -> Option<Value> {
    const MAX_BYTES: usize = 1 << 20;
    serde_json::from_str(Some(schema.get()).filter(|text| text.len() <= MAX_BYTES)?).ok()
}

/// The schemas directly inside `schema`: the keyword that holds each, and its name if it has one.
///
/// `default`, `const`, `enum` and `examples` hold data, which may look like a schema and is none.
pub(crate) fn subschemas(schema: &Value) -> Vec<(&str, Option<&str>, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let keyword = keyword.as_str();
        match (keyword, value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
                | "definitions",
                Value::Object(named),
            ) => found
                .extend(named.iter().map(|(name, child)| (keyword, Some(name.as_str()), child))),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                found.extend(listed.iter().map(|child| (keyword, None, child)));
            }
            (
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
                | "propertyNames",
                Value::Object(_),
            ) => found.push((keyword, None, value)),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
fn schema(value: &Value) -> Schema {
    Schema::new(&crate::base::json::to_raw(value))
}
