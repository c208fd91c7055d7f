//! Questions and approvals, with a terminal and without.

use std::process::Stdio;

use serde_json::json;

use crate::scripted::with_server;
use crate::{Ran, Scratch};

fn asking() -> Scratch {
    let properties = json!({
        "age": { "type": "integer", "minimum": 18 },
        "size": { "type": "string", "oneOf": [{ "const": "s", "title": "Small" }, { "const": "l", "title": "Large" }] },
        "urgent": { "type": "boolean", "default": false },
    });
    let params = json!({ "message": "Who?\u{1b}[2J", "requestedSchema": { "properties": properties, "required": ["age"] } });
    let asked = json!({ "resultType": "input_required", "inputRequests": { "q": { "method": "elicitation/create", "params": params } } });
    with_server(&format!(
        "case $line in *inputResponses*) reply '{{}}' ;; *) reply '{asked}' ;; esac"
    ))
}

fn pending_id(scratch: &Scratch, line: &str, kind: &str) -> String {
    let pending = scratch
        .run(line)
        .exits(4)
        .says("--config mcp.json resume")
        .never_shows("\x1b")
        .json()["pending"]
        .take();
    assert_eq!(pending["kind"], kind);
    pending["id"].as_str().unwrap().to_owned()
}

#[test]
fn of_many_resumes_that_race_one_runs_the_tool() {
    let scratch = asking();
    let id = pending_id(&scratch, "--config mcp.json --json call s/work", "input");
    scratch.run(&format!("--config mcp.json resume {id} age=17")).exits(2).says("`age`");
    let start = |_| {
        scratch
            .command(&format!("--config mcp.json resume {id} age=18"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let racers: Vec<_> = (0..6).map(start).collect();
    let mut codes: Vec<_> =
        racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap()).code).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 2, 2, 2, 2, 2]);
    assert_eq!(scratch.read("log").matches(r#""content":{"age":18,"urgent":false}"#).count(), 1);
}

#[test]
fn a_terminal_asks_for_each_field_until_it_fits() {
    let scratch = asking();
    scratch
        .run_typing("--config mcp.json call s/work", "\n17\n40\n2\nyes\n\n")
        .exits(0)
        .says("required")
        .says("minimum of 18")
        .says("2. Large");
    assert!(scratch.read("log").contains(r#""content":{"age":40,"size":"l","urgent":true}"#));
}

#[test]
fn an_approval_is_given_only_at_a_terminal() {
    let scratch = with_server("reply '{}'");
    scratch.write("home/pegboard.toml", "policy.writes = 'ask'");
    let id = pending_id(&scratch, "--config mcp.json --json call s/work path=a.txt", "approval");
    let resume = format!("--config mcp.json resume {id}");
    scratch.run(&resume).exits(5).says("only at a terminal");
    scratch.run_typing("--config mcp.json call s/work", "\n").exits(5).says("declined");
    assert!(!scratch.read("log").contains("tools/call"));
    scratch.run_typing(&resume, "y\n").exits(0).says(r#"{"path":"a.txt"}"#);
    scratch.run_typing(&resume, "y\n").exits(2);
    assert_eq!(scratch.read("log").matches("tools/call").count(), 1);
}
