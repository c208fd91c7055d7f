//! `serve` under a headless host, with `pending`, `approve` and `servers NAME`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scripted::with_server;
use crate::{Ran, Scratch};

/// Starts a gateway in `folder` for one tool call, as a headless host does, and gives the result.
fn turn(scratch: &Scratch, folder: &str, flags: &str, call: &Value) -> Value {
    let mut command =
        scratch.command(&format!("--config {} serve {flags}", scratch.path("mcp.json").display()));
    let mut gateway = command
        .current_dir(scratch.path(folder))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut requests = gateway.stdin.take().unwrap();
    let greeting = json!({ "protocolVersion": "2025-11-25", "clientInfo": { "name": "headless" } });
    for (id, method, params) in [(1, "initialize", &greeting), (2, "tools/call", call)] {
        writeln!(
            requests,
            "{}",
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
        )
        .unwrap();
    }
    drop(requests);
    let ran = Ran::from(gateway.wait_with_output().unwrap()).exits(0);
    let mut replies = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    replies.find(|reply| reply["id"] == 2).unwrap()["result"].take()
}

#[test]
fn a_hosts_call_is_approved_at_a_terminal_and_then_runs_once_in_that_project() {
    let scratch = with_server("reply '{}'");
    scratch.write("home/pegboard.toml", "policy.writes = 'ask'");
    let mut config: Value = serde_json::from_str(&scratch.read("mcp.json")).unwrap();
    config["mcpServers"]["s"]["cwd"] = ".".into();
    scratch.write("mcp.json", config.to_string());
    for file in ["repo/.git/HEAD", "repo/src/a", "elsewhere/a"] {
        scratch.write(file, "");
    }
    let call = json!({ "name": "call_tool", "arguments": { "name": "s/work", "arguments": { "path": "a\u{1b}[2J" } } });
    let pending_id = |folder| {
        let result = turn(&scratch, folder, "--mode search", &call);
        result["_meta"]["pegboard/pending"]["id"].as_str().map(str::to_owned)
    };
    let id = pending_id("repo").unwrap();
    let approve = format!("approve {id}");
    let listed = scratch.run("--json pending").exits(0).json();
    assert_eq!(
        listed[0].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["expiresAt", "id", "kind", "prompt"]
    );
    assert_eq!((&listed[0]["id"], listed.get(1)), (&json!(id), None));

    scratch.run(&approve).exits(5).says("only at a terminal");
    scratch
        .run_typing(&format!("--config mcp.json resume {id}"), "yes\n")
        .exits(2)
        .says("pegboard approve");
    scratch
        .run_typing(&approve, "yes\n")
        .exits(0)
        .says("Run s/work for headless in ")
        .never_shows("\x1b[2J");
    let other = pending_id("elsewhere").unwrap();
    assert_eq!(pending_id("repo/src"), None);
    scratch.run_typing(&approve, "yes\n").exits(2).says("unknown, used or expired");

    scratch.run_typing(&format!("approve {other}"), "\n").exits(5);
    scratch.run(&format!("approve {} --decline", pending_id("repo").unwrap())).exits(0);
    scratch.run("--json pending").prints("[]\n");
    assert_eq!(scratch.read("log").matches("tools/call").count(), 1);
}

#[test]
fn pending_lists_a_commands_own_requests_too() {
    let scratch = with_server("reply '{}'");
    scratch.write("home/pegboard.toml", "policy.writes = 'ask'");
    let id =
        scratch.run("--config mcp.json --json call s/work").exits(4).json()["pending"]["id"].take();
    assert_eq!(scratch.run("--json pending").column("id"), std::slice::from_ref(&id));
    scratch.run(&format!("approve {}", id.as_str().unwrap())).exits(2).says("pegboard resume");
}

#[test]
fn servers_reports_on_one_with_its_instructions() {
    let scratch = Scratch::new();
    let inner = json!({ "command": env!("CARGO_BIN_EXE_pegboard"), "args": ["--demo", "serve"] });
    let other = json!({ "command": "touch", "args": ["started"] });
    scratch
        .write("mcp.json", json!({ "mcpServers": { "inner": inner, "other": other } }).to_string());
    assert!(
        scratch
            .run("--config mcp.json servers inner")
            .exits(0)
            .stdout
            .contains("Its instructions:\nPegboard gives")
    );
    let rows = scratch.run("--config mcp.json --json servers inner").column("instructions");
    assert!(rows.len() == 1 && rows[0].is_string() && !scratch.path("started").exists());
    scratch.run("--config mcp.json servers iner").exits(2).says("Did you mean inner?");
}

#[test]
#[ignore = "needs the labelled sets in $RETRIEVAL_SETS"]
fn notion_hits_are_small_and_whole() {
    let all =
        std::fs::read_to_string(std::env::var("RETRIEVAL_SETS").unwrap() + "/everyday/tools.jsonl")
            .unwrap();
    let tools = all.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let notion: Vec<_> = tools.filter(|tool| tool["server"] == "notion").collect();
    let scratch = Scratch::new();
    scratch.write("list.json", json!({ "tools": notion }).to_string());
    let discovery = r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#;
    let reply = |id| format!(r#"read -r _; printf '{{"jsonrpc":"2.0","id":{id},"result":%s}}\n'"#);
    let script =
        format!(r#"{} '{discovery}'; {} "$(cat list.json)"; cat > /dev/null"#, reply(1), reply(2));
    scratch.write(
        "mcp.json",
        json!({ "mcpServers": { "notion": { "command": "sh", "args": ["-c", script] } } })
            .to_string(),
    );

    let call = json!({ "name": "search_tools", "arguments": { "query": "retrieve a block" } });
    let found = turn(&scratch, ".", "--mode search", &call);
    let text = found["content"][0]["text"].as_str().unwrap();
    println!("{} bytes", text.len());
    let hits: Vec<Value> = serde_json::from_str(text).unwrap();
    assert!(hits.len() == 5 && text.len() <= 5500, "{} bytes", text.len());
    for hit in &hits {
        let sent = notion.iter().find(|tool| tool["name"] == hit["name"]).unwrap();
        assert_eq!(hit["inputSchema"]["properties"], sent["inputSchema"]["properties"]);
        // This fails on a reference to a definition that has gone.
        jsonschema::validator_for(&hit["inputSchema"]).unwrap();
    }
}
