//! A real issuer: npm's `oidc-provider`, which `.ci/run` installs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::real_servers::installed;
use crate::{Ran, Scratch};

/// `oidc_provider.cjs`, and a home in which its server is `s`.
struct Provider {
    /// It ends when its stdin closes.
    child: Child,
    server: String,
    scratch: Scratch,
}

impl Provider {
    fn start(keys: &str) -> Self {
        Self::of_script(&["oidc_provider.cjs"], keys)
    }

    /// In `keys`, `IDP` stands for the identity provider of a script that has one.
    fn of_script(script: &[&str], keys: &str) -> Self {
        let mut child = Command::new("node")
            .args(script)
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"))
            .env("NODE_PATH", installed("node_modules"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (server, idp) = line.split_once(' ').unwrap_or((&line, ""));
        let (server, keys) = (server.to_owned(), keys.replace("IDP", idp));
        let scratch = Scratch::new();
        scratch.write(
            "home/pegboard.toml",
            format!("[servers.s]\nurl = '{server}/mcp?team=a'\n{keys}"),
        );
        Self { child, server, scratch }
    }

    fn curl(&self, arguments: &[&str]) -> Ran {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*"]).args(arguments);
        Ran::of(curl.current_dir(self.scratch.path(""))).exits(0)
    }

    fn ask(&self, path: &str) -> Value {
        self.curl(&[&format!("{}/test/{path}", self.server)]).json()
    }

    /// A process that has had no nonce from the issuer is refused once, and a session may have one.
    fn events_but_nonces(&self) -> Vec<String> {
        let mut events: Vec<String> = serde_json::from_value(self.ask("events")).unwrap();
        events.retain(|event| event != "use_dpop_nonce");
        events
    }

    /// Follows the issuer's redirects as a browser does, until one has the answer.
    fn visit(&self, url: &str) -> Option<String> {
        let mut url = url.to_owned();
        while !url.contains("/callback?") {
            let jar = ["--cookie", "jar", "--cookie-jar", "jar"];
            let request = ["--output", "page", "--write-out", "%{redirect_url}", &url];
            url = self.curl(&[&jar[..], &request].concat()).stdout;
            if url.is_empty() {
                return None;
            }
        }
        Some(url)
    }

    fn log_in(&self) -> Ran {
        self.scratch.log_in_with(|url| self.visit(url))
    }

    /// The scope of the token that the server got.
    fn call(&self) -> String {
        self.scratch.run("call s/scope").exits(0).stdout.trim().to_owned()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}

#[test]
#[ignore = "needs the issuer that .ci/run installs"]
fn signs_in_refreshes_and_signs_out() {
    let provider = Provider::start("");
    provider.log_in().exits(0).never_shows("warning");
    assert_eq!(provider.call(), "notes");
    assert_eq!(provider.ask("events"), json!(["registered", "authorization_code"]));

    // The issuer rotates refresh tokens, so the second round shows that the new one was kept.
    for _ in 0..2 {
        provider.ask("expire");
        assert_eq!(provider.call(), "notes");
        assert_eq!(provider.ask("events"), json!(["refresh_token notes offline_access"]));
    }

    assert_eq!(provider.ask("live"), json!({ "access": 1, "refresh": 1 }));
    provider.scratch.run("logout s").exits(0).never_shows("warning");
    assert_eq!(provider.ask("events"), json!(["revoked"]));
    assert_eq!(provider.ask("live"), json!({ "access": 0, "refresh": 0 }));
    provider.scratch.run("call s/scope").exits(4);
}

#[test]
#[ignore = "needs the issuer that .ci/run installs"]
fn signs_in_and_refreshes_with_dpop_and_nonces() {
    let provider = Provider::of_script(&["oidc_provider.cjs", "dpop"], "");
    provider.log_in().exits(0).never_shows("warning");
    assert_eq!(provider.call(), "notes");
    assert_eq!(
        provider.ask("events"),
        json!(["registered", "use_dpop_nonce", "authorization_code"])
    );

    // The issuer binds a public client's refresh token to the key too.
    for _ in 0..2 {
        provider.ask("expire");
        assert_eq!(provider.call(), "notes");
        assert_eq!(provider.events_but_nonces(), ["refresh_token notes offline_access"]);
    }
    provider.scratch.run("logout s").exits(0).never_shows("warning");
    assert_eq!(provider.ask("live"), json!({ "access": 0, "refresh": 0 }));
}

#[test]
#[ignore = "needs the issuer that .ci/run installs"]
fn signs_in_at_a_companys_provider_and_renews_its_id_token() {
    let keys = "oauth = { grant = 'enterprise', client_id = 'at-issuer', client_secret = 'secret', \
                idp_issuer = 'IDP', idp_client_id = 'at-idp', idp_client_secret = 'idp-secret' }";
    let provider = Provider::of_script(&["oidc_company.cjs"], keys);
    provider.log_in().exits(0).never_shows("warning");
    assert_eq!(provider.call(), "notes");

    for _ in 0..2 {
        std::thread::sleep(std::time::Duration::from_secs(1));
        provider.ask("events");
        provider.ask("expire");
        assert_eq!(provider.call(), "notes");
        let exchange = "urn:ietf:params:oauth:grant-type:token-exchange notes";
        assert_eq!(
            provider.ask("events"),
            json!(["refresh_token openid offline_access", exchange])
        );
    }
    provider.scratch.run("logout s").exits(0).never_shows("warning");
    assert_eq!(provider.ask("live"), json!({ "access": 0, "refresh": 0 }));
    provider.scratch.run("call s/scope").exits(4);
}

#[test]
#[ignore = "needs the issuer that .ci/run installs"]
fn refreshes_though_a_scope_was_withheld() {
    let provider = Provider::start("oauth.scopes = ['notes', 'withheld']");
    provider.log_in().exits(0);
    provider.ask("events");
    provider.ask("expire");
    assert_eq!(provider.call(), "notes");
    assert_eq!(provider.ask("events"), json!(["invalid_scope", "refresh_token"]));
}

#[test]
#[ignore = "needs the issuer that .ci/run installs"]
fn registers_anew_after_it_was_pruned() {
    let provider = Provider::start("");
    provider.scratch.run("call s/scope").exits(4);
    provider.ask("prune");
    provider.log_in().exits(5);
    assert!(provider.scratch.read("page").contains("invalid_client"));
    provider.log_in().exits(0);
    assert_eq!(provider.call(), "notes");

    // Here a refresh finds out, so the first try works.
    provider.ask("prune");
    provider.ask("expire");
    provider.log_in().exits(0);
    assert_eq!(provider.call(), "notes");
}

#[test]
#[ignore = "needs valkey-server, and the issuer that .ci/run installs"]
fn refreshes_once_for_the_machines_on_a_real_valkey() {
    refreshes_once_for_three_machines(&Provider::start(""));
}

#[test]
#[ignore = "needs valkey-server, and the issuer that .ci/run installs"]
fn the_machines_on_a_real_valkey_share_a_dpop_key() {
    let provider = Provider::of_script(&["oidc_provider.cjs", "dpop"], "");
    refreshes_once_for_three_machines(&provider);
}

fn refreshes_once_for_three_machines(provider: &Provider) {
    let valkey = pegboard_tests::Valkey::start();
    provider.scratch.use_store(&valkey.url());
    provider.log_in().exits(0);
    provider.ask("events");
    let machines = [(); 3].map(|()| Scratch::new());
    for _ in 0..2 {
        provider.ask("expire");
        std::thread::scope(|scope| {
            for machine in &machines {
                machine.write("home/pegboard.toml", provider.scratch.read("home/pegboard.toml"));
                scope.spawn(|| machine.run("call s/scope").exits(0));
            }
        });
        assert_eq!(provider.events_but_nonces(), ["refresh_token notes offline_access"]);
    }
}
