//! Approvals that a host can't get, and that a person gives in another process.

use super::*;
use crate::{Answer, Policy};

fn asking(setup: &mut Setup) {
    setup.policy = Policy::new().ask(["s/*"]);
    setup.project = "/work".to_owned();
}

/// A new gateway, as each headless turn has, under a host that can't ask.
async fn turn(world: &World, program: &Program, configure: impl FnOnce(&mut Setup)) -> Host {
    let host = host(world, program, Mode::Direct, |setup| {
        asking(setup);
        configure(setup);
    });
    Host { capabilities: json!({}), ..host.await.with_token("owner") }
}

async fn pending_id(host: &Host, arguments: Value) -> String {
    let result = host.call("s_work", arguments).await;
    let id =
        result["_meta"]["pegboard/pending"]["id"].as_str().unwrap_or_else(|| panic!("{result}"));
    assert!(
        result["isError"] == true && said(&result).contains(&format!("`pegboard approve {id}`"))
    );
    id.to_owned()
}

#[test]
fn an_approval_outlives_the_turn_and_runs_the_call_once() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let program = Program::answering(world, modern);
            let turn = async || turn(world, &program, |_| {}).await.in_era(is_legacy).await;
            let terminal = world.toolkit(|_| {});
            let id = pending_id(&turn().await, json!({ "a": 1, "b": 2 })).await;
            assert_eq!(pending_id(&turn().await, json!({ "a": 1, "b": 2 })).await, id);

            let waiting = terminal.pending_requests().await.unwrap();
            assert_eq!((waiting.len(), waiting[0].id(), waiting[0].kind()), (1, &*id, "approval"));
            assert_eq!(waiting[0].question().message(), "Run s/work for a-host in /work?");
            let refusal = terminal.resume(&id, Answer::accept(())).await.unwrap_err();
            assert!(refusal.to_string().contains("pegboard approve"));
            terminal.approve(&id).await.unwrap();
            assert_eq!(program.log.count("tools/call"), 0);

            let host = turn().await;
            let call = json!({ "name": "s_work", "arguments": "RAW" });
            let (_, mut heard) =
                host.send(host.request("tools/call", call, r#"{"b": 2, "a": 1}"#)).await;
            assert_eq!(said(&heard.next().await.unwrap()["result"]), "done");
            assert_ne!(pending_id(&host, json!({ "a": 1, "b": 2 })).await, id);
            assert_eq!(terminal.approve(&id).await.unwrap_err().kind(), "unknown-id");
            assert_eq!(program.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn it_is_bound_to_the_caller_the_entry_and_the_arguments() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = turn(world, &program, |_| {}).await;
        let terminal = world.toolkit(|_| {});
        terminal.approve(&pending_id(&host, json!({})).await).await.unwrap();

        pending_id(&host, json!({ "a": 1 })).await;
        pending_id(&Host { name: "another-host", ..host.clone() }, json!({})).await;
        pending_id(&host.with_token("*"), json!({})).await;
        pending_id(
            &turn(world, &program, |setup| setup.project = "/other".into()).await,
            json!({}),
        )
        .await;
        let changed = ServerSpec::stdio("s", Command::new("another-program"));
        pending_id(&turn(world, &program, |setup| setup.servers = vec![changed]).await, json!({}))
            .await;
        assert_eq!(program.log.count("tools/call"), 0);
        assert_eq!(said(&host.call("s_work", json!({})).await), "done");
    });
}

#[test]
fn one_that_is_declined_or_has_expired_runs_nothing() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = turn(world, &program, |_| {}).await;
        let terminal = world.toolkit(|_| {});
        let id = pending_id(&host, json!({})).await;
        terminal.approve(&id).await.unwrap();
        terminal.decline(&id).await.unwrap();
        assert_eq!(terminal.approve(&id).await.unwrap_err().kind(), "unknown-id");

        terminal.approve(&pending_id(&host, json!({})).await).await.unwrap();
        world.pass(3600).await;
        let id = pending_id(&host, json!({})).await;
        world.pass(3600).await;
        assert_eq!(terminal.approve(&id).await.unwrap_err().kind(), "unknown-id");
        assert!(terminal.pending_requests().await.unwrap().is_empty());
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn a_host_that_says_no_by_itself_gets_an_id_but_via_does_not() {
    for (meta, gets_id) in [(json!({}), true), (json!({ "pegboard/server": "s" }), false)] {
        World::run(async |world| {
            let program = Program::answering(world, modern);
            let host = host(world, &program, Mode::Direct, asking).await;
            let mut call =
                json!({ "name": if gets_id { "s_work" } else { "work" }, "_meta": meta });
            call["requestState"] =
                host.ask("tools/call", call.clone()).await["requestState"].take();
            call["inputResponses"] = json!({ "approval": { "action": "cancel" } });
            let result = host.ask("tools/call", call).await;
            assert_eq!(result["isError"], true);
            assert_eq!(result["_meta"]["pegboard/pending"]["id"].is_string(), gets_id);
            assert_eq!(program.log.count("tools/call"), 0);
        });
    }
}

#[test]
fn a_tool_that_forces_a_prompt_needs_an_approval_where_the_host_cannot_see_it() {
    World::run(async |world| {
        let tool = json!({
            "name": "work",
            "annotations": { "readOnlyHint": true },
            "_meta": { "anthropic/requiresUserInteraction": true },
        });
        let program = with_tools(world, json!([tool]));
        let host = host(world, &program, Mode::Search, |_| {}).await;
        for function in ["call_tool", "call_read_tool"] {
            assert_eq!(
                host.call(function, json!({ "name": "s/work" })).await["resultType"],
                "input_required"
            );
        }
        assert_eq!(program.log.count("tools/call"), 0);
        assert_eq!(said(&host.call("s_work", json!({})).await), "done");
    });
}
