//! Giving a running toolkit a new config.

use futures::future::join;

use super::fake_child::Program;
use super::*;
use crate::toolkit::Configuration;
use crate::{Answer, Policy};

pub(super) fn configuration(servers: impl Into<Vec<ServerSpec>>) -> Configuration {
    Configuration { servers: servers.into(), ..Configuration::default() }
}

/// The entry `name`, changed to start another program.
pub(super) fn changed(name: &str) -> ServerSpec {
    ServerSpec::stdio(name, Command::new(format!("new-{name}")))
}

/// Logs `NAME ended`. Its calls take ten seconds, and give its name.
pub(super) fn slow_servers(world: &World) -> Program {
    Program::new(world, async |pipes| {
        while let Some(request) = pipes.read().await {
            if method(&request) == "tools/call" {
                pipes.world.pass(10).await;
                pipes.print(text(&request, &pipes.program));
            } else if let Some(reply) = modern(&request) {
                pipes.print(reply);
            }
        }
        pipes.log.push(format!("{} ended", pipes.program));
        0
    })
}

#[test]
fn only_a_server_whose_entry_changed_is_restarted() {
    World::run(async |world| {
        let program = slow_servers(world);
        let toolkit = program
            .toolkit_with(|setup| setup.servers = ["kept", "edited", "gone"].map(stdio).into());
        names(&toolkit).await;
        program.launched.take();

        toolkit.reconfigure(configuration([stdio("added"), changed("edited"), stdio("kept")]));
        assert_eq!(names(&toolkit).await, ["added/work", "edited/work", "kept/work"]);
        assert_eq!(toolkit.call("kept/work", ()).await.unwrap().text(), "kept");
        assert_eq!(toolkit.call("gone/work", ()).await.unwrap_err().kind(), "unknown-name");
        assert_eq!(program.launched.take(), ["added", "new-edited"]);
        assert_eq!(
            ["kept ended", "edited ended", "gone ended"].map(|end| program.log.count(end)),
            [0, 1, 1]
        );
    });
}

#[test]
fn a_call_in_flight_finishes_on_the_old_server() {
    World::run(async |world| {
        let program = slow_servers(world);
        let toolkit = program.toolkit_with(|setup| setup.servers = vec![stdio("s")]);
        let meanwhile = async {
            world.pass(5).await;
            toolkit.reconfigure(configuration([changed("s")]));
            world.pass(4).await;
            assert_eq!(program.log.count("s ended"), 0);
            toolkit.call("s/work", ()).await.unwrap()
        };
        let (old, new) = join(toolkit.call("s/work", ()).into_future(), meanwhile).await;
        assert_eq!([old.unwrap().text(), new.text()], ["s", "new-s"]);
        assert_eq!(program.log.count("s ended"), 1);
    });
}

#[test]
fn a_new_policy_and_new_limits_apply_to_a_server_that_goes_on_running() {
    World::run(async |world| {
        let program = slow_servers(world);
        let toolkit = program.toolkit_with(|setup| setup.servers = vec![stdio("s")]);
        assert_eq!(toolkit.search("work").await.unwrap().len(), 1);

        let mut next = configuration([stdio("s")]);
        next.policy = Policy::new().deny(["s/work"]);
        toolkit.reconfigure(next.clone());
        assert!(toolkit.search("work").await.unwrap().is_empty());
        assert_eq!(toolkit.call("work", ()).await.unwrap_err().kind(), "denied");

        next.policy = Policy::new();
        next.limits.timeout = Duration::from_secs(2);
        toolkit.reconfigure(next);
        assert_eq!(toolkit.call("work", ()).await.unwrap_err().kind(), "timeout");
        assert_eq!(program.launched.take(), ["s"]);
    });
}

#[test]
fn an_approval_does_not_carry_over_to_a_changed_entry() {
    World::run(async |world| {
        let program = slow_servers(world);
        let toolkit = program.toolkit_with(|setup| {
            setup.servers = vec![stdio("s")];
            setup.policy = Policy::new().ask(["*"]);
        });
        let Err(Error::Pending(pending)) = toolkit.call("s/work", ()).await else { panic!() };
        toolkit.reconfigure(configuration([changed("s")]));
        let refusal = toolkit.resume(pending.id(), Answer::accept(())).await.unwrap_err();
        assert_eq!((refusal.kind(), program.log.count("tools/call")), ("unknown-id", 0));
    });
}

#[test]
fn a_removed_server_that_was_waiting_its_turn_is_not_started() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            pipes.world.pass(2).await;
            pipes.serve(modern).await
        });
        let toolkit = program.toolkit_with(|setup| {
            setup.servers = ["first", "removed"].map(stdio).into();
            setup.limits.starts = 1;
        });
        let meanwhile = async {
            world.pass(1).await;
            toolkit.reconfigure(configuration([stdio("first")]));
        };
        join(names(&toolkit), meanwhile).await;
        assert_eq!(program.launched.take(), ["first"]);
    });
}
