//! No caller can use up what the others need.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use pegboard::adapters::FsStore;
use pegboard::ports::{RecordKey, RecordStore};
use serde_json::json;

use crate::field::load::caller::{Caller, read_all};
use crate::gateway::Serving;
use crate::scripted::with_server;
use crate::session_faults::wait_until;
use crate::{Ran, Scratch};

/// A call with `hang` is never answered.
const ANSWER: &str = r#"case $line in *'"hang"'*) ;; *) reply '{"content":[]}' ;; esac"#;
const SERVE: &str = "--config mcp.json --config team.toml serve --mode direct";

/// A home with these limits, and the tokens of two callers.
fn team(limits: &str) -> (Scratch, [String; 2]) {
    let scratch = with_server(ANSWER);
    let settings = format!("diagnostics.enabled = true\n[limits]\ntimeout = 600000\n{limits}");
    scratch.write("team.toml", settings);
    let create = |name| scratch.run(&format!("token create {name} --grant *")).exits(0).stdout;
    let tokens = ["alice", "bob"].map(create);
    (scratch, tokens)
}

pub(super) fn via(scratch: &Scratch, gateway: &Serving, token: &str, line: &str) -> Ran {
    Ran::of(scratch.command(&format!("--via {} {line}", gateway.url)).env("PEGBOARD_TOKEN", token))
}

/// The whole response to a call that is answered at once.
fn call(gateway: &Serving, token: &str) -> String {
    read_all(Caller::new(gateway, false).with_token(token).call("s_work", "quick"))
}

#[track_caller]
fn assert_status(response: &str, status: u16) {
    assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{response}");
}

fn calls_that_ran(scratch: &Scratch) -> usize {
    scratch.read("log").matches("tools/call").count()
}

fn wait_for_outcome(scratch: &Scratch, outcome: &str) {
    wait_until(|| scratch.read("home/state/logs/access.log").contains(outcome));
}

#[test]
fn a_flood_gets_429_until_its_token_is_the_only_one() {
    let (scratch, [alice, bob]) = team("requests = 4");
    let gateway = Serving::start(&mut scratch.command(SERVE));
    let flooder = Caller::new(&gateway, false).with_token(&alice);
    let mut hanging = vec![flooder.call("s_work", "hang"), flooder.call("s_work", "hang")];
    wait_until(|| calls_that_ran(&scratch) == 2);

    let refusal = call(&gateway, &alice);
    assert_status(&refusal, 429);
    assert!(refusal.contains("retry-after: 1") && refusal.contains("Nothing ran."), "{refusal}");
    assert_status(&call(&gateway, &bob), 200);
    wait_for_outcome(&scratch, "over-share");

    scratch.run("token revoke bob").exits(0);
    wait_until(|| call(&gateway, &alice).starts_with("HTTP/1.1 200"));
    hanging.extend([flooder.call("s_work", "hang"), flooder.call("s_work", "hang")]);
    wait_until(|| calls_that_ran(&scratch) == 6);
    assert_status(&call(&gateway, &alice), 503);
}

#[test]
fn connections_that_are_kept_open_lock_nobody_out() {
    let (scratch, [alice, bob]) = team("requests = 4");
    let gateway = Serving::start(&mut scratch.command(SERVE));
    let mut in_flight = Caller::new(&gateway, false).with_token(&alice).call("s_work", "hang");
    wait_until(|| calls_that_ran(&scratch) == 1);

    let post = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: 2\r\n\r\n",
        alice.trim()
    );
    // Silent ones, refused ones, and ones whose bodies never come. There is room for 64.
    let mut open = Vec::new();
    for sent in ["", &format!("{post}{{}}"), &post] {
        for _ in 0..80 {
            let mut stream = TcpStream::connect(gateway.url.split('/').nth(2).unwrap()).unwrap();
            stream.write_all(sent.as_bytes()).ok();
            open.push(stream);
        }
        wait_until(|| call(&gateway, &bob).starts_with("HTTP/1.1 200"));
    }
    in_flight.set_nonblocking(true).unwrap();
    assert!(!matches!(in_flight.read(&mut [0]), Ok(0)), "one with a request is never closed");
}

#[test]
fn made_up_tokens_on_a_public_path_count_as_one_caller() {
    let (scratch, [alice, _]) = team("requests = 4");
    let gateway = Serving::start(&mut scratch.command(SERVE));
    let answered = |path: &str, token: &str| {
        let mut stream = TcpStream::connect(gateway.url.split('/').nth(2).unwrap()).unwrap();
        let head =
            format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}");
        write!(stream, "{head}\r\n\r\n").unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream
    };
    let hers = [(); 4].map(|()| answered("/mcp", alice.trim()));
    let _flood: Vec<_> = (0..100).map(|number| answered("/healthz", &number.to_string())).collect();
    for mut stream in hers {
        stream.set_nonblocking(true).unwrap();
        assert!(!matches!(stream.read(&mut [0]), Ok(0)));
    }
}

#[test]
fn calls_per_minute_holds_over_replicas_and_our_client_says_that_nothing_ran() {
    let (scratch, [alice, bob]) = team("");
    let replicas = [(); 2].map(|()| {
        Serving::start(scratch.command(SERVE).env("PEGBOARD_LIMITS_CALLS_PER_MINUTE", "3"))
    });
    for replica in [0, 1, 0] {
        assert_status(&call(&replicas[replica], &alice), 200);
    }
    assert_status(&call(&replicas[1], &alice), 429);
    via(&scratch, &replicas[0], &alice, "call s/work")
        .exits(3)
        .says("limits.calls_per_minute")
        .says("Nothing ran")
        .never_shows("may have run");

    let outer = Scratch::new();
    let headers = json!({ "Authorization": format!("Bearer {}", alice.trim()) });
    let entry = json!({ "url": replicas[0].url, "headers": headers });
    outer.write("mcp.json", json!({ "mcpServers": { "team": entry } }).to_string());
    let in_front =
        Serving::start(&mut outer.command("--config mcp.json serve --mode direct --no-auth"));
    let relayed = read_all(Caller::new(&in_front, false).call("team_s_work", "quick"));
    assert!(relayed.contains(r#""mayHaveRun":false"#) && relayed.contains("429"), "{relayed}");

    assert_eq!(calls_that_ran(&scratch), 3);
    assert_status(&call(&replicas[0], &bob), 200);
    wait_for_outcome(&scratch, "rate-limited");
    let metrics = Caller::new(&replicas[1], false).with_token(&bob).send("GET /metrics", "", "");
    assert!(read_all(metrics).contains(r#"outcome="rate-limited"} 1"#));
}

#[test]
fn a_count_that_another_process_keeps_locked_gives_503() {
    let (scratch, _) = team("calls_per_minute = 100");
    let gateway = Serving::start(&mut scratch.command(&format!("{SERVE} --no-auth")));
    assert_status(&call(&gateway, "none"), 200);
    let count = fs::read_dir(scratch.path("home/state/count")).unwrap().next().unwrap().unwrap();
    let count = File::open(count.path()).unwrap();
    count.lock().unwrap();
    assert_status(&call(&gateway, "none"), 503);
    assert_eq!(calls_that_ran(&scratch), 1);
    count.unlock().unwrap();
    wait_until(|| call(&gateway, "none").starts_with("HTTP/1.1 200"));
}

#[test]
fn the_stored_sample_of_a_count_opens() {
    let scratch = Scratch::new();
    let key = RecordKey::new("count", ["sample"]);
    scratch.write(&format!("count/{}.count", key.id()), include_str!("../../stored/2/count.json"));
    let then = SystemTime::UNIX_EPOCH + Duration::from_millis(1_798_214_030_333);
    let count =
        FsStore::new(scratch.path("")).increment(&key, Duration::from_secs(60), then).unwrap();
    assert_eq!((count.total, count.resets_in.as_secs()), (8, 30));
}
