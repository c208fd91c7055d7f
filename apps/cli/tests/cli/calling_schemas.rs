//! Schemas as real servers write them: defaults, `nullable` and nested objects.

use serde_json::{Value, json};

use crate::Scratch;
use crate::gateway::Serving;
use crate::scripted::with_server;

fn offering(schema: &Value) -> Scratch {
    let scratch = with_server("reply '{}'");
    let script = scratch.read("server.sh");
    let tool = format!(r#""name":"work","inputSchema":{schema}"#);
    scratch.write("server.sh", script.replace(r#""name":"work""#, &tool));
    scratch
}

#[test]
fn a_default_is_not_filled_in_and_null_is_sent_directly_and_through_a_gateway() {
    let scratch = offering(&json!({
        "type": "object",
        "properties": {
            "type": { "type": "string", "default": "png" },
            "note": { "type": "string", "enum": ["a"], "nullable": true },
        },
        "required": ["type", "note"],
    }));
    assert!(scratch.run("--config mcp.json tools").stdout.starts_with("s/work(note, type?)"));
    let gateway = Serving::start(&mut scratch.command("--config mcp.json serve --no-auth"));
    for servers in ["--config mcp.json".to_owned(), format!("--via {}", gateway.url)] {
        scratch.run(&format!("{servers} call s/work note=null")).exits(0);
        scratch.run(&format!(r#"{servers} call s/work --args {{"note":null}}"#)).exits(0);
        scratch.run(&format!("{servers} call s/work")).exits(2).says("note");
    }
    assert_eq!(scratch.read("log").matches(r#""arguments":{"note":null}"#).count(), 4);
}

#[test]
fn describe_shows_members_and_a_skeleton_that_runs() {
    let field = json!({
        "type": "object",
        "properties": {
            "kind": { "enum": ["box", "radio"], "description": "Its kind" },
            "at": { "type": "object", "properties": { "x": { "type": "integer" } } },
            "hint": { "type": "string" },
            "tags": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["kind", "at", "tags"],
    });
    let scratch = offering(&json!({
        "properties": { "fields": { "type": "array", "items": field } },
        "required": ["fields"],
    }));
    let page = scratch.run("--config mcp.json describe s/work").exits(0).stdout;
    let parameters = r#"
  fields  object[], required
      at  object, required
          x  integer
      kind  string, required, one of "box" "radio"
          Its kind
      tags  string[], required
      hint  string
"#;
    assert!(page.contains(parameters), "{page}");
    let skeleton = r#"fields=[{"at":{"x":1},"kind":"box","tags":["TAGS"]}]"#;
    assert!(page.ends_with(&format!("call s/work '{skeleton}'\n")), "{page}");
    scratch.run(&format!("--config mcp.json call s/work {skeleton}")).exits(0);
}
