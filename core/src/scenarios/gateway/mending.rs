//! A host gets a faulty server's lists and results mended, and a request for that one server doesn't.

use super::*;
use crate::wire::meta;

fn faulty(request: &Value) -> Option<Value> {
    let answer = match method(request) {
        "initialize" => json!({
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": { "tools": {}, "prompts": {}, "resources": {}, "completions": {} },
        }),
        "tools/list" => json!({ "tools": [
            { "name": "dangling", "annotations": { "title": null }, "outputSchema": { "type": "object", "$ref": "#/gone" } },
            { "name": "typed", "outputSchema": { "type": "object" } },
        ]}),
        "prompts/list" => json!({ "prompts": [{ "name": "p", "arguments": null }] }),
        "resources/list" => {
            json!({ "resources": [{ "uri": "a://b" }, { "uriTemplate": "a://{c}" }] })
        }
        "resources/templates/list" => {
            json!({ "resourceTemplates": [{ "uriTemplate": "a://{c}", "name": "c", "title": 7 }] })
        }
        "tools/call" => json!({ "content": "done" }),
        "prompts/get" => json!({ "messages": null }),
        "resources/read" => json!({ "contents": { "uri": "a://b", "text": 7 } }),
        "completion/complete" => json!({ "completion": { "values": [7], "total": null } }),
        _ => return legacy(request),
    };
    Some(result(request, answer))
}

#[test]
fn mending_is_for_hosts_alone() {
    World::run(async |world| {
        let host = host(world, &Program::answering(world, faulty), Mode::Direct, |_| {}).await;
        let open = json!({ "type": "object", "properties": {} });
        let tools = json!([
            { "name": "s_dangling", "annotations": {}, "inputSchema": open },
            { "name": "s_typed", "inputSchema": open, "outputSchema": { "type": "object" } },
        ]);
        let completing = json!({ "ref": { "type": "ref/prompt", "name": "s_p" } });
        for (method, params, member, mended) in [
            ("tools/list", json!({}), "tools", tools),
            ("prompts/list", json!({}), "prompts", json!([{ "name": "s_p" }])),
            (
                "resources/list",
                json!({}),
                "resources",
                json!([{ "uri": "a://s/b", "name": "a://b" }]),
            ),
            (
                "resources/templates/list",
                json!({}),
                "resourceTemplates",
                json!([{ "uriTemplate": "a://s/{c}", "name": "c" }]),
            ),
            (
                "tools/call",
                json!({ "name": "s_dangling" }),
                "content",
                json!([{ "type": "text", "text": "done" }]),
            ),
            ("prompts/get", json!({ "name": "s_p" }), "messages", json!([])),
            (
                "resources/read",
                json!({ "uri": "a://s/b" }),
                "contents",
                json!([{ "uri": "a://s/b", "text": "7" }]),
            ),
            ("completion/complete", completing, "completion", json!({ "values": ["7"] })),
        ] {
            assert_eq!(host.ask(method, params.clone()).await[member], mended, "{method}");

            let own_names = params.to_string().replace("s_", "").replace("//s/", "//");
            let mut params: Value = serde_json::from_str(&own_names).unwrap();
            params["_meta"][meta::VIEW] = "s".into();
            let sent = faulty(&json!({ "id": 1, "method": method })).unwrap();
            assert_eq!(host.ask(method, params).await[member], sent["result"][member], "{method}");
        }
    });
}

#[test]
fn a_result_is_held_to_its_schema_only_where_the_host_was_given_that() {
    World::run(async |world| {
        let host = host(world, &Program::answering(world, faulty), Mode::Direct, |_| {}).await;
        let listed = host.call("s_typed", json!({})).await;
        assert!(said(&listed).starts_with("The tool ran"), "{listed}");
        assert_eq!(listed["content"][1]["text"], "done");

        let host =
            super::host(world, &Program::answering(world, faulty), Mode::Search, |_| {}).await;
        let found = host.call("call_tool", json!({ "name": "s/typed" })).await;
        assert_eq!((said(&found), found.get("isError")), ("done", None));
    });
}
