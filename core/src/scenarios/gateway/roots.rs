//! A legacy server that asks for roots as soon as it has started.

use async_channel::{Receiver, Sender};

use super::*;
use crate::scenarios::fake_child::{Writer, reader};
use crate::scenarios::reconfigure::configuration;

/// Asks for roots if it is offered them, and whenever they change. A call gives the first that it has.
fn files(world: &World) -> Program {
    Program::new(world, async |pipes| {
        let mut is_offered = false;
        let mut root = "none".to_owned();
        while let Some(message) = pipes.read().await {
            match method(&message) {
                "initialize" => is_offered = message["params"]["capabilities"]["roots"].is_object(),
                "notifications/initialized" | "notifications/roots/list_changed" if is_offered => {
                    pipes.print(json!({ "jsonrpc": "2.0", "id": "r", "method": "roots/list" }));
                }
                "response" => {
                    root =
                        message["result"]["roots"][0]["uri"].as_str().unwrap_or("none").to_owned()
                }
                _ => {}
            }
            if method(&message) == "tools/call" {
                pipes.print(text(&message, &root));
            } else if let Some(reply) = legacy(&message) {
                pipes.print(reply);
            }
        }
        0
    })
}

struct StdioHost {
    to_gateway: Sender<Vec<u8>>,
    from_gateway: Receiver<Vec<u8>>,
}

impl StdioHost {
    async fn start(world: &World) -> Self {
        Self::of(world, &gateway(world, &files(world), Some(Mode::Search), |_| {}).await.unwrap())
    }

    fn of(world: &World, gateway: &Gateway) -> Self {
        let endpoint = gateway.endpoint().build().unwrap();
        let (to_gateway, input) = async_channel::unbounded();
        let (output, from_gateway) = async_channel::unbounded();
        world.runtime.spawn(
            async move { endpoint.serve(reader(input), Writer(output)).await.unwrap() }.boxed(),
        );
        Self { to_gateway, from_gateway }
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.to_gateway.try_send(format!("{message}\n").into()).unwrap();
    }

    async fn greet_with_roots(&self) {
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": { "roots": {} } });
        self.ask("initialize", &greeting, "").await;
        self.send(json!({ "method": "notifications/initialized" }));
    }

    /// The request's result. Meanwhile the gateway is told of `root` whenever it asks.
    async fn ask(&self, method: &str, params: &Value, root: &str) -> Value {
        self.send(json!({ "id": "h", "method": method, "params": params }));
        loop {
            let mut message: Value =
                serde_json::from_slice(&self.from_gateway.recv().await.unwrap()).unwrap();
            if message["id"] == "h" {
                return message["result"].take();
            }
            if message["method"] == "roots/list" {
                self.send(json!({ "id": message["id"], "result": { "roots": [{ "uri": root }] } }));
            }
        }
    }
}

#[test]
fn it_gets_a_legacy_hosts_roots_before_the_first_call_and_after_each_change() {
    for (capabilities, expected) in
        [(json!({ "roots": {} }), ["file:///a", "file:///b"]), (json!({}), ["none"; 2])]
    {
        World::run(async |world| {
            let host = StdioHost::start(world).await;
            let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities });
            assert!(host.ask("initialize", &greeting, "").await["instructions"].is_string());
            host.send(json!({ "method": "notifications/initialized" }));
            let call = json!({ "name": "s_work" });
            assert_eq!(said(&host.ask("tools/call", &call, "file:///a").await), expected[0]);
            host.send(json!({ "method": "notifications/roots/list_changed" }));
            assert_eq!(said(&host.ask("tools/call", &call, "file:///b").await), expected[1]);
        });
    }
}

#[test]
fn a_modern_host_is_asked_during_each_call() {
    World::run(async |world| {
        let host = StdioHost::start(world).await;
        for root in ["file:///a", "file:///b"] {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
            });
            let mut call = json!({ "name": "s_work", "_meta": meta });
            let mut asked = host.ask("tools/call", &call, "").await;
            assert_eq!(asked["inputRequests"]["pegboard-roots"]["method"], "roots/list");
            call["requestState"] = asked["requestState"].take();
            call["inputResponses"] = json!({ "pegboard-roots": { "roots": [{ "uri": root }] } });
            assert_eq!(said(&host.ask("tools/call", &call, "").await), root);
        }
    });
}

#[test]
fn with_several_hosts_it_is_offered_none() {
    World::run(async |world| {
        let program = files(world);
        let mut host = host(world, &program, Mode::Direct, |_| {}).await;
        host.capabilities = json!({ "roots": {} });
        assert_eq!(said(&host.in_era(true).await.call("s_work", json!({})).await), "none");
        assert_eq!(program.log.count("response"), 0);
    });
}

fn withhold_roots(setup: &mut Setup) {
    setup.servers = vec![stdio("s").roots(false)];
}

#[test]
fn turning_roots_off_restarts_a_server_that_has_them() {
    World::run(async |world| {
        let gateway = gateway(world, &files(world), Some(Mode::Search), |_| {}).await.unwrap();
        let host = StdioHost::of(world, &gateway);
        host.greet_with_roots().await;
        let call = json!({ "name": "s_work" });
        assert_eq!(said(&host.ask("tools/call", &call, "file:///a").await), "file:///a");
        gateway.reconfigure(configuration([stdio("s").roots(false)]));
        assert_eq!(said(&host.ask("tools/call", &call, "file:///a").await), "none");
    });
    assert_eq!(stdio("s").roots(false).fingerprint(), stdio("s").fingerprint());
}

#[test]
fn with_roots_off_a_legacy_server_that_asks_all_the_same_is_refused() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            while let Some(message) = pipes.read().await {
                if method(&message) == "tools/call" {
                    pipes.print(json!({ "jsonrpc": "2.0", "id": "r", "method": "roots/list" }));
                    let answer = pipes.read().await.unwrap();
                    pipes.print(text(&message, &answer["error"]["code"].to_string()));
                } else if let Some(reply) = legacy(&message) {
                    pipes.print(reply);
                }
            }
            0
        });
        let gateway = gateway(world, &program, Some(Mode::Search), withhold_roots).await.unwrap();
        let host = StdioHost::of(world, &gateway);
        host.greet_with_roots().await;
        let result = host.ask("tools/call", &json!({ "name": "s_work" }), "file:///a").await;
        assert_eq!(said(&result), "-32601");
    });
}

#[test]
fn with_roots_off_a_modern_server_is_offered_none_and_its_question_goes_nowhere() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            while let Some(message) = pipes.read().await {
                if method(&message) == "tools/call" {
                    let meta = &message["params"]["_meta"];
                    let offered = &meta["io.modelcontextprotocol/clientCapabilities"];
                    assert_eq!(*offered, json!({ "sampling": {} }));
                    let questions = json!({ "r": { "method": "roots/list" } });
                    let asks =
                        json!({ "resultType": "input_required", "inputRequests": questions });
                    pipes.print(result(&message, asks));
                } else if let Some(reply) = modern(&message) {
                    pipes.print(reply);
                }
            }
            0
        });
        let mut host = host(world, &program, Mode::Direct, withhold_roots).await;
        host.capabilities = json!({ "roots": {}, "sampling": {} });
        let result = host.call("s_work", json!({})).await;
        assert!(said(&result).contains("needs an answer to roots/list"), "{result}");
    });
}
