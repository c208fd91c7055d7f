//! Making a schema acceptable to a model provider.
//!
//! A provider refuses the whole request if it dislikes one tool's schema. The repaired schema may
//! accept more than the real one, but calls are still checked against the real one.

use jsonschema::draft202012::meta;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Schema, holds_named_schemas, subschemas};
use crate::base::json::{Object, compact, to_raw};

const REFUSED_AT_THE_ROOT: [&str; 7] = ["$ref", "allOf", "anyOf", "const", "enum", "not", "oneOf"];

impl Schema {
    /// This schema as a valid one whose root is a plain object with `properties`.
    ///
    /// `written` is this schema as text. If it needs no repair, its order and digits are kept.
    pub(crate) fn with_plain_root(&self, written: &RawValue) -> Box<RawValue> {
        let Some(repaired) = self.repaired() else {
            return to_raw(&Object::parse(written).unwrap_or_default().with("type", "object"));
        };
        if repaired == self.root
            && let Ok(unchanged) = RawValue::from_string(compact(written))
        {
            return unchanged;
        }
        to_raw(&repaired)
    }

    /// `None` if the schema could not be parsed.
    fn repaired(&self) -> Option<Value> {
        let mut root = self.flattened_root()?;
        let is_valid = meta::is_valid(&root);
        visit(&mut root, &mut |schema| {
            if !is_valid {
                make_valid(schema);
            }
            add_missing_items(schema);
        });
        drop_dangling_references(&mut root);
        Some(root)
    }

    /// The root as an object that has the properties of all its alternatives.
    fn flattened_root(&self) -> Option<Value> {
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
        Some(Value::Object(root))
    }
}

/// An input schema as hosts and their providers take it. `None` if they take it as it is.
#[cfg(feature = "gateway")]
pub(crate) fn for_strict_hosts(sent: &RawValue) -> Option<Box<RawValue>> {
    let mut mended = crate::base::surrogates::replace_lone(sent);
    let root = Object::parse(mended.as_deref().unwrap_or(sent))?;
    // The commonest fault needs no repair, which would sort the keywords.
    if root.get("properties").is_none() {
        mended = Some(to_raw(&root.with("properties", &Object::default())));
    }
    let written = mended.as_deref().unwrap_or(sent);
    if suits_strict_hosts(written) {
        return mended;
    }
    let repaired = Schema::new(written).with_plain_root(written);
    if suits_strict_hosts(&repaired) {
        return Some(repaired);
    }
    // It is too large or too deep to repair, so only its parameters' names are left.
    let root = Object::parse(written)?;
    let properties = root.object("properties").unwrap_or_default();
    let properties = properties.changing_each(|_| Some(to_raw(&Object::default())));
    Some(to_raw(&Object::default().with("type", "object").with("properties", &properties)))
}

#[cfg(feature = "gateway")]
fn suits_strict_hosts(schema: &RawValue) -> bool {
    let root = Object::parse(schema).unwrap_or_default();
    is_well_formed(schema) && REFUSED_AT_THE_ROOT.iter().all(|keyword| root.get(keyword).is_none())
}

/// Whether `schema` says that it is JSON Schema 2020-12, and only its root's keywords could trouble a host.
#[cfg(feature = "gateway")]
pub(crate) fn is_sound_2020_12(schema: &RawValue) -> bool {
    let dialect = Object::parse(schema).and_then(|root| root.text("$schema"));
    dialect.as_deref() == Some("https://json-schema.org/draft/2020-12/schema")
        && is_well_formed(schema)
        && crate::base::surrogates::replace_lone(schema).is_none()
}

#[cfg(feature = "gateway")]
fn is_well_formed(schema: &RawValue) -> bool {
    let root = Object::parse(schema).unwrap_or_default();
    let Some(properties) = root.object("properties") else { return false };
    root.text("type").as_deref() == Some("object")
        && properties.members().all(|(_, property)| property.get().starts_with('{'))
        && (root.get("required").is_none() || root.read::<Vec<String>>("required").is_some())
        && (root.get("$schema").is_none() || root.read::<String>("$schema").is_some())
        && !crate::base::json::is_too_deep(schema)
}

fn drop_dangling_references(root: &mut Value) {
    let targets = Schema::of(root.clone());
    visit(root, &mut |schema| {
        schema.retain(|keyword, to| keyword != "$ref" || targets.resolve(to).is_some());
    });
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
pub(super) fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Map<String, Value>)) {
    let mut keywords: Vec<String> =
        subschemas(schema).iter().map(|child| child.keyword.to_owned()).collect();
    keywords.dedup();
    for keyword in &keywords {
        match &mut schema[keyword] {
            Value::Object(named) if holds_named_schemas(keyword) => {
                named.values_mut().for_each(|child| visit(child, each));
            }
            Value::Array(listed) => listed.iter_mut().for_each(|child| visit(child, each)),
            child => visit(child, each),
        }
    }
    if let Some(schema) = schema.as_object_mut() {
        each(schema);
    }
}

/// Repairs one schema whose children are valid already. Only the keywords that are wrong are dropped.
fn make_valid(schema: &mut Map<String, Value>) {
    // Draft 7 wrote a tuple as an array of `items`.
    if let Some(tuple @ Value::Array(_)) = schema.get("items") {
        schema.insert("prefixItems".to_owned(), tuple.clone());
    }
    for keyword in ["properties", "$defs", "definitions"] {
        let Some(Value::Object(named)) = schema.get_mut(keyword) else { continue };
        for child in named.values_mut() {
            if !child.is_object() {
                *child = json!({});
            }
        }
    }
    schema.retain(|keyword, value| meta::is_valid(&json!({ keyword: value })));
}

/// OpenAI refuses an array that doesn't say what it holds.
fn add_missing_items(schema: &mut Map<String, Value>) {
    let is_array = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == "array"),
        Some(kind) => kind == "array",
        None => false,
    };
    if is_array {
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
