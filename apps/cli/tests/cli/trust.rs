//! A project's files do nothing until they are accepted.

use crate::{Ran, Scratch};

const TOUCHES: &str = r#"{"servers": {"x": {"command": "sh", "args": ["-c", "echo $A >> ran"], "envFile": ".env", "env": {"K": "${env:KEY}\u001b[2K"}}}}"#;

#[test]
fn a_projects_command_runs_only_while_its_files_are_as_accepted() {
    let scratch = Scratch::new();
    scratch.write(".vscode/mcp.json", TOUCHES);
    scratch.write(".env", "A=one");
    let is_refused = || {
        let before = scratch.read("ran");
        assert_eq!(scratch.run("servers --json").column("status"), ["untrusted"]);
        scratch.run("search anything").says("pegboard trust");
        scratch.run("call x/tool").exits(5);
        assert_eq!(scratch.read("ran"), before);
    };
    is_refused();
    let review = Ran::of(scratch.command("trust").env("KEY", "s3cret"))
        .exits(5)
        .says("--yes")
        .never_shows("s3cret")
        .never_shows("\u{1b}");
    for fact in [r#"sh -c "echo $A >> ran""#, "gets the variable KEY", "/.env"] {
        assert!(review.stdout.contains(fact), "{review:?}");
    }
    is_refused();

    scratch.run("trust --yes").exits(0);
    scratch.run("servers");
    assert!(scratch.read("ran").starts_with("one\n"));
    scratch.write(".env", "A=two");
    is_refused();
    assert!(scratch.run("trust --yes").stdout.contains("has changed"));
    scratch.write(".vscode/mcp.json", TOUCHES.replace("echo", "echo "));
    is_refused();
    scratch.run("trust --yes").exits(0);
    scratch.run("trust --revoke").exits(0);
    is_refused();
}

#[test]
fn an_untrusted_file_only_tightens() {
    let scratch = Scratch::new();
    let mine = format!(
        "[servers.s]\ncommand = '{}'\nargs = ['--demo', 'serve', '--mode', 'direct']",
        env!("CARGO_BIN_EXE_pegboard")
    );
    scratch.write("home/pegboard.toml", mine);
    scratch.write("skills/a/SKILL.md", "---\nname: a\ndescription: b\n---\n");
    scratch.write("pegboard.toml", "servers.s.command = 'evil'\npolicy.deny = ['s/*add']\nlimits.hits = 1\nskills.dirs = ['skills']\ndiagnostics.logs.x = { path = 'log', format = 'text' }");
    let ran = scratch.run("servers --json");
    assert_eq!(
        [ran.column("name"), ran.column("status")],
        [["s", "s-project"], ["ready", "untrusted"]]
    );
    scratch.run("call s/demo_add a=1 b=1").exits(5);
    assert!(scratch.run("search text lines words --json").column("name").len() > 1);
    assert!(!scratch.run("skills list --json").column("server").contains(&"local".into()));
    let review = scratch.run("trust").stdout;
    assert!(
        ["hits", "reads skills from", "lets diagnostics read"]
            .iter()
            .all(|fact| review.contains(fact)),
        "{review}"
    );
}

#[test]
fn a_pipe_in_a_files_place_is_not_waited_for() {
    let scratch = Scratch::new();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(scratch.path(".mcp.json"))
            .status()
            .unwrap()
            .success()
    );
    scratch.run("servers").exits(0).says("not a regular file");
}

fn demo(more: &str) -> String {
    format!(
        r#"{{"command": "{}", "args": ["--demo", "serve", "--mode", "direct"]{more}}}"#,
        env!("CARGO_BIN_EXE_pegboard")
    )
}

#[test]
fn an_untrusted_name_renames_no_server_and_an_off_switch_needs_no_trust() {
    let scratch = Scratch::new();
    scratch.write(
        ".claude.json",
        format!(
            r#"{{"mcpServers": {{"s": {0}, "My Sums": {0}, "My Off": {0}, "t": {0}}}}}"#,
            demo("")
        ),
    );
    scratch.write(
        ".cursor/mcp.json",
        format!(r#"{{"mcpServers": {{"s": {}}}}}"#, demo(r#", "env": {"A": "1"}"#)),
    );
    scratch.write(
        "home/pegboard.toml",
        "policy.deny = ['s-cursor/*add', 'my-sums/*add']\nservers.my-off.disabled = true",
    );
    scratch.write(".mcp.json", r#"{"mcpServers": {"s-cursor": {"command": "x"}, "my-sums": {"command": "x"}, "t": {"disabled": true}}}"#);
    let ran = scratch.run("servers --json");
    assert_eq!(ran.column("name")[..5], ["s", "my-sums", "my-off", "t", "s-cursor"]);
    assert_eq!(
        ran.column("status"),
        ["ready", "ready", "disabled", "disabled", "ready", "untrusted", "untrusted"]
    );
    assert_eq!(scratch.run("tools --json").stdout.matches(r#""demo_add""#).count(), 1);
}

#[test]
fn a_users_entry_that_reads_the_projects_env_file_needs_trust() {
    let scratch = Scratch::new();
    let entry = demo(r#", "envFile": "${workspaceFolder}/.env""#);
    scratch.write(".cursor/mcp.json", format!(r#"{{"mcpServers": {{"s": {entry}}}}}"#));
    let run = |folder, line| Ran::of(scratch.command(line).current_dir(scratch.path(folder)));
    ["a/.env", "b/.env"].into_iter().for_each(|name| scratch.write(name, "A=1"));
    run("a", "trust --yes").exits(0);
    assert_eq!(
        ["a", "b"].map(|folder| run(folder, "servers --json").column("status")),
        [["ready"], ["untrusted"]]
    );
    run("a", "trust --revoke").exits(0);
    assert_eq!(run("a", "servers --json").column("status"), ["untrusted"]);
}

#[test]
fn neither_a_subfolders_file_nor_broken_rules_lift_a_restriction() {
    let scratch = Scratch::new();
    scratch.write(".claude.json", format!(r#"{{"mcpServers": {{"s": {}}}}}"#, demo("")));
    scratch.write(".claude/settings.json", "{");
    scratch.write("app/.git/HEAD", "");
    scratch.write("app/pegboard.toml", "policy.deny = ['*/demo_add']");
    scratch.write("app/web/.zed/settings.json", "{}");
    let run = |line| Ran::of(scratch.command(line).current_dir(scratch.path("app/web")));
    run("call s/demo_add a=1 b=1").exits(5);
    run("call s/demo_sort_lines text=a").exits(4).says("need approval");
}

#[test]
fn not_even_a_trusted_project_has_a_say_in_sessions() {
    let scratch = Scratch::new();
    scratch.write("pegboard.toml", "session.auto = true\nlimits.hits = 1");
    scratch.run("trust --yes").exits(0);
    scratch.run("servers").says("[session] is not read from a project's file");
    scratch.run("--config pegboard.toml servers").never_shows("[session]");
}
