//! Background calls to servers that have no tasks.

use rustix::process::{Pid, Signal, kill_process};

use crate::gateway::Serving;
use crate::scripted::with_server;
use crate::session_faults::wait_until;
use crate::sessions::{USER_FILE, project, started};
use crate::{Ran, Scratch};

const UNTIL_TOLD: &str = r#"(while [ ! -e go ] && [ -e log ]; do sleep 0.05; done; reply '{"content":[{"type":"text","text":"built"}]}') &"#;

fn calling() -> (Scratch, String) {
    let scratch = with_server(UNTIL_TOLD);
    let id = scratch.start("--config mcp.json s/work");
    wait_until(|| scratch.read("log").contains("tools/call"));
    (scratch, id)
}

#[test]
fn its_own_session_holds_the_call_and_ends_when_the_result_is_stored() {
    let (scratch, id) = calling();
    let listed = scratch.run("pending --json");
    assert_eq!(listed.column("id"), [&*id]);
    assert_eq!(listed.column("kind"), ["task"]);
    assert_eq!(scratch.ps()[0]["background"], true);

    scratch.write("go", "");
    scratch.wait_until_no_session_is_left();
    scratch.write("elsewhere/file", "");
    let mut elsewhere = scratch.command(&format!("wait {id}"));
    Ran::of(elsewhere.current_dir(scratch.path("elsewhere"))).exits(0).prints("built\n");
    scratch.run(&format!("wait {id} --max-chars 2")).exits(0).prints("bu\n");
    scratch.run("pending --json").prints("[]\n");
    let log = scratch.read("log");
    assert_eq!((log.matches("start").count(), log.matches("tools/call").count()), (1, 1));
}

#[test]
fn cancelling_tells_the_server_and_wait_exits_5() {
    let (scratch, id) = calling();
    assert_eq!(scratch.run(&format!("cancel {id} --json")).exits(0).json()["cancelled"], true);
    let waited = scratch.run(&format!("wait {id} --json")).exits(5);
    assert_eq!(waited.json()["error"]["kind"], "cancelled");
    scratch.wait_until_no_session_is_left();
    assert!(scratch.read("log").contains("notifications/cancelled"));
}

#[test]
fn a_call_whose_session_is_stopped_or_killed_is_lost() {
    let (scratch, id) = calling();
    scratch.run("stop --all").exits(0);
    scratch.run(&format!("wait {id}")).exits(6).says("was stopped");

    let (scratch, id) = calling();
    let pid = scratch.ps()[0]["sessionPid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), Signal::KILL).unwrap();
    let waited = scratch.run(&format!("wait {id} --json")).exits(6);
    assert_eq!(waited.json()["error"]["kind"], "task-lost");
}

#[test]
fn the_commands_session_holds_it_if_there_is_one_and_otherwise_no_command_joins_it() {
    let scratch = started();
    scratch.counts("", 1);
    scratch.run(&format!("wait {}", scratch.start("s/count"))).exits(0).prints("2\n");
    scratch.counts("", 3);

    let scratch = project();
    let id = scratch.start("s/ask");
    scratch.counts("", 1);
    scratch.counts("", 1);
    let pending = scratch.run(&format!("wait {id} --json")).exits(4).json();
    assert_eq!(pending["pending"]["id"], id);
    scratch.run(&format!("resume {id} who=you")).exits(0).prints("hello you\n");

    let id = scratch.start("s/ask");
    scratch.run_typing(&format!("wait {id}"), "me\n\n").exits(0).prints("hello me\n");
}

#[test]
fn what_would_stop_a_call_stops_it_before_there_is_an_id() {
    let scratch = project();
    scratch.run("call --background s/nothing").exits(2).prints("");
    scratch.run("call --background s/count --structured").exits(2);
    scratch.run("wait task-0").exits(2).says("unknown, or has expired");
    scratch.run("cancel ../../x").exits(2).says("unknown, or has expired");
    scratch.write(USER_FILE, format!("policy.writes = 'ask'\n{}", scratch.read(USER_FILE)));
    scratch.run("call --background s/count").exits(4);
    scratch.wait_until_no_session_is_left();
    assert!(!scratch.read("log").contains("tools/call"));
}

#[test]
fn a_call_to_the_demo_or_through_a_gateway_is_collected_with_no_flags() {
    let scratch = Scratch::new();
    let id = scratch.start("--demo demo/add a=2 b=3");
    let sum = scratch.run("--demo call demo/add a=2 b=3").stdout;
    scratch.run(&format!("wait {id}")).exits(0).prints(&sum);

    let gateway = Serving::start(&mut scratch.command("--demo serve --no-auth"));
    let id = scratch.start(&format!("--via {} demo/add a=2 b=3", gateway.url));
    scratch.run(&format!("wait {id}")).exits(0).prints(&sum);
}

#[test]
fn where_no_session_can_start_the_command_holds_the_call() {
    let scratch = project();
    scratch.write("home/state/sessions", "a file is in the way");
    let ran = scratch.run("call --background s/count").exits(0).says("so this command does");
    scratch.run(&format!("wait {}", ran.stdout.trim())).exits(0).prints("1\n");
}
