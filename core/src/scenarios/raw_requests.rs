//! Sending a request that the toolkit has no method for.

use super::fake_child::Program;
use super::*;
use crate::{Answer, Policy, Resumed};

#[test]
fn any_method_is_sent_in_the_servers_era() {
    for (script, version) in
        [(modern as fn(&Value) -> _, json!("2026-07-28")), (legacy, Value::Null)]
    {
        World::run(async |world| {
            let program = Program::answering(world, move |request| match method(request) {
                "acme/echo" => Some(result(request, request["params"].clone())),
                _ => script(request),
            });
            let toolkit = program.toolkit();
            let params = json!({ "id": 7, "_meta": { "a": 1 } });
            let echoed: Value = toolkit
                .request("s", "acme/echo", params)
                .meta("b", 2)
                .await
                .unwrap()
                .parse()
                .unwrap();
            let meta = &echoed["_meta"];
            assert_eq!([&echoed["id"], &meta["a"], &meta["b"]], [7, 1, 2]);
            assert_eq!(meta["io.modelcontextprotocol/protocolVersion"], version);

            let refusal = failure(toolkit.request("s", "acme/none", ()).await);
            assert_eq!(refusal.rpc_error().unwrap().code, -32601);
        });
    }
}

#[test]
fn it_is_no_way_round_the_policy() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let call = json!({ "name": "work" });
        let denying = program.toolkit_with(|setup| setup.policy = Policy::new().deny(["s/work"]));
        for (method, params, kind) in [
            ("tools/call", call.clone(), "denied"),
            ("Tools/Call ", call.clone(), "invalid-arguments"),
            ("tools/call", json!({ "name": "other", "Name": "work" }), "invalid-arguments"),
            ("tools/call", json!({ "name": "other" }), "unknown-name"),
            ("tools/call", json!([]), "invalid-arguments"),
            ("initialize", json!({}), "invalid-arguments"),
        ] {
            assert_eq!(
                denying.request("s", method, params).await.unwrap_err().kind(),
                kind,
                "{method}"
            );
        }
        let hiding = program.toolkit_with(|setup| setup.policy = Policy::new().deny(["s/*"]));
        assert_eq!(hiding.request("s", "acme/echo", ()).await.unwrap_err().kind(), "denied");

        let asking = program.toolkit_with(|setup| setup.policy = Policy::new().ask(["s/work"]));
        let Err(Error::Pending(pending)) = asking.request("s", "tools/call", call).await else {
            panic!()
        };
        assert_eq!(program.log.count("tools/call"), 0);
        let resumed = asking.resume(pending.id(), Answer::accept(())).await.unwrap();
        assert!(matches!(resumed, Resumed::Tool(result) if result.text() == "done"));
    });
}

#[test]
fn its_questions_can_wait_for_another_process() {
    World::run(async |world| {
        let program = Program::answering(world, |request| {
            match (method(request), &request["params"]["inputResponses"]) {
                ("acme/ask", Value::Null) => {
                    let form =
                        json!({ "method": "elicitation/create", "params": { "message": "Sure?" } });
                    Some(result(
                        request,
                        json!({ "resultType": "input_required", "inputRequests": { "q": form } }),
                    ))
                }
                ("acme/ask", answers) => Some(result(request, answers["q"].clone())),
                _ => modern(request),
            }
        });
        let Err(Error::Pending(pending)) = program.toolkit().request("s", "acme/ask", ()).await
        else {
            panic!()
        };
        let resumed = program.toolkit().resume(pending.id(), Answer::decline()).await.unwrap();
        assert!(
            matches!(resumed, Resumed::Other(result) if result.raw().get() == r#"{"action":"decline"}"#)
        );
    });
}
