//! What callers send to an endpoint.

use std::collections::BTreeMap;
use std::net::IpAddr;

use futures::io::Cursor;
use futures::{StreamExt, stream};
use pegboard_core::server::{Caller, Context, Endpoint, ServedResource, Server};
use pegboard_core::testing::ManualRuntime;
use serde_json::{Value, json};
use url::{Host, Url};

const TEMPLATE: &str = "notes://{folder}/{name}.md/{+rest}";
/// Reading it takes two rounds, and so has state.
const ASKING: &str = "asks://{anything}";

fn endpoint(runtime: &ManualRuntime) -> Endpoint {
    let values = async |values: BTreeMap<_, _>, _| Ok(json!(values).to_string());
    let asks = async |_, context: Context| Ok(context.ask_roots("roots")?.concat());
    let server = Server::new()
        .resource(ServedResource::new(TEMPLATE, "notes", "", values))
        .resource(ServedResource::new(ASKING, "asks", "", asks));
    server.endpoint(runtime.clone()).authenticator(Caller::owner()).build().unwrap()
}

/// What a new endpoint writes to stdout. Each has the same key and the same time.
fn serve(stdin: &str) -> String {
    let runtime = ManualRuntime::new();
    let mut stdout = Vec::new();
    runtime.run(endpoint(&runtime).serve(Cursor::new(stdin.to_owned()), &mut stdout)).unwrap();
    String::from_utf8(stdout).unwrap()
}

fn read(uri: &str, state: Option<&str>) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
    });
    let params = json!({ "uri": uri, "requestState": state, "_meta": meta });
    let request =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": params });
    serde_json::from_str(&serve(&request.to_string())).unwrap()
}

/// Whatever came before it, a ping is answered once, and each line of the output is a message.
pub(crate) fn request(text: &str) {
    const PONG: &str = r#"{"jsonrpc":"2.0","id":"last","result":{}}"#;
    let stdout = serve(&format!("{text}\n{}", r#"{"jsonrpc":"2.0","id":"last","method":"ping"}"#));
    for line in stdout.lines() {
        assert_eq!(pegboard_core::wire::Message::parse(line).len(), 1);
    }
    let pongs = stdout.lines().filter(|line| *line == PONG).count();
    assert!(pongs == 1 || text.contains("last"), "{stdout}");
}

/// A URI's values make up that URI again, and only `{+rest}` can hold a `/`.
pub(crate) fn uri_template(uri: &str) {
    let reply = read(uri, None);
    let Some(values) = reply["result"]["contents"][0]["text"].as_str() else { return };
    let values: BTreeMap<String, String> = serde_json::from_str(values).unwrap();
    let (folder, name, rest) = (&values["folder"], &values["name"], &values["rest"]);
    assert!(!folder.contains('/') && !name.contains('/'));
    if !uri.contains('%') {
        assert_eq!(format!("notes://{folder}/{name}.md/{rest}"), uri);
    }
}

/// The lines are a URI and a state, in which `1`, `2`, `3` and `4` stand for the parts of a real one.
/// Only the very state that was given out is taken, and only for the same URI.
pub(crate) fn sealed_state(text: &str) {
    const URI: &str = "asks://first";
    let Some((uri, recipe)) = text.split_once('\n') else { return };
    let asked = read(URI, None);
    let sealed = asked["result"]["requestState"].as_str().unwrap();
    let parts: Vec<&str> = sealed.split('.').collect();
    let mut state = String::new();
    for character in recipe.trim_end_matches('\n').chars() {
        match "1234".find(character) {
            Some(part) => state.push_str(parts[part]),
            None => state.push(character),
        }
    }
    let is_taken = read(uri, Some(&state))["error"].is_null();
    assert_eq!(is_taken, uri == URI && state == sealed);
}

/// A page is let in only if a browser would say that it is on this machine.
pub(crate) fn origin(text: &str) {
    // A browser sends an origin in this form alone.
    let Ok(page) = Url::parse(text) else { return };
    let is_local = match page.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => IpAddr::from(address).is_loopback(),
        Some(Host::Ipv6(address)) => IpAddr::from(address).is_loopback(),
        None => false,
    };
    let origin = page.origin().ascii_serialization();
    let request = http::Request::get("/mcp").header("host", "localhost").header("origin", &origin);
    let runtime = ManualRuntime::new();
    let request = request.body(stream::empty().boxed()).unwrap();
    let response = runtime.run(endpoint(&runtime).handle(request));
    assert_eq!(response.status() != 403, is_local && origin != "null");
}
