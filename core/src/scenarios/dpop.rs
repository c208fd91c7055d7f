//! Proofs for a token that is bound to a key, and the nonces that a server wants in them.

use ::http::{HeaderValue, Request};
use bytes::Bytes;
use futures::channel::mpsc;
use futures::future::{self, BoxFuture, FutureExt};
use futures::{StreamExt, stream};

use super::fake_http::*;
use super::*;
use crate::Remote;
use crate::ports::{Auth, AuthError, Challenge, Renewal};

const USE_NONCE: &str = r#"DPoP error="use_dpop_nonce""#;

/// Has this credential. Its proof is the request's method and path, and the nonce.
struct Prover(&'static str);

impl Auth for Prover {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        future::ok(self.0.parse().ok()).boxed()
    }

    fn dpop_proof<'a>(
        &'a self,
        request: &'a Request<Bytes>,
        nonce: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, AuthError>> {
        future::ok(proof(request, nonce.unwrap_or("none")).parse().ok()).boxed()
    }

    fn renew(&self, _: &Challenge) -> BoxFuture<'_, Result<Renewal, AuthError>> {
        future::err(AuthError::new("it was asked to renew")).boxed()
    }
}

fn proof(request: &Request<Bytes>, nonce: &str) -> String {
    format!("{} {} {nonce}", request.method(), request.uri().path())
}

fn remote() -> Remote {
    Remote::new(URL).unwrap().auth(Prover("DPoP token"))
}

fn refusal(status: u16, challenge: &str, nonce: &str) -> Reply {
    with_header(with_header(reply(status, ""), "www-authenticate", challenge), "dpop-nonce", nonce)
}

/// Wants another nonce for each kind of request, so that it refuses each of them once.
fn demand_nonce(seen: &Seen) -> Option<Reply> {
    let nonce = format!("for-{}", seen.what);
    let has_it = seen.header("dpop") == Some(&proof(&seen.request, &nonce));
    (!has_it).then(|| refusal(401, USE_NONCE, &nonce))
}

#[test]
fn every_request_of_streamable_http_has_a_proof_and_meets_a_demand_for_a_nonce() {
    World::run(async |world| {
        let site = Site::new(world, |seen| {
            demand_nonce(seen).unwrap_or_else(|| match &*seen.what {
                "initialize" => with_header(seen.as_in(legacy), "mcp-session-id", "one"),
                _ => seen.as_in(legacy),
            })
        });
        let toolkit = site.toolkit_with(remote(), |_| {});
        toolkit.call("s/work", ()).await.unwrap();
        toolkit.shutdown().await;
        for what in ["initialize", "notifications/initialized", "GET", "tools/call", "DELETE"] {
            assert_eq!(site.log.count(what), 2, "{what}");
        }
    });
}

#[test]
fn so_does_every_request_of_http_with_sse() {
    World::run(async |world| {
        let (replies, received) = mpsc::unbounded();
        let received = Mutex::new(Some(received));
        let site = Site::new(world, move |seen| {
            if let Some(refusal) = demand_nonce(seen) {
                return refusal;
            }
            if seen.what == "GET" {
                let endpoint = stream::iter(["event: endpoint\ndata: /post?id=1\n\n".to_owned()]);
                return events(endpoint.chain(received.lock().unwrap().take().unwrap()));
            }
            if let Some(answer) = legacy(&seen.message) {
                replies.unbounded_send(data(&answer)).unwrap();
            }
            reply(202, "")
        });
        site.toolkit_with(remote().expect_sse(), |_| {}).call("s/work", ()).await.unwrap();
        for what in ["GET", "initialize", "tools/call"] {
            assert_eq!(site.log.count(what), 2, "{what}");
        }
    });
}

#[test]
fn a_nonce_that_comes_with_a_result_is_in_the_next_proof() {
    World::run(async |world| {
        let site = Site::new(world, |seen| {
            let count = seen.log.all().len();
            let last = if count == 1 { "none".to_owned() } else { (count - 1).to_string() };
            assert_eq!(seen.header("dpop").unwrap(), proof(&seen.request, &last));
            with_header(seen.as_in(modern), "dpop-nonce", &count.to_string())
        });
        site.toolkit_with(remote(), |_| {}).call("s/work", ()).await.unwrap();
        assert_eq!(site.log.all(), ["server/discover", "tools/list", "tools/call"]);
    });
}

#[test]
fn only_a_401_that_demands_a_nonce_has_a_call_sent_again() {
    for (status, challenge, sends, may_have_run, says) in [
        (401, USE_NONCE, 3, false, "keeps refusing the DPoP nonce"),
        (401, r#"DPoP error="invalid_token""#, 1, false, "asked to renew"),
        (401, "", 1, false, "asked to renew"),
        (400, USE_NONCE, 1, false, "400"),
        (502, USE_NONCE, 1, true, "502"),
        (200, USE_NONCE, 1, true, "no JSON-RPC response"),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match &*seen.what {
                "tools/call" => refusal(status, challenge, &seen.log.all().len().to_string()),
                _ => seen.as_in(modern),
            });
            let failure = failure(site.toolkit_with(remote(), |_| {}).call("s/work", ()).await);
            assert_eq!(
                (site.log.count("tools/call"), failure.may_have_run()),
                (sends, may_have_run)
            );
            assert!(failure.message().contains(says), "{failure}");
        });
    }
}

#[test]
fn a_bearer_token_gets_no_proof() {
    World::run(async |world| {
        let site = Site::new(world, |seen| {
            assert_eq!(seen.header("dpop"), None);
            refusal(401, USE_NONCE, "first")
        });
        let remote = Remote::new(URL).unwrap().auth(Prover("Bearer token"));
        let failure = failure(site.toolkit_with(remote, |_| {}).call("s/work", ()).await);
        assert!(failure.message().contains("asked to renew"), "{failure}");
        assert_eq!(site.log.all(), ["server/discover"]);
    });
}
