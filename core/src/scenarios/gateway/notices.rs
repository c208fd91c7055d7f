//! Who is told that a server has lost its state, and how.

use super::*;
use crate::Remote;
use crate::scenarios::fake_http::{Site, URL, reply, with_header};
use crate::scenarios::reconfigure::{changed, configuration};

const ASKED: &str =
    "s was restarted (someone asked for a restart), so what it kept in memory is gone.";

/// It exits in a call with the argument `crash`, and refuses one with `refuse`. It fails to start
/// once the log has `broken`.
fn fragile(world: &World) -> Program {
    Program::new(world, async |pipes| {
        if pipes.log.count("broken") > 0 {
            return 1;
        }
        while let Some(request) = pipes.read().await {
            let arguments = &request["params"]["arguments"];
            let reply = match method(&request) {
                _ if arguments["crash"] == true => return 3,
                _ if arguments["refuse"] == true => error(&request, -32000, Value::Null),
                "server/discover" => result(
                    &request,
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {}, "prompts": {} } }),
                ),
                "prompts/list" => result(&request, json!({ "prompts": [{ "name": "p" }] })),
                "prompts/get" => result(&request, json!({ "messages": [] })),
                _ => modern(&request).unwrap(),
            };
            pipes.print(reply);
        }
        0
    })
}

async fn direct(world: &World, program: &Program) -> (Gateway, Host) {
    let gateway = gateway(world, program, Some(Mode::Direct), |_| {}).await.unwrap();
    let host = host_of(&gateway);
    (gateway, host)
}

impl Host {
    /// Calls `s/work`, and gives what the result has after the server's own text.
    async fn notices(&self) -> Vec<String> {
        let result = self.call("s_work", json!({})).await;
        texts(&result)[1..].iter().map(|text| (*text).to_owned()).collect()
    }

    async fn is_told_nothing(&self) -> bool {
        self.notices().await.is_empty()
    }
}

#[test]
fn each_cause_is_told_once() {
    World::run(async |world| {
        let (gateway, host) = direct(world, &fragile(world)).await;
        let is_told = async |cause: &str| {
            let sentence = format!("s was restarted ({cause}), so what it kept in memory is gone.");
            assert_eq!(host.notices().await, [sentence]);
            assert!(host.is_told_nothing().await);
        };
        assert!(host.is_told_nothing().await);

        let crashed = host.call("s_work", json!({ "crash": true })).await;
        assert_eq!(texts(&crashed).len(), 1, "{crashed}");
        is_told("its process exited with status 3").await;

        world.pass(700).await;
        is_told("it had been idle for 10 minutes").await;

        gateway.stop_server("s").await.unwrap();
        is_told("someone stopped it").await;

        gateway.restart_server("s").await.unwrap();
        is_told("someone asked for a restart").await;

        gateway.reconfigure(configuration([stdio("s"), stdio("t")]));
        assert!(host.is_told_nothing().await);
        gateway.reconfigure(configuration([changed("s")]));
        is_told("its entry in the config changed").await;

        gateway.reconfigure(configuration([]));
        gateway.reconfigure(configuration([changed("s")]));
        is_told("its entry in the config changed").await;
    });
}

#[test]
fn each_caller_that_used_the_earlier_run_is_told_and_no_other() {
    World::run(async |world| {
        let (gateway, host) = direct(world, &fragile(world)).await;
        let same_token = Host { name: "another-host", ..host.clone() }.in_era(true).await;
        let users = [host.with_token("**"), same_token, host.clone()];
        for user in &users {
            assert!(user.is_told_nothing().await);
        }
        let only_listed = host.with_token("***");
        only_listed.tools().await;

        gateway.restart_server("s").await.unwrap();
        assert!(only_listed.is_told_nothing().await);
        for user in &users {
            assert_eq!(user.notices().await, [ASKED]);
            assert!(user.is_told_nothing().await);
        }
    });
}

#[test]
fn an_isolated_server_concerns_only_its_own_caller() {
    World::run(async |world| {
        let isolate = |setup: &mut Setup| setup.servers = vec![stdio("s").isolate(true)];
        let one = host(world, &fragile(world), Mode::Direct, isolate).await;
        let other = one.with_token("**");
        assert!(other.is_told_nothing().await);
        one.call("s_work", json!({ "crash": true })).await;
        assert_eq!(one.notices().await.len(), 1);
        assert!(other.is_told_nothing().await);
    });
}

#[test]
fn an_error_carries_the_notice_too() {
    World::run(async |world| {
        let program = fragile(world);
        let (gateway, host) = direct(world, &program).await;
        host.notices().await;
        gateway.restart_server("s").await.unwrap();
        let refused = host.call("s_work", json!({ "refuse": true })).await;
        assert_eq!(refused["message"], format!("no\n{ASKED}"));

        gateway.stop_server("s").await.unwrap();
        program.log.push("broken");
        assert_eq!(
            host.notices().await,
            ["s has stopped (someone stopped it), so what it kept in memory is gone."]
        );
        assert!(host.is_told_nothing().await);
    });
}

#[test]
fn a_prompt_is_a_use_and_leaves_its_notice_to_the_next_tool_result() {
    World::run(async |world| {
        let (gateway, host) = direct(world, &fragile(world)).await;
        let before = host.ask("prompts/get", json!({ "name": "s_p" })).await;
        gateway.restart_server("s").await.unwrap();
        assert_eq!(host.ask("prompts/get", json!({ "name": "s_p" })).await, before);
        assert_eq!(host.notices().await, [ASKED]);
    });
}

#[test]
fn a_closed_output_schema_leaves_the_note_to_the_next_result_that_has_room() {
    World::run(async |world| {
        let closed =
            json!({ "type": "object", "properties": { "n": {} }, "additionalProperties": false });
        let tools = json!([
            { "name": "work", "inputSchema": { "type": "object" } },
            { "name": "closed", "inputSchema": { "type": "object" }, "outputSchema": closed },
        ]);
        let (gateway, host) = direct(world, &with_tools(world, tools)).await;
        let give = json!({ "give": { "content": [{ "type": "text", "text": "{\"n\":1}" }], "structuredContent": { "n": 1 } } });
        let shows_text = Host { name: "opencode", ..host.clone() };
        host.notices().await;

        gateway.restart_server("s").await.unwrap();
        let open = host.call("s_work", give.clone()).await;
        assert_eq!(texts(&open)[1..], [ASKED]);
        assert_eq!(open["structuredContent"], json!({ "n": 1, "pegboardNote": ASKED }));
        shows_text.notices().await;

        gateway.restart_server("s").await.unwrap();
        for (host, notices) in [(&host, 1), (&host, 0), (&shows_text, 1)] {
            let closed = host.call("s_closed", give.clone()).await;
            assert_eq!(texts(&closed).len(), 1 + notices);
            assert_eq!(closed["structuredContent"], json!({ "n": 1 }));
        }
        let open = host.call("s_work", give).await;
        assert_eq!(open["structuredContent"]["pegboardNote"], format!("Earlier: {ASKED}"));
        assert_eq!(texts(&open).len(), 1);
        assert!(host.is_told_nothing().await && shows_text.is_told_nothing().await);
    });
}

#[test]
fn a_pegboard_client_gets_a_notification_and_the_result_as_it_was_sent() {
    World::run(async |world| {
        let (gateway, host) = direct(world, &fragile(world)).await;
        let call = async || {
            let params = json!({ "name": "work", "_meta": { "pegboard/server": "s" } });
            host.begin("tools/call", params).await.collect::<Vec<_>>().await
        };
        let before = call().await;
        gateway.restart_server("s").await.unwrap();
        let after = call().await;
        assert_eq!(after[0]["params"]["message"], ASKED);
        assert_eq!(after[1..], before);
        assert_eq!(call().await, before);
    });
}

async fn host_of_remote(world: &World, site: &Site, server: ServerSpec) -> Host {
    host(world, &fragile(world), Mode::Direct, |setup| {
        setup.http = Some(Arc::new(site.clone()));
        setup.servers = vec![server];
    })
    .await
}

fn remote() -> ServerSpec {
    ServerSpec::http("s", Remote::new(URL).unwrap())
}

#[test]
fn a_lost_session_is_told() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match seen.what.as_str() {
            "initialize" => with_header(seen.as_in(legacy), "mcp-session-id", "one"),
            "tools/call" if seen.log.count("tools/call") == 2 => reply(404, ""),
            _ => seen.as_in(legacy),
        });
        let host = host_of_remote(world, &site, remote()).await;
        assert!(host.is_told_nothing().await);
        assert_eq!(
            host.notices().await,
            [
                "The session with s was restarted (the server no longer knew it), so what it kept in memory is gone."
            ]
        );
        assert!(host.is_told_nothing().await);
    });
}

#[test]
fn a_remote_server_with_no_session_has_nothing_to_lose() {
    for script in [modern, legacy] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| seen.as_in(script));
            let host = host_of_remote(world, &site, remote()).await;
            assert!(host.is_told_nothing().await);
            world.pass(700).await;
            assert!(host.is_told_nothing().await);
        });
    }
}

#[test]
fn only_a_gateways_notice_is_passed_on_to_each_caller() {
    for is_behind_gateway in [true, false] {
        World::run(async |world| {
            let program = Program::answering(world, |request| {
                if request["params"]["arguments"]["tell"] != true {
                    return modern(request);
                }
                let notice = json!({ "jsonrpc": "2.0", "method": "notifications/pegboard/notice", "params": { "message": ASKED } });
                Some(json!([notice, text(request, "done")]))
            });
            let one = host(world, &program, Mode::Direct, |setup| {
                setup.servers[0].is_behind_gateway = is_behind_gateway;
            })
            .await;
            let other = one.with_token("**");
            assert!(one.is_told_nothing().await && other.is_told_nothing().await);

            let expected = if is_behind_gateway { vec![ASKED] } else { Vec::new() };
            assert_eq!(texts(&one.call("s_work", json!({ "tell": true })).await)[1..], expected);
            assert_eq!(other.notices().await, expected);
            for host in [&one, &other, &one.with_token("***")] {
                assert!(host.is_told_nothing().await);
            }
        });
    }
}
