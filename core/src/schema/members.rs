//! The members of a parameter that is an object, or an array of objects.

use serde_json::Value;

use super::{Parameter, Schema};

/// How many levels are listed, if the whole tool then has no more than so many members. A few
/// definitions that refer to each other can have millions.
const LEVELS_AND_ROOM: [(usize, usize); 4] = [(4, 200), (3, 200), (2, 200), (1, 2000)];

struct TooMany;

impl Schema {
    /// The top-level parameters, with as many levels of members as there is room for.
    pub(super) fn parameters_with_members(&self) -> Vec<Parameter> {
        let top_level = self.named_in(&[&self.root], &self.required());
        for (levels, room) in LEVELS_AND_ROOM {
            let mut walk = Walk { schema: self, room, open: Vec::new() };
            if let Ok(parameters) = walk.add_members(&top_level, levels) {
                return parameters;
            }
        }
        top_level.into_iter().map(|(parameter, _)| parameter).collect()
    }
}

struct Walk<'a> {
    schema: &'a Schema,
    /// How many more members may be listed.
    room: usize,
    /// The `properties` of each object that is being listed, to notice one that holds itself.
    open: Vec<Vec<&'a Value>>,
}

impl<'a> Walk<'a> {
    fn add_members(
        &mut self,
        named: &[(Parameter, Vec<&'a Value>)],
        levels: usize,
    ) -> Result<Vec<Parameter>, TooMany> {
        let mut parameters = Vec::new();
        for (parameter, schemas) in named {
            let members = self.members(schemas, levels)?;
            parameters.push(Parameter { members, ..parameter.clone() });
        }
        Ok(parameters)
    }

    fn members(&mut self, schemas: &[&'a Value], levels: usize) -> Result<Vec<Parameter>, TooMany> {
        if levels == 0 {
            return Ok(Vec::new());
        }
        let mut objects = schemas.to_vec();
        if self.properties_in(&objects).is_empty() {
            let shapes = self.schema.alternatives(schemas);
            objects = shapes.iter().filter_map(|shape| shape.get("items")).collect();
        }
        let properties = self.properties_in(&objects);
        if properties.is_empty() || self.open.contains(&properties) {
            return Ok(Vec::new());
        }

        let mut named = self.schema.named_in(&objects, &self.schema.required_members(&objects));
        self.room = self.room.checked_sub(named.len()).ok_or(TooMany)?;
        named.sort_by_key(|(member, _)| !member.required);
        self.open.push(properties);
        let members = self.add_members(&named, levels - 1);
        self.open.pop();
        members
    }

    fn properties_in(&self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        let shapes = self.schema.alternatives(schemas);
        shapes.iter().filter_map(|shape| shape.get("properties")).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};

    use super::super::schema;
    use super::*;

    fn outline(parameters: &[Parameter]) -> String {
        let mut entries = Vec::new();
        for Parameter { name, required, members, .. } in parameters {
            let mark = if *required { "" } else { "?" };
            if members.is_empty() {
                entries.push(format!("{name}{mark}"));
            } else {
                entries.push(format!("{name}{mark}({})", outline(members)));
            }
        }
        entries.join(" ")
    }

    #[test]
    fn members_are_found_behind_arrays_references_and_alternatives() {
        let node = json!({ "$ref": "#/$defs/node" });
        let schema = schema(&json!({
            "properties": {
                "list": { "type": "array", "items": node },
                "maybe": { "anyOf": [node, { "type": "null" }] },
                "union": { "oneOf": [
                    { "properties": { "kind": {}, "a": {} }, "required": ["kind", "a"] },
                    { "properties": { "kind": {}, "b": {} }, "required": ["kind"] },
                ]},
            },
            "$defs": { "node": {
                "properties": { "id": {}, "child": node, "size": { "default": 1 } },
                "required": ["id", "size"],
            }},
        }));
        assert_eq!(
            outline(&schema.parameters_with_members()),
            "list?(id child? size?) maybe?(id child? size?) union?(kind a? b?)"
        );
    }

    #[test]
    fn a_schema_that_fans_out_is_listed_less_deep() {
        let level = |n: usize| {
            let next = json!({ "$ref": format!("#/$defs/d{}", n + 1) });
            let properties: Map<_, _> = (0..50).map(|k| (format!("m{k}"), next.clone())).collect();
            (format!("d{n}"), json!({ "properties": properties }))
        };
        let definitions: Map<_, _> = (0..8).map(level).collect();
        let root = json!({ "properties": { "p": { "$ref": "#/$defs/d0" } }, "$defs": definitions });
        let members = schema(&root).parameters_with_members().remove(0).members;
        assert_eq!((members.len(), members[0].members.len()), (50, 0));
    }
}
