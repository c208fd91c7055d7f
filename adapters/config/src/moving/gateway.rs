//! The entry by which a host starts Pegboard.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::host_file::HostFile;
use crate::entry::{Entry, GATEWAY_NAME};
use crate::{Host, command_line};

/// Pegboard's own limit for a call, so that a host doesn't give up first.
const CALL_SECONDS: u64 = 3600;
/// The most that Zed accepts.
const ZED_CALL_SECONDS: u64 = 600;
/// A first list may wait for `npx` to fetch a server.
const START_SECONDS: u64 = 120;

/// These say where the files and records are, and how a remote server is reached.
const SETTING_VARIABLES: &[&str] = &[
    "PEGBOARD_HOME",
    "PEGBOARD_STORE_URL",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// How a host gives a server the user's variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passing {
    All,
    /// Those that `env_vars` lists.
    Listed,
    /// Those that `env` sets to themselves, between these two marks.
    Mapped(&'static str, &'static str),
    Never,
}

impl Passing {
    pub(super) fn of(host: Host) -> Self {
        match host {
            Host::ClaudeCode | Host::Opencode | Host::VsCode | Host::Zed => Self::All,
            Host::Codex => Self::Listed,
            Host::Gemini => Self::Mapped("$", ""),
            Host::Cursor | Host::Windsurf => Self::Mapped("${env:", "}"),
            Host::ClaudeDesktop => Self::Never,
        }
    }

    /// Whether the entry `written` gets the variable.
    pub(super) fn passes(self, written: &Value, variable: &str) -> bool {
        self == Self::All
            || matches!(variable, "HOME" | "PATH" | "USERPROFILE")
            || !written["env"][variable].is_null()
            || listed_variables(written).any(|listed| listed == variable)
    }
}

/// Codex's `env_vars` has names, or tables with a name.
pub(super) fn listed_variables(written: &Value) -> impl Iterator<Item = &str> {
    let items = written["env_vars"].as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().or(item["name"].as_str()))
}

/// Those of Pegboard's own variables that are set now.
pub(super) fn setting_variables() -> impl Iterator<Item = String> {
    let is_set = |name: &&&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    SETTING_VARIABLES.iter().filter(is_set).map(|name| (*name).to_owned())
}

/// What a host's model is shown whole.
fn max_chars(host: Host) -> &'static str {
    match host {
        Host::Codex => "9000",
        Host::ClaudeCode | Host::Opencode => "40000",
        _ => "39000",
    }
}

pub(super) fn name_in(file: &HostFile) -> &str {
    file.gateways().next().map_or(GATEWAY_NAME, |entry| &entry.name)
}

fn arguments_of(gateway: &Entry) -> Vec<String> {
    let args = gateway.members().list("args").unwrap_or_default();
    if args.iter().any(|word| word == "serve") {
        return args;
    }
    // Cursor may have them in `command`.
    let line = command_line::words(gateway.value["command"].as_str().unwrap_or_default());
    line.into_iter().skip(1).chain(args).collect()
}

/// Whether it leaves out the servers that `host` starts by itself.
pub(super) fn is_for(gateway: &Entry, host: Host) -> bool {
    let args = arguments_of(gateway);
    let mut words = args.iter().flat_map(|word| word.splitn(2, '='));
    words.any(|word| word == "--host") && words.next() == Some(host.as_str())
}

/// The program and its arguments. Flags that the user has added or changed stay.
pub(super) fn command(file: &HostFile, program: &str) -> Vec<String> {
    let earlier = file.gateways().next();
    let mut args = match earlier {
        Some(entry) => arguments_of(entry),
        None => vec!["serve".to_owned()],
    };
    let place_of =
        |args: &[String], flag| args.iter().position(|it| it.split('=').next() == Some(flag));
    if !earlier.is_some_and(|entry| is_for(entry, file.host)) {
        if let Some(place) = place_of(&args, "--host") {
            let words = if args[place].contains('=') { 1 } else { 2 };
            args.drain(place..args.len().min(place + words));
        }
        args.extend(["--host".to_owned(), file.host.to_string()]);
    }
    if place_of(&args, "--max-chars").is_none() {
        args.extend(["--max-chars", max_chars(file.host)].map(str::to_owned));
    }
    args.insert(0, program.to_owned());
    args
}

/// The entry in its host's own keys: what the file has now, with whatever that lacks.
pub(super) fn entry(file: &HostFile, command: &[String], variables: &BTreeSet<String>) -> Value {
    let name = name_in(file);
    let mut entry = file.written(name).clone();
    if file.host == Host::Opencode {
        entry["command"] = json!(command);
    } else {
        entry["command"] = json!(command.first());
        entry["args"] = json!(command.get(1..));
    }
    let millis = CALL_SECONDS * 1000;
    let usual = match file.host {
        Host::ClaudeCode | Host::VsCode => json!({"type": "stdio"}),
        Host::Codex if entry["startup_timeout_ms"].is_null() => {
            json!({"startup_timeout_sec": START_SECONDS, "tool_timeout_sec": CALL_SECONDS})
        }
        Host::Codex => json!({"tool_timeout_sec": CALL_SECONDS}),
        Host::Gemini => json!({"timeout": millis}),
        // Version 1 reads this form too, but only if the two are equal.
        Host::Opencode if file.list_of(name).len() > 1 => {
            json!({"type": "local", "timeout": {"catalog": millis, "execution": millis}})
        }
        Host::Opencode => json!({"type": "local", "timeout": millis}),
        Host::Zed => json!({"timeout": ZED_CALL_SECONDS}),
        Host::ClaudeDesktop | Host::Cursor | Host::Windsurf => json!({}),
    };
    for (key, value) in crate::members::pairs(&usual) {
        if entry[key].is_null() {
            entry[key] = value.clone();
        }
    }
    pass_on(Passing::of(file.host), &mut entry, variables);
    entry
}

/// Only names are written, and never a value.
fn pass_on(passing: Passing, entry: &mut Value, variables: &BTreeSet<String>) {
    for variable in variables {
        if passing.passes(entry, variable) {
            continue;
        }
        match passing {
            Passing::Listed => match entry["env_vars"].as_array_mut() {
                Some(listed) => listed.push(json!(variable)),
                None => entry["env_vars"] = json!([variable]),
            },
            Passing::Mapped(open, close) => {
                if !entry["env"].is_object() {
                    entry["env"] = json!({});
                }
                entry["env"][variable] = json!(format!("{open}{variable}{close}"));
            }
            Passing::All | Passing::Never => {}
        }
    }
}
