//! Config files: how they layer, and how their mistakes are told.

use crate::{Ran, Scratch};

const DISABLED: &str = r#"{"mcpServers": {"é b": {"command": "x", "disabled": true}, "a": {"url": "${NO}", "disabled": true}}}"#;

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let scratch = Scratch::new();
    let utf16 = format!("\u{feff}{DISABLED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let commented =
        format!("\u{feff}// mine\r\n{}", DISABLED.replace("}}}", "},},\r\n\"theme\": 1,}"))
            .into_bytes();
    for saved in [DISABLED.into(), utf16, commented] {
        scratch.write("mcp.json", saved);
        let ran = scratch.run("--config mcp.json servers --json").exits(0);
        assert_eq!([ran.column("name"), ran.column("status")], [["b", "a"], ["disabled"; 2]]);
    }
}

#[test]
fn a_broken_file_is_reported_by_place_and_never_quoted() {
    let scratch = Scratch::new();
    for (name, contents, message) in [
        ("a.json", "{\"mcpServers\": {\n \"a\": SECRET}}", "a.json:2:7"),
        ("a.json", r#"{"mcpServers": {"a": {"command": "C:\Users\SECRET"}}}"#, "a.json:1:37"),
        ("a.json", &"[".repeat(100_000), "a.json:1:"),
        ("a.json", "", "no `mcpServers`"),
        ("a.toml", "[servers.a]\nurl = 'SECRET'\ncomand = 'x'", "a.toml:3:1: unknown key `comand`"),
        ("a.toml", "[polcy]", "a.toml:1:2: unknown field `polcy`"),
        ("a.toml", "[limits]\nhit = 1", "a.toml:2:1: unknown field `hit`"),
        ("a.toml", "servers.a = 'SECRET'", "a.toml:1:13: expected a map"),
        ("a.toml", "[servers.a]\nurl = SECRET", "a.toml:2:7"),
        ("a.toml", "policy.deny = ['files']", "Write `files/*`"),
    ] {
        scratch.write(name, contents);
        scratch.run(&format!("--config {name} tools")).exits(2).says(message).never_shows("SECRET");
    }
    scratch.run("--config missing.json tools").exits(2).says("can't read missing.json");
}

#[test]
fn a_bad_entry_fails_only_its_own_server() {
    let scratch = Scratch::new();
    for (entry, message) in [
        (
            r#"{"url": "http://127.0.0.1:1/", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}}"#,
            "DOCS_TOKEN is not set",
        ),
        (r#"{"url": "http://127.0.0.1:1/", "headers": {"A": "SECRET\nB: c"}}"#, "line break"),
        (r#"{"url": "http://127.0.0.1:1/", "headers": "Bearer SECRET"}"#, "`headers` must map"),
        (r#"{"url": "localhost/SECRET"}"#, "starts with http://"),
        (r#"{"command": "x", "args": "--key SECRET"}"#, "`args` must be an array"),
        (r#"{"command": "x", "timeout": "30s"}"#, "milliseconds"),
        (r#"{"command": "x", "disabled": "true"}"#, "true or false"),
        (r#"{"type": "ws", "url": "ws://127.0.0.1:1/"}"#, "stdio, http or sse"),
        ("7", "a `command` or a `url`"),
    ] {
        scratch.write("mcp.json", format!(r#"{{"mcpServers": {{"bad": {entry}}}}}"#));
        let ran = scratch
            .run("--config mcp.json --demo search add --json")
            .exits(0)
            .says("bad: ")
            .says(message);
        assert_eq!(ran.never_shows("SECRET").column("name"), ["add"]);
        scratch.run("--config mcp.json call bad/tool").exits(2).says(message);
    }
}

#[test]
fn a_later_entry_replaces_an_earlier_one_whole() {
    let scratch = Scratch::new();
    scratch.write(
        "home/pegboard.toml",
        "[servers.z]\ncommand = '${UNSET}'\ndisabled = true\n[servers.a]\ndisabled = true",
    );
    scratch.write("pegboard.toml", "[servers.z]\nurl = 'nowhere'");
    scratch.run("trust --yes").exits(0);
    let ran = scratch.run("servers --json");
    assert_eq!([ran.column("name"), ran.column("status")], [["z", "a"], ["failed", "disabled"]]);
    scratch.write("mcp.json", DISABLED);
    assert_eq!(scratch.run("--config mcp.json servers --json").column("name"), ["b", "a"]);
}

#[test]
fn every_files_policy_applies() {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", "policy.deny = ['demo/add']");
    scratch.write("one.toml", "policy = { allow = ['*'], deny = ['*/factorize'] }");
    scratch.write("two.toml", "policy.deny = ['demo/co*']");
    let ran = scratch
        .run("--demo --config one.toml tools --config two.toml --json")
        .says("policy.allow changes nothing");
    assert_eq!(ran.column("name"), ["sort_lines"]);
}

#[test]
fn a_variable_beats_a_file_which_beats_the_users() {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", "[limits]\nhits = 1\nquery_chars = 9");
    scratch.write("more.toml", "[limits]\nhits = 2");
    let search = || scratch.command("--demo --config more.toml search text a --json");
    assert_eq!(Ran::of(&mut search()).column("name").len(), 2);
    assert_eq!(Ran::of(search().env("PEGBOARD_LIMITS_HITS", "3")).column("name").len(), 3);
    Ran::of(search().arg("longer")).exits(2).says("query_chars");
    Ran::of(search().env("PEGBOARD_LIMITS_HITS", "many")).exits(2).says("PEGBOARD_LIMITS_HITS");
}
