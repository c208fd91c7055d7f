//! Callers who reach only read-only tools.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::gateway::Tokens;
use crate::server::{Annotations, Context, Server, Tool, ToolError};

/// Two callers with the same grants, of whom the second is read-only.
async fn writer_and_reader(world: &World, program: &Program, mode: Mode) -> (Host, Host) {
    let gateway = gateway(world, program, Some(mode), |_| {}).await.unwrap();
    let tokens = Tokens::new(world.clone(), world.runtime.clone());
    let grants = ["*".to_owned()];
    let writer = tokens.create("writer", &grants, None).await.unwrap().leak();
    let reader = tokens.create_read_only("reader", &grants, None).await.unwrap().leak();
    let endpoint = gateway.endpoint().authenticator(tokens).build().unwrap();
    let host = Host { endpoint, ..host_of(&gateway) };
    (host.with_token(writer), host.with_token(reader))
}

fn notes(is_marked: bool) -> Value {
    json!([
        { "name": "note_read", "annotations": { "readOnlyHint": is_marked } },
        { "name": "note_save" },
    ])
}

#[test]
fn the_other_tools_look_absent_even_after_the_same_grants_have_seen_them() {
    World::run(async |world| {
        let program = with_tools(world, notes(true));
        let (writer, reader) = writer_and_reader(world, &program, Mode::Search).await;
        let search = async |host: &Host, query: &str| {
            host.call("search_tools", json!({ "query": query, "server": "s" })).await.to_string()
        };
        for query in ["note", ""] {
            assert!(search(&writer, query).await.contains("note_save"));
            let found = search(&reader, query).await;
            assert!(found.contains("note_read") && !found.contains("note_save"), "{found}");
        }
        for function in ["call_tool", "call_read_tool"] {
            for name in ["s/note_save", "note_save", "s_note_save"] {
                let absent = name.replace("save", "sane");
                let refusal = reader.call(function, json!({ "name": name })).await.to_string();
                let unknown = reader.call(function, json!({ "name": absent })).await.to_string();
                assert!(!unknown.contains("note_save"), "{unknown}");
                assert_eq!(refusal, unknown.replace("sane", "save"));
            }
        }
        assert_eq!(reader.call("s_note_save", json!({})).await["code"], -32602);
        assert_eq!(program.log.count("tools/call"), 0);
        assert_eq!(said(&reader.call("call_tool", json!({ "name": "s/note_read" })).await), "done");
    });
}

#[test]
fn a_tool_that_loses_its_mark_is_refused() {
    World::run(async |world| {
        let is_marked = Arc::new(AtomicBool::new(true));
        let mark = Arc::clone(&is_marked);
        let program = Program::answering(world, move |request| match method(request) {
            "tools/list" => {
                Some(result(request, json!({ "tools": notes(mark.load(Ordering::Relaxed)) })))
            }
            _ => modern(request),
        });
        let (writer, reader) = writer_and_reader(world, &program, Mode::Direct).await;
        assert_eq!(reader.tools().await, ["s_note_read"]);
        assert_eq!(said(&reader.call("s_note_read", json!({})).await), "done");

        // The server stops when it is idle, and its saved list still has the mark.
        is_marked.store(false, Ordering::Relaxed);
        world.pass(700).await;
        assert_eq!(reader.call("s_note_read", json!({})).await["code"], -32602);
        assert_eq!(program.log.count("tools/call"), 1);
        assert_eq!((reader.tools().await.len(), writer.tools().await.len()), (0, 2));
        let discovered = reader.ask("server/discover", json!({})).await;
        assert!(!discovered["instructions"].as_str().unwrap().contains("Servers:"));
    });
}

struct Own {
    name: &'static str,
    is_read_only: bool,
}

impl Tool for Own {
    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        ""
    }

    fn annotations(&self) -> Annotations {
        Annotations::default().read_only(self.is_read_only)
    }

    fn call<'a>(
        &'a self,
        _: &'a serde_json::value::RawValue,
        _: Context,
    ) -> BoxFuture<'a, Result<crate::ToolResult, ToolError>> {
        futures::future::ok(crate::ToolResult::from_text("done")).boxed()
    }
}

#[test]
fn it_holds_for_a_servers_own_tools() {
    World::run(async |world| {
        let server = Server::new()
            .tool(Own { name: "look", is_read_only: true })
            .tool(Own { name: "change", is_read_only: false });
        let caller = Caller::new("reader", ["*"]).read_only();
        let endpoint =
            server.endpoint(world.runtime.clone()).authenticator(caller).build().unwrap();
        let host = Host { endpoint, token: "", session: None, name: "", capabilities: json!({}) };
        assert_eq!(host.tools().await, ["look"]);
        assert_eq!(said(&host.call("look", json!({})).await), "done");
        assert_eq!(host.call("change", json!({})).await["message"], "Unknown tool: change");
    });
}
