//! `add`, `remove`, `completions`, `guide`, and having no servers.

use crate::{Ran, Scratch};

#[test]
fn add_and_remove_keep_the_rest_of_the_file() {
    let scratch = Scratch::new();
    let mine =
        "# Mine.\r\n[servers.old]\r\ncommand = 'x'\r\n\r\n[policy] # strict\r\ndeny = ['a/*']\r\n";
    scratch.write("home/pegboard.toml", mine);
    let mut add = scratch.command("add sums -e A=1 --");
    Ran::of(add.args([env!("CARGO_BIN_EXE_pegboard"), "--demo", "serve"])).exits(0);
    scratch.run("call sums/demo_add a=2 b=3").exits(0);
    scratch.run("add sums http://127.0.0.1:1/").exits(2).says("Remove it first");
    scratch.run("remove sums").exits(0);
    assert_eq!(scratch.read("home/pegboard.toml"), mine);
    scratch.run("remove old").exits(0);
    assert_eq!(
        scratch.read("home/pegboard.toml"),
        mine.replace("[servers.old]\r\ncommand = 'x'\r\n", "")
    );
    scratch.run("remove old").exits(2).says("disabled = true");
}

#[test]
fn an_added_header_keeps_its_variable() {
    let scratch = Scratch::new();
    Ran::of(
        scratch.command("add docs http://127.0.0.1:1/mcp -H").arg("Authorization: Bearer ${TOKEN}"),
    )
    .exits(0);
    scratch.run("servers").says("TOKEN is not set");
    Ran::of(scratch.command("add b http://127.0.0.1:1/ -H").arg("Authorization: Bearer $TOKEN"))
        .exits(2)
        .says("single quotes");
    scratch.run("add b npx").exits(2).says("put `--`");
    scratch.run("add b http://127.0.0.1:1/ -H SECRET").exits(2).never_shows("SECRET");
}

#[test]
fn with_no_servers_it_says_where_it_looked() {
    Scratch::new()
        .run("search files")
        .says("pegboard.toml")
        .says("config.toml")
        .says("pegboard add NAME");
}

#[test]
fn the_guide_is_a_skill_and_completions_know_the_commands() {
    let scratch = Scratch::new();
    scratch.write("skills/pegboard/SKILL.md", scratch.run("guide").exits(0).stdout);
    scratch.write("home/pegboard.toml", "skills.dirs = ['../skills']");
    assert_eq!(scratch.run("skills list --json").column("name"), ["pegboard"]);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            scratch.run(&format!("completions {shell}")).exits(0).stdout.contains("no-validate")
        );
    }
}
