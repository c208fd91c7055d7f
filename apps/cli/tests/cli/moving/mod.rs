//! `install`, `uninstall` and `doctor`.

mod doctor;
mod entries;
mod files;
mod leaving;
mod unchanged;

use std::process::Command;

use serde_json::{Value, json};

use crate::live_host::LiveHost;
use crate::scripted::with_server;
use crate::{Ran, Scratch};

const OWN: &str = "home/pegboard.toml";
const CLAUDE: &str = ".claude.json";
const CODEX: &str = ".codex/config.toml";
const CURSOR: &str = ".cursor/mcp.json";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.jsonc";
const PROGRAM: &str = env!("CARGO_BIN_EXE_pegboard");

/// Each host, its file, and a text with the server `s`, which gets the variable `KEY` if it can.
const HOSTS: &[(&str, &str, &str)] = &[
    (
        "claude-code",
        CLAUDE,
        r#"{"z": 1.10, "mcpServers": {"s": {"type": "stdio", "command": "sh", "args": ["server.sh"], "env": {"K": "${KEY}"}}}}"#,
    ),
    (
        "claude-desktop",
        ".config/Claude/claude_desktop_config.json",
        "{\n    \"mcpServers\": {\n        \"s\": {\"command\": \"sh\", \"args\": [\"server.sh\"]}\n    }\n}\n",
    ),
    (
        "codex",
        CODEX,
        "# Mine.\nmodel = 'm'\n\n# Mine too.\n[mcp_servers.s]\ncommand = 'sh'\nargs = ['server.sh']\nenv_vars = ['KEY']\n\n[tui]\nx = 1\n",
    ),
    (
        "gemini",
        GEMINI,
        r#"{"mcpServers": {"s": {"command": "sh", "args": ["server.sh"], "env": {"K": "$KEY"}}}}"#,
    ),
    (
        "opencode",
        OPENCODE,
        "{\n\t\"mcp\": {\n\t\t// Mine.\n\t\t\"s\": {\"type\": \"local\", \"command\": [\"sh\", \"server.sh\"], \"environment\": {\"K\": \"{env:KEY}\"}},\n\t},\n}",
    ),
    (
        "cursor",
        CURSOR,
        r#"{"mcpServers": {"s": {"command": "sh", "args": ["${userHome}${/}server.sh"], "env": {"K": "${env:KEY}"}}}}"#,
    ),
    (
        "vscode",
        ".config/Code/User/mcp.json",
        r#"{"servers": {/* Mine. */ "s": {"command": "sh", "args": ["server.sh"], "env": {"K": "${env:KEY}"}}}, "inputs": []}"#,
    ),
    (
        "windsurf",
        ".codeium/windsurf/mcp_config.json",
        r#"{"mcpServers": {"s": {"command": "sh", "args": ["server.sh"], "env": {"K": "${env:KEY}"}}}}"#,
    ),
    (
        "zed",
        ".config/zed/settings.json",
        "// Mine.\n{\n  \"context_servers\": {\n    \"s\": {\"command\": \"sh\", \"args\": [\"server.sh\"], \"env\": {}}\n  }\n}\n",
    ),
];

impl Scratch {
    fn with_key(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("KEY", "sk-SECRET");
        command
    }

    fn write_servers(&self, file: &str, servers: Value) {
        self.write(file, format!("{:#}\n", json!({ "mcpServers": servers })));
    }

    fn servers_in(&self, file: &str) -> Value {
        serde_json::from_str::<Value>(&self.read(file)).unwrap()["mcpServers"].take()
    }

    #[track_caller]
    fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no {old:?} in {text}");
        self.write(file, text.replace(old, new));
    }

    /// Each server that Pegboard knows, and its file.
    fn sources(&self) -> Vec<(Value, Value)> {
        let ran = Ran::of(&mut self.with_key("servers --json"));
        ran.column("name").into_iter().zip(ran.column("source")).collect()
    }

    fn gateway_of(&self, host: &str) -> LiveHost {
        LiveHost::start(&mut self.with_key(&format!("serve --mode direct --host {host}")))
    }
}

#[test]
fn each_host_moves_in_and_out_again() {
    for (host, file, text) in HOSTS {
        let scratch = with_server("");
        scratch.write(file, text);
        let install = |flags: &str| {
            let mut command = scratch.with_key(&format!("install {host} --json{flags}"));
            Ran::of(&mut command).exits(0).never_shows("SECRET").json()
        };
        assert_eq!(install(" --move --dry-run")["servers"], json!(["s"]), "{host}");
        assert!(scratch.read(file) == *text && !scratch.path("home").exists(), "{host}");

        let installed = install("");
        assert_eq!(
            installed["command"].as_array().unwrap()[..4],
            [PROGRAM, "serve", "--host", host]
        );
        let copy = installed["files"][0]["copy"].as_str().unwrap();
        assert_eq!(scratch.read(copy), *text);
        assert_eq!(install("")["files"], json!([]), "{host}");
        assert!(scratch.gateway_of(host).tools().is_empty(), "{host}");

        assert_eq!(install(" --move")["servers"], json!(["s"]), "{host}");
        let (theirs, own) = (scratch.read(file), scratch.read(OWN));
        assert!(!theirs.contains("server.sh") && own.contains(&format!("from = [\"{host}\"]")));
        assert!(!theirs.contains("SECRET") && !own.contains("SECRET"));
        assert_eq!(theirs.matches("Mine").count(), text.matches("Mine").count(), "{theirs}");
        assert_eq!(install(" --move")["files"], json!([]), "{host}");
        assert_eq!(scratch.sources()[0], (json!("s"), json!(scratch.path(OWN))));
        assert_eq!(scratch.gateway_of(host).tools(), ["s_work"], "{host}");
        Ran::of(&mut scratch.with_key("doctor --json")).prints("[]\n").exits(0);

        scratch.run(&format!("uninstall {host} --dry-run")).exits(0).says("would put back: s");
        assert_eq!(scratch.read(file), theirs);
        scratch.run(&format!("uninstall {host}")).exits(0).says("put back: s");
        assert_eq!(scratch.read(file), *text);
        assert!(!scratch.path(OWN).exists());
        scratch.run(&format!("uninstall {host}")).exits(0).says("nothing to change");
    }
}

#[test]
fn each_hosts_edits_outlast_an_uninstall() {
    for (host, file, text) in HOSTS {
        let scratch = with_server("");
        scratch.write(file, text);
        scratch.run(&format!("install {host} --move")).exits(0);
        let comment = if *file == CODEX { "# Later.\n" } else { "// Later.\n" };
        scratch.write(file, format!("{comment}{}", scratch.read(file)));
        scratch.replace(OWN, "server.sh\"", "server.sh\", \"--added\"");
        scratch.replace(OWN, "from =", "share = true\nfrom =");

        scratch.run(&format!("uninstall {host}")).exits(0).says("as an overlay");
        let theirs = scratch.read(file);
        assert!(theirs.starts_with(comment) && theirs.contains("--added"), "{theirs}");
        assert!(!theirs.contains("pegboard"), "{theirs}");
        assert_eq!(scratch.read(OWN).trim(), "[servers.s]\nshare = true");
        assert_eq!(scratch.sources(), [(json!("s"), json!(scratch.path(file)))]);
    }
}

#[test]
fn a_file_that_install_made_goes_with_it() {
    for (host, file, _) in HOSTS {
        let (scratch, file) = (Scratch::new(), file.replace("jsonc", "json"));
        scratch.run(&format!("uninstall {host}")).exits(0).says("nothing to change");
        scratch.run(&format!("install {host}")).exits(0).says("made");
        assert!(scratch.read(&file).contains(PROGRAM), "{host}");
        scratch.run(&format!("uninstall {host}")).exits(0);
        assert!(!scratch.path(&file).exists(), "{host}");
    }
}

#[test]
fn a_host_is_told_which_variables_to_pass_on_and_how_long_to_wait() {
    let scratch = Scratch::new();
    scratch.write(OWN, "[servers.a]\nurl = 'http://127.0.0.1:1/${A}'\n");
    scratch
        .write(CODEX, "[mcp_servers.b]\nurl = 'http://127.0.0.1:1'\nbearer_token_env_var = 'B'\n");
    scratch.write("project/.mcp.json", r#"{"mcpServers": {"c": {"command": "${C}"}}}"#);
    for host in ["codex --move", "gemini"] {
        let mut command = scratch.command(&format!("install {host}"));
        Ran::of(command.current_dir(scratch.path("project"))).exits(0);
    }
    let codex = scratch.read(CODEX);
    assert!(codex.contains(r#"env_vars = ["A", "B", "PEGBOARD_HOME"]"#), "{codex}");
    assert!(codex.contains("tool_timeout_sec = 3600"), "{codex}");
    assert!(scratch.read(OWN).contains(r#"Authorization = "Bearer ${B}""#));
    let gemini = &scratch.servers_in(GEMINI)["pegboard"];
    assert_eq!(gemini["env"], json!({"A": "$A", "B": "$B", "PEGBOARD_HOME": "$PEGBOARD_HOME"}));
    assert_eq!(gemini["timeout"], 3_600_000);
    scratch.run("install claude-desktop").exits(0).says("doesn't pass A, B, PEGBOARD_HOME on");
}

#[test]
fn an_entry_that_the_user_wrote_is_brought_up_to_date_and_another_server_is_left_alone() {
    let scratch = Scratch::new();
    let args = ["serve", "--max-chars=5", "--host=zed"];
    scratch.write_servers(CLAUDE, json!({"all": {"command": "pegboard", "args": args}}));
    scratch.run("install claude-code").exits(0);
    let args = ["serve", "--max-chars=5", "--host", "claude-code"];
    let entry = json!({"type": "stdio", "command": PROGRAM, "args": args});
    assert_eq!(scratch.servers_in(CLAUDE), json!({ "all": entry }));

    let others = json!({"pegboard": {"url": "http://127.0.0.1:1/mcp"}});
    scratch.write_servers(CURSOR, others.clone());
    for line in ["install cursor", "install cursor --move"] {
        scratch.run(line).exits(2).says("another server named `pegboard`");
    }
    scratch.run("uninstall cursor").exits(0);
    assert_eq!(scratch.servers_in(CURSOR), others);
}

#[test]
fn a_running_gateway_follows_a_move_in_and_out() {
    let (host, file, text) = HOSTS[0];
    let scratch = with_server("");
    scratch.write(file, text);
    let mut gateway = scratch.gateway_of(host);
    assert!(gateway.tools().is_empty());
    scratch.run("install claude-code --move").exits(0);
    gateway.wait_for_tools(&["s_work"]);
    scratch.run("uninstall claude-code").exits(0);
    gateway.wait_for_tools(&[]);
}
