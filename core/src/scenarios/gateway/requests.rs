//! Requests that are malformed, too large, too slow, too many, or from a stranger.

use super::*;
use crate::gateway::Tokens;

#[test]
fn each_bad_request_gets_its_status_and_starts_nothing() {
    World::run(async |world| {
        let program = Program::answering(world, modern);
        let host =
            host(world, &program, Mode::Direct, |setup| setup.limits.message_bytes = 2000).await;
        let call = |arguments: &str| {
            host.request("tools/call", json!({ "name": "s_work", "arguments": "RAW" }), arguments)
        };
        let with = |name: &'static str, value: Option<&str>| {
            let mut request = call("{}");
            request.headers_mut().remove(name);
            request.headers_mut().extend(
                value.map(|value| (::http::HeaderName::from_static(name), value.parse().unwrap())),
            );
            request
        };
        for (request, status) in [
            (with("authorization", None), 401),
            (with("origin", Some("https://evil.test")), 403),
            (with("origin", Some("null")), 403),
            (with("host", Some("localhost.evil.test")), 403),
            (with("content-type", Some("text/plain")), 415),
            (with("mcp-name", Some("s_other")), 400),
            (with("mcp-method", None), 400),
            (call("{"), 400),
            (call(&("[".repeat(200) + &"]".repeat(200))), 400),
            (call(&format!("\"{}\"", "x".repeat(2000))), 413),
            (call("{}").map(|_| stream::pending().boxed()), 408),
            (host.post(&[], r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#.to_owned()), 400),
            (
                host.post(
                    &[("mcp-session-id", "gone")],
                    r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.to_owned(),
                ),
                404,
            ),
        ] {
            let described = format!("{:?}", request.headers());
            assert_eq!(host.send(request).await.0, status, "{described}");
        }
        assert_eq!(program.log.all(), [""; 0]);
    });
}

#[test]
fn overload_is_refused_at_once_and_passes() {
    World::run(async |world| {
        let host = host(world, &Program::answering(world, modern), Mode::Direct, |setup| {
            (setup.limits.requests, setup.limits.sessions) = (1, 1)
        })
        .await;
        let status = async |method, params| host.send(host.request(method, params, "")).await.0;
        let listen = json!({ "notifications": {} });
        let _open = host.begin("subscriptions/listen", listen.clone()).await;
        assert_eq!(status("subscriptions/listen", listen).await, 503);
        assert_eq!(status("server/discover", json!({})).await, 200, "streams are counted apart");

        let endless = |start: Vec<u8>| {
            host.post(&[], String::new())
                .map(|_| stream::iter([Ok(start.into())]).chain(stream::pending()).boxed())
        };
        let mut slow = Box::pin(host.send(endless(Vec::new())));
        assert!((&mut slow).now_or_never().is_none());
        assert_eq!(status("tools/list", json!({})).await, 503);
        assert_eq!(
            host.send(endless(vec![b' '; 100_000])).await.0,
            503,
            "its body isn't waited for"
        );
        drop(slow);
        let first = host.clone().in_era(true).await;
        let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": { "protocolVersion": "2025-11-25" } });
        assert_eq!(host.send(host.post(&[], greeting.to_string())).await.0, 503);
        world.pass(60).await;
        assert_eq!(host.in_era(true).await.tools().await, ["s_work"]);
        assert_eq!(first.send(first.request("ping", json!({}), "")).await.0, 404);
    });
}

#[test]
fn a_token_stops_at_its_expiry_and_at_once_when_revoked() {
    World::run(async |world| {
        let (tokens, grants) =
            (Tokens::new(world.clone(), world.runtime.clone()), ["tools/*".to_owned()]);
        let brief = tokens.create("brief", &grants, Some(Duration::from_secs(10))).await.unwrap();
        let lasting = tokens.create("lasting", &grants, None).await.unwrap();
        assert!(
            tokens.create("brief", &grants, None).await.is_err()
                && tokens.create("a", &["tools/s".to_owned()], None).await.is_err()
        );
        assert!(
            !world
                .records
                .lock()
                .unwrap()
                .values()
                .any(|bytes| String::from_utf8_lossy(bytes).contains(&lasting))
        );
        let endpoint = gateway(world, &Program::answering(world, modern), None, |_| {})
            .await
            .unwrap()
            .endpoint()
            .authenticator(tokens.clone());
        let host = Host {
            endpoint: endpoint.build().unwrap(),
            token: lasting.leak(),
            session: None,
            name: "a-host",
            capabilities: json!({}),
        };
        let status =
            async |host: &Host| host.send(host.request("server/discover", json!({}), "")).await.0;
        let (brief, open) = (
            host.with_token(brief.leak()),
            host.begin("subscriptions/listen", json!({ "notifications": {} })).await,
        );
        assert_eq!(status(&brief).await, 200);
        world.pass(10).await;
        assert_eq!([status(&brief).await, status(&host).await], [401, 200]);
        tokens.revoke("lasting").await.unwrap();
        // Its acknowledgement was sent while the token was good.
        assert_eq!((status(&host).await, open.count().await), (401, 1));
    });
}
