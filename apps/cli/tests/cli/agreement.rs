//! One table of names, policies, arguments and questions, run through every way to call a tool.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use pegboard::config::Config;
use pegboard::server::{Annotations, Caller, Context, Server, Tool, ToolError};
use pegboard::{Answer, Arguments, Error, Mode, Provider, Resumed, ToolResult, Toolkit};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::Scratch;

const POLICY: &str = "policy = { deny = ['db/drop', 'db/vacuum'], ask = ['db/migrate'] }";
const SERVERS: [(&str, &[&str]); 2] = [
    ("db", &["reset", "query", "drop", "vacuum", "migrate", "greet", "status"]),
    ("docs", &["db_reset", "db_vacuum", "status", "drop", "read.page"]),
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    /// The tool with this full name ran, once.
    Ran(&'static str),
    Ambiguous,
    /// It is denied or unknown, which a gateway's callers can't tell apart.
    Absent,
    WrongArguments,
    Declined,
}

struct Case {
    name: &'static str,
    arguments: &'static str,
    /// Whether the person says yes to what they are asked.
    agrees: bool,
    expected: Outcome,
    /// The name in direct mode, where the case has one.
    listed: Option<&'static str>,
}

fn cases() -> Vec<Case> {
    use Outcome::{Absent, Ambiguous, Declined, Ran, WrongArguments};
    let case =
        |name, listed, expected| Case { name, listed, expected, arguments: "{}", agrees: true };
    let query =
        |arguments, expected| Case { arguments, ..case("db/query", Some("db_query"), expected) };
    vec![
        // Names. In direct mode `db_reset` is the tool that was listed so.
        case("db/reset", Some("db_reset"), Ran("db/reset")),
        case("docs/db_reset", Some("docs_db_reset"), Ran("docs/db_reset")),
        case("db_reset", None, Ambiguous),
        case("status", None, Ambiguous),
        case("reset", None, Ran("db/reset")),
        case("docs_status", Some("docs_status"), Ran("docs/status")),
        case("read.page", Some("docs_read_page"), Ran("docs/read.page")),
        case("db/rest", Some("db_rest"), Absent),
        case("db.reset", Some("db.reset"), Absent),
        case("nowhere/reset", Some("nowhere_reset"), Absent),
        // Policies.
        case("db/drop", Some("db_drop"), Absent),
        case("drop", None, Ran("docs/drop")),
        case("db_vacuum", Some("db_vacuum"), Absent),
        case("db/migrate", Some("db_migrate"), Ran("db/migrate")),
        Case { agrees: false, ..case("migrate", Some("db_migrate"), Declined) },
        // Arguments.
        query(r#"{"sql":"x","dryRun":true}"#, Ran("db/query")),
        query("{}", WrongArguments),
        query(r#"{"sql":1}"#, WrongArguments),
        query(r#"{"sql":"x","dry_run":true}"#, WrongArguments),
        // A server's question.
        case("db/greet", Some("db_greet"), Ran("db/greet")),
        Case { agrees: false, ..case("greet", Some("db_greet"), Declined) },
    ]
}

/// The full name of each tool that ran, with the arguments that it got.
type Runs = Arc<Mutex<Vec<(String, Value)>>>;

struct Recording {
    server: &'static str,
    name: &'static str,
    runs: Runs,
}

impl Tool for Recording {
    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        "Records that it ran"
    }

    fn input_schema(&self) -> Value {
        let required: &[&str] = if self.name == "query" { &["sql"] } else { &[] };
        json!({ "type": "object", "properties": { "sql": { "type": "string" }, "dryRun": {} }, "required": required })
    }

    fn annotations(&self) -> Annotations {
        Annotations::default().read_only(self.name == "status")
    }

    fn call<'a>(
        &'a self,
        arguments: &'a RawValue,
        context: Context,
    ) -> BoxFuture<'a, Result<ToolResult, ToolError>> {
        Box::pin(async move {
            let form = json!({ "type": "object", "properties": {} });
            if self.name == "greet" && context.ask_form("sure", "Sure?", &form)?.is_none() {
                return Ok(ToolResult::from_error("it was declined"));
            }
            let arguments = serde_json::from_str(arguments.get()).unwrap();
            self.runs.lock().unwrap().push((format!("{}/{}", self.server, self.name), arguments));
            Ok("done".into())
        })
    }
}

/// Serves on loopback until `runtime` is dropped, and gives the config for that.
fn start_servers(runtime: &Runtime, runs: &Runs) -> String {
    let mut config = format!("{POLICY}\n");
    for (label, tools) in SERVERS {
        let mut server = Server::new();
        for &name in tools {
            server = server.tool(Recording { server: label, name, runs: Arc::clone(runs) });
        }
        let adapter = pegboard::adapters::TokioRuntime::new(runtime.handle().clone());
        let endpoint = server.endpoint(adapter).authenticator(Caller::owner()).build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        config +=
            &format!("servers.{label}.url = 'http://{}/mcp'\n", listener.local_addr().unwrap());
        runtime.spawn(pegboard::adapters::axum::serve(listener, endpoint, std::future::pending()));
    }
    config
}

/// Each front gives what its user is told: a result's text, or an error's.
async fn through_library(toolkit: &Toolkit, case: &Case) -> String {
    match toolkit.call(case.name, Arguments::from_json(case.arguments).unwrap()).await {
        Ok(result) => result.text(),
        Err(error) => after_error(toolkit, error, case).await,
    }
}

async fn through_model(toolkit: &Toolkit, function: &str, arguments: &str, case: &Case) -> String {
    let reply = toolkit.run_model_call(function, arguments).await;
    match reply.error {
        None => reply.text,
        Some(error) => after_error(toolkit, error, case).await,
    }
}

async fn after_error(toolkit: &Toolkit, error: Error, case: &Case) -> String {
    let Error::Pending(pending) = error else { return error.to_string() };
    let answer = if case.agrees { Answer::accept(()) } else { Answer::decline() };
    match toolkit.resume(pending.id(), answer).await {
        Ok(Resumed::Tool(result)) => result.text(),
        other => other.unwrap_err().to_string(),
    }
}

fn through_shell(scratch: &Scratch, case: &Case) -> String {
    let line = format!("call {} --args {}", case.name, case.arguments);
    let ran = scratch.run_typing(&line, if case.agrees { "y\n" } else { "n\n" });
    ran.stdout + &ran.stderr
}

/// Plays a host of a new `pegboard serve`.
fn through_gateway(
    scratch: &Scratch,
    mode: &str,
    tool: &str,
    arguments: &str,
    case: &Case,
) -> String {
    let mut command = scratch.command(&format!("serve --mode {mode}"));
    let mut gateway = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = gateway.stdin.take().unwrap();
    let mut replies = BufReader::new(gateway.stdout.take().unwrap()).lines();
    let mut params = json!({
        "name": tool,
        "arguments": serde_json::from_str::<Value>(arguments).unwrap(),
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        },
    });
    let reply = loop {
        writeln!(
            requests,
            "{}",
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
        )
        .unwrap();
        let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        let Some(questions) = reply["result"]["inputRequests"].as_object() else { break reply };
        let answer =
            json!({ "action": if case.agrees { "accept" } else { "decline" }, "content": {} });
        params["inputResponses"] =
            questions.keys().map(|key| (key.clone(), answer.clone())).collect();
        params["requestState"] = reply["result"]["requestState"].clone();
    };
    drop(requests);
    gateway.wait().unwrap();
    reply.to_string()
}

#[track_caller]
fn check(front: &str, case: &Case, told: &str, runs: &Runs) {
    let context = format!("{} {} through {front}: {told}", case.name, case.arguments);
    let runs = std::mem::take(&mut *runs.lock().unwrap());
    let wordings: &[&str] = match case.expected {
        Outcome::Ran(tool) => {
            assert_eq!(
                runs,
                [(tool.to_owned(), serde_json::from_str(case.arguments).unwrap())],
                "{context}"
            );
            assert!(told.contains("done"), "{context}");
            return;
        }
        Outcome::Ambiguous => &["Name one: db/"],
        Outcome::Absent => &["there is no tool", "Unknown tool", "is denied"],
        Outcome::WrongArguments => &["wrong arguments for db/query"],
        Outcome::Declined => &["was declined", "this host gave none"],
    };
    assert_eq!(runs, [], "{context}");
    assert!(wordings.iter().any(|wording| told.contains(wording)), "{context}");
}

#[test]
fn the_library_the_shell_and_the_gateway_agree() {
    let runtime = Runtime::new().unwrap();
    let runs = Runs::default();
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", start_servers(&runtime, &runs));
    let config = Config::from_file(scratch.path("home/pegboard.toml")).unwrap();
    let toolkit = runtime.block_on(async { pegboard::builder().config(config).build().unwrap() });
    runtime.block_on(toolkit.declarations(Provider::OpenAi, Mode::Direct).into_future()).unwrap();

    for case in &cases() {
        let call = format!(r#"{{"name":"{}","arguments":{}}}"#, case.name, case.arguments);
        let check = |front: &str, told: String| check(front, case, &told, &runs);
        check("the library", runtime.block_on(through_library(&toolkit, case)));
        check(
            "the library's call_tool",
            runtime.block_on(through_model(&toolkit, "call_tool", &call, case)),
        );
        check("the shell", through_shell(&scratch, case));
        check(
            "the gateway's call_tool",
            through_gateway(&scratch, "search", "call_tool", &call, case),
        );
        if let Some(listed) = case.listed {
            check(
                "the library's direct mode",
                runtime.block_on(through_model(&toolkit, listed, case.arguments, case)),
            );
            check(
                "the gateway's direct mode",
                through_gateway(&scratch, "direct", listed, case.arguments, case),
            );
        }
    }
}
