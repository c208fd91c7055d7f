//! `uninstall` undoes what `install` did, and no more.

use serde_json::json;

use super::{CLAUDE, CODEX, OWN};
use crate::{Ran, Scratch};

fn moved_from_claude() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_servers(CLAUDE, json!({"db": {"command": "a"}}));
    scratch.run("install claude-code --move").exits(0);
    scratch
}

#[test]
fn another_pegboard_home_is_warned_of_and_the_right_one_still_puts_back() {
    let scratch = moved_from_claude();
    let mut elsewhere = scratch.command("uninstall claude-code");
    Ran::of(elsewhere.env("PEGBOARD_HOME", scratch.path("other"))).exits(0).says("no record");
    scratch.run("uninstall claude-code").exits(0).says("put back: db");
}

#[test]
fn a_gateway_that_the_user_wrote_is_restored() {
    let scratch = Scratch::new();
    scratch.write_servers(CLAUDE, json!({"pb": {"command": "pegboard", "args": ["serve"]}}));
    let before = scratch.read(CLAUDE);
    scratch.run("install claude-code").exits(0);
    for _ in 0..2 {
        scratch.run("uninstall claude-code").exits(0).says("the entry that you wrote");
        assert_eq!(scratch.read(CLAUDE), before);
    }
}

#[test]
fn a_command_that_became_a_url_goes_back_with_its_type() {
    let scratch = moved_from_claude();
    scratch.replace(OWN, "command = \"a\"", "url = 'http://127.0.0.1:1'");
    scratch.run("uninstall claude-code").exits(0);
    let remote = json!({"type": "http", "url": "http://127.0.0.1:1"});
    assert_eq!(scratch.servers_in(CLAUDE)["db"], remote);
}

#[test]
fn a_hosts_settings_leave_a_shared_entry_with_it() {
    let scratch = moved_from_claude();
    let before = scratch.read(OWN);
    let codex = "[mcp_servers.db]\ncommand = 'a'\nenabled_tools = ['x']\ntool_timeout_sec = 2\n";
    scratch.write(CODEX, codex);
    scratch.run("install codex --move").exits(0).says("moved to pegboard.toml: db");
    scratch.run("uninstall codex").exits(0);
    assert_eq!(scratch.read(OWN), before);
}

#[test]
fn a_removed_entrys_globs_leave_the_policy() {
    let scratch = Scratch::new();
    scratch.write(OWN, "[policy]\ndeny = ['mine/*']\n");
    scratch.write(CODEX, "[mcp_servers.db]\ncommand = 'a'\ndisabled_tools = ['x']\n");
    scratch.run("install codex --move").exits(0);
    scratch.run("remove db").exits(0);
    scratch.run("uninstall codex").exits(0);
    assert_eq!(scratch.read(OWN).trim(), "[policy]\ndeny = ['mine/*']");
}
