//! Other clients' tool filters and approval settings. Reading a file must not widen what it allows.

use std::collections::BTreeSet;

use pegboard_core::{Access, Policy};
use serde_json::Value;

use crate::client::Client;
use crate::document::Document;
use crate::members::{Members, pairs, strings};

/// What one entry says of its own tools.
pub(crate) fn of_entry(written: Members<'_>) -> Result<Policy, String> {
    let mut filter = Policy::new();
    for key in ["excludeTools", "disabled_tools", "disabledTools"] {
        filter = filter.deny(written.list(key)?);
    }
    for key in ["includeTools", "enabled_tools"].into_iter().filter(|key| !written.0[key].is_null())
    {
        filter = filter.and(Policy::new().allow(written.list(key)?).others(Access::Deny));
    }
    if written.flag("trust")? == Some(false) {
        filter = filter.others(Access::Ask);
    }
    Ok(filter.and(approval_modes(written)?))
}

/// Codex's. A mode that we don't know asks.
fn approval_modes(written: Members<'_>) -> Result<Policy, String> {
    let by_mode = |mode| match mode {
        None | Some("approve") => Policy::new(),
        Some("auto" | "writes") => Policy::new().writes(Access::Ask),
        Some(_) => Policy::new().others(Access::Ask),
    };
    let mut policy = by_mode(written.string("default_tools_approval_mode")?);
    for (tool, settings) in pairs(&written.0["tools"]) {
        policy = match Members(settings).string("approval_mode")? {
            None | Some("auto") => policy,
            Some("approve") => policy.allow([tool]),
            Some(_) => policy.ask([tool]),
        };
    }
    Ok(policy)
}

/// What one file says outside its entries. It holds for its client's servers in every file.
#[derive(Default)]
pub(crate) struct Rules {
    /// Lists of globs over the client's flat names. Within a list, a later one overrides.
    lists: Vec<Vec<(String, Access)>>,
    disabled: BTreeSet<String>,
    only: Option<BTreeSet<String>>,
}

impl Rules {
    /// For a file of rules that can't be read, and may have denied anything.
    pub(crate) fn unknown() -> Self {
        Self { lists: vec![vec![("*".to_owned(), Access::Ask)]], ..Self::default() }
    }

    pub(crate) fn read(client: Client, ordered: &Document) -> Self {
        let document = &ordered.value;
        let names = |list| strings(list).map(str::to_owned);
        let mut rules = Self::default();
        match client {
            Client::Opencode => {
                let for_all =
                    document["permission"].as_str().map(|_| ("*", &document["permission"]));
                let permission =
                    for_all.into_iter().chain(ordered.in_order("permission")).collect();
                let rule = |(glob, value): (&str, &Value)| Some((glob.to_owned(), access(value)?));
                rules.lists.extend(
                    [ordered.in_order("tools"), permission]
                        .map(|list| list.into_iter().filter_map(rule).collect()),
                );
            }
            Client::Gemini => {
                rules.disabled.extend(names(&document["mcp"]["excluded"]));
                rules.only = document["mcp"].get("allowed").map(|list| names(list).collect());
            }
            _ => {
                rules.disabled.extend(
                    names(&document["disabledMcpjsonServers"])
                        .chain(names(&document["disabledMcpServers"])),
                );
                for (key, access) in [("ask", Access::Ask), ("deny", Access::Deny)] {
                    let written = strings(&document["permissions"][key])
                        .filter_map(|rule| rule.strip_prefix("mcp__"));
                    // A server's name alone means all of its tools.
                    rules.lists.push(
                        written
                            .flat_map(|rule| {
                                [(rule.to_owned(), access), (format!("{rule}__*"), access)]
                            })
                            .collect(),
                    );
                }
            }
        }
        rules
    }

    pub(crate) fn disables(&self, server: &str) -> bool {
        self.disabled.contains(server)
            || self.only.as_ref().is_some_and(|only| !only.contains(server))
    }

    /// The rules for one server, over its tools' own names.
    pub(crate) fn filter(&self, client: Client, server: &str) -> Policy {
        let plain = server
            .replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
        let prefix = plain + if client == Client::Opencode { "_" } else { "__" };
        self.lists.iter().map(|list| in_turn(list, &prefix)).fold(Policy::new(), Policy::and)
    }
}

fn in_turn(rules: &[(String, Access)], prefix: &str) -> Policy {
    let rests = rules.iter().flat_map(|(glob, access)| {
        remainders(glob, prefix).into_iter().map(|rest| (rest, *access))
    });
    rests.fold(Policy::new(), |filter, (rest, access)| match access {
        _ if rest == "*" => Policy::new().others(access),
        Access::Allow => filter.allow([rest]),
        Access::Ask => filter.ask([rest]),
        _ => filter.deny([rest]),
    })
}

fn access(value: &Value) -> Option<Access> {
    match value {
        Value::Bool(enabled) => Some(if *enabled { Access::Allow } else { Access::Deny }),
        _ => serde::Deserialize::deserialize(value).ok(),
    }
}

/// The globs that the rest of a text can match, if the text starts with `prefix` and matches `glob`.
fn remainders<'a>(glob: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let advance = |rest: &'a str, character| {
        let after_stars = rest.trim_start_matches('*');
        let stay = (after_stars.len() < rest.len()).then_some(rest);
        stay.into_iter().chain(after_stars.strip_prefix([character, '?']))
    };
    prefix.chars().fold(BTreeSet::from([glob]), |rests, character| {
        rests.into_iter().flat_map(|rest| advance(rest, character)).collect()
    })
}

#[cfg(test)]
mod tests {
    use pegboard_core::Access::{Allow, Ask, Deny};
    use serde_json::json;

    use super::*;

    fn decisions(filter: &Policy) -> [Access; 3] {
        [("read", true), ("write", false), ("move", false)]
            .map(|(tool, read_only)| filter.access(tool, read_only))
    }

    #[test]
    fn an_entrys_filters_and_approvals_are_kept() {
        for (entry, expected) in [
            (
                json!({"includeTools": ["write", "move"], "excludeTools": ["move"]}),
                [Deny, Allow, Deny],
            ),
            (json!({"enabled_tools": []}), [Deny; 3]),
            (json!({"trust": false, "disabledTools": ["move"]}), [Ask, Ask, Deny]),
            (json!({"default_tools_approval_mode": "writes"}), [Allow, Ask, Ask]),
            (
                json!({"default_tools_approval_mode": "prompt", "tools": {"move": {"approval_mode": "approve"}}}),
                [Ask, Ask, Allow],
            ),
            (json!({"tools": {"read": {"approval_mode": "prompt"}}}), [Ask, Allow, Allow]),
        ] {
            assert_eq!(decisions(&of_entry(Members(&entry)).unwrap()), expected, "{entry}");
        }
        assert!(of_entry(Members(&json!({"excludeTools": "write"}))).is_err());
    }

    #[test]
    fn a_files_rules_reach_the_server_that_they_name() {
        for (client, document, expected) in [
            (
                Client::Opencode,
                json!({"tools": {"my_files_wr*": false, "other_*": false}}),
                [Allow, Deny, Allow],
            ),
            (
                Client::Opencode,
                json!({"tools": {"*_move": false}, "permission": "allow"}),
                [Allow, Allow, Deny],
            ),
            (
                Client::Opencode,
                json!({"tools": {"my*": false, "my_files_read": true}}),
                [Allow, Deny, Deny],
            ),
            (
                Client::Opencode,
                json!({"permission": {"*": "ask", "bash": {"*": "deny"}}}),
                [Ask; 3],
            ),
            (
                Client::ClaudeCode,
                json!({"permissions": {"ask": ["mcp__my_files"], "deny": ["mcp__my_files__move", "Bash"]}}),
                [Ask, Ask, Deny],
            ),
        ] {
            let filter = Rules::read(client, &document.clone().into()).filter(client, "my files");
            assert_eq!(decisions(&filter), expected, "{document}");
        }
    }
}
