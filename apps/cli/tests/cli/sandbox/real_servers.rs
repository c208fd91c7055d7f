//! Servers that we didn't write, in a sandbox.

use std::fs;

use serde_json::json;

use super::USER_FILE;
use crate::real_servers::{installed, python};
use crate::{Ran, Scratch};

/// What a machine behind a proxy or a private authority needs to reach a registry.
const NETWORK_VARIABLES: [&str; 4] =
    ["HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn server_filesystem_reaches_only_what_its_sandbox_does() {
    let scratch = Scratch::new();
    scratch.write("notes/today.txt", "buy milk\n");
    scratch.write("keys/id", "secret");
    let entry = format!(
        "[servers.files]\ncommand = {}\nargs = ['notes', 'out', 'keys']\nsandbox = {{ read = ['~/notes'], write = ['~/out'] }}",
        json!(installed("node_modules/.bin/mcp-server-filesystem"))
    );
    scratch.write(USER_FILE, entry);
    scratch.run("servers").exits(0).says("keys, which its sandbox keeps closed");
    let call = |tool: &str, path: &str| {
        scratch.run(&format!("call files/{tool} path={}", scratch.path(path).display()))
    };
    call("read_text_file", "notes/today.txt").exits(0).prints("buy milk\n");
    call("write_file content=a", "out/a.txt").exits(0);
    assert_eq!(scratch.read("out/a.txt"), "a");
    for (tool, path) in [("read_text_file", "keys/id"), ("write_file content=a", "notes/a.txt")] {
        let ran = call(tool, path).exits(1).never_shows("secret");
        assert!(format!("{ran:?}").contains("EACCES"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn the_python_sdks_server_runs_from_its_virtual_environment() {
    let scratch = Scratch::new();
    let [python, script] = python("sdk_server.py");
    let entry = json!({ "command": python, "args": [script, "stdio"], "sandbox": true });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    scratch.run("--config mcp.json call s/locate region=eu shard=7").exits(0).prints("eu/7\n");
}

#[test]
#[ignore = "needs uv from .ci/run, and the npm and Python registries"]
fn npx_and_uvx_need_the_network_only_for_their_first_start() {
    for (command, args, call) in [
        (
            json!("npx"),
            json!(["-y", "@modelcontextprotocol/server-memory@2026.8.31"]),
            "read_graph",
        ),
        (
            json!(installed("venv/bin/uvx")),
            json!(["mcp-server-time"]),
            "get_current_time timezone=UTC",
        ),
    ] {
        let scratch = Scratch::new();
        let run = |network: bool| {
            let sandbox = json!({ "network": network, "env": NETWORK_VARIABLES });
            let entry = json!({ "command": command, "args": args, "sandbox": sandbox });
            scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
            let variables =
                std::env::vars().filter(|(name, _)| NETWORK_VARIABLES.contains(&&**name));
            Ran::of(scratch.command(&format!("--config mcp.json call s/{call}")).envs(variables))
        };
        run(false).exits(3).says("first start needs `network = true`");
        run(true).exits(0);
        run(false).exits(0);
        let in_home = fs::read_dir(scratch.path("")).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(in_home.filter(|name| name != "home" && name != "mcp.json").count(), 0);
    }
}
