//! Callers who bring an issuer's access tokens.

mod oidc_provider;
mod settings;

use std::process::Stdio;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use pegboard::adapters::ReqwestClient;
use pegboard::http::{Request, Response};
use pegboard::ports::HttpClient;
use pegboard_tests::{Health, MockIssuer, SigningKey};
use serde_json::{Value, json};

use crate::gateway::Serving;
use crate::live_host::{PATIENCE, lines_of};
use crate::scripted::with_server;
use crate::{Ran, Scratch};

const USER_FILE: &str = "home/pegboard.toml";
const METADATA: &str = "/.well-known/oauth-protected-resource";
const BY_GROUP: &str = "claim = 'groups'\ngrants = { engineers = ['tools/demo/add'], support = ['tools/demo/sort_*'] }";

fn table(issuer: &str, audience: &str, rest: &str) -> String {
    format!("[gateway.jwt]\nissuer = '{issuer}'\naudience = '{audience}'\n{rest}\n")
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A gateway, and its log.
struct Gateway {
    serving: Serving,
    lines: Receiver<String>,
    log: String,
}

impl Gateway {
    /// One before the demo server, which reads no project's files.
    fn start(scratch: &Scratch, flags: &str) -> Self {
        Self::serving(scratch, &format!("--demo serve --mode direct{flags}"))
    }

    fn serving(scratch: &Scratch, line: &str) -> Self {
        let mut command = scratch.command(&format!("{line} --http 0"));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let lines = lines_of(child.stderr.take().unwrap());
        let serving = Serving { child, url: String::new() };
        let mut gateway = Self { serving, lines, log: String::new() };
        let (_, rest) = gateway.log_until("serving ").split_once("serving ").unwrap();
        gateway.serving.url = rest.split(' ').next().unwrap().to_owned();
        gateway
    }

    /// All of the log so far, once it has `part`.
    #[track_caller]
    fn log_until(&mut self, part: &str) -> &str {
        while !self.log.contains(part) {
            let line = self.lines.recv_timeout(PATIENCE);
            self.log += &line.unwrap_or_else(|_| panic!("no {part:?} in {}", self.log));
            self.log.push('\n');
        }
        &self.log
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<Value> {
        let greeting = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": "2025-11-25" } });
        let body = if method == "POST" { greeting.to_string() } else { String::new() };
        self.send_with(method, path, headers, body)
    }

    fn send_with(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Response<Value> {
        let url = self.serving.url.replace("/mcp", path);
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.header("content-type", "application/json").body(body.into());
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let response = ReqwestClient::new().send(request.unwrap()).await.unwrap();
                let (head, body) = response.into_parts();
                let body: Vec<u8> = body.map_ok(Vec::from).try_concat().await.unwrap();
                Response::from_parts(head, serde_json::from_slice(&body).unwrap_or_default())
            },
        )
    }

    fn greet(&self, token: &str) -> Response<Value> {
        self.send("POST", "/mcp", &[("authorization", &format!("Bearer {}", token.trim()))])
    }

    fn status(&self, token: &str) -> u16 {
        self.greet(token).status().as_u16()
    }

    fn via(&self, token: &str, line: &str) -> Ran {
        let caller = Scratch::new();
        let mut command = caller.command(&format!("--via {} {line}", self.serving.url));
        Ran::of(command.env("PEGBOARD_TOKEN", token))
    }

    fn tools(&self, token: &str) -> Vec<Value> {
        self.via(token, "tools --json").exits(0).column("name")
    }
}

/// A home whose gateway takes the tokens of a mock issuer.
struct Team {
    scratch: Scratch,
    issuer: MockIssuer,
    key: SigningKey,
}

impl Team {
    fn new() -> Self {
        let key = SigningKey::new("first", "ES256");
        let scratch = with_server(r#"reply '{"content":[]}'"#);
        let team = Self { scratch, issuer: MockIssuer::start(&[&key]), key };
        team.configure(BY_GROUP);
        team
    }

    fn configure(&self, rest: &str) {
        self.scratch.write(USER_FILE, table(&self.issuer.url, MockIssuer::AUDIENCE, rest));
    }

    fn token(&self, changes: Value) -> String {
        self.key.sign(&self.issuer.claims(&changes))
    }

    fn own_token(&self) -> String {
        self.scratch.run("token create ci --grant tools/demo/factorize").exits(0).stdout
    }
}

fn challenge(response: &Response<Value>) -> (u16, &str) {
    (response.status().as_u16(), response.headers()["www-authenticate"].to_str().unwrap())
}

#[test]
fn each_caller_gets_what_their_groups_grant_beside_those_with_the_gateways_tokens() {
    let team = Team::new();
    let mut gateway = Gateway::start(&team.scratch, "");
    assert!(!gateway.log_until("serving").contains("warning"), "{}", gateway.log);
    let ada = team.token(json!({}));
    let bob = team.token(json!({ "sub": "bob", "groups": ["support"] }));

    assert_eq!(gateway.tools(&ada), ["add"]);
    assert_eq!(gateway.tools(&bob), ["sort_lines"]);
    assert_eq!(gateway.tools(&team.own_token()), ["factorize"]);
    gateway.via(&ada, "call demo/add a=1 b=2").exits(0).prints("3\n");
    gateway.via(&bob, "call demo/add a=1 b=2").exits(2).says("there is no");

    let expired = team.token(json!({ "exp": -600 }));
    gateway.via(&expired, "tools").exits(3).says("a fresh access token");
    gateway.via("", "tools").exits(3).says("needs a token");
    let eve = team.token(json!({ "sub": "eve", "groups": [] }));
    gateway.via(&eve, "tools").exits(3).says("grants nothing").never_shows("token create");
}

#[test]
fn a_subject_named_owner_is_one_more_caller_and_no_server_sees_a_token() {
    let team = Team::new();
    team.configure("claim = 'groups'\ngrants.engineers = ['*']\n[policy]\nask = ['demo/add']");
    let gateway = Gateway::start(&team.scratch, " --config mcp.json");
    let token = team.token(json!({ "sub": "owner", "email": "a@example.com" }));
    gateway.via(&token, "call s/work").exits(0);
    let seen = team.scratch.read("log");
    assert!(seen.contains("tools/call") && token.split('.').all(|part| !seen.contains(part)));

    // The gateway keeps the approval of a host that can't ask. The owner is someone else.
    let session = gateway.greet(&token).headers()["mcp-session-id"].clone();
    let bearer = format!("Bearer {token}");
    let headers = [("authorization", &*bearer), ("mcp-session-id", session.to_str().unwrap())];
    let params = json!({ "name": "demo_add", "arguments": { "a": 1, "b": 2 } });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    let held = gateway.send_with("POST", "/mcp", &headers, call.to_string()).into_body();
    assert!(held.to_string().contains("the gateway's owner"), "{held}");
    assert!(
        team.scratch.run("pending --json").exits(0).stdout.contains("jwt:owner (a@example.com)")
    );
}

#[test]
fn clients_are_told_where_to_sign_in() {
    let team = Team::new();
    team.configure("claim = 'scope'\ngrants = { read = ['tools/*'], offline_access = ['*'], 'a\"b' = ['*'], write = ['*'] }");
    let gateway = Gateway::start(&team.scratch, "");
    let foreign = [("host", "other.example.com"), ("origin", "https://other.example.com")];
    for path in [METADATA.to_owned(), format!("{METADATA}/mcp")] {
        let response = gateway.send("GET", &path, &foreign);
        let expected = json!({
            "resource": MockIssuer::AUDIENCE,
            "authorization_servers": [team.issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["read", "write"],
        });
        assert_eq!(*response.body(), expected);
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
        assert_eq!(gateway.send("OPTIONS", &path, &foreign).status(), 204);
    }

    let rest =
        format!(r#"resource_metadata="https://mcp.example.com{METADATA}/mcp", scope="read write""#);
    let unsigned = gateway.send("POST", "/mcp", &[("host", "mcp.example.com")]);
    assert_eq!(challenge(&unsigned), (401, &*format!("Bearer {rest}")));
    let invalid = format!(r#"Bearer error="invalid_token", {rest}"#);
    assert_eq!(challenge(&gateway.greet("made.up.token")), (401, &*invalid));
    let insufficient = format!(r#"Bearer error="insufficient_scope", {rest}"#);
    assert_eq!(challenge(&gateway.greet(&team.token(json!({})))), (403, &*insufficient));
    assert_eq!(gateway.status(&team.token(json!({ "scope": "openid read" }))), 200);
    assert_eq!(gateway.send("POST", "/mcp", &foreign[..1]).status(), 403);
}

#[test]
fn an_audience_that_is_no_url_works_without_metadata() {
    let team = Team::new();
    team.scratch.write(USER_FILE, table(&team.issuer.url, "api://gateway", BY_GROUP));
    let mut gateway = Gateway::start(&team.scratch, "");
    gateway.log_until("can't find out where to sign in");
    assert_eq!(gateway.status(&team.token(json!({ "aud": "api://gateway" }))), 200);
    assert_eq!(challenge(&gateway.send("POST", "/mcp", &[])), (401, "Bearer"));
    assert_eq!(gateway.send("GET", METADATA, &[]).status(), 404);
}

#[test]
fn the_log_says_once_why_tokens_are_refused_and_never_shows_one() {
    let team = Team::new();
    let mut gateway = Gateway::start(&team.scratch, "");
    let token = team.token(json!({ "aud": "another\u{9b}" }));
    for _ in 0..5 {
        assert_eq!(gateway.status(&token), 401);
    }
    assert_eq!(gateway.status(&team.token(json!({ "exp": -600 }))), 401);
    let log = gateway.log_until("it has expired");
    assert_eq!(log.matches(r#"its `aud` is "another\u{9b}""#).count(), 1, "{log}");
    assert!(token.split('.').all(|part| !log.contains(part)));
}

#[test]
fn a_gateway_starts_while_its_issuer_is_down_and_recovers_by_itself() {
    for health in [Health::Down, Health::Hung] {
        let team = Team::new();
        team.issuer.set_health(health);
        let mut gateway = Gateway::start(&team.scratch, "");
        let token = team.token(json!({}));
        assert_eq!([gateway.status(&token), gateway.status(&token)], [503, 503]);
        assert_eq!(gateway.status(&team.own_token()), 200);
        assert_eq!(gateway.status("pgb_unknown"), 401);
        if matches!(health, Health::Down) {
            gateway
                .via(&token, "tools")
                .exits(3)
                .says("can't be checked")
                .never_shows("token create");
        }

        team.issuer.set_health(Health::Up);
        wait_until(|| gateway.status(&token) == 200);
        let log = gateway.log_until("gives its keys again");
        assert_eq!(log.matches("can't check a token: can't get").count(), 1, "{log}");
    }
}

#[test]
fn an_issuers_tokens_work_while_the_store_of_tokens_is_broken() {
    let team = Team::new();
    let own = team.own_token();
    let gateway = Gateway::start(&team.scratch, "");
    for record in std::fs::read_dir(team.scratch.path("home/state/token")).unwrap() {
        let path = record.unwrap().path();
        if path.is_file() {
            std::fs::remove_file(&path).unwrap();
            std::fs::create_dir(&path).unwrap();
        }
    }
    assert_eq!([gateway.status(&own), gateway.status(&team.token(json!({})))], [503, 200]);
}
