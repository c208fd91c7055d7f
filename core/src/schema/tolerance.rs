//! What JSON Schema refuses and servers take: no value for a `required` parameter that has a
//! `default`, and `null` where OpenAPI 3.0's `nullable: true` is written.
//!
//! The validator's errors are excused one by one. Rewriting the schema instead would move the
//! targets of `$ref`s, and change the meaning of `not`, `if` and `oneOf`.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::parameters::is_nullable;
use super::{Schema, holds_listed_schemas, holds_named_schemas, holds_one_schema};

impl Schema {
    /// Whether the server takes the arguments in spite of `error`.
    pub(super) fn tolerates(&self, error: &ValidationError<'_>) -> bool {
        if error.instance().is_null() {
            let schemas = self.schemas_leading_to(error);
            if self.conjuncts(&schemas).into_iter().any(is_nullable) {
                return true;
            }
        }
        match error.kind() {
            ValidationErrorKind::Required { property: Value::String(name) } => {
                self.has_default(&self.schemas_leading_to(error), name)
            }
            ValidationErrorKind::AnyOf { context }
            | ValidationErrorKind::OneOfNotValid { context } => {
                context.iter().any(|branch| branch.iter().all(|error| self.tolerates(error)))
            }
            _ => false,
        }
    }

    /// Whether the member `name` has a default. The last of `schemas` is the one that requires it.
    fn has_default(&self, schemas: &[&Value], name: &str) -> bool {
        // The other branches of an `anyOf` that led here describe other objects.
        let mut shapes = self.conjuncts(schemas);
        if let Some(requiring) = schemas.last() {
            shapes.extend(self.alternatives(&[requiring]));
        }
        let declared: Vec<&Value> =
            shapes.iter().filter_map(|shape| shape["properties"].get(name)).collect();
        self.alternatives(&declared).iter().any(|shape| shape.get("default").is_some())
    }

    /// The schemas of the faulty value that the validator went through, the outermost first.
    fn schemas_leading_to(&self, error: &ValidationError<'_>) -> Vec<&Value> {
        let mut current = &self.root;
        let mut schemas = vec![current];
        let mut steps = error.evaluation_path().as_str().split('/').skip(1).peekable();
        while let Some(keyword) = steps.next() {
            // The last step is the keyword that failed.
            if steps.peek().is_none() {
                break;
            }
            let held = &current[keyword];
            let next = if keyword == "$ref" {
                self.resolve(held)
            } else if holds_named_schemas(keyword)
                || (holds_listed_schemas(keyword) && held.is_array())
            {
                steps.next().and_then(|step| held.pointer(&format!("/{step}")))
            } else if holds_one_schema(keyword) {
                Some(held)
            } else {
                None
            };
            let Some(next) = next else { return Vec::new() };
            if !applies_to_the_same_value(keyword) {
                schemas.clear();
            }
            schemas.push(next);
            current = next;
        }
        schemas
    }
}

fn applies_to_the_same_value(keyword: &str) -> bool {
    matches!(
        keyword,
        "$ref"
            | "allOf"
            | "anyOf"
            | "oneOf"
            | "then"
            | "else"
            | "dependentSchemas"
            | "dependencies"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{Verdict, schema};
    use super::*;
    use crate::base::json::to_raw;

    /// Checks `value` against `inner` as a parameter, and in each place that can hold a schema.
    #[track_caller]
    fn assert_fits(inner: &Value, value: &Value, expected: bool) {
        let never = json!({ "type": "boolean" });
        for (outer, wrapped) in [
            (inner.clone(), value.clone()),
            (json!({ "properties": { "a/b~ é": inner } }), json!({ "a/b~ é": value })),
            (json!({ "type": "array", "items": inner }), json!([value, value])),
            (json!({ "prefixItems": [true, inner] }), json!([0, value])),
            (json!({ "additionalProperties": inner }), json!({ "k": value })),
            (json!({ "patternProperties": { "^k": inner } }), json!({ "k": value })),
            (
                json!({ "properties": { "k": inner }, "required": ["k"], "additionalProperties": false }),
                json!({ "k": value }),
            ),
            (json!({ "$ref": "#/$defs/inner" }), value.clone()),
            (json!({ "items": { "$ref": "#/$defs/inner" } }), json!([value])),
            (json!({ "anyOf": [never, { "$ref": "#/$defs/inner" }] }), value.clone()),
            (json!({ "oneOf": [never, { "items": inner, "type": "array" }] }), json!([value])),
            (json!({ "if": true, "then": inner }), value.clone()),
        ] {
            let definitions = json!({
                "inner": inner,
                "text": { "type": "string" },
                "png": { "type": "string", "default": "png" },
            });
            let root = json!({ "properties": { "p": outer }, "$defs": definitions });
            let verdict = schema(&root).check(&to_raw(&json!({ "p": wrapped })));
            assert!(!matches!(verdict, Verdict::Unchecked(_)), "{verdict:?}");
            assert_eq!(verdict == Verdict::Fits, expected, "{outer} {wrapped} {verdict:?}");
        }
    }

    #[test]
    fn a_required_member_with_a_default_is_not_missing() {
        let png = json!({ "type": "string", "default": "png" });
        let with_default = json!({ "properties": { "type": png } });
        let requiring = json!({ "required": ["type"] });
        for object in [
            json!({ "properties": { "type": png }, "required": ["type"] }),
            json!({ "properties": { "type": png }, "required": ["type"], "additionalProperties": false }),
            json!({ "properties": { "type": { "$ref": "#/$defs/png" } }, "required": ["type"] }),
            json!({ "allOf": [with_default, requiring] }),
            json!({ "properties": { "type": png }, "oneOf": [requiring, { "required": ["b"] }] }),
        ] {
            assert_fits(&object, &json!({}), true);
            assert_fits(&object, &json!({ "type": 1 }), false);
        }
        let two = json!({ "properties": { "type": png }, "required": ["type", "path"] });
        assert_fits(&two, &json!({}), false);
        assert_fits(&two, &json!({ "path": "a" }), true);
    }

    #[test]
    fn a_default_counts_only_for_its_own_object() {
        let one = json!({ "default": 1 });
        let nested = json!({ "properties": { "n": one, "inner": { "required": ["n"] } } });
        assert_fits(&nested, &json!({ "inner": {} }), false);
        let branches = json!({ "anyOf": [
            { "properties": { "n": one }, "required": ["n", "other"] },
            { "required": ["n"] },
        ]});
        assert_fits(&branches, &json!({}), false);
        let negated = json!({ "properties": { "n": one }, "not": { "required": ["n"] } });
        assert_fits(&negated, &json!({}), true);
    }

    #[test]
    fn nullable_admits_null_and_nothing_else() {
        let text = json!({ "$ref": "#/$defs/text" });
        for nullable in [
            json!({ "type": "string", "nullable": true }),
            json!({ "type": "string", "enum": ["a"], "nullable": true }),
            json!({ "type": "array", "items": { "type": "string" }, "minItems": 1, "nullable": true }),
            json!({ "type": "object", "required": ["a"], "nullable": true }),
            json!({ "$ref": "#/$defs/text", "nullable": true }),
            json!({ "allOf": [text], "nullable": true }),
            json!({ "allOf": [text, { "nullable": true }] }),
            json!({ "oneOf": [text, { "type": "array" }], "nullable": true }),
        ] {
            assert_fits(&nullable, &Value::Null, true);
            assert_fits(&nullable, &json!(1), false);
        }
        assert_fits(&json!({ "type": "string", "nullable": false }), &Value::Null, false);
        let list = json!({ "type": "array", "items": { "type": "string" }, "nullable": true });
        assert_fits(&list, &json!([null]), false);
        let closed = json!({ "properties": { "a": false }, "nullable": true });
        assert_fits(&closed, &json!({ "a": null }), false);
    }

    #[test]
    fn nullable_beside_a_reference_counts_in_an_old_draft_too() {
        let old = schema(&json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": { "p": { "$ref": "#/definitions/text", "nullable": true } },
            "definitions": { "text": { "type": "string" } },
        }));
        assert_eq!(old.check(&to_raw(&json!({ "p": null }))), Verdict::Fits);
    }
}
