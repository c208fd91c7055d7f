//! Callers that are many, slow or gone.

use futures::future::{join, join_all};

use super::*;
use crate::ports::{Runtime, within};

/// Just large enough to wait for room.
const LARGE: usize = 1_100_000;

/// A call with the argument `large` gets such a result, and any other a short one.
fn with_large_results(world: &World) -> Program {
    Program::answering(world, |request| match request["params"]["arguments"]["large"] {
        Value::Null => modern(request),
        _ => Some(text(request, &"x".repeat(LARGE))),
    })
}

/// There is room for one large result, and a call may be quiet for two seconds.
async fn cramped(world: &World, program: &Program) -> Host {
    host(world, program, Mode::Direct, |setup| {
        setup.limits.reply_bytes = 1_000_000;
        setup.limits.call_timeout = Some(Duration::from_secs(2));
        setup.servers.push(stdio("other"));
    })
    .await
}

/// The body of a call, of which nothing has been read.
async fn unread(host: &Host) -> BoxStream<'static, bytes::Bytes> {
    let call = json!({ "name": "s_work", "arguments": { "large": true } });
    match host.endpoint.handle(host.request("tools/call", call, "")).await.into_body() {
        ResponseBody::Stream(pieces) => pieces,
        ResponseBody::Whole(whole) => panic!("{whole:?}"),
    }
}

async fn is_whole(body: BoxStream<'static, bytes::Bytes>) -> bool {
    body.map(Vec::from).concat().await.len() > LARGE
}

#[test]
fn a_caller_in_no_ones_way_may_pause_until_the_timeout() {
    for (pause, gets_all) in [(29, true), (31, false)] {
        World::run(async |world| {
            let body = unread(&cramped(world, &with_large_results(world)).await).await;
            world.pass(pause).await;
            assert_eq!(is_whole(body).await, gets_all);
        });
    }
}

#[test]
fn callers_that_read_nothing_give_way_after_a_second_and_no_call_times_out_meanwhile() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let host = cramped(world, &with_large_results(world)).await.in_era(is_legacy).await;
            let bodies = join_all([(); 5].map(|()| unread(&host))).await;
            // A stream that can be resumed begins after a second, with or without its result.
            assert_eq!(world.seconds(), if is_legacy { 1 } else { 4 });
            world.pass(4 - world.seconds()).await;
            let whole = join_all(bodies.into_iter().map(is_whole)).await;
            assert_eq!(whole, [false, false, false, false, true]);
        });
    }
}

#[test]
fn a_slow_reader_loses_nothing_and_holds_up_only_large_results() {
    World::run(async |world| {
        let host = cramped(world, &with_large_results(world)).await;
        let runtime = world.runtime.clone();
        let slow = unread(&host)
            .await
            .then(move |piece| runtime.sleep(Duration::from_millis(500)).map(|()| piece));
        let others = async {
            assert_eq!(said(&host.call("s_work", json!({})).await), "done");
            let (next, ()) = join(unread(&host), async {
                assert_eq!(said(&host.call("other_work", json!({})).await), "done");
                assert_eq!(world.seconds(), 0);
            })
            .await;
            assert!(world.seconds() > 2);
            is_whole(next).await
        };
        assert_eq!(join(is_whole(slow.boxed()), others).await, (true, true));
    });
}

#[test]
fn a_slow_reader_holds_up_no_other_tokens_large_result() {
    World::run(async |world| {
        let host = cramped(world, &with_large_results(world)).await;
        let _slow = unread(&host).await;
        assert!(is_whole(unread(&host.with_token("**")).await).await);
        assert_eq!(world.seconds(), 0);
    });
}

#[test]
fn a_caller_that_is_behind_misses_progress_but_not_its_result() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let call = pipes.serve_until("tools/call", modern).await;
            for step in 0..100 {
                let mut note = progress(&call, step);
                note["params"]["message"] = "x".repeat(50_000).into();
                pipes.print(note);
                pipes.world.runtime.sleep(Duration::from_millis(10)).await;
            }
            pipes.print(text(&call, "done"));
            pipes.serve(modern).await
        });
        let host = host(world, &program, Mode::Direct, |_| {}).await;
        let heard = host.begin("tools/call", json!({ "name": "s_work" })).await;
        world.pass(5).await;
        let heard: Vec<_> = heard.collect().await;
        assert!((20..35).contains(&heard.len()), "{}", heard.len());
        assert_eq!(said(&heard[heard.len() - 1]["result"]), "done");
    });
}

#[test]
fn a_caller_that_keeps_up_misses_nothing_of_a_burst() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let program = Program::new(world, async |pipes| {
                let call = pipes.serve_until("tools/call", modern).await;
                pipes.print(progress(&call, 0));
                pipes.world.pass(1).await;
                for step in 1..100 {
                    let mut note = progress(&call, step);
                    note["params"]["message"] = "x".repeat(30_000).into();
                    pipes.print(note);
                }
                pipes.print(text(&call, "done"));
                pipes.serve(modern).await
            });
            let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(is_legacy).await;
            let heard = host.begin("tools/call", json!({ "name": "s_work" })).await;
            // The test itself runs only when every task waits, so a task must do the reading.
            let (reading, count) = heard.count().remote_handle();
            world.runtime.spawn(reading.boxed());
            assert_eq!(count.await, 101);
        });
    }
}

#[test]
fn a_large_question_is_not_declined_for_the_progress_before_it() {
    World::run(async |world| {
        let program = Program::answering(world, |request| {
            if method(request) != "tools/call" {
                return legacy(request);
            }
            let form =
                json!({ "message": "x".repeat(300_000), "requestedSchema": { "type": "object" } });
            let question = json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form });
            Some((0..30).map(|step| progress(request, step)).chain([question]).collect())
        });
        let host = host(world, &program, Mode::Direct, |_| {}).await;
        let events = String::from_utf8(unread(&host).await.map(Vec::from).concat().await).unwrap();
        assert!(events.contains(r#""resultType":"input_required""#));
    });
}

#[test]
fn a_caller_that_was_dropped_and_reads_on_is_told_so() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let program = Program::answering(world, |request| match method(request) {
                "tools/call" => {
                    Some(json!([progress(request, 1), text(request, &"x".repeat(LARGE))]))
                }
                _ => modern(request),
            });
            let host = cramped(world, &program).await.in_era(is_legacy).await;
            let dropped = unread(&host).await;
            assert!(is_whole(unread(&host).await).await);

            let events = String::from_utf8(dropped.map(Vec::from).concat().await).unwrap();
            let [.., _progress, cut, last, ""] = events.split("\n\n").collect::<Vec<_>>()[..]
            else {
                panic!("it has other events");
            };
            assert!(cut.ends_with("x\nevent: cut"));
            let last: Value = serde_json::from_str(last.strip_prefix("data: ").unwrap()).unwrap();
            assert_eq!(last["id"], 1);
            assert!(last["error"]["message"].as_str().unwrap().contains("may have run"));
        });
    }
}

#[test]
fn a_result_that_is_no_longer_wanted_stops_waiting_and_costs_no_one_their_own() {
    World::run(async |world| {
        let host = cramped(world, &with_large_results(world)).await;
        let paused = unread(&host).await;
        let patience = Duration::from_millis(500);
        assert!(within(&world.runtime, patience, unread(&host)).await.is_none());
        assert_eq!(said(&host.call("s_work", json!({})).await), "done");
        world.pass(5).await;
        assert!(is_whole(paused).await);
    });
}

#[test]
fn a_change_reaches_only_those_who_may_use_that_process() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/call" => Some(json!([
                { "jsonrpc": "2.0", "method": "notifications/prompts/list_changed" },
                text(request, "done"),
            ])),
            _ => legacy(request),
        });
        let host = host(world, &program, Mode::Direct, |setup| {
            setup.servers.push(stdio("own").isolate(true));
        })
        .await;
        let mut listeners = Vec::new();
        for token in ["*", "**", "prompts/own"] {
            let wanted = json!({ "notifications": { "promptsListChanged": true } });
            listeners.push(host.with_token(token).begin("subscriptions/listen", wanted).await);
        }
        for tool in ["s_work", "own_work"] {
            assert_eq!(said(&host.call(tool, json!({})).await), "done");
        }
        world.pass(1).await;
        host.endpoint.close();
        let changes = |heard: Heard| async { heard.count().await - 2 };
        assert_eq!(join_all(listeners.into_iter().map(changes)).await, [2, 1, 0]);
    });
}
