//! Enterprise-managed authorization: one sign-in at a company's identity provider, for several servers.

use serde_json::{Value, json};

use super::jwt;
use super::mock::{Site, reply};
use crate::{Ran, Scratch};

/// The servers `s` and `t`, each with its own issuer.
struct Company {
    scratch: Scratch,
    idp: Site,
    sites: [Site; 2],
}

impl Company {
    /// `keys` are more lines of each `oauth`.
    fn start(keys: &str) -> Self {
        let (idp, sites) = (Site::start(), [Site::start(), Site::start()]);
        let entries = ["s", "t"].iter().zip(&sites).map(|(name, site)| {
            format!(
                "[servers.{name}]\nurl = '{}/mcp'\n[servers.{name}.oauth]\ngrant = 'enterprise'\nclient_id = 'mine'\n\
                 idp_issuer = '{}'\nidp_client_id = 'mine'\nidp_client_secret = 'IDP-SECRET'\n{keys}\n",
                site.server, idp.issuer
            )
        });
        let scratch = Scratch::new();
        scratch.write("home/pegboard.toml", entries.collect::<String>());
        let company = Self { scratch, idp, sites };
        company.give_id_tokens_that_last(3600);
        company
    }

    fn give_id_tokens_that_last(&self, seconds: u64) -> String {
        let token = jwt(&json!({ "sub": "ada", "iat": 1000, "exp": 1000 + seconds }));
        self.idp.state().id_token = Some(token.clone());
        token
    }

    fn log_in(&self) -> Ran {
        self.scratch.log_in(&self.idp)
    }

    /// A session would go on for five seconds with what it last read.
    fn call(&self, server: &str) -> Ran {
        self.scratch.run(&format!("--no-session call {server}/work"))
    }

    /// The last word of each grant that the provider was asked for.
    fn grants(&self) -> Vec<String> {
        let requests = self.idp.requests_to("/token");
        let kinds = requests.iter().map(|seen| seen.params["grant_type"].rsplit(':').next());
        kinds.flatten().map(str::to_owned).collect()
    }
}

#[test]
fn one_login_serves_every_server_and_one_logout_ends_that() {
    let company = Company::start("");
    let id_token = company.give_id_tokens_that_last(3600);
    company.call("t").exits(4);
    company.log_in().exits(0).never_shows("warning");
    for server in ["s", "t", "t"] {
        company.call(server).exits(0);
    }
    assert_eq!(company.grants(), ["authorization_code", "token-exchange", "token-exchange"]);
    let asked = &company.idp.requests_to("/authorize")[0];
    assert_eq!(
        [asked.param("scope"), asked.param("resource")],
        [Some("openid offline_access"), None]
    );

    let (exchange, site) = (&company.idp.requests_to("/token")[2], &company.sites[1]);
    assert_eq!(
        ["subject_token", "audience", "resource", "scope"].map(|name| &*exchange.params[name]),
        [&id_token, &site.issuer, &format!("{}/mcp", site.server), "notes"]
    );
    let grant = &site.requests_to("/token")[0];
    assert_eq!([grant.param("assertion"), grant.param("scope")], [Some("the-id-jag"), None]);
    assert!(!grant.headers.contains_key("authorization"), "the secret is the provider's");

    company.scratch.run("logout s").exits(0);
    assert_eq!(company.idp.requests_to("/revoke").len(), 1);
    company.call("t").exits(4);
}

#[test]
fn a_new_login_replaces_the_tokens_of_every_server() {
    let company = Company::start("");
    for logins in 1..=2 {
        company.log_in().exits(0);
        company.call("t").exits(0);
        assert_eq!(company.sites[1].requests_to("/token").len(), logins);
    }
}

#[test]
fn an_id_token_is_renewed_until_the_provider_ends_the_sign_in() {
    let company = Company::start("");
    company.give_id_tokens_that_last(0);
    company.log_in().exits(0);
    let renewed = company.give_id_tokens_that_last(0);
    company.sites[0].expire_token();
    company.call("s").exits(0);
    assert_eq!(company.grants()[3..], ["refresh_token", "token-exchange"]);
    assert_eq!(company.idp.requests_to("/token")[4].params["subject_token"], renewed);

    company.sites[0].expire_token();
    company.idp.bend(|_| Some(reply(503, &Value::Null)));
    company.call("s").exits(3).says("503");
    company.idp.bend(|seen| seen.is_refresh().then(|| seen.refuse("invalid_grant", "It ended.")));
    company.call("s").exits(4);
}

#[test]
fn an_id_token_that_cannot_be_renewed_asks_for_a_sign_in() {
    let company = Company::start("");
    company.idp.state().wants_access_type = true;
    company.give_id_tokens_that_last(0);
    company.log_in().exits(4).says("no refresh token");
    company.call("s").exits(4);
    assert!(!company.grants().contains(&"token-exchange".to_owned()));
}

#[test]
fn a_refusal_names_the_setting_and_quotes_no_secret() {
    let company = Company::start("");
    company.log_in().exits(0);
    for (error, advice) in [
        ("invalid_target", "ask who runs `oauth.idp_issuer`"),
        ("invalid_client", "`oauth.idp_client_secret`"),
        ("unsupported_grant_type", "`oauth.grant`"),
    ] {
        company.idp.bend(move |seen| {
            Some(seen.refuse(error, &format!("{} IDP-SECRET", seen.param("subject_token")?)))
        });
        company.call("t").exits(3).says(advice).never_shows("eyJ").never_shows("IDP-SECRET");
    }
    company.idp.bend(|_| Some(reply(200, &json!({ "access_token": "for-the-provider" }))));
    company.call("t").exits(3).says("no ID-JAG");
    assert!(company.sites[1].requests_to("/token").is_empty());

    company.idp.bend(|_| None);
    company.sites[1].bend(|seen| Some(seen.refuse("invalid_grant", seen.param("assertion")?)));
    company.call("t").exits(3).says("must trust `oauth.idp_issuer`").never_shows("the-id-jag");

    company.idp.state().id_token = None;
    company.log_in().exits(3).says("gave no ID token");
}

#[test]
fn an_id_token_from_a_file_needs_no_login() {
    let company = Company::start("assertion_file = 'id-token'\ndpop = true");
    company.scratch.write("home/id-token", company.give_id_tokens_that_last(3600));
    company.call("s").exits(0);
    assert_eq!(company.grants(), ["token-exchange"]);
    assert!(company.sites[0].requests_to("/token")[0].headers.contains_key("dpop"));
}
