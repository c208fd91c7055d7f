//! Whether a host will start Pegboard, and give it what its servers need.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::gateway::{self, Passing};
use super::host_file::{HostFile, is_gateway, paths_of, scope_of};
use super::own_file::OwnFile;
use super::{Finding, FindingKind};
use crate::client::Client;
use crate::entry::Entry;
use crate::file::File;
use crate::variables::Scope;
use crate::{Config, Exposure, Folders, Host};

/// A broken file gives nothing here, since discovery has warned of it.
pub(super) fn check(folders: &Folders, host: Host, config: &Config) -> Vec<Finding> {
    let files = HostFile::all_of(folders, host).unwrap_or_default();
    let installed = files.iter().find_map(|file| Some((file, file.gateways().next()?)));
    let Some((file, entry)) = installed else { return Vec::new() };
    let program = entry.value["command"].as_str().unwrap_or_default();
    let mend = format!("Run `pegboard install {host}`.");
    let mut findings = Vec::new();

    if gateway::host_flag(entry) != Some(host.as_str()) {
        let names = config.servers.iter().map(|spec| spec.name());
        let is_gateway = |name| files.iter().any(|file| file.entry(name).is_some_and(is_gateway));
        for name in
            names.filter(|name| config.started_by(name).contains(&host) && !is_gateway(name))
        {
            let message = format!("{host} starts {name}, and gets it through Pegboard too. {mend}");
            findings.push(Finding::new(FindingKind::Doubled, host, message).about(name));
        }
    }
    if Path::new(program).is_absolute() && !Path::new(program).is_file() {
        let message = format!("{host} starts Pegboard as {program}, which is gone. {mend}");
        findings.push(Finding::new(FindingKind::MissingProgram, host, message).about(&entry.name));
    }
    findings.extend(blocked(folders, &files, program));
    // The others pass on much without being asked.
    if matches!(host, Host::Codex | Host::Gemini)
        && let Ok(own) = OwnFile::read(folders)
    {
        let variables = variables_of_servers(&own, &files_of_other_hosts(folders, host));
        findings.extend(not_passed(host, file.written(&entry.name), &variables));
    }
    findings
}

/// Whether the host's own switches and lists of servers turn its gateway off.
pub(super) fn blocked(folders: &Folders, files: &[HostFile], _program: &str) -> Option<Finding> {
    let host = files.first()?.host;
    let installed = files.iter().find_map(|file| Some((file, file.gateways().next()?)));
    let name = installed.map_or(super::host_file::GATEWAY_NAME, |(_, entry)| &entry.name);
    let path = match installed {
        Some((file, entry)) if entry.is_disabled() => file.saved.path.clone(),
        _ => paths_of(folders, host).find(|path| {
            let file = File::usual(path, scope_of(host, path)).ok().flatten();
            file.is_some_and(|file| file.rules.disables(name))
        })?,
    };
    let message = format!(
        "{} keeps {host} from starting the server `{name}`. Allow it there.",
        path.display()
    );
    Some(Finding::new(FindingKind::Blocked, host, message).about(name))
}

/// Those that can be read. The gateway serves their servers too.
pub(super) fn files_of_other_hosts(folders: &Folders, host: Host) -> Vec<HostFile> {
    let others = Host::ALL.iter().filter(|other| **other != host);
    others.flat_map(|other| HostFile::all_of(folders, *other).unwrap_or_default()).collect()
}

/// The variables that the user's entries name. A project's are left out: no repository may decide
/// what a host passes on everywhere.
pub(super) fn variables_of_servers(own: &OwnFile, others: &[HostFile]) -> BTreeSet<String> {
    let folder = own.saved.path.with_file_name("");
    let scope = Scope::new(Client::Pegboard, &folder, &folder, &Arc::default());
    let mut variables = BTreeSet::new();
    for (name, value) in own.entries() {
        variables.extend(variables_of(&Entry::new(name.to_owned(), value.clone()), &scope));
    }
    for file in others {
        for entry in file.entries.iter().filter(|entry| !is_gateway(entry)) {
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
