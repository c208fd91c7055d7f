//! Tokens that reach only read-only tools.

use std::fs;

use pegboard::ports::RecordKey;
use serde_json::Value;

use super::shares::via;
use crate::gateway::Serving;
use crate::scripted::with_server;

#[test]
fn a_read_only_token_reaches_read_only_tools_and_its_other_grants() {
    let scratch = with_server(r#"reply '{"content":[]}'"#);
    let create =
        |rest: &str| scratch.run(&format!("token create {rest} --grant *")).exits(0).stdout;
    let reader = create("reader --read-only");
    let writer = create("writer");
    assert_eq!(scratch.run("token list --json").column("readOnly"), [true, false]);
    assert_eq!(scratch.run("token list").stdout.matches("* (read-only)").count(), 1);
    // A released replica takes only format 1.
    for (token, format) in [(&reader, 2), (&writer, 1)] {
        let key = RecordKey::new("token", [token.trim()]);
        let record = scratch.read(&format!("home/state/token/{}", key.id()));
        assert_eq!(serde_json::from_str::<Value>(&record).unwrap()["format"], format);
    }

    let gateway = Serving::start(&mut scratch.command("--config mcp.json --demo serve"));
    let run = |token: &str, line: &str| via(&scratch, &gateway, token, line);
    assert!(run(&writer, "tools --json").column("name").contains(&"work".into()));
    run(&reader, "tools").exits(0).never_shows("work");
    run(&reader, "search work hard").never_shows("s/work");
    run(&reader, "call s/work").exits(2).says("there is no tool");
    run(&reader, "call s/worm").exits(2).never_shows("s/work");
    assert!(!scratch.read("log").contains("tools/call"));
    run(&reader, "call demo/add a=1 b=2").prints("3\n");
    run(&reader, "skills pull demo reduce-fraction --dir out").exits(0);
}

#[test]
fn the_stored_sample_opens_and_is_revoked_with_a_namesake() {
    let scratch = with_server("");
    scratch.run("token create sample --grant *").exits(0);
    let key = RecordKey::new("token", ["pgb_sample"]);
    let sample = include_str!("../../stored/2/read-only-token.json");
    scratch.write(&format!("home/state/token/{}", key.id()), sample);
    assert!(scratch.run("token list --json").column("readOnly").contains(&true.into()));

    scratch.run("token revoke sample").exits(0);
    assert!(scratch.run("token list --json").column("name").is_empty());
    assert!(!fs::exists(scratch.path("home/state/token").join(key.id())).unwrap());
}
