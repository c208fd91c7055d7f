//! MCP Apps: a tool's page, and the tools that only the page calls.

use super::*;

fn chart(world: &World) -> Program {
    Program::answering(world, |request| match method(request) {
        "tools/list" => {
            let show = json!({ "name": "show", "_meta": { "ui": { "resourceUri": "ui://chart/view.html" } } });
            let refresh =
                json!({ "name": "refresh", "_meta": { "ui": { "visibility": ["app"] } } });
            let explain =
                json!({ "name": "explain", "_meta": { "ui": { "visibility": ["model"] } } });
            Some(result(request, json!({ "tools": [show, refresh, explain] })))
        }
        "resources/read" if request["params"]["uri"] == "ui://chart/view.html" => Some(result(
            request,
            json!({ "contents": [{ "uri": "ui://chart/view.html", "text": "<p>" }] }),
        )),
        _ => modern(request),
    })
}

#[test]
fn a_host_can_read_a_tools_page_and_the_page_can_call_its_tools() {
    World::run(async |world| {
        let mut host = host(world, &chart(world), Mode::Search, |_| {}).await;
        host.capabilities = json!({ "extensions": { "io.modelcontextprotocol/ui": {} } });
        assert_eq!(host.tools().await[3..], ["s_show", "refresh", "s_explain"]);
        let listed = host.ask("tools/list", json!({})).await;
        let page = host
            .ask(
                "resources/read",
                json!({ "uri": listed["tools"][3]["_meta"]["ui"]["resourceUri"] }),
            )
            .await;
        assert_eq!(page["contents"][0]["text"], "<p>");

        for name in ["refresh", "s_refresh", "show"] {
            assert_eq!(said(&host.call(name, json!({})).await), "done");
        }
        assert_eq!(host.call("explain", json!({})).await["code"], -32602);
        assert_eq!(
            host.with_token("tools/s/show").call("refresh", json!({})).await["code"],
            -32602
        );
    });
}

#[test]
fn a_tool_that_is_only_for_the_page_is_kept_from_models() {
    World::run(async |world| {
        let program = chart(world);
        assert_eq!(
            host(world, &program, Mode::Direct, |_| {}).await.tools().await,
            ["s_show", "s_explain"]
        );
        let host = host(world, &program, Mode::Search, |_| {}).await;
        assert_eq!(said(&host.call("search_tools", json!({ "query": "refresh" })).await), "[]");
        assert!(
            said(&host.call("call_tool", json!({ "name": "s/refresh" })).await)
                .contains("there is no tool")
        );
        assert_eq!(program.log.count("tools/call"), 0);
    });
}
