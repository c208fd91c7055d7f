//! When tokens are bound to a key, and what becomes of that key.

use serde_json::{Value, json};

use super::at_site;
use super::mock::{Site, header, reply};
use crate::Scratch;

/// Whether each request for tokens had a proof.
fn proofs(site: &Site) -> Vec<bool> {
    site.requests_to("/token").iter().map(|seen| seen.headers.contains_key("dpop")).collect()
}

#[test]
fn it_is_used_where_the_server_or_the_entry_insists() {
    for (keys, challenge, is_required, is_used) in [
        ("", "Bearer", json!(false), false),
        ("", r#"Bearer, DPoP algs="ES256""#, Value::Null, false),
        ("", "Bearer", json!("a mistake"), false),
        ("", r#"DPoP algs="ES256""#, Value::Null, true),
        ("", "Bearer", json!(true), true),
        ("oauth.dpop = true", "Bearer", Value::Null, true),
        ("oauth.dpop = false", "Bearer", json!(true), false),
    ] {
        let (scratch, site) = at_site(keys);
        site.state().metadata["dpop_signing_alg_values_supported"] = json!(["ES256"]);
        site.state().resource["dpop_bound_access_tokens_required"] = is_required;
        site.state().challenge = challenge;
        scratch.works_at(&site);
        // This one begins with a token that works, and so with no challenge.
        scratch.log_in(&site).exits(0);
        assert_eq!(proofs(&site), [is_used; 3], "{keys} {challenge}");
        assert_eq!(scratch.sign_ins()[0]["format"], if is_used { 2 } else { 1 });
    }
}

#[test]
fn a_server_that_begins_to_insist_needs_no_new_sign_in() {
    let (scratch, site) = at_site("");
    scratch.log_in(&site).exits(0);
    site.state().challenge = "DPoP";
    scratch.run("call s/work").exits(0);
    assert_eq!(proofs(&site), [false, true]);
}

#[test]
fn a_setting_that_the_tokens_do_not_fit_ends_the_sign_in() {
    let (scratch, site) = at_site("");
    for keys in ["oauth.dpop = true", "oauth.dpop = false"] {
        scratch.log_in(&site).exits(0);
        scratch.use_site(&site, keys);
        scratch.run("call s/work").exits(4);
    }
}

#[test]
fn a_bearer_token_for_a_proof_is_taken_unless_the_entry_insists() {
    let (scratch, site) = at_site("");
    site.state().resource["dpop_bound_access_tokens_required"] = json!(true);
    site.state().ignores_proofs = true;
    scratch.works_at(&site);
    scratch.use_site(&site, "oauth.dpop = true");
    scratch.log_in(&site).exits(3).says("gave a bearer token, and `oauth.dpop = true`");
}

#[test]
fn a_refusal_names_the_setting() {
    let (scratch, site) = at_site("");
    site.bend(|seen| (seen.path == "/token").then(|| seen.refuse("invalid_dpop_proof", "None.")));
    scratch.log_in(&site).exits(3).says("`oauth.dpop = true`");

    site.state().challenge = "DPoP";
    site.state().metadata["dpop_signing_alg_values_supported"] = json!(["PS256"]);
    scratch.log_in(&site).exits(3).says("doesn't list ES256").says("`oauth.dpop = false`");
}

#[test]
fn a_refused_proof_spends_no_refresh_token_and_shows_no_key() {
    let (scratch, site) = at_site("oauth.dpop = true");
    scratch.log_in(&site).exits(0);
    site.bend(|seen| {
        let challenge = header("www-authenticate", r#"DPoP error="invalid_dpop_proof""#);
        Some(reply(401, &json!(seen.headers)).with_header(challenge))
    });
    let key = scratch.sign_ins()[0]["tokens"]["dpopKey"].as_str().unwrap().to_owned();
    let ran = scratch.run("-vv call s/work").exits(3).says("refuses the DPoP proof");
    ran.never_shows(&key).never_shows("eyJ");
    assert_eq!(proofs(&site), [true]);

    site.bend(|_| None);
    scratch.run("logout s").exits(0);
    assert!(scratch.sign_ins().is_empty());
}

#[test]
fn an_issuer_that_refuses_every_nonce_is_asked_three_times() {
    let (scratch, site) = at_site("oauth.dpop = true");
    site.bend(|seen| {
        let refusal =
            || seen.refuse("use_dpop_nonce", "No.").with_header(header("dpop-nonce", "n"));
        (seen.path == "/token").then(refusal)
    });
    scratch.log_in(&site).exits(3).says("use_dpop_nonce");
    assert_eq!(proofs(&site), [true; 3]);
}

#[test]
fn a_stored_key_still_signs_and_a_damaged_one_is_not_shown() {
    let (scratch, site) = (Scratch::new(), Site::start());
    scratch.use_site(&site, "");
    let key = pegboard::ports::RecordKey::new("oauth", ["s", &format!("{}/mcp", site.server), ""]);
    let file = format!("home/state/oauth/{}", key.id());
    let sample = include_str!("../../../stored/2/oauth-dpop.json");
    let sample = sample.replace("http://ADDRESS", &site.server);

    scratch.write(&file, sample.replace(r#""dpopKey":""#, r#""dpopKey":"DAMAGED"#));
    scratch.run("--no-session call s/work").exits(3).says("key is damaged").never_shows("DAMAGED");
    scratch.write(&file, sample);
    scratch.run("--no-session call s/work").exits(4);
    let sent = &site.requests_to("/mcp")[0].headers;
    assert_eq!(sent["authorization"], "DPoP sample-token");
    assert_eq!(sent["dpop"].split('.').count(), 3);
}
