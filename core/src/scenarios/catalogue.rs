//! Which copy of a server's tools serves, and when it is renewed.

use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::toolkit::Problem;
use crate::{Command, ServerSpec};

const DAY: u64 = 24 * 60 * 60;

/// A server whose nth listing has the one tool `vn`.
fn versioned(world: &World, ttl_seconds: u64) -> Program {
    Program::new(world, move |pipes| async move {
        let answer = |request: &Value| match method(request) {
            "tools/list" => {
                let name = format!("v{}", pipes.log.count("tools/list"));
                Some(result(
                    request,
                    json!({ "tools": tools(&[&name]), "ttlMs": ttl_seconds * 1000 }),
                ))
            }
            _ => modern(request),
        };
        pipes.serve(answer).await
    })
}

#[test]
fn a_saved_catalogue_serves_for_the_longer_of_its_ttl_and_a_day() {
    for (ttl, serves_for) in [(0, DAY), (3 * DAY, 3 * DAY)] {
        World::run(async |world| {
            let program = versioned(world, ttl);
            assert_eq!(names(&program.toolkit()).await, ["s/v1"]);
            world.pass(serves_for - 1).await;
            let later = program.toolkit();
            assert_eq!(later.search("v").await.unwrap()[0].tool.name(), "v1");
            assert_eq!(later.tool("s_v1").await.unwrap().name(), "v1");
            assert_eq!(program.log.count("launch"), 1);
            world.pass(1).await;
            assert_eq!(names(&program.toolkit()).await, ["s/v2"]);
        });
    }
}

#[test]
fn a_refresh_an_unknown_name_a_changed_entry_and_any_run_renew_it() {
    World::run(async |world| {
        let program = versioned(world, DAY);
        names(&program.toolkit()).await;
        assert_eq!(program.toolkit().search("v").refresh(true).await.unwrap()[0].tool.name(), "v2");
        assert_eq!(program.toolkit().tool("s/v3").await.unwrap().name(), "v3");
        assert_eq!(program.toolkit().tool("v4").await.unwrap().name(), "v4");
        program.toolkit().resources(None).await.unwrap();
        assert_eq!(names(&program.toolkit()).await, ["s/v5"]);
        let other_key =
            ServerSpec::stdio("s", Command::new("server").env("API_KEY", "sk-secret-2"));
        assert_eq!(
            names(&program.toolkit_with(|setup| setup.servers = vec![other_key])).await,
            ["s/v6"]
        );
        assert_eq!(names(&program.toolkit()).await, ["s/v5"]);
    });
}

#[test]
fn a_running_servers_ttl_applies_to_listings_but_does_not_slow_calls() {
    World::run(async |world| {
        let program = versioned(world, 10);
        let toolkit = program.toolkit();
        assert_eq!([names(&toolkit).await, names(&toolkit).await], [["s/v1"]; 2]);
        world.pass(10).await;
        toolkit.call("s/v1", ()).await.unwrap();
        assert_eq!(names(&toolkit).await, ["s/v2"]);
    });
}

#[test]
fn a_change_notification_renews_the_list_in_both_eras() {
    for script in [modern, legacy] {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                let subscription = Mutex::new(Value::Null);
                let notify = |method: &str| {
                    let meta = json!({ "io.modelcontextprotocol/subscriptionId": *subscription.lock().unwrap() });
                    pipes.print(
                        json!({ "jsonrpc": "2.0", "method": method, "params": { "_meta": meta } }),
                    );
                };
                let answer = |request: &Value| {
                    let mut reply = script(request)?;
                    match method(request) {
                        "subscriptions/listen" => {
                            *subscription.lock().unwrap() = request["id"].clone();
                            notify("notifications/subscriptions/acknowledged");
                            return None;
                        }
                        "tools/call" => notify("notifications/tools/list_changed"),
                        "tools/list" if pipes.log.count("tools/call") > 0 => {
                            reply["result"]["tools"] = tools(&["new"])
                        }
                        _ => reply
                            .pointer_mut("/result/capabilities/tools")
                            .into_iter()
                            .for_each(|tools| tools["listChanged"] = true.into()),
                    }
                    Some(reply)
                };
                pipes.serve(answer).await
            });
            let toolkit = program.toolkit();
            assert!(toolkit.search("new").await.unwrap().is_empty());
            world.pass(3600).await;
            toolkit.call("s/work", ()).await.unwrap();
            assert_eq!(program.log.count("tools/list"), 1);
            assert_eq!(toolkit.search("new").await.unwrap().len(), 1);
            assert_eq!(
                program.log.count("subscriptions/listen"),
                1 - program.log.count("initialize")
            );
        });
    }
}

#[test]
fn when_renewing_fails_the_old_copy_serves_and_says_so() {
    World::run(async |world| {
        names(&versioned(world, 0).toolkit()).await;
        let broken = Program::new(world, async |_| 1).toolkit();
        let listed = broken.tools().refresh(true).await.unwrap();
        assert!(matches!((&listed[..], listed.problems()), ([_], [Problem::Stale(_)])));
        assert_eq!(broken.call("s/v1", ()).await.unwrap_err().kind(), "transport");
    });
}

#[test]
fn servers_start_side_by_side_and_one_that_hangs_delays_only_one_search() {
    World::run(async |world| {
        let program = Program::answering(world, |_| None);
        let second = ServerSpec::stdio("t", Command::new("server"));
        let toolkit = || program.toolkit_with(|setup| setup.servers.push(second.clone()));
        assert_eq!(toolkit().search("x").await.unwrap().problems().len(), 2);
        assert_eq!(toolkit().search("x").await.unwrap().total_failure().unwrap().kind(), "timeout");
        assert_eq!((world.seconds(), program.log.count("launch")), (240, 4));
        world.pass(300).await;
        toolkit().search("x").await.unwrap();
        assert_eq!(program.log.count("launch"), 8);
    });
}

#[test]
fn a_secret_that_a_server_repeats_is_not_saved() {
    World::run(async |world| {
        let program = Program::answering(world, |request| match method(request) {
            "tools/list" => Some(result(
                request,
                json!({ "tools": [{ "name": "t", "description": "as sk-secret-1" }] }),
            )),
            _ => modern(request),
        });
        names(&program.toolkit()).await;
        let saved =
            String::from_utf8(world.records.lock().unwrap().values().next().unwrap().clone())
                .unwrap();
        assert!(saved.starts_with(r#"{"format":1,"#) && !saved.contains("sk-secret"), "{saved}");
        assert_eq!(program.toolkit().tool("s/t").await.unwrap().description(), "as sk-secret-1");
        assert_eq!(program.log.count("launch"), 1);
    });
}

#[test]
fn a_damaged_or_newer_record_is_replaced() {
    let damages: [fn(String) -> String; 2] =
        [|saved| saved[..40].to_owned(), |saved| saved.replace(r#""format":1"#, r#""format":2"#)];
    for damage in damages {
        World::run(async |world| {
            let program = versioned(world, 0);
            names(&program.toolkit()).await;
            for record in world.records.lock().unwrap().values_mut() {
                *record = damage(String::from_utf8(record.clone()).unwrap()).into();
            }
            assert_eq!(
                [names(&program.toolkit()).await, names(&program.toolkit()).await],
                [["s/v2"]; 2]
            );
        });
    }
}
