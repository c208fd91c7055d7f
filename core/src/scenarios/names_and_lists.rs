//! Which servers a list, a search or a wrong name may start.

use super::fake_child::Program;
use super::fake_http::{Site, URL, events};
use super::*;
use crate::toolkit::Problem;
use crate::{Mode, Provider, Remote};

const DAY: u64 = 24 * 60 * 60;

/// `git` has `git_status`, and any other server has `NAME_work`. `crash` never starts.
fn servers(world: &World) -> Program {
    Program::new(world, async |pipes| {
        let tool = match &*pipes.program {
            "crash" => return 1,
            "git" => "git_status".to_owned(),
            other => format!("{other}_work"),
        };
        pipes
            .serve(|request| match method(request) {
                "tools/list" => Some(result(request, json!({ "tools": tools(&[&tool]) }))),
                _ => modern(request),
            })
            .await
    })
}

/// A toolkit as the command line makes it.
fn command(program: &Program, names: &[&str]) -> Toolkit {
    program.toolkit_with(|setup| {
        setup.servers = names.iter().map(|name| stdio(name)).collect();
        setup.limits.list_age = Duration::MAX;
    })
}

#[test]
fn an_old_list_answers_at_once_until_its_server_is_named() {
    World::run(async |world| {
        let program = servers(world);
        let command = || command(&program, &["git", "web"]);
        names(&command()).await;
        program.launched.take();
        world.pass(400 * DAY).await;

        assert_eq!(names(&command()).await, ["git/git_status", "web/web_work"]);
        assert_eq!(command().search("status").await.unwrap().len(), 1);
        assert_eq!(command().tool("git_status").await.unwrap().server(), "git");
        assert_eq!(program.launched.take(), [""; 0]);

        command().tools().server("git").await.unwrap();
        command().tool("git/git_status").await.unwrap();
        command().search("work").server("web").await.unwrap();
        assert_eq!(program.launched.take(), ["git", "web"]);
    });
}

#[test]
fn list_age_renews_any_list_first() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let toolkit =
            || program.toolkit_with(|setup| setup.limits.list_age = Duration::from_secs(10));
        for (pause, launches) in [(0, 1), (9, 1), (1, 2)] {
            world.pass(pause).await;
            toolkit().search("work").await.unwrap();
            assert_eq!(program.log.count("launch"), launches);
        }
    });
}

#[test]
fn a_search_waits_a_second_at_most_for_a_remote_servers_old_list() {
    World::run(async |world| {
        let site = Site::new(world, |seen| seen.as_in(modern));
        let command_at = |site: &Site| {
            site.toolkit_with(Remote::new(URL).unwrap(), |setup| {
                setup.limits.list_age = Duration::MAX
            })
        };
        let command = || command_at(&site);
        names(&command()).await;
        world.pass(DAY).await;
        names(&command()).await;
        assert_eq!(site.log.count("tools/list"), 1, "only a search renews it");
        command().search("work").await.unwrap();
        command().search("work").await.unwrap();
        assert_eq!(site.log.count("tools/list"), 2);

        world.pass(DAY).await;
        let stuck = Site::new(world, |_| events(futures::stream::pending()));
        for _ in 0..2 {
            let hits = command_at(&stuck).search("work").await.unwrap();
            assert!(matches!((&hits[..], hits.problems()), ([_], [Problem::Stale(_)])));
            assert_eq!(world.seconds(), 2 * DAY + 1, "only the first waits");
        }
    });
}

#[test]
fn a_server_that_crashes_is_left_alone_for_five_minutes_unless_it_is_named() {
    World::run(async |world| {
        let program = servers(world);
        let command = || command(&program, &["git", "crash"]);
        let was_tried = || program.launched.take().contains(&"crash".to_owned());
        command().search("status").await.unwrap();
        assert!(was_tried());

        let hits = command().search("status").await.unwrap();
        let [Problem::Unavailable(error)] = hits.problems() else { panic!("{hits:?}") };
        let note = error.to_string();
        assert!(note.contains("five minutes") && !note.contains('\n'), "{note}");
        command().prompts(None).await.unwrap();
        command().skills().list(None).await.unwrap();
        assert!(hits.len() == 1 && !was_tried());

        command().tools().server("crash").await.unwrap_err();
        assert!(was_tried());
        command().call("crash/anything", ()).await.unwrap_err();
        assert!(was_tried());
        command().tools().refresh(true).await.unwrap();
        assert!(was_tried());
        world.pass(300).await;
        command().search("status").await.unwrap();
        assert!(was_tried());
    });
}

#[test]
fn the_saved_list_of_a_server_that_crashes_still_answers() {
    World::run(async |world| {
        names(&Program::answering(world, modern).toolkit()).await;
        world.pass(DAY).await;
        let broken = Program::new(world, async |_| 1);
        broken.toolkit().search("work").await.unwrap();
        broken.launched.take();
        let hits = broken.toolkit().search("work").await.unwrap();
        assert!(matches!((&hits[..], hits.problems()), ([_], [Problem::Stale(_)])));
        assert_eq!(broken.launched.take(), [""; 0]);
    });
}

#[test]
fn a_wrong_name_renews_only_the_servers_that_it_points_to() {
    World::run(async |world| {
        let program = servers(world);
        let command = || command(&program, &["git", "web", "docs"]);
        names(&command()).await;
        program.launched.take();
        for (name, renewed, is_close) in [
            ("git/git_statsu", &["git"][..], true),
            ("git/nonsense", &["git"], false),
            ("gti/git_status", &["git"], true),
            ("git_statsu", &["git"], true),
            ("git.git_status", &["git"], true),
            ("mcp__git__git_status", &["git"], true),
            ("nowhere/nonsense", &[], false),
            ("nonsense", &["git", "web", "docs"], false),
        ] {
            let error = command().call(name, ()).await.unwrap_err();
            assert_eq!(error.kind(), "unknown-name", "{name}");
            assert_eq!(error.to_string().contains("mean git/git_status?"), is_close, "{error}");
            assert_eq!(program.launched.take(), renewed, "{name}");
        }
        assert_eq!(program.log.count("tools/call"), 0);
    });
}

#[test]
fn listing_starts_a_few_servers_at_a_time_and_passes_a_slow_one() {
    // The seconds that each of six servers takes to start, and that all take two at a time.
    for (each, all) in [(1, 3), (4, 3 + 3 + 4)] {
        World::run(async |world| {
            let program = Program::new(world, move |pipes| async move {
                pipes.world.pass(each).await;
                pipes.serve(modern).await
            });
            let toolkit = program.toolkit_with(|setup| {
                setup.servers = ["a", "b", "c", "d", "e", "f"].map(stdio).into();
                setup.limits.starts = 2;
            });
            assert_eq!((names(&toolkit).await.len(), world.seconds()), (6, all));
        });
    }
}

#[test]
fn a_request_for_one_server_reads_only_its_saved_list() {
    World::run(async |world| {
        let program = servers(world);
        let command = || command(&program, &["git", "web", "docs"]);
        names(&command()).await;
        world.reads.take();
        command().tools().server("web").await.unwrap();
        assert_eq!(world.reads.take(), ["catalogue"]);
        command().declarations(Provider::OpenAi, Mode::Direct).server("web").await.unwrap();
        assert_eq!(world.reads.take(), ["catalogue"]);
        command().call("web/web_work", ()).await.unwrap();
        assert_eq!(world.reads.take(), ["catalogue", "unreviewed", "pin"]);
    });
}

#[test]
fn an_old_list_of_skills_is_renewed_when_its_server_runs() {
    World::run(async |world| {
        let program = super::skills::honest(world);
        let command = || command(&program, &["s"]);
        command().skills().list(None).await.unwrap();
        world.pass(DAY).await;
        assert_eq!(command().skills().list(None).await.unwrap().len(), 1);
        assert_eq!(program.log.count("skills/list"), 1);
        command().servers().await;
        assert_eq!(program.log.count("skills/list"), 2);
    });
}
