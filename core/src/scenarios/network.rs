//! HTTP servers that bend the rules, and what stands before them.

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::fake_http::*;
use super::*;
use crate::ports::HttpError;
use crate::{FailureKind, Remote};

type Answer = fn(&Seen) -> Reply;

fn asking_to_wait(status: u16, time: &str) -> Reply {
    with_header(reply(status, ""), "retry-after", time)
}

/// A legacy server that gives each session the number of its handshake, and answers as `odd` says.
fn with_sessions(
    world: &World,
    odd: impl Fn(&Seen) -> Option<Reply> + Send + Sync + 'static,
) -> Site {
    Site::new(world, move |seen| {
        let session = seen.log.count("initialize").to_string();
        odd(seen).unwrap_or_else(|| with_header(seen.as_in(legacy), "mcp-session-id", &session))
    })
}

#[test]
fn the_era_is_remembered_unless_the_probe_was_refused_for_its_credential() {
    for (status, probes) in [(422, 1), (409, 1), (418, 1), (401, 2), (403, 2), (408, 2)] {
        World::run(async |world| {
            let site = with_sessions(world, move |seen| {
                (seen.what == "server/discover").then(|| reply(status, "Not this"))
            });
            for _ in 0..2 {
                assert_eq!(protocol(&site.toolkit()).await, "2025-11-25");
            }
            assert_eq!(site.log.count("server/discover"), probes, "{status}");
        });
    }
}

#[test]
fn a_probe_that_is_asked_to_sign_in_or_to_wait_is_followed_by_nothing() {
    for (status, header, value) in [
        (401, "www-authenticate", "Bearer"),
        (403, "www-authenticate", r#"Bearer error="insufficient_scope""#),
        (403, "retry-after", "600"),
        (429, "retry-after", "600"),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |_| with_header(reply(status, ""), header, value));
            let failure = failure(site.toolkit().call("s/work", ()).await);
            assert_eq!(failure.status().unwrap(), status);
            assert_eq!(site.log.all(), ["server/discover"]);
        });
    }
}

#[test]
fn the_first_refusal_is_reported_unless_a_later_one_asks_for_a_sign_in() {
    for (status, challenge, reported) in
        [(400, "", 403), (401, "", 403), (500, "", 403), (401, "Bearer", 401)]
    {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match &*seen.what {
                "server/discover" => reply(403, "Bad key"),
                _ => with_header(reply(status, ""), "www-authenticate", challenge),
            });
            let failure = failure(site.toolkit().call("s/work", ()).await);
            assert_eq!(failure.status().unwrap(), reported, "{failure}");
            assert_eq!(failure.kind(), FailureKind::Auth);
        });
    }
}

/// A server that restarts after its first listing.
fn restarting(world: &World) -> Site {
    with_sessions(world, |seen| {
        let has_restarted = seen.log.count("tools/list") > 0 && !seen.is_first("tools/list");
        (has_restarted && seen.header("mcp-session-id") == Some("1")).then(|| reply(401, ""))
    })
}

#[test]
fn calls_that_lose_their_session_to_a_bare_401_share_a_new_one_and_are_not_sent_again() {
    World::run(async |world| {
        let site = restarting(world);
        let toolkit = site.toolkit();
        names(&toolkit).await;
        for outcome in join_all((0..3).map(|_| toolkit.call("s/work", ()).into_future())).await {
            assert_eq!(failure(outcome).kind(), FailureKind::Transport);
        }
        toolkit.call("s/work", ()).await.unwrap();
        // One session between the two was only a trial.
        assert_eq!((site.log.count("initialize"), site.log.count("DELETE")), (3, 1));
        assert_eq!(site.log.count("tools/call"), 4);
    });
}

#[test]
fn a_listing_that_loses_its_session_to_a_bare_401_goes_again() {
    World::run(async |world| {
        let site = restarting(world);
        let toolkit = site.toolkit();
        names(&toolkit).await;
        world.pass(61).await;
        assert!(toolkit.tools().await.unwrap().problems().is_empty());
        assert_eq!((site.log.count("initialize"), site.log.count("tools/list")), (3, 3));
    });
}

#[test]
fn a_bare_401_that_a_new_session_would_not_cure_is_about_the_credential() {
    for (refused, handshakes) in [(&["tools/call"][..], 1), (&["tools/call", "ping"], 2)] {
        World::run(async |world| {
            let site =
                with_sessions(world, |seen| refused.contains(&&*seen.what).then(|| reply(401, "")));
            assert_eq!(failure(site.toolkit().call("s/work", ()).await).kind(), FailureKind::Auth);
            assert_eq!(
                (site.log.count("initialize"), site.log.count("tools/call")),
                (handshakes, 1)
            );
        });
    }
}

#[test]
fn a_session_outlasts_a_time_in_which_every_request_gets_a_bare_401() {
    // The outage ends before, during or after the trial of a new session.
    for refusals in 1..=3 {
        World::run(async |world| {
            let site = with_sessions(world, move |seen| {
                let log = seen.log.all();
                let first_call = log.iter().position(|what| what == "tools/call")?;
                if log.len() - first_call <= refusals {
                    return Some(reply(401, ""));
                }
                if seen.what == "tools/call" {
                    assert_eq!(seen.header("mcp-session-id"), Some("1"), "{log:?}");
                }
                None
            });
            let toolkit = site.toolkit();
            assert_eq!(failure(toolkit.call("s/work", ()).await).kind(), FailureKind::Auth);
            toolkit.call("s/work", ()).await.unwrap();
        });
    }
}

#[test]
fn a_cookie_goes_with_every_request_of_its_connection_and_into_no_error() {
    World::run(async |world| {
        let site = with_sessions(world, |seen| match &*seen.what {
            "server/discover" | "initialize" if seen.header("cookie").is_none() => {
                Some(with_header(reply(400, ""), "set-cookie", "node=SECRET-node"))
            }
            what => {
                assert_eq!(seen.header("cookie"), Some("node=SECRET-node"), "{what}");
                (what == "tools/call").then(|| reply(500, "SECRET-node is down"))
            }
        });
        let toolkit = site.toolkit();
        let error = toolkit.call("s/work", ()).await.unwrap_err().to_string();
        assert!(error.contains("[redacted] is down"), "{error}");
        toolkit.shutdown().await;
        assert_eq!((site.log.count("GET"), site.log.count("DELETE")), (1, 1));
    });
}

#[test]
fn a_request_that_runs_nothing_waits_as_it_is_asked_to() {
    for method in ["server/discover", "initialize", "tools/list"] {
        for (status, is_date) in [(429, false), (429, true), (503, false)] {
            World::run(async |world| {
                let date = world.runtime.wall_time() + Duration::from_secs(7);
                let time = if is_date { httpdate::fmt_http_date(date) } else { "7".to_owned() };
                let site = with_sessions(world, move |seen| {
                    seen.is_first(method).then(|| asking_to_wait(status, &time))
                });
                assert_eq!(names(&site.toolkit()).await, ["s/work"]);
                assert_eq!((site.log.count(method), world.seconds()), (2, 7), "{method} {status}");
            });
        }
    }
}

#[test]
fn waits_end_within_the_timeout_and_a_call_never_waits() {
    for (method, time, sends, seconds) in [
        ("tools/list", "10", 3, 20),
        ("tools/list", "0", 8, 15),
        ("tools/list", "30", 1, 0),
        ("tools/list", "1e999", 1, 0),
        ("tools/list", "soon", 1, 0),
        ("initialize", "10", 3, 20),
        ("tools/call", "1", 1, 0),
    ] {
        World::run(async |world| {
            let site = with_sessions(world, move |seen| {
                (seen.what == method).then(|| asking_to_wait(429, time))
            });
            let failure = failure(site.toolkit().call("s/work", ()).await);
            assert!(failure.status().unwrap() == 429 && !failure.may_have_run());
            assert_eq!((site.log.count(method), world.seconds()), (sends, seconds), "{time}");
        });
    }
}

#[test]
fn a_get_stream_that_is_asked_to_wait_is_opened_later() {
    World::run(async |world| {
        let site = with_sessions(world, |seen| match &*seen.what {
            "GET" if seen.is_first("GET") => Some(asking_to_wait(429, "20")),
            "GET" => Some(events(stream::pending())),
            _ => None,
        });
        let toolkit = site.toolkit();
        names(&toolkit).await;
        for (seconds, gets) in [(19, 1), (60, 2)] {
            world.pass(seconds).await;
            assert_eq!(site.log.count("GET"), gets);
        }
    });
}

#[test]
fn an_old_event_stream_follows_a_few_redirects_and_only_on_its_server() {
    for (status, location, gets, says) in [
        (301, "/mcp/", 2, "another host"),
        (308, "/mcp/", 2, "another host"),
        (307, "http://elsewhere.test/mcp/", 1, "redirect to http://elsewhere.test"),
        (307, "/mcp", 6, "redirect to http://server.test/mcp."),
    ] {
        World::run(async |world| {
            let site = Site::new(world, move |seen| match seen.request.uri().path() {
                // This ends the start, and shows that the stream was read.
                "/mcp/" => {
                    let endpoint = "event: endpoint\ndata: //elsewhere.test/\n\n".to_owned();
                    events(stream::iter([endpoint]).chain(stream::pending()))
                }
                _ if seen.what == "GET" => with_header(reply(status, ""), "location", location),
                _ => reply(405, ""),
            });
            let toolkit = site.toolkit_with(Remote::new(URL).unwrap().expect_sse(), |_| {});
            let failure = failure(toolkit.call("s/work", ()).await);
            assert!(failure.message().contains(says), "{failure}");
            assert_eq!(site.log.count("GET"), gets);
        });
    }
}

#[test]
fn a_handshake_follows_its_server_to_a_new_path_and_stays_on_https() {
    for (status, location, is_followed) in [
        (301, "/mcp/", true),
        (307, "http://server.test/mcp/", true),
        (307, "http://server.test:8000/mcp/", false),
        (302, "/mcp/", false),
    ] {
        World::run(async |world| {
            let site = with_sessions(world, move |seen| {
                let uri = seen.request.uri();
                assert_eq!((uri.scheme_str(), uri.port_u16()), (Some("https"), None));
                (uri.path() == "/mcp").then(|| with_header(reply(status, ""), "location", location))
            });
            let remote = Remote::new("https://server.test/mcp").unwrap();
            let outcome = site.toolkit_with(remote, |_| {}).call("s/work", ()).await;
            assert_eq!(outcome.is_ok(), is_followed, "{status} {location}");
        });
    }
}

#[test]
fn a_call_that_is_given_up_between_refusals_is_not_sent_again() {
    World::run(async |world| {
        let site = with_sessions(world, |seen| {
            let refusal = HttpError::unprocessed(&io::Error::other("refused stream"));
            (seen.what == "tools/call").then_some(Err(refusal))
        });
        let call = site.toolkit().call("s/work", ()).timeout(Duration::from_millis(20));
        assert_eq!(failure(call.await).kind(), FailureKind::Timeout);
        let sends = site.log.count("tools/call");
        world.pass(60).await;
        assert_eq!((sends, site.log.count("tools/call")), (4, 4));
    });
}

/// A server that declares `capabilities`, and answers a listing of anything but tools with `others`.
fn declaring(world: &World, capabilities: Value, others: Answer) -> Site {
    with_sessions(world, move |seen| match &*seen.what {
        "initialize" => {
            let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities });
            Some(reply(200, result(&seen.message, greeting)))
        }
        "prompts/list" | "resources/list" => Some(others(seen)),
        _ => None,
    })
}

#[test]
fn a_server_that_declares_no_list_is_asked_for_each() {
    let listed = |seen: &Seen| {
        reply(200, result(&seen.message, json!({ "prompts": [{ "name": "greet" }] })))
    };
    let cases: [(Answer, usize); 7] = [
        (listed, 1),
        (|seen| seen.as_in(legacy), 0),
        (|_| reply(202, ""), 0),
        (|_| reply(403, ""), 0),
        (|_| reply(404, ""), 0),
        (|_| reply(500, ""), 0),
        (|_| events(stream::pending()), 0),
    ];
    for (others, count) in cases {
        World::run(async |world| {
            let toolkit = declaring(world, json!({ "logging": {} }), others).toolkit();
            assert_eq!(names(&toolkit).await, ["s/work"]);
            let prompts = toolkit.prompts(None).await.unwrap();
            assert_eq!((prompts.len(), prompts.problems().len()), (count, 0));
            assert!(world.seconds() <= 3);
        });
    }
}

#[test]
fn a_server_that_declares_some_list_is_believed() {
    for capabilities in [json!({ "prompts": {} }), json!({ "tools": false })] {
        World::run(async |world| {
            let site = declaring(world, capabilities, |seen| seen.as_in(legacy));
            assert!(names(&site.toolkit()).await.is_empty());
            assert_eq!(site.log.count("tools/list"), 0);
        });
    }
}
