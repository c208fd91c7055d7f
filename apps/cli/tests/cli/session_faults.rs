//! A session that is killed, raced for, stale, or out of reach.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::live_host::PATIENCE;
use crate::sessions::{ENTRY, USER_FILE, project, started};
use crate::{Ran, Scratch};

fn spawn(scratch: &Scratch, line: &str) -> Child {
    scratch.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[track_caller]
pub(crate) fn wait_until(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn pid(number: &Value) -> Pid {
    Pid::from_raw(number.as_i64().unwrap().try_into().unwrap()).unwrap()
}

/// A zombie counts as gone, since nothing may reap an orphan here.
fn is_gone(number: &Value) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", &number.to_string()]).output().unwrap();
    matches!(state.stdout.trim_ascii().first(), None | Some(b'Z'))
}

fn only_session(scratch: &Scratch) -> PathBuf {
    let mut sessions = fs::read_dir(scratch.path("home/state/sessions")).unwrap();
    sessions.next().unwrap().unwrap().path()
}

#[test]
fn a_session_that_is_killed_in_a_call_sends_nothing_twice_and_leaves_nothing() {
    let scratch = started();
    scratch.counts("", 1);
    let running = scratch.ps().remove(0);
    let call = spawn(&scratch, "call s/hang");
    wait_until(|| scratch.path("hanging").exists());
    kill_process(pid(&running["sessionPid"]), Signal::KILL).unwrap();
    finish(call).exits(6).says("may have run");
    wait_until(|| is_gone(&running["pid"]));

    scratch.counts("", 1).says("its session had ended");
    scratch.counts("", 2).says_nothing();
    assert_ne!(scratch.ps()[0]["sessionPid"], running["sessionPid"]);
    assert_eq!(scratch.read("log").matches(r#""name":"hang""#).count(), 1);
}

#[test]
fn stop_keeps_a_killed_session_from_starting_again() {
    let scratch = project();
    let session = scratch.run("start --json").json()["sessionPid"].clone();
    kill_process(pid(&session), Signal::KILL).unwrap();
    wait_until(|| is_gone(&session));
    scratch.run("stop").exits(0).says("was not running");
    scratch.counts("", 1);
    assert!(scratch.ps().is_empty());
}

#[test]
fn stop_kills_a_session_that_is_stuck() {
    let scratch = started();
    scratch.counts("", 1);
    let running = scratch.ps().remove(0);
    kill_process(pid(&running["sessionPid"]), Signal::STOP).unwrap();
    scratch.run("stop --all").exits(0);
    wait_until(|| is_gone(&running["sessionPid"]) && is_gone(&running["pid"]));
}

#[test]
fn a_call_that_a_stop_cuts_off_says_so() {
    let scratch = started();
    let call = spawn(&scratch, "call s/hang");
    wait_until(|| scratch.path("hanging").exists());
    scratch.run("stop s").exits(0);
    finish(call).exits(6).says("someone stopped it");
}

#[test]
fn ctrl_c_cancels_the_call_and_keeps_the_server() {
    let scratch = started();
    scratch.write("server.sh", scratch.read("server.sh").replace("; sleep 60", ""));
    scratch.counts("", 1);
    let call = spawn(&scratch, "call s/hang");
    wait_until(|| scratch.path("hanging").exists());
    kill_process(Pid::from_child(&call), Signal::INT).unwrap();
    finish(call).exits(130).says("interrupted");
    wait_until(|| scratch.read("log").contains("notifications/cancelled"));
    scratch.counts("", 2).says_nothing();
}

#[test]
fn twenty_commands_at_once_get_one_session_and_one_server() {
    let scratch = project();
    scratch.write(USER_FILE, format!("session.auto = true\n{ENTRY}"));
    let calls: Vec<_> = (0..20).map(|_| spawn(&scratch, "call s/count")).collect();
    let count = |call| finish(call).exits(0).says_nothing().stdout.trim().parse().unwrap();
    let mut counts: Vec<u32> = calls.into_iter().map(count).collect();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=20));
}

#[test]
fn a_very_long_folder_has_a_session_and_only_its_user_can_reach_any() {
    let scratch = started();
    let mode = |path: PathBuf| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!(mode(only_session(&scratch)), 0o700);
    assert_eq!(mode(only_session(&scratch).join("socket")), 0o600);

    let long = format!("{0}/{0}", "long".repeat(50));
    scratch.write(&format!("{long}/pegboard.toml"), ENTRY);
    scratch.write(&format!("{long}/work/server.sh"), scratch.read("server.sh"));
    let run = |line: &str| {
        let mut command = scratch.command(line);
        command
            .env("PEGBOARD_HOME", scratch.path(&long))
            .current_dir(scratch.path(&long).join("work"));
        Ran::of(&mut command).exits(0)
    };
    run("start");
    run("call s/count").prints("1\n");
    run("call s/count").prints("2\n");
    run("stop").says("has ended");
}

#[test]
fn a_session_ends_with_its_project() {
    let scratch = project();
    scratch.write("work/server.sh", scratch.read("server.sh"));
    Ran::of(scratch.command("call s/count --session x").current_dir(scratch.path("work"))).exits(0);
    let running = scratch.ps().remove(0);
    fs::remove_dir_all(scratch.path("work")).unwrap();
    wait_until(|| is_gone(&running["sessionPid"]) && is_gone(&running["pid"]));
}

#[test]
fn where_no_session_can_start_the_command_runs_alone() {
    let scratch = project();
    scratch.write("home/state/sessions", "a file, where a folder must be");
    scratch.counts(" --session x", 1).says("this command runs alone").says("can't be started");
    scratch.run("start").exits(3);
}

#[test]
fn a_session_of_another_version_is_not_used_and_start_replaces_it() {
    let scratch = started();
    scratch.run("stop").exits(0);
    let socket = only_session(&scratch).join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o600)).unwrap();
    let other = std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            writeln!(stream, r#"{{"build": "9.0.0+1", "pid": 1, "new": true}}"#).unwrap();
            if let Some(Ok(ask)) = BufReader::new(&stream).lines().next() {
                fs::remove_file(&socket).unwrap();
                return ask;
            }
        }
        unreachable!()
    });
    scratch.counts("", 1).says("runs alone").says("another version");
    scratch.run("start").exits(0).says("has started");
    assert_eq!(other.join().unwrap(), r#""end""#);
    scratch.counts("", 1);
    scratch.counts("", 2);
}

#[test]
fn a_session_holds_none_of_its_starters_pipes() {
    let scratch = project();
    let start = scratch.command("start");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#""$0" start 7>&1 | cat"#])
        .arg(start.get_program())
        .current_dir(scratch.path(""));
    shell.envs(start.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ran::of(&mut shell).exits(0).says("has started");
}
