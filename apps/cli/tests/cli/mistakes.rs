//! What a new user types, and whether the answer says what to do next.

use std::net::TcpListener;

use crate::Scratch;

#[test]
fn a_mistake_is_answered_with_what_to_type() {
    let scratch = Scratch::new();
    scratch.write("sum.json", "{}");
    for (line, advice) in [
        ("add files npx -y server", "pegboard add NAME -- COMMAND"),
        ("add files npx server", "pegboard add NAME -- COMMAND"),
        ("--demo call demo/add --a 1", "as KEY=VALUE"),
        ("--demo call demo add", "as server/name"),
        ("--demo call demo/add --args sum.json", "put @ before"),
        ("--demo call demo/add a=1", "`pegboard describe demo/add`"),
        ("--demo call demo/zzzzzz", "`pegboard tools` lists them"),
        ("--demo call demo/add --timeout 5", "with its unit"),
        ("token create ci --grant tools/a/b --expires 5", "with its unit"),
        ("--demo search add --limit 0", "1 or more"),
        ("--demo skills show reduce-fraction", "the skill's server"),
        ("--via localhost tools", "a port, or a whole URL"),
        ("approve 17", "starts with `approval-`"),
    ] {
        scratch.run(line).exits(2).says(advice);
    }
    scratch.run("--demo read demo x://y").exits(3).says("not found").never_shows("may have run");
    scratch.run("search --json --limit 0 add").exits(2).never_shows("For more information");
}

#[test]
fn a_name_is_written_in_the_same_ways_for_each_command() {
    let scratch = Scratch::new();
    for command in ["tools", "review", "resources", "prompts", "skills list"] {
        let by_position = scratch.run(&format!("--demo {command} demo")).exits(0).stdout;
        scratch.run(&format!("--demo {command} --server demo")).exits(0).prints(&by_position);
        scratch.run(&format!("--demo {command} --server nothing")).exits(2);
    }
    for command in ["show", "pull", "verify", "remove"] {
        scratch.run(&format!("--demo skills {command} demo/reduce-fraction")).exits(0);
    }
}

#[test]
fn a_gateway_that_is_not_there_is_not_taken_for_a_server() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!("--via {} tools", port.local_addr().unwrap().port());
    // Nothing else can take the port while this hangs up on whoever connects.
    std::thread::spawn(move || port.incoming().for_each(drop));
    Scratch::new().run(&line).exits(3).says("`pegboard serve --http`").never_shows("entry");
}

#[test]
fn a_setting_that_would_do_nothing_is_pointed_out() {
    let scratch = Scratch::new();
    let program = serde_json::json!(env!("CARGO_BIN_EXE_pegboard"));
    scratch.write(
        "home/pegboard.toml",
        format!(
            "search.ranker = 'best'\n[servers.s]\ncommand = {program}\nargs = ['--demo', 'serve']\nkeywords = {{ 'sum*' = ['plus'] }}"
        ),
    );
    scratch.run("servers").exits(0).says("`sum*` in its `keywords` matches no tool");
    assert!(scratch.run("doctor").exits(1).stdout.contains("search.ranker is `best`"));
}
