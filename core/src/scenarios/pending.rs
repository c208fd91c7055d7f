//! Calls that stop for a person who isn't there, and go on later.

use serde_json::json;

use super::fake_child::Program;
use super::questions::{asks_for_a_name, form};
use super::*;
use crate::{Access, Answer, Arguments, Pending, Policy, Resumed};

pub(super) fn pending<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Pending {
    match outcome {
        Err(Error::Pending(pending)) => *pending,
        other => panic!("expected a pending request, got {other:?}"),
    }
}

pub(super) fn said(outcome: Result<Resumed, Error>) -> String {
    match outcome {
        Ok(Resumed::Tool(result)) => result.text(),
        other => panic!("expected a tool's result, got {other:?}"),
    }
}

fn blue() -> Answer {
    Answer::accept(Arguments::new().text("name", "blue"))
}

#[test]
fn a_form_is_answered_from_another_process_and_only_once() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let waiting = pending(program.toolkit().call("s/work", ()).await);
        let shown = serde_json::to_value(&waiting).unwrap();
        let schema = &form()["params"]["requestedSchema"];
        assert_eq!(
            shown,
            json!({ "id": waiting.id(), "kind": "input", "prompt": "Name?", "data": { "requestedSchema": schema }, "expiresAt": "2027-01-15T09:00:00Z" })
        );
        let resume = |answer| program.toolkit().resume(waiting.id(), answer);
        assert_eq!(resume(Answer::accept(())).await.unwrap_err().kind(), "invalid-arguments");
        assert!(said(resume(blue()).await).starts_with(r#"blue "st""#));
        assert_eq!(resume(blue()).await.unwrap_err().kind(), "unknown-id");
        assert_eq!(program.log.count("tools/call"), 2);
    });
}

#[test]
fn an_id_that_has_expired_or_is_for_another_entry_runs_nothing() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        let waiting = pending(program.toolkit().call("s/work", ()).await);
        let changed =
            program.toolkit_with(|setup| setup.servers[0].description = "other".to_owned());
        assert!(
            changed
                .resume(waiting.id(), blue())
                .await
                .unwrap_err()
                .to_string()
                .contains("has changed")
        );
        world.pass(3600).await;
        assert!(
            program
                .toolkit()
                .resume(waiting.id(), blue())
                .await
                .unwrap_err()
                .to_string()
                .contains("has expired")
        );
        assert_eq!(program.log.count("tools/call"), 1);
        pending(program.toolkit().call("s/work", ()).await);
        assert_eq!(world.list("pending").unwrap().len(), 1, "the expired record is removed");
    });
}

#[test]
fn a_legacy_question_waits_only_in_its_own_process() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let call = pipes.serve_until("tools/call", legacy).await;
            pipes.print(form());
            let answer = pipes.read().await.unwrap();
            pipes.print(text(&call, answer["result"]["content"]["name"].as_str().unwrap()));
            pipes.serve(legacy).await
        });
        let toolkit = program.toolkit();
        let waiting = pending(toolkit.call("s/work", ()).await);
        assert!(!waiting.outlives_the_process());
        let elsewhere = program.toolkit().resume(waiting.id(), blue()).await;
        assert!(elsewhere.unwrap_err().to_string().contains("can't outlive the process"));
        world.pass(600).await;
        assert_eq!(said(toolkit.resume(waiting.id(), blue()).await), "blue");
        assert_eq!(program.log.count("tools/call"), 1);
    });
}

#[test]
fn a_parked_call_is_cancelled_when_it_expires() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.serve_until("tools/call", legacy).await;
            pipes.print(form());
            pipes.serve(legacy).await
        });
        let toolkit = program.toolkit();
        pending(toolkit.call("s/work", ()).await);
        world.pass(3601).await;
        assert_eq!(program.log.count("notifications/cancelled"), 1);
    });
}

#[test]
fn a_legacy_demand_for_a_visit_is_a_question_and_the_call_follows_a_yes() {
    for (answer, calls) in [(Answer::accept(()), 2), (Answer::decline(), 1)] {
        World::run(async |world| {
            let program = Program::new(world, async |pipes| {
                let call = pipes.serve_until("tools/call", legacy).await;
                let visit =
                    json!({ "mode": "url", "url": "https://exämple.com/pay", "message": "Pay" });
                pipes.print(error(&call, -32042, json!({ "elicitations": [visit] })));
                pipes.serve(legacy).await
            });
            let toolkit = program.toolkit();
            let waiting = pending(toolkit.call("s/work", ()).await);
            assert_eq!(waiting.question().url().unwrap(), "https://xn--exmple-cua.com/pay");
            assert_eq!(toolkit.resume(waiting.id(), answer).await.is_ok(), calls == 2);
            assert_eq!(program.log.count("tools/call"), calls);
        });
    }
}

#[test]
fn an_approval_is_for_one_call_with_the_arguments_that_it_showed() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/call" => Some(text(request, &request["params"]["arguments"].to_string())),
            _ => modern(request),
        });
        let under = |policy: Policy| program.toolkit_with(|setup| setup.policy = policy);
        let asking = || under(Policy::new().writes(Access::Ask));
        let ask = async || pending(asking().call("work", json!({ "n": 1 })).await);

        let waiting = ask().await;
        assert_eq!(
            serde_json::to_value(&waiting).unwrap()["data"],
            json!({ "tool": "s/work", "arguments": { "n": 1 } })
        );
        let with_other_arguments =
            asking().resume(waiting.id(), Answer::accept(json!({ "n": 2 }))).await;
        assert_eq!(with_other_arguments.unwrap_err().kind(), "invalid-arguments");
        assert_eq!(pending(asking().resume(waiting.id(), None).await).id(), waiting.id());
        let declined =
            asking().resume(ask().await.id(), Answer::decline().because("not today")).await;
        assert!(declined.unwrap_err().to_string().ends_with("declined: not today"));
        let denied = under(Policy::new().deny(["s/work"]))
            .resume(ask().await.id(), Answer::accept(()))
            .await;
        assert_eq!(denied.unwrap_err().kind(), "denied");
        let reply = asking().run_model_call("s_work", "{}").await;
        assert!(!reply.text.contains(pending::<()>(Err(reply.error.unwrap())).id()));
        assert_eq!(program.log.count("tools/call"), 0);

        assert_eq!(said(asking().resume(waiting.id(), Answer::accept(())).await), r#"{"n":1}"#);
        ask().await;
        assert_eq!(program.log.count("tools/call"), 1);
    });
}
