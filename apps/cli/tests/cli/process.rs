//! The binary as a process: a stderr that nobody reads, and signals.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::live_host::{LiveHost, PATIENCE, lines_of};
use crate::scripted::with_server;

/// Under `-v` each of these lines is logged, which is several times what a gateway keeps.
const NOISY: &str = r#"yes "noise $(printf %0400d 0)" | head -n 8000; reply '{}'"#;

fn gateway_that_nobody_listens_to(scratch: &crate::Scratch) -> LiveHost {
    let mut command = scratch.command("-v --config mcp.json serve");
    let mut host = LiveHost::start(command.stderr(Stdio::piped()));
    assert!(host.call("s_work")["result"].is_object());
    host
}

#[test]
fn a_gateway_whose_stderr_is_full_answers_and_stops() {
    let scratch = with_server(NOISY);
    let mut host = gateway_that_nobody_listens_to(&scratch);
    kill_process(Pid::from_child(&host.gateway), Signal::TERM).unwrap();
    // `wait` would close its stdin, which also ends it.
    let _stdin = host.gateway.stdin.take();
    assert!(host.gateway.wait().unwrap().success());
}

#[test]
fn a_late_reader_is_told_how_many_lines_were_dropped() {
    let scratch = with_server(NOISY);
    let mut host = gateway_that_nobody_listens_to(&scratch);
    let log = lines_of(host.gateway.stderr.take().unwrap());
    let mut written = 0;
    let dropped: usize = loop {
        let line = log.recv_timeout(PATIENCE).unwrap();
        match line.split_once("lines dropped, since stderr was not read: ") {
            Some((_, count)) => break count.parse().unwrap(),
            None => written += usize::from(line.contains("noise")),
        }
    };
    // A few lines about the call itself are among the dropped ones.
    assert!(written > 0 && (8000..8010).contains(&(written + dropped)), "{written} + {dropped}");
}

#[test]
fn a_command_drops_no_line() {
    let ran = with_server(NOISY).run("--no-session -v --config mcp.json call s/work");
    assert_eq!((ran.code, ran.stderr.matches("noise").count()), (0, 8000));
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_signal_stays_ignored() {
    let scratch = with_server("reply '{}'");
    let mut nohup = std::process::Command::new("nohup");
    nohup.arg(crate::binary()).args(["--config", "mcp.json", "serve"]);
    nohup.current_dir(scratch.path("")).env("HOME", scratch.path(""));
    let mut host = LiveHost::start(nohup.env("PEGBOARD_HOME", scratch.path("home")));
    kill_process(Pid::from_child(&host.gateway), Signal::HUP).unwrap();
    assert!(host.call("s_work")["result"].is_object());
}
