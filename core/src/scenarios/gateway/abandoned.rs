//! Calls that their callers give up, on a legacy server that all callers share.

use super::*;
use crate::scenarios::questions::form;

/// Asks in each call, and ends the call with the answer's action. It ignores cancellations, and
/// never ends a call with `hang`.
fn stubborn(world: &World) -> Program {
    Program::answering(world, |message| {
        let hangs = message["params"]["arguments"]["hang"] == true;
        match (method(message), message["result"]["action"].as_str()) {
            ("tools/call", _) if hangs => Some(progress(message, 1)),
            ("tools/call", _) => {
                let mut question = form();
                question["id"] = message["id"].clone();
                Some(question)
            }
            (_, Some(action)) => Some(text(message, action)),
            _ => legacy(message),
        }
    })
}

async fn is_asked(host: &Host) -> bool {
    let mut result = host.call("s_work", json!({})).await;
    let is_asked = result["resultType"] == "input_required";
    if is_asked {
        let answer = json!({ "name": "s_work", "requestState": result["requestState"], "inputResponses": { "question-0": { "action": "accept" } } });
        result = host.ask("tools/call", answer).await;
    }
    assert_eq!(said(&result), if is_asked { "accept" } else { "decline" });
    is_asked
}

#[test]
fn the_question_and_log_of_a_cancelled_call_reach_no_one_else() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let alices = pipes.serve_until("tools/call", legacy).await;
            pipes.print(progress(&alices, 1));
            let bobs = pipes.serve_until("tools/call", legacy).await;
            let log = |data| json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "level": "error", "data": data } });
            pipes.print(log("for Alice"));
            pipes.print(form());
            let answer = pipes.serve_until("response", legacy).await;
            pipes.print(text(&alices, ""));
            pipes.print(log("for Bob"));
            pipes.print(text(&bobs, answer["result"]["action"].as_str().unwrap()));
            pipes.serve(legacy).await
        });
        let alice = host(world, &program, Mode::Direct, |_| {}).await;
        drop(alice.begin("tools/call", json!({ "name": "s_work" })).await);
        let call =
            json!({ "name": "s_work", "_meta": { "io.modelcontextprotocol/logLevel": "info" } });
        let heard: Vec<_> = alice.with_token("**").begin("tools/call", call).await.collect().await;
        assert_eq!((heard.len(), &heard[0]["params"]["data"]), (2, &json!("for Bob")), "{heard:?}");
        assert_eq!(said(&heard[1]["result"]), "decline");
    });
}

#[test]
fn a_call_that_never_ends_counts_against_others_for_five_minutes() {
    World::run(async |world| {
        let alice = host(world, &stubborn(world), Mode::Direct, |_| {}).await;
        let bob = alice.with_token("**");
        drop(
            alice
                .begin("tools/call", json!({ "name": "s_work", "arguments": { "hang": true } }))
                .await,
        );
        assert_eq!([is_asked(&alice).await, is_asked(&bob).await], [true, false]);
        world.pass(300).await;
        assert!(is_asked(&bob).await);
    });
}

#[test]
fn an_unanswered_question_is_given_up_after_ten_minutes() {
    World::run(async |world| {
        let alice = host(world, &stubborn(world), Mode::Direct, |_| {}).await;
        let bob = alice.with_token("**");
        assert_eq!(alice.call("s_work", json!({})).await["resultType"], "input_required");
        assert!(!is_asked(&bob).await);
        world.pass(601).await;
        assert!(is_asked(&bob).await);
    });
}

#[test]
fn a_legacy_caller_who_hangs_up_ends_their_call_only_if_it_waits_for_them() {
    for (hang, cancellations) in [(false, 1), (true, 0)] {
        World::run(async |world| {
            let program = stubborn(world);
            let host = host(world, &program, Mode::Direct, |_| {}).await;
            let alice = host.clone().in_era(true).await;
            drop(
                alice
                    .begin("tools/call", json!({ "name": "s_work", "arguments": { "hang": hang } }))
                    .await,
            );
            // They have 15 seconds to resume their stream.
            world.pass(17).await;
            assert_eq!(program.log.count("notifications/cancelled"), cancellations);
            assert_eq!(is_asked(&host.with_token("**")).await, !hang);
        });
    }
}

#[test]
fn a_legacy_caller_who_hangs_up_on_a_question_and_calls_again_is_asked_again() {
    World::run(async |world| {
        let host = host(world, &stubborn(world), Mode::Direct, |_| {}).await.in_era(true).await;
        for _ in 0..3 {
            let first = host.begin("tools/call", json!({ "name": "s_work" })).await.next().await;
            assert_eq!(first.unwrap()["method"], "elicitation/create");
            world.pass(1).await;
        }
    });
}
