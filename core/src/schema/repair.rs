//! Making a schema acceptable to a model provider.
//!
//! A provider refuses a whole request for one tool's schema, so one odd tool would cost them all.
//! The repaired schema may accept more than the real one, which is still what calls are checked by.

use std::collections::BTreeMap;

use jsonschema::draft202012::meta;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Schema;
use crate::wire::json::{Object, compact, to_raw};

const REFUSED_AT_THE_ROOT: [&str; 7] = ["$ref", "allOf", "anyOf", "const", "enum", "not", "oneOf"];

impl Schema {
    /// `written`, which is this schema as text, as a valid one whose root is a plain object with
    /// `properties`. A schema that is one already stays as written.
    pub(crate) fn with_plain_root(&self, written: &RawValue) -> Box<RawValue> {
        let is_valid = meta::is_valid(&self.root);
        let has_plain_properties = self.root["properties"]
            .as_object()
            .is_some_and(|all| all.values().all(Value::is_object));
        let is_composite =
            REFUSED_AT_THE_ROOT.iter().any(|keyword| self.root.get(keyword).is_some());
        let mut root = Object::parse(written).unwrap_or_default();
        if !is_valid || is_composite || !has_plain_properties {
            let is_kept = |keyword: &str| {
                !REFUSED_AT_THE_ROOT.contains(&keyword)
                    && meta::is_valid(&json!({ keyword: self.root[keyword] }))
            };
            let properties: BTreeMap<_, _> = self
                .properties()
                .into_iter()
                .map(|(name, schemas)| (name, one_of(&schemas)))
                .collect();
            let required = Some(self.required()).filter(|required| !required.is_empty());
            root = root
                .retaining(is_kept)
                .with("properties", &properties)
                .with_some("required", required);
        }
        if self.root["type"] != "object" {
            root = root.with("type", "object");
        }
        let root = to_raw(&root);
        RawValue::from_string(compact(&root)).unwrap_or(root)
    }
}

/// One schema for a property that the root's alternatives each describe.
fn one_of(schemas: &[&Value]) -> Value {
    let usable = |schema: &&Value| match schema["description"].as_str() {
        _ if schema.is_object() && meta::is_valid(schema) => (*schema).clone(),
        Some(description) => json!({ "description": description }),
        None => json!({}),
    };
    let mut schemas: Vec<Value> = schemas.iter().map(usable).collect();
    schemas.dedup();
    if schemas.len() == 1 { schemas.remove(0) } else { json!({ "anyOf": schemas }) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::json::raw;

    #[test]
    fn only_what_a_provider_would_refuse_is_changed() {
        let untouched = r#"{"type":"object","properties":{"z":{"maximum":123456789012345678901234567890},"a":{}}}"#;
        for (written, expected) in [
            (untouched, untouched),
            ("{}", r#"{"properties":{},"type":"object"}"#),
            (
                r#"{"type": "object", "properties": {"x": true}}"#,
                r#"{"type":"object","properties":{"x":{}}}"#,
            ),
            (
                r#"{"required":true,"title":"T","properties":{"x":{"type":"any","description":"d"}}}"#,
                r#"{"title":"T","properties":{"x":{"description":"d"}},"type":"object"}"#,
            ),
            (
                r#"{"anyOf":[{"required":["k"],"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}"#,
                r#"{"properties":{"k":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}"#,
            ),
            (
                r##"{"$ref":"#/$defs/a","$defs":{"a":{"required":["k"],"properties":{"k":{}}}}}"##,
                r#"{"$defs":{"a":{"required":["k"],"properties":{"k":{}}}},"properties":{"k":{}},"required":["k"],"type":"object"}"#,
            ),
        ] {
            let written = raw(written);
            assert_eq!(Schema::new(&written).with_plain_root(&written).get(), expected);
        }
    }
}
