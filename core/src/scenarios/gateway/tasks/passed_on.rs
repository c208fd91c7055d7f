//! A server's task, through a gateway.

use std::ops::Range;

use bytes::Bytes;

use super::*;
use crate::ports::{Body, HttpClient, HttpError};
use crate::scenarios::fake_http::{URL, reply};
use crate::toolkit::Configuration;
use crate::{Policy, Remote};

/// A remote server with tasks, of either era.
#[derive(Clone)]
struct Upstream {
    world: World,
    endpoint: Endpoint,
    is_legacy: bool,
    /// Its tool's starts and ends, and the method of each request.
    log: Log,
    /// The seconds in which it answers 502.
    outage: Range<u64>,
}

impl Upstream {
    fn new(world: &World, is_legacy: bool) -> Self {
        let log = Log::default();
        let endpoint = server(world, &log).endpoint(world.runtime.clone());
        let endpoint = endpoint.authenticator(Caller::owner()).allow_host("server.test");
        Self {
            world: world.clone(),
            endpoint: endpoint.build().unwrap(),
            is_legacy,
            log,
            outage: 0..0,
        }
    }

    fn spec() -> ServerSpec {
        ServerSpec::http("s", Remote::new(URL).unwrap())
    }

    async fn replica(&self, mode: Mode, configure: impl FnOnce(&mut Setup)) -> Replica {
        let process = Process::new(&self.world);
        let mut setup = Setup::new(Arc::new(process.clone()), Arc::new(NameContains(Vec::new())));
        setup.store = Some(Arc::new(self.world.clone()));
        setup.http = Some(Arc::new(self.clone()));
        setup.servers.push(Self::spec());
        configure(&mut setup);
        let gateway = Gateway::new(setup, Some(mode)).await.unwrap();
        Replica { host: Host::knowing_tasks(host_of(&gateway).endpoint), gateway, process }
    }

    async fn host(&self) -> Host {
        self.replica(Mode::Direct, |_| {}).await.host
    }
}

struct Replica {
    gateway: Gateway,
    host: Host,
    process: Process,
}

impl HttpClient for Upstream {
    fn send(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'_, Result<::http::Response<Body>, HttpError>> {
        let message = serde_json::from_slice(request.body()).unwrap_or_default();
        self.log.push(method(&message));
        Box::pin(async move {
            if self.outage.contains(&self.world.seconds()) {
                return reply(502, "");
            }
            if self.is_legacy && method(&message) == "server/discover" {
                return reply(400, "");
            }
            let request = request.map(|body| stream::iter([Ok(body)]).boxed());
            Ok(self.endpoint.handle(request).await.map(|body| match body {
                ResponseBody::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
                ResponseBody::Stream(chunks) => chunks.map(Ok).boxed(),
            }))
        })
    }
}

#[test]
fn a_task_passes_between_any_two_eras_by_either_route_and_ends_at_another_replica() {
    for case in 0..8 {
        let [is_legacy_server, is_legacy_host, is_direct] = [1, 2, 4].map(|bit| case & bit != 0);
        World::run(async |world| {
            let upstream = Upstream::new(world, is_legacy_server);
            let mode = if is_direct { Mode::Direct } else { Mode::Search };
            let first = upstream.replica(mode, |_| {}).await.host.in_era(is_legacy_host).await;
            let second = upstream.replica(mode, |_| {}).await.host.in_era(is_legacy_host).await;
            let mut name = "s_work";
            let mut arguments = json!({ "seconds": 60, "ask": "later" });
            if !is_direct {
                name = "call_tool";
                arguments = json!({ "name": "s/work", "arguments": arguments });
            }
            let id = first.start(name, arguments).await;
            assert_refused(&second.with_token("**").in_era(is_legacy_host).await.get(&id).await);
            assert_eq!(said(&second.finish(world, &id).await), "done for Ada", "case {case}");
            assert_eq!((upstream.log.count("tools/call"), upstream.log.count("began")), (1, 1));
            assert!(upstream.log.count("tasks/get") > 0);

            let listed = first.ask("tools/list", json!({})).await;
            let listed =
                listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name);
            assert_eq!(listed.unwrap()["execution"]["taskSupport"] == "optional", is_legacy_host);
        });
    }
}

#[test]
fn the_gateway_waits_for_a_host_that_knows_no_tasks() {
    for (is_legacy_server, is_legacy_host) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        World::run(async |world| {
            let upstream = Upstream::new(world, is_legacy_server);
            let host = upstream.host().await.without_tasks().in_era(is_legacy_host).await;
            assert_eq!(
                said(&host.call("s_work", json!({ "seconds": 20 })).await),
                "done for nobody"
            );
            let insisted = host.call("s_insist", json!({ "seconds": 600 })).await;
            if is_legacy_server || is_legacy_host {
                assert_eq!(said(&insisted), "done for nobody");
            } else {
                assert_eq!(insisted["code"], -32021);
            }
            assert_eq!(stored(world), 0);
        });
    }
}

#[test]
fn a_legacy_host_gets_a_task_from_a_server_that_has_none() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host = host(world, &program, Mode::Direct, |_| {}).await.in_era(true).await;
        assert!(host.ask("tools/list", json!({})).await["tools"][0]["execution"].is_null());
        let id = host.start("s_work", json!({})).await;
        assert_eq!(said(&host.finish(world, &id).await), "done");
    });
}

#[test]
fn another_replica_goes_on_with_a_remote_task_when_the_first_has_gone() {
    for (is_killed, ask) in [(true, json!(null)), (true, json!("later")), (false, json!("later"))] {
        World::run(async |world| {
            let upstream = Upstream::new(world, false);
            let first = upstream.replica(Mode::Direct, |_| {}).await;
            let id = first.host.start("s_work", json!({ "seconds": 60, "ask": ask })).await;
            world.pass(5).await;
            if !is_killed {
                first.host.endpoint.drain().await;
                assert_eq!(world.seconds(), 5);
            }
            first.process.kill();
            let result = upstream.host().await.finish(world, &id).await;
            assert_eq!(
                said(&result),
                if ask.is_null() { "done for nobody" } else { "done for Ada" }
            );
            assert_eq!(
                (upstream.log.count("tools/call"), upstream.log.count("tasks/cancel")),
                (1, 0)
            );
            // Its record and its result are left, and not its arguments.
            assert_eq!(stored(world), 2);
        });
    }
}

#[test]
fn a_replica_that_closes_lets_go_of_a_task_that_a_caller_waits_for() {
    World::run(async |world| {
        let upstream = Upstream::new(world, false);
        let host = upstream.host().await.in_era(true).await;
        let id = host.start("s_work", json!({ "seconds": 600 })).await;
        let mut heard = host.begin("tasks/result", json!({ "taskId": id })).await;
        host.endpoint.close();
        let response = heard.next().await.unwrap();
        assert!(response["error"]["message"].as_str().unwrap().ends_with("ask again."));
        assert!(world.seconds() <= 2);
        assert_eq!(said(&upstream.host().await.finish(world, &id).await), "done for nobody");
    });
}

#[test]
fn a_hosts_task_outlasts_a_long_outage_of_its_server() {
    for (is_legacy, ask) in [(false, json!(null)), (false, json!("later")), (true, json!(null))] {
        World::run(async |world| {
            let upstream = Upstream { outage: 10..900, ..Upstream::new(world, is_legacy) };
            let host = upstream.host().await;
            let id = host.start("s_work", json!({ "seconds": 60, "ask": ask })).await;
            world.pass(20).await;
            assert!(said(&host.finish(world, &id).await).starts_with("done for"));
            assert_eq!(upstream.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_task_in_a_session_of_the_replica_that_has_gone_fails() {
    World::run(async |world| {
        let upstream = Upstream::new(world, true);
        let first = upstream.replica(Mode::Direct, |_| {}).await;
        let id = first.host.start("s_work", json!({ "seconds": 60 })).await;
        first.process.kill();
        let error = upstream.host().await.finish(world, &id).await;
        assert!(error["message"].as_str().unwrap().contains("may have run"), "{error}");
        assert_eq!(upstream.log.count("tools/call"), 1);
    });
}

#[test]
fn a_cancellation_at_any_replica_reaches_the_server() {
    for (is_legacy, is_killed, ask) in [
        (false, false, json!(null)),
        (false, true, json!(null)),
        (true, false, json!(null)),
        (true, false, json!("later")),
    ] {
        World::run(async |world| {
            let upstream = Upstream::new(world, is_legacy);
            let first = upstream.replica(Mode::Direct, |_| {}).await;
            let id = first.host.start("s_work", json!({ "seconds": 60, "ask": ask })).await;
            world.pass(5).await;
            if is_killed {
                first.process.kill();
            }
            let second = upstream.host().await;
            second.cancel(&id).await;
            world.pass(100).await;
            assert_eq!(second.get(&id).await["status"], "cancelled");
            assert!(upstream.log.count("tasks/cancel") > 0);
            assert_eq!((upstream.log.count("ended"), stored(world)), (0, 1));
        });
    }
}

#[test]
fn an_approval_is_asked_for_once_and_a_denial_hides_the_task() {
    for is_legacy in [false, true] {
        World::run(async |world| {
            let upstream = Upstream::new(world, false);
            let asking = |setup: &mut Setup| setup.policy = Policy::default().ask(["s/work"]);
            let replica = upstream.replica(Mode::Direct, asking).await;
            let host = replica.host.in_era(is_legacy).await;
            let id = if is_legacy {
                let id = host.start("s_work", json!({})).await;
                world.pass(5).await;
                assert_eq!(upstream.log.count("tools/call"), 0);
                id
            } else {
                let asked = host.call("s_work", json!({})).await;
                let yes = json!({ "approval": { "action": "accept", "content": {} } });
                let call = json!({ "name": "s_work", "requestState": asked["requestState"], "inputResponses": yes });
                host.ask("tools/call", call).await["taskId"].clone()
            };
            assert_eq!(said(&host.finish(world, &id).await), "done for nobody");
            assert_eq!(upstream.log.count("tools/call"), 1);

            let mut denying = Configuration::default();
            denying.servers.push(Upstream::spec());
            denying.policy = Policy::default().deny(["s/work"]);
            replica.gateway.reconfigure(denying);
            assert_refused(&host.get(&id).await);
        });
    }
}

#[test]
fn a_task_whose_entry_changes_during_a_question_says_that_it_may_have_run() {
    World::run(async |world| {
        let upstream = Upstream::new(world, false);
        let replica = upstream.replica(Mode::Direct, |_| {}).await;
        let id = replica.host.start("s_work", json!({ "ask": "later" })).await;
        world.pass(5).await;
        let mut moved = Configuration::default();
        moved.servers.push(ServerSpec::http("s", Remote::new(&format!("{URL}?v=2")).unwrap()));
        replica.gateway.reconfigure(moved);
        let result = replica.host.finish(world, &id).await;
        assert_eq!(result["_meta"]["pegboard/failure"]["mayHaveRun"], true, "{result}");
        assert!(said(&result).contains("entry has changed"));
    });
}

#[test]
fn a_long_result_is_cut_by_the_replica_that_gives_it() {
    World::run(async |world| {
        let upstream = Upstream::new(world, false);
        let cutting = |setup: &mut Setup| setup.max_chars = Some(1000.try_into().unwrap());
        let first = upstream.replica(Mode::Direct, cutting).await.host;
        let second = upstream.replica(Mode::Direct, cutting).await.host;
        let id = first.start("s_work", json!({ "give": "x".repeat(1000) + "the rest" })).await;
        let cut = second.finish(world, &id).await;
        assert!(!cut.to_string().contains("xthe rest"));
        let more = json!({ "id": cut["_meta"]["pegboard/result"]["id"], "offset": 1000 });
        assert!(said(&second.call("read_result", more).await).starts_with("the rest"));
    });
}

/// A child whose task asks for a name, and then ends with a result that hosts would refuse.
fn child(world: &World) -> Program {
    let log = Log::default();
    Program::answering(world, move |request| {
        let mut task = json!({ "taskId": "theirs", "status": "working", "pollIntervalMs": 100 });
        match method(request) {
            "server/discover" => {
                let mut discovered = modern(request)?;
                let extensions = json!({ "io.modelcontextprotocol/tasks": {} });
                discovered["result"]["capabilities"]["extensions"] = extensions;
                return Some(discovered);
            }
            "tools/call" => task["resultType"] = "task".into(),
            "tasks/update" => log.push("answered"),
            "tasks/get" if log.count("answered") == 0 => {
                task["status"] = "input_required".into();
                task["inputRequests"] = json!({ "who": crate::scenarios::questions::form() });
            }
            "tasks/get" => {
                task["status"] = "completed".into();
                task["result"] = json!({ "content": { "type": "text", "text": 7 } });
            }
            _ => return modern(request),
        }
        Some(result(request, task))
    })
}

#[test]
fn a_task_keeps_its_server_running_and_its_result_is_mended() {
    World::run(async |world| {
        let program = child(world);
        let idle = |setup: &mut Setup| setup.limits.idle_timeout = Duration::from_secs(30);
        let host = Host::knowing_tasks(host(world, &program, Mode::Direct, idle).await.endpoint);
        let id = host.start("s_work", json!({})).await;
        assert_ne!(id, "theirs");
        world.pass(1800).await;
        assert_eq!(said(&host.finish(world, &id).await), "7");
        assert_eq!(program.log.count("launch"), 1);

        world.pass(120).await;
        host.call("s_work", json!({})).await;
        assert_eq!(program.log.count("launch"), 2);
    });
}

#[test]
fn with_no_room_for_a_task_that_has_begun_the_gateway_waits_for_it() {
    World::run(async |world| {
        let upstream = Upstream::new(world, false);
        let host = upstream.replica(Mode::Direct, |setup| setup.limits.tasks = 4).await.host;
        host.start("s_work", json!({ "seconds": 600 })).await;
        assert_eq!(said(&host.call("s_work", json!({ "seconds": 5 })).await), "done for nobody");
        assert_eq!(upstream.log.count("tools/call"), 2);
    });
}
