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
        !self.root.is_null()
            && count_keys(&self.root, &|key, _| {
                matches!(key, "$ref" | "$dynamicRef" | "$recursiveRef")
            }) <= MAX_REFERENCES
    }

    /// `size` is the length of the instance's JSON.
    pub(super) fn is_cheap_to_apply(&self, instance: &Value, size: usize) -> bool {
        let sets_a_base = |key: &str, value: &Value| {
            matches!(key, "$id" | "id") && value.as_str().is_some_and(|id| !id.starts_with('#'))
        };
        let mut inside = self.root.as_object().into_iter().flat_map(|root| root.values());
        let mut walk = Walk {
            schema: self,
            // Below another `$id`, a pointer starts from there and not from the root.
            pointers_are_plain: inside.all(|value| count_keys(value, &sets_a_base) == 0),
            steps_left: BASE_STEPS.saturating_add(size.saturating_mul(STEPS_PER_BYTE)),
        };
        walk.apply(&self.root, instance, 0).is_some()
    }
}

struct Walk<'a> {
    schema: &'a Schema,
    pointers_are_plain: bool,
    steps_left: usize,
}

impl Walk<'_> {
    /// `None` when the budget is spent, or a reference can't be followed.
    fn apply(&mut self, schema: &Value, instance: &Value, depth: usize) -> Option<()> {
        let children = subschemas(schema);
        self.steps_left = self.steps_left.checked_sub(1 + children.len())?;
        if depth > MAX_DEPTH || schema.get("$dynamicRef").or(schema.get("$recursiveRef")).is_some()
        {
            return None;
        }
        // Finding what was left unevaluated goes through the subschemas a second time.
        let unevaluated = schema.get("unevaluatedProperties").or(schema.get("unevaluatedItems"));
        for _ in 0..=usize::from(unevaluated.is_some()) {
            if let Some(reference) = schema.get("$ref") {
                let target = self.schema.resolve(reference).filter(|_| self.pointers_are_plain)?;
                self.apply(target, instance, depth + 1)?;
            }
            for &(keyword, name, child) in &children {
                for part in parts_seen_by(keyword, name, instance) {
                    self.apply(child, part, depth + 1)?;
                }
            }
        }
        Some(())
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

fn count_keys(value: &Value, counts: &dyn Fn(&str, &Value) -> bool) -> usize {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| usize::from(counts(key, value)) + count_keys(value, counts))
            .sum(),
        Value::Array(items) => items.iter().map(|item| count_keys(item, counts)).sum(),
        _ => 0,
    }
}
