//! The gateway's instructions, its search, and its other tools.

use super::*;

/// Each server has `look`, which only reads, and `wipe`. Its instructions are its name, many times if that is `wordy`.
fn servers(world: &World) -> Program {
    Program::new(world, async |pipes| {
        let schema = json!({ "properties": { "a": { "$ref": "#/$defs/used" } }, "$defs": { "used": {}, "unused": {} } });
        let look = json!({ "name": "look", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
        let repeats = if pipes.program == "wordy" { 5000 } else { 1 };
        let instructions = format!("Be {}.\n", pipes.program).repeat(repeats);
        pipes
            .serve(|request| {
                let mut reply = modern(request)?;
                match method(request) {
                    "server/discover" => {
                        reply["result"]["instructions"] = instructions.as_str().into()
                    }
                    "tools/list" => reply["result"]["tools"] = json!([look, { "name": "wipe" }]),
                    _ => {}
                }
                Some(reply)
            })
            .await
    })
}

fn two_servers(setup: &mut Setup) {
    setup.servers = vec![stdio("wordy"), stdio("brief")];
}

#[test]
fn instructions_name_the_callers_servers_and_no_server_crowds_out_another() {
    World::run(async |world| {
        let program = servers(world);
        let instructions = async |host: &Host| {
            host.ask("server/discover", json!({})).await["instructions"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let direct = host(world, &program, Mode::Direct, two_servers).await;
        let all = instructions(&direct).await;
        assert!(all.starts_with("Pegboard") && all.chars().count() <= 2000, "{all}");
        assert!(
            all.contains("Servers: wordy, brief.")
                && all.contains("`brief` says, in its own words:\n> Be brief.")
        );
        assert!(all.contains("> Be wordy.\n> Be wordy.") && !all.contains("\nBe "));
        assert!(!instructions(&direct.with_token("tools/brief/*")).await.contains("wordy"));

        let search = host(world, &program, Mode::Search, two_servers).await;
        let text = instructions(&search).await;
        assert!(
            text.contains("search_tools") && text.contains("wordy, brief") && !text.contains("Be ")
        );
    });
}

#[test]
fn a_search_says_the_same_in_its_text_and_its_structured_content() {
    World::run(async |world| {
        let host = host(world, &servers(world), Mode::Search, two_servers).await;
        let search = async |arguments| host.call("search_tools", arguments).await;
        let found = search(json!({ "query": "look", "server": "brief" })).await;
        let schema =
            json!({ "properties": { "a": { "$ref": "#/$defs/used" } }, "$defs": { "used": {} } });
        let hits = json!([{ "name": "look", "description": "", "inputSchema": schema, "server": "brief", "readOnly": true }]);
        assert_eq!(
            found["structuredContent"],
            json!({ "tools": hits, "instructions": { "brief": "Be brief.\n" } })
        );
        assert_eq!(serde_json::from_str::<Value>(said(&found)).unwrap(), hits);
        assert!(texts(&found)[1].ends_with("> Be brief."));

        let brief = search(json!({ "query": "wipe", "detail": "brief", "limit": 1 })).await;
        assert_eq!(
            brief["structuredContent"]["tools"],
            json!([{ "name": "wipe", "description": "", "server": "wordy" }])
        );
        assert!(brief.to_string().len() < 6000);

        for (arguments, hits, note) in [
            (json!({ "query": "", "server": "brief", "limit": 1 }), 1, "brief has 1 more"),
            (json!({ "query": "nothing" }), 0, "Try other words"),
        ] {
            let found = search(arguments).await;
            let structured = &found["structuredContent"];
            assert_eq!(
                (structured["tools"].as_array().unwrap().len(), found.get("isError")),
                (hits, None)
            );
            assert!(
                structured["note"].as_str().unwrap().contains(note)
                    && texts(&found)[1].contains(note)
            );
        }
    });
}

#[test]
fn call_read_tool_runs_only_what_is_read_only() {
    World::run(async |world| {
        let program = servers(world);
        let host = host(world, &program, Mode::Search, |_| {}).await;
        let listed = host.ask("tools/list", json!({})).await;
        for (tool, is_read_only) in
            listed["tools"].as_array().unwrap().iter().zip([true, false, true])
        {
            assert_eq!(tool["annotations"]["readOnlyHint"], is_read_only);
            assert_eq!(tool["_meta"], json!({ "anthropic/alwaysLoad": true }));
        }
        let refused = host.call("call_read_tool", json!({ "name": "s/wipe" })).await;
        assert!(said(&refused).contains("not marked read-only, so it takes call_tool"));
        let ungranted = host
            .with_token("tools/s/wipe")
            .call("call_read_tool", json!({ "name": "s/look" }))
            .await;
        assert!(said(&ungranted).contains("there is no tool"));
        assert_eq!(program.log.count("tools/call"), 0);
        assert_eq!(said(&host.call("call_read_tool", json!({ "name": "look" })).await), "done");
    });
}

#[test]
fn a_newer_tool_of_ours_gives_way_to_a_servers() {
    World::run(async |world| {
        let program = with_tools(world, tools(&["read_tool", "result"]));
        let host = host(world, &program, Mode::Search, |setup| {
            setup.servers =
                vec![stdio("call").tool_search(false), stdio("read").tool_search(false)];
            setup.max_chars = 100.try_into().ok();
        })
        .await;
        let names = [
            "search_tools",
            "call_tool",
            "call_read_tool",
            "call_result",
            "read_read_tool",
            "read_result",
        ];
        assert_eq!(host.tools().await, names);
        for name in ["call_read_tool", "read_result"] {
            assert_eq!(said(&host.call(name, json!({})).await), "done");
        }
    });
}

#[test]
fn only_the_owner_is_told_what_is_wrong_with_an_entry() {
    World::run(async |world| {
        let broken = ServerSpec::broken("wiki", None, "the variable WIKI_TOKEN is not set");
        let host =
            host(world, &servers(world), Mode::Search, |setup| setup.servers.push(broken)).await;
        for (token, is_told) in [("owner", true), ("*", false)] {
            let host = host.with_token(token);
            for told in [
                host.ask("server/discover", json!({})).await,
                host.call("search_tools", json!({ "query": "look" })).await,
                host.call("call_tool", json!({ "name": "wiki/page" })).await,
            ] {
                assert_eq!(told.to_string().contains("WIKI_TOKEN"), is_told, "{told}");
            }
        }
    });
}
