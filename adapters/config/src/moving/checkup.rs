//! Whether a host will start Pegboard, and give it what its servers need.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use pegboard_core::Access;
use serde_json::Value;

use super::gateway::{self, Passing};
use super::host_file::{HostFile, is_gateway};
use super::own_file::OwnFile;
use super::{Finding, FindingKind};
use crate::client::Client;
use crate::entry::Entry;
use crate::rules::{Subject, Target};
use crate::variables::Scope;
use crate::{Config, Exposure, Folders, Host, discovery};

/// A broken file gives nothing here, since discovery has warned of it.
pub(super) fn check(folders: &Folders, host: Host, config: &Config) -> Vec<Finding> {
    let files = HostFile::all_of(folders, host).unwrap_or_default();
    let installed = files.iter().find_map(|file| Some((file, file.gateways().next()?)));
    let Some((file, entry)) = installed else { return Vec::new() };
    let program = entry.value["command"].as_str().unwrap_or_default();
    let mend = format!("Run `pegboard install {host}`.");
    let mut findings = Vec::new();

    if !gateway::is_for(entry, host) {
        let names = config.servers.iter().map(|spec| spec.name());
        let is_gateway = |name| files.iter().any(|file| file.entry(name).is_some_and(is_gateway));
        for name in
            names.filter(|name| config.started_by(name).contains(&host) && !is_gateway(name))
        {
            let message = format!("{host} starts {name}, and gets it through Pegboard too. {mend}");
            findings.push(Finding::new(FindingKind::Doubled, host, message).about(name));
        }
    }
    let is_a_line = entry.may_be_a_command_line && entry.value["args"].is_null();
    if Path::new(program).is_absolute() && !Path::new(program).is_file() && !is_a_line {
        let message = format!("{host} starts Pegboard as {program}, which is gone. {mend}");
        findings.push(Finding::new(FindingKind::MissingProgram, host, message).about(&entry.name));
    }
    if let Some(Target::Command(command)) = entry.written_target() {
        findings.extend(blocked(folders, file, command));
    }
    // The others pass on much without being asked.
    if matches!(host, Host::Codex | Host::Gemini)
        && let Ok(own) = OwnFile::read(folders)
    {
        let variables = variables_of_servers(&own, &files_of_other_hosts(folders, host));
        findings.extend(not_passed(host, file.written(&entry.name), &variables));
    }
    findings
}

/// Whether the host's own switches and rules keep it from using the gateway that `command` starts.
pub(super) fn blocked(folders: &Folders, file: &HostFile, command: Vec<String>) -> Option<Finding> {
    let (host, name) = (file.host, gateway::name_in(file));
    let rules = discovery::rules_of(host.client(), folders).unwrap_or_default();
    let subject = subject(name, Some(Target::Command(command)));
    let is_blocked = file.entry(name).is_some_and(Entry::is_disabled)
        || rules.disables(host.client(), &subject)
        || rules.filter(host.client(), name).access("call_tool", false) == Access::Deny;
    if !is_blocked {
        return None;
    }
    let message = format!(
        "{host}'s settings keep it from starting the server `{name}`, or from calling its tools. Allow it there."
    );
    Some(Finding::new(FindingKind::Blocked, host, message).about(name))
}

/// Whether `host`'s rules turn the user's server off.
pub(super) fn is_ruled_out(folders: &Folders, host: Host, entry: &Entry) -> bool {
    let rules = discovery::rules_of(host.client(), folders).unwrap_or_default();
    rules.disables(host.client(), &subject(&entry.name, entry.written_target()))
}

fn subject(name: &str, target: Option<Target>) -> Subject<'_> {
    let targets = target.into_iter().collect();
    Subject { name, targets, is_managed: false, is_of_a_plugin: false }
}

/// Those that can be read. The gateway serves their servers too.
pub(super) fn files_of_other_hosts(folders: &Folders, host: Host) -> Vec<HostFile> {
    let others = Host::ALL.iter().filter(|other| **other != host);
    others.flat_map(|other| HostFile::all_of(folders, *other).unwrap_or_default()).collect()
}

/// The variables that the user's entries and store name. A project's are left out: no repository
/// may decide what a host passes on everywhere.
pub(super) fn variables_of_servers(own: &OwnFile, others: &[HostFile]) -> BTreeSet<String> {
    let folder = own.saved.path.with_file_name("");
    let scope = Scope::new(Client::Pegboard, &folder, &folder, &Arc::default());
    let mut variables = variables_of(&Entry::new(String::new(), own.store().clone()), &scope);
    for (name, value) in own.entries().filter(|(_, value)| value["disabled"] != true) {
        variables.extend(variables_of(&Entry::new(name.to_owned(), value.clone()), &scope));
    }
    for file in others {
        for entry in file.entries.iter().filter(|entry| !is_gateway(entry) && !entry.is_disabled())
        {
            variables.extend(variables_of(entry, &file.scope));
        }
    }
    variables
}

fn variables_of(entry: &Entry, scope: &Scope) -> BTreeSet<String> {
    let mut variables = Exposure::of(entry, scope).variables;
    // As with mcp-remote, which fills in its arguments from the entry's own `env`.
    let is_literal = |text: &str| !text.contains(['$', '{']);
    variables.retain(|name| !entry.value["env"][name].as_str().is_some_and(is_literal));
    variables
}

pub(super) fn not_passed(
    host: Host,
    written: &Value,
    variables: &BTreeSet<String>,
) -> Option<Finding> {
    let passing = Passing::of(host);
    let missing = variables.iter().map(String::as_str).filter(|it| !passing.passes(written, it));
    let missing = missing.collect::<Vec<_>>().join(", ");
    if missing.is_empty() {
        return None;
    }
    let mend = if passing == Passing::Never {
        "Pegboard writes out no value, so set those that you need in the `env` of its entry there."
            .to_owned()
    } else {
        format!("Run `pegboard install {host}`.")
    };
    let message = format!("{host} doesn't pass {missing} on to Pegboard. {mend}");
    Some(Finding::new(FindingKind::UnsetVariable, host, message))
}
