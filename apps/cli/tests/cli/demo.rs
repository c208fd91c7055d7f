//! The commands, their JSON and their exit codes, on the built-in server.

use std::fs::File;

use serde_json::json;

use crate::{Ran, Scratch};

#[test]
fn every_demo_tool_works() {
    let scratch = Scratch::new();
    scratch.write("lines.txt", "\u{feff}pear\r\nApple\r\npear\r\n");
    for (call, output) in [
        ("demo/add a=2 b=.5", "2.5\n"),
        ("demo_convert_temperature value=-40 from=celsius to=fahrenheit", "-40\n"),
        ("factorize number=999999999999", "3 × 3 × 3 × 7 × 11 × 13 × 37 × 101 × 9901\n"),
        ("demo/sort_lines text=@lines.txt unique=true", "Apple\npear\n"),
        ("demo/sort_lines text=@@handle", "@handle\n"),
        ("demo/count_words text=12345", "{\"characters\":5,\"lines\":1,\"words\":1}\n"),
    ] {
        assert_eq!(scratch.run(&format!("--demo call {call}")).exits(0).prints(output).stderr, "");
    }
}

#[test]
fn json_arguments_come_from_the_line_a_file_or_stdin() {
    let scratch = Scratch::new();
    scratch.write("args.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n");
    scratch.run(r#"--demo call add --args {"a":1,"b":2}"#).prints("3\n");
    scratch.run("--demo call add --args @args.json b=10").prints("11\n");
    Ran::of(
        scratch
            .command("--demo call add --args -")
            .stdin(File::open(scratch.path("args.json")).unwrap()),
    )
    .prints("3\n");
}

#[test]
fn listings_have_their_documented_shapes() {
    let scratch = Scratch::new();
    let server = json!({ "name": "demo", "source": "built in", "transport": "in-process", "status": "ready", "protocol": "2026-07-28", "tools": 5, "error": null, "instructions": null });
    assert_eq!(scratch.run("--demo servers --json").json(), json!([server]));
    assert_eq!(scratch.run("--demo tools demo --json").column("server"), ["demo"; 5]);
    assert_eq!(
        scratch.run("--demo describe add --json").json()["annotations"]["readOnlyHint"],
        true
    );
    let hits = scratch.run("--demo search sum of numbers --limit 1 --json").stdout;
    assert!(
        hits.starts_with(r#"[{"name":"add","description":"Add"#)
            && hits.ends_with("},\"server\":\"demo\"}]\n"),
        "{hits}"
    );
    scratch.run("--demo search zebra --json").exits(0).prints("[]\n");
    scratch
        .run("--demo search sort")
        .prints("demo/sort_lines(text, unique?)\tSort the lines of a text alphabetically\n");
}

#[test]
fn the_ranker_comes_from_a_flag_a_variable_or_a_file() {
    let uses_tantivy = |file: &str, variable: Option<&str>, flag: &str| {
        let scratch = Scratch::new();
        scratch.write("home/pegboard.toml", file);
        let mut search = scratch.command(&format!("--demo search prime factors --json{flag}"));
        assert_eq!(
            Ran::of(search.envs(variable.map(|name| ("PEGBOARD_SEARCH_RANKER", name))))
                .column("name")[0],
            "factorize"
        );
        scratch.path("home/cache").exists()
    };
    assert!(!uses_tantivy("", None, ""));
    assert!(uses_tantivy("search.ranker = 'tantivy'", None, ""));
    assert!(!uses_tantivy("search.ranker = 'tantivy'", Some("bm25"), ""));
    assert!(uses_tantivy("", Some("bm25"), " --ranker tantivy"));
    Ran::of(Scratch::new().command("--demo search x").env("PEGBOARD_SEARCH_RANKER", "best"))
        .exits(2)
        .says("no ranker `best`");
}

#[test]
fn processes_with_different_catalogues_share_one_tantivy_folder() {
    let scratch = Scratch::new();
    scratch.write("all.toml", "");
    scratch.write("fewer.toml", "policy.deny = ['demo/add', 'demo/count_*']");
    std::thread::scope(|scope| {
        for (config, expected) in
            [("all", &["sort_lines", "count_words"][..]), ("fewer", &["sort_lines"])].repeat(4)
        {
            let search = format!(
                "--demo --config {config}.toml search count sort --ranker tantivy --json -v"
            );
            let scratch = &scratch;
            scope.spawn(move || {
                assert_eq!(scratch.run(&search).never_shows(" again: ").column("name"), expected)
            });
        }
    });
}

#[test]
fn tools_are_declared_under_flat_names_or_behind_search() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.run("--demo tools demo --format anthropic").column("name")[..2],
        ["demo_add", "demo_count_words"]
    );
    assert_eq!(
        scratch.run("--demo tools --format gemini --mode search").column("name"),
        ["search_tools", "call_tool", "skill"]
    );
}

#[test]
fn the_call_that_describe_suggests_runs() {
    let scratch = Scratch::new();
    let page = scratch.run("--demo describe convert_temperature").stdout;
    scratch
        .run(page.lines().last().unwrap().strip_prefix("  pegboard ").unwrap())
        .exits(0)
        .prints("1\n");
}

#[test]
fn each_mistake_has_its_status_and_kind() {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", "policy.deny = ['demo/sort_*']");
    scratch
        .run("--demo call convert_temperature value=-1 from=kelvin to=celsius")
        .exits(1)
        .prints("That is colder than absolute zero\n");
    scratch.run("--demo call add a=x b=1 --no-validate").exits(1);
    for (line, code, kind, message) in [
        ("call add a=x b=1", 2, "invalid-arguments", "`a` is not of type \"number\""),
        ("call demo/ad a=1 b=1", 2, "unknown-name", "Did you mean demo/add?"),
        ("call add a", 2, "usage", "not KEY=VALUE"),
        ("call add a=@missing", 2, "usage", "write @@"),
        ("call add --args {", 2, "usage", "line 1 column 1"),
        ("call add --bogus", 2, "usage", "--bogus"),
        ("tools demi", 2, "unknown-name", "Did you mean demo?"),
        ("search x --limit 101", 2, "limit", "limits.hits"),
        ("call sort_lines text=a", 5, "denied", "demo/sort_lines"),
        ("read demo x://y", 3, "rpc-error", "not found"),
    ] {
        let ran = scratch.run(&format!("--demo --json {line}")).exits(code).says(message);
        assert_eq!(ran.json()["error"]["kind"], kind);
    }
}
