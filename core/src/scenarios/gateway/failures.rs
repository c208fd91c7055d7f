//! What a caller is told when a server fails or refuses.

use super::*;

#[test]
fn a_failure_says_whether_the_call_may_have_run() {
    World::run(async |world| {
        let silent = Program::answering(world, |request| {
            modern(request).filter(|_| method(request) != "tools/call")
        });
        for (program, kind, may_have_run) in
            [(Program::new(world, async |_| 1), "transport", false), (silent, "timeout", true)]
        {
            let host = host(world, &program, Mode::Direct, |_| {}).await;
            let result = host.call("s_work", json!({})).await;
            let failure = &result["_meta"]["pegboard/failure"];
            assert_eq!(
                [&result["isError"], &failure["kind"], &failure["mayHaveRun"]],
                [&json!(true), &json!(kind), &json!(may_have_run)]
            );
        }
    });
}

#[test]
fn a_call_that_has_asked_something_may_have_run_whatever_becomes_of_the_answer() {
    World::run(async |world| {
        // It ends after its question, and never starts again.
        let program = Program::new(world, async |pipes| {
            if pipes.log.count("launch") == 1 {
                let call = pipes.serve_until("tools/call", modern).await;
                let questions = json!({ "who": crate::scenarios::questions::form() });
                let asking = json!({ "resultType": "input_required", "inputRequests": questions });
                pipes.print(result(&call, asking));
            }
            1
        });
        let host = host(world, &program, Mode::Direct, |_| {}).await;
        assert_eq!(host.call("s_work", json!({})).await["resultType"], "input_required");
        world.pass(5).await;
        let answer = json!({ "name": "s_work", "arguments": {}, "inputResponses": { "who": { "action": "decline" } } });
        let result = host.ask("tools/call", answer).await;
        assert_eq!(result["_meta"]["pegboard/failure"]["mayHaveRun"], true, "{result}");
    });
}

#[test]
fn a_tool_that_fails_with_method_not_found_is_no_404() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/call" => Some(error(request, -32601, Value::Null)),
            _ => legacy(request),
        });
        let host = host(world, &program, Mode::Direct, |_| {}).await;
        let (status, mut heard) =
            host.send(host.request("tools/call", json!({ "name": "s_work" }), "")).await;
        assert_eq!((status, &heard.next().await.unwrap()["error"]["code"]), (200, &json!(-32603)));
    });
}

#[test]
fn a_subscription_that_its_server_refuses_is_not_acknowledged() {
    for script in [legacy, modern] {
        World::run(async |world| {
            let program = Program::answering(world, move |request| {
                let is_bad = request["params"].to_string().contains("a://bad");
                let mut reply = script(request)?;
                match method(request) {
                    "initialize" | "server/discover" if reply.get("result").is_some() => {
                        reply["result"]["capabilities"]["resources"] = json!({ "subscribe": true })
                    }
                    _ if is_bad => reply = error(request, -32002, Value::Null),
                    "resources/subscribe" => reply = result(request, json!({})),
                    "subscriptions/listen" => {
                        let agreed = json!({ "notifications": request["params"]["notifications"], "_meta": { "io.modelcontextprotocol/subscriptionId": request["id"] } });
                        reply = json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": agreed })
                    }
                    _ => {}
                }
                Some(reply)
            });
            let host = host(world, &program, Mode::Direct, |_| {}).await;
            let wanted = json!({ "notifications": { "resourceSubscriptions": ["a://s/bad", "a://s/good"] } });
            let agreed = host.begin("subscriptions/listen", wanted).await.next().await.unwrap();
            assert_eq!(
                agreed["params"]["notifications"]["resourceSubscriptions"],
                json!(["a://s/good"])
            );

            let host = host.in_era(true).await;
            let subscribe =
                async |uri| host.ask("resources/subscribe", json!({ "uri": uri })).await;
            assert_eq!(subscribe("a://s/good").await, json!({}));
            for uri in ["a://s/bad", "a://nowhere/good"] {
                assert_eq!(subscribe(uri).await["code"], -32002, "{uri}");
            }
        });
    }
}
