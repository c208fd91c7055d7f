//! `serve`, `token` and `--via`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::scripted::with_server;
use crate::{Ran, Scratch};

/// A gateway on a free port. It is stopped in good order when it is dropped.
pub(crate) struct Serving {
    pub(crate) child: Child,
    pub(crate) url: String,
}

impl Serving {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child =
            command.args(["--http", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let url = lines
            .find_map(|line| {
                line.split(' ').find(|word| word.starts_with("http://")).map(str::to_owned)
            })
            .unwrap();
        std::thread::spawn(|| lines.for_each(|line| eprintln!("gateway: {line}")));
        Self { child, url }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn commands_through_a_gateway_share_one_warm_server_under_their_tokens() {
    let (owner, caller) = (
        with_server(r#"reply "{\"content\":[{\"type\":\"text\",\"text\":\"$$\"}]}""#),
        Scratch::new(),
    );
    owner.write("home/pegboard.toml", "policy.ask = ['demo/add']");
    owner.run("serve --http 0.0.0.0:0 --no-auth").exits(2).says("only on loopback");
    let token = owner
        .run("token create ci --grant tools/s/* tools/demo/add skills/demo --expires 30d")
        .exits(0)
        .stdout;
    let gateway = Serving::start(&mut owner.command("--config mcp.json --demo serve"));
    let via = |line: &str| {
        Ran::of(
            caller.command(&format!("--via {} {line}", gateway.url)).env("PEGBOARD_TOKEN", &token),
        )
    };

    assert_eq!(via("tools --json").exits(0).column("name"), ["work", "add"]);
    assert_eq!(via("search work hard --json").column("server"), ["s"]);
    assert_eq!(via("call s/work").exits(0).stdout, via("call work").stdout);
    assert_eq!(owner.read("log").matches("start").count(), 1);
    assert!(!owner.read("log").contains(token.trim()));
    via("call demo/factorize number=6").exits(2).says("there is no tool");
    via("skills pull demo reduce-fraction --dir out").exits(0);

    let pending = via("--json call demo/add a=1 b=2").exits(4).json()["pending"].take();
    let resume = format!("resume {}", pending["id"].as_str().unwrap());
    assert_eq!(pending["kind"], "approval");
    via(&resume).exits(5);
    caller
        .run_typing_with(
            caller
                .command(&format!("--via {} {resume}", gateway.url))
                .env("PEGBOARD_TOKEN", &token),
            "y\n",
        )
        .prints("3\n");
    let pending = via("--json call demo/add a=1 b=2").exits(4).json()["pending"].take();
    via(&format!("resume {} --decline", pending["id"].as_str().unwrap())).exits(5).says("declined");

    assert_eq!(owner.run("token list --json").never_shows(token.trim()).column("name"), ["ci"]);
    owner.run("token revoke ci").exits(0);
    via("tools").exits(3).says("PEGBOARD_TOKEN");
}

#[test]
fn an_edit_of_a_servers_source_gives_the_new_code_and_one_warning() {
    let scratch = with_server("");
    let server = scratch.read("server.sh");
    let write_server = |says: &str| {
        let reply = format!(r#"reply '{{"content":[{{"type":"text","text":"{says}"}}]}}'"#);
        scratch.write("server.sh", server.replace(r#"eval "$1""#, &reply));
    };
    write_server("old");
    // The server appends to `log`, which is a data file among its arguments.
    scratch.write("log", "");
    let entry = json!({ "command": "sh", "args": ["server.sh", "log", "."] });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    let gateway = Serving::start(&mut scratch.command("--config mcp.json serve --no-auth"));
    let call = || scratch.run(&format!("--via {} call s/work", gateway.url)).exits(0);

    call().prints("old\n");
    call().prints("old\n").never_shows("restarted");
    write_server("edited");
    call().prints("edited\n").says("warning: s was restarted (its program or source file changed)");
    call().prints("edited\n").never_shows("restarted");
    assert_eq!(scratch.read("log").matches("start").count(), 2);
}

#[test]
fn stdio_answers_both_eras_and_all_that_it_was_sent_before_the_end() {
    let scratch = Scratch::new();
    let marks = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let add = json!({ "name": "demo_add", "arguments": { "a": 1, "b": 2 } });
    let mut modern = add.clone();
    modern["_meta"] = marks;
    let mut child = scratch
        .command("--demo serve")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "not json").unwrap();
    for (id, method, params) in [
        (1, "tools/call", modern),
        (2, "initialize", json!({ "protocolVersion": "2024-11-05" })),
        (3, "tools/call", add),
    ] {
        writeln!(
            stdin,
            "{}\r",
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
        )
        .unwrap();
    }
    drop(stdin);
    let mut replies: Vec<Value> = Ran::from(child.wait_with_output().unwrap())
        .exits(0)
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    let three = json!([{ "type": "text", "text": "3" }]);
    assert_eq!(replies[0]["error"]["code"], -32700);
    assert_eq!(replies[1]["result"], json!({ "content": three, "resultType": "complete" }));
    assert_eq!(
        (&replies[2]["result"]["protocolVersion"], &replies[3]["result"]),
        (
            &json!("2024-11-05"),
            &json!({ "content": three, "structuredContent": { "result": "3" } })
        )
    );
}

#[test]
fn pegboard_in_its_own_config_is_skipped_however_it_is_wrapped() {
    let scratch = Scratch::new();
    let pegboard = env!("CARGO_BIN_EXE_pegboard");
    let servers = json!({
        "itself": { "command": pegboard, "args": ["--config", "mcp.json", "serve"] },
        "wrapped": { "command": "sh", "args": ["-c", "exec \"$0\" --config mcp.json serve", pegboard] },
        "another": { "command": pegboard, "args": ["--demo", "serve"] },
    });
    scratch.write("mcp.json", json!({ "mcpServers": servers }).to_string());
    let servers =
        scratch.run("--config mcp.json tools --json").exits(0).says("skipped").column("server");
    assert!(!servers.is_empty() && servers.iter().all(|server| server == "another"), "{servers:?}");
}

#[test]
fn a_failure_behind_a_gateway_ends_a_command_as_it_would_without_one() {
    let (owner, caller) = (with_server("exit 1"), Scratch::new());
    owner.write("bad.json", json!({ "mcpServers": { "bad": { "command": "false" } } }).to_string());
    let gateway =
        Serving::start(&mut owner.command("--config mcp.json --config bad.json serve --no-auth"));
    let port = gateway.url.trim_end_matches("/mcp").rsplit(':').next().unwrap();
    let via = |line: &str| caller.run(&format!("--via {port} {line}"));
    via("call s/work").exits(6).says("It may have run");
    via("call bad/x").exits(3).says("The gateway's log has the details");
    via("login s").exits(2).says("on the gateway's machine");
}
