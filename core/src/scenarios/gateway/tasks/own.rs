//! A tool of one's own that runs as a task.

use super::*;
use crate::scenarios::gateway::replicas::store::{ADDRESS, Fault, Store};

fn replica(world: &World, log: &Log, limits: Limits) -> (Host, Process) {
    let process = Process::new(world);
    let endpoint = server(world, log).endpoint(process.clone()).store(world.clone());
    let endpoint = endpoint.authenticator(ByGrant).limits(limits).build().unwrap();
    (Host::knowing_tasks(endpoint), process)
}

fn serve(world: &World, log: &Log) -> Host {
    replica(world, log, Limits::default()).0
}

#[test]
fn a_task_is_begun_in_one_era_and_finished_in_either_at_another_replica() {
    for (begins_legacy, ends_legacy) in [(false, false), (false, true), (true, false), (true, true)]
    {
        World::run(async |world| {
            let log = Log::default();
            let first = serve(world, &log).in_era(begins_legacy).await;
            let second = serve(world, &log).in_era(ends_legacy).await;
            let id = first.start("work", json!({ "seconds": 600, "ask": "later" })).await;
            world.pass(1).await;
            assert_eq!(second.get(&id).await["status"], "input_required");
            assert_eq!(said(&second.finish(world, &id).await), "done for Ada");
            assert_eq!(said(&first.finish(world, &id).await), "done for Ada");
            assert_eq!(log.all(), ["began", "ended"]);
        });
    }
}

#[test]
fn without_a_store_tasks_are_kept_in_memory_and_progress_is_their_status() {
    World::run(async |world| {
        let endpoint = server(world, &Log::default()).endpoint(world.runtime.clone());
        let host = Host::knowing_tasks(endpoint.authenticator(ByGrant).build().unwrap());
        let id = host.start("work", json!({ "seconds": 5 })).await;
        world.pass(2).await;
        let task = host.get(&id).await;
        assert_eq!(
            (&task["statusMessage"], &task["ttlMs"]),
            (&json!("Halfway"), &json!(86_400_000))
        );
        assert_eq!(task["createdAt"], "2027-01-15T08:00:00.000Z");
        assert_eq!(said(&host.finish(world, &id).await), "done for nobody");
    });
}

#[test]
fn a_caller_who_knows_no_tasks_gets_an_ordinary_call_unless_one_is_required() {
    for (is_legacy, code) in [(false, -32021), (true, -32601)] {
        World::run(async |world| {
            let host = serve(world, &Log::default()).without_tasks().in_era(is_legacy).await;
            assert_eq!(said(&host.call("work", json!({ "seconds": 5 })).await), "done for nobody");
            assert_eq!(host.call("insist", json!({})).await["code"], code);
            assert_eq!(stored(world), 0);
        });
    }
    World::run(async |world| {
        let own = ServerSpec::in_process("s", server(world, &Log::default()));
        let toolkit = world.toolkit(|setup| setup.servers.push(own));
        assert_eq!(toolkit.call("s/insist", ()).await.unwrap().text(), "done for nobody");
    });
}

#[test]
fn what_is_asked_first_comes_before_the_task_and_is_not_asked_again() {
    World::run(async |world| {
        let host = serve(world, &Log::default());
        let mut call = json!({ "name": "work", "arguments": { "ask": "first" } });
        let asked = host.ask("tools/call", call.clone()).await;
        assert_eq!((&asked["resultType"], stored(world)), (&json!("input_required"), 0));
        call["requestState"] = asked["requestState"].clone();
        call["inputResponses"] = json!({ "name": named("Grace") });
        let id = host.ask("tools/call", call).await["taskId"].clone();
        assert_eq!(said(&host.finish(world, &id).await), "done for Grace");
    });
}

#[test]
fn an_unfit_answer_gets_the_question_again_under_a_new_key() {
    World::run(async |world| {
        let host = serve(world, &Log::default());
        let id = host.start("work", json!({ "ask": "later" })).await;
        world.pass(1).await;
        let update = |answer| json!({ "taskId": id, "inputResponses": { "name": answer } });
        let too_large = host.ask("tasks/update", update(named(&"x".repeat(2 << 20)))).await;
        assert_eq!(too_large["code"], -32602);
        host.ask("tasks/update", update(json!({ "action": "shrug" }))).await;
        world.pass(1).await;
        host.ask("tasks/update", update(named("Late"))).await;
        assert!(host.get(&id).await["inputRequests"]["name#2"].is_object());
        world.pass(3601).await;
        assert!(host.finish(world, &id).await["message"].as_str().unwrap().contains("no answer"));
    });
}

#[test]
fn each_era_has_its_own_status_for_an_error() {
    for (is_legacy, status) in [(false, "completed"), (true, "failed")] {
        World::run(async |world| {
            let host = serve(world, &Log::default()).in_era(is_legacy).await;
            let id = host.start("work", json!({ "give": "error" })).await;
            assert_eq!(host.finish(world, &id).await["isError"], true);
            assert_eq!(host.get(&id).await["status"], status);

            let id = host.start("work", json!({ "give": "rpc-error" })).await;
            assert_eq!(host.finish(world, &id).await["code"], -32000);
            assert_eq!(host.get(&id).await["status"], "failed");
        });
    }
}

#[test]
fn a_legacy_caller_gets_wrong_arguments_as_a_task_and_lists_only_their_own() {
    World::run(async |world| {
        let host = serve(world, &Log::default());
        let alice = host.clone().in_era(true).await;
        let id = alice.start("work", json!({ "seconds": "many" })).await;
        assert!(said(&alice.finish(world, &id).await).starts_with("Wrong arguments"));
        for _ in 0..50 {
            alice.start("work", json!({})).await;
        }
        host.with_token("**").start("work", json!({})).await;
        let first = alice.ask("tasks/list", json!({})).await;
        let second = alice.ask("tasks/list", json!({ "cursor": first["nextCursor"] })).await;
        let count = |page: &Value| page["tasks"].as_array().unwrap().len();
        assert_eq!((count(&first), count(&second), &second["nextCursor"]), (50, 1, &Value::Null));
    });
}

#[test]
fn cancelling_at_any_replica_stops_the_tool() {
    World::run(async |world| {
        let log = Log::default();
        let id = serve(world, &log).start("work", json!({ "seconds": 10 })).await;
        let legacy = serve(world, &log).in_era(true).await;
        assert_eq!(legacy.cancel(&id).await["status"], "cancelled");
        assert_eq!(legacy.cancel(&id).await["code"], -32602);
        world.pass(20).await;
        let modern = serve(world, &log);
        assert_eq!(modern.cancel(&id).await, json!({ "resultType": "complete" }));
        assert_eq!(modern.get(&id).await["status"], "cancelled");
        assert_eq!(log.all(), ["began"]);
    });
}

#[test]
fn a_task_that_is_unknown_expired_or_anothers_is_refused_and_the_old_are_pruned() {
    World::run(async |world| {
        let log = Log::default();
        let limits = Limits { task_timeout: Duration::from_secs(100), ..Limits::default() };
        let (alice, _) = replica(world, &log, limits);
        let done = alice.start("work", json!({})).await;
        alice.finish(world, &done).await;
        let endless = alice.start("work", json!({ "seconds": 200 })).await;

        let bob = alice.with_token("**");
        assert_refused(&bob.get(&endless).await);
        assert_refused(&bob.cancel(&endless).await);
        assert_refused(
            &bob.ask("tasks/update", json!({ "taskId": endless, "inputResponses": {} })).await,
        );
        assert_refused(&bob.in_era(true).await.finish(world, &done).await);
        assert_refused(&alice.get(&json!("../key")).await);
        assert_refused(&alice.get(&json!("f".repeat(48))).await);
        assert_eq!(alice.get(&endless).await["status"], "working");

        world.pass(101).await;
        assert_refused(&alice.get(&done).await);
        world.pass(600).await;
        assert_eq!((world.records.lock().unwrap().len(), log.count("ended")), (0, 1));
    });
}

#[test]
fn a_caller_has_a_share_in_which_only_what_they_have_collected_gives_way() {
    World::run(async |world| {
        let limits = Limits { tasks: 8, task_bytes: 4000, ..Limits::default() };
        let (alice, _) = replica(world, &Log::default(), limits);
        let first = alice.start("work", json!({})).await;
        let second = alice.start("work", json!({})).await;
        let refused = alice.call("work", json!({})).await;
        assert!(
            refused["message"].as_str().unwrap().starts_with("Nothing ran: you have your share")
        );

        let bob = alice.with_token("**");
        let large = bob.start("work", json!({ "give": "x".repeat(1000) })).await;
        assert!(
            bob.finish(world, &large).await["message"].as_str().unwrap().contains("task_bytes")
        );

        alice.finish(world, &second).await;
        alice.start("work", json!({})).await;
        assert_refused(&alice.get(&second).await);
        assert_eq!(said(&alice.finish(world, &first).await), "done for nobody");
    });
}

#[test]
fn what_others_have_collected_gives_way_to_a_new_caller() {
    let by_count = Limits { tasks: 4, ..Limits::default() };
    let by_bytes = Limits { task_bytes: 4000, ..Limits::default() };
    for limits in [by_count, by_bytes] {
        World::run(async |world| {
            let (host, _) = replica(world, &Log::default(), limits);
            let mut tasks = Vec::new();
            for token in ["*", "**", "***", "****", "*****"] {
                let caller = host.with_token(token);
                let id = caller.start("work", json!({ "give": "x".repeat(900) })).await;
                world.pass(1).await;
                if token != "*" {
                    assert_eq!(said(&caller.finish(world, &id).await).len(), 900);
                }
                tasks.push((caller, id));
            }
            for (index, (caller, id)) in tasks.iter().enumerate() {
                assert_eq!(caller.get(id).await["status"] == "completed", index != 1);
            }
        });
    }
}

#[test]
fn a_legacy_caller_who_has_seen_a_failure_knows_why_and_has_collected_it() {
    World::run(async |world| {
        let limits = Limits { tasks: 4, ..Limits::default() };
        let host = replica(world, &Log::default(), limits).0.in_era(true).await;
        for (arguments, why) in [
            (json!({ "give": "error" }), "It went wrong"),
            (json!({ "give": "rpc-error" }), "It broke"),
            (json!({ "seconds": "many" }), "Wrong arguments"),
        ] {
            let id = host.start("work", arguments).await;
            world.pass(1).await;
            let task = host.get(&id).await;
            assert!(task["statusMessage"].as_str().unwrap().starts_with(why), "{task}");
        }
    });
}

#[test]
fn many_tasks_write_no_more_heartbeats_than_a_few_and_none_is_taken_for_lost() {
    World::run(async |world| {
        let log = Log::default();
        let store = Store::new(world);
        let endpoint = server(world, &log).endpoint(store.clone()).store(store.clone());
        let host = Host::knowing_tasks(endpoint.authenticator(ByGrant).build().unwrap());
        let mut id = Value::Null;
        for _ in 0..100 {
            id = host.start("work", json!({ "seconds": 30 })).await;
        }
        world.pass(4).await;
        let before = store.puts();
        world.pass(16).await;
        assert_eq!(store.puts() - before, 25 * 16);
        assert_eq!(said(&serve(world, &log).finish(world, &id).await), "done for nobody");
    });
}

#[test]
fn a_question_outlasts_the_session_in_which_it_was_put() {
    World::run(async |world| {
        let log = Log::default();
        let endpoint = server(world, &log).endpoint(world.runtime.clone()).store(world.clone());
        let owner = Host::knowing_tasks(endpoint.authenticator(Caller::owner()).build().unwrap());
        let id = owner.start("work", json!({ "ask": "later" })).await;
        world.pass(1).await;

        let greeting = json!({ "protocolVersion": "2025-11-25" });
        let mut input = String::new();
        for (method, params) in
            [("initialize", greeting), ("tasks/result", json!({ "taskId": id }))]
        {
            let request =
                json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
            input += &format!("{request}\n");
        }
        let stdio = server(world, &log).endpoint(world.runtime.clone()).store(world.clone());
        let input = futures::io::Cursor::new(input);
        stdio.build().unwrap().serve(input, futures::io::sink()).await.unwrap();
        assert_eq!(world.seconds(), 1);
        world.pass(5).await;
        assert_eq!(said(&owner.finish(world, &id).await), "done for Ada");
    });
}

#[test]
fn listening_to_tasks_needs_the_extension() {
    World::run(async |world| {
        let host = serve(world, &Log::default());
        let wanted = json!({ "notifications": { "taskIds": ["any"] } });
        let refused = host.without_tasks().ask("subscriptions/listen", wanted.clone()).await;
        assert_eq!(refused["code"], -32021);
        let agreed = host.begin("subscriptions/listen", wanted).await.next().await.unwrap();
        assert_eq!(agreed["params"]["notifications"], json!({}));
    });
}

#[test]
fn a_task_fails_when_its_process_is_killed_or_shut_down() {
    for is_killed in [true, false] {
        World::run(async |world| {
            let log = Log::default();
            let (first, process) = replica(world, &log, Limits::default());
            let id = first.start("work", json!({ "seconds": 600 })).await;
            world.pass(100).await;
            if is_killed {
                process.kill();
            } else {
                first.endpoint.cancel_all().await;
            }
            let error = serve(world, &log).finish(world, &id).await;
            assert!(error["message"].as_str().unwrap().contains("may have run"), "{error}");
            assert!(world.seconds() <= if is_killed { 120 } else { 100 });
            assert_eq!(log.all(), ["began"]);
        });
    }
}

#[test]
fn a_task_outlasts_an_outage_of_its_store() {
    for fault in [Fault::Refused, Fault::ReplyLost, Fault::Hung] {
        for seconds in [10, 100] {
            World::run(async |world| {
                let log = Log::default();
                let store = Store::new(world);
                let endpoint = server(world, &log).endpoint(store.clone()).store(store.clone());
                let host = Host::knowing_tasks(endpoint.authenticator(ByGrant).build().unwrap());
                let id = host.start("work", json!({ "seconds": seconds })).await;
                store.fail_after(3, fault, 60);
                world.pass(30).await;
                let refused = host.get(&id).await;
                assert_eq!(refused["code"], -32603);
                assert!(!refused.to_string().contains(ADDRESS));
                world.pass(33).await;
                assert_eq!(said(&serve(world, &log).finish(world, &id).await), "done for nobody");
                assert_eq!(log.all(), ["began", "ended"]);
            });
        }
    }
}

#[test]
fn a_legacy_caller_who_waits_for_a_result_goes_on_waiting_while_the_store_is_away() {
    World::run(async |world| {
        let store = Store::new(world);
        let endpoint = server(world, &Log::default()).endpoint(store.clone()).store(store.clone());
        let host = Host::knowing_tasks(endpoint.authenticator(ByGrant).build().unwrap());
        let host = host.in_era(true).await;
        let id = host.start("work", json!({ "seconds": 10 })).await;
        store.fail_after(5, Fault::Refused, 60);
        assert_eq!(said(&host.finish(world, &id).await), "done for nobody");
        assert!(world.seconds() >= 60);
    });
}

#[test]
fn with_a_full_disk_a_task_is_kept_in_memory() {
    World::run(async |world| {
        let store = Store::new(world);
        store.fail_after(0, Fault::DiskFull, 600);
        let endpoint = server(world, &Log::default()).endpoint(store.clone()).store(store);
        let host = Host::knowing_tasks(endpoint.authenticator(ByGrant).build().unwrap());
        let id = host.start("work", json!({ "seconds": 5, "ask": "later" })).await;
        assert_eq!(said(&host.finish(world, &id).await), "done for Ada");
        assert_eq!(stored(world), 0);
    });
}
