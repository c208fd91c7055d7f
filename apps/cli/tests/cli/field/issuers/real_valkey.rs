//! One sign-in for several machines, in a shared store.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pegboard_tests::Valkey;

use super::mock::Site;
use crate::Scratch;
use crate::live_host::{LiveHost, PATIENCE};

fn machine(site: &Site, valkey: &Valkey) -> Scratch {
    let scratch = Scratch::new();
    scratch.use_site(site, "");
    scratch.use_store(&valkey.url());
    scratch
}

fn replica(machine: &Scratch) -> LiveHost {
    LiveHost::start(&mut machine.command("serve --mode search"))
}

fn works(replica: &mut LiveHost) -> bool {
    let call = serde_json::json!({ "name": "call_tool", "arguments": { "name": "s/work" } });
    replica.ask("tools/call", call)["result"]["content"][0]["text"] == "done"
}

fn refreshes(site: &Site) -> usize {
    site.requests_to("/token").iter().filter(|seen| seen.is_refresh()).count()
}

#[track_caller]
fn until_it_works_is(expected: bool, replica: &mut LiveHost) {
    let start = Instant::now();
    while works(replica) != expected {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn a_login_and_a_logout_reach_every_replica_and_a_refresh_happens_once() {
    let (site, valkey) = (Site::start(), Valkey::start());
    let machines = [(); 3].map(|()| machine(&site, &valkey));
    let mut replicas = machines.each_ref().map(replica);
    assert!(!works(&mut replicas[1]));
    machines[0].log_in(&site).exits(0);
    replicas.iter_mut().for_each(|replica| until_it_works_is(true, replica));
    for round in 1..=3 {
        site.expire_token();
        thread::scope(|scope| {
            for replica in &mut replicas {
                scope.spawn(|| assert!(works(replica)));
            }
        });
        assert_eq!(refreshes(&site), round);
    }
    // This issuer goes on taking a token that was revoked.
    machines[2].run("logout s").exits(0);
    replicas.iter_mut().for_each(|replica| until_it_works_is(false, replica));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_token_that_rotates_as_the_store_dies_is_saved_later_and_never_sent_twice() {
    let (site, valkey) = (Site::start(), Valkey::start());
    let machines = [(); 2].map(|()| machine(&site, &valkey));
    machines[0].log_in(&site).exits(0);
    let [mut first, mut second] = machines.each_ref().map(replica);
    assert!(works(&mut first) && works(&mut second));

    let valkey = Arc::new(Mutex::new(valkey));
    let dying = Arc::clone(&valkey);
    site.bend(move |seen| {
        if seen.is_refresh() {
            dying.lock().unwrap().kill();
        }
        None
    });
    site.expire_token();
    assert!(works(&mut first));
    site.bend(|_| None);

    // The second gets to the store first, and finds the spent token there.
    let signal = |signal| {
        rustix::process::kill_process(rustix::process::Pid::from_child(&first.gateway), signal)
    };
    signal(rustix::process::Signal::STOP).unwrap();
    let mut valkey = valkey.lock().unwrap();
    valkey.restart();
    valkey.command("EVAL \"for _, key in ipairs(redis.call('KEYS', 'pegboard:lock:*')) do redis.call('DEL', key) end\" 0");
    thread::scope(|scope| {
        let calling = scope.spawn(|| works(&mut second));
        while !calling.is_finished() && !valkey.command("INFO commandstats").contains("pexpire") {
            thread::sleep(Duration::from_millis(10));
        }
        signal(rustix::process::Signal::CONT).unwrap();
        assert!(calling.join().unwrap());
    });
    assert_eq!(refreshes(&site), 1);

    site.expire_token();
    assert!(works(&mut second));
}

#[test]
#[ignore = "needs valkey-server"]
fn the_address_of_a_store_that_is_down_is_told_to_the_owner_and_to_no_caller() {
    let (site, mut valkey) = (Site::start(), Valkey::start());
    let machine = machine(&site, &valkey);
    machine.log_in(&site).exits(0);
    let mut replica = replica(&machine);
    assert!(works(&mut replica));
    let url = url::Url::parse(&valkey.url()).unwrap();
    let port = format!(":{}", url.port().unwrap());
    valkey.kill();
    site.expire_token();
    let call = serde_json::json!({ "name": "call_tool", "arguments": { "name": "s/work" } });
    let reply = replica.ask("tools/call", call).to_string();
    assert!(reply.contains("store that keeps its tokens") && !reply.contains(&port), "{reply}");
    machine.run("call s/work").exits(3).says(&port);
}

#[test]
#[ignore = "needs valkey-server"]
fn an_import_brings_a_sign_in_but_not_after_its_logout() {
    let ((scratch, site), valkey) = (super::at_site(""), Valkey::start());
    scratch.log_in(&site).exits(0);
    scratch.use_store(&valkey.url());
    let other = machine(&site, &valkey);
    scratch.run("store import").exits(0).says("oauth (1)");
    other.run("call s/work").exits(0);
    other.run("logout s").exits(0);
    scratch.run("store import").exits(0).never_shows("oauth");
    // A session may keep the token for five seconds, and this issuer goes on taking it.
    other.run("--no-session call s/work").exits(4);
}
