//! Fuzz targets for the parsers of config files.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a target reports a finding by panicking")]

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use pegboard_core::text::is_unprintable;
use pegboard_core::{Access, Policy};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::client::Client;
use crate::error::Source;
use crate::file::File;
use crate::layers::Layers;
pub use crate::moving::fuzz::{json_editor, toml_editor};
use crate::rules::{Rulebook, Rules, Standing};
use crate::variables::{Contents, Expander, Foreign, Piece, Scope, Syntax};
use crate::{ConfigError, claude_state, command_line, document, env_file};

const SECRET: &str = "value-of-the-token";

/// An input can name any file or variable, so this scope has only one of each.
fn scope(client: Client) -> Scope {
    let folder = std::env::temp_dir();
    Scope {
        lookup: |name| (name == "TOKEN").then(|| SECRET.to_owned()),
        pinned: Some(Contents::from([(folder.join("env"), Ok("A=1".to_owned()))])),
        ..Scope::new(client, &folder, &folder, &Arc::default())
    }
}

/// Each variable has a plain name, and is read the same once it is written out again.
pub fn env(text: &str) {
    for (name, value) in env_file::parse(text) {
        assert!(!name.is_empty() && !name.contains(['=', '#', ' ', '\n']));
        if !value.contains('\'') && name != "export" {
            assert_eq!(env_file::parse(&format!("{name}='{value}'\n")), [(name, value)]);
        }
    }
}

/// Quoting each word gives the same words, and a line with no quotes is split at its spaces.
pub fn command(text: &str) {
    let words = command_line::words(text);
    let quoted = words.iter().map(|word| format!("'{}' ", word.replace('\'', r#"'"'"'"#)));
    assert_eq!(command_line::words(&quoted.collect::<String>()), words);
    if !text.contains(['"', '\'']) {
        assert!(text.split_whitespace().eq(&words));
    }
}

/// In each syntax the pieces make up the text, and a value that is filled in is noted as a secret.
pub fn variables(text: &str) {
    use Client::*;
    for client in [Codex, Pegboard, VsCode, Unknown, Gemini, Opencode] {
        let pieces: Vec<_> = client.syntax().pieces(text).collect();
        assert_eq!(pieces.iter().map(|(written, _)| *written).collect::<String>(), text);
        let is_plain = pieces.iter().all(|(_, piece)| *piece == Piece::Text);
        assert!(is_plain || client.syntax() != Syntax::Literal);

        let scope = scope(client);
        let mut expander = Expander::new(&scope);
        match expander.expand(text, Foreign::Keep, |_| false) {
            Ok(filled) if is_plain => assert_eq!(filled, text),
            Ok(filled) if filled.contains(SECRET) && !text.contains("token") => {
                assert!(expander.used.iter().any(|(_, value)| value == SECRET));
            }
            _ => assert!(!is_plain),
        }
    }
}

/// A JSON file of one of the clients whose key it has.
pub fn json_file(text: &str) {
    use Client::*;
    let mut clients = vec![
        ClaudeCode,
        Cursor,
        VsCode,
        Gemini,
        Opencode,
        Zed,
        Windsurf,
        ClaudeDesktop,
        Copilot,
        Cline,
        Antigravity,
        Unknown,
    ];
    clients.retain(|client| text.contains(&format!("\"{}\"", client.root_key())));
    if !clients.is_empty() {
        load(clients[text.len() % clients.len()], ".json", text);
    }
}

/// Codex's file, or our own.
pub fn toml_file(text: &str) {
    let client = if text.contains("mcp_servers") { Client::Codex } else { Client::Pegboard };
    load(client, ".toml", text);
}

/// An error names a place in the file. Otherwise each server has a name of its own, and no
/// variable's value is in what may be logged.
fn load(client: Client, suffix: &str, text: &str) {
    let saved = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(saved.path(), text).unwrap();
    let file = match File::usual(saved.path(), scope(client)) {
        Ok(file) => file.unwrap(),
        Err(ConfigError::Invalid { line, message, .. }) => {
            assert!(line <= text.split('\n').count() && !message.contains(is_unprintable));
            return;
        }
        Err(_) => return assert!(text.contains('\0')),
    };
    let mut layers = Layers::default();
    layers.add(file, Standing::User);
    let config = layers.finish().unwrap();
    let mut names = HashSet::new();
    assert!(config.servers.iter().all(|spec| names.insert(spec.name())));
    let logged = format!("{:?} {:?}", config.servers, config.warnings);
    assert!(!logged.contains(SECRET) || text.contains(SECRET), "{logged}");
}

/// Leaving out Claude Code's history changes none of the servers and rules that are read.
pub fn claude_history(text: &str) {
    let Some(pruned) = claude_state::pruned(text, Path::new("/project")) else { return };
    let read = |text| document::parse(Source { path: Path::new(".claude.json"), text });
    let Ok(whole) = read(text) else { return };
    let pruned = read(&pruned).unwrap();
    for part in ["/mcpServers", "/permissions", "/projects/~1project/mcpServers"] {
        if let Some(kept) = pruned.value.pointer(part) {
            assert_eq!(Some(kept), whole.value.pointer(part));
        }
    }
    assert_eq!(pruned.value["mcpServers"], whole.value["mcpServers"]);
}

fn filter(client: Client, rules: impl IntoIterator<Item = Rules>, server: &str) -> Policy {
    let mut book = Rulebook::default();
    for rules in rules {
        book.add(client, Standing::User, rules);
    }
    book.filter(client, server)
}

/// The lines are a glob, a server and a tool. If the glob matches a client's flat name for the
/// tool, then that client's rule with the glob denies it.
pub fn tool_rule(text: &str) {
    let [glob, server, tool] = text.lines().collect::<Vec<_>>()[..] else { return };
    let is_plain = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if !is_plain(server) || !is_plain(tool) {
        return;
    }
    let claude = json!({ "permissions": { "deny": [glob] } });
    let opencode = json!({ "tools": { glob: false } });
    for (client, settings, flat_name) in [
        (Client::ClaudeCode, claude, format!("mcp__{server}__{tool}")),
        (Client::Opencode, opencode, format!("{server}_{tool}")),
    ] {
        let rules = Rules::read(&settings.into(), &scope(client));
        let access = filter(client, [rules], server).access(tool, true);
        assert!(access == Access::Deny || !WildMatch::new(glob).matches(&flat_name));
    }
}

/// A policy that Gemini would ignore allows nothing that its settings forbid.
pub fn gemini_policy(text: &str) {
    let Ok(policy) = serde_json::from_str::<Value>(text) else { return };
    let (rules, warning) = Rules::of_policy(&policy);
    let settings = json!({ "tools": { "core": [] } });
    let settings = Rules::read(&settings.into(), &scope(Client::Gemini));
    let access = filter(Client::Gemini, [settings, rules], "files").access("read", true);
    assert!(access != Access::Allow || warning.is_none());
}
