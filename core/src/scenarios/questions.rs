//! A server's questions, in both eras.

use futures::future::{BoxFuture, FutureExt, join};
use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::ports::Interaction;
use crate::{Answer, Question, QuestionKind};

/// Fills in forms, and takes two hours over each.
struct SlowPerson(World);

impl Interaction for SlowPerson {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        kind == QuestionKind::Form
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        assert_eq!((question.server(), &*question.message()), ("s", "Name?"));
        self.0.pass(7200).map(|()| Answer::accept(json!({ "name": "blue" }))).boxed()
    }
}

fn attended(program: &Program, world: &World) -> Toolkit {
    program.toolkit_with(|setup| setup.interaction = Some(Arc::new(SlowPerson(world.clone()))))
}

pub(super) fn form() -> Value {
    let schema = json!({ "properties": { "name": { "type": "string" } }, "required": ["name"] });
    json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": { "message": "Name?", "requestedSchema": schema } })
}

pub(super) fn asks_for_a_name(request: &Value) -> Option<Value> {
    let params = &request["params"];
    match (method(request), params["inputResponses"]["who"]["content"]["name"].as_str()) {
        ("tools/call", Some(name)) => {
            Some(text(request, &format!("{name} {} {}", params["requestState"], request["id"])))
        }
        ("tools/call", None) => Some(result(
            request,
            json!({ "resultType": "input_required", "inputRequests": { "who": form() }, "requestState": "st" }),
        )),
        _ => modern(request),
    }
}

#[test]
fn a_modern_question_is_answered_by_a_new_request_with_the_state() {
    World::run(async |world| {
        let program = Program::answering(world, asks_for_a_name);
        assert_eq!(
            attended(&program, world).call("s/work", ()).await.unwrap().text(),
            r#"blue "st" 4"#
        );
    });
}

#[test]
fn a_question_that_was_not_offered_or_is_not_safe_fails_the_call() {
    let script = json!({ "method": "elicitation/create", "params": { "mode": "url", "url": "javascript:alert(1)" } });
    for question in [json!({ "method": "roots/list" }), script] {
        World::run(async |world| {
            let asked =
                json!({ "resultType": "input_required", "inputRequests": { "q": question } });
            let program = Program::answering(world, move |request| match method(request) {
                "tools/call" => Some(result(request, asked.clone())),
                _ => modern(request),
            });
            let failure = failure(program.toolkit().call("s/work", ()).await);
            assert!(failure.message().contains(question["method"].as_str().unwrap()));
            assert_eq!(program.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_server_may_ask_eight_times() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/call" => Some(result(
                request,
                json!({ "resultType": "input_required", "requestState": "again" }),
            )),
            _ => modern(request),
        });
        assert!(
            failure(program.toolkit().call("s/work", ()).await).message().contains("input_rounds")
        );
        assert_eq!(program.log.count("tools/call"), 9);
    });
}

#[test]
fn a_legacy_question_is_answered_while_the_call_stays_open() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let greeting = pipes.serve_until("initialize", legacy).await;
            assert_eq!(
                greeting["params"]["capabilities"],
                json!({ "elicitation": { "form": {}, "url": {} } })
            );
            pipes.print(legacy(&greeting).unwrap());
            let call = pipes.serve_until("tools/call", legacy).await;
            pipes.print(json!({ "jsonrpc": "2.0", "id": call["id"], "method": "ping" }));
            assert_eq!(pipes.read().await.unwrap(), result(&call, json!({})));
            pipes.print(form());
            let answer = pipes.read().await.unwrap();
            pipes.print(text(
                &call,
                &format!("{} {}", answer["id"], answer["result"]["content"]["name"]),
            ));
            pipes.serve(legacy).await
        });
        assert_eq!(
            attended(&program, world).call("s/work", ()).await.unwrap().text(),
            r#""q" "blue""#
        );
        assert_eq!(program.log.count("tools/call"), 1);
    });
}

#[test]
fn a_legacy_question_that_may_belong_to_either_of_two_calls_is_declined() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let calls = [
                pipes.serve_until("tools/call", legacy).await,
                pipes.serve_until("tools/call", legacy).await,
            ];
            pipes.print(form());
            let answer = pipes.read().await.unwrap();
            calls.iter().for_each(|call| {
                pipes.print(text(call, answer["result"]["action"].as_str().unwrap()))
            });
            pipes.serve(legacy).await
        });
        let toolkit = attended(&program, world);
        let (one, _) = join(
            toolkit.call("s/work", ()).into_future(),
            toolkit.call("s/work", ()).into_future(),
        )
        .await;
        assert_eq!(one.unwrap().text(), "decline");
    });
}
