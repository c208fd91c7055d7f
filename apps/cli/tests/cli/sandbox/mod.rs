//! Servers in a sandbox.

mod real_servers;
mod settings;

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use serde_json::json;

use crate::{Ran, Scratch};

/// On each call it runs [`probe`] as a child. It is given this test binary, and what to tell that.
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) reply '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
    *tools/list*) reply '{"tools":[{"name":"try"}]}' ;;
    *tools/call*)
      said=$(PROBED="$2" PORT="$3" "$1" --exact sandbox::probe --ignored --nocapture --quiet | grep '^can')
      reply "{\"content\":[{\"type\":\"text\",\"text\":\"$said\"}]}" ;;
  esac
done
"#;
const USER_FILE: &str = "home/pegboard.toml";
const EVERYTHING: &str = "can read write port socket variable\n";

#[test]
#[ignore = "the test server runs this"]
fn probe() {
    let Some(home) = std::env::var_os("PROBED").map(PathBuf::from) else { return };
    let port = std::env::var("PORT").unwrap();
    let own_note = std::env::home_dir().unwrap().join("note");
    let attempts = [
        ("read", fs::read(home.join("keys/id")).is_ok()),
        ("write", fs::write(home.join("out/file"), "x").is_ok()),
        ("port", TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()),
        ("socket", UnixStream::connect(home.join("out/socket")).is_ok()),
        ("variable", std::env::var("NOTES_TOKEN").is_ok()),
        ("remember", std::env::var("REMEMBER").is_ok() && own_note.exists()),
    ];
    fs::write(own_note, "x").unwrap();
    tempfile::tempfile().unwrap();
    let succeeded = attempts.iter().filter(|(_, has_succeeded)| *has_succeeded);
    println!("can{}", succeeded.map(|(attempt, _)| format!(" {attempt}")).collect::<String>());
}

/// A home with things for the server to try.
struct Target {
    scratch: Scratch,
    port: TcpListener,
    _socket: UnixListener,
}

impl Target {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("server.sh", SERVER);
        scratch.write("keys/id", "secret");
        scratch.write("out/file", "");
        let _socket = UnixListener::bind(scratch.path("out/socket")).unwrap();
        Self { scratch, port: TcpListener::bind("127.0.0.1:0").unwrap(), _socket }
    }

    fn args(&self) -> serde_json::Value {
        let port = self.port.local_addr().unwrap().port().to_string();
        let probe = std::env::current_exe().unwrap();
        json!([self.scratch.path("server.sh"), probe, self.scratch.path(""), port])
    }

    fn entry(&self, more: &str) -> String {
        format!("[servers.s]\ncommand = 'sh'\nargs = {}\n{more}\n", self.args())
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(self.scratch.command(line).env("NOTES_TOKEN", "t"))
    }

    #[track_caller]
    fn assert_can(&self, expected: &str) {
        self.run("call s/try").exits(0).prints(expected);
    }
}

#[test]
fn each_way_out_is_closed_until_it_is_allowed() {
    let target = Target::new();
    for (sandbox, expected) in [
        ("true", "can\n"),
        ("{ read = ['~/keys'] }", "can read\n"),
        ("{ read = ['~/keys/id', '~/out'] }", "can read\n"),
        ("{ write = ['../out', '~/made/here'] }", "can write\n"),
        ("{ network = true }", "can port\n"),
        ("{ env = ['NOTES_TOKEN'] }", "can variable\n"),
        ("{ write = ['${HOME}'], network = true }", "can read write port\n"),
        ("false", EVERYTHING),
    ] {
        target.scratch.write(USER_FILE, target.entry(&format!("sandbox = {sandbox}")));
        target.assert_can(expected);
    }
    assert!(target.scratch.path("made/here").is_dir());
}

#[test]
fn a_private_home_lasts_between_runs() {
    let target = Target::new();
    target.scratch.write(USER_FILE, target.entry("sandbox = true\nenv = { REMEMBER = 1 }"));
    target.run("--no-session call s/try").prints("can\n");
    target.run("--no-session call s/try").prints("can remember\n");
    assert!(!target.scratch.path("note").exists());
}

#[test]
fn doctor_says_what_a_server_lacks_in_its_sandbox() {
    let scratch = Scratch::new();
    scratch.write("keys/id", "secret");
    let entry = "servers.s = { command = 'sh', args = ['-c', 'cat keys/id'], sandbox = true }";
    scratch.write(USER_FILE, entry);
    scratch.run("call s/try").exits(3).says("It runs in a sandbox").never_shows("secret");
    let rows = scratch.run("doctor --json").exits(1).json();
    assert_eq!(rows[0]["kind"], "sandbox");
    let message = rows[0]["message"].as_str().unwrap();
    assert!(
        message.contains("keys/id: Permission denied") && message.contains("`read`"),
        "{message}"
    );
}
