//! opencode's rules: `tools`, `permission`, and version 2's `permissions`. In each, the last match wins.

use pegboard_core::Access;
use serde_json::Value;

use super::Rules;
use super::tool_rules::ToolRules;
use crate::document::Document;

pub(super) fn read(ordered: &Document) -> Rules {
    let document = &ordered.value;
    let mut permission = ordered.in_order("permission");
    if document["permission"].is_string() {
        permission.push(("*", &document["permission"]));
    }
    let mut permissions = Vec::new();
    for rule in document["permissions"].as_array().into_iter().flatten() {
        // A tool of a server has no resource but `*`.
        let is_for_any =
            rule["resource"].as_str().is_none_or(|glob| glob.trim_matches('*').is_empty());
        if is_for_any && let Some(action) = rule["action"].as_str() {
            permissions.push((action, &rule["effect"]));
        }
    }
    let lists = [ordered.in_order("tools"), permission, permissions].map(|list| {
        let rules =
            list.into_iter().filter_map(|(glob, value)| Some((glob.to_owned(), access(value)?)));
        ToolRules::new(rules)
    });
    Rules { lists: lists.into(), ..Rules::default() }
}

fn access(value: &Value) -> Option<Access> {
    match value {
        Value::Bool(enabled) => Some(if *enabled { Access::Allow } else { Access::Deny }),
        Value::Object(by_resource) => access(by_resource.get("*")?),
        _ => serde::Deserialize::deserialize(value).ok(),
    }
}
