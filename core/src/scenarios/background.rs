//! Calls that one toolkit starts, and another collects or cancels.

use std::sync::atomic::{AtomicBool, Ordering};

use super::fake_child::Program;
use super::fake_http::{Reply, Seen, Site, data, events, reply, with_header};
use super::pending::{pending, said};
use super::questions::form;
use super::tasks::{
    asking, asking_for_a_name, blue, completed, legacy_with_tasks, polled, with_tasks, working,
};
use super::*;
use crate::FailureKind;
use crate::ports::within;

/// A child with no tasks, whose calls take `seconds`.
fn slow(world: &World, seconds: u64) -> Program {
    Program::new(world, move |pipes| async move {
        while let Some(message) = pipes.read().await {
            if method(&message) == "tools/call" {
                pipes.world.pass(seconds).await;
            }
            modern(&message).into_iter().for_each(|reply| pipes.print(reply));
        }
        0
    })
}

#[test]
fn a_remote_task_outlives_its_starter_and_a_waiter_and_its_result_is_kept_for_a_time() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| {
            polled(
                seen,
                if seen.log.count("tasks/get") < 5 { working(1000) } else { completed("done") },
            )
        });
        let starter = site.toolkit();
        let id = starter.start("s/work", ()).await.unwrap();
        starter.shutdown().await;
        let other = site.toolkit();
        assert_eq!(other.background_calls().await.unwrap()[0].tool, "s/work");
        let impatient = other.wait(&id).into_future();
        assert!(within(&world.runtime, Duration::from_secs(2), impatient).await.is_none());

        for _ in 0..2 {
            assert_eq!(site.toolkit().wait(&id).await.unwrap().text(), "done");
        }
        assert!(!other.cancel(&id).await.unwrap());
        assert!(other.background_calls().await.unwrap().is_empty());
        let counts = ["tools/call", "tasks/get", "tasks/cancel"].map(|it| site.log.count(it));
        assert_eq!(counts, [1, 5, 0]);

        world.pass(24 * 3600).await;
        assert_eq!(other.wait(&id).await.unwrap_err().kind(), "unknown-id");
        assert!(
            world
                .records
                .lock()
                .unwrap()
                .keys()
                .all(|key| ["catalogue", "pin"].contains(&key.kind()))
        );
    });
}

#[test]
fn a_task_that_is_waited_for_does_not_expire() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| {
            polled(
                seen,
                if seen.log.count("tasks/get") < 30 { working(1000) } else { completed("done") },
            )
        });
        let remote = crate::Remote::new(fake_http::URL).unwrap();
        let toolkit =
            site.toolkit_with(remote, |setup| setup.limits.task_timeout = Duration::from_secs(5));
        let id = toolkit.start("s/work", ()).await.unwrap();
        assert_eq!(toolkit.wait(id).await.unwrap().text(), "done");
    });
}

#[test]
fn a_cancellation_reaches_the_server_and_every_waiter() {
    World::run(async |world| {
        // It goes on working, as a server may.
        let site = with_tasks(world, |seen| polled(seen, working(1000)));
        let id = site.toolkit().start("s/work", ()).await.unwrap();
        let cancelling = async {
            world.pass(3).await;
            site.toolkit().cancel(&id).await
        };
        let (waited, cancelled) =
            futures::future::join(site.toolkit().wait(&id).into_future(), cancelling).await;
        assert_eq!((failure(waited).kind(), cancelled.unwrap()), (FailureKind::Cancelled, true));
        assert_eq!(site.log.count("tasks/cancel"), 1);
    });
}

#[test]
fn a_question_waits_under_the_calls_own_id_wherever_the_call_is() {
    World::run(async |world| {
        let (site, program) = (asking_for_a_name(world), legacy_with_tasks(world, "optional"));
        let cases = [
            (site.toolkit(), site.toolkit(), "hello"),
            (program.toolkit(), program.toolkit(), "blue"),
        ];
        for (starter, other, text) in cases {
            let id = starter.start("s/work", ()).await.unwrap();
            assert_eq!(pending(other.wait(&id).await).id(), id);
            assert!(other.background_calls().await.unwrap()[0].question.is_some());
            assert_eq!(said(other.resume(&id, blue()).await), text);
            assert_eq!(other.resume(&id, blue()).await.unwrap_err().kind(), "unknown-id");
            assert_eq!(other.wait(&id).await.unwrap().text(), text);
        }
        assert_eq!((site.log.count("tools/call"), program.log.count("launch")), (1, 1));
    });
}

#[test]
fn a_call_that_is_no_task_is_held_with_or_without_a_store() {
    for has_store in [true, false] {
        World::run(async |world| {
            let toolkit = slow(world, 20).toolkit_with(|setup| {
                setup.store = setup.store.take().filter(|_| has_store);
            });
            let id = toolkit.start("s/work", ()).await.unwrap();
            assert_eq!(world.seconds(), 0);
            assert_eq!(toolkit.wait(id).await.unwrap().text(), "done");
        });
    }
}

#[test]
fn a_held_call_is_lost_when_its_holder_stops_or_falls_silent() {
    World::run(async |world| {
        let program = slow(world, 20);
        let holder = program.toolkit();
        let id = holder.start("s/work", ()).await.unwrap();
        let while_held = world.records.lock().unwrap().clone();
        holder.shutdown().await;
        assert!(failure(program.toolkit().wait(&id).await).message().contains("was stopped"));

        *world.records.lock().unwrap() = while_held;
        let lost = failure(program.toolkit().wait(&id).await);
        assert_eq!(
            (lost.kind(), lost.message().ends_with("has gone")),
            (FailureKind::TaskLost, true)
        );

        // It stays lost, and no one has to wait to hear that.
        let known_at = world.seconds();
        assert_eq!(failure(program.toolkit().cancel(&id).await).kind(), FailureKind::TaskLost);
        assert_eq!(failure(program.toolkit().wait(&id).await).kind(), FailureKind::TaskLost);
        assert_eq!(world.seconds(), known_at);
    });
}

#[test]
fn past_the_limit_nothing_is_sent_until_a_result_is_collected() {
    World::run(async |world| {
        let program = slow(world, 1);
        let toolkit = program.toolkit_with(|setup| setup.limits.tasks = 1);
        let first = toolkit.start("s/work", ()).await.unwrap();
        world.pass(5).await;
        assert_eq!(toolkit.start("s/work", ()).await.unwrap_err().kind(), "limit");
        assert_eq!(program.log.count("tools/call"), 1);
        toolkit.wait(&first).await.unwrap();
        toolkit.start("s/work", ()).await.unwrap();
        assert_eq!(toolkit.wait(&first).await.unwrap_err().kind(), "unknown-id");
    });
}

#[test]
fn no_one_is_asked_the_question_of_a_holder_that_has_gone() {
    World::run(async |world| {
        let program = legacy_with_tasks(world, "required");
        let holder = program.toolkit();
        let id = holder.start("s/work", ()).await.unwrap();
        pending(holder.wait(&id).await);
        let while_asking = world.records.lock().unwrap().clone();
        holder.shutdown().await;
        *world.records.lock().unwrap() = while_asking;
        world.pass(60).await;

        let other = program.toolkit();
        let listed = other.background_calls().await.unwrap();
        assert!(listed[0].trouble.as_ref().unwrap().ends_with("has gone"));
        assert_eq!(failure(other.wait(&id).await).kind(), FailureKind::TaskLost);
    });
}

#[test]
fn a_call_whose_server_is_away_for_long_can_be_collected_when_it_is_back() {
    World::run(async |world| {
        let is_back = Arc::new(AtomicBool::new(false));
        let answers = Arc::clone(&is_back);
        let site = with_tasks(world, move |seen| {
            if answers.load(Ordering::Acquire) {
                polled(seen, completed("done"))
            } else {
                reply(502, "")
            }
        });
        let gave_up = failure(site.toolkit().call("s/work", ()).await);
        let id = gave_up.background_id().unwrap();
        assert!(gave_up.to_string().contains(&format!("pegboard wait {id}")));
        assert_eq!(failure(site.toolkit().wait(id).await).background_id(), Some(id));

        is_back.store(true, Ordering::Release);
        assert_eq!(site.toolkit().wait(id).await.unwrap().text(), "done");
        assert_eq!(["tools/call", "tasks/cancel"].map(|it| site.log.count(it)), [1, 0]);
    });
}

/// How a 2025-11-25 server answers, whose task has the `status`.
fn older(seen: &Seen, status: &str) -> Reply {
    match &*seen.what {
        "initialize" => {
            let tasks = json!({ "requests": { "tools": { "call": {} } } });
            let capabilities = json!({ "tools": {}, "tasks": tasks });
            polled(seen, json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }))
        }
        "tools/list" => {
            let tool = json!({ "name": "work", "execution": { "taskSupport": "required" } });
            polled(seen, json!({ "tools": [tool] }))
        }
        "tools/call" => polled(seen, json!({ "task": working(1000) })),
        "tasks/get" => polled(seen, json!({ "taskId": "t1", "status": status })),
        "tasks/result" => polled(seen, completed("done")["result"].clone()),
        _ => seen.as_in(legacy),
    }
}

/// Such a server that keeps an HTTP session, behind a proxy that fails until it `is_back`.
fn in_a_session(world: &World, is_back: Arc<AtomicBool>) -> Site {
    Site::new(world, move |seen| match &*seen.what {
        "tasks/get" if !is_back.load(Ordering::Acquire) => reply(502, ""),
        _ => with_header(older(seen, "completed"), "mcp-session-id", "one"),
    })
}

#[test]
fn an_older_server_with_no_session_gets_its_answer_from_another_process() {
    for question_id in [json!(7), json!("7")] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| {
                if seen.message["id"] == question_id && seen.message["result"].is_object() {
                    seen.log.push("answered");
                }
                if seen.log.count("answered") > 0 {
                    return older(seen, "completed");
                }
                if seen.what != "tasks/result" {
                    return older(seen, "input_required");
                }
                let mut question = form();
                question["jsonrpc"] = json!("2.0");
                question["id"] = question_id.clone();
                events(futures::stream::iter([data(&question)]))
            });
            let id = site.toolkit().start("s/work", ()).await.unwrap();
            pending(site.toolkit().wait(&id).await);
            let resuming = site.toolkit().resume(&id, blue()).into_future();
            let resumed = within(&world.runtime, Duration::from_secs(60), resuming).await;
            assert_eq!(said(resumed.expect("the answer never arrived")), "done");
            assert_eq!(["tools/call", "answered"].map(|it| site.log.count(it)), [1, 1]);
        });
    }
}

#[test]
fn a_holder_waits_out_an_outage_that_a_waiter_gives_up_on() {
    World::run(async |world| {
        let is_back = Arc::new(AtomicBool::new(false));
        let site = in_a_session(world, Arc::clone(&is_back));
        let toolkit = site.toolkit();
        let id = toolkit.start("s/work", ()).await.unwrap();
        let gave_up = failure(toolkit.wait(&id).await);
        assert_eq!(
            (gave_up.kind(), gave_up.background_id()),
            (FailureKind::HttpStatus, Some(&*id))
        );
        assert_eq!(gave_up.server(), "s");
        world.pass(600).await;
        let listed = toolkit.background_calls().await.unwrap();
        assert!(listed[0].trouble.as_ref().unwrap().contains("502"));

        is_back.store(true, Ordering::Release);
        assert_eq!(toolkit.wait(&id).await.unwrap().text(), "done");
        let counts = ["initialize", "tools/call", "tasks/cancel"].map(|it| site.log.count(it));
        assert_eq!(counts, [1, 1, 0]);
    });
}

#[test]
fn a_holder_gives_up_on_a_server_that_stays_away() {
    World::run(async |world| {
        let site = in_a_session(world, Arc::default());
        let remote = crate::Remote::new(fake_http::URL).unwrap();
        let toolkit =
            site.toolkit_with(remote, |setup| setup.limits.task_timeout = Duration::from_secs(100));
        let id = toolkit.start("s/work", ()).await.unwrap();
        world.pass(200).await;
        assert!(!toolkit.holds_calls());
        assert_eq!(failure(toolkit.wait(&id).await).background_id(), None);
    });
}

#[test]
fn a_remote_tasks_answer_is_sent_once_and_not_kept_and_its_status_is_listed() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| match seen.log.count("tasks/get") {
            1 => polled(seen, asking()),
            2..=9 => polled(seen, working(1000)),
            _ => polled(seen, completed("done")),
        });
        let toolkit = site.toolkit();
        let id = toolkit.start("s/work", ()).await.unwrap();
        pending(toolkit.wait(&id).await);
        let impatient = toolkit.resume(&id, blue()).into_future();
        assert!(within(&world.runtime, Duration::from_secs(3), impatient).await.is_none());

        let records = world.records.lock().unwrap().clone();
        assert!(records.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("blue")));
        let listed = toolkit.background_calls().await.unwrap();
        assert_eq!(listed[0].status.as_deref(), Some("working"));
        assert_eq!(toolkit.wait(&id).await.unwrap().text(), "done");
        assert_eq!(site.log.count("tasks/update"), 1);
    });
}

#[test]
fn results_are_bounded_in_size_and_only_collected_ones_make_room() {
    World::run(async |world| {
        // There is room for one result, and not for two.
        let toolkit = slow(world, 1).toolkit_with(|setup| setup.limits.task_bytes = 80);
        let first = toolkit.start("s/work", ()).await.unwrap();
        world.pass(5).await;
        let second = toolkit.start("s/work", ()).await.unwrap();
        let lost = failure(toolkit.wait(&second).await);
        assert!(lost.message().contains("the tool ran"), "{lost}");
        assert!(lost.message().contains("limits.task_bytes"), "{lost}");

        assert_eq!(toolkit.wait(&first).await.unwrap().text(), "done");
        let third = toolkit.start("s/work", ()).await.unwrap();
        assert_eq!(toolkit.wait(&third).await.unwrap().text(), "done");
        assert_eq!(toolkit.wait(&first).await.unwrap_err().kind(), "unknown-id");
    });
}

#[test]
fn a_remote_result_that_does_not_fit_is_fetched_each_time() {
    World::run(async |world| {
        let site = with_tasks(world, |seen| polled(seen, completed("done")));
        let remote = crate::Remote::new(fake_http::URL).unwrap();
        let toolkit = site.toolkit_with(remote, |setup| setup.limits.task_bytes = 10);
        let id = toolkit.start("s/work", ()).await.unwrap();
        for polls in 1..=2 {
            assert_eq!(toolkit.wait(&id).await.unwrap().text(), "done");
            assert_eq!(site.log.count("tasks/get"), polls);
        }
    });
}

/// The world's store, which is away from the 2nd second until the 15th.
struct AwayForAWhile(World);

impl AwayForAWhile {
    fn reach(&self) -> io::Result<&World> {
        if (2..15).contains(&self.0.seconds()) {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Ok(&self.0)
    }
}

impl RecordStore for AwayForAWhile {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.reach()?.get(key)
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.reach()?.put(key, bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.reach()?.take(key)
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        self.reach()?.list(kind)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        self.reach()?.lock(key)
    }
}

#[test]
fn a_waiter_outlasts_a_store_that_is_away_for_a_while() {
    World::run(async |world| {
        let store = Arc::new(AwayForAWhile(world.clone()));
        let toolkit = slow(world, 20).toolkit_with(|setup| setup.store = Some(store));
        let id = toolkit.start("s/work", ()).await.unwrap();
        assert_eq!(toolkit.wait(id).await.unwrap().text(), "done");
    });
}
