//! The tutorial's commands, as they are written. `.ci/wheel` does its first step.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::live_host::LiveHost;
use crate::real_servers::installed;
use crate::{Ran, Scratch};

/// `program`, in the scratch home, with `pegboard` on its PATH.
fn in_home(scratch: &Scratch, program: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_pegboard")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(program);
    command.current_dir(scratch.path("work")).env_clear().env("PATH", path);
    command.env("HOME", scratch.path("")).env("PEGBOARD_HOME", scratch.path("home"));
    command.env("npm_config_offline", "true");
    command
}

/// Does what the host would with the entry that `install` has left it.
fn read_the_note_as_the_host(scratch: &Scratch) -> Value {
    let config: Value = serde_json::from_str(&scratch.read(".claude.json")).unwrap();
    let entry = &config["mcpServers"]["pegboard"];
    let mut command = in_home(scratch, entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let arguments = json!({ "path": scratch.path("notes/today.txt") });
    let call = json!({ "name": "files_read_text_file", "arguments": arguments });
    LiveHost::that_can(&mut command, &json!({})).ask("tools/call", call)
}

#[test]
#[ignore = "needs the servers that .ci/run installs"]
fn real_servers_are_added_called_and_given_to_a_host_as_the_tutorial_says() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/tutorial.md");
    let page = std::fs::read_to_string(page).unwrap();
    let scratch = Scratch::new();
    // `npx` finds the server there, and so downloads nothing.
    scratch.write("work/package.json", "{}");
    symlink(installed("node_modules"), scratch.path("work/node_modules")).unwrap();

    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut hosts_result = Value::Null;
    for line in blocks.flat_map(str::lines) {
        let ran = Ran::of(in_home(&scratch, "sh").args(["-c", line])).exits(0);
        // A comment is part of what its command prints.
        if let Some((_, printed)) = line.split_once("    # ") {
            assert!(ran.stdout.contains(printed), "{line}: {ran:#?}");
        }
        if line == "pegboard doctor" {
            hosts_result = read_the_note_as_the_host(&scratch);
        }
    }
    assert_eq!(hosts_result["result"]["content"][0]["text"], "buy milk\n", "{hosts_result}");
    assert!(!scratch.read(".claude.json").contains("pegboard"));
}
