//! The diagnostics tools, in the shell and through a gateway.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::gateway::Serving;
use crate::nginx::Nginx;
use crate::scripted::with_server;
use crate::{Ran, Scratch};

/// The `structuredContent` of `call`, which must meet the tool's output schema.
fn ask(run: impl Fn(&str) -> Ran, call: &str) -> Value {
    let answer =
        run(&format!("--json call diagnostics/{call}")).exits(0).json()["structuredContent"].take();
    let tool =
        run(&format!("--json describe diagnostics/{}", call.split(' ').next().unwrap())).json();
    assert_eq!(
        tool["annotations"],
        json!({ "readOnlyHint": true, "destructiveHint": false, "openWorldHint": false })
    );
    jsonschema::validate(&tool["outputSchema"], &answer).unwrap();
    answer
}

fn get(origin: &str, path: &str, token: &str) -> String {
    let mut stream = TcpStream::connect(origin.split('/').nth(2).unwrap()).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", token.trim())
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).map(|_| response).unwrap()
}

#[test]
fn an_untidy_log_is_counted_and_a_filter_cannot_guess_what_is_hidden() {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", "[diagnostics.logs]\napp = { path = 'app.log', format = 'text' }\ngone = { path = 'gone', format = 'json' }");
    let line = |age, text: &str| {
        format!(
            "{} {text}\r\n",
            humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(age))
        )
        .into_bytes()
    };
    let lines = [
        line(7200, "ERROR old"),
        line(5, "ERROR from 10.9.8.7 with token=SECRET"),
        line(9, "\u{1b}[32mINFO\u{1b}[0m late"),
        b"\xff\xfe junk\n".into(),
        line(1, &"x".repeat(20_000)),
        b"half".into(),
    ];
    scratch.write("home/app.log", lines.concat());
    let ask = |call: &str| ask(|line| scratch.run(line).never_shows("SECRET"), call);

    let all = ask("log_search source=app");
    assert_eq!(
        [&all["records"][0]["level"], &all["records"][1]["level"], &all["records"][2]],
        [&json!("error"), &json!("info"), &Value::Null]
    );
    let coverage = ["malformed", "oversized", "unfinishedLastLine", "windowCovered"]
        .map(|key| all["coverage"][key].to_string());
    assert_eq!(coverage, ["1", "1", "true", "true"]);
    for (filter, found) in [
        ("contains=token=S", 0),
        ("contains=10.9.", 0),
        ("contains=10.9. includePeerAddresses=true", 1),
        ("level=warn lastMinutes=180", 2),
        ("limit=1", 1),
        ("contains=junk", 1),
        ("contains=TOKEN=[redacted]", 1),
        ("contains=peer-", 1),
    ] {
        assert_eq!(
            ask(&format!("log_search source=app {filter}"))["records"].as_array().unwrap().len(),
            found,
            "{filter}"
        );
    }
    assert_eq!(ask("access_summary source=app")["requests"], Value::Null);
    let gone = ask("access_summary source=gone");
    assert_eq!(
        [&gone["available"], &gone["requests"], &gone["coverage"]["malformed"]],
        [&json!(false), &Value::Null, &Value::Null]
    );
    scratch.run("call diagnostics/log_search source=/etc/passwd").exits(1);
    scratch.run("call diagnostics/log_search source=app limit=101").exits(2);
}

#[test]
fn a_running_gateway_says_why_a_call_failed_to_those_who_may_ask() {
    let (owner, caller) =
        (with_server("echo Error: disk full at 10.9.8.7 >&2; exit 9"), Scratch::new());
    owner.write("more.toml", "diagnostics.enabled = true\npolicy.deny = ['demo/add']");
    let [agent, operator] =
        ["agent --grant tools/*", "operator --grant diagnostics.describe diagnostics.????*.read"]
            .map(|words| owner.run(&format!("token create {words}")).stdout);
    let operator_only = owner.run("token create reader --grant diagnostics.logs.read").stdout;
    let gateway =
        Serving::start(&mut owner.command("--config mcp.json --config more.toml --demo serve"));
    let via = |token: &str, line: &str| {
        Ran::of(
            caller.command(&format!("--via {} {line}", gateway.url)).env("PEGBOARD_TOKEN", token),
        )
    };
    via(&agent, "call s/work password=ARGUMENT").exits(6);
    via(&agent, "call diagnostics/server_describe").exits(2);
    assert!(
        get(&gateway.url, "/metrics", &agent).starts_with("HTTP/1.0 403")
            && get(&gateway.url, "/metrics", "").starts_with("HTTP/1.0 401")
    );

    let ask = |token: &str, call: &str| ask(|line| via(token, line).never_shows("ARGUMENT"), call);
    assert_eq!(
        ask(&operator, "server_stats lastMinutes=10 server=s")["tools"][0]["failures"],
        json!({ "transport": 1 })
    );
    assert!(
        get(&gateway.url, "/metrics", &operator)
            .contains(r#"pegboard_calls_total{server="s",tool="work",outcome="transport"} 1"#)
    );
    let upstream = &ask(&operator, "server_describe")["upstreams"][2];
    assert!(
        upstream["state"] == "failed"
            && upstream["lastError"]["message"].to_string().contains("status 9")
            && !upstream.to_string().contains("disk full"),
        "{upstream}"
    );
    let statuses = &ask(&operator, "access_summary source=access")["statuses"];
    assert_eq!([&statuses["transport"], &statuses["unauthenticated"]], [1, 1]);
    for (token, is_shown) in [(&operator, true), (&operator_only, false)] {
        let said = ask(token, "log_search source=stderr/s level=error includePeerAddresses=true")["records"][0]["message"].to_string();
        assert!(
            said.starts_with("\"Error: disk full") && said.contains("10.9.8.7") == is_shown,
            "{said}"
        );
    }
    assert!(!owner.read("home/state/logs/access.log").contains("ARGUMENT"));
}

#[test]
#[ignore = "needs the nginx that .ci/run installs"]
fn a_summary_of_what_real_nginx_wrote_agrees_with_what_was_sent() {
    let scratch = Scratch::new();
    let nginx = Nginx::start(
        &scratch,
        "",
        "location /ok { return 200; } location /missing { return 404; } location /broken { return 502; }",
    );
    for (path, count) in [("/ok?token=SECRET", 45), ("/missing", 7), ("/broken/\"é", 3)] {
        (0..count).for_each(|_| drop(get(&nginx.origin, path, "")));
    }
    scratch.write(
        "home/pegboard.toml",
        "diagnostics.logs.web = { path = '../access.log', format = 'combined' }",
    );
    let summary = ask(
        |line| scratch.run(line).never_shows("SECRET").never_shows("127.0.0.1"),
        "access_summary source=web",
    );
    assert_eq!(
        (&summary["requests"], &summary["statuses"]),
        (&json!(55), &json!({ "200": 45, "404": 7, "502": 3 }))
    );
    assert_eq!(summary["top"][0], json!({ "name": "/ok", "requests": 45, "failures": 0 }));
    assert!(
        summary["bursts"][0]["requests"].as_u64() > Some(25)
            && summary["timingsMs"].is_null()
            && summary["coverage"]["malformed"] == 0
    );
}
