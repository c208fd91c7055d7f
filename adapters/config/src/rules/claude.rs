//! Claude Code's rules. Other clients that have any took their keys from it.

use pegboard_core::Access;
use serde_json::Value;

use super::server_list::ServerList;
use super::tool_rules::ToolRules;
use super::{Rules, Subject};
use crate::members::strings;
use crate::variables::Scope;

/// What counts only in an administrator's file.
#[derive(Default)]
pub(super) struct Locks {
    pub(super) only_managed_allowed_lists: bool,
    only_managed_servers: bool,
    only_plugins: bool,
}

impl Locks {
    pub(super) fn shut_out(&self, server: &Subject<'_>) -> bool {
        !server.is_managed
            && (self.only_managed_servers || (self.only_plugins && !server.is_of_a_plugin))
    }
}

impl Rules {
    /// What it means that there is a `managed-mcp.json`, whatever is in it.
    pub(crate) fn only_managed_servers() -> Self {
        Self {
            managed: Locks { only_managed_servers: true, ..Locks::default() },
            ..Self::default()
        }
    }
}

pub(super) fn read(document: &Value, scope: &Scope) -> Rules {
    let mut rules = Rules::default();
    for key in ["disabledMcpjsonServers", "disabledMcpServers"] {
        rules.disabled.extend(strings(&document[key]).map(str::to_owned));
    }
    rules.denied = ServerList::read(&document["deniedMcpServers"], scope);
    if !document["allowedMcpServers"].is_null() {
        rules.allowed = Some(ServerList::read(&document["allowedMcpServers"], scope));
    }
    for (key, access) in [("ask", Access::Ask), ("deny", Access::Deny)] {
        let mut globs = Vec::new();
        // One with brackets is about a built-in tool's arguments.
        for rule in strings(&document["permissions"][key]).filter(|rule| !rule.ends_with(')')) {
            globs.push((rule.to_owned(), access));
            // A server's name alone means all of its tools.
            if rule.starts_with("mcp__") {
                globs.push((format!("{rule}__*"), access));
            }
        }
        rules.lists.push(ToolRules::new(globs));
    }
    let locked = &document["strictPluginOnlyCustomization"];
    rules.managed.only_plugins = *locked == true || strings(locked).any(|kind| kind == "mcp");
    rules.managed.only_managed_allowed_lists = document["allowManagedMcpServersOnly"] == true;
    rules
}
