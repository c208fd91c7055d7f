//! Running the binary with a person at its terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::{Ran, Scratch};

impl Scratch {
    /// stdin and stderr are a terminal, at which `typed` is waiting.
    pub(crate) fn run_typing(&self, line: &str, typed: &str) -> Ran {
        self.run_typing_with(&mut self.command(line), typed)
    }

    pub(crate) fn run_typing_with(&self, command: &mut Command, typed: &str) -> Ran {
        let mut screen = File::from(
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let terminal = File::options()
            .read(true)
            .write(true)
            .open(ptsname(&screen, []).unwrap().to_str().unwrap())
            .unwrap();
        screen.write_all(typed.as_bytes()).unwrap();
        let child = command
            .stdin(terminal.try_clone().unwrap())
            .stderr(terminal)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        // The command must let go of the terminal, or its output never ends.
        command.stdin(Stdio::null()).stderr(Stdio::null());
        let mut shown = Vec::new();
        // Linux ends a terminal's output with an error.
        screen.read_to_end(&mut shown).ok();
        Ran {
            stderr: String::from_utf8(shown).unwrap(),
            ..child.wait_with_output().unwrap().into()
        }
    }
}
