//! HTTP servers: finding their era, what goes on the wire, and streams.

use ::http::Request;
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::json;

use super::fake_http::*;
use super::*;
use crate::ports::{BoxFuture, HttpClient};
use crate::{Arguments, FailureKind, Remote, TransportKind};

#[test]
fn a_modern_call_carries_its_headers_its_envelope_and_every_digit() {
    const BIG: &str = "123456789012345678901234567890";
    World::run(async |world| {
        let site = Site::new(world, |seen| match &*seen.what {
            "tools/list" => {
                let annotated = |kind| json!({ "properties": { "region": { "type": kind, "x-mcp-header": "Region" } } });
                let tools = json!([{ "name": "größe", "inputSchema": annotated("string") }, { "name": "bad", "inputSchema": annotated("number") }]);
                reply(200, result(&seen.message, json!({ "tools": tools })))
            }
            "tools/call" => {
                let headers = [
                    "mcp-protocol-version",
                    "mcp-method",
                    "mcp-name",
                    "mcp-param-region",
                    "x-team",
                    "authorization",
                ];
                let expected = [
                    "2026-07-28",
                    "tools/call",
                    "=?base64?Z3LDtsOfZQ==?=",
                    "eu",
                    "blue",
                    "Basic bWU6cEBzcw==",
                ];
                assert_eq!(headers.map(|name| seen.header(name).unwrap()), expected);
                let meta = &seen.message["params"]["_meta"];
                assert_eq!(
                    (&meta["traceparent"], &meta["io.modelcontextprotocol/clientCapabilities"]),
                    (&json!("t"), &json!({ "elicitation": { "form": {}, "url": {} } }))
                );
                assert!(str::from_utf8(seen.request.body()).unwrap().contains(BIG));
                reply(
                    200,
                    format!(
                        r#"{{"jsonrpc":"2.0","id":{},"result":{{"z":{BIG},"a":1.50}}}}"#,
                        seen.message["id"]
                    ),
                )
            }
            _ => seen.as_in(modern),
        });
        let configured =
            [("Mcp-Method", "forged"), ("Mcp-Param-Region", "forged"), ("X-Team", "blue")];
        let remote = Remote::new("http://me:p%40ss@server.test/mcp").unwrap();
        let remote = configured
            .into_iter()
            .fold(remote, |remote, (name, value)| remote.header(name, value).unwrap());
        let toolkit = site.toolkit_with(remote, |_| {});
        let arguments =
            Arguments::from_json(&format!("{{\n\"n\": {BIG}\n}}")).unwrap().text("region", "eu");
        let result = toolkit.call("s/größe", arguments).meta("traceparent", "t").await.unwrap();
        assert_eq!(result.raw().get(), format!(r#"{{"z":{BIG},"a":1.50}}"#));
        let tools = toolkit.tools().await.unwrap();
        assert_eq!(tools.len(), 1);
        assert!(tools.problems()[0].to_string().contains("`bad` is skipped"));
    });
}

#[test]
fn a_refused_probe_falls_back_and_only_a_5xx_is_probed_again() {
    for (status, body, probes) in
        [(400, "", 1), (404, "<html>", 1), (200, "hello", 1), (202, "", 1), (500, "", 2)]
    {
        World::run(async |world| {
            let site = Site::new(world, move |seen| {
                if seen.what == "server/discover" {
                    reply(status, body)
                } else {
                    seen.as_in(legacy)
                }
            });
            assert_eq!(
                [protocol(&site.toolkit()).await, protocol(&site.toolkit()).await],
                ["2025-11-25"; 2]
            );
            assert_eq!(site.log.count("server/discover"), probes, "{status}");
        });
    }
}

#[test]
fn some_replies_to_the_probe_end_the_start() {
    let refusal = |code, data| error(&json!({ "id": 1 }), code, data).to_string();
    for (status, body, kind, says) in [
        (407, String::new(), FailureKind::HttpStatus, "407"),
        (429, refusal(-32000, Value::Null), FailureKind::HttpStatus, "429"),
        (400, refusal(-32020, Value::Null), FailureKind::RpcError, "-32020"),
        (
            400,
            refusal(-32022, json!({ "supported": ["2099-01-01"] })),
            FailureKind::RpcError,
            "2024-11-05; the server speaks 2099-01-01",
        ),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |_| reply(status, &body));
            let failure = failure(site.toolkit().call("s/work", ()).await);
            assert!(
                failure.kind() == kind
                    && failure.message().contains(says)
                    && !failure.may_have_run(),
                "{failure:?}"
            );
            assert_eq!(site.log.all(), ["server/discover"]);
        });
    }
}

#[test]
fn the_newest_shared_legacy_version_is_used_and_the_session_is_ended() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match &*seen.what {
            "server/discover" => reply(
                400,
                error(&seen.message, -32022, json!({ "supported": ["2025-03-26", "2025-06-18"] })),
            ),
            "initialize" => with_header(seen.as_in(legacy), "mcp-session-id", "one"),
            _ => {
                let headers = ["mcp-session-id", "mcp-protocol-version", "mcp-method"]
                    .map(|name| seen.header(name));
                assert_eq!(headers, [Some("one"), Some("2025-06-18"), None]);
                seen.as_in(legacy)
            }
        });
        let toolkit = site.toolkit();
        assert_eq!(protocol(&toolkit).await, "2025-06-18");
        toolkit.shutdown().await;
        assert_eq!(site.log.count("DELETE"), 1);
    });
}

#[test]
fn a_remembered_era_that_stops_working_is_probed_again() {
    World::run(async |world| {
        assert_eq!(
            protocol(&Site::new(world, |seen| seen.as_in(legacy)).toolkit()).await,
            "2025-11-25"
        );
        let upgraded = Site::new(world, |seen| seen.as_in(modern));
        assert_eq!(protocol(&upgraded.toolkit()).await, "2026-07-28");
        assert_eq!(upgraded.log.all(), ["initialize", "server/discover", "tools/list"]);
    });
}

#[test]
fn only_a_handshake_follows_a_redirect_and_only_on_the_same_server() {
    for (location, works) in [("/mcp/", true), ("http://elsewhere.test/mcp/", false)] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match seen.request.uri().path() {
                "/mcp/" => seen.as_in(modern),
                _ => with_header(reply(307, ""), "location", location),
            });
            assert_eq!(site.toolkit().call("s/work", ()).await.is_ok(), works);
        });
    }
}

fn old_sse_site(world: &World, endpoint: &'static str) -> Site {
    let (replies, stream) = async_channel::unbounded();
    Site::new(world, move |seen| match (seen.request.uri().path(), &*seen.what) {
        ("/mcp", "GET") => events(
            stream::iter([format!("event: endpoint\ndata: {endpoint}\n\n")]).chain(stream.clone()),
        ),
        ("/moved", _) => with_header(reply(307, ""), "location", "/messages"),
        ("/messages", _) => {
            legacy(&seen.message).map(|answer| replies.try_send(data(&answer)));
            reply(202, "Accepted")
        }
        _ => reply(405, ""),
    })
}

/// Passes requests on, but never gives the response to a POST of `initialize` at `/messages`.
struct SlowToAccept(Site);

impl HttpClient for SlowToAccept {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Reply> {
        let is_slow = request.uri().path() == "/messages" && self.0.log.count("initialize") == 1;
        let response = self.0.send(request);
        if is_slow { Box::pin(std::future::pending()) } else { response }
    }
}

#[test]
fn an_old_servers_redirect_counts_though_its_reply_overtakes_the_post() {
    World::run(async |world| {
        let site = old_sse_site(world, "/moved");
        let toolkit = site.toolkit_with(Remote::new(URL).unwrap().expect_sse(), |setup| {
            setup.http = Some(Arc::new(SlowToAccept(site.clone())));
        });
        assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
    });
}

#[test]
fn a_bare_url_may_be_an_old_sse_server() {
    World::run(async |world| {
        let site = old_sse_site(world, "/messages?session=1");
        let toolkit = site.toolkit();
        assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
        toolkit.shutdown().await;
        assert_eq!(site.toolkit().servers().await[0].transport, Some(TransportKind::Sse));
        assert_eq!((site.log.count("server/discover"), site.log.count("initialize")), (1, 3));
    });
}

#[test]
fn an_old_sse_server_cannot_send_our_headers_elsewhere() {
    World::run(async |world| {
        let failure = failure(
            old_sse_site(world, "http://elsewhere.test/messages")
                .toolkit()
                .call("s/work", ())
                .await,
        );
        assert!(failure.message().contains("another host"), "{failure}");
    });
}

#[test]
fn a_stream_gives_progress_and_ends_at_our_response_without_closing() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match &*seen.what {
            "tools/call" => {
                let messages = [
                    progress(&seen.message, 7),
                    text(&json!({ "id": 99 }), "not ours"),
                    text(&seen.message, "ours"),
                ];
                events(
                    stream::iter(messages.map(|message| data(&message))).chain(stream::pending()),
                )
            }
            _ => seen.as_in(modern),
        });
        let (reports, log) = (site.log.clone(), &site.log);
        let call = site
            .toolkit()
            .call("s/work", ())
            .on_progress(move |report| reports.push(report.progress.to_string()));
        assert_eq!(
            (call.await.unwrap().text().as_str(), log.count("7"), world.seconds()),
            ("ours", 1, 0)
        );
    });
}

#[test]
fn a_closed_stream_is_resumed_only_in_the_legacy_era() {
    for (script, resumes) in [(legacy as fn(&Value) -> Option<Value>, true), (modern, false)] {
        World::run(async |world| {
            let call = Mutex::new(Value::Null);
            let site = Site::new(world, move |seen| match &*seen.what {
                "tools/call" => {
                    *call.lock().unwrap() = seen.message.clone();
                    events(stream::iter([
                        "id: e1\nretry: 2000\ndata:\n\nid: e2\ndata: {\"jsonrpc\":\"2.".to_owned(),
                    ]))
                }
                "GET" if seen.header("last-event-id").is_some() => {
                    assert_eq!(seen.header("last-event-id"), Some("e1"));
                    events(stream::iter([data(&text(&call.lock().unwrap(), "resumed"))]))
                }
                _ => seen.as_in(script),
            });
            let outcome = site.toolkit().call("s/work", ()).await;
            if resumes {
                assert_eq!((outcome.unwrap().text().as_str(), world.seconds()), ("resumed", 2));
            } else {
                assert!(failure(outcome).may_have_run());
                assert_eq!((site.log.count("GET"), world.seconds()), (0, 0));
            }
            assert_eq!(site.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn resuming_outlasts_an_outage_and_quiet_connections_but_not_a_server_that_only_closes() {
    // What the server does with each GET before the last: its status, and how long it stays open.
    for (status, open_for, gets, is_resumed) in
        [(503, 0, 6, true), (200, 2, 10, true), (200, 0, 7, false), (410, 0, 2, false)]
    {
        World::run(async |world| {
            let call = Mutex::new(Value::Null);
            let runtime = world.runtime.clone();
            let resumes = Log::default();
            let site = Site::new(world, move |seen| match &*seen.what {
                "tools/call" => {
                    *call.lock().unwrap() = seen.message.clone();
                    events(stream::iter(["id: e1\ndata:\n\n".to_owned()]))
                }
                "GET" if seen.header("last-event-id").is_some() => {
                    resumes.push("GET");
                    if resumes.count("GET") == gets {
                        events(stream::iter([data(&text(&call.lock().unwrap(), "resumed"))]))
                    } else if status == 200 {
                        let quiet = runtime.sleep(Duration::from_secs(open_for));
                        events(stream::once(quiet).map(|()| ":\n\n".to_owned()))
                    } else {
                        reply(status, "")
                    }
                }
                _ => seen.as_in(legacy),
            });
            let outcome = site.toolkit().call("s/work", ()).await;
            if is_resumed {
                assert_eq!(outcome.unwrap().text(), "resumed");
            } else {
                assert!(failure(outcome).may_have_run());
            }
            assert_eq!(site.log.count("tools/call"), 1);
        });
    }
}

#[test]
fn a_get_stream_whose_last_event_is_forgotten_is_opened_anew() {
    World::run(async |world| {
        let ids = Log::default();
        let seen_ids = ids.clone();
        let site = Site::new(world, move |seen| {
            if seen.what != "GET" {
                return seen.as_in(legacy);
            }
            seen_ids.push(seen.header("last-event-id").unwrap_or("none"));
            match seen.log.count("GET") {
                1 => events(stream::iter(["id: e1\ndata:\n\n".to_owned()])),
                2 => reply(400, ""),
                _ => events(stream::pending()),
            }
        });
        let toolkit = site.toolkit();
        toolkit.call("s/work", ()).await.unwrap();
        world.pass(30).await;
        assert_eq!(ids.all(), ["none", "e1", "none"]);
    });
}

#[test]
fn a_timeout_posts_a_cancellation_only_in_the_legacy_era() {
    for (script, cancellations) in [(legacy as fn(&Value) -> Option<Value>, 1), (modern, 0)] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| {
                if seen.what == "tools/call" {
                    events(stream::pending())
                } else {
                    seen.as_in(script)
                }
            });
            let toolkit = site.toolkit();
            assert_eq!(failure(toolkit.call("s/work", ()).await).kind(), FailureKind::Timeout);
            toolkit.shutdown().await;
            assert_eq!(site.log.count("notifications/cancelled"), cancellations);
        });
    }
}

#[test]
fn no_credential_shows_in_an_error_or_in_debug_output() {
    World::run(async |world| {
        let site = Site::new(world, |seen| {
            let echo = format!(
                "{} {}",
                seen.request.uri().query().unwrap(),
                &seen.header("authorization").unwrap()[7..]
            );
            reply(
                403,
                json!({ "jsonrpc": "2.0", "error": { "code": -1, "message": echo, "data": [echo] } }),
            )
        });
        let remote = Remote::new("http://server.test/SECRET-path?key=SECRET-query").unwrap();
        let remote = remote.header("Authorization", "Bearer SECRET-token").unwrap();
        let mut shown = String::new();
        let toolkit = site.toolkit_with(remote, |setup| shown = format!("{setup:?}"));
        let error = toolkit.call("s/work", ()).await.unwrap_err();
        shown += &format!("{toolkit:?} {error} {error:?}");
        assert!(shown.contains("[redacted]") && !shown.contains("SECRET"), "{shown}");
    });
}
