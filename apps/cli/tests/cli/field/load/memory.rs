//! The memory that callers can make a gateway take, as Linux reports it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Map, Value, json};

use super::caller::{Caller, modern_call, read_all};
use super::{limit, logged, serve, with_result};
use crate::Scratch;
use crate::scripted::with_server;
use crate::session_faults::wait_until;

const CALLERS: usize = 20;
const RESULT_BYTES: usize = 30_000_000;
/// What docs/gateway.md gives for these callers and results.
const BOUND_MIB: u64 = 440;

/// The most that the process has had in memory, in MiB.
fn peak(pid: impl std::fmt::Display) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[track_caller]
fn assert_grew_less(what: &str, pid: impl std::fmt::Display, before: u64, bound: u64) {
    let after = peak(pid);
    println!("{what}: from {before} MiB to {after} MiB");
    assert!(after - before < bound, "{what}: from {before} MiB to {after} MiB");
}

#[track_caller]
fn assert_is_served(caller: &Caller, kind: &str) {
    let response = read_all(caller.call("s_work", kind));
    assert!(response.contains(r#""content":[]"#), "{response}");
}

/// Takes 64 KiB twenty times a second, and the rest at once after ten seconds.
fn read_slowly(mut stream: TcpStream) -> String {
    let mut start = Vec::new();
    for _ in 0..200 {
        (&mut stream).take(64 << 10).read_to_end(&mut start).unwrap();
        thread::sleep(Duration::from_millis(50));
    }
    read_all(start.chain(stream))
}

fn is_whole(response: &str) -> bool {
    response.len() > RESULT_BYTES && response.contains(r#"x"}]"#)
}

/// Twenty callers read nothing. One among them reads slowly, and one comes after them.
fn besiege(what: &str, scratch: &Scratch, is_legacy: bool) {
    limit(scratch, "");
    let gateway = serve(scratch);
    let caller = Caller::new(&gateway, is_legacy);
    assert_is_served(&caller, "small");
    let before = peak(gateway.child.id());

    let slow = caller.call("s_work", "big");
    let slow = thread::spawn(|| read_slowly(slow));
    let unread: Vec<_> = (0..CALLERS).map(|_| caller.call("s_work", "big")).collect();
    assert_is_served(&caller, "small");
    assert!(is_whole(&read_all(caller.call("s_work", "big"))));
    assert!(is_whole(&slow.join().unwrap()));
    for stream in &unread {
        wait_for_result(stream);
    }
    assert_grew_less(what, gateway.child.id(), before, BOUND_MIB);
}

/// Waits until more has come than headers and progress, and reads none of it.
fn wait_for_result(stream: &TcpStream) {
    let mut start = [0; 16 << 10];
    while stream.peek(&mut start).is_ok_and(|length| (1..start.len()).contains(&length)) {
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_callers_that_never_read() {
    besiege("modern", &with_result(RESULT_BYTES), false);
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_legacy_callers_that_never_read() {
    besiege("legacy", &with_result(RESULT_BYTES), true);
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_results_from_a_remote_server() {
    let scratch = with_result(RESULT_BYTES);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    scratch.write("mcp.json", json!({ "mcpServers": { "s": { "url": url } } }).to_string());
    let result = Arc::new(scratch.read("result"));
    thread::spawn(move || {
        for stream in listener.incoming() {
            let result = Arc::clone(&result);
            thread::spawn(move || answer(&stream?, &result));
        }
    });
    besiege("remote", &scratch, false);
}

/// Answers one request as a remote server whose large result is `big`.
fn answer(mut stream: &TcpStream, big: &str) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
    let request: Value =
        serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(reader))?;
    let result = match request["method"].as_str() {
        Some("server/discover") => {
            r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#
        }
        Some("tools/list") => r#"{"tools":[{"name":"work"}]}"#,
        _ if request["params"]["arguments"]["kind"] == "big" => big,
        _ => r#"{"content":[]}"#,
    };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n";
    write!(stream, r#"{head}{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request["id"])
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_callers_that_all_read_loses_nothing() {
    let scratch = with_result(RESULT_BYTES);
    let gateway = serve(&scratch);
    let caller = Caller::new(&gateway, false);
    let before = peak(gateway.child.id());
    let read = |stream| thread::spawn(|| is_whole(&read_all(stream)));
    let readers: Vec<_> = (0..CALLERS).map(|_| read(caller.call("s_work", "big"))).collect();
    assert!(readers.into_iter().all(|reader| reader.join().unwrap()));
    assert_grew_less("readers", gateway.child.id(), before, BOUND_MIB);
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_a_host_that_reads_late_loses_nothing() {
    let scratch = with_result(RESULT_BYTES);
    limit(&scratch, "timeout = 600000");
    let mut command = scratch.command("--config mcp.json serve --mode direct");
    let mut gateway = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = gateway.stdin.take().unwrap();
    for _ in 0..CALLERS {
        writeln!(stdin, "{}", modern_call("s_work", "big")).unwrap();
    }
    // Until the server has sent all, or is no longer read.
    wait_until(|| logged(&scratch, "sent") > 0);
    let mut sent = 0;
    while sent < logged(&scratch, "sent") {
        sent = logged(&scratch, "sent");
        thread::sleep(Duration::from_secs(15));
    }

    let lines = BufReader::new(gateway.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.filter(|line| is_whole(line)).take(CALLERS).count(), CALLERS);
    assert_grew_less("stdio", gateway.id(), 0, BOUND_MIB);
    drop(stdin);
    assert!(gateway.wait().unwrap().success());
}

/// A command that is killed when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "moves 600 MB, which is slow in a debug build"]
fn heavy_load_of_a_sessions_suspended_commands() {
    let scratch = with_result(RESULT_BYTES);
    let call = |kind: &str| format!("--config mcp.json --session one call s/work kind={kind}");
    scratch.run(&call("small")).exits(0);
    let session = scratch.ps()[0]["sessionPid"].clone();
    let before = peak(&session);

    let start = |_| Running(scratch.command(&call("later")).spawn().unwrap());
    let commands: Vec<_> = (0..CALLERS).map(start).collect();
    wait_until(|| logged(&scratch, "later") == CALLERS);
    for command in &commands {
        kill_process(Pid::from_child(&command.0), Signal::STOP).unwrap();
    }
    scratch.run(&call("flush")).exits(0);
    assert_grew_less("session", &session, before, BOUND_MIB);
}

#[test]
#[ignore = "moves 200 MB, which is slow in a debug build"]
fn heavy_load_of_progress_that_is_never_read() {
    let scratch = with_server(
        r#"for step in $(seq 1000); do
             printf '{"jsonrpc":"2.0","method":"notifications/progress","params":'
             printf '{"progressToken":%s,"progress":%s,"message":"' "$id" "$step"; cat text; echo '"}}'
           done; echo sent >> log; reply '{}'"#,
    );
    scratch.write("text", "x".repeat(200_000));
    let gateway = serve(&scratch);
    let before = peak(gateway.child.id());
    let _unread = Caller::new(&gateway, false).call("s_work", "small");
    for _ in 0..6000 {
        if logged(&scratch, "sent") == 0 {
            thread::sleep(Duration::from_millis(100));
        }
    }
    assert_eq!(logged(&scratch, "sent"), 1);
    assert_grew_less("progress", gateway.child.id(), before, 50);
}

#[test]
fn idle_streams_cost_their_number_plus_the_servers() {
    open_idle_streams(30, 15);
}

#[test]
#[ignore = "greets 300 callers, which is slow in a debug build"]
fn heavy_load_of_idle_streams() {
    open_idle_streams(300, 30);
}

fn open_idle_streams(count: usize, bound: u64) {
    let scratch = Scratch::new();
    let entry = |number| (format!("s{number}"), json!({ "command": "./missing" }));
    let servers: Map<_, _> = (0..1019).map(entry).collect();
    scratch.write("mcp.json", json!({ "mcpServers": servers }).to_string());
    let gateway = serve(&scratch);
    let open_stream = |_| {
        let mut stream = Caller::new(&gateway, true).send("GET /mcp", "", "");
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    };
    let _first = open_stream(0);
    let before = peak(gateway.child.id());
    let _streams: Vec<_> = (1..count).map(open_stream).collect();
    assert_grew_less("streams", gateway.child.id(), before, bound);
}
