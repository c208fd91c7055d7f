//! A host's rules for one agent, profile or project, which a gateway can't tell apart.

use serde_json::Value;

use super::host_file::HostFile;
use crate::Host;
use crate::members::{pairs, strings};
use crate::rules::underscored;

/// The section of `file` that has a rule for the server in only some agents or profiles.
pub(super) fn section_naming(file: &HostFile, server: &str) -> Option<&'static str> {
    let document = &file.document;
    match file.host {
        Host::Opencode => ["agent", "agents", "mode"].into_iter().find(|section| {
            pairs(&document[section]).any(|(_, agent)| opencode_agent_names(agent, server))
        }),
        Host::Zed => zed_section_naming(&document["agent"], server),
        _ => None,
    }
}

/// Whether Claude Code has the server off in some folder.
pub(super) fn is_off_in_a_project(file: &HostFile, server: &str) -> bool {
    file.host == Host::ClaudeCode
        && pairs(&file.document["projects"])
            .any(|(_, project)| strings(&project["disabledMcpServers"]).any(|name| name == server))
}

fn opencode_agent_names(agent: &Value, server: &str) -> bool {
    let prefix = format!("{}_", underscored(server, "-"));
    let keys = pairs(&agent["tools"]).chain(pairs(&agent["permission"])).map(|(glob, _)| glob);
    let rules = agent["permissions"].as_array().into_iter().flatten();
    let globs = keys.chain(rules.filter_map(|rule| rule["action"].as_str()));
    // A rule for every tool covers the gateway's too.
    globs.filter(|glob| *glob != "*").any(|glob| match glob.split_once(['*', '?']) {
        Some((start, _)) => start.starts_with(&prefix) || prefix.starts_with(start),
        None => glob.starts_with(&prefix),
    })
}

fn zed_section_naming(agent: &Value, server: &str) -> Option<&'static str> {
    let prefix = format!("mcp:{server}:");
    if pairs(&agent["tool_permissions"]["tools"]).any(|(tool, _)| tool.starts_with(&prefix)) {
        return Some("agent.tool_permissions");
    }
    let mut profiles = pairs(&agent["profiles"]);
    let is_named = profiles.any(|(_, profile)| !profile["context_servers"][server].is_null());
    is_named.then_some("agent.profiles")
}
