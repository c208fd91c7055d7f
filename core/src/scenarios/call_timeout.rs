//! Which setting bounds a quiet request.

use super::fake_child::Program;
use super::*;

/// A server that never answers a call or a read.
fn quiet(world: &World) -> Program {
    Program::answering(world, |request| match method(request) {
        "tools/call" | "resources/read" => None,
        _ => modern(request),
    })
}

#[test]
fn the_narrowest_setting_applies_and_is_named() {
    for (call_timeout, entry, own, seconds, named) in [
        (None, None, None, 30, "(timeout)"),
        (Some(600), None, None, 600, "(limits.call_timeout)"),
        (Some(600), Some(45), None, 45, "(timeout)"),
        (Some(10), Some(45), None, 45, "(timeout)"),
        (Some(600), Some(45), Some(900), 900, "(--timeout"),
        (None, None, Some(7200), 3600, "(limits.total_timeout), which is less than the 7200000 ms"),
    ] {
        World::run(async |world| {
            let toolkit = quiet(world).toolkit_with(|setup| {
                setup.limits.call_timeout = call_timeout.map(Duration::from_secs);
                setup.servers[0].timeout = entry.map(Duration::from_secs);
            });
            let mut call = toolkit.call("s/work", ());
            if let Some(own) = own {
                call = call.timeout(Duration::from_secs(own));
            }
            let failure = failure(call.await);
            assert_eq!(world.seconds(), seconds);
            assert!(failure.message().contains(named), "{failure}");
        });
    }
}

#[test]
fn call_timeout_is_for_tool_calls_only() {
    World::run(async |world| {
        let toolkit = quiet(world)
            .toolkit_with(|setup| setup.limits.call_timeout = Some(Duration::from_secs(600)));
        let failure = failure(toolkit.read("s", "a://b").await);
        assert_eq!(world.seconds(), 30);
        assert!(failure.message().contains("(timeout)"), "{failure}");
    });
}
