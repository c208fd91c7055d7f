//! Three replicas with homes of their own, behind a real nginx and on a real Valkey.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use pegboard_tests::Valkey;
use serde_json::json;

use super::caller::post;
use super::load::{Kind, Load, StopGuard};
use super::{Call, Counting, assert_each_counts_once, create_token, home_with, serve};
use crate::gateway::Serving;
use crate::nginx::Nginx;
use crate::real_servers::installed;
use crate::{Ran, Scratch};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/team.md");
/// The manual's line that chooses a replica.
const AFFINITY: &str = "hash $affinity consistent;";
const ROUND_ROBIN: &str = "";

/// The fields are dropped in this order.
struct Team {
    replicas: Vec<Serving>,
    _homes: [Scratch; 3],
    /// The owner's machine, which runs no replica.
    owner: Scratch,
    server: Counting,
    valkey: Valkey,
}

impl Team {
    fn start() -> Self {
        let (valkey, server) = (Valkey::start(), Counting::start());
        let config = format!("{}store.url = '{}'", server.config(), valkey.url());
        let homes = [(); 3].map(|()| home_with(&config));
        let replicas = homes.iter().map(serve).collect();
        Self { replicas, _homes: homes, owner: home_with(&config), server, valkey }
    }

    /// nginx as the manual has it, but for TLS. A test gives its caller's address in `X-Real-IP`.
    fn balancer(&self, choice: &str) -> (Nginx, Scratch) {
        let mut servers = choice.to_owned();
        for replica in &self.replicas {
            servers += &format!("server {};", replica.url.split('/').nth(2).unwrap());
        }
        let manual = std::fs::read_to_string(MANUAL).unwrap();
        let block = manual.split("```").find_map(|part| part.strip_prefix("nginx")).unwrap();
        let (http, server) = block.split_once("\nserver {").unwrap();
        let mut settings = "set_real_ip_from 127.0.0.1;\n".to_owned();
        for line in http.lines().filter(|line| !line.trim().starts_with("server ")) {
            settings += &(line.replace(AFFINITY, &servers) + "\n");
        }
        let location = &server[server.find("location /").unwrap()..server.rfind('}').unwrap()];
        let folder = Scratch::new();
        (Nginx::start(&folder, &settings, location), folder)
    }

    fn statuses(&self, call: &Call) -> Vec<u16> {
        self.replicas.iter().map(|replica| call.send(&replica.url).status).collect()
    }

    /// Checks each replica's answers while Valkey is down, and once it is back.
    fn assert_outage(&mut self, probe: &Call, down: fn(&mut Valkey), up: fn(&mut Valkey)) {
        down(&mut self.valkey);
        let mut slowest = Duration::ZERO;
        for replica in &self.replicas {
            let start = Instant::now();
            assert_eq!(probe.send(&replica.url).status, 503);
            slowest = slowest.max(start.elapsed());
        }
        // Long enough for every request in flight to have failed.
        thread::sleep(Duration::from_secs(1));
        up(&mut self.valkey);
        let start = Instant::now();
        for replica in &self.replicas {
            while probe.send(&replica.url).text() != "done" {
                assert!(start.elapsed() < Duration::from_secs(20));
                thread::sleep(Duration::from_millis(10));
            }
        }
        println!("503 within {slowest:.0?}, served {:.0?} after its return", start.elapsed());
        assert!(slowest < Duration::from_secs(5));
    }
}

#[test]
#[ignore = "needs valkey-server and nginx"]
fn no_call_runs_twice_and_nothing_is_lost_when_a_replica_and_then_valkey_are_killed() {
    let mut team = Team::start();
    let (nginx, _folder) = team.balancer(ROUND_ROBIN);
    assert_each_counts_once(&team.server, &team.owner, &team.replicas);
    let token = create_token(&team.owner, "load");
    let probe = Call::new(&token, "plain", "probe");
    let terminal = home_with(&team.owner.read("home/pegboard.toml"));
    let load = Load::new(&nginx.origin, &token, &terminal);

    thread::scope(|scope| {
        let load = &load;
        let _guard = StopGuard(load);
        for (caller, kind) in Kind::ALL.repeat(3).into_iter().enumerate() {
            scope.spawn(move || load.keep_calling(kind, caller));
        }
        load.wait_for_progress();
        let revoked = Call::new(&create_token(&team.owner, "revoked"), "plain", "revoked");
        assert_eq!(team.statuses(&revoked), [200; 3]);
        team.owner.run("token revoke revoked").exits(0);
        assert_eq!(team.statuses(&revoked), [401; 3]);

        let mut killed = team.replicas.remove(0);
        killed.child.kill().and_then(|()| killed.child.wait()).unwrap();
        load.killed_at.set(Instant::now()).unwrap();
        // Dropping it would ask it to stop in good order.
        std::mem::forget(killed);
        load.wait_for_progress();

        // These are the last writes of ours before Valkey is killed.
        let late_token = create_token(&team.owner, "late");
        let approved = Call::new(&late_token, "guarded", "late").headless();
        let asked = approved.send(&team.replicas[0].url);
        team.owner.run_typing(&format!("approve {}", asked.pending_id().unwrap()), "y\n").exits(0);
        for _ in 0..2 {
            print!("SIGKILL: ");
            team.assert_outage(&probe, Valkey::kill, Valkey::restart);
            load.wait_for_progress();
        }
        print!("SIGSTOP: ");
        team.assert_outage(&probe, Valkey::freeze, Valkey::thaw);
        load.wait_for_progress();
        assert_eq!(approved.send(&team.replicas[1].url).text(), "done");
        assert_eq!(team.statuses(&revoked), [401; 2]);
    });
    load.assert_runs(&team.server);
}

#[test]
#[ignore = "needs valkey-server, nginx and the SDKs that .ci/run installs"]
fn the_official_clients_approve_and_answer_and_a_legacy_session_keeps_its_replica() {
    let team = Team::start();
    let (round_robin, _folder) = team.balancer(ROUND_ROBIN);
    let (affinity, _other_folder) = team.balancer(AFFINITY);
    let token = create_token(&team.owner, "sdk");

    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk_client.cjs"))
        .args([&round_robin, &affinity].map(|nginx| format!("{}/mcp", nginx.origin)))
        .env("NODE_PATH", installed("node_modules"))
        .env("TOKEN", &token);
    Ran::of(&mut node).prints("2026-07-28 Hello, TypeScript\n2025-11-25 Hello, TypeScript\n");
    assert_eq!(team.server.runs(""), [2, 2]);

    // The caller's address changes with each request. So does the text of its header, as after a refresh.
    let pings = |nginx: &Nginx| {
        let headers = |n: usize| {
            let spaces = " ".repeat(n + 1);
            format!("Authorization: Bearer{spaces}{token}\r\nX-Real-IP: 192.0.2.{n}\r\n")
        };
        let params = json!({ "protocolVersion": "2025-11-25" });
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
        let greeted = post(&nginx.origin, &headers(0), &hello);
        let session = format!("Mcp-Session-Id: {}\r\n", greeted.header("mcp-session-id").unwrap());
        let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        (1..=20).map(|n| post(&nginx.origin, &(headers(n) + &session), &ping).status).collect()
    };
    assert_eq!(pings(&affinity), [200; 20]);
    let (by_token, _third_folder) = team.balancer("hash $http_authorization consistent;");
    let statuses: Vec<u16> = pings(&by_token);
    assert!(statuses.contains(&404), "{statuses:?}");
}
