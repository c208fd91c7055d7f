//! Other clients' files, at the places where they keep them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::{Ran, Scratch};

pub(crate) const PEGBOARD: &str = env!("CARGO_BIN_EXE_pegboard");
pub(crate) const DEMO: [&str; 4] = ["--demo", "serve", "--mode", "direct"];

/// Refuses every request, and tells each one's `Authorization` header.
pub(crate) fn listener() -> (String, Receiver<Option<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, told)) = (listener.local_addr().unwrap().to_string(), channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let header = head.iter().find_map(|line| line.strip_prefix("authorization: "));
            tell.send(header.map(str::to_owned)).ok();
            stream
                .write_all(b"HTTP/1.1 500 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
                .ok();
        }
    });
    (address, told)
}

pub(crate) fn in_project(scratch: &Scratch, line: &str) -> std::process::Command {
    fs::create_dir_all(scratch.path("app/src")).unwrap();
    fs::create_dir_all(scratch.path("app/.git")).unwrap();
    let mut command = scratch.command(line);
    command.current_dir(scratch.path("app/src"));
    command
}

pub(crate) fn demo_with(more: Value) -> Value {
    let mut entry = json!({"command": PEGBOARD, "args": DEMO});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

#[test]
fn each_dialect_sends_its_bearer_header_or_names_the_unset_variable() {
    let standard = |key: &str, url_key: &str, token: &str| {
        json!({key: {"docs": {url_key: "URL", "headers": {"Authorization": format!("Bearer {token}")}}}}).to_string()
    };
    for (place, text) in [
        (".claude.json", standard("mcpServers", "url", "${TOKEN}")),
        ("app/.mcp.json", standard("mcpServers", "url", "${TOKEN}")),
        (".cursor/mcp.json", standard("mcpServers", "url", "${env:TOKEN}")),
        (".config/Code/User/mcp.json", standard("servers", "url", "${env:TOKEN}")),
        (
            ".codex/config.toml",
            "[mcp_servers.docs]\nurl = 'URL'\nbearer_token_env_var = 'TOKEN'".to_owned(),
        ),
        (".gemini/settings.json", standard("mcpServers", "httpUrl", "$TOKEN")),
        (".codeium/windsurf/mcp_config.json", standard("mcpServers", "serverUrl", "${env:TOKEN}")),
        ("app/opencode.json", standard("mcp", "url", "{env:TOKEN}")),
    ] {
        let (scratch, (address, heard)) = (Scratch::new(), listener());
        scratch.write(place, text.replace("URL", &format!("http://{address}/mcp")));
        Ran::of(&mut in_project(&scratch, "trust --yes")).exits(0);
        for line in
            ["servers".to_owned(), format!("servers --config {}", scratch.path(place).display())]
        {
            Ran::of(&mut in_project(&scratch, &line)).exits(2).says("TOKEN is not set");
            assert_eq!(heard.try_iter().count(), 0, "{place}");
            Ran::of(in_project(&scratch, &line).env("TOKEN", "s3cr$t-1")).never_shows("s3cr$t-1");
            assert_eq!(
                heard.try_iter().last().flatten().as_deref(),
                Some("Bearer s3cr$t-1"),
                "{place}"
            );
        }
    }
}

#[test]
fn a_file_without_variables_sends_no_placeholder() {
    let scratch = Scratch::new();
    scratch.write(".config/zed/settings.json", r#"{"context_servers": {"docs": {"url": "http://127.0.0.1:1/", "headers": {"Authorization": "Bearer ${TOKEN}"}}}}"#);
    scratch.run("servers").exits(2).says("TOKEN is written in a way");
}

#[test]
fn one_server_in_two_clients_is_one_under_both_filters() {
    let scratch = Scratch::new();
    scratch.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"sums": demo_with(json!({}))}}).to_string(),
    );
    scratch.write(
        ".gemini/settings.json",
        json!({"mcpServers": {"maths": demo_with(json!({"excludeTools": ["demo_add"]}))}})
            .to_string(),
    );
    scratch.write("home/pegboard.toml", "policy.deny = ['maths/*factorize']");
    let ran = scratch.run("servers --json").exits(0);
    assert_eq!(ran.column("name"), ["sums"]);
    assert!(ran.stdout.contains(".cursor/mcp.json, ") && ran.stdout.contains(".gemini"));
    scratch.run("call sums/demo_add a=1 b=2").exits(5);
    scratch.run("call sums/demo_factorize number=6").exits(5);
    scratch.run("describe sums/demo_sort_lines").exits(0);
}

#[test]
fn two_servers_with_one_name_both_stay_and_the_skipped_say_why() {
    let scratch = Scratch::new();
    let cursor = json!({"s": demo_with(json!({})), "off": demo_with(json!({"env": {"A": "2"}})), "me": {"command": PEGBOARD, "args": ["serve"]}});
    scratch.write(".cursor/mcp.json", json!({"mcpServers": cursor}).to_string());
    let vscode = json!({"s": demo_with(json!({"env": {"A": "1"}})), "boxed": {"command": "x", "sandboxEnabled": true}});
    scratch.write(".config/Code/User/mcp.json", json!({"servers": vscode}).to_string());
    scratch.write(".gemini/settings.json", "{\n  \"mcpServers\": ]");
    scratch.write("home/pegboard.toml", "servers.off.disabled = true");
    let ran = scratch
        .run("servers --json")
        .exits(0)
        .says("settings.json:2:17")
        .says("own gateway")
        .says("sandbox");
    assert_eq!(ran.column("name"), ["me", "off", "s", "boxed", "s-vscode"]);
    assert_eq!(ran.column("status"), ["disabled", "disabled", "ready", "disabled", "ready"]);
    scratch.run("call s-vscode/demo_add a=1 b=2").exits(0);
}

#[test]
fn claude_codes_local_scope_beats_its_project_which_beats_its_user() {
    let scratch = Scratch::new();
    let servers = |names: &[&str], variable: &str| -> Value {
        names
            .iter()
            .map(|name| ((*name).to_owned(), json!({"command": format!("${{{variable}}}")})))
            .collect()
    };
    let app = scratch.path("app").display().to_string();
    let projects = json!({app: {"mcpServers": servers(&["a"], "LOCAL"), "disabledMcpjsonServers": ["d"]}, "/elsewhere": {"mcpServers": servers(&["e"], "NO")}});
    scratch.write(
        ".claude.json",
        json!({"mcpServers": servers(&["a", "b", "c"], "MINE"), "projects": projects}).to_string(),
    );
    scratch.write(
        "app/.mcp.json",
        json!({"mcpServers": servers(&["a", "b", "d"], "PROJECT")}).to_string(),
    );
    Ran::of(&mut in_project(&scratch, "trust --yes")).exits(0);
    let ran = Ran::of(&mut in_project(&scratch, "servers --json"));
    assert_eq!(ran.column("status"), ["failed", "failed", "failed", "disabled"]);
    for (error, variable) in ran.column("error").iter().zip(["LOCAL", "PROJECT", "MINE"]) {
        assert!(error.as_str().unwrap().contains(variable), "{error}");
    }
}

#[test]
fn a_clients_approval_setting_asks_and_its_rules_apply_in_order() {
    let scratch = Scratch::new();
    let command: Vec<_> = [PEGBOARD].into_iter().chain(DEMO).collect();
    let rules = r#""tools": {"s_*": false, "*_add": true, "*_lines": true}, "permission": {"s_*_lines": "ask"}"#;
    scratch.write(
        ".config/opencode/opencode.jsonc",
        format!(
            r#"{{"mcp": {{"s": {{"type": "local", "command": {}}}}}, {rules}}}"#,
            json!(command)
        ),
    );
    assert_eq!(scratch.run("tools --json").column("name"), ["demo_add", "demo_sort_lines"]);
    assert_eq!(
        scratch.run("call s/demo_sort_lines text=a --json").exits(4).json()["pending"]["kind"],
        "approval"
    );
}

/// `npx` is a script here, which notes how it was started and then is the real filesystem server.
#[test]
#[ignore = "needs the samples in $CONFIG_SAMPLES"]
fn sample_configs_give_the_right_servers_headers_and_filters() {
    let samples = std::env::var("CONFIG_SAMPLES").unwrap();
    for (sample, place, folder, token, writes) in [
        ("claude-code.mcp.json", "app/.mcp.json", ".", Some("from-env"), true),
        ("claude-code.user.json", ".claude.json", ".", Some("from-env"), true),
        (
            "claude-desktop.json",
            ".config/Claude/claude_desktop_config.json",
            "/home/user/notes",
            None,
            true,
        ),
        ("codex.toml", "app/.codex/config.toml", ".", Some("from-env"), false),
        ("cursor.json", "app/.cursor/mcp.json", "/app", Some("from-env"), true),
        ("gemini.settings.json", ".gemini/settings.json", ".", Some("from-env"), false),
        ("opencode.jsonc", "app/opencode.jsonc", ".", Some("from-env"), false),
        ("vscode.jsonc", "app/.vscode/mcp.json", "/app", Some("from-env"), true),
        (
            "windsurf.json",
            ".codeium/windsurf/mcp_config.json",
            "/home/user/notes",
            Some("from-env"),
            true,
        ),
        ("zed.settings.jsonc", ".config/zed/settings.json", ".", Some("replace-me"), true),
    ] {
        let (scratch, (address, heard)) = (Scratch::new(), listener());
        let text = fs::read_to_string(Path::new(&samples).join(sample)).unwrap();
        scratch.write(
            place,
            text.replace("127.0.0.1:8931", &address)
                .replace("/home/user/example-project", &scratch.path("app").display().to_string()),
        );
        scratch.write("app/.env", "FROM_FILE=yes");
        let server = Path::new(&std::env::var("REAL_SERVERS").unwrap())
            .join("node_modules/.bin/mcp-server-filesystem");
        scratch.write(
            "bin/npx",
            format!(
                "#!/bin/sh\necho \"$LOG_LEVEL $FROM_FILE $*\" >> ~/started\nexec {} .",
                server.display()
            ),
        );
        fs::set_permissions(
            scratch.path("bin/npx"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
        let run = |line| {
            Ran::of(in_project(&scratch, line).env("PATH", &path).env("DOCS_TOKEN", "from-env"))
        };

        if place.starts_with("app/") {
            assert_eq!(run("servers --json").column("status"), ["untrusted"; 2]);
            assert_eq!((scratch.read("started"), heard.try_iter().count()), (String::new(), 0));
            run("trust --yes").exits(0);
        }
        let mut names = run("servers --json").column("name");
        names.sort_by_key(Value::to_string);
        assert_eq!(names, ["docs", "files"], "{sample}");
        assert_eq!(
            heard.try_iter().last().flatten(),
            token.map(|token| format!("Bearer {token}")),
            "{sample}"
        );
        let started = scratch.read("started");
        assert!(
            started
                .lines()
                .any(|line| line.contains("server-filesystem") && line.ends_with(folder)),
            "{sample}: {started}"
        );
        assert_eq!(started.starts_with("info yes"), sample == "vscode.jsonc");
        assert_eq!(started.contains("Authorization:Bearer ${DOCS_TOKEN}"), token.is_none());
        let tools = run("tools files --json").column("name");
        assert_eq!(
            (tools.contains(&"read_text_file".into()), tools.contains(&"write_file".into())),
            (true, writes),
            "{sample}"
        );
    }
}
