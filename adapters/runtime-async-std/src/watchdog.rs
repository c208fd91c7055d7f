//! Ending a server's process group when this process dies without warning.
//!
//! Linux's parent-death signal reaches no grandchild, such as the server behind `npx`, and comes
//! when the spawning thread ends. A shell that waits on a pipe has neither fault.
//!
//! `runtime-tokio` has its own copy, since no adapter depends on another. Change both.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Nothing is written to its stdin, so `read` returns only when this process is gone.
const SCRIPT: &str = r#"read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1""#;

/// Dropping it calls it off.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// `None` where there is no shell. The server then runs without one.
    pub(crate) fn over(group: u32) -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "pegboard-watchdog", &group.to_string()]);
        // In a group of its own, it outlives a signal to ours.
        shell.env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            self.0.wait().ok();
        }
    }
}
