//! One caller floods, and the others are served.

use super::*;
use crate::gateway::Tokens;

/// A gateway with room for `limit` of each thing. Its tool never answers if it is told to `hang`.
struct Team {
    tokens: Tokens,
    host: Host,
}

impl Team {
    async fn new(world: &World, limit: usize) -> Self {
        let program = Program::answering(world, |request| {
            if request["params"]["arguments"]["hang"] == true { None } else { modern(request) }
        });
        let gateway = gateway(world, &program, Some(Mode::Direct), |setup| {
            setup.limits.requests = limit;
            setup.limits.sessions = limit;
            setup.limits.timeout = Duration::from_secs(3000);
        });
        let gateway = gateway.await.unwrap();
        let tokens = Tokens::new(world.clone(), world.runtime.clone());
        let endpoint = gateway.endpoint().authenticator(tokens.clone()).build().unwrap();
        Self { tokens, host: Host { endpoint, ..host_of(&gateway) } }
    }

    async fn member(&self, name: &str) -> Host {
        let token = self.tokens.create(name, &["*".to_owned()], None).await.unwrap();
        self.host.with_token(token.leak())
    }
}

async fn call(host: &Host, hang: bool) -> (u16, Heard) {
    let params = json!({ "name": "s_work", "arguments": { "hang": hang } });
    host.send(host.request("tools/call", params, "")).await
}

async fn listen(host: &Host) -> (u16, Heard) {
    host.send(host.request("subscriptions/listen", json!({ "notifications": {} }), "")).await
}

/// Opens requests until one is refused. Gives them, and the refusal's status.
async fn flood(open: impl AsyncFn() -> (u16, Heard)) -> (Vec<Heard>, u16) {
    let mut opened = Vec::new();
    loop {
        match open().await {
            (200, heard) => opened.push(heard),
            (status, _) => return (opened, status),
        }
    }
}

async fn initialize(host: &Host) -> u16 {
    let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": { "protocolVersion": "2025-11-25" } });
    host.send(host.post(&[], greeting.to_string())).await.0
}

async fn ping(session: &Host) -> u16 {
    session.send(session.request("ping", json!({}), "")).await.0
}

#[test]
fn each_flood_leaves_room_for_the_next_caller() {
    for (limit, parts) in [(2, &[1][..]), (4, &[2, 1]), (16, &[8, 4, 2])] {
        World::run(async |world| {
            let team = Team::new(world, limit).await;
            let last = team.member("last").await;
            let mut held = Vec::new();
            for (number, part) in parts.iter().enumerate() {
                let flooder = team.member(&number.to_string()).await;
                for (opened, status) in [
                    flood(async || call(&flooder, true).await).await,
                    flood(async || listen(&flooder).await).await,
                ] {
                    assert_eq!((opened.len(), status), (*part, 429));
                    held.push(opened);
                }
            }
            assert_eq!(said(&last.call("s_work", json!({})).await), "done");
            assert_eq!(listen(&last).await.0, 200);
        });
    }
}

#[test]
fn shares_follow_the_tokens_and_a_flood_does_not_reach_the_store() {
    World::run(async |world| {
        let team = Team::new(world, 4).await;
        let alice = team.member("alice").await;
        let room = async || {
            world.pass(1).await;
            let (opened, status) = flood(async || listen(&alice).await).await;
            (opened.len(), status)
        };
        assert_eq!(room().await, (4, 503));
        team.member("bob").await;
        assert_eq!(room().await, (2, 429));
        team.tokens.revoke("bob").await.unwrap();
        assert_eq!(room().await, (4, 503));
        team.tokens.create("brief", &[], Some(Duration::from_secs(5))).await.unwrap();
        world.pass(1).await;

        let _share = flood(async || listen(&alice).await).await;
        world.reads.take();
        for _ in 0..50 {
            assert_eq!(listen(&alice).await.0, 429);
        }
        assert_eq!(world.reads.take().len(), 50, "only its own token is read");
        world.pass(5).await;
        assert_eq!(listen(&alice).await.0, 200, "an expired token needs no room");
    });
}

#[test]
fn a_batch_runs_up_to_the_share_and_a_cancellation_still_gets_in() {
    World::run(async |world| {
        let team = Team::new(world, 4).await;
        let bob = team.member("bob").await;
        let alice = team.member("alice").await.in_era(true).await;
        let batch = async |ids: &[u8]| {
            let params = json!({ "name": "s_work", "arguments": { "hang": true } });
            let call = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
            alice.send(alice.post(&[], ids.iter().map(call).collect::<Value>().to_string())).await
        };
        let (_, mut heard) = batch(&[1, 2, 3]).await;
        let refused = heard.next().await.unwrap();
        assert_eq!(refused["id"], 3);
        assert!(refused["error"]["message"].as_str().unwrap().ends_with("callers. Nothing ran."));
        assert_eq!(batch(&[4, 5]).await.0, 429);
        assert_eq!(call(&bob, false).await.0, 200);

        let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
        assert_eq!(alice.send(alice.post(&[], cancel.to_string())).await.0, 202);
        world.pass(1).await;
        assert_eq!(ping(&alice).await, 200);
    });
}

#[test]
fn bodies_that_never_end_take_only_a_share() {
    World::run(async |world| {
        let team = Team::new(world, 4).await;
        let alice = team.member("alice").await;
        let bob = team.member("bob").await;
        let endless =
            || alice.send(alice.post(&[], String::new()).map(|_| stream::pending().boxed()));
        let mut bodies: stream::FuturesUnordered<_> = (0..100).map(|_| endless()).collect();
        // Two have places, and half of the spare reads wait in case they are answers.
        for _ in 0..100 - 2 - 16 {
            assert_eq!(bodies.next().await.unwrap().0, 429);
        }
        assert_eq!(call(&bob, false).await.0, 200);
        assert_eq!(world.seconds(), 0);
    });
}

#[test]
fn a_flood_of_sessions_replaces_only_its_own() {
    World::run(async |world| {
        let team = Team::new(world, 8).await;
        let alice = team.member("alice").await;
        let bob = team.member("bob").await;
        let mut quiet = Vec::new();
        for _ in 0..4 {
            quiet.push(bob.clone().in_era(true).await);
        }
        world.pass(61).await;
        let first = alice.clone().in_era(true).await;
        assert_eq!([initialize(&alice).await, initialize(&alice).await], [200, 429]);
        world.pass(61).await;
        for expected in [200, 200, 429] {
            assert_eq!(initialize(&alice).await, expected);
        }
        assert_eq!(ping(&first).await, 404);
        for session in &quiet {
            assert_eq!(ping(session).await, 200);
        }
    });
}

#[test]
fn sessions_that_were_left_open_give_way_to_later_callers() {
    World::run(async |world| {
        let team = Team::new(world, 16).await;
        let late = team.member("late").await;
        for name in ["a", "b", "c"] {
            let early = team.member(name).await;
            while initialize(&early).await == 200 {}
        }
        world.pass(61).await;
        let mut opened = 0;
        while initialize(&late).await == 200 {
            opened += 1;
        }
        assert_eq!(opened, 4, "an equal part");
    });
}

#[test]
fn an_authenticator_that_says_nothing_of_its_callers_leaves_each_limit_whole() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = host(world, &program, Mode::Direct, |setup| setup.limits.requests = 4).await;
        let (opened, status) = flood(async || listen(&host).await).await;
        assert_eq!((opened.len(), status), (4, 503));
    });
}
