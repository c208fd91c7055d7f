//! The two functions that stand in for every tool. Prompts are cached by their text, and programs
//! are written against their names and schemas, so those never change.

use std::sync::LazyLock;

use serde_json::json;
use serde_json::value::RawValue;

use super::{Declaration, Provider, Upstream};
use crate::text::one_line;
use crate::wire::json::to_raw;

pub(super) const SEARCH_TOOLS: &str = "search_tools";
pub(super) const CALL_TOOL: &str = "call_tool";

/// The most that naming servers may add to a prompt.
const SERVER_LIST_BYTES: usize = 1024;

pub(super) static SEARCH_SCHEMA: LazyLock<Box<RawValue>> = LazyLock::new(|| {
    to_raw(&json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "What the tool should do, in a few words, or its name" },
            "limit": { "type": "integer", "minimum": 1, "description": "The most tools to return; 5 by default" },
            "server": { "type": "string", "description": "Search only this server" },
        },
        "required": ["query"],
        "additionalProperties": false,
    }))
});

pub(super) static CALL_SCHEMA: LazyLock<Box<RawValue>> = LazyLock::new(|| {
    to_raw(&json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The tool's `name`" },
            "server": { "type": "string", "description": "The tool's `server`" },
            "arguments": { "type": "object", "description": "Arguments that fit the tool's `inputSchema`" },
        },
        "required": ["name"],
        "additionalProperties": false,
    }))
});

pub(super) fn declare(provider: Provider, servers: &[&Upstream]) -> Vec<Declaration> {
    let search = format!(
        "Find tools by what they do. Returns the best matches, each with its `name`, `description`, \
         `inputSchema` and `server`. Run one with {CALL_TOOL}.{}",
        server_list(servers)
    );
    let call = format!("Run a tool that {SEARCH_TOOLS} found.");
    vec![
        Declaration::new(provider, SEARCH_TOOLS, &search, &SEARCH_SCHEMA),
        Declaration::new(provider, CALL_TOOL, &call, &CALL_SCHEMA),
    ]
}

/// A model searches only for what it thinks may exist, so it is told what the servers are about.
fn server_list(servers: &[&Upstream]) -> String {
    let mut room = SERVER_LIST_BYTES;
    let mut named: Vec<String> = (servers.iter())
        .map(|server| match one_line(&server.description, 120) {
            about if about.is_empty() => server.label.to_string(),
            about => format!("{} ({about})", server.label),
        })
        .take_while(|entry| {
            room.checked_sub(entry.len() + ", ".len()).map(|left| room = left).is_some()
        })
        .collect();
    let unnamed = servers.len() - named.len();
    named.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
    if named.is_empty() { String::new() } else { format!(" Servers: {}.", named.join(", ")) }
}
