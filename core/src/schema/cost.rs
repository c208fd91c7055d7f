//! Finds out, before the validator runs, whether it would finish.
//!
//! Sixty definitions that each refer twice to the next take 2⁶⁰ steps, and a long chain of
//! references overflows the stack. The validator can't be interrupted, so this walks the same
//! ground first with a budget. It may overestimate, and never underestimates.

use serde_json::Value;

use super::{Schema, subschemas};

/// Compiling takes time quadratic in references. Real tools have a few dozen at most.
const MAX_REFERENCES: usize = 500;
const MAX_DEPTH: usize = 200;
const BASE_STEPS: usize = 50_000;
const STEPS_PER_BYTE: usize = 10;

impl Schema {
    pub(super) fn is_cheap_to_compile(&self) -> bool {
        !self.root.is_null() && count_keys(&self.root, is_reference) <= MAX_REFERENCES
    }

    /// `size` is the length of the instance's JSON.
    pub(super) fn is_cheap_to_apply(&self, instance: &Value, size: usize) -> bool {
        let mut walk = Walk {
            schema: self,
            has_nested_base: *self.has_nested_base.get_or_init(|| self.has_nested_base()),
            steps_left: BASE_STEPS.saturating_add(size.saturating_mul(STEPS_PER_BYTE)),
        };
        walk.apply(&self.root, instance, 0).is_ok()
    }

    /// Whether a subschema has an `$id`, below which a pointer no longer starts from the root.
    fn has_nested_base(&self) -> bool {
        let Some(root) = self.root.as_object() else { return false };
        root.values().any(|value| count_keys(value, sets_base) > 0)
    }
}

fn is_reference(key: &str, _: &Value) -> bool {
    matches!(key, "$ref" | "$dynamicRef" | "$recursiveRef")
}

fn sets_base(key: &str, value: &Value) -> bool {
    matches!(key, "$id" | "id") && value.as_str().is_some_and(|id| !id.starts_with('#'))
}

/// The budget is spent, or a reference can't be followed and so has an unknown cost.
struct TooCostly;

struct Walk<'a> {
    schema: &'a Schema,
    has_nested_base: bool,
    steps_left: usize,
}

impl Walk<'_> {
    fn apply(&mut self, schema: &Value, instance: &Value, depth: usize) -> Result<(), TooCostly> {
        let has = |keyword: &str| schema.get(keyword).is_some();
        let children = subschemas(schema);
        self.steps_left = self.steps_left.checked_sub(1 + children.len()).ok_or(TooCostly)?;
        if depth > MAX_DEPTH || has("$dynamicRef") || has("$recursiveRef") {
            return Err(TooCostly);
        }
        // Finding what was left unevaluated goes through the subschemas a second time.
        let passes = if has("unevaluatedProperties") || has("unevaluatedItems") { 2 } else { 1 };
        for _ in 0..passes {
            if let Some(reference) = schema.get("$ref") {
                if self.has_nested_base {
                    return Err(TooCostly);
                }
                let target = self.schema.resolve(reference).ok_or(TooCostly)?;
                self.apply(target, instance, depth + 1)?;
            }
            for child in &children {
                for part in parts_seen_by(child.keyword, child.name, instance) {
                    self.apply(child.schema, part, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

/// The parts of `instance` that a subschema under `keyword` may be applied to.
fn parts_seen_by<'a>(keyword: &str, name: Option<&str>, instance: &'a Value) -> Vec<&'a Value> {
    match (keyword, instance) {
        ("$defs" | "definitions", _) => Vec::new(),
        ("properties", _) => name.and_then(|name| instance.get(name)).into_iter().collect(),
        ("allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else", _)
        | ("dependentSchemas" | "dependencies", Value::Object(_)) => vec![instance],
        (_, Value::Object(members)) => members.values().collect(),
        (_, Value::Array(items)) => items.iter().collect(),
        _ => Vec::new(),
    }
}

/// How many members `counts` accepts, at any depth.
fn count_keys(value: &Value, counts: fn(&str, &Value) -> bool) -> usize {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| usize::from(counts(key, value)) + count_keys(value, counts))
            .sum(),
        Value::Array(items) => items.iter().map(|item| count_keys(item, counts)).sum(),
        _ => 0,
    }
}
