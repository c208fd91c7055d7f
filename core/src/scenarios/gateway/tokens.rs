//! What ends with a token.

use super::*;
use crate::gateway::Tokens;
use crate::scenarios::questions::asks_for_a_name;

#[test]
fn a_new_token_inherits_nothing_from_a_revoked_one_of_its_name() {
    World::run(async |world| {
        let (tokens, program) = (
            Tokens::new(world.clone(), world.runtime.clone()),
            Program::answering(world, asks_for_a_name),
        );
        let create = async || -> &'static str {
            &*tokens.create("alice", &["*".to_owned()], None).await.unwrap().leak()
        };
        let gateway = gateway(world, &program, Some(Mode::Direct), |setup| {
            (setup.servers, setup.limits.sessions) = (vec![stdio("s").isolate(true)], 1)
        });
        let endpoint =
            gateway.await.unwrap().endpoint().authenticator(tokens.clone()).build().unwrap();
        let old = Host {
            endpoint,
            token: create().await,
            session: None,
            name: "a-host",
            capabilities: json!({ "elicitation": {} }),
        };
        let (asked, session) =
            (old.call("s_work", json!({})).await, old.clone().in_era(true).await);
        let launches = program.log.count("launch");

        tokens.revoke("alice").await.unwrap();
        let new = old.with_token(create().await);
        let go_on = json!({ "name": "s_work", "requestState": asked["requestState"] });
        assert_eq!(new.ask("tools/call", go_on).await["code"], -32602);
        let session = session.with_token(new.token);
        assert_eq!(session.send(session.request("ping", json!({}), "")).await.0, 404);
        new.call("s_work", json!({})).await;
        assert_eq!(program.log.count("launch"), launches + 1);
    });
}

#[test]
fn a_session_and_its_subscriptions_end_with_their_token() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "initialize" => Some(result(
                request,
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "resources": { "subscribe": true } } }),
            )),
            "resources/subscribe" => Some(result(request, json!({}))),
            _ => legacy(request),
        });
        let tokens = Tokens::new(world.clone(), world.runtime.clone());
        let token = tokens.create("alice", &["*".to_owned()], None).await.unwrap().leak();
        let endpoint = gateway(world, &program, None, |_| {})
            .await
            .unwrap()
            .endpoint()
            .authenticator(tokens.clone());
        let host = Host {
            endpoint: endpoint.build().unwrap(),
            token,
            session: None,
            name: "a-host",
            capabilities: json!({}),
        }
        .in_era(true)
        .await;
        assert_eq!(host.ask("resources/subscribe", json!({ "uri": "a://s/b" })).await, json!({}));
        world.pass(150).await;
        assert_eq!(program.log.count("resources/unsubscribe"), 0);
        tokens.revoke("alice").await.unwrap();
        world.pass(60).await;
        assert_eq!(program.log.count("resources/unsubscribe"), 1);
    });
}

#[test]
fn requests_that_come_together_share_a_read_even_if_the_first_is_given_up() {
    World::run(async |world| {
        let tokens = Tokens::new(world.clone(), world.runtime.clone());
        let secret = tokens.create("ci", &["*".to_owned()], None).await.unwrap();
        let reads = world.reads.count("token");

        let mut checks = [(); 3].map(|()| tokens.authenticate(Some(&secret)));
        for check in &mut checks {
            assert!(check.now_or_never().is_none());
        }
        let [first, second, third] = checks;
        drop(first);
        for check in [second, third] {
            assert_eq!(check.await.unwrap().unwrap().name(), "ci");
        }
        assert_eq!(world.reads.count("token"), reads + 1);

        tokens.revoke("ci").await.unwrap();
        assert!(tokens.authenticate(Some(&secret)).await.unwrap().is_none());
    });
}
