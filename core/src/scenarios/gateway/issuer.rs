//! Callers whose tokens expire often, and whose next token may grant something else.

use super::*;
use crate::model::ProtectedResource;
use crate::ports::Runtime;
use crate::scenarios::questions::asks_for_a_name;

#[derive(Clone, Copy)]
enum Standing {
    Grants(&'static [&'static str]),
    Expired,
    Failing,
    Hanging,
}

/// Each token is Ada's. It grants everything until a test says otherwise.
#[derive(Default)]
struct Issuer(Mutex<HashMap<&'static str, Standing>>);

impl Issuer {
    fn set(&self, token: &'static str, standing: Standing) {
        self.0.lock().unwrap().insert(token, standing);
    }
}

impl Authenticator for Issuer {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        let standing = self.0.lock().unwrap().get(token.unwrap()).copied();
        let outcome = match standing.unwrap_or(Standing::Grants(&["*"])) {
            Standing::Grants(grants) => Ok(Some(Caller::new("ada", grants))),
            Standing::Expired => Ok(None),
            Standing::Failing => Err(io::Error::other("it is down")),
            Standing::Hanging => return futures::future::pending().boxed(),
        };
        futures::future::ready(outcome).boxed()
    }

    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        let audience = "https://mcp.example.com/team/mcp";
        Some(Arc::new(ProtectedResource::new("https://login.example.com", audience).unwrap()))
    }
}

/// A server whose resource changes with each call.
fn changing(world: &World) -> Program {
    Program::answering(world, |request| match method(request) {
        "initialize" => Some(result(
            request,
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "resources": { "subscribe": true } } }),
        )),
        "resources/subscribe" | "resources/unsubscribe" => Some(result(request, json!({}))),
        "tools/call" => Some(
            json!([{ "jsonrpc": "2.0", "method": "notifications/resources/updated", "params": { "uri": "a://b" } }, text(request, "")]),
        ),
        _ => legacy(request),
    })
}

/// The issuer, and a modern host with the token `first`.
async fn start(
    world: &World,
    program: &Program,
    configure: impl FnOnce(&mut Setup),
) -> (Arc<Issuer>, Host) {
    let issuer = Arc::<Issuer>::default();
    let gateway = gateway(world, program, Some(Mode::Direct), configure).await.unwrap();
    let endpoint = gateway.endpoint().authenticator(Arc::clone(&issuer)).build().unwrap();
    (issuer, Host { endpoint, token: "first", ..host_of(&gateway) })
}

impl Host {
    /// A stream that hears of the server's resource.
    async fn watch_resource(&self) -> Heard {
        if self.session.is_none() {
            let wanted = json!({ "notifications": { "resourceSubscriptions": ["a://s/b"] } });
            let mut heard = self.begin("subscriptions/listen", wanted).await;
            heard.next().await.unwrap();
            return heard;
        }
        assert_eq!(self.ask("resources/subscribe", json!({ "uri": "a://s/b" })).await, json!({}));
        let mut request = self.post(&[], String::new());
        *request.method_mut() = ::http::Method::GET;
        self.send(request).await.1
    }

    async fn ping_status(&self) -> u16 {
        self.send(self.request("ping", json!({}), "")).await.0
    }
}

/// What comes in the next fifteen seconds: the method of each message, `error`, or `end`.
async fn hear(world: &World, heard: &mut Heard) -> Vec<String> {
    let mut methods = Vec::new();
    loop {
        match crate::ports::within(&world.runtime, Duration::from_secs(15), heard.next()).await {
            Some(Some(message)) => {
                methods.push(message["method"].as_str().unwrap_or("error").into())
            }
            Some(None) => return [methods, vec!["end".to_owned()]].concat(),
            None => return methods,
        }
    }
}

const UPDATED: &str = "notifications/resources/updated";

#[test]
fn the_metadata_is_among_the_paths_only_with_an_issuer() {
    World::run(async |world| {
        let program = changing(world);
        let (_, with_issuer) = start(world, &program, |_| {}).await;
        let root = "/.well-known/oauth-protected-resource";
        let expected = [root.to_owned(), format!("{root}/mcp"), format!("{root}/team/mcp")];
        assert_eq!(with_issuer.endpoint.paths().skip(2).collect::<Vec<_>>(), expected);
        assert_eq!(host(world, &program, Mode::Direct, |_| {}).await.endpoint.paths().count(), 2);
    });
}

#[test]
fn a_check_that_hangs_gets_503_after_four_seconds() {
    World::run(async |world| {
        let (issuer, host) = start(world, &changing(world), |_| {}).await;
        issuer.set("first", Standing::Hanging);
        let began = world.runtime.now();
        assert_eq!(host.ping_status().await, 503);
        assert_eq!(world.runtime.now() - began, Duration::from_secs(4));
    });
}

#[test]
fn a_stream_waits_out_an_outage_and_ends_with_its_token() {
    for (is_legacy, outage) in [(false, Standing::Failing), (true, Standing::Hanging)] {
        World::run(async |world| {
            let (issuer, host) = start(world, &changing(world), |_| {}).await;
            let mut heard = host.clone().in_era(is_legacy).await.watch_resource().await;
            issuer.set("first", outage);
            world.pass(200).await;
            host.with_token("other").call("s_work", json!({})).await;
            assert_eq!(hear(world, &mut heard).await, [""; 0]);

            issuer.set("first", Standing::Grants(&["*"]));
            assert!(hear(world, &mut heard).await.contains(&UPDATED.to_owned()));

            issuer.set("first", Standing::Expired);
            let expected: &[_] = if is_legacy { &["end"] } else { &["error", "end"] };
            assert_eq!(hear(world, &mut heard).await, expected);
        });
    }
}

#[test]
fn a_stream_ends_when_its_token_loses_a_grant() {
    World::run(async |world| {
        let (issuer, host) = start(world, &changing(world), |_| {}).await;
        let mut heard = host.watch_resource().await;
        issuer.set("first", Standing::Grants(&["tools/*"]));
        host.call("s_work", json!({})).await;
        assert_eq!(hear(world, &mut heard).await, ["error", "end"]);
    });
}

#[test]
fn a_session_and_its_stream_go_on_under_its_latest_token() {
    World::run(async |world| {
        let program = changing(world);
        let (issuer, modern) = start(world, &program, |_| {}).await;
        let first = modern.clone().in_era(true).await;
        let mut heard = first.watch_resource().await;
        assert_eq!(first.with_token("second").ping_status().await, 200);
        issuer.set("first", Standing::Expired);
        world.pass(200).await;
        first.with_token("second").call("s_work", json!({})).await;
        assert!(hear(world, &mut heard).await.contains(&UPDATED.to_owned()));

        // The same token grants less, as after a change of the config.
        issuer.set("second", Standing::Grants(&["tools/*"]));
        modern.with_token("other").call("s_work", json!({})).await;
        let methods = hear(world, &mut heard).await;
        assert!(methods.contains(&"notifications/tools/list_changed".to_owned()), "{methods:?}");
        assert!(!methods.contains(&UPDATED.to_owned()), "{methods:?}");
        assert_eq!(program.log.count("resources/unsubscribe"), 1);

        first.with_token("third").call("s_work", json!({})).await;
        hear(world, &mut heard).await;
        first.with_token("third").call("s_work", json!({})).await;
        assert_eq!(hear(world, &mut heard).await, [UPDATED]);

        issuer.set("fourth", Standing::Grants(&[]));
        assert_eq!(first.with_token("fourth").ping_status().await, 403);
        assert_eq!(hear(world, &mut heard).await, ["end"]);
    });
}

#[test]
fn a_session_waits_a_minute_or_two_for_its_next_token() {
    for (seconds, status) in [(61, 200), (121, 404)] {
        World::run(async |world| {
            let (issuer, host) = start(world, &changing(world), |_| {}).await;
            let host = host.in_era(true).await;
            issuer.set("first", Standing::Expired);
            world.pass(seconds).await;
            assert_eq!(host.with_token("second").ping_status().await, status);
        });
    }
}

#[test]
fn an_answer_under_a_token_that_has_lost_the_tool_runs_nothing() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let program = Program::answering(world, asks_for_a_name);
            let (issuer, host) = start(world, &program, |_| {}).await;
            let host = host.in_era(is_legacy).await;
            issuer.set("second", Standing::Grants(&["prompts/*"]));
            let narrow = host.with_token("second");
            let answer = json!({ "action": "accept", "content": { "name": "blue" } });

            let mut heard = host.begin("tools/call", json!({ "name": "s_work" })).await;
            let asked = heard.next().await.unwrap();
            if is_legacy {
                let response = json!({ "jsonrpc": "2.0", "id": asked["id"], "result": answer });
                assert_eq!(narrow.send(narrow.post(&[], response.to_string())).await.0, 202);
                assert_eq!(hear(world, &mut heard).await, ["error", "end"]);
            } else {
                let state = &asked["result"]["requestState"];
                let next = json!({ "name": "s_work", "requestState": state, "inputResponses": { "who": answer } });
                assert_eq!(narrow.ask("tools/call", next).await["code"], -32602);
            }
            assert_eq!(program.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_kept_result_is_for_tokens_that_have_lost_no_grant() {
    World::run(async |world| {
        let program = with_tools(world, json!([{ "name": "work" }]));
        let limit = |setup: &mut Setup| setup.max_chars = 100.try_into().ok();
        let (issuer, host) = start(world, &program, limit).await;
        let long = json!({ "content": [{ "type": "text", "text": "a".repeat(150) }] });
        let cut = host.call("s_work", json!({ "give": long })).await;
        let rest = json!({ "id": cut["_meta"]["pegboard/result"]["id"], "offset": 148 });
        assert_eq!(said(&host.with_token("second").call("read_result", rest.clone()).await), "aa");

        issuer.set("third", Standing::Grants(&["tools/other/*"]));
        assert_eq!(host.with_token("third").call("read_result", rest).await["isError"], true);
    });
}
