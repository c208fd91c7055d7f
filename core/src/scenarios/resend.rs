//! The few refusals after which a request goes out again, and how often.

use std::sync::atomic::{AtomicUsize, Ordering};

use ::http::HeaderValue;
use futures::future::{self, BoxFuture, FutureExt, join_all};
use futures::stream;
use serde_json::json;

use super::fake_http::*;
use super::*;
use crate::ports::{Auth, AuthError, Challenge, Renewal};
use crate::{FailureKind, Remote};

/// Has `Bearer 0`, and the next number after each challenge.
struct Counting(AtomicUsize);

impl Auth for Counting {
    fn credential(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, AuthError>> {
        future::ok(format!("Bearer {}", self.0.load(Ordering::SeqCst)).parse().ok()).boxed()
    }

    fn renew<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<Renewal, AuthError>> {
        assert_eq!(
            challenge.rejected().unwrap(),
            &format!("Bearer {}", self.0.fetch_add(1, Ordering::SeqCst))
        );
        future::ok(Renewal::Done).boxed()
    }
}

#[test]
fn a_challenge_is_met_at_most_three_times() {
    let scope = r#"Bearer error="insufficient_scope""#;
    for (guarded, status, challenge, accepted, sends, works) in [
        ("tools/call", 401, "Bearer", "Bearer 2", 3, true),
        ("server/discover", 401, "Bearer", "Bearer 1", 2, true),
        ("tools/call", 403, scope, "never", 4, false),
        ("server/discover", 401, "Bearer", "never", 4, false),
        ("tools/call", 403, "Bearer", "Bearer 1", 1, false),
        ("tools/call", 401, "", "Bearer 1", 1, false),
        ("server/discover", 401, "", "Bearer 1", 2, true),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| {
                let is_refused =
                    seen.what == guarded && seen.header("authorization") != Some(accepted);
                if is_refused {
                    with_header(reply(status, ""), "www-authenticate", challenge)
                } else {
                    seen.as_in(modern)
                }
            });
            let remote = Remote::new(URL).unwrap().auth(Counting(AtomicUsize::new(0)));
            let outcome = site.toolkit_with(remote, |_| {}).call("s/work", ()).await;
            assert_eq!(
                (site.log.count(guarded), outcome.is_ok()),
                (sends, works),
                "{guarded} {status} {challenge}"
            );
            assert!(
                outcome.err().is_none_or(|error| error.kind() == "auth" && !error.may_have_run())
            );
        });
    }
}

#[test]
fn callers_share_one_new_session_after_a_restart() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match (&*seen.what, seen.header("mcp-session-id")) {
            ("initialize", None) => with_header(
                seen.as_in(legacy),
                "mcp-session-id",
                &seen.log.count("initialize").to_string(),
            ),
            ("tools/call", Some("1")) => reply(404, ""),
            _ => seen.as_in(legacy),
        });
        let toolkit = site.toolkit();
        names(&toolkit).await;
        let outcomes = join_all((0..5).map(|_| toolkit.call("s/work", ()).into_future())).await;
        assert!(outcomes.iter().all(Result::is_ok));
        assert_eq!(
            ["server/discover", "initialize", "tools/call"].map(|what| site.log.count(what)),
            [1, 2, 10]
        );
    });
}

#[test]
fn a_404_is_a_lost_session_once_and_only_before_dispatch() {
    for (mid_stream, sends) in [(false, 2), (true, 1)] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match &*seen.what {
                "initialize" => with_header(seen.as_in(legacy), "mcp-session-id", "s"),
                "tools/call" if mid_stream => events(stream::iter(["id: 1\ndata:\n\n".to_owned()])),
                "tools/call" | "GET" => reply(404, ""),
                _ => seen.as_in(legacy),
            });
            assert_eq!(failure(site.toolkit().call("s/work", ()).await).may_have_run(), mid_stream);
            assert_eq!(site.log.count("tools/call"), sends);
        });
    }
}

#[test]
fn an_error_from_a_handler_is_never_taken_for_a_refusal() {
    for (status, code, message) in [
        (404, -32002, "No such ticket"),
        (400, -32000, "Bad browser session ID"),
        (200, -32601, "No roots"),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match &*seen.what {
                "initialize" => with_header(seen.as_in(legacy), "mcp-session-id", "s"),
                "tools/call" => reply(
                    status,
                    json!({ "jsonrpc": "2.0", "id": seen.message["id"], "error": { "code": code, "message": message } }),
                ),
                _ => seen.as_in(legacy),
            });
            assert!(failure(site.toolkit().call("s/work", ()).await).may_have_run());
            assert_eq!(site.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_tool_that_is_no_longer_read_only_is_not_sent_again_past_the_gate() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match &*seen.what {
            "tools/list" => {
                let tool = json!({ "name": "work", "annotations": { "readOnlyHint": seen.is_first("tools/list") } });
                reply(200, result(&seen.message, json!({ "tools": [tool] })))
            }
            "tools/call" => reply(400, error(&seen.message, -32020, Value::Null)),
            _ => seen.as_in(modern),
        });
        assert!(!failure(site.toolkit().call("s/work", ()).await).may_have_run());
        assert_eq!(site.log.count("tools/call"), 1);
    });
}

#[test]
fn a_header_mismatch_lists_tools_and_sends_once_more() {
    for (region, works) in [("eu", true), ("never", false)] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match &*seen.what {
                "tools/list" if !seen.is_first("tools/list") => {
                    let schema = json!({ "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
                    reply(
                        200,
                        result(
                            &seen.message,
                            json!({ "tools": [{ "name": "work", "inputSchema": schema }] }),
                        ),
                    )
                }
                "tools/call" if seen.header("mcp-param-region") != Some(region) => {
                    reply(400, error(&seen.message, -32020, Value::Null))
                }
                _ => seen.as_in(modern),
            });
            assert_eq!(
                site.toolkit().call("s/work", json!({ "region": "eu" })).await.is_ok(),
                works
            );
            assert_eq!(
                site.log.all()[1..],
                ["tools/list", "tools/call", "tools/list", "tools/call"]
            );
        });
    }
}

#[test]
fn a_version_error_moves_the_call_to_a_shared_version_once() {
    for (status, supported, sends, outcome) in [
        (400, "2025-11-25", 2, Ok(())),
        (400, "2026-07-28", 2, Err(FailureKind::RpcError)),
        (400, "2099-01-01", 1, Err(FailureKind::RpcError)),
        (500, "2025-11-25", 1, Err(FailureKind::HttpStatus)),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| {
                match (&*seen.what, seen.header("mcp-protocol-version")) {
                    ("tools/call", Some("2026-07-28")) => reply(
                        status,
                        error(&seen.message, -32022, json!({ "supported": [supported] })),
                    ),
                    (_, Some("2026-07-28")) => seen.as_in(modern),
                    _ => seen.as_in(legacy),
                }
            });
            let actual = site.toolkit().call("s/work", ()).await;
            assert_eq!(if actual.is_ok() { Ok(()) } else { Err(failure(actual).kind()) }, outcome);
            assert_eq!(site.log.count("tools/call"), sends);
        });
    }
}
