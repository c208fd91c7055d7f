//! The settings that get past an issuer's refusal.

use serde_json::json;

use super::at_site;
use super::mock::Site;
use crate::{Ran, Scratch};

fn hide_pkce(site: &Site) {
    site.state().metadata["code_challenge_methods_supported"].take();
}

#[test]
fn an_issuer_that_does_not_list_pkce_needs_assume_pkce() {
    let (scratch, site) = at_site("");
    hide_pkce(&site);
    scratch.log_in(&site).exits(3).says("`oauth.assume_pkce = true`");
    assert!(site.requests_to("/register").is_empty());

    scratch.use_site(&site, "oauth.assume_pkce = true");
    scratch.works_at(&site);
    assert_eq!(site.requests_to("/authorize")[0].param("code_challenge_method"), Some("S256"));
    assert!(site.requests_to("/token")[0].param("code_verifier").is_some());
}

#[test]
fn an_issuer_that_refuses_the_resource_gets_none() {
    let machine = "oauth.grant = 'client_credentials'\noauth.client_id = 'mine'\n";
    for (keys, path) in [("", "/authorize"), ("", "/token"), (machine, "/token")] {
        let (scratch, site) = at_site(keys);
        site.bend(move |seen| {
            (seen.path == path && seen.param("resource").is_some())
                .then(|| seen.refuse("invalid_target", "It doesn't match the scopes."))
        });
        scratch.log_in(&site).exits(3).says("`oauth.resource = false`");

        site.state().seen.clear();
        scratch.use_site(&site, &format!("{keys}oauth.resource = false"));
        scratch.works_at(&site);
        assert!(site.state().seen.iter().all(|seen| seen.param("resource").is_none()));
    }
}

#[test]
fn an_empty_parameter_removes_our_prompt() {
    for (error, why, code) in
        [("invalid_request", "Not allowed.", 3), ("access_denied", "An admin must agree.", 5)]
    {
        let (scratch, site) = at_site("");
        site.bend(move |seen| seen.param("prompt").map(|_| seen.refuse(error, why)));
        scratch.log_in(&site).exits(code).says(r#"`oauth.authorize_params = { prompt = "" }`"#);
        scratch.use_site(&site, "oauth.authorize_params = { prompt = '' }");
        scratch.works_at(&site);
    }
}

#[test]
fn an_issuer_that_wants_access_type_gets_it() {
    let (scratch, site) = at_site("");
    site.state().wants_access_type = true;
    site.state().metadata["authorization_endpoint"] =
        json!(format!("{}/authorize?tenant=a%26b&access_type=online", site.issuer));
    scratch.log_in(&site).exits(0).says(r#"access_type = "offline""#);

    let params = "access_type = 'offline', prompt = 'login', hint = 'a&state=b #ø', max_age = 0";
    scratch.use_site(&site, &format!("oauth.authorize_params = {{ {params} }}"));
    scratch.works_at(&site);
    let asked = &site.requests_to("/authorize")[1];
    assert_eq!(
        ["tenant", "prompt", "hint", "max_age"].map(|name| asked.param(name).unwrap()),
        ["a&b", "login", "a&state=b #ø", "0"]
    );
}

#[test]
fn a_setting_that_is_unsafe_or_mistyped_is_refused_before_any_request() {
    let (scratch, site) = at_site("");
    let refuses = |keys: &str, reason: &str| {
        scratch.use_site(&site, keys);
        scratch.log_in(&site).exits(2).says(reason);
    };
    let reserved = "state State code_challenge code_challenge_method redirect_uri client_id \
        response_type request_uri";
    for name in reserved.split(' ') {
        let reason = format!("can't have `{}`", name.to_lowercase());
        refuses(&format!("oauth.authorize_params.{name} = ''"), &reason);
    }
    refuses("oauth.authorize_params = 'a=b'", "must map names to strings");
    refuses("oauth.resource = 'api://notes'", "must be true or false");
    refuses("oauth.assume_pkce = 'yes'", "must be true or false");
    assert!(site.state().seen.is_empty());
}

#[test]
fn the_settings_do_not_end_a_sign_in() {
    let (scratch, site) = at_site("");
    scratch.log_in(&site).exits(0);
    let keys = "oauth = { assume_pkce = true, resource = false, authorize_params = { a = 'b' } }";
    scratch.use_site(&site, keys);
    scratch.run("call s/work").exits(0);
}

#[test]
fn a_projects_settings_apply_once_it_is_trusted() {
    let (scratch, site) = at_site("");
    hide_pkce(&site);
    scratch.write(".claude.json", entry_of(&site, json!({})));
    scratch.write("home/pegboard.toml", "");
    let overlay = "oauth = { assume_pkce = true, authorize_params = { hint = '${WHO:-ada}' } }";
    scratch.write("pegboard.toml", format!("[servers.s]\n{overlay}"));
    scratch.log_in(&site).exits(3).says("assume_pkce");

    let review = scratch.run("trust --yes").exits(0).stdout;
    assert!(review.contains("sets oauth on the server s") && review.contains("WHO"), "{review}");
    scratch.works_at(&site);
    assert_eq!(site.requests_to("/authorize")[0].param("hint"), Some("ada"));
}

fn entry_of(site: &Site, oauth: serde_json::Value) -> String {
    let entry = json!({ "url": format!("{}/mcp", site.server), "oauth": oauth });
    json!({ "mcpServers": { "s": entry } }).to_string()
}

#[test]
#[cfg(target_os = "linux")]
fn the_settings_move_with_their_entry() {
    let (scratch, site) = (Scratch::new(), Site::start());
    hide_pkce(&site);
    let params = json!({ "loginHint": "${env:WHO}", "prompt": "" });
    let oauth = json!({ "assumePkce": true, "resource": false, "authorizeParams": params });
    scratch.write(".cursor/mcp.json", entry_of(&site, oauth));
    let run = |line| Ran::of(scratch.command(line).env("WHO", "ada"));
    run("install cursor --move").exits(0).says("moved to pegboard.toml: s");
    assert!(scratch.read("home/pegboard.toml").contains("${WHO}"));

    let pending = run("--json call s/work").exits(4).json();
    site.visit(pending["pending"]["url"].as_str().unwrap()).unwrap();
    let asked = &site.requests_to("/authorize")[0];
    assert_eq!(
        ["loginHint", "prompt", "resource"].map(|name| asked.param(name)),
        [Some("ada"), None, None]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn another_clients_resource_address_is_still_ignored_and_stays() {
    let (scratch, site) = (Scratch::new(), Site::start());
    scratch.write(".cursor/mcp.json", entry_of(&site, json!({ "resource": "api://notes" })));
    scratch.works_at(&site);
    assert_eq!(site.requests_to("/token")[0].params["resource"], format!("{}/mcp", site.server));
    scratch.run("install cursor --move").exits(0).says("no key like its `oauth.resource`");
}
