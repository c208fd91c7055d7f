//! `doctor`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{CLAUDE, CODEX, OWN, PROGRAM};
use crate::scripted::with_server;
use crate::{Ran, Scratch};

/// Each finding's kind, server and host.
fn findings(ran: &Ran) -> Vec<String> {
    let rows = ran.json();
    let row =
        |row: &serde_json::Value| format!("{} {} {}", row["kind"], row["server"], row["host"]);
    rows.as_array().unwrap().iter().map(|it| row(it).replace('"', "")).collect()
}

/// The address of a server that wants a sign-in.
fn guarded_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            let refusal = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Bearer\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            (&stream).write_all(refusal.as_bytes()).ok();
            lines.for_each(drop);
        }
    });
    url
}

#[test]
fn each_server_that_does_not_work_is_named_with_its_remedy() {
    let scratch = Scratch::new();
    scratch.write_servers(
        CLAUDE,
        json!({
            "a": {"command": "sh", "args": ["${UNSET}"]},
            "b": {"command": "no-such-program\x1b"},
            "c": {"url": "http://127.0.0.1:1", "headersHelper": "h"},
            "d": {"url": guarded_server()},
            "e": {"command": "false"},
            "off": {"command": "no-such-program", "disabled": true},
        }),
    );
    assert_eq!(
        findings(&scratch.run("doctor --json").exits(1)),
        [
            "unset-variable a claude-code",
            "missing-program b claude-code",
            "skipped c claude-code",
            "needs-login d claude-code",
            "failed e claude-code",
        ]
    );
    let told = scratch.run("doctor").exits(1).never_shows("\x1b").stdout;
    assert!(told.contains("`export UNSET=") && told.contains("`pegboard login d`"), "{told}");

    let off = |name| format!("[servers.{name}]\ndisabled = true\n");
    scratch.write(OWN, ["a", "b", "c", "d", "e"].map(off).concat());
    scratch.run("doctor").prints("").exits(0).says("nothing wrong");
}

#[test]
fn install_mends_what_is_wrong_with_a_hosts_entry() {
    let scratch = with_server("");
    scratch.write(OWN, "[servers.own]\ncommand = 'sh'\nargs = ['server.sh', '${NEW:-}']\n");
    let server = "[mcp_servers.s]\ncommand = 'sh'\nargs = ['server.sh']\n";
    let gateway = "[mcp_servers.pegboard]\ncommand = '/gone/pegboard'\nargs = ['serve']\n";
    scratch.write(CODEX, format!("{server}{gateway}"));
    let ran = scratch.run("doctor --json").exits(1);
    assert_eq!(
        findings(&ran),
        ["doubled s codex", "missing-program pegboard codex", "unset-variable null codex"]
    );
    assert_eq!(ran.stdout.matches("`pegboard install codex`").count(), 3);
    scratch.run("install codex").exits(0);
    assert!(scratch.read(CODEX).contains(PROGRAM));
    scratch.run("doctor --json").prints("[]\n").exits(0);
}

#[test]
fn a_broken_or_untrusted_file_is_a_finding() {
    let scratch = Scratch::new();
    scratch.write(CLAUDE, "{");
    scratch.write(".mcp.json", r#"{"mcpServers": {"p": {"command": "p"}}}"#);
    let found = || findings(&scratch.run("doctor --json").exits(1));
    assert_eq!(found(), ["config null null", "untrusted null null"]);
    scratch.write(OWN, "[");
    assert_eq!(found(), ["config null null"]);
}
