//! Metadata that is misnamed, gated, or behind a proxy.

use serde_json::{Value, json};

use super::at_site;
use super::mock::{Site, metadata_of, redirect, reply};

const TENANT_METADATA: &str = "/tenant/.well-known/openid-configuration";

/// The server lists a tenant's address on `origin`, whose metadata names the issuer's root.
fn list_a_tenant(site: &Site, origin: &str) {
    let mut state = site.state();
    state.resource["authorization_servers"] = json!([format!("{origin}/tenant")]);
    state.metadata_path = TENANT_METADATA.to_owned();
}

fn pin(site: &Site) -> String {
    format!("oauth.issuer = '{}'", site.issuer)
}

#[test]
fn a_pinned_issuer_may_be_listed_under_another_address_on_its_origin() {
    let (scratch, site) = at_site("");
    list_a_tenant(&site, &site.issuer);
    scratch.log_in(&site).exits(3).says(&site.issuer).says("set `oauth.issuer` to it");
    scratch.use_site(&site, &pin(&site));
    scratch.works_at(&site);
}

#[test]
fn a_pin_lets_nothing_else_pose_as_its_issuer() {
    let refuses = |reason: &str, arrange: fn(&Site)| {
        let (scratch, site) = at_site("");
        list_a_tenant(&site, &site.issuer);
        arrange(&site);
        let client = "oauth.client_id = 'mine'\noauth.client_secret = 'the-secret'";
        scratch.use_site(&site, &format!("{}\n{client}", pin(&site)));
        scratch.log_in(&site).exits(3).says(reason);
        assert!(site.requests_to("/authorize").is_empty() && site.requests_to("/token").is_empty());
    };
    refuses("it takes tokens from", |site| list_a_tenant(site, &site.server));
    refuses("says that it is", |site| {
        site.state().metadata["issuer"] = json!(format!("{}/tenant", site.issuer));
    });
    refuses("leads away", |site| {
        site.state().metadata["token_endpoint"] = json!(format!("{}/token", site.server));
    });
    refuses("leads away", |site| {
        let issuer = site.issuer.clone();
        let elsewhere = format!("{}{TENANT_METADATA}", site.server);
        site.bend(move |seen| {
            (seen.origin == issuer && seen.path == TENANT_METADATA).then(|| redirect(&elsewhere))
        });
    });
}

#[test]
fn the_entrys_headers_go_to_its_origin_and_to_no_other() {
    for is_its_own_issuer in [true, false] {
        let (scratch, site) = at_site("headers.X-Gate = 'the-gate-key'");
        if is_its_own_issuer {
            site.state().resource["authorization_servers"] = json!([site.server]);
            site.state().metadata = metadata_of(&site.server);
        }
        let (server, issuer) = (site.server.clone(), site.issuer.clone());
        site.bend(move |seen| match &*seen.path {
            _ if seen.origin != server => None,
            "/authorize" => None,
            _ if !seen.headers.contains_key("x-gate") => Some(reply(403, &Value::Null)),
            path if path.ends_with("resource/mcp") => Some(redirect(&format!("{issuer}/moved"))),
            _ => None,
        });
        scratch.works_at(&site);
        scratch.run("logout s").exits(0).never_shows("warning");

        assert!(!site.requests_to("/moved").is_empty());
        for seen in site.state().seen.iter().filter(|seen| seen.path != "/authorize") {
            assert_eq!(seen.headers.contains_key("x-gate"), seen.origin == site.server, "{seen:?}");
        }
    }
}

#[test]
fn discovery_goes_on_past_paths_that_a_proxy_fails_on() {
    for (status, has_own_metadata) in [(500, true), (502, true), (503, false)] {
        let (scratch, site) = at_site("");
        site.state().metadata_path = "/.well-known/openid-configuration".to_owned();
        if !has_own_metadata {
            site.state().metadata = metadata_of(&site.server);
        }
        site.bend(move |seen| {
            let is_routed = !seen.path.starts_with("/.well-known/oauth")
                || (has_own_metadata && seen.path.ends_with("resource"));
            (!is_routed).then(|| reply(status, &Value::Null))
        });
        scratch.works_at(&site);
    }
}

#[test]
fn an_outage_is_reported_and_no_endpoint_is_guessed() {
    for (status, failing, requests) in [(503, "resource", 4), (503, "server", 4), (429, "", 1)] {
        let (scratch, site) = at_site("");
        site.state().resource = Value::Null;
        site.state().metadata_path.clear();
        site.bend(move |seen| {
            (seen.path.starts_with("/.well-known") && seen.path.contains(failing))
                .then(|| reply(status, &Value::Null))
        });
        scratch.log_in(&site).exits(3).says(&format!("HTTP {status}")).says("Try again later");
        assert_eq!(site.state().seen.iter().filter(|seen| seen.path != "/mcp").count(), requests);
    }
}
