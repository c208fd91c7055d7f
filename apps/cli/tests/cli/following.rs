//! `serve` follows its config files, and trust.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::Scratch;
use crate::live_host::{LiveHost, PATIENCE, lines_of};
use crate::scripted::with_server;

const USER_FILE: &str = "home/pegboard.toml";
const TELLS_ITS_PID: &str = r#"reply "{\"pid\":$$}""#;

fn entry(name: &str, on_call: &str) -> String {
    format!("servers.{name} = {{ command = 'sh', args = ['server.sh', '{on_call}', '{name}'] }}\n")
}

fn server(name: &str) -> String {
    entry(name, TELLS_ITS_PID)
}

fn serve(scratch: &Scratch, flags: &str) -> (LiveHost, Receiver<String>) {
    let mut command = scratch.command(&format!("serve --mode direct{flags}"));
    let mut host = LiveHost::start(command.stderr(Stdio::piped()));
    let log = lines_of(host.gateway.stderr.take().unwrap());
    (host, log)
}

/// The log up to the first line that has `part`.
fn log_until(log: &Receiver<String>, part: &str) -> String {
    let mut lines = String::new();
    while !lines.contains(part) {
        lines += &log.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no {part:?} in {lines}"));
        lines.push('\n');
    }
    lines
}

impl LiveHost {
    pub(crate) fn tools(&mut self) -> Vec<Value> {
        let list = self.ask("tools/list", json!({}));
        list["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].clone())
            .collect()
    }

    /// Lists only when it is told of a change, as a host does.
    pub(crate) fn wait_for_tools(&mut self, expected: &[&str]) {
        loop {
            self.wait_for(|message| message["method"] == "notifications/tools/list_changed");
            if self.tools() == expected {
                return;
            }
        }
    }

    fn pid_of(&mut self, tool: &str) -> u64 {
        let response = self.call(tool);
        response["result"]["pid"].as_u64().unwrap_or_else(|| panic!("{response}"))
    }
}

#[test]
fn only_a_changed_server_is_restarted_and_its_call_finishes_first() {
    let scratch = with_server("");
    let waits = format!("echo > begun; read _ < go; {TELLS_ITS_PID}");
    for pipe in ["begun", "go"] {
        std::process::Command::new("mkfifo").arg(scratch.path(pipe)).status().unwrap();
    }
    scratch.write(USER_FILE, server("kept") + &entry("edited", &waits) + &server("gone"));
    let (mut host, _log) = serve(&scratch, "");
    let kept = host.pid_of("kept_work");
    let slow = host.begin("tools/call", json!({ "name": "edited_work" }));
    scratch.read("begun");

    scratch.write(USER_FILE, server("kept") + &server("edited") + &server("new"));
    host.wait_for_tools(&["kept_work", "edited_work", "new_work"]);
    assert_eq!(host.pid_of("kept_work"), kept);
    let restarted = host.pid_of("edited_work");
    scratch.write("go", "\n");
    let finished = host.wait_for(|message| message["id"] == slow);
    assert_ne!(finished["result"]["pid"].as_u64().unwrap(), restarted);
}

#[test]
fn trust_is_followed_even_while_another_file_is_broken() {
    let scratch = with_server("");
    scratch.write(USER_FILE, server("own"));
    scratch.write("pegboard.toml", server("project"));
    let (mut host, log) = serve(&scratch, "");
    host.pid_of("own_work");
    scratch.run("trust --yes").exits(0);
    host.wait_for_tools(&["own_work", "project_work"]);

    scratch.write(USER_FILE, "[servers");
    assert!(log_until(&log, "stays in force").contains("pegboard.toml:1:"));
    scratch.run("trust --revoke").exits(0);
    host.wait_for_tools(&["own_work"]);
    assert!(!log_until(&log, "not trusted").contains("stays in force"));
    assert!(host.call("project_work")["error"].is_object());

    scratch.write(USER_FILE, server("mended"));
    host.wait_for_tools(&["mended_work"]);
}

#[test]
fn a_save_in_progress_loosens_nothing_and_holds_up_no_other_file() {
    let scratch = with_server("");
    let (policy, deny) = (scratch.path("pegboard.toml"), "policy.deny = ['secret/*']");
    scratch.write("pegboard.toml", deny);
    scratch.write(USER_FILE, server("secret"));
    let (mut host, _log) = serve(&scratch, "");
    scratch.write(USER_FILE, server("secret") + &server("new"));
    // The policy's file is never whole, and never still, until the other has been taken.
    for round in 0.. {
        fs::remove_file(&policy).unwrap();
        assert!(host.call("secret_work")["error"].is_object());
        fs::write(&policy, format!("# {round}")).unwrap();
        let tools = host.tools();
        if !tools.is_empty() {
            assert_eq!(tools, ["new_work"]);
            break;
        }
    }
    host.wait_for_tools(&["secret_work", "new_work"]);
}

#[test]
fn a_change_that_means_nothing_is_not_announced() {
    let scratch = with_server("");
    scratch.write(".claude.json", r#"{"numStartups": 1}"#);
    scratch.write("skills/a/SKILL.md", "---\nname: a\ndescription: b\n---\n");
    let settings = "skills.dirs = ['../skills']\ndiagnostics.enabled = true\n";
    scratch.write(USER_FILE, server("s") + settings);
    let (_host, log) = serve(&scratch, " -v");
    // The warning shows that the file was read.
    scratch.write(".claude.json", r#"{"numStartups": 2, "servers": {}}"#);
    log_until(&log, "`servers` is not read");
    scratch.write(".claude.json", r#"{"numStartups": 3, "mcp_servers": {}}"#);
    assert!(!log_until(&log, "`mcp_servers` is not read").contains("the config has changed"));
    scratch.write(USER_FILE, server("s") + settings + "limits.hits = 3");
    log_until(&log, "the config has changed");
}

#[test]
fn no_reload_reads_the_config_once() {
    let scratch = with_server("");
    scratch.write(USER_FILE, server("s"));
    let (mut fixed, _log) = serve(&scratch, " --no-reload");
    let (mut following, _log) = serve(&scratch, "");
    for name in ["t", "u"] {
        scratch.write(USER_FILE, server(name));
        following.wait_for_tools(&[&format!("{name}_work")]);
    }
    fixed.pid_of("s_work");
}

#[test]
fn servers_from_a_pipe_and_built_in_ones_outlast_a_reload() {
    let scratch = with_server("");
    std::process::Command::new("mkfifo").arg(scratch.path("piped.toml")).status().unwrap();
    let path = scratch.path("piped.toml");
    std::thread::spawn(|| fs::File::create(path).unwrap().write_all(server("s").as_bytes()));
    let (mut host, log) = serve(&scratch, " -v --demo --config piped.toml");
    let pid = host.pid_of("s_work");
    scratch.write(USER_FILE, "policy.deny = ['demo/add']");
    log_until(&log, "the config has changed");
    while host.tools().contains(&"demo_add".into()) {}
    assert!(host.tools().contains(&"demo_factorize".into()));
    assert_eq!(host.pid_of("s_work"), pid);
}
