//! Which servers are offered a host's roots.

use serde_json::json;

use crate::live_host::LiveHost;
use crate::scripted::with_server;

#[test]
fn a_server_whose_arguments_name_a_folder_is_offered_no_roots() {
    for (argument, keys, is_offered) in [
        ("missing", json!({}), true),
        ("", json!({}), true),
        ("notes/a.txt", json!({}), true),
        ("missing", json!({ "roots": false }), false),
        ("notes", json!({}), false),
        ("~/notes", json!({}), false),
        ("${HOME}/notes", json!({}), false),
        ("notes", json!({ "roots": true }), true),
        ("notes", json!({ "cwd": "notes" }), true),
        ("old", json!({ "cwd": "notes" }), false),
    ] {
        let scratch = with_server("");
        scratch.write("notes/a.txt", "");
        scratch.write("notes/old/b.txt", "");
        let on_call = r#"case $line in *'"roots"'*) reply '{"offered":true}' ;; *) reply '{"offered":false}' ;; esac"#;
        let mut entry = keys.clone();
        entry["command"] = "sh".into();
        entry["args"] = json!([scratch.path("server.sh"), on_call, argument]);
        scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
        let mut host = LiveHost::start(&mut scratch.command("--config mcp.json serve"));
        assert_eq!(host.call("s_work")["result"]["offered"], is_offered, "{argument} {keys}");
    }
}
