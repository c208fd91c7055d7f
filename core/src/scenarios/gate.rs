//! Names, policy and validation: what stops a call before it is sent.

use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::toolkit::Access;
use crate::{Arguments, Command, Policy, ServerSpec};

fn files(world: &World) -> Program {
    Program::answering(world, |request| match method(request) {
        "tools/list" => {
            let schema = json!({ "required": ["path"], "properties": { "path": { "type": "string" }, "dryRun": {} } });
            let read = json!({ "name": "read_file", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
            Some(result(request, json!({ "tools": [{ "name": "move_file" }, read] })))
        }
        _ => modern(request),
    })
}

#[test]
fn a_denied_tool_cannot_be_listed_found_or_called_by_any_name() {
    for policy in [
        Policy::new().allow(["s/move_file"]).deny(["s/move_*"]),
        Policy::new().writes(Access::Deny),
    ] {
        World::run(async |world| {
            let program = files(world);
            let toolkit = program.toolkit_with(|setup| setup.policy = policy);
            for name in ["s/move_file", "s_move_file", "move_file"] {
                assert_eq!(toolkit.call(name, ()).await.unwrap_err().kind(), "denied");
                assert_eq!(toolkit.tool(name).await.unwrap_err().kind(), "denied");
            }
            assert_eq!(names(&toolkit).await, ["s/read_file"]);
            assert_eq!(toolkit.search("file").limit(1).await.unwrap()[0].tool.name(), "read_file");
            assert!(
                !toolkit.call("s/mive_file", ()).await.unwrap_err().to_string().contains("move")
            );
            assert_eq!((toolkit.servers().await[0].tools, program.log.count("tools/call")), (1, 0));
        });
    }
}

#[test]
fn a_denied_or_disabled_server_is_never_started() {
    let spec = || ServerSpec::stdio("My Files", Command::new("server"));
    let denied = |glob| Policy::new().deny([glob]);
    for (spec, policy, kind) in [
        (spec(), denied("my-files/*"), "denied"),
        (spec(), denied("My Files/*"), "denied"),
        (spec().disabled(true), Policy::new(), "disabled"),
    ] {
        World::run(async |world| {
            let program = files(world);
            let toolkit =
                program.toolkit_with(|setup| (setup.servers, setup.policy) = (vec![spec], policy));
            let errors = [
                toolkit.call("my-files/read_file", ()).await.unwrap_err(),
                toolkit.call("my-files_read_file", ()).await.unwrap_err(),
                toolkit.read("my-files", "file:///a").await.unwrap_err(),
                toolkit.prompt("my-files/p", &[]).await.unwrap_err(),
            ];
            assert_eq!(errors.each_ref().map(Error::kind), [kind; 4]);
            assert!(
                toolkit.prompts(None).await.unwrap().is_empty() && names(&toolkit).await.is_empty()
            );
            assert_eq!(toolkit.servers().await.len(), usize::from(kind == "disabled"));
            assert_eq!(program.log.count("launch"), 0);
        });
    }
}

#[test]
fn a_name_that_is_misspelt_or_shared_runs_nothing() {
    World::run(async |world| {
        let program = files(world);
        let toolkit = program.toolkit_with(|setup| {
            setup.servers.push(ServerSpec::stdio("t", Command::new("server")))
        });
        for (name, message) in [
            ("s/raed_file", "Did you mean s/read_file?"),
            ("read_fil", "Did you mean s/read_file or t/read_file?"),
            ("x/read_file", "Did you mean s/read_file or t/read_file?"),
            ("nowhere/deploy", "there is no server `nowhere`"),
            ("read_file", "Name one: s/read_file, t/read_file"),
        ] {
            let error = toolkit.call(name, json!({ "path": "a" })).await.unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn a_bare_name_that_an_unlisted_server_may_have_too_is_not_run_unless_it_only_reads() {
    World::run(async |world| {
        let toolkit = files(world)
            .toolkit_with(|setup| setup.servers.push(ServerSpec::broken("down", None, "broken")));
        assert!(
            toolkit
                .call("move_file", ())
                .await
                .unwrap_err()
                .to_string()
                .contains("s/move_file, down/…")
        );
        toolkit.call("s_move_file", ()).await.unwrap();
        toolkit.call("read_file", json!({ "path": "a" })).await.unwrap();
    });
}

#[test]
fn one_tools_flat_name_that_is_anothers_own_is_ambiguous_except_to_a_model() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/list" => {
                Some(result(request, json!({ "tools": tools(&["status", "s_status"]) })))
            }
            "tools/call" => Some(text(request, request["params"]["name"].as_str().unwrap())),
            _ => modern(request),
        });
        let toolkit = program.toolkit();
        assert_eq!(toolkit.call("s_status", ()).await.unwrap_err().kind(), "ambiguous-name");
        assert_eq!(toolkit.run_model_call("s_status", "").await.text, "status");
    });
}

#[test]
fn wrong_arguments_are_not_sent_unless_validation_is_off() {
    World::run(async |world| {
        let program = files(world);
        let toolkit = program.toolkit();
        for json in [
            r#"{"path":"a","dry_run":true}"#,
            r#"{"path":"a","dryRn":true}"#,
            "{}",
            r#"{"path":1}"#,
            "[]",
            r#"{"path":1,"path":"a"}"#,
        ] {
            let error =
                toolkit.call("s/read_file", Arguments::from_json(json).unwrap()).await.unwrap_err();
            assert_eq!(error.kind(), "invalid-arguments");
        }
        assert_eq!(program.log.count("tools/call"), 0);
        toolkit
            .call("s/read_file", Arguments::new().text("path", "1").text("extra", "1"))
            .await
            .unwrap();
        toolkit.call("s/read_file", ()).validate(false).await.unwrap();
    });
}

#[test]
fn a_broken_entry_and_a_request_past_a_limit_are_named() {
    World::run(async |world| {
        let toolkit = files(world).toolkit_with(|setup| {
            setup.servers.push(ServerSpec::broken("bad", None, "TOKEN is not set"));
            setup.limits.message_bytes = 1000;
        });
        let hits = toolkit.search("file").await.unwrap();
        assert_eq!(
            (hits.len(), hits.problems()[0].to_string().as_str()),
            (2, "bad: TOKEN is not set")
        );
        let errors = [
            toolkit.search("x".repeat(4097)).await.unwrap_err(),
            toolkit.search("x").limit(101).await.unwrap_err(),
            toolkit.call("s/move_file", json!({ "a": "x".repeat(1000) })).await.unwrap_err(),
        ];
        assert_eq!(errors.each_ref().map(Error::kind), ["limit"; 3]);
    });
}
