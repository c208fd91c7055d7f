//! The tasks of the 2026-07-28 extension, on rmcp over HTTP.

use std::fs;

use pegboard::ports::RecordKey;
use pegboard_tests::{Listener, RmcpTaskServer};
use serde_json::Value;

use super::terminate;
use crate::gateway::Serving;
use crate::session_faults::wait_until;
use crate::{Ran, Scratch, in_session};

fn with_rmcp() -> (Scratch, RmcpTaskServer, Listener) {
    let (scratch, (server, listener)) = (Scratch::new(), RmcpTaskServer::listen());
    scratch.write("home/pegboard.toml", format!("servers.s.url = '{}'", listener.url()));
    (scratch, server, listener)
}

#[test]
fn one_command_starts_a_task_and_another_collects_it_with_no_process_in_between() {
    let (scratch, server, _listener) = with_rmcp();
    let id = scratch.start("s/build");
    if !in_session() {
        scratch.wait_until_no_session_is_left();
    }
    server.finish();
    scratch.run(&format!("wait {id}")).exits(0).prints("built\n");
    server.forget();
    scratch.run(&format!("wait {id}")).exits(0).prints("built\n");
    assert_eq!(server.calls(), 1);
}

#[test]
fn a_signal_cancels_a_call_and_leaves_a_task_that_is_only_waited_for() {
    let (scratch, server, _listener) = with_rmcp();
    let has_polled = |command: &str| {
        let mut child = scratch.spawn(command);
        let polls = server.polls();
        wait_until(|| server.polls() > polls + 1);
        assert!(child.try_wait().unwrap().is_none());
        child
    };
    terminate(has_polled("call s/build"));
    wait_until(|| server.running() == 0);

    let id = scratch.start("s/build");
    terminate(has_polled(&format!("wait {id}"))).says("The call goes on");
    assert_eq!(server.running(), 1);
    scratch.run(&format!("cancel {id}")).exits(0);
    wait_until(|| server.running() == 0);
    scratch.run(&format!("wait {id}")).exits(5);
}

#[test]
fn a_task_that_the_server_has_lost_exits_6() {
    let (scratch, server, _listener) = with_rmcp();
    let id = scratch.start("s/build");
    server.forget();
    scratch.run(&format!("wait {id}")).exits(6).says("has lost the task");
    assert_eq!(server.calls(), 1);
}

#[test]
fn a_tasks_question_is_asked_at_a_terminal_or_is_pending() {
    let (scratch, server, _listener) = with_rmcp();
    scratch.run_typing("call s/greet", "you\n\n").exits(0).prints("hello you\n");
    let pending_id = |ran: Ran| ran.exits(4).json()["pending"]["id"].as_str().unwrap().to_owned();
    for line in ["call s/greet".to_owned(), format!("wait {}", scratch.start("s/greet"))] {
        let id = pending_id(scratch.run(&format!("{line} --json")));
        scratch.run(&format!("resume {id} name=me")).exits(0).prints("hello me\n");
    }
    assert_eq!(server.calls(), 3);
}

#[test]
fn a_task_behind_a_gateway_is_collected_and_cancelled_through_it() {
    let (scratch, server, _listener) = with_rmcp();
    let gateway = Serving::start(&mut scratch.command("serve --no-auth"));
    let start = |tool: &str| scratch.start(&format!("--via {} s/{tool}", gateway.url));
    let cancelled = start("build");
    wait_until(|| server.running() == 1);
    scratch.run(&format!("cancel {cancelled}")).exits(0);
    wait_until(|| server.running() == 0);
    scratch.run(&format!("wait {cancelled}")).exits(5);

    let (built, greeted) = (start("build"), start("greet"));
    server.finish();
    scratch.run(&format!("wait {built}")).exits(0).prints("built\n");
    scratch.run(&format!("wait {greeted}")).exits(4);
    scratch.run(&format!("resume {greeted} name=me")).exits(0).prints("hello me\n");

    let lost = start("build");
    wait_until(|| server.running() == 1);
    server.forget();
    scratch.run(&format!("wait {lost}")).exits(6);
    assert_eq!(server.calls(), 4);
}

#[test]
fn the_stored_samples_open() {
    let (scratch, server, _listener) = with_rmcp();
    // An entry's fingerprint depends on its port, so the samples take those of new records.
    scratch.start("s/build");
    scratch.run("call s/greet").exits(4);
    let fingerprint = |kind: &str, pointer: &str| {
        let files = fs::read_dir(scratch.path(&format!("home/state/{kind}"))).unwrap();
        let mut records = files.filter_map(|file| {
            serde_json::from_slice::<Value>(&fs::read(file.unwrap().path()).ok()?).ok()
        });
        records.next().unwrap().pointer(pointer).unwrap().as_str().unwrap().to_owned()
    };
    let put = |kind: &str, id: &str, sample: &str| {
        scratch.write(&format!("home/state/{kind}/{}", RecordKey::new(kind, [id]).id()), sample);
    };
    let asking = include_str!("../../stored/2/background-asking.json")
        .replace("FINGERPRINT", &fingerprint("background", "/fingerprint"));
    let pending = include_str!("../../stored/2/pending-task.json")
        .replace("FINGERPRINT", &fingerprint("pending", "/ticket/fingerprint"));
    put("background", "task-asking", &asking);
    put("pending", "sample", &pending);
    put("background", "task-ended", include_str!("../../stored/2/background-ended.json"));
    put("background-result", "task-ended", include_str!("../../stored/2/background-result.json"));

    scratch.run("wait task-ended").exits(0).prints("built long ago\n");
    for id in ["task-asking", "sample"] {
        scratch.run(&format!("resume {id} name=me")).exits(6).says("has lost the task");
    }
    assert_eq!(server.calls(), 2);
}
