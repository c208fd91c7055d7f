//! The two functions that stand in for every tool. Prompts are cached by their text, and programs
//! are written against their names and schemas, so those never change.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use serde_json::value::RawValue;

use super::{Declaration, Provider, Upstream};
use crate::base::json::to_raw;
use crate::base::text::one_line;

pub(crate) const SEARCH_TOOLS: &str = "search_tools";
pub(crate) const CALL_TOOL: &str = "call_tool";

/// The most that naming servers, or skills, may add to a prompt.
const LIST_BYTES: usize = 1024;

pub(crate) static SEARCH_SCHEMA: LazyLock<Box<RawValue>> = LazyLock::new(|| {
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

pub(crate) static CALL_SCHEMA: LazyLock<Box<RawValue>> = LazyLock::new(|| {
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

pub(crate) fn declare(provider: Provider, servers: &[&Arc<Upstream>]) -> Vec<Declaration> {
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
fn server_list(servers: &[&Arc<Upstream>]) -> String {
    let entry = |server: &&Arc<Upstream>| match one_line(&server.description, 120) {
        about if about.is_empty() => server.label.to_string(),
        about => format!("{} ({about})", server.label),
    };
    let named = fitting(servers.iter().filter(|server| !server.is_local()).map(entry));
    if named.is_empty() { named } else { format!(" Servers: {named}.") }
}

/// As many of `entries` as a description has room for, and a count of the rest.
pub(super) fn fitting(entries: impl Iterator<Item = String>) -> String {
    let (mut room, mut named, mut unnamed) = (Some(LIST_BYTES), Vec::new(), 0);
    for entry in entries {
        room = room.and_then(|room| room.checked_sub(entry.len() + ", ".len()));
        if room.is_some() { named.push(entry) } else { unnamed += 1 }
    }
    named.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
    named.join(", ")
}
