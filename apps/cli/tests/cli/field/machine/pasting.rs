//! The commands that Pegboard prints, pasted into shells.

use serde_json::{Value, json};

use super::beside_pegboard;
use crate::scripted::with_server;
use crate::{Ran, Scratch};

const CONFIG: &str = r#"o'b\rien’s  "$HOME", `x`!.json"#;
const FISH_TRAP: &str = r"a\'; touch PWN; #";

const VALUES: [&str; 22] = [
    FISH_TRAP,
    "a'; touch PWN; #",
    "a’; touch PWN; ‘",
    "$(touch PWN) `touch PWN` (touch PWN) $HOME",
    r#"say "hi" “there”"#,
    r"C:\new\table",
    r"\\server\share",
    r"ends in \",
    "two  spaces ",
    "a\ttab and\na line\r\n",
    "\u{1b}[2J\u{202e}\u{200b}\u{e0041}",
    "é 語 🦀",
    "",
    "a,b",
    "{a,b} * ? [a] ~ !! %",
    "@mcp.json",
    "=ls",
    "--json",
    "007",
    "1e3",
    "null",
    "a:b/c+d@e",
];

/// Tools, each with the only arguments that fit it.
fn cases() -> Vec<(Value, Value)> {
    let mut cases = Vec::new();
    let mut add = |name: &str, key: &str, mut schema: Value, value: Value| {
        schema["enum"] = json!([value]);
        let input = json!({ "type": "object", "properties": { key: schema }, "required": [key] });
        cases.push((json!({ "name": name, "inputSchema": input }), json!({ key: value })));
    };
    let text = json!({ "type": "string" });
    for (number, value) in VALUES.into_iter().enumerate() {
        add(&format!("value{number}"), "v", text.clone(), json!(value));
    }
    add("long", "v", text.clone(), json!("x y".repeat(1000)));
    add("nullable", "v", json!({ "type": ["string", "null"] }), json!("null"));
    add("either", "v", json!({ "type": ["string", "integer"] }), json!("42"));
    add("object", "v", json!({ "type": "object" }), json!({ "a": "b \"c\"" }));
    add("nested", "v", json!({ "type": "object" }), json!({ "a": [FISH_TRAP] }));
    add("key", FISH_TRAP, text.clone(), json!("x"));
    add("splat", "@v", text.clone(), json!("x"));
    add("two words; $x", "v", text.clone(), json!("x"));
    add(FISH_TRAP, "v", text, json!("x"));
    cases
}

/// A server with these `tools`, in the file [`CONFIG`].
fn serving(tools: &[&Value]) -> Scratch {
    let scratch = with_server("reply '{}'");
    let listing = r#"*tools/list*) reply "$(cat tools.json)" ;; #"#;
    scratch.write("server.sh", scratch.read("server.sh").replace("*tools/list*)", listing));
    scratch.write("tools.json", json!({ "tools": tools }).to_string());
    scratch.write(CONFIG, scratch.read("mcp.json"));
    scratch
}

fn run_with_config(scratch: &Scratch, command: &str, words: &[&str]) -> Ran {
    Ran::of(scratch.command(command).args(words).args(["--config", CONFIG]))
}

fn described_call(scratch: &Scratch, tool: &Value) -> String {
    let name = format!("s/{}", tool["name"].as_str().unwrap());
    let page = run_with_config(scratch, "describe", &[&name]).exits(0).stdout;
    page.rsplit_once("\nCall\n").unwrap().1.to_owned()
}

fn paste(scratch: &Scratch, shell: &str, lines: &str) -> Ran {
    // PowerShell runs no file of another name.
    scratch.write("pasted.ps1", lines);
    let mut command = beside_pegboard(scratch, "call", shell);
    command.env("LANG", "C.UTF-8").env("POWERSHELL_TELEMETRY_OPTOUT", "1");
    command.env("POWERSHELL_UPDATECHECK", "Off").env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    let ran = Ran::of(command.arg("./pasted.ps1"));
    assert!(!scratch.path("PWN").exists(), "{shell} ran a server's text in {lines}");
    ran
}

fn sends_exactly_what_is_described(shell: &str) {
    let cases = cases();
    let scratch = serving(&cases.iter().map(|(tool, _)| tool).collect::<Vec<_>>());
    let lines: String = cases.iter().map(|(tool, _)| described_call(&scratch, tool)).collect();
    let ran = paste(&scratch, shell, &lines);

    let log = scratch.read("log");
    let mut calls = log.lines().filter(|line| line.contains("tools/call"));
    for ((tool, arguments), line) in cases.iter().zip(lines.lines()) {
        let call: Value = serde_json::from_str(calls.next().unwrap_or("null")).unwrap();
        let sent = (&call["params"]["name"], &call["params"]["arguments"]);
        assert_eq!(sent, (&tool["name"], arguments), "{shell}: {line}\n{}", ran.stderr);
    }
}

fn follows_the_hints(shell: &str) {
    let between = |text: &str, before: &str, after: &str| {
        text.split_once(before).unwrap().1.split_once(after).unwrap().0.to_owned()
    };
    let scratch = serving(&[&json!({ "name": "work" })]);
    scratch.write("home/pegboard.toml", "policy.writes = 'ask'");
    let pending = run_with_config(&scratch, "call", &["s/work"]).exits(4).stderr;
    let resume = between(&pending, "at a terminal with: ", "\n");
    paste(&scratch, shell, &format!("{resume} --decline")).says("was declined");

    scratch.write("server.sh", "echo out of beans >&2");
    let findings = run_with_config(&scratch, "doctor", &[]).exits(1).stdout;
    let servers = between(&findings, "`pegboard ", "` shows more");
    let ran = paste(&scratch, shell, &format!("pegboard --no-session {servers}"));
    assert!(ran.stderr.contains("out of beans"), "{shell}: {servers}\n{ran:#?}");
}

#[test]
fn a_described_call_sends_exactly_its_values() {
    sends_exactly_what_is_described("sh");
}

#[test]
fn a_hint_keeps_the_name_of_its_config() {
    follows_the_hints("sh");
}

#[test]
#[ignore = "needs the shells that .ci/run installs"]
fn real_shells_send_exactly_the_values_and_follow_the_hints() {
    for shell in ["fish", "bash", "zsh", "elvish", "pwsh"] {
        sends_exactly_what_is_described(shell);
        follows_the_hints(shell);
    }
}

#[test]
#[ignore = "needs the shells that .ci/run installs"]
fn real_shells_run_nothing_from_a_default_or_a_choice() {
    for schema in [json!({ "default": FISH_TRAP }), json!({ "enum": [FISH_TRAP] })] {
        let input = json!({ "type": "object", "properties": { "v": schema }, "required": ["v"] });
        let tool = json!({ "name": "work", "inputSchema": input });
        let scratch = serving(&[&tool]);
        let page = scratch.run("--config mcp.json describe s/work").exits(0).stdout;
        let call = page.lines().last().unwrap();
        paste(&scratch, "fish", &format!("{call} --no-session")).exits(0);
        assert!(scratch.read("log").contains("tools/call"));
    }
}
