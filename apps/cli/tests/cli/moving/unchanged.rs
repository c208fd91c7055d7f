//! A move changes no server's label, target, switch or filter.

use serde_json::{Value, json};

use super::{CLAUDE, CODEX, CURSOR, GEMINI, OPENCODE, OWN};
use crate::clients::{demo_with, in_project};
use crate::{Ran, Scratch};

fn with_files(files: &[(&str, Value)]) -> Scratch {
    let scratch = Scratch::new();
    for (file, contents) in files {
        scratch.write(file, contents.as_str().map_or(contents.to_string(), str::to_owned));
    }
    scratch
}

fn db(entry: Value) -> Value {
    json!({"mcpServers": {"db": entry}})
}

#[track_caller]
fn moves(scratch: &Scratch, host: &str) {
    scratch.run(&format!("install {host} --move")).exits(0).says("moved to pegboard.toml");
}

#[track_caller]
fn stays(scratch: &Scratch, host: &str, reason: &str) {
    let ran = scratch.run(&format!("install {host} --move --json")).exits(0).says(reason);
    assert_eq!(ran.json()["servers"], json!([]));
}

#[test]
fn one_server_under_two_names_keeps_its_label_and_every_filter() {
    for order in [["claude-code", "cursor"], ["cursor", "claude-code"]] {
        let scratch = with_files(&[
            (CLAUDE, db(demo_with(json!({})))),
            (".claude/settings.json", json!({"permissions": {"deny": ["mcp__db__demo_add"]}})),
            (CURSOR, json!({"mcpServers": {"database": demo_with(json!({}))}})),
        ]);
        for host in order {
            moves(&scratch, host);
            assert_eq!(scratch.run("servers --json").column("name"), ["db"]);
            scratch.run("call db/demo_add a=1 b=2").exits(5);
        }
    }
}

#[test]
fn a_label_never_goes_to_another_server() {
    let codex = (CODEX, json!("[mcp_servers.db]\ncommand = 'prod'\n"));
    let dev = db(demo_with(json!({})));
    let scratch = with_files(&[(CLAUDE, dev.clone()), codex.clone()]);
    stays(&scratch, "codex", "has that name too");
    scratch.run("call db/demo_add a=1 b=2").exits(0);

    let own = (OWN, json!("[servers.db]\ncommand = 'prod'\n"));
    stays(&with_files(&[(CLAUDE, dev.clone()), codex.clone(), own]), "codex", "has that name too");

    let scratch = with_files(&[("app/.mcp.json", dev), codex]);
    Ran::of(&mut in_project(&scratch, "trust --yes")).exits(0);
    moves(&scratch, "codex");
    Ran::of(&mut in_project(&scratch, "call db/demo_add a=1 b=2")).exits(0);
}

#[test]
fn a_trusted_projects_entry_replaces_a_moved_one_for_its_own_host() {
    for (hosts, labels) in
        [(&["claude-code"][..], &["db"][..]), (&["claude-code", "cursor"], &["db", "db-cursor"])]
    {
        let scratch = with_files(&[("app/.mcp.json", db(demo_with(json!({}))))]);
        for (host, file) in hosts.iter().zip([CLAUDE, CURSOR]) {
            scratch.write_servers(file, json!({"db": {"command": "prod"}}));
            moves(&scratch, host);
        }
        let run = |line| Ran::of(&mut in_project(&scratch, line));
        assert!(run("trust --yes").exits(0).stdout.contains("replaces your own server"));
        run("call db/demo_add a=1 b=2").exits(0);
        assert_eq!(run("servers --json").column("name"), labels);
    }
}

#[test]
fn a_broken_file_makes_its_clients_other_servers_ask() {
    let demo = demo_with(json!({}));
    let extension = json!({"name": "e", "mcpServers": {"db": demo}});
    for (broken, file, contents) in [
        (GEMINI, ".gemini/extensions/e/gemini-extension.json", extension),
        (".config/opencode/opencode.json", OPENCODE, json!({"mcp": {"db": demo}})),
        (CLAUDE, "app/.mcp.json", db(demo.clone())),
    ] {
        let scratch = with_files(&[(file, contents)]);
        let run = |line| Ran::of(&mut in_project(&scratch, line));
        run("trust --yes");
        run("call db/demo_add a=1 b=2").exits(0);
        scratch.write(broken, "{ broken");
        run("call db/demo_add a=1 b=2").exits(4).says("other servers need approval");
    }
}

#[test]
fn a_server_that_an_agent_or_a_profile_has_a_rule_for_stays() {
    for agent in [
        json!({"permission": {"db_write": "deny"}}),
        json!({"permission": {"*_write": "ask"}}),
        json!({"tools": {"db*": true}}),
    ] {
        let text =
            json!({"mcp": {"db": {"type": "local", "command": ["a"]}}, "agent": {"build": agent}});
        stays(&with_files(&[(OPENCODE, text)]), "opencode", "`agent` has a rule");
    }
    for agent in [
        json!({"tool_permissions": {"tools": {"mcp:db:write": {"default": "deny"}}}}),
        json!({"profiles": {"p": {"context_servers": {"db": {"tools": {"write": false}}}}}}),
    ] {
        let text = json!({"context_servers": {"db": {"command": "a"}}, "agent": agent});
        stays(&with_files(&[(".config/zed/settings.json", text)]), "zed", "has a rule");
    }
}

#[test]
fn equal_text_with_other_variables_is_not_joined() {
    let entry = db(json!({"command": "a", "env": {"V": "${DB}"}}));
    let scratch = with_files(&[
        (CLAUDE, entry.clone()),
        (".claude/settings.json", json!({"env": {"DB": "prod"}})),
        (GEMINI, entry),
        (".gemini/.env", json!("DB=dev")),
    ]);
    stays(&scratch, "gemini", "has that name too");
    moves(&scratch, "claude-code");
    stays(&scratch, "gemini", "other values");
}

#[test]
fn no_host_loses_a_server_to_a_switch() {
    let mut claude = db(json!({"command": "a"}));
    let overlay = (OWN, json!("servers.db.disabled = true"));
    stays(&with_files(&[(CLAUDE, claude.clone()), overlay]), "claude-code", "turns it off");

    let off = json!({"mcp": {"db": {"type": "local", "command": ["a"], "enabled": false}}});
    stays(&with_files(&[(OPENCODE, off)]), "opencode", "turn it on");

    claude["projects"] = json!({"/elsewhere": {"disabledMcpServers": ["db"]}});
    for [first, second] in [["codex", "claude-code"], ["claude-code", "codex"]] {
        let codex = (CODEX, json!("[mcp_servers.db]\ncommand = 'a'\n"));
        let scratch = with_files(&[(CLAUDE, claude.clone()), codex]);
        moves(&scratch, first);
        stays(&scratch, second, "rules turn off");
    }
}
