//! Approvals and their later rounds, at replicas that share a store.

mod faults;
pub(super) mod store;

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use store::{ADDRESS, Fault, Store};

use super::*;
use crate::scenarios::questions::{asks_for_a_name, form};
use crate::{Answer, Policy};

struct Replica {
    host: Host,
    store: Store,
}

impl Replica {
    /// Its policy asks before each call.
    async fn new(world: &World, program: &Program, configure: impl FnOnce(&mut Setup)) -> Self {
        let store = Store::new(world);
        let host = host(world, program, Mode::Direct, |setup| {
            setup.policy = Policy::new().ask(["s/*"]);
            setup.store = Some(Arc::new(store.clone()));
            setup.runtime = Arc::new(store.clone());
            configure(setup);
        });
        let host = host.await;
        host.tools().await;
        Self { host, store }
    }

    async fn pair(world: &World, program: &Program) -> [Self; 2] {
        [Self::new(world, program, |_| {}).await, Self::new(world, program, |_| {}).await]
    }

    async fn send(&self, params: &Value) -> Value {
        self.host.ask("tools/call", params.clone()).await
    }

    /// Makes the call from a host that can't ask.
    async fn call_headless(&self) -> Value {
        Host { capabilities: json!({}), ..self.host.clone() }.ask("tools/call", work()).await
    }
}

fn work() -> Value {
    json!({ "name": "s_work", "arguments": { "note": "private" } })
}

/// The call again, with a yes to the first question in `asked`.
fn answering(asked: &Value) -> Value {
    let questions = asked["inputRequests"].as_object().unwrap_or_else(|| panic!("{asked}"));
    let key = questions.keys().next().unwrap();
    let mut call = work();
    call["requestState"] = asked["requestState"].clone();
    call["inputResponses"] = json!({ key: { "action": "accept", "content": { "name": "blue" } } });
    call
}

fn pending_id(result: &Value) -> &str {
    result["_meta"]["pegboard/pending"]["id"].as_str().unwrap_or_else(|| panic!("{result}"))
}

fn says(error: &Value, part: &str) -> bool {
    error["code"] == -32602 && error["message"].as_str().unwrap().contains(part)
}

/// The text of each record that isn't a catalogue.
fn stored(world: &World) -> Vec<String> {
    let records = world.records.lock().unwrap();
    let waiting = records.iter().filter(|(key, _)| !["catalogue", "pin"].contains(&key.kind()));
    waiting.map(|(_, bytes)| String::from_utf8(bytes.clone()).unwrap()).collect()
}

#[test]
fn each_round_counts_once_though_it_is_replayed_at_every_replica_at_once() {
    for seed in 0..40 {
        World::run(async |world| {
            let program = Program::answering(world, asks_for_a_name);
            let replicas = Replica::pair(world, &program).await;
            replicas[0].store.vary_speed(4 * seed + 1);
            replicas[1].store.vary_speed(4 * seed + 3);
            let mut reply = replicas[0].send(&work()).await;
            for runs in [1, 2] {
                let answer = answering(&reply);
                let mut replies = join_all((0..6).map(|n| replicas[n % 2].send(&answer))).await;
                replies.retain(|reply| !says(reply, "used already"));
                assert_eq!((replies.len(), program.log.count("tools/call")), (1, runs), "{seed}");
                reply = replies.remove(0);
            }
            assert!(said(&reply).starts_with(r#"blue "st""#), "{reply}");
            world.pass(1).await;
            assert_eq!(stored(world), [""; 0]);
        });
    }
}

#[test]
fn a_terminals_approval_counts_once_and_no_late_give_brings_it_back() {
    for seed in 0..40 {
        World::run(async |world| {
            let program = Program::answering(world, modern);
            let replicas = Replica::pair(world, &program).await;
            replicas[0].store.vary_speed(4 * seed + 1);
            replicas[1].store.vary_speed(4 * seed + 3);
            let asked = replicas[0].call_headless().await;
            assert_eq!(pending_id(&replicas[1].call_headless().await), pending_id(&asked));

            // This terminal finds the request waiting, and its write lands a minute later.
            let slow = Store::new(world);
            slow.fail_after(2, Fault::Hung, 60);
            let late = world.toolkit(|setup| setup.runtime = Arc::new(slow.clone()));
            let meanwhile = async {
                world.pass(1).await;
                world.toolkit(|_| {}).approve(pending_id(&asked)).await.unwrap();
                join_all((0..6).map(|n| replicas[n % 2].call_headless())).await
            };
            let (given, replies) =
                futures::future::join(late.approve(pending_id(&asked)), meanwhile).await;
            assert!(given.is_ok() && slow.has_failed());
            assert_eq!(replies.iter().filter(|reply| said(reply) == "done").count(), 1);
            assert_ne!(pending_id(&replicas[1].call_headless().await), pending_id(&asked));
            assert_eq!(program.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn answering_only_some_questions_does_not_copy_the_approval() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/call" => {
                let questions = json!({ "a": form(), "b": form() });
                let asks = json!({ "resultType": "input_required", "inputRequests": questions });
                Some(result(request, asks))
            }
            _ => modern(request),
        });
        let [one, other] = Replica::pair(world, &program).await;
        let half = answering(&other.send(&answering(&one.send(&work()).await)).await);
        assert_eq!(one.send(&half).await["resultType"], "input_required");
        assert!(says(&other.send(&half).await, "used already"));
        assert_eq!(program.log.count("tools/call"), 1);
    });
}

#[test]
fn a_no_is_final_at_every_replica() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let [one, other] = Replica::pair(world, &program).await;
        let yes = answering(&one.send(&work()).await);
        let mut no = yes.clone();
        no["inputResponses"]["approval"] = json!({ "action": "decline" });
        assert_eq!(other.send(&no).await["isError"], true);
        assert!(says(&one.send(&yes).await, "used already"));
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn rounds_are_bounded_over_all_replicas_hold_no_arguments_and_expire() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let replica =
            async || Replica::new(world, &program, |setup| setup.limits.pending = 8).await;
        let replicas = [replica().await, replica().await];
        let is_asked = |reply: &&Value| reply["resultType"] == "input_required";
        let call = work();
        let first = replicas[0].send(&call).await;
        let flood = join_all((0..8).map(|n| replicas[n % 2].send(&call))).await;
        assert!(flood.iter().filter(is_asked).count() <= 1, "a share is a quarter");
        replicas[1].send(&call).await;
        assert!(said(&replicas[1].send(&call).await).contains("this caller's share"));
        let owner = replicas[1].host.with_token("owner");
        for _ in 0..6 {
            assert!(is_asked(&&owner.ask("tools/call", work()).await));
        }
        assert!(said(&owner.ask("tools/call", work()).await).contains("limits.pending"));
        assert!(stored(world).len() == 8 && !stored(world).concat().contains("private"));

        let terminal = world.toolkit(|_| {});
        assert!(terminal.pending_requests().await.unwrap().is_empty());
        let key = world.list("round").unwrap().remove(0);
        for id in [key.id(), &key.id()[..40]] {
            let refusal = terminal.resume(id, Answer::accept(())).await.unwrap_err();
            assert_eq!(refusal.kind(), "unknown-id");
        }

        replicas[0].call_headless().await;
        world.pass(3600 + 601).await;
        assert_eq!(stored(world), [""; 0], "an idle gateway prunes");
        assert!(says(&replicas[1].send(&answering(&first)).await, "expired"));
    });
}

#[test]
fn no_step_reads_the_approvals_of_other_calls() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let [one, other] = Replica::pair(world, &program).await;
        let headless = Host { capabilities: json!({}), ..one.host.clone() };
        for n in 0..50 {
            pending_id(&headless.call("s_work", json!({ "n": n })).await);
        }
        world.reads.take();
        let asked = one.call_headless().await;
        world.toolkit(|_| {}).approve(pending_id(&asked)).await.unwrap();
        assert_eq!(said(&other.call_headless().await), "done");
        assert_eq!(world.reads.count("approval"), 3);
    });
}

#[test]
fn a_legacy_servers_question_waits_for_the_replica_that_asked() {
    World::run(async |world| {
        let program = Program::new(world, |pipes| async move {
            let call = pipes.serve_until("tools/call", legacy).await;
            pipes.print(form());
            pipes.serve(|answer| answer.get("result").map(|_| text(&call, "answered"))).await
        });
        let [one, other] = Replica::pair(world, &program).await;
        let answer = answering(&other.send(&answering(&one.send(&work()).await)).await);
        assert!(says(&one.send(&answer).await, "another replica"));
        assert_eq!(said(&other.send(&answer).await), "answered");
        assert!(says(&other.send(&answer).await, "used already"));
        assert_eq!(program.log.count("tools/call"), 1);
    });
}

#[test]
fn with_no_store_or_a_full_disk_an_approval_waits_in_memory() {
    for has_store in [false, true] {
        World::run(async |world| {
            let program = Program::answering(world, asks_for_a_name);
            let other = Replica::new(world, &program, |_| {}).await;
            let one = Replica::new(world, &program, |setup| {
                setup.store.take_if(|_| !has_store);
            });
            let one = one.await;
            one.store.fail_after(0, Fault::DiskFull, 3600);
            let mut reply = one.send(&work()).await;
            for _ in ["the approval", "the server's question"] {
                let answer = answering(&reply);
                assert!(says(&other.send(&answer).await, "another replica"));
                reply = one.send(&answer).await;
                assert!(says(&one.send(&answer).await, "used already"));
            }
            assert!(said(&reply).starts_with("blue"), "{reply}");
        });
    }
}

#[test]
fn a_server_that_cannot_start_uses_up_no_approval() {
    World::run(async |world| {
        let is_broken = Arc::new(AtomicBool::new(false));
        let broken = Arc::clone(&is_broken);
        let program = Program::new(world, move |pipes| {
            let is_broken = broken.load(Ordering::SeqCst);
            async move { if is_broken { 1 } else { pipes.serve(asks_for_a_name).await } }
        });
        let one = Replica::new(world, &program, |_| {}).await;
        let mut reply = one.send(&work()).await;
        for _ in ["the approval", "the server's question"] {
            let answer = answering(&reply);
            let other = Replica::new(world, &program, |_| {}).await;
            is_broken.store(true, Ordering::SeqCst);
            assert_eq!(other.send(&answer).await["_meta"]["pegboard/failure"]["kind"], "transport");
            is_broken.store(false, Ordering::SeqCst);
            reply = other.send(&answer).await;
        }
        assert!(said(&reply).starts_with("blue"), "{reply}");
    });
}
