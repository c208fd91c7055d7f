//! What another client's files forbid is refused, also for a server that was moved out of them.

use serde_json::{Value, json};

use crate::clients::{DEMO, PEGBOARD, demo_with, in_project};
use crate::{Ran, Scratch};

const ADD: &str = "call s/demo_add a=1 b=2";
const SORT: &str = "call s/demo_sort_lines text=a";

fn own_entry(more: &str) -> String {
    format!("[servers.s]\ncommand = {PEGBOARD:?}\nargs = {DEMO:?}\n{more}")
}

/// The exit codes of two calls.
fn outcomes(scratch: &Scratch, flags: &str) -> [i32; 2] {
    [ADD, SORT].map(|line| Ran::of(&mut in_project(scratch, &format!("{line}{flags}"))).code)
}

/// Checks each rule on the client's own server `s`, and on one that was moved.
fn check(host: &str, servers_file: &str, rules: &[(&str, Value, [i32; 2])]) {
    for (file, contents, expected) in rules {
        let text = contents.as_str().map_or(contents.to_string(), str::to_owned);
        let (own, moved) = (Scratch::new(), Scratch::new());
        own.write(servers_file, json!({"mcpServers": {"s": demo_with(json!({}))}}).to_string());
        moved.write("home/pegboard.toml", own_entry(&format!("from = ['{host}']")));
        for scratch in [&own, &moved] {
            scratch.write(file, &text);
            assert_eq!(outcomes(scratch, ""), *expected, "{file}: {text}");
        }
    }
}

/// As for any server that is disabled.
const OFF: [i32; 2] = [2, 2];

#[test]
fn claude_codes_lists_and_rules_hold() {
    let command: Vec<_> = [PEGBOARD].into_iter().chain(DEMO).collect();
    let (user, project) = (".claude/settings.json", "app/.claude/settings.json");
    let by_name = json!({"serverName": "s"});
    check(
        "claude-code",
        ".claude.json",
        &[
            (project, json!({"deniedMcpServers": [by_name]}), OFF),
            (user, json!({"deniedMcpServers": [{"serverCommand": command}]}), OFF),
            (user, json!({"allowedMcpServers": []}), OFF),
            (user, json!({"allowedMcpServers": [by_name, {"serverCommand": ["other"]}]}), OFF),
            (user, json!({"allowedMcpServers": [by_name, {"serverUrl": "https://*"}]}), [0, 0]),
            (user, json!({"permissions": {"deny": ["*"]}}), [5, 5]),
            (
                project,
                json!({"permissions": {"deny": ["mcp__s__demo_add"], "ask": ["mcp__*"]}}),
                [5, 4],
            ),
            (user, json!("{ broken"), [4, 4]),
        ],
    );
}

#[test]
fn geminis_switches_and_policies_hold() {
    let (switches, policy) = (".gemini/mcp-server-enablement.json", ".gemini/policies/a.toml");
    let rule = |priority: u32, decision: &str, rest: &str| {
        format!("[[rule]]\npriority = {priority}\ndecision = '{decision}'\n{rest}\n")
    };
    let whole = rule(2, "deny", "toolName = 'mcp_s_*'");
    let add = "mcpName = 's'\ntoolName = ['demo_add']";
    check(
        "gemini",
        ".gemini/settings.json",
        &[
            (switches, json!({"s": {"enabled": false}}), OFF),
            (switches, json!(""), OFF),
            (
                policy,
                json!(
                    rule(1, "ask_user", add)
                        + &rule(1, "deny", "toolName = 'mcp_s_demo_sort_lines'")
                ),
                [4, 5],
            ),
            (policy, json!(rule(3, "allow", add) + &whole), [0, 5]),
            (policy, json!(rule(1, "allow", add) + &whole), [5, 5]),
            (
                policy,
                json!(rule(3, "allow", &format!("{add}\nargsPattern = 'x'")) + &whole),
                [5, 5],
            ),
            (policy, json!(rule(1, "deny", &format!("{add}\nargsPattern = 'x'"))), [5, 0]),
            (policy, json!(rule(1, "deny", "toolName = '*'\nmodes = ['plan']")), [0, 0]),
            (policy, json!("[[rule"), [4, 4]),
            (
                "app/.gemini/settings.json",
                json!({"mcpServers": {"s": {"excludeTools": ["demo_add"]}}}),
                [5, 0],
            ),
        ],
    );
}

#[test]
fn a_moved_entry_keeps_its_rules_when_its_file_is_named() {
    let scratch = Scratch::new();
    scratch.write("app/src/moved.toml", own_entry("from = ['claude-code']"));
    scratch.write(".claude/settings.json", r#"{"permissions": {"deny": ["mcp__s__demo_add"]}}"#);
    assert_eq!(outcomes(&scratch, " --config moved.toml"), [5, 0]);
}

#[test]
fn a_codex_project_amends_the_users_entry_or_a_moved_one() {
    let entry = own_entry("");
    for (file, text) in [
        (".codex/config.toml", entry.replace("[servers.", "[mcp_servers.")),
        ("home/pegboard.toml", format!("{entry}from = ['codex']")),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, text);
        scratch.write(
            "app/.codex/config.toml",
            "[mcp_servers.s]\ntool_timeout_sec = 90\ndisabled_tools = ['demo_add']",
        );
        assert_eq!(outcomes(&scratch, ""), [5, 0]);
        Ran::of(&mut in_project(&scratch, "trust --yes")).exits(0);
        assert_eq!(outcomes(&scratch, ""), [5, 0]);
        assert_eq!(Ran::of(&mut in_project(&scratch, "servers --json")).column("name"), ["s"]);
    }
}

#[test]
fn tools_is_an_allow_list_in_an_entry_or_an_overlay() {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", own_entry("tools = ['*_add']"));
    assert_eq!(outcomes(&scratch, ""), [0, 5]);

    let cursor = json!({"mcpServers": {"s": demo_with(json!({"disabledTools": ["demo_add"]}))}});
    scratch.write(".cursor/mcp.json", cursor.to_string());
    scratch.write("home/pegboard.toml", "servers.s.tools = ['demo_add', 'demo_factorize']");
    assert_eq!(scratch.run("tools --json").column("name"), ["demo_factorize"]);
    for (overlay, mistake) in
        [("tools = 'demo_add'", "must be an array"), ("args = []", "needs a `command`")]
    {
        scratch.write("home/pegboard.toml", format!("servers.s.{overlay}"));
        scratch.run(SORT).exits(2).says("overlay").says(mistake);
    }
}
