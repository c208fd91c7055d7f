//! Paging, and lists with odd items.

use serde_json::json;

use super::fake_child::Program;
use super::*;

/// A server whose `tools/list` gives `page(cursor)`; `null` stands for an error.
fn paged(world: &World, page: fn(Option<&str>) -> Value) -> Program {
    Program::answering(world, move |request| match method(request) {
        "tools/list" => Some(match page(request["params"]["cursor"].as_str()) {
            Value::Null => error(request, -32602, Value::Null),
            page => result(request, page),
        }),
        _ => modern(request),
    })
}

fn page(names: &[&str], next: Option<&str>) -> Value {
    json!({ "tools": tools(names), "nextCursor": next })
}

#[test]
fn every_kind_of_cursor_gives_each_tool_once() {
    type Pages = fn(Option<&str>) -> Value;
    let stuck: Pages = |_| page(&["a", "b"], Some("same"));
    let empty_means_more: Pages =
        |cursor| if cursor.is_none() { page(&["a"], Some("")) } else { page(&["b"], None) };
    let empty_restarts: Pages =
        |cursor| if cursor == Some("2") { page(&["b"], Some("")) } else { page(&["a"], Some("2")) };
    let empty_is_refused: Pages =
        |cursor| if cursor.is_none() { page(&["a", "b"], Some("")) } else { Value::Null };
    for (pages, warns) in [
        (stuck, true),
        (empty_means_more, false),
        (empty_restarts, true),
        (empty_is_refused, false),
    ] {
        World::run(async |world| {
            let toolkit = paged(world, pages).toolkit();
            assert_eq!(names(&toolkit).await, ["s/a", "s/b"]);
            assert_eq!(!toolkit.tools().await.unwrap().problems().is_empty(), warns);
        });
    }
}

#[test]
fn an_endless_list_is_refused_at_the_first_limit_it_reaches() {
    type Lower = fn(&mut crate::Limits);
    let limits: [(Lower, _); 3] = [
        (|limits| limits.list_pages = 9, "list_pages"),
        (|limits| limits.list_items = 9, "list_items"),
        (|limits| limits.list_bytes = 999, "list_bytes"),
    ];
    for (lower, setting) in limits {
        World::run(async |world| {
            let program = paged(world, |cursor| {
                page(&["a"], Some(&format!("{}x", cursor.unwrap_or_default())))
            });
            let failure = failure(
                program.toolkit_with(|setup| lower(&mut setup.limits)).tools().server("s").await,
            );
            assert!(failure.message().contains(setting), "{failure}");
        });
    }
}

#[test]
fn odd_tools_stay_usable_and_a_nameless_one_costs_only_itself() {
    World::run(async |world| {
        let program = paged(world, |_| {
            json!({ "tools": [
                { "name": "untyped", "inputSchema": { "properties": { "x": true } }, "description": null },
                { "name": "either", "inputSchema": { "anyOf": [{ "required": ["x"] }, { "required": ["y"] }] } },
                { "name": "invalid", "inputSchema": { "properties": { "x": { "required": true } } } },
                { "name": "bare", "annotations": 7 },
                { "description": "no name" },
                "no object",
            ]})
        });
        let toolkit = program.toolkit();
        let listed = toolkit.tools().await.unwrap();
        assert_eq!((listed.len(), listed.problems().len()), (4, 1));
        for tool in listed {
            assert_eq!(
                toolkit.call(tool.full_name(), json!({ "x": 1 })).await.unwrap().text(),
                "done"
            );
        }
        assert_eq!(toolkit.call("s/either", ()).await.unwrap_err().kind(), "invalid-arguments");
    });
}

#[test]
fn only_what_a_server_declares_is_asked_for() {
    World::run(async |world| {
        let program = Program::answering(world, |request| {
            let answer = match method(request) {
                "server/discover" => {
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "prompts": {} } })
                }
                "prompts/list" => {
                    json!({ "prompts": [{ "name": "greet", "arguments": [{ "name": "who", "required": true }] }] })
                }
                _ => {
                    json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": request["params"]["arguments"]["who"] } }] })
                }
            };
            Some(result(request, answer))
        });
        let toolkit = program.toolkit();
        assert!(
            names(&toolkit).await.is_empty() && toolkit.resources(None).await.unwrap().is_empty()
        );
        assert_eq!(toolkit.prompt("greet", &[]).await.unwrap_err().kind(), "invalid-arguments");
        assert_eq!(
            toolkit.prompt("s/greet", &[("who", "all")]).await.unwrap().messages()[0].1.to_string(),
            "all"
        );
        assert_eq!(
            program.log.all(),
            ["launch", "server/discover", "prompts/list", "prompts/list", "prompts/get"]
        );
    });
}
