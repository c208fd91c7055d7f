//! Servers under a Pegboard that is at a terminal, or is killed.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::scripted::with_server;

/// Makes the terminal that is its stdin the command's own, as a shell does for a job.
#[allow(unsafe_code, reason = "std has no other way to give a child a controlling terminal")]
fn in_the_foreground(command: &mut Command) -> &mut Command {
    let stdin = std::io::stdin();
    let take_terminal = move || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(&stdin)?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(take_terminal) }
}

fn starts_a_server_at_a_terminal(shell: &str) {
    let scratch = with_server("");
    let entry = json!({ "command": shell, "args": ["-ic", "sh server.sh 'reply {}'"] });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    let mut command = scratch.command("--config mcp.json --json call s/work");
    scratch.run_typing_with(in_the_foreground(&mut command), "").exits(0).prints("{}\n");
}

#[test]
fn an_interactive_shell_can_start_a_server() {
    starts_a_server_at_a_terminal("sh");
}

#[test]
#[ignore = "needs the shells that .ci/run installs"]
fn real_shells_can_start_a_server_when_interactive() {
    for shell in ["bash", "zsh", "fish"] {
        starts_a_server_at_a_terminal(shell);
    }
}

#[test]
fn a_busy_server_ends_when_pegboard_is_killed() {
    // The server holds the pipe `alive` open until it dies.
    let scratch = with_server("exec 3> alive; sleep 30; echo survived >&3");
    Command::new("mkfifo").arg(scratch.path("alive")).status().unwrap();
    let mut command = scratch.command("--config mcp.json call s/work");
    let mut call = command.env_remove("PEGBOARD_SESSION").stderr(Stdio::null()).spawn().unwrap();
    let alive = File::open(scratch.path("alive")).unwrap();
    call.kill().unwrap();
    call.wait().unwrap();
    assert_eq!(std::io::read_to_string(alive).unwrap(), "");
}
