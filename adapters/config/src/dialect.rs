//! From another client's entry to ours. One reader serves them all, and `habits` has the exceptions.

use serde_json::{Map, Value, json};

use crate::entry::{Entry, VariableHeader};
use crate::filters;
use crate::members::{Members, pairs};

/// Another client's key, and ours.
const SYNONYMS: &[(&str, &str)] = &[
    ("httpUrl", "url"),
    ("serverUrl", "url"),
    ("http_headers", "headers"),
    ("environment", "env"),
    ("envFile", "env_file"),
    ("startup_timeout_ms", "start_timeout"),
    ("auth", "oauth"),
];
const IN_SECONDS: &[(&str, &str)] =
    &[("startup_timeout_sec", "start_timeout"), ("tool_timeout_sec", "timeout")];

pub(crate) fn entry((name, written): (&str, &Value)) -> Entry {
    let mut entry = Entry::new(name.to_owned(), written.clone());
    entry.skipped = reason_to_skip(written);
    entry.mistake = translate(Members(written), &mut entry).err();
    entry
}

/// The keys of a Codex entry that say which tools may run, and whether any may.
const RESTRICTIONS: &[&str] = &[
    "default_tools_approval_mode",
    "disabled",
    "disabled_tools",
    "enabled",
    "enabled_tools",
    "tools",
];

/// Codex merges a later file's table into an earlier one's. Where the later names another program or
/// URL we keep only the restrictions, so that no credential goes where it wasn't meant to.
pub(crate) fn merged(earlier: &Entry, later: &Entry) -> Entry {
    let is_same_server = ["command", "url"]
        .into_iter()
        .all(|key| later.value[key].is_null() || later.value[key] == earlier.value[key]);
    let kept =
        pairs(&earlier.value).filter(|(key, _)| is_same_server || RESTRICTIONS.contains(key));
    let mut table = kept.map(|(key, value)| (key.to_owned(), value.clone())).collect();
    merge_into(&mut table, &later.value);
    let mut merged = entry((&later.name, &table));
    merged.skipped = merged.skipped.or(later.skipped);
    if is_same_server {
        merged.skipped = merged.skipped.or(earlier.skipped);
    }
    merged
}

fn merge_into(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge_into(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later.clone(),
    }
}

fn translate(written: Members<'_>, entry: &mut Entry) -> Result<(), String> {
    let Value::Object(ours) = &mut entry.value else { return Ok(()) };
    // Cline may nest these keys.
    for (key, value) in pairs(&written.0["transport"]) {
        ours.entry(key).or_insert_with(|| value.clone());
    }
    // Codex's `auth` names a method, and OAuth is what we try anyway.
    if written.0["auth"].is_string() {
        ours.remove("auth");
    }
    // That does nothing without `sandboxEnabled`.
    if is_vs_codes_sandbox(&written.0["sandbox"]) {
        ours.remove("sandbox");
    }
    for (theirs, key) in SYNONYMS {
        if let Some(value) = ours.remove(*theirs).filter(|value| !value.is_null()) {
            ours.insert((*key).to_owned(), value);
        }
    }
    if let Some(enabled) = written.flag("enabled")?
        && written.0["disabled"] != true
    {
        ours.insert("disabled".to_owned(), (!enabled).into());
    }
    flatten_command(ours);
    if matches!(written.string("type")?, Some("local" | "remote")) {
        ours.remove("type");
    }
    for (theirs, key) in IN_SECONDS {
        if let Some(text) = written.scalar(theirs)? {
            let seconds: f64 =
                text.parse().map_err(|_| format!("`{theirs}` must be a number of seconds"))?;
            ours.insert((*key).to_owned(), json!(seconds * 1000.0));
        }
    }
    gather_oauth(ours);
    let named = written
        .table("env_http_headers")?
        .into_iter()
        .map(|(name, variable)| VariableHeader { name: name.to_owned(), prefix: "", variable });
    let bearer = written.string("bearer_token_env_var")?.map(|variable| VariableHeader {
        name: "Authorization".to_owned(),
        prefix: "Bearer ",
        variable: variable.to_owned(),
    });
    entry.variable_headers = named.chain(bearer).collect();
    entry.filter = filters::of_entry(written)?;
    Ok(())
}

/// Anything else is ours, so that a mistake in it fails the server and doesn't unconfine it.
fn is_vs_codes_sandbox(sandbox: &Value) -> bool {
    let is_theirs = |(key, rules): (&str, &Value)| match key {
        "filesystem" => rules.is_object(),
        "network" => rules.is_object() && pairs(rules).all(|(rule, _)| rule.ends_with("Domains")),
        _ => false,
    };
    pairs(sandbox).next().is_some() && pairs(sandbox).all(is_theirs)
}

/// opencode's command is one array, and older Zed's is a table.
fn flatten_command(ours: &mut Map<String, Value>) {
    let parts = match ours.get("command") {
        Some(Value::Array(words)) => json!({"command": words.first(), "args": words.get(1..)}),
        Some(Value::Object(table)) => {
            json!({"command": table.get("path"), "args": table.get("args"), "env": table.get("env")})
        }
        _ => return,
    };
    ours.extend(pairs(&parts).map(|(key, value)| (key.to_owned(), value.clone())));
}

fn gather_oauth(ours: &mut Map<String, Value>) {
    let beside = ours.remove("scopes");
    let oauth = ours.entry("oauth").or_insert_with(|| json!({}));
    if oauth["enabled"] == false {
        *oauth = false.into();
    } else if let Some(table) = oauth.as_object_mut()
        && let Some(scopes) = table.remove("scope").or(beside)
    {
        table.entry("scopes").or_insert(scopes);
    }
}

/// Running these without what their client adds would give them more, or other, than it does.
fn reason_to_skip(written: &Value) -> Option<&'static str> {
    let has = |key: &str| !written[key].is_null();
    if written["sandboxEnabled"] == true {
        Some("it is meant to run in VS Code's sandbox, whose rules Pegboard doesn't read")
    } else if has("headersHelper") {
        Some("its headers come from a `headersHelper` command, which Pegboard doesn't run")
    } else if has("http_headers_helper") {
        Some("its headers come from an `http_headers_helper` command, which Pegboard doesn't run")
    } else if has("authProviderType") && written["authProviderType"] != "dynamic_discovery" {
        Some("it signs in with Google credentials that only Gemini CLI can use")
    } else if written["auth"] == "chatgpt" {
        Some("it signs in with a ChatGPT session that only Codex can use")
    } else if (has("settings") || written["source"] == "extension")
        && !has("command")
        && !has("url")
    {
        Some("it is a Zed extension, which only Zed can start")
    } else {
        None
    }
}
