//! Plugins, extensions, the clients that rank last, and the variables that clients add.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use serde_json::{Value, json};

use crate::clients::{DEMO, PEGBOARD, demo_with, in_project};
use crate::{Ran, Scratch};

/// An entry that writes `words`, as a shell fills them in, to `~/seen`, and then is the demo server.
fn reporting(scratch: &Scratch, words: &str, env: Value) -> Value {
    let script = format!("echo \"{words}\" > ~/seen\nexec {PEGBOARD} {}", DEMO.join(" "));
    scratch.write("report.sh", script);
    json!({"command": "sh", "args": [scratch.path("report.sh")], "env": env})
}

fn seen(scratch: &Scratch, variables: &[(&str, &str)]) -> String {
    Ran::of(in_project(scratch, "call s/demo_add a=1 b=2").envs(variables.iter().copied()))
        .exits(0);
    scratch.read("seen").trim().replace(&scratch.path("").display().to_string(), "~/")
}

#[test]
fn claude_codes_variables_are_set_and_a_projects_need_trust() {
    let scratch = Scratch::new();
    let entry =
        reporting(&scratch, "$FILLED $SHADE $CLAUDE_PROJECT_DIR", json!({"FILLED": "${SHADE}"}));
    scratch.write(".claude.json", json!({"mcpServers": {"s": entry}}).to_string());
    scratch.write(".claude/settings.json", r#"{"env": {"SHADE": "teal"}}"#);
    scratch.write("app/.claude/settings.json", r#"{"env": {"SHADE": "plum"}}"#);
    assert_eq!(seen(&scratch, &[("SHADE", "shell")]), "teal teal ~/app");
    let review = Ran::of(&mut in_project(&scratch, "trust --yes")).exits(0).never_shows("plum");
    assert!(review.stdout.contains("SHADE"));
    assert_eq!(seen(&scratch, &[("SHADE", "shell")]), "plum plum ~/app");
}

#[test]
fn geminis_variables_yield_to_the_shells_and_its_secrets_go_only_where_named() {
    let scratch = Scratch::new();
    let entry =
        reporting(&scratch, "$FILLED $SHADE $TONE [$A_TOKEN]", json!({"FILLED": "$A_TOKEN"}));
    scratch.write(".gemini/settings.json", json!({"mcpServers": {"s": entry}}).to_string());
    scratch.write(".gemini/.env", "A_TOKEN=t\nSHADE=teal\nTONE=dark");
    scratch.write("app/.gemini/.env", "SHADE=plum");
    for (line, expected) in
        [("servers", "teal"), ("trust --yes", "plum"), ("trust --revoke", "teal")]
    {
        Ran::of(&mut in_project(&scratch, line)).exits(0);
        assert_eq!(seen(&scratch, &[("TONE", "shell")]), format!("t {expected} shell []"));
    }
}

#[test]
fn plugins_give_their_servers_and_name_what_is_skipped() {
    let scratch = Scratch::new();
    let entry = reporting(&scratch, "$FILLED", json!({"FILLED": "${CLAUDE_PLUGIN_ROOT}"}));
    scratch.write("kit/.mcp.json", json!({"s": entry}).to_string());
    let asking = json!({"asks": {"command": "${user_config.program}"}});
    scratch.write(
        "kit/.claude-plugin/plugin.json",
        json!({"mcpServers": [asking, "./packed.mcpb"]}).to_string(),
    );
    scratch.write("idle/.mcp.json", r#"{"mcpServers": {"idle": {"command": "idle"}}}"#);
    let at = |name| json!([{"scope": "user", "installPath": scratch.path(name)}]);
    let installed =
        json!({"version": 2, "plugins": {"kit@shop": at("kit"), "idle@shop": at("idle")}});
    scratch.write(".claude/plugins/installed_plugins.json", installed.to_string());
    let deny = ["mcp__plugin_kit_s__demo_factorize"];
    let settings = json!({"enabledPlugins": {"kit@shop": true, "idle@shop": false}, "permissions": {"deny": deny}});
    scratch.write(".claude/settings.json", settings.to_string());
    scratch.write("app/.claude/settings.json", r#"{"enabledPlugins": {"idle@shop": true}}"#);

    let ran = Ran::of(&mut in_project(&scratch, "servers --json"))
        .says("packed.mcpb")
        .says("plugin's options");
    assert_eq!(ran.column("name"), ["s", "asks"]);
    assert_eq!(seen(&scratch, &[]), "~/kit");
    scratch.run("call s/demo_factorize number=6").exits(5);
}

#[test]
fn an_extension_gives_its_servers_where_it_is_on() {
    let scratch = Scratch::new();
    let entry = reporting(&scratch, "$FILLED $SHADE", json!({"FILLED": "${extensionPath}${/}a"}));
    let manifest = json!({"name": "kit", "mcpServers": {"s": entry}, "settings": [{"envVar": "SHADE"}], "excludeTools": ["demo_factorize"]});
    scratch.write(".gemini/extensions/kit/gemini-extension.json", manifest.to_string());
    scratch.write(".gemini/extensions/kit/.env", "SHADE=teal");
    let overrides = [
        format!("!{}*", scratch.path("").display()),
        format!("{}/*", scratch.path("app").display()),
    ];
    scratch.write(
        ".gemini/extensions/extension-enablement.json",
        json!({"kit": {"overrides": overrides}}).to_string(),
    );
    assert_eq!(seen(&scratch, &[]), "~/.gemini/extensions/kit/a teal");
    Ran::of(&mut in_project(&scratch, "call s/demo_factorize number=6")).exits(5);
    scratch.run("servers").says("no servers are set up");
}

#[test]
fn each_source_that_ranks_last_takes_no_name_from_another() {
    let other = |more: Value| json!({"mcpServers": {"s": demo_with(more)}});
    let env = json!({"env": {"A": "1"}});
    let command: Vec<_> = [PEGBOARD].into_iter().chain(DEMO).collect();
    let opencode = json!({"type": "local", "command": command, "environment": {"A": "1"}});
    for (file, contents, name) in [
        (
            ".copilot/mcp-config.json",
            other(json!({"type": "local", "tools": ["*"], "env": {"A": "1"}})),
            "s-copilot",
        ),
        (
            ".cline/data/settings/cline_mcp_settings.json",
            json!({"mcpServers": {"s": {"transport": demo_with(env.clone())}}}),
            "s-cline",
        ),
        (".gemini/config/mcp_config.json", other(env.clone()), "s-antigravity"),
        (
            ".config/opencode/opencode.json",
            json!({"mcp": {"servers": {"s": opencode}}}),
            "s-opencode",
        ),
        ("app/.opencode/opencode.json", json!({"mcp": {"s": opencode}}), "s-opencode"),
    ] {
        let scratch = Scratch::new();
        scratch.write(
            ".config/zed/settings.json",
            json!({"context_servers": {"s": demo_with(json!({}))}}).to_string(),
        );
        scratch.write(file, contents.to_string());
        let run = |line| Ran::of(&mut in_project(&scratch, line)).exits(0);
        run("trust --yes");
        let ran = run("servers --json");
        assert_eq!(ran.column("name"), ["s", name]);
        assert_eq!(ran.column("status"), ["ready"; 2]);
        run("call demo_add a=1 b=2");
    }
}

#[test]
fn a_source_that_ranks_last_renames_no_tool_and_changes_no_mode() {
    let scratch = Scratch::new();
    scratch.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"a_b": demo_with(json!({}))}}).to_string(),
    );
    let listed = || {
        scratch.run("tools").exits(0);
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}}});
        scratch.write("request", format!("{request}\n"));
        Ran::of(scratch.command("serve").stdin(fs::File::open(scratch.path("request")).unwrap()))
            .stdout
    };
    assert!(listed().contains("\"a_b_demo_add\""));
    let names = (0..12).map(|number| format!("s{number}")).chain(["a.b".to_owned()]);
    let many: Value =
        names.map(|name| (name.clone(), demo_with(json!({"env": {"A": name}})))).collect();
    scratch.write(".copilot/mcp-config.json", json!({"mcpServers": many}).to_string());
    let listed = listed();
    assert!(listed.contains("\"a_b_demo_add\"") && listed.contains("\"s11_demo_add\""), "{listed}");
}

#[test]
fn cursors_command_is_split_unless_a_program_has_that_name() {
    let scratch = Scratch::new();
    scratch.write("my server", format!("#!/bin/sh\nexec {PEGBOARD} {}", DEMO.join(" ")));
    fs::set_permissions(scratch.path("my server"), fs::Permissions::from_mode(0o755)).unwrap();
    let servers = json!({
        "line": {"command": format!("\"{PEGBOARD}\" {}", DEMO.join(" ")), "env": {"KEY": "${KEY}"}},
        "whole": {"command": "${userHome}/my server"},
    });
    scratch.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    assert_eq!(
        scratch.run("servers --json").says("write `${env:KEY}`").column("status"),
        ["ready"; 2]
    );
}

#[test]
fn add_keeps_a_dangling_link_the_line_endings_and_the_owner() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("home")).unwrap();
    symlink("../dotfiles/pegboard.toml", scratch.path("home/pegboard.toml")).unwrap();
    scratch.run("add first -- true").exits(0);
    assert!(scratch.path("home/pegboard.toml").is_symlink());
    assert!(scratch.read("dotfiles/pegboard.toml").contains("first"));

    let before = "\u{feff}# mine\r\n[servers.a]\r\ncommand = 'a'\nargs = ['''x\ny''']\r\n";
    scratch.write("dotfiles/pegboard.toml", before);
    // Only root can give a file away.
    chown(scratch.path("dotfiles/pegboard.toml"), Some(4321), Some(4321)).ok();
    let owner = || scratch.path("dotfiles/pegboard.toml").metadata().unwrap().uid();
    let owner_before = owner();
    scratch.run("add second -- echo one\ntwo\r\n").exits(0);
    let added = "\r\n[servers.second]\r\ncommand = \"echo\"\r\nargs = [\"one\\ntwo\\r\\n\"]\r\n";
    assert_eq!(scratch.read("dotfiles/pegboard.toml"), format!("{before}{added}"));
    assert_eq!(owner(), owner_before);
}
