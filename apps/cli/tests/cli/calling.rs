//! The options of `call`: how long it waits, and what becomes of the result.

use std::fs;

use serde_json::json;

use crate::gateway::Serving;
use crate::scripted::with_server;
use crate::{Ran, Scratch};

const RESULT: &str =
    r#"{"content":[{"type":"text","text":"héllo wörld"}],"structuredContent":{"n":1.10}}"#;

fn replying(result: &str) -> Scratch {
    with_server(&format!("reply '{result}'"))
}

fn call(scratch: &Scratch, options: &str) -> Ran {
    scratch.run(format!("--config mcp.json call s/work {options}").trim_end())
}

/// The contents of the file that stderr names last.
#[track_caller]
fn saved(ran: &Ran) -> String {
    let (_, path) = ran.stderr.trim_end().rsplit_once(" is in ").unwrap();
    fs::read_to_string(path).unwrap()
}

#[test]
fn max_chars_counts_characters_and_keeps_the_whole() {
    let scratch = replying(RESULT);
    call(&scratch, "--max-chars 11").exits(0).prints("héllo wörld\n").never_shows("cut");
    let ran = call(&scratch, "--max-chars 8").exits(0).prints("héllo wö\n");
    assert_eq!(saved(&ran), "héllo wörld\n");

    let ran = call(&scratch, "--max-chars 8 --json").exits(0);
    assert_eq!(ran.json()["content"][0]["text"], "héllo wö");
    assert_eq!(saved(&ran), format!("{RESULT}\n"));
    let ran = call(&scratch, "--max-chars 4 --structured").exits(0).prints("{\"n\"\n");
    assert_eq!(saved(&ran), "{\"n\":1.10}\n");
}

#[test]
fn output_gets_what_stdout_would_have() {
    let scratch = replying(RESULT);
    for options in ["", "--json", "--structured", "--structured --json", "--max-chars 3"] {
        let expected = call(&scratch, options).exits(0).stdout;
        call(&scratch, &format!("--output out {options}")).exits(0).prints("");
        assert_eq!(scratch.read("out"), expected);
    }
}

#[test]
fn output_is_checked_first_and_changed_only_by_a_result() {
    let scratch = with_server("exit 1");
    for path in ["missing/out", "."] {
        call(&scratch, &format!("--output {path}")).exits(2).says("Nothing was sent");
    }
    assert!(!scratch.read("log").contains("tools/call"));
    scratch.write("old", "kept");
    call(&scratch, "--output old").exits(6);
    call(&scratch, "--output new").exits(6);
    assert_eq!((&*scratch.read("old"), scratch.path("new").exists()), ("kept", false));
}

#[test]
fn a_result_is_saved_if_its_file_cannot_be_written_after_all() {
    let scratch = with_server(&format!("mkdir out; reply '{RESULT}'"));
    let ran = call(&scratch, "--output out").exits(6).says("the tool ran");
    assert_eq!(saved(&ran), "héllo wörld\n");
}

#[test]
fn structured_prints_nothing_else_and_loses_nothing() {
    call(&replying(RESULT), "--structured").exits(0).prints("{\"n\":1.10}\n");
    let scratch = replying(r#"{"content":[{"type":"text","text":"plain"}]}"#);
    let ran = call(&scratch, "--structured").exits(6).prints("").says("no structuredContent");
    assert_eq!(saved(&ran), "plain\n");
    let scratch = replying(r#"{"content":[{"type":"text","text":"no city"}],"isError":true}"#);
    call(&scratch, "--structured").exits(1).prints("").says("no city");
}

#[test]
fn resume_takes_the_same_options_and_a_bad_file_spends_no_id() {
    let params = json!({ "message": "Sure?", "requestedSchema": { "properties": {} } });
    let question = json!({ "method": "elicitation/create", "params": params });
    let asked = json!({ "resultType": "input_required", "inputRequests": { "q": question } });
    let scratch = with_server(&format!(
        "case $line in *inputResponses*) reply '{RESULT}' ;; *) reply '{asked}' ;; esac"
    ));
    let ran = call(&scratch, "--json --output out").exits(4).says("give them to `resume`");
    let resume =
        format!("--config mcp.json resume {}", ran.json()["pending"]["id"].as_str().unwrap());
    scratch.run(&format!("{resume} --output missing/out")).exits(2);
    scratch.run(&format!("{resume} --output out --structured --timeout 1m")).exits(0).prints("");
    assert_eq!(scratch.read("out"), "{\"n\":1.10}\n");
}

#[test]
fn a_timeout_names_the_setting_that_applied() {
    let scratch = with_server("");
    call(&scratch, "--timeout 0s").exits(2);
    call(&scratch, "--timeout 50ms").exits(6).says("for 50 ms (--timeout");
    let with = |variable: &str, value: &str, options: &str| {
        let line = format!("--config mcp.json call s/work {options}");
        Ran::of(scratch.command(line.trim_end()).env(variable, value)).exits(6)
    };
    with("PEGBOARD_LIMITS_CALL_TIMEOUT", "50", "").says("for 50 ms (limits.call_timeout)");
    with("PEGBOARD_LIMITS_TOTAL_TIMEOUT", "2000", "")
        .says("the 600000 ms that it may be quiet (limits.call_timeout)");
    with("PEGBOARD_LIMITS_TOTAL_TIMEOUT", "2000", "--timeout 2h")
        .says("--timeout is 2h, but limits.total_timeout ends any call after 2s");
    with("PEGBOARD_LIMITS_TIMEOUT", "2000", "").says("for 2000 ms (timeout)");
}

#[test]
fn a_gateway_keeps_to_call_timeout_and_says_that_it_validates() {
    let scratch = with_server("");
    scratch.write("home/pegboard.toml", "limits.call_timeout = 50");
    let gateway = Serving::start(&mut scratch.command("--config mcp.json serve --no-auth"));
    Scratch::new()
        .run(&format!("--via {} call s/work --no-validate", gateway.url))
        .exits(6)
        .says("The gateway validates")
        .says("limits.call_timeout");
}
