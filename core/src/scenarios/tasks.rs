//! Calls that their servers make tasks, for a caller who doesn't care.

use std::sync::atomic::{AtomicBool, Ordering};

use super::fake_child::Program;
use super::fake_http::{Reply, Seen, Site, reply};
use super::pending::{pending, said};
use super::questions::form;
use super::*;
use crate::ports::{HttpError, within};
use crate::{Answer, Arguments, FailureKind};

const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const RELATED: &str = "io.modelcontextprotocol/related-task";

pub(super) fn working(interval: u64) -> Value {
    json!({ "taskId": "t1", "status": "working", "ttlMs": null, "pollIntervalMs": interval })
}

pub(super) fn completed(text: &str) -> Value {
    let result = json!({ "content": [{ "type": "text", "text": text }] });
    json!({ "taskId": "t1", "status": "completed", "result": result })
}

pub(super) fn asking() -> Value {
    json!({ "taskId": "t1", "status": "input_required", "inputRequests": { "q": form() } })
}

pub(super) fn polled(seen: &Seen, task: Value) -> Reply {
    reply(200, result(&seen.message, task))
}

/// A modern server that makes each call a task, and answers each poll with `poll`.
pub(super) fn with_tasks(
    world: &World,
    poll: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
) -> Site {
    Site::new(world, move |seen| {
        let params = &seen.message["params"];
        let declared = &params["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        if seen.what.starts_with("tasks/") {
            assert_eq!(seen.header("mcp-name"), Some("t1"));
            assert_eq!(declared["extensions"][EXTENSION], json!({}));
        }
        match &*seen.what {
            "server/discover" => {
                let capabilities = json!({ "tools": {}, "extensions": { EXTENSION: {} } });
                polled(
                    seen,
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities }),
                )
            }
            "tools/call" => {
                assert_eq!(declared["extensions"][EXTENSION], json!({}));
                let mut task = working(1000);
                task["resultType"] = json!("task");
                polled(seen, task)
            }
            "tasks/get" => poll(seen),
            "tasks/update" => {
                let name = &params["inputResponses"]["q"]["content"]["name"];
                seen.log.push(format!("answered {}", name.as_str().unwrap()));
                polled(seen, json!({}))
            }
            "tasks/cancel" => polled(seen, json!({})),
            _ => seen.as_in(modern),
        }
    })
}

/// It lists its question once more after the answer, as a server may.
pub(super) fn asking_for_a_name(world: &World) -> Site {
    let has_repeated = AtomicBool::new(false);
    with_tasks(world, move |seen| {
        if seen.log.count("answered blue") > 0 && has_repeated.swap(true, Ordering::AcqRel) {
            return polled(seen, completed("hello"));
        }
        polled(seen, asking())
    })
}

pub(super) fn blue() -> Answer {
    Answer::accept(Arguments::new().text("name", "blue"))
}

#[test]
fn a_task_that_answers_its_polls_outlasts_every_timeout_and_shows_its_status() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| {
            let polls = seen.log.count("tasks/get");
            let mut task = if polls > 120 { completed("done") } else { working(60_000) };
            task["statusMessage"] = json!(if polls < 60 { "early" } else { "late" });
            polled(seen, task)
        });
        let heard = Log::default();
        let hearing = heard.clone();
        let call = site.toolkit().call("s/work", ());
        let result = call.on_progress(move |it| hearing.push(it.message.clone().unwrap())).await;
        assert_eq!(result.unwrap().text(), "done");
        assert_eq!((world.seconds(), heard.all()), (7201, vec!["early".into(), "late".into()]));
        world.pass(5).await;
        assert_eq!((site.log.count("tools/call"), site.log.count("tasks/cancel")), (1, 0));
    });
}

#[test]
fn the_interval_is_the_servers_within_bounds() {
    for (asked, seconds) in [(0, 1), (3000, 30), (u64::MAX, 600)] {
        World::run(async |world| {
            let site = with_tasks(world, move |seen| {
                let is_done = seen.log.count("tasks/get") > 10;
                polled(seen, if is_done { completed("") } else { working(asked) })
            });
            site.toolkit().call("s/work", ()).await.unwrap();
            assert_eq!(world.seconds(), 1 + seconds);
        });
    }
}

#[test]
fn a_lost_connection_loses_no_task() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| match seen.log.count("tasks/get") {
            1..=3 => Err(HttpError::lost(&io::Error::other("reset"))),
            4 => reply(503, ""),
            _ => polled(seen, completed("done")),
        });
        assert_eq!(site.toolkit().call("s/work", ()).await.unwrap().text(), "done");
        assert_eq!(site.log.count("tools/call"), 1);
    });
}

#[test]
fn each_bad_ending_has_its_kind_and_only_a_task_that_no_one_can_collect_is_cancelled() {
    type Poll = fn(&Seen) -> Reply;
    let cases: [(Poll, FailureKind, usize); 6] = [
        (
            |seen| polled(seen, json!({ "taskId": "t1", "status": "cancelled" })),
            FailureKind::Cancelled,
            0,
        ),
        (|seen| reply(200, error(&seen.message, -32602, Value::Null)), FailureKind::TaskLost, 0),
        (
            |seen| {
                // This error would otherwise have the call sent again, after a visit.
                let error =
                    json!({ "code": -32042, "message": "go", "data": { "elicitations": [{}] } });
                polled(seen, json!({ "taskId": "t1", "status": "failed", "error": error }))
            },
            FailureKind::RpcError,
            0,
        ),
        (
            |seen| polled(seen, json!({ "taskId": "t1", "status": "completed" })),
            FailureKind::MalformedBody,
            0,
        ),
        (
            |seen| polled(seen, json!({ "taskId": "t1", "status": "asleep" })),
            FailureKind::MalformedBody,
            1,
        ),
        (|_| reply(502, ""), FailureKind::HttpStatus, 0),
    ];
    for (poll, kind, cancellations) in cases {
        World::run(async |world| {
            let site = with_tasks(world, poll);
            let failure = failure(site.toolkit().call("s/work", ()).await);
            assert_eq!((failure.kind(), failure.may_have_run()), (kind, true));
            world.pass(1).await;
            let counts = (site.log.count("tools/call"), site.log.count("tasks/cancel"));
            assert_eq!(counts, (1, cancellations), "{kind:?}");
        });
    }
}

#[test]
fn dropping_the_call_cancels_its_task_even_just_before_a_shutdown() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| polled(seen, working(1000)));
        let toolkit = site.toolkit();
        let call = toolkit.call("s/work", ()).into_future();
        assert!(within(&world.runtime, Duration::from_millis(2500), call).await.is_none());
        toolkit.shutdown().await;
        assert_eq!(site.log.all().last().unwrap(), "tasks/cancel");
        assert_eq!(site.log.count("server/discover"), 1);
    });
}

#[test]
fn a_tasks_question_is_answered_once_from_another_process() {
    World::run(async |world| {
        let site = asking_for_a_name(world);
        let waiting = pending(site.toolkit().call("s/work", ()).await);
        assert!(waiting.outlives_the_process());
        assert_eq!(said(site.toolkit().resume(waiting.id(), blue()).await), "hello");
        let counts = ["tools/call", "tasks/update", "tasks/cancel"].map(|it| site.log.count(it));
        assert_eq!(counts, [1, 1, 0]);
    });
}

/// A 2025-11-25 child whose task asks a question, once `tasks/result` is open, and ends with a tool's error.
pub(super) fn legacy_with_tasks(world: &World, support: &'static str) -> Program {
    Program::new(world, move |pipes| async move {
        let related = json!({ RELATED: { "taskId": "t1" } });
        let mut name = None;
        while let Some(message) = pipes.read().await {
            let status = if name.is_some() { "failed" } else { "input_required" };
            let answer = match (method(&message), &name) {
                ("initialize", _) => {
                    let tasks = json!({ "requests": { "tools": { "call": {} } } });
                    json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {}, "tasks": tasks } })
                }
                ("tools/list", _) => {
                    json!({ "tools": [{ "name": "work", "execution": { "taskSupport": support } }] })
                }
                ("tools/call", _) if message["params"]["task"].is_object() => {
                    json!({ "task": { "taskId": "t1", "status": "working", "pollInterval": 500 } })
                }
                ("tasks/get", _) => json!({ "taskId": "t1", "status": status }),
                ("tasks/result", None) => {
                    let mut params = form()["params"].clone();
                    params["_meta"] = related.clone();
                    pipes.print(json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": params }));
                    continue;
                }
                ("tasks/result", Some(name)) => {
                    json!({ "content": [{ "type": "text", "text": name }], "isError": true, "_meta": related })
                }
                ("response", _) => {
                    assert_eq!(message["result"]["_meta"], related);
                    name = Some(message["result"]["content"]["name"].clone());
                    continue;
                }
                _ => {
                    legacy(&message).into_iter().for_each(|reply| pipes.print(reply));
                    continue;
                }
            };
            pipes.print(result(&message, answer));
        }
        0
    })
}

#[test]
fn an_older_servers_task_asks_and_ends_as_an_ordinary_call_would() {
    World::run(async |world| {
        let program = legacy_with_tasks(world, "required");
        let toolkit = program.toolkit();
        let waiting = pending(toolkit.call("s/work", ()).await);
        assert!(!waiting.outlives_the_process());
        let resumed = toolkit.resume(waiting.id(), blue()).await.unwrap();
        assert_eq!(
            serde_json::to_value(resumed).unwrap(),
            json!({ "content": [{ "type": "text", "text": "blue" }], "isError": true })
        );
        assert_eq!(program.log.count("tools/call"), 1);
    });
}

#[test]
fn an_older_tool_that_need_not_be_a_task_is_called_plainly() {
    for support in ["optional", "forbidden", "unheard of"] {
        World::run(async |world| {
            let toolkit = legacy_with_tasks(world, support).toolkit();
            assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
        });
    }
}
