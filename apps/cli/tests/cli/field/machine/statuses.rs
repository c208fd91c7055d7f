//! Status 2 means that nothing was sent, whatever goes wrong afterwards.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::scripted::with_server;
use crate::{Ran, Scratch, sessions};

const CALL: &str = "--config mcp.json --json call s/work";

/// Its server answers every call with a question.
fn asking() -> Scratch {
    let params = json!({ "message": "Sure?", "requestedSchema": { "properties": {} } });
    let question = json!({ "method": "elicitation/create", "params": params });
    let asked = json!({ "resultType": "input_required", "inputRequests": { "q": question } });
    with_server(&format!("reply '{asked}'"))
}

fn calls(scratch: &Scratch) -> usize {
    scratch.read("log").matches("tools/call").count()
}

#[test]
fn a_question_that_cannot_be_saved_leaves_the_outcome_unknown() {
    let scratch = asking();
    scratch.write("home/state/pending", "a file in the folder's place");
    let ran = scratch.run(CALL).exits(6).says("was sent").says("may have run");
    assert_eq!((&ran.json()["error"]["kind"], calls(&scratch)), (&json!("store"), 1));
}

#[test]
fn so_does_a_question_over_the_limit() {
    let scratch = asking();
    scratch.write("home/pegboard.toml", "limits.pending = 1");
    scratch.run(CALL).exits(4);
    let ran = scratch.run(CALL).exits(6).says("limits.pending");
    assert_eq!((&ran.json()["error"]["kind"], calls(&scratch)), (&json!("limit"), 2));
}

#[test]
fn so_does_a_question_that_a_session_has_no_room_for() {
    let scratch = sessions::project();
    scratch.write(sessions::USER_FILE, format!("limits.pending = 1\n{}", sessions::ENTRY));
    scratch.run("start").exits(0);
    scratch.run("call s/ask").exits(4);
    scratch.run("call s/ask").exits(6).says("limits.pending").says("may have run");
}

#[test]
fn an_approval_that_cannot_be_saved_has_sent_nothing() {
    let scratch = asking();
    scratch.write("home/pegboard.toml", "policy.writes = 'ask'");
    scratch.write("home/state/pending", "");
    scratch.run(CALL).exits(2).never_shows("may have run");
    assert_eq!(calls(&scratch), 0);
}

/// Serves one tool, and the metadata of an issuer. Each call is refused for want of a sign-in.
fn server_that_wants_a_sign_in() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let url = format!("{origin}/mcp");
    // One document does for the resource and for the issuer.
    let metadata = json!({
        "resource": url, "authorization_servers": [origin], "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"), "token_endpoint": format!("{origin}/token"),
        "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
    });
    let result = json!({
        "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "tools": [{ "name": "work" }],
    });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream);
            let head =
                request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let is_get = head.collect::<String>().starts_with("GET");
            let (status, body) = if is_get {
                ("200 OK", metadata.clone())
            } else {
                let mut messages = serde_json::Deserializer::from_reader(request).into_iter();
                let message: serde_json::Value = messages.next().unwrap().unwrap();
                match message["method"].as_str() {
                    Some("tools/call") => ("401 No\r\nWWW-Authenticate: Bearer", json!({})),
                    _ => (
                        "200 OK",
                        json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
                    ),
                }
            };
            let head = "Content-Type: application/json\r\nConnection: close";
            stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes()).ok();
        }
    });
    url
}

#[test]
fn a_sign_in_that_cannot_be_saved_is_the_servers_refusal() {
    let scratch = Scratch::new();
    let entry = json!({ "url": server_that_wants_a_sign_in(), "oauth": { "clientId": "ours" } });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    scratch.write("home/state/pending", "");
    scratch.run(CALL).exits(3).says("the sign-in failed").says("can't use the store");
}

#[test]
#[cfg(target_os = "linux")]
fn what_was_sent_and_cannot_be_printed_is_not_wrong_usage() {
    let full = || std::fs::File::options().write(true).open("/dev/full").unwrap();
    let unprinted = |scratch: &Scratch, line: &str| {
        Ran::of(scratch.command(line).stdout(full())).exits(6).says("No space left");
    };
    let scratch = asking();
    unprinted(&scratch, CALL);
    unprinted(&scratch, "--demo call demo/add a=1 b=2");
    unprinted(&scratch, "--demo read demo skill://reduce-fraction/SKILL.md");
    unprinted(&sessions::project(), "prompt s/hello");
    Ran::of(scratch.command("--demo tools").stdout(full())).exits(2).says("No space left");
}
