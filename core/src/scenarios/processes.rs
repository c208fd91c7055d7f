//! stdio servers: starting, probing, timing out, dying and stopping.

use std::time::Duration;

use futures::future::{join, pending};
use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::ports::{Exit, within};
use crate::{FailureKind, Phase};

#[test]
fn banners_are_skipped_and_a_legacy_server_is_greeted_after_the_probe() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.print("Server v1 listening\n\n{\"level\":30,\"id\":1,\"error\":\"x\"}\n[1, 2");
            pipes.serve(legacy).await
        });
        assert_eq!(program.toolkit().call("s/work", ()).await.unwrap().text(), "done");
        let expected = [
            "launch",
            "server/discover",
            "initialize",
            "notifications/initialized",
            "tools/list",
            "tools/call",
        ];
        assert_eq!(program.log.all(), expected);
        assert_eq!(world.seconds(), 0);
    });
}

#[test]
fn a_server_that_dies_at_start_is_quoted_without_its_secret() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.eprint("\x1b[31mOTHER_KEY is not set, only sk-secret-1");
            3
        });
        let failure = failure(program.toolkit().call("s/work", ()).await);
        assert_eq!(
            (failure.server(), failure.phase(), failure.exit()),
            ("s", Phase::Start, Some(Exit::Code(3)))
        );
        assert!(
            failure.to_string().contains(r"\u{1b}[31mOTHER_KEY is not set, only [redacted]"),
            "{failure}"
        );
        assert!(!failure.may_have_run());
    });
}

#[test]
fn a_server_that_cannot_bear_the_probe_works_and_is_not_probed_again() {
    for (exits, seconds) in [(true, 0), (false, 120)] {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                let first = pipes.read().await.unwrap();
                if method(&first) != "initialize" {
                    return if exits { 1 } else { pipes.serve(|_| None).await };
                }
                pipes.print(legacy(&first).unwrap());
                pipes.serve(legacy).await
            });
            assert_eq!(protocol(&program.toolkit()).await, "2025-11-25");
            assert_eq!(protocol(&program.toolkit()).await, "2025-11-25");
            assert_eq!((program.log.count("launch"), program.log.count("server/discover")), (3, 1));
            assert_eq!(world.seconds(), seconds);
        });
    }
}

#[test]
fn a_server_that_ignores_the_probe_is_greeted_after_five_seconds() {
    World::run(async |world| {
        let program = Program::answering(world, |request| {
            legacy(request).filter(|reply| reply.get("result").is_some())
        });
        assert_eq!(protocol(&program.toolkit()).await, "2025-11-25");
        assert_eq!((world.seconds(), program.log.count("launch")), (5, 1));
    });
}

#[test]
fn a_slow_start_is_waited_for_in_either_era() {
    fn both(request: &Value) -> Option<Value> {
        if method(request) == "server/discover" { modern(request) } else { legacy(request) }
    }
    let scripts = [modern as fn(&Value) -> Option<Value>, legacy, both];
    let versions = [["2026-07-28"; 2], ["2025-11-25"; 2], ["2025-11-25", "2026-07-28"]];
    for (script, versions) in scripts.into_iter().zip(versions) {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                pipes.world.pass(20).await;
                pipes.serve(script).await
            });
            assert_eq!(
                [protocol(&program.toolkit()).await, protocol(&program.toolkit()).await],
                versions
            );
            assert_eq!((world.seconds(), program.log.count("launch")), (40, 2));
        });
    }
}

#[test]
fn a_stubborn_server_gets_eof_then_term_then_kill() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.serve(modern).await;
            pipes.log.push("EOF");
            pending().await
        });
        let toolkit = program.toolkit();
        names(&toolkit).await;
        toolkit.shutdown().await;
        assert_eq!(program.log.all()[3..], ["EOF", "TERM", "KILL"]);
    });
}

#[test]
fn shutdown_ends_a_server_that_is_still_starting() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let _open = pipes;
            pending().await
        });
        let toolkit = program.toolkit();
        assert!(within(&world.runtime, Duration::from_secs(1), toolkit.servers()).await.is_none());
        toolkit.shutdown().await;
        assert_eq!(program.log.all(), ["launch", "TERM", "KILL"]);
    });
}

#[test]
fn a_crash_fails_the_call_and_the_next_one_starts_the_server_again() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            if pipes.log.count("launch") > 1 {
                return pipes.serve(modern).await;
            }
            pipes.serve_until("tools/call", modern).await;
            pipes.eprint("out of memory");
            137
        });
        let toolkit = program.toolkit();
        let failure = failure(toolkit.call("s/work", ()).await);
        assert!(failure.may_have_run());
        assert_eq!(
            (failure.kind(), failure.stderr()),
            (FailureKind::Transport, &["out of memory".to_owned()][..])
        );
        assert_eq!(program.log.count("tools/call"), 1);
        assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
    });
}

#[test]
fn concurrent_calls_share_one_child_and_each_gets_its_own_messages() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let calls = [
                pipes.serve_until("tools/call", modern).await,
                pipes.serve_until("tools/call", modern).await,
            ];
            for call in calls.iter().rev() {
                let n = &call["params"]["arguments"]["n"];
                pipes.print(progress(call, n.as_u64().unwrap()));
                pipes.print(text(call, &n.to_string()));
            }
            pipes.serve(modern).await
        });
        let (toolkit, reports) = (program.toolkit(), Log::default());
        let call = |n: u64| {
            let reports = reports.clone();
            toolkit
                .call("s/work", json!({ "n": n }))
                .on_progress(move |report| reports.push(format!("{n}:{}", report.progress)))
                .into_future()
        };
        let (one, two) = join(call(1), call(2)).await;
        assert_eq!([one.unwrap().text(), two.unwrap().text()], ["1", "2"]);
        assert_eq!(["1:1", "2:2"].map(|report| reports.count(report)), [1, 1]);
        assert_eq!((program.log.count("launch"), program.log.count("tools/list")), (1, 1));
    });
}

#[test]
fn progress_restarts_the_timer_until_the_total_is_spent() {
    for (reports, seconds, setting) in
        [(0, 30, "(timeout)"), (3, 90, "(timeout)"), (1000, 3600, "total_timeout")]
    {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                let call = pipes.serve_until("tools/call", modern).await;
                for step in 0..reports {
                    pipes.world.pass(20).await;
                    pipes.print(progress(&call, step));
                }
                pipes.serve(modern).await
            });
            let failure = failure(program.toolkit().call("s/work", ()).await);
            assert_eq!((failure.kind(), world.seconds()), (FailureKind::Timeout, seconds));
            assert!(failure.may_have_run() && failure.message().contains(setting), "{failure}");
        });
    }
}

#[test]
fn dropping_a_call_cancels_it_even_if_shutdown_follows_at_once() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let call = pipes.serve_until("tools/call", modern).await;
            let cancel = pipes.serve_until("notifications/cancelled", modern).await;
            assert_eq!(cancel["params"]["requestId"], call["id"]);
            0
        });
        let toolkit = program.toolkit();
        within(&world.runtime, Duration::from_secs(1), toolkit.call("s/work", ()).into_future())
            .await;
        toolkit.shutdown().await;
        assert_eq!(program.log.count("notifications/cancelled"), 1);
    });
}

#[test]
fn a_timeout_quotes_a_reply_that_could_not_be_matched() {
    for line in [
        r#"Working...{"jsonrpc":"2.0","id":3,"result":{}}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":1}}"#,
    ] {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                pipes.serve_until("tools/call", modern).await;
                pipes.print(line);
                pipes.serve(modern).await
            });
            assert!(failure(program.toolkit().call("s/work", ()).await).to_string().contains(line));
        });
    }
}

#[test]
fn an_unusable_reply_fails_its_call_at_once() {
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":3,"result":{{"a":{}{}}}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    let unknown = r#"{"jsonrpc":"2.0","id":3,"result":{"resultType":"task"}}"#.to_owned();
    let empty = r#"{"jsonrpc":"2.0","id":3}"#.to_owned();
    let nan = r#"{"jsonrpc": "2.0", "id": 3, "result": {"a": NaN}}"#.to_owned();
    for (line, reason) in [
        (nan, "no result"),
        ("x".repeat(2000), "message_bytes"),
        (deep, "limit of 128"),
        (unknown, "`task`"),
        (empty, "no result"),
    ] {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| {
                let line = line.clone();
                async move {
                    pipes.serve_until("tools/call", modern).await;
                    pipes.print(line);
                    pipes.serve(modern).await
                }
            });
            let failure = failure(
                program
                    .toolkit_with(|setup| setup.limits.message_bytes = 1000)
                    .call("s/work", ())
                    .await,
            );
            assert_eq!((failure.kind(), world.seconds()), (FailureKind::MalformedBody, 0));
            assert!(failure.message().contains(reason), "{failure}");
        });
    }
}

#[test]
fn a_launcher_that_knows_no_sandbox_starts_nothing() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let sandboxed = stdio("s").sandbox(crate::Sandbox::default());
        let toolkit = program.toolkit_with(|setup| setup.servers = vec![sandboxed]);
        let refusal = failure(toolkit.call("s/work", json!({})).await);
        assert!(refusal.message().contains("never run without its sandbox"), "{refusal}");
        assert_eq!(program.log.count("launch"), 0);
    });
}
