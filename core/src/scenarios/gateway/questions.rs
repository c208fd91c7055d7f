//! Progress, questions, approvals and cancellation, in all four pairings of eras.

use super::*;
use crate::scenarios::questions::{asks_for_a_name, form};
use crate::{Access, Policy};

/// Reports progress, asks for a name, and repeats it.
fn asking(world: &World, is_legacy: bool) -> Program {
    Program::new(world, move |pipes| async move {
        let script = if is_legacy { legacy } else { asks_for_a_name };
        let call = pipes.serve_until("tools/call", script).await;
        pipes.print(progress(&call, 1));
        pipes.print(if is_legacy { form() } else { asks_for_a_name(&call).unwrap() });
        pipes
            .serve(|message| match message["result"]["action"].as_str() {
                Some(action) => Some(text(
                    &call,
                    message["result"]["content"]["name"].as_str().unwrap_or(action),
                )),
                None => script(message),
            })
            .await
    })
}

fn blue() -> Value {
    json!({ "action": "accept", "content": { "name": "blue" } })
}

fn answering(asked: &Value, arguments: Value) -> Value {
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    json!({ "name": "s_work", "arguments": arguments, "requestState": asked["requestState"], "inputResponses": { key: blue() } })
}

#[test]
fn progress_and_a_question_reach_the_caller_in_every_pairing() {
    for (caller_is_legacy, server_is_legacy) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        World::run(async |world| {
            // A modern server is stopped while the person thinks, and a legacy one must not be.
            let host = host(world, &asking(world, server_is_legacy), Mode::Direct, |setup| {
                setup.limits.idle_timeout = Duration::from_secs(60)
            })
            .await
            .in_era(caller_is_legacy)
            .await;
            let mut heard = host.begin("tools/call", json!({ "name": "s_work" })).await;
            assert_eq!(
                heard.next().await.unwrap()["params"],
                json!({ "progress": 1, "progressToken": "mine" })
            );
            let asked = heard.next().await.unwrap();
            world.pass(300).await;
            let done = if caller_is_legacy {
                assert_eq!(
                    host.with_token("**")
                        .send(host.with_token("**").post(&[], result(&asked, blue()).to_string()))
                        .await
                        .0,
                    404,
                    "it isn't their session"
                );
                host.send(host.post(&[], result(&asked, blue()).to_string())).await.1.count().await;
                heard.collect::<Vec<_>>().await.pop().unwrap()["result"].take()
            } else {
                host.ask("tools/call", answering(&asked["result"], json!({}))).await
            };
            assert!(said(&done).starts_with("blue"), "{done}");
        });
    }
}

#[test]
fn a_cancellation_reaches_the_server_even_while_its_question_is_open() {
    World::run(async |world| {
        let program = asking(world, true);
        let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
        let mut heard = host.begin("tools/call", json!({ "name": "s_work" })).await.skip(1);
        assert_eq!(heard.next().await.unwrap()["method"], "elicitation/create");
        let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
        assert_eq!(host.send(host.post(&[], cancel.to_string())).await.0, 202);
        assert_eq!(heard.next().await, None);
        world.pass(1).await;
        assert_eq!(program.log.count("notifications/cancelled"), 1);
    });
}

#[test]
fn a_caller_who_cannot_be_asked_declines_a_question_and_is_refused_an_approval() {
    World::run(async |world| {
        let program = asking(world, true);
        let mute = async |policy| Host {
            capabilities: json!({}),
            ..host(world, &program, Mode::Direct, |setup| setup.policy = policy).await
        };
        let (strict, lenient) = (mute(Policy::new().ask(["s/*"])).await, mute(Policy::new()).await);
        assert!(said(&strict.call("s_work", json!({})).await).contains("approval"));
        assert_eq!(program.log.count("tools/call"), 0);
        assert_eq!(said(&lenient.call("s_work", json!({})).await), "decline");
    });
}

#[test]
fn state_is_good_for_one_caller_and_call_on_any_replica_until_it_expires() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let (one, other) = (
            host(world, &program, Mode::Direct, |_| {}).await,
            host(world, &program, Mode::Direct, |_| {}).await,
        );
        let asked = one.call("s_work", json!({ "n": 1 })).await;
        let (right, mut forged) =
            (answering(&asked, json!({ "n": 1 })), answering(&asked, json!({ "n": 1 })));
        forged["requestState"] =
            asked["requestState"].as_str().unwrap().replacen("1.", "1.9", 1).into();
        for (token, params) in
            [("**", right.clone()), ("*", answering(&asked, json!({ "n": 2 }))), ("*", forged)]
        {
            assert_eq!(other.with_token(token).ask("tools/call", params).await["code"], -32602);
        }
        assert!(said(&other.ask("tools/call", right.clone()).await).starts_with(r#"blue "st""#));
        world.pass(3600).await;
        assert_eq!(
            (&one.ask("tools/call", right).await["code"], program.log.count("tools/call")),
            (&json!(-32602), 2)
        );
    });
}

#[test]
fn an_approval_counts_only_with_its_state_and_only_once() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let host = host(world, &program, Mode::Direct, |setup| {
            setup.policy = Policy::new().writes(Access::Ask)
        })
        .await;
        let unasked = host.ask("tools/call", json!({ "name": "s_work", "inputResponses": { "approval": blue(), "who": blue() } })).await;
        assert_eq!(
            unasked["inputRequests"]["approval"]["params"]["message"],
            "Run s/work with {}?"
        );
        assert_eq!(program.log.count("tools/call"), 0);
        let mut asked = unasked;
        for _ in ["the approval", "the server's question"] {
            let answer = answering(&asked, json!({}));
            asked = host.ask("tools/call", answer.clone()).await;
            assert_eq!(host.ask("tools/call", answer).await["code"], -32602);
        }
        assert!(
            said(&asked).starts_with(r#"blue "st""#) && program.log.count("tools/call") == 2,
            "{asked}"
        );
    });
}

#[test]
fn a_long_value_hides_no_other_from_whoever_approves() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host =
            host(world, &program, Mode::Direct, |setup| setup.policy = Policy::new().ask(["s/*"]))
                .await;
        let long = "é\"\\".repeat(3000);
        let asked = host
            .call(
                "s_work",
                json!({ "a": long, "b": [{ "c": long, "d": 1 }], "path": "/important" }),
            )
            .await;
        let message = asked["inputRequests"]["approval"]["params"]["message"].as_str().unwrap();
        assert!(message.ends_with(r#"not shown),"d":1}],"path":"/important"}?"#), "{message}");
        assert_eq!(message.matches("more characters are not shown").count(), 2);

        let refused =
            host.call("s_work", json!({ "a": vec![1; 9000], "path": "/important" })).await;
        assert!(said(&refused).contains("pegboard approve"), "a terminal can show them all");
        let refused = host.call("s_work", json!({ "a": vec![1; 600_000] })).await;
        assert!(said(&refused).contains("too many to show"));
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn one_caller_cannot_take_all_the_room_for_waiting_calls() {
    World::run(async |world| {
        let host = host(world, &Program::answering(world, modern), Mode::Direct, |setup| {
            (setup.policy, setup.limits.pending) = (Policy::new().ask(["s/*"]), 4)
        })
        .await;
        assert_eq!(host.call("s_work", json!({})).await["resultType"], "input_required");
        assert!(said(&host.call("s_work", json!({})).await).contains("limits.pending"));
        assert_eq!(
            host.with_token("**").call("s_work", json!({})).await["resultType"],
            "input_required"
        );
    });
}
