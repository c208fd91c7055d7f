//! A stdio server in a few lines of shell, for what only a real process shows.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{Ran, Scratch};

/// Logs each start and each message, and runs its first argument when it is called.
const SERVER: &str = r#"
echo start >> log
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
  printf '%s\n' "$line" >> log
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) reply '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
    *tools/list*) reply '{"tools":[{"name":"work","description":"Work \u001b[2J\u009b hard"}]}' ;;
    *tools/call*) eval "$1" ;;
  esac
done
"#;

pub(crate) fn with_server(on_call: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("server.sh", SERVER);
    let entry = json!({ "command": "sh", "args": ["server.sh", on_call], "env": { "API_KEY": "${KEY:-default-key}", "PORT": 80 } });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    scratch
}

#[test]
fn only_the_first_search_starts_the_server() {
    let scratch = with_server("");
    for line in ["search work", "search hard", "tools", "describe s/work"] {
        let ran = scratch
            .run(&format!("--config mcp.json {line}"))
            .exits(0)
            .never_shows("\x1b")
            .never_shows("\u{9b}");
        assert!(ran.stdout.contains(r"Work \u{1b}[2J\u{9b} hard"), "{ran:?}");
    }
    assert_eq!(scratch.read("log").matches("start").count(), 1);
    scratch.run("--config mcp.json tools --refresh --json").never_shows("\u{9b}");
    assert_eq!(scratch.read("log").matches("start").count(), 2);
}

#[test]
fn a_relative_command_has_a_catalogue_for_each_folder() {
    let scratch = with_server("");
    scratch.write("other/server.sh", SERVER.replace(r#""name":"work""#, r#""name":"rest""#));
    let tools = || {
        let mut command = scratch.command("tools --json --config");
        command.arg(scratch.path("mcp.json"));
        command
    };
    assert_eq!(Ran::of(&mut tools()).column("name"), ["work"]);
    assert_eq!(Ran::of(tools().current_dir(scratch.path("other"))).column("name"), ["rest"]);
}

#[test]
fn a_signal_ends_a_command_that_is_stuck_on_a_full_pipe() {
    let scratch = with_server(r#"reply "{\"a\":\"$(printf %0999999d 0)\"}""#);
    let mut child = scratch
        .command("--config mcp.json call s/work --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn long_integers_cross_unchanged_both_ways() {
    const BIG: &str = "123456789012345678901234567890";
    let result = format!(r#"{{"z":{BIG}, "content":[]}}"#);
    let scratch = with_server(&format!("reply '{result}'"));
    scratch
        .run(&format!("--config mcp.json call s/work n={BIG} --json"))
        .prints(&format!("{result}\n"));
    assert!(scratch.read("log").contains(&format!(r#""arguments":{{"n":{BIG}}}"#)));
}

#[test]
fn an_image_is_saved_and_its_path_printed() {
    let scratch = with_server(
        r#"reply '{"content":[{"type":"image","mimeType":"image/png","data":"AAEC"},{"type":"text","text":"after"}]}'"#,
    );
    let ran = scratch.run("--config mcp.json call s/work").never_shows("AAEC");
    let path = ran
        .stdout
        .strip_prefix("[image: image/png, 3 bytes] saved to ")
        .unwrap()
        .strip_suffix("\nafter\n")
        .unwrap();
    assert_eq!((fs::read(path).unwrap(), path.ends_with(".png")), (vec![0, 1, 2], true));
}

#[test]
fn a_crash_in_mid_call_is_an_unknown_outcome_and_leaks_nothing() {
    let scratch =
        with_server(r#"echo "key $API_KEY, port $PORT, token [$PEGBOARD_TOKEN]" >&2; exit 9"#);
    let mut command = scratch.command("--config mcp.json -v call s/work");
    let ran = Ran::of(command.env("KEY", "sk-SECRET").env("PEGBOARD_TOKEN", "SECRET"));
    ran.exits(6)
        .says("exited with status 9")
        .says("key [redacted], port 80, token []")
        .never_shows("SECRET");
    assert_eq!(scratch.read("log").matches("tools/call").count(), 1);
}

/// A script's background job ignores SIGINT, and so would its children. A handler isn't inherited.
fn let_children_be_interrupted() {
    let probe = std::process::Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap();
    if probe.success() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let _entered = runtime.enter();
        drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap());
    }
}

#[test]
fn a_signal_cancels_the_call_and_ends_a_stubborn_server() {
    let_children_be_interrupted();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        // The helper holds the pipe open for as long as it lives.
        let scratch = with_server(
            "(trap '' TERM; exec 3> alive; sleep 60; echo survived >&3) > /dev/null 2>&1 &",
        );
        std::process::Command::new("mkfifo").arg(scratch.path("alive")).status().unwrap();
        let child = scratch
            .command("--config mcp.json --no-session call s/work")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let alive = fs::File::open(scratch.path("alive")).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        Ran::from(child.wait_with_output().unwrap()).exits(code).says("interrupted");
        assert_eq!(std::io::read_to_string(alive).unwrap(), "");
        assert!(scratch.read("log").contains("notifications/cancelled"));
    }
}

#[test]
fn a_server_that_cannot_start_is_named_and_exits_3_only_when_it_is_needed() {
    let scratch = Scratch::new();
    scratch.write(
        "pegboard.toml",
        "[servers.dead]\ncommand = 'sh'\nargs = ['-c', 'echo API_KEY is not set >&2; exit 1']",
    );
    scratch.run("--config pegboard.toml --demo tools").exits(0).says("dead: could not start");
    scratch.run("trust --yes").exits(0);
    scratch.run("tools").exits(3);
    let ran = scratch.run("call dead/tool --json").exits(3).says("API_KEY is not set");
    assert_eq!(ran.json()["error"]["server"], "dead");
}
