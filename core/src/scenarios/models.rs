//! The toolkit as an agent loop uses it.

use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::{Command, Mode, Policy, Provider, ServerSpec};

/// The server `1s`, whose tools `echo` and `wipe` return their arguments and an image.
fn echoing(world: &World) -> (Program, Toolkit) {
    let program = Program::answering(world, |request| match method(request) {
        "tools/list" => Some(result(
            request,
            json!({ "tools": [{ "name": "echo", "description": "Echo" }, { "name": "wipe" }] }),
        )),
        "tools/call" => {
            let said =
                json!({ "type": "text", "text": request["params"]["arguments"].to_string() });
            Some(result(
                request,
                json!({ "content": [said, { "type": "image", "mimeType": "image/png", "data": "AA==" }] }),
            ))
        }
        _ => modern(request),
    });
    let toolkit = program.toolkit_with(|setup| {
        setup.servers = vec![ServerSpec::stdio("1s", Command::new("server")).description("Echoes")];
        setup.policy = Policy::new().deny(["*/wipe"]);
    });
    (program, toolkit)
}

#[test]
fn each_provider_gets_its_shape_and_the_declared_name_runs() {
    World::run(async |world| {
        let (_, toolkit) = echoing(world);
        let schema = json!({ "type": "object", "properties": {} });
        for (provider, expected) in [
            (
                Provider::OpenAi,
                json!({ "type": "function", "function": { "name": "1s_echo", "description": "Echo", "parameters": schema } }),
            ),
            (
                Provider::OpenAiResponses,
                json!({ "type": "function", "name": "1s_echo", "description": "Echo", "parameters": schema, "strict": false }),
            ),
            (
                Provider::Anthropic,
                json!({ "name": "1s_echo", "description": "Echo", "input_schema": schema }),
            ),
            (
                Provider::Gemini,
                json!({ "name": "_1s_echo", "description": "Echo", "parametersJsonSchema": schema }),
            ),
        ] {
            let declared = toolkit.declarations(provider, Mode::Direct).await.unwrap();
            assert_eq!(json!(declared), json!([expected]));
            let reply = toolkit.run_model_call(declared[0].name(), json!({ "a": 1 })).await;
            assert_eq!(
                (&*reply.text, reply.is_error, reply.media.len()),
                ("{\"a\":1}\n[image: image/png, 1 bytes]", false, 1)
            );
        }
    });
}

#[test]
fn search_mode_stays_small() {
    World::run(async |world| {
        let (program, toolkit) = echoing(world);
        let declared = toolkit.declarations(Provider::Anthropic, Mode::Search).await.unwrap();
        assert!(declared.iter().map(|function| function.name()).eq(["search_tools", "call_tool"]));
        assert!(declared[0].description().ends_with("Servers: 1s (Echoes)."));
        let many =
            (0..100).map(|n| ServerSpec::stdio(format!("server-{n:03}"), Command::new("server")));
        let declared = program
            .toolkit_with(|setup| setup.servers = many.collect())
            .declarations(Provider::Anthropic, Mode::Search)
            .await;
        assert!(declared.unwrap()[0].description().ends_with("server-084, and 15 more."));
    });
}

#[test]
fn a_model_can_search_and_call_however_it_writes_its_arguments() {
    World::run(async |world| {
        let (_, toolkit) = echoing(world);
        let found = toolkit
            .run_model_call("search_tools", r#"{"query":"e","limit":500.0,"server":null}"#)
            .await;
        assert_eq!(
            found.text,
            r#"[{"name":"echo","description":"Echo","inputSchema":{"type":"object"},"server":"1s"}]"#
        );
        for (call, echoed) in [
            (
                json!({ "name": "echo", "server": "1s", "arguments": { "a": null } }),
                r#"{"a":null}"#,
            ),
            (json!({ "name": "1s/echo", "server": "1s", "arguments": r#"{"a":1}"# }), r#"{"a":1}"#),
            (json!({ "name": "echo", "server": "", "arguments": null }), "{}"),
        ] {
            assert_eq!(
                toolkit.run_model_call("call_tool", call).await.text.lines().next(),
                Some(echoed)
            );
        }
        assert!(!toolkit.run_model_call("1s_echo", "").await.is_error);
    });
}

#[test]
fn a_flat_name_is_not_run_while_another_server_that_could_own_it_is_down() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let servers = vec![
            ServerSpec::stdio("a_b", Command::new("server")),
            ServerSpec::broken("a", None, "broken"),
        ];
        let toolkit = program.toolkit_with(|setup| setup.servers = servers);
        assert_eq!(
            toolkit.run_model_call("search_tools", json!({ "query": "work" })).await.problems.len(),
            1
        );
        assert_eq!(
            toolkit.run_model_call("a_b_work", "").await.text,
            "a is unavailable. Nothing ran. Its owner can see why with `pegboard servers a`."
        );
        assert_eq!(toolkit.call("a_b_work", ()).await.unwrap_err().kind(), "ambiguous-name");
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn a_models_mistake_is_told_to_it_and_runs_nothing() {
    World::run(async |world| {
        let (program, toolkit) = echoing(world);
        for (function, arguments, told) in [
            ("1s_echo", r#"{"a":"#, "not valid JSON"),
            ("1s_ecko", "{}", "Did you mean 1s_echo?"),
            ("echo", "{}", "no tool `echo`"),
            ("1s_wipe", "{}", "`1s/wipe` may not be used."),
            ("search_tools", "{}", r#""query" is a required property"#),
            ("call_tool", r#"{"name":"wipe"}"#, "may not be used"),
            ("call_tool", r#"{"name":"echo","name":"wipe"}"#, "`name` is given twice"),
            ("call_tool", r#"{"name":"echo","a":1}"#, "'a' was unexpected"),
            ("call_tool", r#"{"name":"echo","arguments":[]}"#, "must be a JSON object"),
            ("call_tool", r#"{"name":"echo","server":"2s"}"#, "no server `2s`"),
        ] {
            let reply = toolkit.run_model_call(function, arguments).await;
            assert!(
                reply.is_error && reply.error.is_some() && reply.text.contains(told),
                "{reply:?}"
            );
        }
        assert_eq!(program.log.count("tools/call"), 0);
    });
}
