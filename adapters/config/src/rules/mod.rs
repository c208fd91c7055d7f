//! What other clients' files forbid outside their entries. Reading a file must not widen what it allows.
//!
//! Each file gives [`Rules`]. The [`Rulebook`] has them all, and applies a client's to each of its servers.

mod book;
mod claude;
mod gemini;
mod opencode;
mod server_list;
mod tool_rules;

use std::collections::BTreeSet;

pub(crate) use book::{Rulebook, Standing, Subject, underscored};
use pegboard_core::Access;
pub(crate) use server_list::Target;

use self::server_list::ServerList;
use self::tool_rules::ToolRules;
use crate::client::Client;
use crate::document::Document;
use crate::variables::Scope;

/// What one file says outside its entries. It holds for its client's servers in every file.
#[derive(Default)]
pub(crate) struct Rules {
    /// The strictest answer of any list counts.
    lists: Vec<ToolRules>,
    /// Gemini's, which a rule of higher priority in another of the user's files can override.
    ranked: Vec<gemini::RankedRule>,
    disabled: BTreeSet<String>,
    /// In lower case.
    disabled_in_any_case: BTreeSet<String>,
    only: Option<BTreeSet<String>>,
    denied: ServerList,
    allowed: Option<ServerList>,
    managed: claude::Locks,
}

impl Rules {
    pub(crate) fn read(document: &Document, scope: &Scope) -> Self {
        match scope.client {
            Client::Opencode => opencode::read(document),
            Client::Gemini => gemini::read_settings(&document.value),
            _ => claude::read(&document.value, scope),
        }
    }

    /// For a file of rules that can't be read, and may have denied anything.
    pub(crate) fn unknown() -> Self {
        let ask = ToolRules::new([("*".to_owned(), Access::Ask)]);
        Self { lists: vec![ask], ..Self::default() }
    }

    pub(crate) fn disabling_all() -> Self {
        Self { only: Some(BTreeSet::new()), ..Self::default() }
    }

    /// Whether it switches off the server of this name, whatever other files say.
    pub(crate) fn disables(&self, server: &str) -> bool {
        self.disabled.contains(server)
            || self.disabled_in_any_case.contains(&server.trim().to_lowercase())
            || self.denied.has_name(server)
            || self.only.as_ref().is_some_and(|only| !only.contains(server))
    }

    /// Whether it could let a server run that another file's list leaves out.
    pub(crate) fn allows_servers(&self) -> bool {
        self.allowed.as_ref().is_some_and(|allowed| !allowed.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use pegboard_core::Access::{Allow, Ask, Deny};
    use serde_json::json;

    use super::*;
    use crate::client::Client::{ClaudeCode, Gemini, Opencode};

    #[test]
    fn a_files_rules_reach_the_server_that_they_name() {
        let rule = |action, effect| json!({"action": action, "resource": "*", "effect": effect});
        let claude = |rule| json!({"permissions": {"deny": [rule]}});
        for (client, document, expected) in [
            (
                Opencode,
                json!({"tools": {"my_files_wr*": false, "other_*": false}}),
                [Allow, Deny, Allow],
            ),
            (
                Opencode,
                json!({"tools": {"*_move_all": false}, "permission": "allow"}),
                [Allow, Allow, Deny],
            ),
            (
                Opencode,
                json!({"tools": {"my*": false, "my_files_read": true}}),
                [Allow, Deny, Deny],
            ),
            (Opencode, json!({"permission": {"*": "ask", "bash": {"*": "deny"}}}), [Ask; 3]),
            (
                Opencode,
                json!({"permission": {"my_files_write": {"*": "deny"}}}),
                [Allow, Deny, Allow],
            ),
            (
                Opencode,
                json!({"permissions": [rule("my_files_*", "deny"), rule("my_files_read", "allow"), rule("*_write", "ask")]}),
                [Allow, Ask, Deny],
            ),
            (
                ClaudeCode,
                json!({"permissions": {"ask": ["mcp__my_files"], "deny": ["mcp__my_files__move_all", "Bash"]}}),
                [Ask, Ask, Deny],
            ),
            (ClaudeCode, claude("*"), [Deny; 3]),
            (ClaudeCode, claude("mcp*"), [Deny; 3]),
            (ClaudeCode, claude("*write"), [Allow, Deny, Allow]),
            (ClaudeCode, claude("Bash(*)"), [Allow; 3]),
            (ClaudeCode, claude("mcp__my"), [Allow; 3]),
            (Gemini, json!({"mcp": {"excluded": ["*"]}}), [Deny; 3]),
            (
                Gemini,
                json!({"tools": {"exclude": ["write"], "confirmationRequired": ["mcp_my_files_move.all"]}}),
                [Allow, Deny, Ask],
            ),
            (
                Gemini,
                json!({"tools": {"core": ["glob"], "allowed": ["mcp_my_files_read"]}}),
                [Allow, Deny, Deny],
            ),
        ] {
            let scope = Scope::new(client, Path::new("/"), Path::new("/"), &Arc::default());
            let mut book = Rulebook::default();
            book.add(client, Standing::User, Rules::read(&document.clone().into(), &scope));
            let filter = book.filter(client, "my files");
            let decisions = ["read", "write", "move.all"].map(|tool| filter.access(tool, true));
            assert_eq!(decisions, expected, "{document}");
        }
    }
}
