//! `limits.calls_per_minute`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use super::*;
use crate::ports::Count;
use crate::scenarios::questions::asks_for_a_name;

async fn limited(
    world: &World,
    program: &Program,
    calls: u64,
    configure: impl FnOnce(&mut Setup),
) -> Host {
    host(world, program, Mode::Direct, |setup| {
        setup.limits.calls_per_minute = calls.try_into().ok();
        configure(setup);
    })
    .await
}

/// The status of a call, and its `Retry-After`.
async fn attempt(host: &Host, params: Value) -> (u16, Option<u64>) {
    let response = host.endpoint.handle(host.request("tools/call", params, "")).await;
    let wait = response.headers().get("retry-after");
    (response.status().as_u16(), wait.map(|wait| wait.to_str().unwrap().parse().unwrap()))
}

async fn work(host: &Host) -> (u16, Option<u64>) {
    attempt(host, json!({ "name": "s_work" })).await
}

/// The round after `asked`.
fn round_after(asked: &Value, answers: &Value) -> Value {
    json!({ "name": "s_work", "requestState": asked["requestState"], "inputResponses": answers })
}

fn a_name() -> Value {
    json!({ "who": { "action": "accept", "content": { "name": "blue" } } })
}

#[test]
fn a_callers_calls_are_counted_over_replicas_and_eras_until_the_minute_is_over() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let one = limited(world, &program, 2, |_| {}).await;
        let other = limited(world, &program, 2, |_| {}).await.in_era(true).await;
        assert_eq!(work(&one).await, (200, None));
        world.pass(20).await;
        assert_eq!(work(&other).await, (200, None));
        assert_eq!([work(&one).await, work(&other).await], [(429, Some(40)); 2]);

        world.pass(10).await;
        world.reads.take();
        assert_eq!(work(&one).await, (429, Some(30)));
        assert_eq!(world.reads.count("count"), 0);
        assert_eq!(program.log.count("tools/call"), 2);
        assert_eq!(one.tools().await, ["s_work"]);
        assert_eq!(work(&one.with_token("**")).await, (200, None));
        world.pass(30).await;
        assert_eq!(work(&one).await, (200, None));
    });
}

#[test]
fn each_call_of_a_batch_counts_even_with_no_store() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = limited(world, &program, 2, |setup| setup.store = None).await.in_era(true).await;
        let call = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "s_work" } });
        let batch = || host.send(host.post(&[], json!([call(1), call(2), call(3)]).to_string()));
        let replies: Vec<_> = batch().await.1.collect().await;
        let refused: Vec<_> = replies.iter().filter(|reply| reply.get("error").is_some()).collect();
        assert_eq!((replies.len(), refused.len(), &refused[0]["id"]), (3, 1, &json!(3)));
        assert_eq!(batch().await.0, 429);
        assert_eq!(program.log.count("tools/call"), 2);
    });
}

#[test]
fn a_later_round_is_free_once() {
    for has_state in [true, false] {
        World::run(async |world| {
            let program = Program::answering(world, move |request| {
                let mut reply = asks_for_a_name(request)?;
                if !has_state {
                    reply["result"].as_object_mut()?.remove("requestState");
                }
                Some(reply)
            });
            let host = limited(world, &program, 2, |_| {}).await;
            let asked =
                [host.call("s_work", json!({})).await, host.call("s_work", json!({})).await];
            for asked in &asked {
                let round = round_after(asked, &a_name());
                let result = host.ask("tools/call", round.clone()).await;
                assert!(said(&result).starts_with(if has_state {
                    "blue \"st\""
                } else {
                    "blue null"
                }));
                assert_eq!(attempt(&host, round).await.0, 429);
            }
            for made_up in [json!({ "requestState": "1.2.3.4" }), json!({})] {
                assert_eq!(attempt(&host, round_after(&made_up, &a_name())).await.0, 429);
            }
            assert_eq!(program.log.count("tools/call"), 4);
        });
    }
}

#[test]
fn rounds_that_never_end_are_limited_too() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let host = limited(world, &program, 1, |setup| setup.limits.input_rounds = 3).await;
        let mut asked = host.call("s_work", json!({})).await;
        for _ in 0..3 {
            asked = host.ask("tools/call", round_after(&asked, &json!({}))).await;
        }
        assert_eq!(attempt(&host, round_after(&asked, &json!({}))).await.0, 429);
        assert_eq!(program.log.count("tools/call"), 4);
    });
}

/// It holds no records, and can count only while it is up.
#[derive(Default)]
struct Flaky {
    is_up: AtomicBool,
}

impl RecordStore for Flaky {
    fn get(&self, _: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn put(&self, _: &RecordKey, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn take(&self, _: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn list(&self, _: &str) -> io::Result<Vec<RecordKey>> {
        Ok(Vec::new())
    }

    fn lock(&self, _: &RecordKey) -> io::Result<RecordLock> {
        Ok(RecordLock::new(()))
    }

    fn increment(&self, _: &RecordKey, window: Duration, _: SystemTime) -> io::Result<Count> {
        if self.is_up.load(Ordering::Relaxed) {
            Ok(Count::new(1, window))
        } else {
            Err(io::ErrorKind::ConnectionRefused.into())
        }
    }
}

#[test]
fn a_call_that_cannot_be_counted_does_not_run() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let store = Arc::new(Flaky::default());
        let host = limited(world, &program, 5, |setup| setup.store = Some(store.clone())).await;
        assert_eq!(work(&host).await, (503, Some(1)));
        assert_eq!(program.log.count("tools/call"), 0);
        store.is_up.store(true, Ordering::Relaxed);
        world.pass(1).await;
        assert_eq!(work(&host).await, (200, None));
    });
}
