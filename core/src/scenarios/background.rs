//! Calls that one toolkit starts, and another collects or cancels.

use super::fake_child::Program;
use super::pending::{pending, said};
use super::tasks::{
    asking_for_a_name, blue, completed, legacy_with_tasks, polled, with_tasks, working,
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
        assert!(world.records.lock().unwrap().keys().all(|key| key.kind() == "catalogue"));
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
