//! Which entries move, and what they become.

use serde_json::{Value, json};

use super::{CLAUDE, CODEX, CURSOR, GEMINI, OPENCODE, OWN};
use crate::Scratch;
use crate::scripted::with_server;

fn notes_of_kind<'a>(outcome: &'a Value, kind: &'a str) -> Vec<&'a Value> {
    let notes = outcome["notes"].as_array().unwrap().iter();
    notes.filter(|note| note["kind"] == kind).map(|note| &note["server"]).collect()
}

#[test]
fn an_entry_that_would_mean_something_else_stays_and_is_named() {
    for (host, file, entry, reason) in [
        ("claude-code", CLAUDE, json!({"url": "http://a", "headersHelper": "h"}), "headersHelper"),
        ("claude-code", CLAUDE, json!({"command": "a", "new\x1b": 1}), "no key like its `new"),
        ("claude-code", CLAUDE, json!({"command": "a", "args": "b"}), "has a mistake"),
        ("claude-code", CLAUDE, json!(7), "has a mistake"),
        ("cursor", CURSOR, json!({"command": "${workspaceFolder}/a"}), "${workspaceFolder}"),
        ("cursor", CURSOR, json!({"command": "a", "args": ["${B}"]}), "differently"),
        ("gemini", GEMINI, json!({"command": "a", "cwd": "b"}), "relative"),
        (
            "gemini",
            GEMINI,
            json!({"url": "http://a", "oauth": {"tokenUrl": "b"}}),
            "oauth.tokenUrl",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write_servers(file, json!({"odd": entry, "plain": {"command": "p"}}));
        let ran = scratch.run(&format!("install {host} --move --json")).exits(0).says(reason);
        let outcome = ran.never_shows("\x1b").json();
        assert_eq!(outcome["servers"], json!(["plain"]));
        assert_eq!(notes_of_kind(&outcome, "stays"), ["odd"]);
        assert_eq!(scratch.servers_in(file)["odd"], entry);
    }
    for (keys, reason) in [
        ("command = 'a'\ndefault_tools_approval_mode = 'writes'", "need approval"),
        ("command = 'a'\nargs = ['${B}']", "differently"),
        ("url = 'http://a'\nenv_http_headers = { X = 'B' }", "its header X"),
    ] {
        let scratch = Scratch::new();
        scratch.write(CODEX, format!("[mcp_servers.odd]\n{keys}\n"));
        scratch.run("install codex --move").exits(0).says(reason);
        assert!(scratch.read(CODEX).contains(keys) && !scratch.path(OWN).exists());
    }
}

#[test]
fn what_a_host_forbade_is_still_forbidden() {
    for (key, value, code) in [
        ("excludeTools", json!(["work"]), 5),
        ("includeTools", json!(["rest"]), 5),
        ("includeTools", json!([]), 5),
        ("trust", json!(false), 4),
        ("disabled", json!(true), 2),
        ("includeTools", json!(["work"]), 0),
    ] {
        let scratch = with_server(r#"reply '{"content":[]}'"#);
        let mut servers = scratch.servers_in("mcp.json");
        servers["s"][key] = value;
        scratch.write_servers(GEMINI, servers);
        let own = "[policy]\ndeny = [\n  'a/b', # Mine.\n]\n";
        scratch.write(OWN, own);
        scratch.run("call s/work").exits(code);
        scratch.run("install gemini --move").exits(0).says("moved to pegboard.toml: s");
        scratch.run("call s/work").exits(code);
        scratch.write(OWN, format!("# Later.\n{}", scratch.read(OWN)));
        scratch.run("uninstall gemini").exits(0);
        assert_eq!(scratch.read(OWN), format!("# Later.\n{own}"));
    }
}

#[test]
fn rules_that_name_a_moved_server_still_hold() {
    for (file, rule) in [
        (".claude/settings.json", r#"{"permissions": {"deny": ["mcp__s__work"]}}"#),
        (OWN, "policy.deny = ['s-claude-code/work']"),
    ] {
        let scratch = with_server(r#"reply '{"content":[]}'"#);
        scratch.write(CLAUDE, scratch.read("mcp.json"));
        scratch.write(file, rule);
        scratch.run("install claude-code --move").exits(0).says("moved to pegboard.toml: s");
        scratch.run("call s/work").exits(5);
    }
}

#[test]
fn claude_desktops_server_still_runs_in_the_home_folder() {
    let scratch = with_server("");
    let servers = json!({"s": {"command": "sh", "args": ["server.sh"]}});
    scratch.write_servers(".config/Claude/claude_desktop_config.json", servers);
    scratch.run("install claude-desktop --move").exits(0).says("moved to pegboard.toml: s");
    scratch.write("project/server.sh", "exit 1");
    crate::Ran::of(scratch.command("tools s").current_dir(scratch.path("project"))).exits(0);
}

#[test]
fn an_overlay_is_merged_and_another_server_of_that_name_is_never_overwritten() {
    let scratch = Scratch::new();
    let own =
        "[servers.a] # Mine.\ntimeout = 5\ntools = ['x', 'y']\n\n[servers.b]\ncommand = 'mine'\n";
    scratch.write(OWN, own);
    let a = json!({"command": "a", "timeout": 9000, "includeTools": ["y", "z"]});
    scratch.write_servers(GEMINI, json!({"a": a, "b": {"command": "b"}, "B": {"command": "mine"}}));
    let outcome = scratch.run("install gemini --move --json").exits(0).json();
    assert_eq!(notes_of_kind(&outcome, "stays"), ["B", "b"]);
    assert_eq!(
        scratch.read(OWN),
        own.replace("'x', 'y']", "'y']\ncommand = \"a\"\nfrom = [\"gemini\"]")
    );
    scratch.run("uninstall gemini").exits(0);
    assert_eq!(scratch.read(OWN), own);
}

#[test]
fn the_same_server_from_two_hosts_is_one_entry_until_both_have_left() {
    for order in [["claude-code", "codex"], ["codex", "claude-code"]] {
        let scratch = Scratch::new();
        let headers = json!({"authorization": "Bearer ${T}"});
        scratch.write_servers(
            CLAUDE,
            json!({"d": {"type": "http", "url": "http://a", "headers": headers}}),
        );
        scratch.write(CODEX, "[mcp_servers.d]\nurl = 'http://a'\nbearer_token_env_var = 'T'\ntool_timeout_sec = 4.5\ndisabled_tools = ['x']\n");
        let before = [CLAUDE, CODEX].map(|file| scratch.read(file));
        scratch.run("install claude-code --move").exits(0);
        scratch.run("install codex --move").exits(0);
        let own = scratch.read(OWN);
        assert!(
            own.contains(r#"from = ["claude-code", "codex"]"#) && own.contains("timeout = 4500")
        );

        scratch.run(&format!("uninstall {}", order[0])).exits(0);
        assert!(scratch.read(OWN).contains(&format!(r#"from = ["{}"]"#, order[1])));
        scratch.run(&format!("uninstall {}", order[1])).exits(0);
        assert_eq!([CLAUDE, CODEX].map(|file| scratch.read(file)), before);
        assert_eq!(scratch.read(OWN), "");
    }
}

#[test]
fn one_hosts_switch_does_not_take_a_server_from_another() {
    for order in [["gemini", "cursor"], ["cursor", "gemini"]] {
        let scratch = Scratch::new();
        let text = r#"{"mcp": {"excluded": ["a"]}, "mcpServers": {"a": {"command": "a"}}}"#;
        scratch.write(GEMINI, text);
        scratch.write_servers(CURSOR, json!({"a": {"command": "a"}}));
        scratch.run(&format!("install {} --move", order[0])).exits(0);
        scratch.run(&format!("install {} --move", order[1])).exits(0).says("a stays with");
    }
}

#[test]
fn an_entry_that_a_project_of_codex_builds_on_stays() {
    let scratch = Scratch::new();
    let project = format!("[projects.{:?}]\ntrust_level = 'trusted'\n", scratch.path("p"));
    scratch.write(CODEX, format!("{project}[mcp_servers.a]\ncommand = 'a'\n"));
    scratch.write("p/.codex/config.toml", "[mcp_servers.a]\ntool_timeout_sec = 5\n");
    scratch.run("install codex --move").exits(0).says("p/.codex/config.toml builds on it");
}

#[test]
fn an_edit_that_the_host_has_no_words_for_stays_in_pegboard_toml() {
    let scratch = Scratch::new();
    let codex = "[mcp_servers.a]\ncommand = 'a'\n";
    scratch.write(CODEX, format!("{codex}[mcp_servers.b]\ncommand = 'b'\n"));
    scratch.run("install codex --move").exits(0);
    scratch.replace(OWN, "\"a\"", "\"${A}\"");
    scratch.run("remove b").exits(0);
    scratch
        .run("uninstall codex")
        .exits(0)
        .says("a stays in pegboard.toml")
        .says("b is not put back");
    assert_eq!(scratch.read(CODEX).trim(), codex.trim());
    assert!(scratch.read(OWN).contains("${A}"));
}

#[test]
fn what_does_not_carry_over_is_named_and_a_projects_servers_stay() {
    let scratch = Scratch::new();
    let project = json!({"mcpServers": {"p": {"command": "p"}}});
    let user = json!({
        "mcpServers": {"d": {"type": "http", "url": "http://a"}},
        "projects": {scratch.path("p").to_str().unwrap(): project},
    });
    scratch.write(CLAUDE, user.to_string());
    scratch.write("p/.mcp.json", project.to_string());
    scratch.write(
        ".claude/settings.json",
        r#"{"hooks": {"PreToolUse": [{"matcher": "mcp__d__.*"}]}}"#,
    );
    let mut command = scratch.command("install claude-code --move --json");
    let outcome = crate::Ran::of(command.current_dir(scratch.path("p"))).exits(0).json();
    let kinds: Vec<_> = outcome["notes"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    assert_eq!(kinds, ["prompts", "hooks", "sign-in"]);
    assert_eq!(outcome["servers"], json!(["d"]));
    assert!(scratch.read(CLAUDE).contains(&project.to_string()));
    assert_eq!(scratch.read("p/.mcp.json"), project.to_string());
}

#[test]
fn nothing_moves_to_a_gateway_that_the_host_would_not_start() {
    let scratch = Scratch::new();
    scratch.write(GEMINI, r#"{"mcp": {"allowed": ["a"]}, "mcpServers": {"a": {"command": "a"}}}"#);
    scratch.write_servers(CLAUDE, json!({"b": {"command": "b"}}));
    scratch.write(".claude/settings.json", r#"{"allowedMcpServers": [{"serverName": "b"}]}"#);
    for host in ["gemini", "claude-code"] {
        scratch.run(&format!("install {host} --move")).exits(0).says("from starting");
    }
    assert!(!scratch.path(OWN).exists());
}

#[test]
fn opencode_2_keeps_its_layout() {
    let scratch = Scratch::new();
    let text = r#"{"mcp": {"servers": {"a": {"type": "local", "command": ["a"], "timeout": {"startup": 5000}}}}}"#;
    scratch.write(OPENCODE, text);
    scratch.run("install opencode --move").exits(0).says("moved to pegboard.toml: a");
    let after: Value = serde_json::from_str(&scratch.read(OPENCODE)).unwrap();
    assert_eq!(after["mcp"]["servers"]["pegboard"]["timeout"]["execution"], 3_600_000);
    assert!(scratch.read(OWN).contains("start_timeout = 5000"));
    scratch.run("install opencode").exits(0).says("nothing to change");
    scratch.run("uninstall opencode").exits(0);
    assert_eq!(scratch.read(OPENCODE), text);
}
