//! A legacy caller whose connection breaks, and who comes back with `Last-Event-ID`.

use super::*;
use crate::scenarios::questions::asks_for_a_name;

/// One connection's events: each one's id, and its message or `null`.
type Events = BoxStream<'static, (String, Value)>;

/// Reports progress, and three seconds later gives a text as long as the argument `bytes`.
fn slow(world: &World) -> Program {
    let runtime = world.runtime.clone();
    Program::new(world, move |pipes| {
        let runtime = runtime.clone();
        async move {
            loop {
                let call = pipes.serve_until("tools/call", modern).await;
                pipes.print(progress(&call, 1));
                runtime.sleep(Duration::from_secs(3)).await;
                pipes.print(progress(&call, 2));
                let bytes = call["params"]["arguments"]["bytes"].as_u64().unwrap_or(1);
                pipes.print(text(&call, &"x".repeat(bytes as usize)));
            }
        }
    })
}

async fn open(host: &Host, request: Request<crate::ports::Body>) -> (u16, Events) {
    let response = host.endpoint.handle(request).await;
    let status = response.status().as_u16();
    let ResponseBody::Stream(chunks) = response.into_body() else {
        return (status, stream::empty().boxed());
    };
    let events = chunks.filter_map(async |chunk| {
        let event = String::from_utf8(chunk.into()).unwrap();
        let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
        let message = serde_json::from_str(field("data: ")?).unwrap_or_default();
        Some((field("id: ").unwrap_or_default().to_owned(), message))
    });
    (status, events.boxed())
}

async fn call(host: &Host, arguments: Value) -> Events {
    let params = json!({ "name": "s_work", "arguments": arguments });
    open(host, host.request("tools/call", params, "")).await.1
}

async fn resume(host: &Host, last_id: &str) -> (u16, Events) {
    let mut request = host.post(&[("last-event-id", last_id)], String::new());
    *request.method_mut() = ::http::Method::GET;
    open(host, request).await
}

/// The id of the `count`th event, after which the connection breaks.
async fn break_after(events: Events, count: usize) -> String {
    events.take(count).collect::<Vec<_>>().await.pop().unwrap().0
}

async fn messages(events: Events) -> Vec<Value> {
    let mut messages: Vec<_> = events.map(|(_, message)| message).collect().await;
    messages.retain(|message| !message.is_null());
    messages
}

#[test]
fn a_caller_gets_what_they_missed_and_the_call_runs_once() {
    for away in [0, 10] {
        World::run(async |world| {
            let program = slow(world);
            let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
            let last_id = break_after(call(&host, json!({})).await, 2).await;
            world.pass(away).await;

            let events: Vec<_> = resume(&host, &last_id).await.1.collect().await;
            let [(_, Value::Null), (_, progress), (final_id, response)] = &events[..] else {
                panic!("{events:?}");
            };
            assert_eq!(progress["params"]["progress"], 2);
            assert_eq!(said(&response["result"]), "x");
            assert_eq!(resume(&host, final_id).await.0, 204);
            assert_eq!(program.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_stream_belongs_to_its_caller_and_session_for_five_minutes() {
    World::run(async |world| {
        let host = host(world, &slow(world), Mode::Direct, |_| {}).await;
        let alice = host.clone().in_era(true).await;
        let last_id = break_after(call(&alice, json!({})).await, 1).await;

        assert_eq!(resume(&alice.with_token("**"), &last_id).await.0, 404);
        assert_eq!(resume(&host.with_token("**").in_era(true).await, &last_id).await.0, 410);
        assert_eq!(resume(&host.clone().in_era(true).await, &last_id).await.0, 410);
        assert_eq!(resume(&alice, "r1-0-99").await.0, 410);
        world.pass(290).await;
        assert_eq!(messages(resume(&alice, &last_id).await.1).await.len(), 3);
        world.pass(80).await;
        assert_eq!(resume(&alice, &last_id).await.0, 410);
    });
}

#[test]
fn what_is_kept_is_bounded_and_the_oldest_gives_way() {
    World::run(async |world| {
        let cramped = |setup: &mut Setup| setup.limits.reply_bytes = 40_000;
        let host = host(world, &slow(world), Mode::Direct, cramped).await.in_era(true).await;
        let mut ids = Vec::new();
        for bytes in [6000, 6000, 20_000] {
            ids.push(break_after(call(&host, json!({ "bytes": bytes })).await, 1).await);
            world.pass(4).await;
        }
        assert_eq!(resume(&host, &ids[0]).await.0, 410);
        let kept = messages(resume(&host, &ids[1]).await.1).await.pop().unwrap();
        assert_eq!(said(&kept["result"]).len(), 6000);
        let too_large = messages(resume(&host, &ids[2]).await.1).await.pop().unwrap();
        assert!(too_large["error"]["message"].as_str().unwrap().contains("may have run"));
    });
}

#[test]
fn others_ended_streams_give_way_to_a_new_caller() {
    World::run(async |world| {
        let cramped = |setup: &mut Setup| setup.limits.reply_bytes = 40_000;
        let host = host(world, &slow(world), Mode::Direct, cramped).await;
        for token in ["*", "**", "***", "****", "*****"] {
            let caller = host.with_token(token).in_era(true).await;
            let last_id = break_after(call(&caller, json!({ "bytes": 8000 })).await, 1).await;
            world.pass(4).await;
            let kept = messages(resume(&caller, &last_id).await.1).await.pop().unwrap();
            assert!(kept["result"].is_object(), "{kept}");
        }
    });
}

#[test]
fn a_caller_who_reads_no_events_gets_json_however_long_it_takes() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let runtime = world.runtime.clone();
            let program = Program::new(world, move |pipes| {
                let runtime = runtime.clone();
                async move {
                    let call = pipes.serve_until("tools/call", modern).await;
                    runtime.sleep(Duration::from_secs(25)).await;
                    pipes.print(text(&call, "at last"));
                    pipes.serve(modern).await
                }
            });
            let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(is_legacy).await;
            let (mut head, body) =
                host.request("tools/call", json!({ "name": "s_work" }), "").into_parts();
            head.headers.insert("accept", "application/json".parse().unwrap());
            let body: Vec<_> = body.map(|chunk| chunk.unwrap().to_vec()).concat().await;
            let body = String::from_utf8(body).unwrap().replace("progressToken", "other");
            let request = Request::from_parts(head, stream::iter([Ok(body.into())]).boxed());
            let response = host.endpoint.handle(request).await;
            assert_eq!(response.headers()["content-type"], "application/json");
            assert_eq!(world.seconds(), 25);
        });
    }
}

#[test]
fn a_caller_who_keeps_coming_back_may_take_long_over_a_question() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
        let mut last_id = break_after(call(&host, json!({})).await, 1).await;
        let question = resume(&host, &last_id).await.1.skip(1).next().await.unwrap().1;
        for _ in 0..10 {
            world.pass(7).await;
            last_id = break_after(resume(&host, &last_id).await.1, 1).await;
        }
        let yes = json!({ "action": "accept", "content": { "name": "Ada" } });
        host.send(host.post(&[], result(&question, yes).to_string())).await.1.count().await;
        let response = messages(resume(&host, &last_id).await.1).await.pop().unwrap();
        assert!(response["result"]["content"].is_array(), "{response}");
    });
}

#[test]
fn a_question_is_put_again_and_its_answer_counts() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
        let last_id = break_after(call(&host, json!({})).await, 1).await;
        world.pass(8).await;

        let mut events = resume(&host, &last_id).await.1.skip(1);
        let (_, question) = events.next().await.unwrap();
        world.pass(60).await;
        let yes = json!({ "action": "accept", "content": { "name": "Ada" } });
        host.send(host.post(&[], result(&question, yes).to_string())).await.1.count().await;
        assert!(messages(events.boxed()).await[0]["result"]["content"].is_array());
    });
}

#[test]
fn only_the_revision_that_allows_it_is_primed_and_closed_early() {
    for (version, ids) in [("2025-11-25", 2), ("2025-06-18", 3), ("2026-07-28", 0)] {
        World::run(async |world| {
            let gateway = gateway(world, &slow(world), Some(Mode::Direct), |_| {}).await.unwrap();
            let endpoint = gateway.endpoint().authenticator(ByGrant);
            let endpoint = endpoint.reconnect_after(Duration::from_secs(1)).build().unwrap();
            let mut host = Host { endpoint, ..host_of(&gateway) };
            if ids > 0 {
                let params = json!({ "protocolVersion": version });
                let greeting =
                    json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
                let response = host.endpoint.handle(host.post(&[], greeting.to_string())).await;
                host.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().into());
            }
            let events: Vec<_> = call(&host, json!({})).await.collect().await;
            assert_eq!(events.iter().filter(|(id, _)| !id.is_empty()).count(), ids, "{events:?}");
            let is_polled = version == "2025-11-25";
            assert_eq!(events[0].1.is_null(), is_polled);
            assert_eq!(events.last().unwrap().1["result"].is_null(), is_polled);
        });
    }
}

#[test]
fn a_get_stream_is_resumed_too_and_its_old_connection_ends() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let gateway = gateway(world, &program, Some(Mode::Direct), |_| {}).await.unwrap();
        let host = host_of(&gateway).in_era(true).await;
        let mut old = resume(&host, "unknown").await.1;
        gateway.reconfigure(crate::toolkit::Configuration::default());
        let first = old.next().await.unwrap();
        let second = old.next().await.unwrap();

        let mut new = resume(&host, &first.0).await.1;
        assert_eq!(new.next().await.unwrap().1, second.1);
        old.count().await;
    });
}
