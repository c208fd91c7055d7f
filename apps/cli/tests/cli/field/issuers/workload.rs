//! The JWT bearer grant, for a workload that its platform has given a token.

use serde_json::json;

use super::mock::Site;
use super::{at_site, jwt};
use crate::Ran;
use crate::live_host::LiveHost;

const FROM_FILE: &str = "oauth = { grant = 'jwt_bearer', assertion_file = 'token' }";

fn token_for(site: &Site, subject: &str) -> String {
    jwt(&json!({ "iss": "https://platform.test", "sub": subject, "aud": [site.issuer] }))
}

fn assertions(site: &Site) -> Vec<String> {
    site.requests_to("/token").iter().map(|seen| seen.params["assertion"].clone()).collect()
}

#[test]
fn a_running_gateway_reads_a_file_that_has_rotated_however_it_is_saved() {
    let (scratch, site) = at_site(FROM_FILE);
    let tokens = [(); 3].map(|()| token_for(&site, "job"));
    scratch.write("home/token", &tokens[0]);
    let mut gateway = LiveHost::start(&mut scratch.command("serve --mode search"));
    let mut call = || {
        let call = json!({ "name": "call_tool", "arguments": { "name": "s/work" } });
        assert_eq!(gateway.ask("tools/call", call)["result"]["content"][0]["text"], "done");
    };
    call();
    let utf16 = format!("\u{feff}{}\r\n", tokens[2]);
    for saved in [
        format!("\u{feff}{}\n", tokens[1]).into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        scratch.write("home/token", saved);
        site.expire_token();
        call();
    }
    // The gateway's own first listing may have asked for a token too.
    let mut sent = assertions(&site);
    sent.dedup();
    assert_eq!(sent, tokens);
    let first = &site.requests_to("/token")[0];
    assert_eq!(
        ["grant_type", "scope", "client_id"].map(|name| first.param(name)),
        [Some("urn:ietf:params:oauth:grant-type:jwt-bearer"), Some("notes"), None]
    );
    assert!(site.requests_to("/register").is_empty());
}

#[test]
fn a_token_is_kept_for_its_subject_and_never_used_for_another() {
    let (scratch, site) = at_site("oauth = { grant = 'jwt_bearer', assertion = '${JWT}' }");
    let tokens = ["dev", "dev", "prod"].map(|subject| token_for(&site, subject));
    for token in &tokens {
        Ran::of(scratch.command("call s/work").env("JWT", token)).exits(0);
    }
    assert_eq!(assertions(&site), [&*tokens[0], &*tokens[2]]);
    assert!(!json!(scratch.sign_ins()).to_string().contains(&tokens[0]));
}

#[test]
fn a_jwt_goes_only_to_its_audience_or_to_the_issuer_that_is_set() {
    let (scratch, site) = at_site(FROM_FILE);
    scratch.write("home/token", jwt(&json!({ "aud": "api://exchange" })));
    scratch.run("call s/work").exits(3).says("not the audience").says("set `oauth.issuer`");
    assert!(assertions(&site).is_empty());
    scratch.use_site(&site, &FROM_FILE.replace('}', &format!(", issuer = '{}' }}", site.issuer)));
    scratch.run("call s/work").exits(0);
}

#[test]
fn a_refusal_is_final_and_never_quotes_the_jwt() {
    let (scratch, site) = at_site(FROM_FILE);
    let token = token_for(&site, "job");
    scratch.write("home/token", &token);
    site.bend(|seen| Some(seen.refuse("invalid_grant", seen.param("assertion")?)));
    let ran = scratch.run("-vv call s/work").exits(3).says("invalid_grant: [redacted]");
    ran.says("`oauth.assertion_file` has not expired").never_shows(&token);
    assert_eq!(assertions(&site), [token]);
}

#[test]
fn a_file_that_holds_no_jwt_is_not_sent() {
    let (scratch, site) = at_site(FROM_FILE);
    let call = || scratch.run("call s/work").exits(3).says("`oauth.assertion_file`");
    call().says("home/token: No such file");
    for (contents, reason) in [
        (String::new(), "must hold one signed JWT"),
        ("my.SECRET.password".to_owned(), "must hold one signed JWT"),
        (format!("{}\nSECRET", token_for(&site, "job")), "must hold one signed JWT"),
        ("SECRET".repeat(20_000), "over the limit"),
    ] {
        scratch.write("home/token", contents);
        call().says(reason).never_shows("SECRET");
    }
    std::fs::remove_file(scratch.path("home/token")).unwrap();
    Ran::of(std::process::Command::new("mkfifo").arg(scratch.path("home/token"))).exits(0);
    call().says("not a regular file");
    assert!(assertions(&site).is_empty());
}

#[test]
fn settings_that_do_not_fit_their_grant_are_named() {
    for (keys, mistake) in [
        ("grant = 'jwt_bearer'", "needs `assertion` or `assertion_file`"),
        ("grant = 'jwt_bearer', assertion = 'SECRET', assertion_file = 'a'", "but not both"),
        ("grant = 'jwt_bearer', assertion_file = 'eyJh.SECRET.c2ln'", "takes a path"),
        ("assertion = 'SECRET'", "need `grant` to be"),
        ("idp_client_secret = 'SECRET'", "need `grant = \"enterprise\"`"),
        ("grant = 'enterprise', client_id = 'a'", "needs `idp_issuer` and `idp_client_id`"),
        ("grant = 'enterprise', idp_issuer = 'a', idp_client_id = 'b'", "needs `client_id`"),
        ("dpop = 'yes'", "`dpop` must be true or false"),
    ] {
        let (scratch, _site) = at_site(&format!("oauth = {{ {keys} }}"));
        scratch.run("call s/work").exits(2).says(mistake).never_shows("SECRET");
    }
}

#[test]
fn a_project_shows_its_file_for_review_and_stays_trusted_when_that_rotates() {
    let (scratch, site) = at_site(FROM_FILE);
    scratch.write("pegboard.toml", scratch.read("home/pegboard.toml"));
    scratch.write("home/pegboard.toml", "");
    scratch.write("token", token_for(&site, "job"));
    let review = scratch.run("trust --yes").exits(0).stdout;
    assert!(review.contains("sends the JWT in token"), "{review}");
    scratch.write("token", token_for(&site, "job"));
    scratch.run("call s/work").exits(0);
}
