//! Giving a running gateway a new config.

use super::*;
use crate::Policy;
use crate::scenarios::reconfigure::{changed, configuration, slow_servers};

#[test]
fn callers_hear_of_a_new_config_and_get_its_tools() {
    World::run(async |world| {
        let program = slow_servers(world);
        let gateway = gateway(world, &program, Some(Mode::Direct), |_| {}).await.unwrap();
        let host = host_of(&gateway);
        let mut heard = host
            .begin("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
            .await;
        heard.next().await.unwrap();
        assert_eq!(host.tools().await, ["s_work"]);

        gateway.reconfigure(configuration([stdio("s"), stdio("t")]));
        assert_eq!(heard.next().await.unwrap()["method"], "notifications/tools/list_changed");
        assert_eq!(host.tools().await, ["s_work", "t_work"]);
        assert_eq!(program.launched.take(), ["s", "t"]);

        gateway.reconfigure(configuration([stdio("t")]));
        assert_eq!(host.call("s_work", json!({})).await["code"], -32602);
    });
}

#[test]
fn an_approval_counts_only_under_the_entry_and_the_policy_that_allow_it() {
    let ask = || Policy::new().ask(["*"]);
    for (server, policy, runs) in [
        (stdio("s"), ask(), 1),
        (changed("s"), ask(), 0),
        (stdio("s"), Policy::new().deny(["s/work"]), 0),
    ] {
        World::run(async |world| {
            let program = slow_servers(world);
            let gateway =
                gateway(world, &program, Some(Mode::Direct), |setup| setup.policy = ask())
                    .await
                    .unwrap();
            let host = host_of(&gateway);
            let asked = host.call("s_work", json!({})).await;
            let mut next = configuration([server]);
            next.policy = policy;
            gateway.reconfigure(next);
            let answered = json!({
                "name": "s_work",
                "arguments": {},
                "inputResponses": { "approval": { "action": "accept" } },
                "requestState": asked["requestState"],
            });
            host.ask("tools/call", answered).await;
            assert_eq!(program.log.count("tools/call"), runs);
        });
    }
}
