//! Servers that are slow to read, or say too much.

use serde_json::{Value, json};

use crate::Scratch;
use crate::live_host::LiveHost;
use crate::scripted::with_server;

fn host(scratch: &Scratch, limits: &str) -> LiveHost {
    scratch.write("limits.toml", format!("[limits]\n{limits}"));
    let line = "--config mcp.json --config limits.toml serve --mode direct";
    LiveHost::start(&mut scratch.command(line))
}

fn begin(host: &mut LiveHost, arguments: &Value) -> u64 {
    host.begin("tools/call", json!({ "name": "s_work", "arguments": arguments }))
}

fn result_of(host: &mut LiveHost, id: u64) -> Value {
    host.wait_for(|message| message["id"] == id)["result"].take()
}

#[test]
fn a_call_that_timed_out_unsent_never_runs_and_a_sent_one_is_cancelled() {
    let scratch = with_server(
        r#"until [ -e go ]; do sleep 0.1; done; case $line in *last*) reply '{"content":[]}' ;; esac"#,
    );
    let mut host = host(&scratch, "timeout = 3000");
    host.ask("tools/list", json!({}));
    let ids = [(); 40].map(|()| begin(&mut host, &json!({ "text": "x".repeat(10_000) })));
    let results = ids.map(|id| result_of(&mut host, id));
    scratch.write("go", "");
    let last = begin(&mut host, &json!({ "last": true }));
    result_of(&mut host, last);

    let is_withdrawn = |result: &&Value| {
        result["_meta"]["pegboard/failure"]["mayHaveRun"] == false
            && result["content"][0]["text"].as_str().unwrap().contains("withdrawn")
    };
    let sent = 40 - results.iter().filter(is_withdrawn).count();
    let log = scratch.read("log");
    assert!(sent < 40, "{}", results[39]);
    assert_eq!(log.matches(r#""text":"x"#).count(), sent);
    assert_eq!(log.matches("notifications/cancelled").count(), sent);
}

#[test]
fn a_result_past_the_limit_fails_only_its_own_call() {
    let scratch = with_server(
        r#"case $line in
          *large*) printf '{"result":{"a":"%0200000d"},"jsonrpc":"2.0","id":%s}\n' 0 "$id"
                   for id in $held; do reply '{"content":[]}'; done ;;
          *) held="$held $id"; printf '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}\n' "$id" ;;
        esac"#,
    );
    let mut host = host(&scratch, "message_bytes = 50000");
    let others = [1, 2, 3, 4, 5].map(|token| {
        let params = json!({ "name": "s_work", "_meta": { "progressToken": token } });
        let id = host.begin("tools/call", params);
        host.wait_for(|message| message["params"]["progressToken"] == token);
        id
    });
    let large = begin(&mut host, &json!({ "large": true }));

    assert!(result_of(&mut host, large).to_string().contains("limits.message_bytes"));
    for id in others {
        let result = result_of(&mut host, id);
        assert_ne!(result["isError"], true, "{result}");
    }
    assert_eq!(scratch.read("log").matches("start").count(), 1);
}
