//! A schema as a list of parameters, for people.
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

/// A parameter of a tool, or a member of one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its JSON types, such as `string`, `integer|null` or `string[]`; `any` if none is given.
    pub type_name: String,
    /// Whether it must be given. A tool's parameter that has a default never must.
    pub required: bool,
    /// What it means. This may be empty.
    pub description: String,
    /// The values that it may have, if they are listed.
    pub choices: Vec<Value>,
    /// The value that the server uses when it is left out.
    pub default: Option<Value>,
    /// The members of an object, or of each object in an array, with the required ones first.
    /// They nest four deep at most, and less in a schema that has hundreds.
    pub members: Vec<Parameter>,
}

impl Schema {
    /// `written` is this schema as text, which still has the order of its properties.
    pub(crate) fn parameters(&self, written: &RawValue) -> Vec<Parameter> {
        let mut parameters = self.parameters_with_members();
        let written = Object::parse(written).unwrap_or_default();
        let written = written.object("properties").unwrap_or_default();
        let order: HashMap<&str, usize> =
            written.members().map(|(name, _)| name).zip(0..).collect();
        parameters.sort_by_key(|parameter| {
            order.get(parameter.name.as_str()).copied().unwrap_or(usize::MAX)
        });
        parameters
    }

    /// What an object that fits `object` may have, each without its members and with its schemas.
    pub(super) fn named_in<'a>(
        &'a self,
        object: &[&'a Value],
        required: &BTreeSet<&str>,
    ) -> Vec<(Parameter, Vec<&'a Value>)> {
        let mut named = Vec::new();
        for (name, schemas) in self.properties_of(object) {
            let shapes = self.alternatives(&schemas);
            let first = |keyword| shapes.iter().find_map(|shape| shape.get(keyword));
            let description = first("description").and_then(Value::as_str).unwrap_or_default();
            let default = first("default").cloned();
            let parameter = Parameter {
                name: name.to_owned(),
                type_name: self.type_name(&shapes),
                required: required.contains(name) && default.is_none(),
                description: description.to_owned(),
                choices: shapes.iter().flat_map(|shape| listed_values(shape)).cloned().collect(),
                default,
                members: Vec::new(),
            };
            named.push((parameter, schemas));
        }
        named
    }

    /// Whether it accepts only `{}`.
    pub(crate) fn takes_nothing(&self) -> bool {
        self.root["additionalProperties"] == false
            && self.root.get("patternProperties").is_none()
            && self.properties().is_empty()
    }

    /// The names of the top-level properties, or none if the schema invites others too.
    pub(crate) fn only_names(&self) -> &BTreeSet<String> {
        self.only_names.get_or_init(|| {
            let invites_others = self.root.get("patternProperties").is_some()
                || self.root.get("additionalProperties").is_some_and(|others| others != false);
            if invites_others {
                return BTreeSet::new();
            }
            self.properties().into_keys().map(str::to_owned).collect()
        })
    }

    /// The top-level names that are listed as `required`, with a default or without.
    pub(super) fn required(&self) -> BTreeSet<&str> {
        self.required_of(&[&self.root])
    }

    fn required_of<'a>(&'a self, object: &[&'a Value]) -> BTreeSet<&'a str> {
        let mut required = BTreeSet::new();
        for shape in self.conjuncts(object) {
            if let Some(names) = shape["required"].as_array() {
                required.extend(names.iter().filter_map(Value::as_str));
            }
        }
        required
    }

    /// The names that `object` requires itself, or in each `anyOf` and `oneOf` branch that is an
    /// object. An optional object is often written as one such branch and `null`.
    pub(super) fn required_members<'a>(&'a self, object: &[&'a Value]) -> BTreeSet<&'a str> {
        let mut common: Option<BTreeSet<&str>> = None;
        for shape in self.conjuncts(object) {
            let branches = ["anyOf", "oneOf"].iter().filter_map(|key| shape[key].as_array());
            for branch in branches.flatten() {
                let allowed = types(&self.alternatives(&[branch]));
                if !allowed.is_empty() && !allowed.contains(&"object") {
                    continue;
                }
                let required = self.required_of(&[branch]);
                common = Some(match common {
                    Some(so_far) => &so_far & &required,
                    None => required,
                });
            }
        }
        &self.required_of(object) | &common.unwrap_or_default()
    }

    /// The schemas given for each top-level property, by any alternative of the root.
    pub(super) fn properties(&self) -> BTreeMap<&str, Vec<&Value>> {
        self.properties_of(&[&self.root])
    }

    fn properties_of<'a>(&'a self, object: &[&'a Value]) -> BTreeMap<&'a str, Vec<&'a Value>> {
        let mut properties = BTreeMap::<_, Vec<_>>::new();
        for shape in self.alternatives(object) {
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

    /// `schemas`, and all that must hold with them: what they reach through `$ref` and `allOf`.
    pub(super) fn conjuncts<'a>(&'a self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        self.shapes(schemas, &["allOf"])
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
        let name = |kind: &str| match (kind, &*written_types(&self.item_shapes(shapes))) {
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
    let mut types = written_types(shapes);
    if !types.is_empty() && !types.contains(&"null") && shapes.iter().copied().any(is_nullable) {
        types.push("null");
    }
    types
}

/// OpenAPI 3.0 has no type `null`, and says this instead.
pub(super) fn is_nullable(shape: &Value) -> bool {
    shape["nullable"] == true
}

/// Like [`types`], without regard to `nullable`.
fn written_types(shapes: &[&Value]) -> Vec<&'static str> {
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
