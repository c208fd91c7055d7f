//! A schema as a flat list of parameters, for people.
//!
//! A *shape* is one of the schemas that describe a value: the one written for it, or one that is
//! reached from that through `$ref`, `allOf`, `anyOf` or `oneOf`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use serde_json::value::RawValue;

use super::Schema;
use crate::base::json::Object;

/// References may loop, so no more than this many alternatives of one schema are looked at.
const MAX_SHAPES: usize = 64;
const ALTERNATIVES: &[&str] = &["allOf", "anyOf", "oneOf"];

/// A top-level parameter of a tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its JSON types, such as `string`, `integer|null` or `string[]`; `any` if none is given.
    pub type_name: String,
    /// Whether it must be given.
    pub required: bool,
    /// What it means. This may be empty.
    pub description: String,
    /// The values that it may have, if they are listed.
    pub choices: Vec<Value>,
    /// The value that the server uses when it is left out.
    pub default: Option<Value>,
}

impl Schema {
    /// `written` is this schema as text, which still has the order of its properties.
    pub(crate) fn parameters(&self, written: &RawValue) -> Vec<Parameter> {
        let required = self.required();
        let mut parameters = Vec::new();
        for (name, schemas) in self.properties() {
            let shapes = self.alternatives(&schemas);
            let first = |keyword| shapes.iter().find_map(|shape| shape.get(keyword));
            let description = first("description").and_then(Value::as_str).unwrap_or_default();
            parameters.push(Parameter {
                name: name.to_owned(),
                type_name: self.type_name(&shapes),
                required: required.contains(name),
                description: description.to_owned(),
                choices: shapes.iter().flat_map(|shape| listed_values(shape)).cloned().collect(),
                default: first("default").cloned(),
            });
        }
        let written = Object::parse(written).unwrap_or_default();
        let written = written.object("properties").unwrap_or_default();
        let order: HashMap<&str, usize> =
            written.members().map(|(name, _)| name).zip(0..).collect();
        parameters.sort_by_key(|parameter| {
            order.get(parameter.name.as_str()).copied().unwrap_or(usize::MAX)
        });
        parameters
    }

    /// Whether it accepts only `{}`.
    pub(crate) fn takes_nothing(&self) -> bool {
        self.root["additionalProperties"] == false
            && self.root.get("patternProperties").is_none()
            && self.properties().is_empty()
    }

    /// The names of the top-level properties, or none if the schema invites others too.
    pub(crate) fn only_names(&self) -> BTreeSet<&str> {
        let invites_others = self.root.get("patternProperties").is_some()
            || self.root.get("additionalProperties").is_some_and(|others| others != false);
        if invites_others {
            return BTreeSet::new();
        }
        self.properties().into_keys().collect()
    }

    /// The top-level properties that every alternative needs.
    pub(super) fn required(&self) -> BTreeSet<&str> {
        let mut required = BTreeSet::new();
        for shape in self.shapes(&[&self.root], &["allOf"]) {
            if let Some(names) = shape["required"].as_array() {
                required.extend(names.iter().filter_map(Value::as_str));
            }
        }
        required
    }

    /// The schemas given for each top-level property, by any alternative of the root.
    pub(super) fn properties(&self) -> BTreeMap<&str, Vec<&Value>> {
        let mut properties = BTreeMap::<_, Vec<_>>::new();
        for shape in self.alternatives(&[&self.root]) {
            for (name, schema) in shape["properties"].as_object().into_iter().flatten() {
                properties.entry(name.as_str()).or_default().push(schema);
            }
        }
        properties
    }

    /// `schemas`, and all that they refer to or combine.
    pub(super) fn alternatives<'a>(&'a self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        self.shapes(schemas, ALTERNATIVES)
    }

    /// The alternatives for an item of an array that has one of `shapes`.
    pub(super) fn item_shapes<'a>(&'a self, shapes: &[&'a Value]) -> Vec<&'a Value> {
        self.alternatives(&shapes.iter().filter_map(|shape| shape.get("items")).collect::<Vec<_>>())
    }

    /// `schemas`, and all that they reach through `$ref` and `combinators`, breadth first.
    fn shapes<'a>(&'a self, schemas: &[&'a Value], combinators: &[&str]) -> Vec<&'a Value> {
        let mut shapes = schemas.to_vec();
        let mut next = 0;
        while let Some(&shape) = shapes.get(next) {
            let combined =
                combinators.iter().filter_map(|keyword| shape[keyword].as_array()).flatten();
            for child in self.resolve(&shape["$ref"]).into_iter().chain(combined) {
                if shapes.len() < MAX_SHAPES
                    && !shapes.iter().any(|seen| std::ptr::eq(*seen, child))
                {
                    shapes.push(child);
                }
            }
            next += 1;
        }
        shapes
    }

    fn type_name(&self, shapes: &[&Value]) -> String {
        let name = |kind: &str| match (kind, &*types(&self.item_shapes(shapes))) {
            ("array", [item]) => format!("{item}[]"),
            _ => kind.to_owned(),
        };
        let names: Vec<String> = types(shapes).into_iter().map(name).collect();
        if names.is_empty() { "any".to_owned() } else { names.join("|") }
    }
}

fn listed_values(shape: &Value) -> impl Iterator<Item = &Value> {
    shape["enum"].as_array().into_iter().flatten().chain(shape.get("const"))
}

/// The JSON types that `shapes` allow. Empty means that they don't say.
pub(super) fn types(shapes: &[&Value]) -> Vec<&'static str> {
    const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
    let allows = |shape: &Value, kind: &str| match &shape["type"] {
        Value::String(named) => named == kind,
        Value::Array(named) => named.iter().any(|named| named == kind),
        _ => listed_values(shape).any(|value| type_of(value) == kind),
    };
    TYPES.into_iter().filter(|kind| shapes.iter().any(|shape| allows(shape, kind))).collect()
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {
            "integer"
        }
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn parameters_come_from_every_alternative_in_written_order() {
        let written = raw(
            r##"{"required": ["z"], "$defs": {"mode": {"enum": ["a", "b"]}, "loop": {"$ref": "#/$defs/loop"}},
                "properties": {"z": {"type": "array", "items": {"type": "string"}}, "free": true,
                    "mode": {"anyOf": [{"$ref": "#/$defs/mode"}, {"type": "null"}]}, "loop": {"$ref": "#/$defs/loop"}},
                "anyOf": [{"required": ["id"], "properties": {"id": {"type": "integer"}}}]}"##,
        );
        let parameters = Schema::new(&written).parameters(&written);
        let shown: Vec<_> =
            parameters.iter().map(|p| (&*p.name, &*p.type_name, p.required)).collect();
        let expected = [
            ("z", "string[]", true),
            ("free", "any", false),
            ("mode", "string|null", false),
            ("loop", "any", false),
            ("id", "integer", false),
        ];
        assert_eq!(shown, expected);
        assert_eq!(parameters[2].choices, ["a", "b"]);
    }
}
