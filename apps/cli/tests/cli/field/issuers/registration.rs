//! Issuers that forget the clients that registered with them.

use std::fs;

use serde_json::Value;

use super::at_site;
use super::mock::Site;
use crate::Scratch;

fn registrations(site: &Site) -> usize {
    site.requests_to("/register").len()
}

/// The id and the address of the sign-in that a call leaves pending.
fn pending(scratch: &Scratch) -> [String; 2] {
    let printed = scratch.run("--json call s/work").exits(4).json();
    ["id", "url"].map(|key| printed["pending"][key].as_str().unwrap().to_owned())
}

#[test]
fn the_second_login_replaces_a_pruned_registration() {
    for was_signed_in in [false, true] {
        let (scratch, site) = at_site("");
        // With no refresh token, no request of ours can find out that the client is gone.
        site.state().wants_access_type = true;
        if was_signed_in {
            scratch.log_in(&site).exits(0);
            site.expire_token();
        } else {
            pending(&scratch);
        }
        site.state().clients.clear();
        scratch.log_in(&site).exits(5);
        scratch.log_in(&site).exits(0);
        scratch.run("call s/work").exits(0);
        assert_eq!(registrations(&site), 2);
    }
}

#[test]
fn a_registration_that_works_is_kept() {
    let (scratch, site) = at_site("");
    for _ in 0..3 {
        pending(&scratch);
    }
    scratch.works_at(&site);
    scratch.works_at(&site);
    assert_eq!(registrations(&site), 1);
}

#[test]
fn an_abandoned_login_leaves_the_tokens_and_their_client() {
    let (scratch, site) = at_site("");
    scratch.log_in(&site).exits(0);
    for _ in 0..2 {
        scratch.log_in_with(|_| None).exits(5);
    }
    site.expire_token();
    scratch.run("call s/work").exits(0);
    let requests = site.requests_to("/token");
    assert_eq!(requests[0].param("client_id"), requests[1].param("client_id"));
}

#[test]
fn a_client_that_the_token_endpoint_disowns_is_replaced() {
    let (scratch, site) = at_site("");
    let resume = |[id, url]: [String; 2], prunes: bool| {
        let redirect = site.visit(&url).unwrap();
        if prunes {
            site.state().clients.clear();
        }
        scratch.run(&format!("resume {id} url={redirect}"))
    };
    resume(pending(&scratch), true).exits(3).says("registers Pegboard anew");
    resume(pending(&scratch), false).exits(0);
}

#[test]
fn pending_sign_ins_share_a_registration_for_an_hour() {
    let (scratch, site) = at_site("");
    pending(&scratch);
    site.state().clients.clear();
    let files = fs::read_dir(scratch.path("home/state/oauth")).unwrap();
    let file = files.map(|file| file.unwrap().path()).find(|path| path.extension().is_none());
    let file = file.unwrap();
    let mut record: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let end = &mut record["unfinished"]["reuseUntil"];
    *end = (end.as_u64().unwrap() - 3600).into();
    fs::write(file, record.to_string()).unwrap();

    for _ in 0..2 {
        let [_, url] = pending(&scratch);
        assert!(site.visit(&url).is_some());
    }
    assert_eq!(registrations(&site), 2);
}
