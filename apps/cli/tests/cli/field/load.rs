//! Callers that are many, slow or gone.

pub(crate) mod caller;
#[cfg(target_os = "linux")]
mod memory;

use std::io::{Read, Write};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use self::caller::{Caller, read_all};
use crate::Scratch;
use crate::gateway::Serving;
use crate::live_host::LiveHost;
use crate::scripted::with_server;
use crate::session_faults::wait_until;

/// A call with `big` gets the file `result`. One with `later` gets it once a call has `flush`.
const ANSWER: &str = r#"
big() { printf '{"jsonrpc":"2.0","id":%s,"result":' "$1"; cat result; echo '}'; echo sent >> log; }
case $line in
  *'"big"'*) big "$id" ;;
  *'"later"'*) waiting="$waiting $id" ;;
  *'"flush"'*) for each in $waiting; do big "$each"; done; waiting=; reply '{"content":[]}' ;;
  *) reply '{"content":[]}' ;;
esac"#;

/// More than the system's buffers take from a caller who doesn't read.
const PAST_BUFFERS: usize = 8_000_000;

fn with_result(bytes: usize) -> Scratch {
    let scratch = with_server(ANSWER);
    let text = "x".repeat(bytes);
    scratch.write("result", format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#));
    scratch
}

/// Calls keep a long timeout, since a debug build is slow.
fn limit(scratch: &Scratch, limits: &str) {
    let entries = scratch.read("mcp.json");
    scratch.write("mcp.json", entries.replace(r#""command""#, r#""timeout":600000,"command""#));
    scratch.write("home/pegboard.toml", format!("[limits]\n{limits}"));
}

fn serve(scratch: &Scratch) -> Serving {
    Serving::start(&mut scratch.command("--config mcp.json serve --mode direct --no-auth"))
}

fn logged(scratch: &Scratch, part: &str) -> usize {
    scratch.read("log").matches(part).count()
}

#[test]
fn a_caller_that_reads_nothing_is_in_flight_until_it_is_dropped() {
    for is_legacy in [false, true] {
        let scratch = with_result(PAST_BUFFERS);
        limit(&scratch, "timeout = 3000\nrequests = 1");
        let gateway = serve(&scratch);
        let caller = Caller::new(&gateway, is_legacy);
        let mut unread = caller.call("s_work", "big");
        let mut start = [0; 200_000];
        unread.read_exact(&mut start).unwrap();

        let status = || read_all(caller.call("s_work", "small"))[9..12].to_owned();
        assert_eq!(status(), "503");
        wait_until(|| status() == "200");
        assert!(start.len() + read_all(unread).len() < PAST_BUFFERS);
    }
}

#[test]
fn a_host_that_reads_nothing_is_dropped() {
    let scratch = with_result(1_000_000);
    limit(&scratch, "timeout = 1000");
    let mut command = scratch.command("--config mcp.json serve --mode direct");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut gateway = command.spawn().unwrap();
    let mut stdin = gateway.stdin.take().unwrap();
    writeln!(stdin, "{}", caller::modern_call("s_work", "big")).unwrap();

    let log = crate::live_host::lines_of(gateway.stderr.take().unwrap());
    let warning = log.recv_timeout(crate::live_host::PATIENCE).unwrap();
    assert!(warning.contains("was dropped (limits.timeout)"), "{warning}");
    // Its call ran, so the status is not the one for a wrong command.
    assert_eq!(gateway.wait().unwrap().code(), Some(6));
}

#[test]
fn a_session_keeps_a_gateway_that_waits_for_a_slow_reader() {
    let scratch = with_result(PAST_BUFFERS);
    limit(&scratch, "timeout = 3000\nreply_bytes = 1000000");
    let entries = scratch.read("mcp.json");
    scratch.write("mcp.json", entries.replace(r#""command""#, r#""share":true,"command""#));
    let gateway = serve(&scratch);
    let caller = Caller::new(&gateway, false);
    let mut slow = caller.call("s_work", "big");
    slow.read_exact(&mut [0; 200_000]).unwrap();
    assert_eq!(scratch.ps().len(), 1);

    // The first of these waits at the gateway, which leaves the second unread in the session.
    let others = [(); 2].map(|()| caller.call("s_work", "big"));
    let others = others.map(|stream| thread::spawn(|| read_all(stream)));
    for _ in 0..100 {
        slow.read_exact(&mut [0; 64 << 10]).unwrap();
        thread::sleep(Duration::from_millis(100));
    }
    read_all(slow);
    for other in others {
        let response = other.join().unwrap();
        assert!(response.len() > PAST_BUFFERS, "{response}");
    }
}

/// Gives the server's log once the gateway has ended.
fn terminate_after_hanging_up(on_call: &str, limits: &str) -> String {
    let scratch = with_server(on_call);
    limit(&scratch, limits);
    let gateway = serve(&scratch);
    let call = Caller::new(&gateway, true).call("s_work", "small");
    wait_until(|| logged(&scratch, "tools/call") == 1);
    drop(call);
    drop(gateway);
    scratch.read("log")
}

#[test]
fn a_shutdown_lets_a_call_finish_whose_caller_has_hung_up() {
    let log = terminate_after_hanging_up("(sleep 4; echo finished >> log; reply '{}') &", "");
    assert!(log.contains("finished") && !log.contains("cancelled"), "{log}");
}

#[test]
fn a_shutdown_cancels_a_call_that_does_not_finish() {
    let log = terminate_after_hanging_up("", "timeout = 2000");
    assert_eq!(log.matches("notifications/cancelled").count(), 1, "{log}");
}

#[test]
fn a_signal_cancels_a_hosts_calls() {
    let scratch = with_server("");
    let mut host = LiveHost::start(&mut scratch.command("--config mcp.json serve --mode direct"));
    host.begin("tools/call", json!({ "name": "s_work" }));
    wait_until(|| logged(&scratch, "tools/call") == 1);
    // `wait` would close its stdin, which also ends it.
    let _stdin = host.gateway.stdin.take();
    kill_process(Pid::from_child(&host.gateway), Signal::TERM).unwrap();
    assert!(host.gateway.wait().unwrap().success());
    assert_eq!(logged(&scratch, "notifications/cancelled"), 1);
}

#[test]
fn made_up_names_are_no_labels_and_stay_text_in_the_log() {
    let scratch = with_result(0);
    scratch.write("more.toml", "diagnostics.enabled = true");
    let token = scratch.run("token create ci --grant tools/s/work diagnostics.*").exits(0).stdout;
    let gateway = Serving::start(
        &mut scratch.command("--config mcp.json --config more.toml serve --mode search"),
    );
    let caller = Caller::new(&gateway, false).with_token(&token);
    let call = |name: &str| read_all(caller.call_with("call_tool", json!({ "name": name })));
    for number in 0..50 {
        call(&format!("s/made-up-{number}\"}} 1\n\u{1b}[2J\u{2028}"));
    }
    call("s/work");

    let metrics = read_all(caller.send("GET /metrics", "", ""));
    assert!(!metrics.contains("made-up"), "{metrics}");
    assert!(metrics.contains(r#"{server="s",tool="(other)",outcome="denied"} 50"#), "{metrics}");
    assert!(metrics.contains(r#"{server="s",tool="work",outcome="ok"} 1"#), "{metrics}");
    drop(gateway);
    let log = scratch.read("home/state/logs/access.log");
    assert_eq!((log.lines().count(), log.matches("made-up").count()), (51, 50));
    assert!(!log.contains(['\u{1b}', '\u{2028}']) && !log.contains(r"\u001b"), "{log}");
}
