//! `~/.claude.json` grows to many megabytes of history, of which every command needs a few lines.

use std::fmt;
use std::path::Path;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// The members that anything here reads, at the top or for a project.
const NEEDED: &[&str] = &[
    "allowedMcpServers",
    "context_servers",
    "deniedMcpServers",
    "disabledMcpServers",
    "disabledMcpjsonServers",
    "inputs",
    "mcpServers",
    "mcp_servers",
    "permissions",
    "servers",
];

/// The same JSON without the history, and without the projects that are neither around nor within
/// `workspace`. It is `None` if the text isn't strict JSON.
pub(crate) fn pruned(text: &str, workspace: &Path) -> Option<String> {
    object(text, |key, value| match key {
        "projects" => object(value, |folder, project| {
            let is_near = workspace.starts_with(folder) || Path::new(folder).starts_with(workspace);
            if is_near { object(project, needed) } else { None }
        }),
        _ => needed(key, value),
    })
}

fn needed(key: &str, value: &str) -> Option<String> {
    NEEDED.contains(&key).then(|| value.to_owned())
}

/// An object with what `keep` makes of each member's text. No value is built, and a repeated key stays.
fn object(text: &str, keep: impl Fn(&str, &str) -> Option<String>) -> Option<String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let members = reader.deserialize_map(Keep(keep)).ok()?;
    reader.end().ok()?;
    Some(format!("{{{}}}", members.join(",")))
}

struct Keep<F>(F);

impl<'de, F: Fn(&str, &str) -> Option<String>> Visitor<'de> for Keep<F> {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            if let Some(kept) = (self.0)(&key, value.get()) {
                members.push(format!("{}:{kept}", Value::from(key)));
            }
        }
        Ok(members)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_servers_and_this_projects_part_are_kept() {
        let text = r#"{"tips": [1], "mcpServers": {"b": 1.10}, "mcpServers": {"a": 2}, "projects": {
            "/app": {"history": ["x"], "disabledMcpServers": ["b"]}, "/app/src": {}, "/apple": {"mcpServers": {}}}}"#;
        assert_eq!(
            super::pruned(text, "/app".as_ref()).unwrap(),
            r#"{"mcpServers":{"b": 1.10},"mcpServers":{"a": 2},"projects":{"/app":{"disabledMcpServers":["b"]},"/app/src":{}}}"#
        );
        assert_eq!(super::pruned("{} // note", "/app".as_ref()), None);
    }
}
