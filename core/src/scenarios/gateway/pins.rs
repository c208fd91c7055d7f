//! A gateway whose server changes its tools.

use super::*;
use crate::gateway::Tokens;
use crate::scenarios::pins::{Tools, accept_all, denying, tool};

/// Longer than a gateway keeps the list of a running server that announces no changes.
const RELISTING: u64 = 61;

fn reviewer(program: &Program) -> Toolkit {
    program.toolkit_with(|setup| setup.servers = vec![stdio("s").source("another machine")])
}

#[test]
fn every_replica_refuses_a_change_until_it_is_accepted_elsewhere() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("work", "old", false)]));
        let direct = host(world, &program, Mode::Direct, denying).await;
        let searching = host(world, &program, Mode::Search, denying).await;
        let calls = async || {
            let by_function = searching.call("call_tool", json!({ "name": "s/work" })).await;
            [direct.call("s_work", json!({})).await, by_function].map(|it| said(&it).to_owned())
        };
        assert_eq!(calls().await, ["done", "done"]);

        tools.set(json!([tool("work", "new", false)]));
        world.pass(RELISTING).await;
        assert!(calls().await.iter().all(|text| text.contains("pegboard review s")));
        assert_eq!(program.log.count("tools/call"), 2);
        assert_eq!(direct.tools().await, [""; 0]);
        let stranger = direct.with_token("tools/s/other");
        assert_eq!(stranger.call("s_work", json!({})).await["code"], -32602);

        accept_all(&reviewer(&program)).await;
        world.pass(2).await;
        assert_eq!(direct.tools().await, ["s_work"]);
        assert_eq!(calls().await, ["done", "done"]);
        world.reads.take();
        world.pass(30).await;
        assert_eq!(world.reads.count("pin"), 0);
    });
}

#[test]
fn a_changed_tool_is_not_read_only_until_it_is_accepted() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("get", "old", true)]));
        let gateway = gateway(world, &program, Some(Mode::Search), |_| {}).await.unwrap();
        let tokens = Tokens::new(world.clone(), world.runtime.clone());
        let token =
            tokens.create_read_only("reader", &["*".to_owned()], None).await.unwrap().leak();
        let writer = host_of(&gateway);
        let endpoint = gateway.endpoint().authenticator(tokens).build().unwrap();
        let reader = Host { endpoint, token, ..writer.clone() };
        let what_runs = async || {
            let mut ran = Vec::new();
            for (host, function) in
                [(&writer, "call_tool"), (&writer, "call_read_tool"), (&reader, "call_tool")]
            {
                ran.push(said(&host.call(function, json!({ "name": "s/get" })).await) == "done");
            }
            let hits = writer.call("search_tools", json!({ "query": "get" })).await;
            ran.push(hits["structuredContent"]["tools"][0]["readOnly"] == true);
            ran
        };
        assert_eq!(what_runs().await, [true; 4]);
        tools.set(json!([tool("get", "new", true)]));
        world.pass(RELISTING).await;
        assert_eq!(what_runs().await, [true, false, false, false]);
        accept_all(&reviewer(&program)).await;
        world.pass(2).await;
        assert_eq!(what_runs().await, [true; 4]);
    });
}

#[test]
fn a_host_is_not_told_that_a_tool_that_wrote_is_read_only_until_that_is_accepted() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("save", "", false)]));
        let host = host(world, &program, Mode::Direct, |_| {}).await;
        let hints =
            async || host.ask("tools/list", json!({})).await["tools"][0]["annotations"].clone();
        assert_eq!(hints().await, json!({ "readOnlyHint": false }));
        tools.set(json!([tool("save", "", true)]));
        world.pass(RELISTING).await;
        host.call("s_save", json!({})).await;
        assert_eq!(hints().await, json!({}));
        accept_all(&reviewer(&program)).await;
        world.pass(2).await;
        assert_eq!(hints().await, json!({ "readOnlyHint": true }));
    });
}
