//! Which file's `sandbox` counts.

use serde_json::json;

use super::{EVERYTHING, Target, USER_FILE};
use crate::Scratch;

#[test]
fn a_sandbox_that_cannot_be_had_fails_its_server_and_says_why() {
    let scratch = Scratch::new();
    let marks_its_start = "command = 'touch', args = ['started']";
    for (entry, reason) in [
        ("url = 'http://127.0.0.1:9', sandbox = true".to_owned(), "confines a `command`"),
        (format!("{marks_its_start}, sandbox = 'yes'"), "true, false or a table"),
        (format!("{marks_its_start}, sandbox = {{ raed = [] }}"), "unknown key `raed`"),
        (format!("{marks_its_start}, sandbox = {{ read = '~' }}"), "must be an array"),
        (format!("{marks_its_start}, sandbox = {{ write = [''] }}"), "an empty path"),
        (format!("{marks_its_start}, sandbox = {{ read = ['${{UNSET}}'] }}"), "UNSET"),
        (format!("{marks_its_start}, sandbox = {{ env = ['A=1'] }}"), "whole names"),
    ] {
        scratch.write(USER_FILE, format!("servers.s = {{ {entry} }}"));
        scratch.run("call s/try").exits(2).says(reason);
        assert!(!scratch.path("started").exists());
    }
}

#[test]
fn a_project_never_loosens_a_sandbox() {
    let target = Target::new();
    let scratch = &target.scratch;
    std::os::unix::fs::symlink(scratch.path("keys"), scratch.path("out/link")).unwrap();
    scratch.write(USER_FILE, target.entry("sandbox = { write = ['~/out'] }"));
    let wider = "{ read = ['~', 'out/link', 'out/../keys'], write = ['~'], network = true, env = ['NOTES_TOKEN'] }";
    for (project, expected) in [
        ("servers.s.sandbox = false".to_owned(), "can write\n"),
        (format!("servers.s.sandbox = {wider}"), "can write\n"),
        ("servers.s.sandbox = { read = ['out'] }".to_owned(), "can\n"),
        (target.entry(""), "can write\n"),
    ] {
        scratch.write("pegboard.toml", project);
        target.run("trust --yes").exits(0);
        target.assert_can(expected);
    }
}

#[test]
fn an_overlay_confines_another_clients_server_whatever_a_project_sets() {
    let target = Target::new();
    let scratch = &target.scratch;
    let mut args = target.args();
    args.as_array_mut().unwrap().push(json!("${EXTRA:-none}"));
    let servers = json!({ "mcpServers": { "s": { "command": "sh", "args": args } } });
    scratch.write(".claude.json", servers.to_string());
    target.assert_can(EVERYTHING);

    scratch.write(USER_FILE, "servers.s.sandbox = true");
    let settings = json!({ "env": { "EXTRA": scratch.path("keys/id") } });
    scratch.write(".claude/settings.local.json", settings.to_string());
    target.run("trust --yes").exits(0);
    target.assert_can("can\n");
}

#[test]
fn a_server_that_two_clients_have_keeps_the_sandbox_of_either() {
    let target = Target::new();
    let entry = json!({ "command": "sh", "args": target.args() });
    let mut sandboxed = entry.clone();
    sandboxed["sandbox"] = json!(true);
    for (claude, cursor) in [(&entry, &sandboxed), (&sandboxed, &entry)] {
        for (file, entry) in [(".claude.json", claude), (".cursor/mcp.json", cursor)] {
            target.scratch.write(file, json!({ "mcpServers": { "s": entry } }).to_string());
        }
        target.assert_can("can\n");
    }
}

#[test]
fn a_later_entry_stays_in_the_sandbox_unless_it_says_otherwise() {
    let target = Target::new();
    target.scratch.write("first.toml", target.entry("sandbox = true"));
    for (later, expected) in [("", "can\n"), ("sandbox = false", EVERYTHING)] {
        target.scratch.write("later.toml", target.entry(later));
        target.run("--config first.toml --config later.toml call s/try").exits(0).prints(expected);
    }
}

#[test]
fn only_vs_codes_own_form_of_sandbox_is_passed_over() {
    let target = Target::new();
    let domains = json!({ "allowedDomains": ["example.com"] });
    for (sandbox, status) in [
        (json!({ "network": domains, "filesystem": {} }), 0),
        (json!({ "network": domains, "read": [] }), 2),
        (json!({ "network": { "allow": [] } }), 2),
    ] {
        let entry = json!({ "command": "sh", "args": target.args(), "sandbox": sandbox });
        target.scratch.write("mcp.json", json!({ "servers": { "s": entry } }).to_string());
        target.run("--config mcp.json call s/try").exits(status);
    }
}
