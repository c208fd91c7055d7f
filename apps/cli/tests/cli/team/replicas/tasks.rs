//! Tasks that a gateway keeps for its hosts.

use std::process::Command;
use std::thread;

use pegboard::ports::RecordKey;
use serde_json::{Value, json};

use super::caller::post;
use super::home_with;
use crate::gateway::Serving;
use crate::real_servers::installed;
use crate::{Ran, Scratch};

fn get_task(url: &str, id: &str) -> Value {
    let headers =
        format!("MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tasks/get\r\nMcp-Name: {id}\r\n");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
    });
    let params = json!({ "taskId": id, "_meta": meta });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": params });
    post(url, &headers, &request).message["result"].take()
}

#[test]
fn the_stored_samples_of_served_tasks_open() {
    let home = Scratch::new();
    let owner = RecordKey::new("", ["5:owner"]);
    let store = |digit: &str, record: &str, kind: &str, data: &str| {
        let id = format!("{}{:.8}{}", "e".repeat(12), owner.id(), digit.repeat(28));
        let record = record.replace("OWNER", owner.id());
        home.write(&format!("home/state/served-task/{id}{:016x}", 1), record);
        home.write(&format!("home/state/{kind}/{id}{:016x}", data.len()), data);
        id
    };
    let ended = store(
        "1",
        include_str!("../../../stored/2/served-task.json"),
        "served-task-result",
        include_str!("../../../stored/2/served-task-result.json"),
    );
    let running = store(
        "2",
        include_str!("../../../stored/2/served-task-running.json"),
        "served-task-call",
        include_str!("../../../stored/2/served-task-call.json"),
    );
    let gateway = Serving::start(&mut home.command("--demo serve --no-auth --mode direct"));
    assert_eq!(get_task(&gateway.url, &ended)["result"]["content"][0]["text"], "3");

    let mut task = get_task(&gateway.url, &running);
    assert_eq!(task["inputRequests"]["who"]["params"]["message"], "Who?");
    // That poll had the gateway take it over, and find in its call the entry that it began under.
    while task["status"] == "input_required" {
        task = get_task(&gateway.url, &running);
    }
    assert!(task["result"].to_string().contains("entry has changed"), "{task}");
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn real_servers_task_is_begun_at_one_gateway_and_finished_at_another_by_the_official_clients() {
    let use_in = |mode: &str| {
        let server = installed("node_modules/.bin/mcp-server-everything");
        let home = home_with(&format!("servers.s.command = '{}'", server.display()));
        home.run("tools").exits(0);
        let serve = || Serving::start(&mut home.command(&format!("serve --no-auth --mode {mode}")));
        let replicas = [serve(), serve()];
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk_tasks.cjs"))
            .args([mode, &replicas[0].url, &replicas[1].url])
            .env("NODE_PATH", installed("node_modules"));
        Ran::of(&mut node).exits(0).prints(&"# Research Report: python (snake)\n".repeat(3));
    };
    thread::scope(|scope| {
        scope.spawn(|| use_in("direct"));
        use_in("search");
    });
}
