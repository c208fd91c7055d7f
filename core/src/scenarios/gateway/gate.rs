//! Permissions, policy and names.

use super::*;
use crate::Policy;

fn two_tools(world: &World) -> Program {
    Program::answering(world, |request| match method(request) {
        "tools/list" => Some(result(request, json!({ "tools": tools(&["work", "wipe"]) }))),
        _ => modern(request),
    })
}

#[test]
fn a_tool_that_may_not_be_used_looks_like_one_that_does_not_exist() {
    for (token, denied) in [("tools/s/wo*", "x/none"), ("*", "s/wipe")] {
        World::run(async |world| {
            let program = two_tools(world);
            let host = host(world, &program, Mode::Search, |setup| {
                setup.policy = Policy::new().deny([denied])
            })
            .await
            .with_token(token);
            let hits: Value = serde_json::from_str(said(
                &host.call("search_tools", json!({ "query": "w" })).await,
            ))
            .unwrap();
            assert_eq!((&hits[0]["name"], hits.get(1)), (&json!("work"), None));
            for (name, arguments) in [
                ("s_NAME", json!({})),
                ("call_tool", json!({ "name": "NAME" })),
                ("call_tool", json!({ "name": "s/NAME" })),
                ("call_tool", json!({ "name": "NAME", "server": "s" })),
            ] {
                let with = async |tool| {
                    host.call(
                        &name.replace("NAME", tool),
                        serde_json::from_str(&arguments.to_string().replace("NAME", tool)).unwrap(),
                    )
                    .await
                    .to_string()
                };
                assert_eq!(with("wipe").await, with("nope").await.replace("nope", "wipe"));
            }
            for twice in [
                r#"{"name":"work","name":"wipe"}"#,
                r#"{"name":"work","arguments":{"a":{"b":1,"\u0062":2}}}"#,
                r#"{"name":"work","arguments":"{\"a\":1,\"a\":2}"}"#,
            ] {
                let (_, mut heard) = host
                    .send(host.request(
                        "tools/call",
                        json!({ "name": "call_tool", "arguments": "RAW" }),
                        twice,
                    ))
                    .await;
                assert!(heard.next().await.unwrap().to_string().contains("given twice"));
            }
            assert_eq!(program.log.count("tools/call"), 0);
            assert_eq!(said(&host.call("call_tool", json!({ "name": "work" })).await), "done");
        });
    }
}

#[test]
fn the_mode_decides_what_is_listed_unless_a_server_says_otherwise() {
    World::run(async |world| {
        let program = two_tools(world);
        let auto = async || gateway(world, &program, None, |_| {}).await.unwrap().mode();
        assert_eq!(
            (auto().await, program.log.count("launch")),
            (Mode::Search, 0),
            "the count isn't known yet"
        );
        let servers = |setup: &mut Setup| {
            setup.servers.extend([stdio("t").tool_search(false), stdio("u").tool_search(true)])
        };
        assert_eq!(
            host(world, &program, Mode::Search, servers).await.tools().await,
            ["search_tools", "call_tool", "call_read_tool", "t_work", "t_wipe"]
        );
        let direct = host(world, &program, Mode::Direct, servers).await.with_token("tools/s/*");
        assert_eq!(
            direct.tools().await,
            ["search_tools", "call_tool", "call_read_tool", "s_work", "s_wipe"]
        );
        assert!(
            direct.ask("tools/list", json!({})).await["tools"][0]["description"]
                .as_str()
                .unwrap()
                .ends_with("Servers: s.")
        );
        assert_eq!(
            (auto().await, program.log.count("launch")),
            (Mode::Direct, 3),
            "saved catalogues serve"
        );

        let colliding = gateway(world, &program, None, |setup| {
            setup.servers = vec![stdio("s").prefix(false), stdio("t").prefix(false)]
        });
        assert!(colliding.await.unwrap_err().to_string().contains("on s and on t"));
    });
}

#[test]
fn a_skills_files_need_the_skills_permission_and_come_under_its_label() {
    World::run(async |world| {
        let host =
            host(world, &crate::scenarios::skills::honest(world), Mode::Search, |_| {}).await;
        let listed = host.ask("skills/list", json!({})).await;
        assert_eq!(listed["skills"][0]["resources"][1]["uri"], "git://s/acme/pdf/a.bin");
        for (token, uri, is_read) in [
            ("skills/s", "git://s/acme/pdf/a.bin", true),
            ("skills/s", "git://s/acme/other", false),
            ("skills/s", "git://s/acme/pdf/%2e%2e/other", false),
            ("resources/s", "git://s/acme/other", true),
            ("resources/s", "git://s/acme/pdf/a.bin", false),
            ("resources/s", "GIT://s/acme/p%64f/a.bin", false),
            ("tools/*", "git://s/acme/other", false),
        ] {
            let read = host.with_token(token).ask("resources/read", json!({ "uri": uri })).await;
            assert_eq!(read["contents"][0]["uri"] == uri, is_read, "{token} {read}");
        }
        assert_eq!(host.tools().await, ["search_tools", "call_tool", "call_read_tool", "skill"]);
        assert_eq!(
            host.with_token("tools/*").tools().await,
            ["search_tools", "call_tool", "call_read_tool"]
        );
        assert_eq!(
            host.with_token("tools/*").call("skill", json!({ "name": "pdf", "server": "s" })).await
                ["isError"],
            true
        );
    });
}

#[test]
fn everything_in_a_tool_and_its_result_arrives_and_a_strict_host_can_read_it() {
    World::run(async |world| {
        let tool = json!({ "name": "work", "description": null, "annotations": { "x": 1 }, "extra": [1], "inputSchema": { "anyOf": [{ "properties": { "a": true } }] } });
        let link = |uri| json!({ "content": [{ "type": "resource_link", "uri": uri, "name": "n" }, { "type": "text", "text": r#"{"uri":"a://b"}"# }], "structuredContent": { "uri": "a://b" }, "_meta": { "m": 1 }, "extra": 2 });
        let program = Program::answering(world, move |request| match method(request) {
            "tools/list" => Some(result(request, json!({ "tools": [tool] }))),
            "tools/call" => Some(result(request, link("file:///x"))),
            _ => legacy(request),
        });
        let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
        let schema = json!({ "type": "object", "properties": { "a": {} } });
        assert_eq!(
            host.ask("tools/list", json!({})).await,
            json!({ "tools": [{ "name": "s_work", "annotations": { "x": 1 }, "extra": [1], "inputSchema": schema }] })
        );
        assert_eq!(host.call("s_work", json!({})).await, link("file://s//x"));
    });
}
