//! `call --background`, `wait` and `cancel`.

mod held_by_a_session;
mod real_servers;
mod rmcp;

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::session_faults::wait_until;
use crate::{Ran, Scratch};

impl Scratch {
    /// Runs `call` with `rest` in the background, and gives its id.
    #[track_caller]
    fn start(&self, rest: &str) -> String {
        let ran = self.run(&format!("call --background --json {rest}")).exits(0);
        ran.json()["id"].as_str().unwrap().to_owned()
    }

    fn spawn(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn wait_until_no_session_is_left(&self) {
        let sessions = || std::fs::read_dir(self.path("home/state/sessions")).unwrap().count();
        wait_until(|| sessions() == 0);
    }
}

fn terminate(child: Child) -> Ran {
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(143)
}
