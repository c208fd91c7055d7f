//! Issuers that bend the rules.

mod discovery;
mod dpop;
mod enterprise;
mod mock;
mod oidc_provider;
mod real_valkey;
mod registration;
mod settings;
mod workload;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use mock::{Site, reply};
use pegboard_tests::SigningKey;
use serde_json::{Value, json};

use crate::{Ran, Scratch};

impl Scratch {
    /// Makes `site` the server `s`. `keys` are more lines of its entry.
    fn use_site(&self, site: &Site, keys: &str) {
        let entry = format!("[servers.s]\nurl = '{}/mcp'\n{keys}", site.server);
        self.write("home/pegboard.toml", entry);
    }

    /// Runs `login`. `visit` gives the address to paste, or `None` if the person gives up.
    pub(crate) fn log_in_with(&self, visit: impl Fn(&str) -> Option<String>) -> Ran {
        let mut command = self.command("login s --no-browser");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut login = command.spawn().unwrap();
        let mut stderr = String::new();
        for line in BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap) {
            if line.starts_with("  http")
                && let Some(mut stdin) = login.stdin.take()
                && let Some(redirect) = visit(line.trim())
            {
                writeln!(stdin, "{redirect}").unwrap();
            }
            stderr += &format!("{line}\n");
        }
        Ran { stderr, ..login.wait_with_output().unwrap().into() }
    }

    fn log_in(&self, site: &Site) -> Ran {
        self.log_in_with(|url| site.visit(url))
    }

    /// Each stored sign-in.
    fn sign_ins(&self) -> Vec<Value> {
        let files = std::fs::read_dir(self.path("home/state/oauth")).unwrap();
        let records = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        records.filter_map(|record| serde_json::from_slice(&record).ok()).collect()
    }

    /// Signs in, and calls a tool before and after its token expires.
    #[track_caller]
    fn works_at(&self, site: &Site) {
        self.log_in(site).exits(0).never_shows("warning");
        self.run("call s/work").exits(0).prints("done\n");
        site.expire_token();
        self.run("call s/work").exits(0).prints("done\n");
    }
}

fn at_site(keys: &str) -> (Scratch, Site) {
    let (scratch, site) = (Scratch::new(), Site::start());
    scratch.use_site(&site, keys);
    (scratch, site)
}

/// Each one is different.
fn jwt(claims: &Value) -> String {
    SigningKey::new("key", "ES256").sign(claims)
}

fn scopes_of_refreshes(site: &Site) -> Value {
    let requests = site.requests_to("/token");
    let refreshes = requests.iter().filter(|seen| seen.is_refresh());
    refreshes.map(|seen| json!(seen.param("scope"))).collect()
}

#[test]
fn a_refresh_repeats_the_scope_that_was_asked_for() {
    for (keys, scope) in
        [("", "notes offline_access"), ("oauth.authorize_params.scope = 'other'", "other")]
    {
        let (scratch, site) = at_site(keys);
        site.bend(|seen| {
            (seen.is_refresh() && seen.param("scope").is_none())
                .then(|| seen.refuse("invalid_request", "It asks for a token for itself."))
        });
        scratch.works_at(&site);
        assert_eq!(site.requests_to("/authorize")[0].param("scope"), Some(scope));
        assert_eq!(scopes_of_refreshes(&site), json!([scope]));
    }
}

#[test]
fn a_refresh_whose_scope_is_refused_is_made_without_one() {
    for (status, error) in [
        (400, "invalid_scope"),
        (400, "invalid_request"),
        (400, "invalid_grant"),
        (200, "invalid_arguments"),
        (401, "invalid_scope"),
        (403, "access_denied"),
    ] {
        let (scratch, site) = at_site("");
        site.bend(move |seen| {
            (seen.is_refresh() && seen.param("scope").is_some())
                .then(|| reply(status, &json!({ "error": error })))
        });
        scratch.works_at(&site);
        assert_eq!(scopes_of_refreshes(&site), json!(["notes offline_access", null]));
    }
}

#[test]
fn a_refresh_token_that_is_dead_ends_the_sign_in() {
    for without_scope in ["invalid_grant", "invalid_request"] {
        let (scratch, site) = at_site("");
        site.bend(move |seen| {
            let error = if seen.param("scope").is_some() { "invalid_grant" } else { without_scope };
            seen.is_refresh().then(|| seen.refuse(error, "No."))
        });
        scratch.log_in(&site).exits(0);
        site.expire_token();
        scratch.run("call s/work").exits(4);
        assert_eq!(scopes_of_refreshes(&site), json!(["notes offline_access", null]));
    }
}
