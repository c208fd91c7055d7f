//! Giving a host's entry the edits that were made to it while it was in `pegboard.toml`.

use serde_json::{Value, json};

use crate::Host;
use crate::members::pairs;
use crate::variables::{Piece, Syntax};

/// `written`, the host's own form of `moved`, with what differs in `edited`. A host may have no way
/// to say that, so the caller reads the result again.
pub(super) fn with_edits(host: Host, written: &Value, moved: &Value, edited: &Value) -> Value {
    let mut theirs = written.clone();
    let has_changed = |key: &str| moved[key] != edited[key];
    let converted = |key: &str| convert(host, &edited[key]);
    if written["command"].is_array() {
        if has_changed("command") || has_changed("args") {
            let mut words = vec![converted("command")];
            words.extend(converted("args").as_array().into_iter().flatten().cloned());
            theirs["command"] = json!(words);
        }
    } else {
        for key in ["command", "args"].into_iter().filter(|key| has_changed(key)) {
            theirs[key] = converted(key);
        }
    }
    let url = ["httpUrl", "serverUrl"].into_iter().find(|key| !written[key].is_null());
    for (key, their_key) in [("cwd", "cwd"), ("url", url.unwrap_or("url"))] {
        if has_changed(key) {
            theirs[their_key] = converted(key);
        }
    }
    if moved["url"].is_null() != edited["url"].is_null() {
        theirs["type"] = json!(type_of(host, written, edited));
    }
    let env = if host == Host::Opencode { "environment" } else { "env" };
    let headers = if host == Host::Codex { "http_headers" } else { "headers" };
    for (key, their_key) in [("env", env), ("headers", headers)] {
        for (name, _) in pairs(&moved[key]).chain(pairs(&edited[key])) {
            if moved[key][name] != edited[key][name] {
                if !theirs[their_key].is_object() {
                    theirs[their_key] = json!({});
                }
                theirs[their_key][name] = convert(host, &edited[key][name]);
            }
        }
    }
    if moved["disabled"] == true && edited["disabled"] != true {
        theirs["disabled"] = Value::Null;
        theirs["enabled"] = Value::Null;
    }
    theirs
}

/// Claude Code and VS Code take an entry with no `type` for a command.
fn type_of(host: Host, written: &Value, edited: &Value) -> Option<&'static str> {
    let is_remote = !edited["url"].is_null();
    if host == Host::Opencode {
        return Some(if is_remote { "remote" } else { "local" });
    }
    if is_remote && edited["type"] == "sse" {
        return Some("sse");
    }
    let needs_one = matches!(host, Host::ClaudeCode | Host::VsCode) || !written["type"].is_null();
    needs_one.then_some(if is_remote { "http" } else { "stdio" })
}

fn convert(host: Host, value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| convert(host, item)).collect(),
        Value::String(text) => {
            let pieces = Syntax::Braces.pieces(text);
            json!(
                pieces.map(|(written, piece)| in_syntax(host, written, piece)).collect::<String>()
            )
        }
        _ => value.clone(),
    }
}

fn in_syntax(host: Host, written: &str, piece: Piece<'_>) -> String {
    match (host.client().syntax(), piece) {
        (Syntax::Editor, Piece::Variable { name, default: None | Some("") }) => {
            format!("${{env:{name}}}")
        }
        (Syntax::Opencode, Piece::Variable { name, default: None | Some("") }) => {
            format!("{{env:{name}}}")
        }
        (Syntax::Shell, Piece::Variable { name, default: Some(bare) })
            if bare.strip_prefix('$') == Some(name) =>
        {
            bare.to_owned()
        }
        _ => written.to_owned(),
    }
}
