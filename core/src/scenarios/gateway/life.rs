//! When servers start and stop, and who hears of it.

use super::*;

#[test]
fn a_slow_server_holds_up_no_other_and_is_announced_when_it_is_ready() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            if pipes.log.count("quick") > 0 {
                pipes.world.pass(60).await;
            }
            pipes.log.push("quick");
            pipes.serve(legacy).await
        });
        let host =
            host(world, &program, Mode::Direct, |setup| setup.servers.push(stdio("slow"))).await;
        let mut heard = host
            .begin("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
            .await;
        assert_eq!(
            heard.next().await.unwrap()["method"],
            "notifications/subscriptions/acknowledged"
        );
        for _ in 0..2 {
            assert_eq!((host.tools().await, world.seconds()), (vec!["s_work".to_owned()], 3));
        }
        assert_eq!(
            (&heard.next().await.unwrap()["method"], world.seconds()),
            (&json!("notifications/tools/list_changed"), 60)
        );
        assert_eq!(host.tools().await, ["s_work", "slow_work"]);
        host.endpoint.close();
        assert_eq!(heard.next().await.unwrap()["result"]["resultType"], "complete");
    });
}

#[test]
fn an_idle_server_stops_unless_it_is_kept_and_an_isolated_one_is_not_shared() {
    for (server, launches) in [
        (stdio("s"), 2),
        (stdio("s").idle_timeout(Duration::ZERO), 1),
        (stdio("s").isolate(true), 3),
    ] {
        World::run(async |world| {
            let program = Program::answering(world, modern);
            let host =
                host(world, &program, Mode::Search, |setup| setup.servers = vec![server]).await;
            for (token, pause) in [("*", 500), ("**", 500), ("**", 800), ("**", 0)] {
                assert_eq!(
                    said(
                        &host
                            .with_token(token)
                            .call("call_tool", json!({ "name": "s/work" }))
                            .await
                    ),
                    "done"
                );
                world.pass(pause).await;
            }
            assert_eq!(program.log.count("launch"), launches);
        });
    }
}

#[test]
fn an_isolated_server_forgets_a_caller_who_has_been_gone_for_a_day() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        // Each instance holds the launcher.
        let launcher = Arc::new(program.clone());
        let host = host(world, &program, Mode::Search, |setup| {
            setup.servers = vec![stdio("s").isolate(true)];
            setup.launcher = Some(launcher.clone());
        })
        .await;
        let without_callers = Arc::strong_count(&launcher);
        host.call("call_tool", json!({ "name": "s/work" })).await;
        world.pass(23 * 3600).await;
        assert!(Arc::strong_count(&launcher) > without_callers);
        world.pass(2 * 3600).await;
        assert_eq!(Arc::strong_count(&launcher), without_callers);
        let again = host.call("call_tool", json!({ "name": "s/work" })).await;
        assert!(again.to_string().contains("s was restarted"), "{again}");
    });
}

#[test]
fn callers_share_one_subscription_to_a_legacy_server() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "initialize" => Some(result(
                request,
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "resources": { "subscribe": true } } }),
            )),
            "resources/subscribe" | "resources/unsubscribe" => Some(result(request, json!({}))),
            "tools/call" => Some(
                json!([{ "jsonrpc": "2.0", "method": "notifications/resources/updated", "params": { "uri": "a://b" } }, text(request, "")]),
            ),
            _ => legacy(request),
        });
        let (host, mut listeners) = (host(world, &program, Mode::Direct, |_| {}).await, Vec::new());
        for (token, agreed) in
            [("*", json!(["a://s/b"])), ("**", json!(["a://s/b"])), ("tools/*", Value::Null)]
        {
            let mut heard = host
                .with_token(token)
                .begin(
                    "subscriptions/listen",
                    json!({ "notifications": { "resourceSubscriptions": ["a://s/b"] } }),
                )
                .await;
            assert_eq!(
                heard.next().await.unwrap()["params"]["notifications"]["resourceSubscriptions"],
                agreed
            );
            listeners.push(heard);
        }
        host.call("s_work", json!({})).await;
        for heard in &mut listeners[..2] {
            assert_eq!(heard.next().await.unwrap()["params"]["uri"], "a://s/b");
        }
        drop(listeners);
        world.pass(1).await;
        assert_eq!(
            ["resources/subscribe", "resources/unsubscribe"].map(|what| program.log.count(what)),
            [1, 1]
        );
    });
}

#[test]
fn each_list_that_was_served_without_a_slow_server_is_announced() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.world.pass(60).await;
            pipes.serve(|request| match method(request) {
                "initialize" => Some(result(request, json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "prompts": {}, "resources": {} } }))),
                "prompts/list" => Some(result(request, json!({ "prompts": [{ "name": "p" }] }))),
                "resources/list" => Some(result(request, json!({ "resources": [{ "name": "r", "uri": "a://b" }] }))),
                _ => legacy(request),
            }).await
        });
        let (host, lists) =
            (host(world, &program, Mode::Direct, |_| {}).await, ["prompts", "resources", "tools"]);
        let wanted = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true });
        let heard = host.begin("subscriptions/listen", json!({ "notifications": wanted })).await;
        for list in lists {
            assert_eq!(host.ask(&format!("{list}/list"), json!({})).await[list], json!([]));
        }
        world.pass(100).await;
        host.endpoint.close();
        let heard: Vec<_> = heard.map(|message| method(&message).to_owned()).collect().await;
        for list in lists {
            assert!(heard.contains(&format!("notifications/{list}/list_changed")), "{heard:?}");
        }
    });
}

#[test]
fn an_entry_that_is_this_gateway_leaves_no_trace() {
    World::run(async |world| {
        let signature = Arc::new(Mutex::new(Value::Null));
        let known = Arc::clone(&signature);
        let program = Program::new(world, move |pipes| {
            let known = Arc::clone(&known);
            async move {
                let is_me = pipes.log.count("first") > 0;
                pipes.log.push("first");
                pipes
                    .serve(|request| {
                        let mut reply = modern(request)?;
                        if is_me {
                            reply["result"]["_meta"] =
                                json!({ "pegboard/signature": *known.lock().unwrap() });
                        }
                        Some(reply)
                    })
                    .await
            }
        });
        let host = host(world, &program, Mode::Search, |setup| {
            setup.servers.push(stdio("me").source("mcp.json"))
        })
        .await;
        let mut discovered = host.ask("server/discover", json!({})).await;
        *signature.lock().unwrap() = discovered["_meta"]["pegboard/signature"].take();
        for _ in 0..2 {
            let listed = host.ask("tools/list", json!({})).await;
            assert!(
                listed["tools"][0]["description"].as_str().unwrap().ends_with("Servers: s."),
                "{listed}"
            );
            assert_eq!(
                host.call("search_tools", json!({ "query": "work" })).await["content"].get(1),
                None
            );
            assert_eq!(said(&host.call("call_tool", json!({ "name": "work" })).await), "done");
            world.pass(100).await;
        }
        assert_eq!(program.log.count("launch"), 2);
        let next = gateway(world, &program, None, |setup| {
            setup.servers.push(stdio("me").source("mcp.json"))
        });
        assert_eq!(next.await.unwrap().mode(), Mode::Direct, "it has no tools to count");
    });
}
