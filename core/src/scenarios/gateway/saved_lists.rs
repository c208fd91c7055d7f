//! Answering from saved lists, and what a listed name means when the lists change.

use super::*;
use crate::Remote;
use crate::scenarios::fake_http::{Site, URL};

const DAY: u64 = 24 * 60 * 60;

#[test]
fn an_old_list_starts_no_server_and_a_made_up_name_does_once_a_day() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let configure = |setup: &mut Setup| setup.limits.list_age = Duration::MAX;
        host(world, &program, Mode::Direct, configure).await.tools().await;
        world.pass(400 * DAY).await;
        let host = host(world, &program, Mode::Search, configure).await;
        world.reads.take();
        host.tools().await;
        assert!(
            said(&host.call("search_tools", json!({ "query": "work" })).await).contains("work")
        );
        assert_eq!((program.log.count("launch"), world.reads.take().len()), (1, 0));
        for _ in 0..3 {
            assert_eq!(
                host.call("call_tool", json!({ "name": "nonsense" })).await["isError"],
                true
            );
            world.pass(3600).await;
        }
        assert_eq!(program.log.count("launch"), 2);
    });
}

#[test]
fn a_remote_servers_old_list_is_renewed_in_the_background() {
    World::run(async |world| {
        let site = Site::new(world, |seen| seen.as_in(modern));
        names(&site.toolkit()).await;
        world.pass(DAY - 100).await;
        let program = Program::answering(world, modern);
        let _host = host(world, &program, Mode::Search, |setup| {
            setup.http = Some(Arc::new(site.clone()));
            setup.servers = vec![ServerSpec::http("s", Remote::new(URL).unwrap())];
            setup.limits.list_age = Duration::MAX;
        })
        .await;
        world.pass(99).await;
        assert_eq!(site.log.count("tools/list"), 1);
        world.pass(300).await;
        assert_eq!(site.log.count("tools/list"), 2);
    });
}

#[test]
fn a_listed_name_keeps_its_tool_when_a_later_server_would_share_it() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let tool = if pipes.program == "a" { "b_c" } else { "c" };
            if pipes.program != "a" {
                pipes.world.pass(20).await;
            }
            pipes
                .serve(|request| match method(request) {
                    "tools/list" => Some(result(request, json!({ "tools": tools(&[tool]) }))),
                    "tools/call" => Some(text(request, &pipes.program)),
                    _ => legacy(request),
                })
                .await
        });
        let host = host(world, &program, Mode::Direct, |setup| {
            setup.servers = vec![stdio("a"), stdio("a_b")]
        })
        .await;
        assert_eq!(host.tools().await, ["a_b_c"]);
        world.pass(30).await;
        assert_eq!(said(&host.call("a_b_c", json!({})).await), "a");
        assert_eq!(host.tools().await.len(), 2);
        assert_eq!(host.call("a_b_c", json!({})).await["code"], -32602);
    });
}

#[test]
fn a_name_with_no_server_does_not_wait_for_a_busy_one() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let tool = format!("{}_work", pipes.program);
            pipes
                .serve(|request| match method(request) {
                    "tools/list" if pipes.program == "busy" && pipes.world.seconds() > 0 => None,
                    "tools/list" => Some(result(request, json!({ "tools": tools(&[&tool]) }))),
                    _ => modern(request),
                })
                .await
        });
        let host =
            host(world, &program, Mode::Search, |setup| setup.servers.push(stdio("busy"))).await;
        host.tools().await;
        world.pass(100).await;
        assert_eq!(said(&host.call("call_tool", json!({ "name": "s_work" })).await), "done");
        assert_eq!(world.seconds(), 100);
    });
}

#[test]
fn a_refresh_through_a_gateway_reaches_the_server() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = host(world, &program, Mode::Search, |_| {}).await;
        for (is_renewal, listings) in [(false, 1), (false, 1), (true, 2)] {
            let hints = json!({ "isNamed": false, "isRenewal": is_renewal });
            host.ask(
                "tools/list",
                json!({ "_meta": { "pegboard/server": "s", "pegboard/list": hints } }),
            )
            .await;
            assert_eq!(program.log.count("tools/list"), listings);
        }
    });
}
