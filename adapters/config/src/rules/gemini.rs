//! Gemini CLI's rules: those in its settings, its switches, and its policy files.
//!
//! A rule's glob is over `mcp_SERVER_TOOL`, or over `SERVER/TOOL` where it names the server exactly.

use pegboard_core::Access;
use serde_json::Value;

use super::Rules;
use super::book::underscored;
use super::tool_rules::ToolRules;
use crate::members::{pairs, strings};

/// What it leaves in a flat name, besides letters and digits.
pub(super) const PUNCTUATION: &str = "-.:";
/// A longer flat name has its middle replaced by `...`, and is then this long.
const SHORTENED_CHARS: usize = 63;

/// The priorities that it gives to `tools.core`, to all that this leaves out, and to `tools.allowed`.
const CORE: u64 = 250;
const NOT_CORE: u64 = 240;
const ALLOWED: u64 = 300;

pub(super) struct RankedRule {
    priority: u64,
    glob: String,
    access: Access,
}

pub(super) fn by_rank(rules: &mut [RankedRule]) -> ToolRules {
    rules.sort_by_key(|rule| (rule.priority, rule.access));
    ToolRules::new(rules.iter().map(|rule| (rule.glob.clone(), rule.access)))
}

pub(super) fn prefixes(server: &str) -> Vec<String> {
    let flat = underscored(server.strip_prefix("mcp_").unwrap_or(server), PUNCTUATION);
    vec![format!("{server}/"), format!("mcp_{flat}_")]
}

pub(super) fn read_settings(document: &Value) -> Rules {
    let (mcp, tools) = (&document["mcp"], &document["tools"]);
    let mut rules = Rules::excluding(&tools["exclude"]);
    rules.disabled.extend(strings(&mcp["excluded"]).map(str::to_owned));
    rules.only = mcp.get("allowed").map(|list| strings(list).map(str::to_owned).collect());
    if rules.disabled.contains("*") {
        rules.lists.push(ToolRules::new([("*".to_owned(), Access::Deny)]));
    }
    let asked = strings(&tools["confirmationRequired"]).map(|name| (glob(None, name), Access::Ask));
    rules.lists.push(ToolRules::new(asked));

    if tools["core"].is_array() {
        rules.rank(NOT_CORE, None, "*", Access::Deny);
    }
    for (key, priority) in [("core", CORE), ("allowed", ALLOWED)] {
        for name in strings(&tools[key]) {
            rules.rank(priority, None, name, Access::Allow);
        }
    }
    rules
}

impl Rules {
    /// A list of tools that Gemini never offers, by their own or flat names.
    pub(crate) fn excluding(names: &Value) -> Self {
        let globs = strings(names).flat_map(|name| [glob(None, name), glob(Some("*"), name)]);
        let denied = ToolRules::new(globs.map(|glob| (glob, Access::Deny)));
        Self { lists: vec![denied], ..Self::default() }
    }

    /// `mcp-server-enablement.json`.
    pub(crate) fn of_enablement(document: &Value) -> Self {
        let off = pairs(document).filter(|(_, state)| state["enabled"] == false);
        let names = off.map(|(name, _)| name.trim().to_lowercase());
        Self { disabled_in_any_case: names.collect(), ..Self::default() }
    }

    /// A policy file, and what its writer should know of how it is taken.
    pub(crate) fn of_policy(document: &Value) -> (Self, Option<&'static str>) {
        let written = document["rule"].as_array().map_or(&[][..], Vec::as_slice);
        // Gemini drops the whole file for one such rule. We keep what it forbids.
        let is_valid = written.iter().all(|rule| {
            !rule["toolName"].is_null()
                && decision(rule).is_some()
                && rule["priority"].as_u64().is_some_and(|priority| priority < 1000)
        });
        let mut rules = Self::default();
        for rule in written {
            if let Some(access) = decision(rule)
                && (is_valid || access != Access::Allow)
            {
                rules.add_policy_rule(rule, access);
            }
        }
        let warning = "a rule needs a `toolName`, a `decision` and a `priority` from 0 to 999. Gemini CLI ignores this file, and Pegboard takes only what it forbids.";
        (rules, (!is_valid).then_some(warning))
    }

    fn add_policy_rule(&mut self, rule: &Value, access: Access) {
        let modes: Vec<_> = strings(&rule["modes"]).collect();
        if modes == ["plan"] || !rule["subagent"].is_null() {
            return;
        }
        let has = |key: &str| !rule[key].is_null();
        let is_about_some_calls =
            ["argsPattern", "commandPrefix", "commandRegex", "toolAnnotations"]
                .into_iter()
                .any(has);
        let is_conditional = is_about_some_calls
            || has("interactive")
            || !(modes.is_empty() || modes.contains(&"default"));
        let hints = &rule["toolAnnotations"];
        let is_about_writers = hints["readOnlyHint"] == false || hints["destructiveHint"] == true;
        let server = rule["mcpName"].as_str();

        for name in rule["toolName"].as_str().into_iter().chain(strings(&rule["toolName"])) {
            if !is_conditional {
                self.rank(rule["priority"].as_u64().unwrap_or(0), server, name, access);
                continue;
            }
            // We can't test the condition, so it holds where the rule forbids, and not where it allows.
            let list = |access| ToolRules::new([(glob(server, name), access)]);
            match access {
                Access::Allow => {}
                _ if is_about_writers => self.lists.push(list(access).sparing_readers()),
                // Refusing every tool for the sake of some calls would leave no server usable.
                _ if is_about_some_calls && name.ends_with('*') => {
                    self.lists.push(list(Access::Ask))
                }
                _ => self.lists.push(list(access)),
            }
        }
    }

    fn rank(&mut self, priority: u64, server: Option<&str>, name: &str, access: Access) {
        // Gemini has fewer wildcards than its manual says. One that it lacks must allow nothing.
        let is_understood = match server {
            Some("*") => name == "*",
            Some(server) => {
                !server.contains(['*', '?']) && (name == "*" || !name.contains(['*', '?']))
            }
            None => name == "*" || !name.trim_end_matches("_*").contains(['*', '?']),
        };
        if is_understood || access != Access::Allow {
            self.ranked.push(RankedRule { priority, glob: glob(server, name), access });
        }
    }
}

fn decision(rule: &Value) -> Option<Access> {
    match rule["decision"].as_str()? {
        "allow" => Some(Access::Allow),
        "ask_user" => Some(Access::Ask),
        "deny" => Some(Access::Deny),
        _ => None,
    }
}

fn glob(server: Option<&str>, name: &str) -> String {
    let whole_server = name.strip_prefix("mcp_").and_then(|rest| rest.strip_suffix("_*"));
    match (server, whole_server) {
        (Some(server), _) => format!("{server}/{name}"),
        (None, Some(server)) => format!("{server}/*"),
        (None, None) if name.len() == SHORTENED_CHARS => name.replacen("...", "*", 1),
        (None, None) => name.to_owned(),
    }
}
