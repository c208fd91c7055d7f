//! Where a key means something else to one client than to the others.

use serde_json::{Value, json};

use crate::client::Client;
use crate::entry::Entry;
use crate::filters;
use crate::members::pairs;

/// No one means so few milliseconds.
const SHORTEST_MILLIS: f64 = 1000.0;
const OPENCODE_CALLBACK_PORT: &str = "19876";

/// Makes the entry say what `client` takes it to. Gives warnings for the person who wrote it.
pub(crate) fn apply(client: Client, entry: &mut Entry, document: &Value) -> Vec<String> {
    if !entry.value.is_object() {
        return Vec::new();
    }
    match client {
        Client::Zed | Client::Cline => timeout_in_seconds(entry),
        Client::Cursor => return cursor(entry),
        Client::Opencode => opencode(entry, &document["mcp"]["timeout"]),
        Client::Copilot if entry.value["tools"].is_array() => {
            match filters::only(entry.members(), "tools") {
                Ok(only) => entry.filter = only.and(std::mem::take(&mut entry.filter)),
                Err(mistake) => entry.mistake = Some(mistake),
            }
        }
        _ => {}
    }
    Vec::new()
}

/// The number that the file wrote as `timeout`, unless another key has taken its place.
fn written_timeout(entry: &Entry) -> Option<f64> {
    if !entry.value["tool_timeout_sec"].is_null() {
        return None;
    }
    entry.members().scalar("timeout").ok()??.trim().parse().ok()
}

fn timeout_in_seconds(entry: &mut Entry) {
    if let Some(seconds) = written_timeout(entry) {
        entry.value["timeout"] = json!(seconds * 1000.0);
    }
}

fn cursor(entry: &mut Entry) -> Vec<String> {
    entry.may_be_a_command_line = true;
    let mut warnings = Vec::new();
    // Cursor has no such key, so the entry was copied from some other client's file.
    if let Some(timeout) = written_timeout(entry)
        && (0.001..SHORTEST_MILLIS).contains(&timeout)
    {
        timeout_in_seconds(entry);
        let millis = timeout * 1000.0;
        warnings.push(format!(
            "its `timeout` is taken as {timeout} seconds. Write {millis} to say so."
        ));
    }
    for (name, value) in pairs(&entry.value["env"]) {
        if *value == format!("${{{name}}}") {
            warnings.push(format!(
                "its `env` sets {name} to the very text `${{{name}}}`. For the variable's value, write `${{env:{name}}}`."
            ));
        }
    }
    warnings
}

fn opencode(entry: &mut Entry, usual_timeouts: &Value) {
    // Version 2 has a table of timeouts.
    let own = if entry.value["timeout"].is_object() {
        entry.value["timeout"].take()
    } else {
        Value::Null
    };
    for timeouts in [&own, usual_timeouts] {
        for (theirs, ours) in
            [("startup", "start_timeout"), ("execution", "timeout"), ("request", "timeout")]
        {
            if entry.value[ours].is_null() && !timeouts[theirs].is_null() {
                entry.value[ours] = timeouts[theirs].clone();
            }
        }
    }

    // A client that was registered for opencode is accepted only with opencode's address.
    let Some(Value::Object(oauth)) = entry.value.get_mut("oauth") else { return };
    let member = |keys: [&str; 2]| keys.into_iter().find_map(|key| oauth.get(key)?.as_str());
    let port = member(["callbackPort", "callback_port"]);
    let is_registered = port.is_some() || member(["clientId", "client_id"]).is_some();
    if is_registered && member(["redirectUri", "redirect_uri"]).is_none() {
        let port = port.unwrap_or(OPENCODE_CALLBACK_PORT);
        let address = format!("http://127.0.0.1:{port}/mcp/oauth/callback");
        oauth.insert("redirect_uri".to_owned(), address.into());
    }
}
