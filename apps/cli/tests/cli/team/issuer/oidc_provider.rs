//! Signing in to a gateway at a real issuer: npm's `oidc-provider`, which `.ci/run` installs.

use std::io::Write;
use std::process::{Child, Command};

use super::*;
use crate::real_servers::installed;

/// A gateway, and `oidc_team.cjs` as its issuer.
struct Company {
    /// It ends when its stdin closes.
    script: Child,
    answers: Receiver<String>,
    gateway: Gateway,
    home: Scratch,
}

impl Company {
    fn start() -> Self {
        let home = Scratch::new();
        // The audience has the gateway's port, so the gateway comes first.
        let gateway = Gateway::start(&home, "");
        let mut script = Command::new("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oidc_team.cjs"))
            .arg(&gateway.serving.url)
            .env("NODE_PATH", installed("node_modules"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = lines_of(script.stdout.take().unwrap());
        let company = Self { script, answers, gateway, home };

        let issuer = company.ask(json!(["issuer"]));
        let settings = table(issuer.as_str().unwrap(), &company.gateway.serving.url, BY_GROUP);
        company.home.write(USER_FILE, settings);
        wait_until(|| company.gateway.send("GET", METADATA, &[]).status() == 200);
        company
    }

    fn ask(&self, command: Value) -> Value {
        writeln!(self.script.stdin.as_ref().unwrap(), "{command}").unwrap();
        loop {
            // The issuer prints notices of its own.
            let line = self.answers.recv_timeout(PATIENCE).unwrap();
            if let Ok(mut reply) = serde_json::from_str::<Value>(&line) {
                return reply["answer"].take();
            }
        }
    }

    fn token_of(&self, person: &str) -> String {
        self.ask(json!(["use", person, 2]))["token"].as_str().unwrap().to_owned()
    }
}

impl Drop for Company {
    fn drop(&mut self) {
        self.script.wait().unwrap();
    }
}

#[test]
#[ignore = "needs the issuer and the SDKs that .ci/run installs"]
fn the_official_clients_sign_in_and_see_only_what_their_groups_grant() {
    let company = Company::start();
    for (generation, version) in [(1, "2025-11-25"), (2, "2026-07-28")] {
        let ada = company.ask(json!(["use", "ada", generation]));
        assert_eq!([&ada["tools"], &ada["sum"]], [&json!(["demo_add"]), &json!("3")], "{ada}");
        assert_eq!(ada["version"], version);

        let bob = company.ask(json!(["use", "bob", generation]));
        assert_eq!(bob["tools"], json!(["demo_sort_lines"]));
        assert!(bob["sum"].as_str().unwrap().contains("Unknown tool"), "{bob}");

        assert_eq!(company.ask(json!(["use", "eve", generation]))["status"], 403);
    }
}

#[test]
#[ignore = "needs the issuer and the SDKs that .ci/run installs"]
fn a_new_key_at_the_issuer_replaces_the_old() {
    let company = Company::start();
    let old = company.token_of("ada");
    assert_eq!(company.gateway.tools(&old), ["add"]);

    company.ask(json!(["rotate"]));
    assert_eq!(company.ask(json!(["use", "ada", 2]))["sum"], "3");
    company.gateway.via(&old, "tools").exits(3).says("refused the token");
}

#[test]
#[ignore = "needs the issuer and the SDKs that .ci/run installs"]
fn our_own_client_signs_in() {
    let company = Company::start();
    let signed_in = |person: &str| {
        let scratch = Scratch::new();
        scratch.run(&format!("add s {}", company.gateway.serving.url)).exits(0);
        let visit = |url: &str| company.ask(json!(["visit", person, url])).as_str().map(Into::into);
        let login = scratch.log_in_with(visit);
        (scratch, login)
    };
    let (ada, login) = signed_in("ada");
    login.exits(0);
    assert_eq!(ada.run("tools --json").exits(0).column("name"), ["demo_add"]);
    ada.run("call s/demo_add a=1 b=2").exits(0).prints("3\n");

    let (eve, _) = signed_in("eve");
    eve.run("call s/demo_add a=1 b=2").exits(3).says("grants nothing");
}
