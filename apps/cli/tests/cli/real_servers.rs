//! Servers that we didn't write. `.ci/run` installs them, and names their folder in `REAL_SERVERS`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::{Ran, Scratch};

fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("REAL_SERVERS").expect("REAL_SERVERS is set by .ci/run"))
        .join(path)
}

fn python_server() -> [PathBuf; 2] {
    [
        installed("venv/bin/python"),
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/sdk_server.py"),
    ]
}

/// The Python SDK's server on a loopback port.
struct Listening(Child);

impl Listening {
    fn start(transport: &str) -> (Self, String) {
        let [python, script] = python_server();
        let mut child = Command::new(python)
            .arg(script)
            .arg(transport)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (Self(child), format!("http://127.0.0.1:{port}"))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn the_official_servers_are_listed_searched_and_called() {
    let scratch = Scratch::new();
    let (_http, http) = Listening::start("http");
    let (_sse, sse) = Listening::start("sse");
    let logged = |name: &str, arguments: &str| {
        let script = format!("echo start >> log; exec \"$0\" {arguments}");
        json!({ "command": "sh", "args": ["-c", script, installed(&format!("node_modules/.bin/mcp-server-{name}"))] })
    };
    let mut memory = logged("memory", "");
    memory["env"] = json!({ "MEMORY_FILE_PATH": scratch.path("memory.jsonl") });
    let [python, script] = python_server();
    let servers = json!({
        "everything": logged("everything", ""),
        "files": logged("filesystem", "."),
        "http": { "url": format!("{http}/mcp") },
        "memory": memory,
        "sse": { "url": format!("{sse}/sse") },
        "stdio": { "command": python, "args": [script, "stdio"] },
    });
    scratch.write("mcp.json", json!({ "mcpServers": servers }).to_string());
    scratch.write("notes.txt", "buy milk\n");
    let run = |line: &str| scratch.run(&format!("--config mcp.json {line}")).exits(0);

    let report = run("servers --json");
    assert_eq!(report.column("status"), ["ready"; 6], "{report:?}");
    assert_eq!(report.column("transport"), ["stdio", "stdio", "http", "stdio", "sse", "stdio"]);
    assert_eq!(report.column("protocol")[1..3], ["2025-11-25", "2026-07-28"]);

    let starts = scratch.read("log");
    assert!(run("search read a file --json").column("name").contains(&json!("read_text_file")));
    assert_eq!(scratch.read("log"), starts, "a search from the saved catalogue starts nothing");

    run("call files/read_text_file path=notes.txt").prints("buy milk\n");
    scratch.run("--config mcp.json call files/read_text_file path=missing.txt").exits(1);
    run(
        r#"call memory/create_entities entities={"name":"01234","entityType":"zip","observations":[]}"#,
    );
    assert!(run("call memory/search_nodes query=01234").stdout.contains("zip"));
    run("call everything/trigger-long-running-operation duration=1 steps=2");
    assert!(run("call everything/get-tiny-image").stdout.contains(".png"));
    let uris = run("resources everything --json").column("uri");
    assert!(!run(&format!("read everything {}", uris[0].as_str().unwrap())).stdout.is_empty());
    assert!(run("prompt everything/args-prompt city=Oslo").stdout.contains("Oslo"));

    for format in ["openai", "openai-responses", "anthropic", "gemini"] {
        for mode in ["direct", "search"] {
            scratch.write(
                "declared.json",
                run(&format!("tools --format {format} --mode {mode}")).stdout,
            );
            let script =
                PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/check_declarations.py");
            Ran::of(
                Command::new(installed("venv/bin/python"))
                    .arg(script)
                    .arg(format)
                    .arg(scratch.path("declared.json")),
            )
            .exits(0);
        }
    }

    for server in ["http", "sse", "stdio"] {
        run(&format!("call {server}/locate region=zürich shard=9007199254740991"))
            .prints("zürich/9007199254740991\n");
        run(&format!("read {server} note://today")).prints("Water the plants\n");
        run(&format!("prompt {server}/review topic=tests")).prints("[user]\nReview the tests\n");
    }
}
