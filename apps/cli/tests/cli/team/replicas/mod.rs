//! Calls that ask questions and need approvals, at several replicas.

mod caller;
mod load;
mod real_valkey;
mod server;
mod tasks;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::{fs, thread};

use caller::{Call, Reply};
use serde_json::Value;
use server::Counting;

use crate::Scratch;
use crate::gateway::Serving;

fn create_token(home: &Scratch, name: &str) -> String {
    home.run(&format!("token create {name} --grant tools/s/*")).exits(0).stdout.trim().to_owned()
}

fn serve(home: &Scratch) -> Serving {
    Serving::start(&mut home.command("serve --mode search"))
}

/// Sends `call` to each replica three times at once, and gives the one reply that `is_taken` accepts.
fn race(call: &Call, replicas: &[Serving], is_taken: fn(&Reply) -> bool) -> Reply {
    let mut replies: Vec<Reply> = thread::scope(|scope| {
        let urls = replicas.iter().flat_map(|replica| [&replica.url; 3]);
        let senders: Vec<_> = urls.map(|url| scope.spawn(|| call.send(url))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    replies.retain(is_taken);
    let messages: Vec<_> = replies.iter().map(|reply| &reply.message).collect();
    assert_eq!(messages.len(), 1, "{messages:?}");
    replies.remove(0)
}

/// Replays a host's approval, the round after it, and a terminal's approval at all `replicas`.
fn assert_each_counts_once(server: &Counting, home: &Scratch, replicas: &[Serving]) {
    let token = create_token(home, "racer");
    let is_fresh = |reply: &Reply| !reply.text().contains("used already");
    let call = Call::new(&token, "greet", "by-host");
    let asked = race(&call.answering(&call.send(&replicas[0].url)), replicas, is_fresh);
    assert_eq!(race(&call.answering(&asked), replicas, is_fresh).text(), "Hello, you");
    assert_eq!(server.runs("by-host"), [1, 1]);

    let call = Call::new(&token, "guarded", "at-terminal").headless();
    let asked = call.send(&replicas[0].url);
    home.run_typing(&format!("approve {}", asked.pending_id().unwrap()), "y\n").exits(0);
    assert_eq!(race(&call, replicas, |reply| reply.pending_id().is_none()).text(), "done");
    assert_eq!(server.runs("at-terminal"), [1, 0]);
}

fn home_with(config: &str) -> Scratch {
    let home = Scratch::new();
    home.write("home/pegboard.toml", config);
    home
}

#[test]
fn an_approval_counts_once_at_replicas_that_share_a_home() {
    let server = Counting::start();
    let home = home_with(&server.config());
    let first = serve(&home);
    assert_each_counts_once(&server, &home, &[first, serve(&home)]);
}

#[test]
fn a_call_that_its_server_turns_away_keeps_its_approval() {
    let server = Counting::start();
    let home = home_with(&server.config());
    let token = create_token(&home, "ci");
    let gateway = serve(&home);
    let by_host = Call::new(&token, "guarded", "by-host");
    let by_host = by_host.answering(&by_host.send(&gateway.url));
    let at_terminal = Call::new(&token, "guarded", "at-terminal").headless();
    let asked = at_terminal.send(&gateway.url);
    home.run_typing(&format!("approve {}", asked.pending_id().unwrap()), "y\n").exits(0);

    for call in [by_host, at_terminal] {
        server.is_refusing.store(true, Ordering::SeqCst);
        let refused = call.send(&gateway.url);
        assert!(refused.text().contains("Nothing ran"), "{}", refused.message);
        server.is_refusing.store(false, Ordering::SeqCst);
        assert_eq!(call.send(&gateway.url).text(), "done");
        assert_ne!(call.send(&gateway.url).text(), "done");
    }
}

/// Replaces the only record of `kind` with its sample, whose `member` depends on the server's port.
fn replace_with_sample(home: &Scratch, kind: &str, sample: &str, member: &str) -> PathBuf {
    let mut records = fs::read_dir(home.path(&format!("home/state/{kind}"))).unwrap();
    let path = records.next().unwrap().unwrap().path();
    let record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let value = record[member].as_str().unwrap();
    fs::write(&path, sample.replace(&member.to_uppercase(), value)).unwrap();
    path
}

#[test]
fn the_stored_samples_of_a_round_and_an_approval_open() {
    let server = Counting::start();
    let home = home_with(&server.config());
    let token = create_token(&home, "ci");
    let gateway = serve(&home);

    let call = Call::new(&token, "greet", "first");
    let asked = call.answering(&call.send(&gateway.url)).send(&gateway.url);
    replace_with_sample(
        &home,
        "round",
        include_str!("../../../stored/1/round.json"),
        "fingerprint",
    );
    assert_eq!(call.answering(&asked).send(&gateway.url).text(), "Hello, you");

    let call = Call::new(&token, "guarded", "second").headless();
    call.send(&gateway.url);
    let sample = include_str!("../../../stored/1/approval.json");
    let record = replace_with_sample(&home, "approval", sample, "binding");
    assert!(home.run("pending").exits(0).stdout.contains("the token sample"));
    let mark = format!("home/state/approved/{}", record.file_name().unwrap().display());
    home.write(&mark, include_str!("../../../stored/1/mark.json"));
    assert_eq!(call.send(&gateway.url).text(), "done");
}
