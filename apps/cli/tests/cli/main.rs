//! The binary, run as a user runs it, in a scratch home.

#![cfg(test)]

#[cfg(unix)]
mod agreement;
#[cfg(unix)]
mod background;
mod bench;
#[cfg(unix)]
mod calling;
#[cfg(unix)]
mod calling_schemas;
#[cfg(target_os = "linux")]
mod clients;
#[cfg(target_os = "linux")]
mod clients_rules;
#[cfg(target_os = "linux")]
mod clients_sources;
mod config;
mod demo;
#[cfg(unix)]
mod diagnostics;
#[cfg(unix)]
mod field;
#[cfg(unix)]
mod following;
#[cfg(unix)]
mod gateway;
#[cfg(unix)]
mod hosts;
#[cfg(unix)]
mod live_host;
mod mistakes;
mod model;
#[cfg(target_os = "linux")]
mod moving;
#[cfg(unix)]
mod nginx;
#[cfg(unix)]
mod pending;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod real_servers;
#[cfg(unix)]
mod review;
#[cfg(unix)]
mod roots;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(unix)]
mod saved_index;
#[cfg(unix)]
mod scripted;
#[cfg(unix)]
mod searching;
#[cfg(unix)]
mod session_faults;
#[cfg(unix)]
mod sessions;
mod setup;
#[cfg(unix)]
mod sharing;
#[cfg(unix)]
mod skills;
#[cfg(target_os = "linux")]
mod stored;
#[cfg(unix)]
mod team;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod trust;
#[cfg(unix)]
mod tutorial;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// `TEST_PEGBOARD` names another build to test, such as one that still has a fault.
fn binary() -> PathBuf {
    match std::env::var_os("TEST_PEGBOARD") {
        Some(path) => path.into(),
        None => env!("CARGO_BIN_EXE_pegboard").into(),
    }
}

/// A home and working directory that no other test shares.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(line.split(' ')).current_dir(self.0.path()).env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.0.path())
            .env("PEGBOARD_HOME", self.path("home"));
        if in_session() {
            command.env("PEGBOARD_SESSION", session_for(line));
        }
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.path("home/state/sessions").exists() {
            self.command("stop --all").output().ok();
        }
    }
}

const IN_SESSION: &str = "TEST_IN_SESSION";

/// Whether this is the second run of the tests, in which each command is given a session.
fn in_session() -> bool {
    std::env::var_os(IN_SESSION).is_some()
}

/// A session has one set of `--config` files, so each set needs a name.
fn session_for(line: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    let files = words.windows(2).filter(|pair| pair[0] == "--config").map(|pair| pair[1]);
    format!("{:?} {}", files.collect::<Vec<_>>(), words.contains(&"--demo"))
}

#[cfg(unix)]
#[test]
fn every_test_passes_in_a_session_too() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    // These choose their sessions themselves.
    tests.args(["--skip", "session", "--skip", "sharing::"]).env(IN_SESSION, "1");
    let ran = Ran::of(&mut tests);
    assert!(ran.code == 0 && !ran.stdout.contains(" 0 passed"), "{}", ran.stdout);
}

#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    fn prints(self, expected: &str) -> Self {
        assert_eq!(self.stdout, expected, "{self:#?}");
        self
    }

    #[track_caller]
    fn says(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "no {part:?} in {self:#?}");
        self
    }

    #[track_caller]
    fn never_shows(self, part: &str) -> Self {
        assert!(
            !self.stdout.contains(part) && !self.stderr.contains(part),
            "{part:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// One member of each object in a JSON array.
    #[track_caller]
    fn column(&self, key: &str) -> Vec<Value> {
        self.json().as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
