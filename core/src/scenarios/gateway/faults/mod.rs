//! The whole engine under faults, from seeded plans: callers cancel, time out and hang up, while
//! servers stall, crash, restart and change their lists, and the config changes.
//!
//! No call may run twice or be sent after it was given up, a reply may reach only its caller, and
//! nothing may be left over. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give more plans, or others.

mod callers;
mod ledger;
mod machine;
mod plan;
mod server;

use std::collections::BTreeMap;

use futures::future::join_all;
use proptest::prelude::*;

use self::callers::{Callers, Person};
use self::machine::Machine;
use self::plan::{Call, Entry, Front, Plan, Step, Work, plan};
use self::server::Binding;
use super::*;
use crate::testing::seeded;
use crate::toolkit::Configuration;
use crate::{Limits, Remote};

/// Longer than anything is kept for a caller who may come back.
const SETTLING_SECONDS: u64 = 700;
const IDLE_SECONDS: u64 = 3000;

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn the_rules_hold_under_faults(plan in plan()) {
        World::run(async |world| run(world, &plan).await);
    }
}

async fn run(world: &World, plan: &Plan) {
    let machine = Machine::new(world);
    let engines = Engines::new(&machine, plan.mode).await;
    engines.follow(plan).await;

    world.pass(SETTLING_SECONDS).await;
    machine.ledger.check();
    engines.call_every_server(plan.steps.len()).await;
    machine.ledger.check();

    world.pass(2 * IDLE_SECONDS).await;
    assert_eq!(engines.gateway.running(), [], "a server is left in use");
    engines.shut_down().await;
    world.pass(SETTLING_SECONDS).await;
    assert_eq!(machine.open_connections(), [], "a connection is left open");
    assert_eq!(machine.users(), 0, "a task, or a part of an engine, is left over");
}

/// A toolkit and a gateway, with the same config.
struct Engines<'a> {
    machine: &'a Machine,
    gateway: Gateway,
    callers: Callers,
    entries: Mutex<BTreeMap<Binding, Entry>>,
}

impl<'a> Engines<'a> {
    async fn new(machine: &'a Machine, mode: Mode) -> Self {
        let gateway = Gateway::new(setup(machine), Some(mode)).await.unwrap();
        let mut attended = setup(machine);
        attended.interaction = Some(Arc::new(Person(machine.world.clone())));
        let callers = Callers {
            world: machine.world.clone(),
            ledger: machine.ledger.clone(),
            toolkit: Toolkit::new(attended),
            host: host_of(&gateway),
            mode,
        };
        Self { machine, gateway, callers, entries: Mutex::default() }
    }

    async fn follow(&self, plan: &Plan) {
        let mut start = Duration::ZERO;
        let mut steps = Vec::new();
        for (number, (pause, step)) in plan.steps.iter().enumerate() {
            start += Duration::from_millis(*pause);
            steps.push(async move {
                self.machine.sleep(start).await;
                self.take(number, step).await;
            });
        }
        join_all(steps).await;
    }

    async fn take(&self, number: usize, step: &Step) {
        match *step {
            Step::Call(ref call) => drop(self.callers.make(number, call).await),
            Step::Stall(server, millis) => self.machine.server(server).stall(millis),
            Step::Crash(server) => self.machine.server(server).crash(),
            Step::ChangeList(server) => self.machine.server(server).change_list(),
            Step::Stop(server) => drop(self.gateway.stop_server(&server.name()).await),
            Step::Restart(server) => drop(self.gateway.restart_server(&server.name()).await),
            Step::Reconfigure(server, entry) => self.reconfigure(server, entry),
        }
    }

    fn reconfigure(&self, server: Binding, entry: Entry) {
        let mut entries = self.entries.lock().unwrap();
        entries.insert(server, entry);
        self.gateway.reconfigure(configuration(&entries));
        self.callers.toolkit.reconfigure(configuration(&entries));
    }

    /// Once the faults are over, every front reaches every server again.
    async fn call_every_server(&self, mut number: usize) {
        for server in Binding::ALL {
            if self.entries.lock().unwrap().get(&server) == Some(&Entry::Removed) {
                continue;
            }
            for front in [Front::Library, Front::ModernHost, Front::LegacyHost] {
                let work = Work {
                    millis: Some(1),
                    reports_progress: true,
                    asks: true,
                    ignores_cancellation: false,
                };
                let call = Call {
                    front,
                    token: "*",
                    server,
                    tool: "work",
                    padding: 0,
                    work,
                    leaves: None,
                };
                assert!(self.callers.make(number, &call).await, "{server:?} is lost to {front:?}");
                number += 1;
            }
        }
    }

    async fn shut_down(self) {
        self.callers.host.endpoint.close();
        self.gateway.shutdown().await;
        self.callers.toolkit.shutdown().await;
    }
}

fn setup(machine: &Machine) -> Setup {
    let mut setup = Setup::new(Arc::new(machine.clone()), Arc::new(NameContains(Vec::new())));
    setup.launcher = Some(Arc::new(machine.clone()));
    setup.http = Some(Arc::new(machine.clone()));
    setup.store = Some(Arc::new(machine.world.clone()));
    let Configuration { servers, limits, .. } = configuration(&BTreeMap::new());
    setup.servers = servers;
    setup.limits = limits;
    setup
}

fn configuration(entries: &BTreeMap<Binding, Entry>) -> Configuration {
    let mut servers = Vec::new();
    for server in Binding::ALL {
        let entry = entries.get(&server).copied().unwrap_or(Entry::Plain);
        if entry != Entry::Removed {
            servers.push(spec(server, entry));
        }
    }
    let limits = Limits {
        timeout: Duration::from_secs(5),
        total_timeout: Duration::from_secs(12),
        start_timeout: Duration::from_secs(15),
        idle_timeout: Duration::from_secs(IDLE_SECONDS),
        ..Limits::default()
    };
    Configuration { servers, limits, ..Configuration::default() }
}

fn spec(server: Binding, entry: Entry) -> ServerSpec {
    let name = server.name();
    let version = if entry == Entry::Edited { "2" } else { "1" };
    let remote = Remote::new(&format!("http://{name}/v{version}")).unwrap();
    let spec = match server {
        Binding::ModernStdio | Binding::LegacyStdio => {
            ServerSpec::stdio(&name, Command::new(&name).env("VERSION", version))
        }
        Binding::ModernHttp | Binding::LegacyHttp => ServerSpec::http(&name, remote),
        Binding::Sse => ServerSpec::http(&name, remote.expect_sse()),
    };
    spec.isolate(entry == Entry::Isolated)
}
