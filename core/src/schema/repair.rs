//! Making a schema acceptable to a model provider.
//!
//! A provider refuses a whole request for one tool's schema, so one odd tool would cost them all.
//! The repaired schema may accept more than the real one, which is still what calls are checked by.

use jsonschema::draft202012::meta;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Schema, subschemas};
use crate::base::json::{Object, compact, to_raw};

const REFUSED_AT_THE_ROOT: [&str; 7] = ["$ref", "allOf", "anyOf", "const", "enum", "not", "oneOf"];

impl Schema {
    /// `written`, which is this schema as text, as a valid one whose root is a plain object with
    /// `properties`. A schema that is one already stays as written.
    pub(crate) fn with_plain_root(&self, written: &RawValue) -> Box<RawValue> {
        let Some(repaired) = self.repaired() else {
            return to_raw(&Object::parse(written).unwrap_or_default().with("type", "object"));
        };
        RawValue::from_string(compact(written))
            .ok()
            .filter(|_| repaired == self.root)
            .unwrap_or_else(|| to_raw(&repaired))
    }

    /// Whether the root has the shape that hosts' SDKs insist on. They refuse a whole list otherwise.
    #[cfg(feature = "gateway")]
    pub(crate) fn suits_strict_hosts(&self) -> bool {
        let (properties, required) = (self.root.get("properties"), self.root.get("required"));
        self.root["type"] == "object"
            && properties.is_none_or(|named| {
                named.as_object().is_some_and(|named| named.values().all(Value::is_object))
            })
            && required.is_none_or(|names| {
                names.as_array().is_some_and(|names| names.iter().all(Value::is_string))
            })
    }

    /// `None` if the schema could not be parsed.
    fn repaired(&self) -> Option<Value> {
        let mut root = self.root.as_object()?.clone();
        root.retain(|keyword, _| !REFUSED_AT_THE_ROOT.contains(&keyword.as_str()));
        root.insert("type".to_owned(), "object".into());
        root.insert(
            "properties".to_owned(),
            self.properties().into_iter().map(|(name, schemas)| (name, one_of(schemas))).collect(),
        );
        let required = self.required();
        if required.len() > self.root["required"].as_array().map_or(0, Vec::len) {
            root.insert("required".to_owned(), json!(required));
        }
        let mut root = Value::Object(root);
        let is_valid = meta::is_valid(&root);
        visit(&mut root, &mut |schema| tidy(schema, is_valid));
        let targets =
            Self { root: root.clone(), checks_formats: false, validator: Default::default() };
        visit(&mut root, &mut |schema| {
            schema.retain(|keyword, to| keyword != "$ref" || targets.resolve(to).is_some())
        });
        Some(root)
    }
}

/// One schema for a property that the root's alternatives each describe.
fn one_of(mut schemas: Vec<&Value>) -> Value {
    schemas.dedup();
    match schemas[..] {
        [schema] if schema.is_object() => schema.clone(),
        [_] => json!({}),
        _ => json!({ "anyOf": schemas }),
    }
}

/// Calls `each` on every schema in `schema`, the innermost first.
fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Map<String, Value>)) {
    let mut holders: Vec<(String, bool)> = subschemas(schema)
        .into_iter()
        .map(|(keyword, name, _)| (keyword.to_owned(), name.is_some()))
        .collect();
    holders.dedup();
    for (keyword, has_names) in holders {
        match &mut schema[keyword] {
            Value::Object(named) if has_names => {
                named.values_mut().for_each(|child| visit(child, each))
            }
            Value::Array(listed) => listed.iter_mut().for_each(|child| visit(child, each)),
            child => visit(child, each),
        }
    }
    schema.as_object_mut().map(each);
}

/// Mends one schema whose children have been mended. Only the keyword that is wrong is dropped.
fn tidy(schema: &mut Map<String, Value>, is_valid: bool) {
    if !is_valid {
        // Draft 7 wrote a tuple so.
        if let Some(tuple) = schema.get("items").filter(|items| items.is_array()).cloned() {
            schema.insert("prefixItems".to_owned(), tuple);
        }
        for keyword in ["properties", "$defs", "definitions"] {
            let named = schema
                .get_mut(keyword)
                .and_then(Value::as_object_mut)
                .into_iter()
                .flat_map(Map::values_mut);
            named.filter(|child| !child.is_object()).for_each(|child| *child = json!({}));
        }
        schema.retain(|keyword, value| meta::is_valid(&json!({ keyword: value })));
    }
    // OpenAI refuses an array that doesn't say what it holds.
    let is_array = |kind: &Value| {
        kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()))
    };
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    fn repair(written: &str) -> String {
        let written = raw(written);
        Schema::new(&written).with_plain_root(&written).get().to_owned()
    }

    #[test]
    fn a_good_schema_and_an_unreadable_one_stay_as_written() {
        for written in [
            r#"{"type":"object","required":["z","a"],"properties":{"z":{"maximum":123456789012345678901234567890},"a":{}}}"#,
            r#"{"properties":{"a":{"maximum":1e999}},"type":"object"}"#,
        ] {
            assert_eq!(repair(written), written);
        }
    }

    #[test]
    fn a_root_becomes_a_plain_object() {
        for (written, expected) in [
            ("{}", r#"{"properties":{},"type":"object"}"#),
            (
                r#"{"anyOf":[{"required":["k"],"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}"#,
                r#"{"properties":{"k":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}"#,
            ),
            (
                r##"{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"k":{}},"required":["k"]}}}"##,
                r#"{"$defs":{"a":{"properties":{"k":{}},"required":["k"]}},"properties":{"k":{}},"required":["k"],"type":"object"}"#,
            ),
        ] {
            assert_eq!(repair(written), expected);
        }
    }

    #[test]
    fn only_the_keyword_that_a_provider_would_refuse_is_changed() {
        for (property, expected) in [
            ("true", "{}"),
            (r#"{"description":"d","type":"any"}"#, r#"{"description":"d"}"#),
            (r#"{"type":["array","null"]}"#, r#"{"items":{},"type":["array","null"]}"#),
            (
                r#"{"items":[{"const":1}],"type":"array"}"#,
                r#"{"items":{},"prefixItems":[{"const":1}],"type":"array"}"#,
            ),
            (
                r#"{"properties":{"a":"text","b":{"required":true,"title":"B"}}}"#,
                r#"{"properties":{"a":{},"b":{"title":"B"}}}"#,
            ),
            (r##"{"$ref":"#/components/Gone","title":"T"}"##, r#"{"title":"T"}"#),
        ] {
            let whole =
                |property| format!(r#"{{"properties":{{"p":{property}}},"type":"object"}}"#);
            assert_eq!(repair(&whole(property)), whole(expected));
        }
    }
}
