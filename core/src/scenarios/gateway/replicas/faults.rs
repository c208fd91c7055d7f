//! A store that fails at each step of a call in turn.

use super::*;

const OUTAGE_SECONDS: u64 = 30;

/// Runs `test` with each fault at each operation, until it says that the fault came too late to matter.
fn at_each_step(test: impl AsyncFn(&World, Fault, usize) -> bool) {
    for fault in [Fault::Refused, Fault::ReplyLost, Fault::Hung] {
        let mut step = 0;
        let mut has_failed = true;
        while has_failed {
            eprintln!("{fault:?} at step {step}");
            World::run(async |world| has_failed = test(world, fault, step).await);
            step += 1;
        }
        assert!(step > 5, "the call made too little use of the store");
    }
}

/// Sends a request to the first replica, and after a fault to the second, as soon as the store is back.
async fn persist(
    world: &World,
    replicas: &[Replica; 2],
    send: impl AsyncFn(&Replica) -> Value,
) -> Value {
    let began = world.runtime.now();
    let reply = send(&replicas[0]).await;
    assert!(world.runtime.now() - began < Duration::from_secs(5), "{reply}");
    assert!(!reply.to_string().contains(ADDRESS), "{reply}");
    if reply["_meta"]["pegboard/failure"]["kind"] != "store" {
        return reply;
    }
    assert!(said(&reply).contains("ran nothing") && said(&reply).contains("try again"));
    world.runtime.sleep(began + Duration::from_secs(OUTAGE_SECONDS) - world.runtime.now()).await;
    send(&replicas[1]).await
}

#[test]
fn a_hosts_approval_and_its_later_round_survive_and_count_once() {
    at_each_step(async |world, fault, step| {
        let program = Program::answering(world, asks_for_a_name);
        let replicas = Replica::pair(world, &program).await;
        replicas[0].store.fail_after(step, fault, OUTAGE_SECONDS);
        let mut reply = persist(world, &replicas, async |to| to.send(&work()).await).await;
        let mut answers = Vec::new();
        for runs in [1, 2] {
            let answer = answering(&reply);
            reply = persist(world, &replicas, async |to| to.send(&answer).await).await;
            assert_eq!(program.log.count("tools/call"), runs, "{reply}");
            answers.push(answer);
        }
        assert!(said(&reply).starts_with("blue"), "{reply}");
        let has_failed = replicas[0].store.has_failed();
        // The first replica may still be cut off, and unable to remove what it spent.
        for answer in &answers {
            assert_eq!(replicas[1].send(answer).await["code"], -32602);
        }
        assert_eq!(program.log.count("tools/call"), 2);
        has_failed
    });
}

#[test]
fn a_terminals_approval_survives_and_counts_once() {
    at_each_step(async |world, fault, step| {
        let program = Program::answering(world, modern);
        let replicas = Replica::pair(world, &program).await;
        replicas[0].store.fail_after(step, fault, OUTAGE_SECONDS);
        let asked = persist(world, &replicas, Replica::call_headless).await;
        world.toolkit(|_| {}).approve(pending_id(&asked)).await.unwrap();
        assert_eq!(said(&persist(world, &replicas, Replica::call_headless).await), "done");
        assert_ne!(pending_id(&replicas[1].call_headless().await), pending_id(&asked));
        assert_eq!(program.log.count("tools/call"), 1);
        replicas[0].store.has_failed()
    });
}

#[test]
fn a_replica_that_never_comes_back_leaves_no_call_stuck_and_none_to_run_twice() {
    at_each_step(async |world, fault, step| {
        let program = Program::answering(world, modern);
        let [one, other] = Replica::pair(world, &program).await;
        let terminal = world.toolkit(|_| {});
        terminal.approve(pending_id(&other.call_headless().await)).await.unwrap();
        one.store.fail_after(step, fault, 100_000);
        one.call_headless().await;
        other.call_headless().await;
        let runs = program.log.count("tools/call");
        assert!(runs <= 1);

        terminal.approve(pending_id(&other.call_headless().await)).await.unwrap();
        assert_eq!(said(&other.call_headless().await), "done");
        assert_eq!(program.log.count("tools/call"), runs + 1);
        one.store.has_failed()
    });
}

#[test]
fn a_hung_store_holds_up_only_the_first_call_that_does_not_need_it() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let store = Store::new(world);
        store.fail_after(0, Fault::Hung, 3600);
        let host = host(world, &program, Mode::Direct, |setup| {
            setup.runtime = Arc::new(store.clone());
        });
        let host = host.await;
        // A list is renewed, and would be saved, as it ages.
        for _ in 0..3 {
            assert_eq!(said(&host.call("s_work", json!({})).await), "done");
            world.pass(100).await;
        }
        // A second each for the catalogue and the pin.
        assert_eq!(world.seconds(), 302);
    });
}

#[test]
fn a_legacy_host_approves_while_the_store_is_down() {
    World::run(async |world| {
        let one = Replica::new(world, &Program::answering(world, modern), |_| {}).await;
        one.store.fail_after(0, Fault::Refused, 3600);
        let host = one.host.in_era(true).await;
        let mut heard = host.begin("tools/call", work()).await;
        let yes = result(&heard.next().await.unwrap(), json!({ "action": "accept" }));
        host.send(host.post(&[], yes.to_string())).await.1.count().await;
        assert_eq!(said(&heard.next().await.unwrap()["result"]), "done");
    });
}
