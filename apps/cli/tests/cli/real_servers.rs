//! Servers that we didn't write. `.ci/run` installs them, and names their folder in `REAL_SERVERS`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::gateway::Serving;
use crate::nginx::Nginx;
use crate::{Ran, Scratch};

pub(crate) fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("REAL_SERVERS").expect("REAL_SERVERS is set by .ci/run"))
        .join(path)
}

pub(crate) fn python(script: &str) -> [PathBuf; 2] {
    [
        installed("venv/bin/python"),
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests").join(script),
    ]
}

/// The Python SDK's server on a loopback port.
struct Listening(Child);

impl Listening {
    fn start(script: &str, transport: &str) -> (Self, String) {
        let [python, script] = python(script);
        let mut child = Command::new(python)
            .arg(script)
            .arg(transport)
            .env("FASTMCP_CHECK_FOR_UPDATES", "off")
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
    let (_http, http) = Listening::start("sdk_server.py", "http");
    let (_sse, sse) = Listening::start("sdk_server.py", "sse");
    let logged = |name: &str, arguments: &str| {
        let script = format!("echo start >> log; exec \"$0\" {arguments}");
        json!({ "command": "sh", "args": ["-c", script, installed(&format!("node_modules/.bin/mcp-server-{name}"))] })
    };
    let mut memory = logged("memory", "");
    memory["env"] = json!({ "MEMORY_FILE_PATH": scratch.path("memory.jsonl") });
    let [python, script] = python("sdk_server.py");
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

    scratch
        .run("--config mcp.json call everything/trigger-elicitation-request")
        .exits(4)
        .says("can't outlive the process");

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

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn a_real_issuer_signs_in_refreshes_and_revokes() {
    let (scratch, (_server, origin)) =
        (Scratch::new(), Listening::start("fastmcp_server.py", "oauth"));
    scratch.write("home/pegboard.toml", format!("servers.s.url = '{origin}/mcp'"));
    let curl = |arguments: &[&str]| {
        Ran::of(
            Command::new("curl")
                .args(["--silent", "--noproxy", "*", "--output", "/dev/null"])
                .args(arguments),
        )
        .stdout
    };
    let redirect_from = |url: &str| curl(&["--write-out", "%{redirect_url}", url]);
    let token = || scratch.run("-v call s/token").exits(0).stdout.trim().to_owned();
    assert_eq!(scratch.run("servers --json").exits(0).column("status"), ["needs-login"]);

    Ran::of(scratch.command("login s").env("BROWSER", "curl --silent --noproxy * --location %s"))
        .exits(0);
    let first = token();
    let records =
        fs::read_dir(scratch.path("home/state/oauth")).unwrap().map(|entry| entry.unwrap().path());
    let record = records.filter(|path| path.extension().is_none()).last().unwrap();
    assert_eq!(fs::metadata(&record).unwrap().permissions().mode() & 0o777, 0o600);
    let mut saved: serde_json::Value = serde_json::from_slice(&fs::read(&record).unwrap()).unwrap();
    saved["tokens"]["renewAt"] = 1.into();
    fs::write(&record, saved.to_string()).unwrap();
    let second = token();
    assert!(first != second && token() == second);

    scratch.run("-v logout s").exits(0).never_shows(&second).never_shows("warning");
    let bearer = format!("Authorization: Bearer {second}");
    assert_eq!(
        curl(&[
            "--write-out",
            "%{http_code}",
            "--header",
            &bearer,
            "--data",
            "{}",
            &format!("{origin}/mcp")
        ]),
        "401"
    );

    let pending = scratch.run("--json call s/token").exits(4).json()["pending"].take();
    let (id, url) = (pending["id"].as_str().unwrap(), pending["url"].as_str().unwrap());
    assert!(
        scratch
            .run(&format!("resume {id} url={}", redirect_from(url)))
            .exits(0)
            .stdout
            .contains("token")
    );

    let mut login = scratch
        .command("login s --no-browser")
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = said.find(|line| line.contains("/authorize")).unwrap();
    writeln!(login.stdin.take().unwrap(), " {}\r", redirect_from(url.trim())).unwrap();
    assert!(said.last().unwrap().contains("signed in") && login.wait().unwrap().success());
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn a_skill_from_fastmcp_is_pulled_byte_for_byte() {
    let scratch = Scratch::new();
    let files = [
        ("SKILL.md", &b"---\r\nname: refunds\r\ndescription: Refund\r\n---\r\nBody\r\n"[..]),
        ("assets/logo é.png", b"\x89PNG\0\xff"),
    ];
    files.iter().for_each(|(path, bytes)| {
        scratch.write(&format!("served/acme/billing/refunds/{path}"), bytes)
    });
    let (_server, origin) =
        Listening::start("fastmcp_server.py", scratch.path("served").to_str().unwrap());
    scratch.write("home/pegboard.toml", format!("servers.s.url = '{origin}/mcp'"));
    assert_eq!(
        scratch.run("skills list --json").column("uri"),
        ["skill://acme/billing/refunds/SKILL.md"]
    );
    scratch.run("skills pull s refunds --dir out").exits(0);
    assert!(
        files
            .iter()
            .all(|(path, bytes)| fs::read(scratch.path(&format!("out/refunds/{path}"))).unwrap()
                == *bytes)
    );
    scratch.run("skills verify --dir out").exits(0);
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn the_official_clients_search_call_and_answer_through_one_gateway_and_through_two() {
    let (_server, origin) = Listening::start("sdk_server.py", "http");
    let homes = [Scratch::new(), Scratch::new()];
    let replicas = homes.each_ref().map(|home| {
        home.write("home/pegboard.toml", format!("servers.s.url = '{origin}/mcp'"));
        Serving::start(
            home.command("serve --no-auth --mode search")
                .env("PEGBOARD_SIGNING_KEY", "the same for both replicas"),
        )
    });
    let [python, script] = python("sdk_client.py");
    let from_python =
        |arguments: &[&str]| Ran::of(Command::new(&python).arg(&script).args(arguments)).exits(0);
    from_python(&[&replicas[0].url, "auto", "legacy"])
        .prints("2026-07-28 True Hello, Python\n2025-11-25 True Hello, Python\n");
    let mut node = Command::new("node");
    node.arg(script.with_extension("cjs"))
        .arg(&replicas[0].url)
        .env("NODE_PATH", installed("node_modules"));
    Ran::of(&mut node).prints("2026-07-28 Hello, TypeScript\n2025-11-25 Hello, TypeScript\n");

    // Requests go to each in turn, so the answer never reaches the replica that asked.
    let servers = replicas
        .each_ref()
        .map(|replica| format!("server {};", replica.url.split('/').nth(2).unwrap()))
        .concat();
    let nginx = Nginx::start(
        &homes[0],
        &format!("upstream both {{ {servers} }}"),
        "location / { proxy_pass http://both; proxy_set_header Host $host; }",
    );
    from_python(&[&format!("{}/mcp", nginx.origin), "auto"])
        .prints("2026-07-28 True Hello, Python\n");
}
