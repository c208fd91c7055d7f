//! Servers that bend the rules, and what stands before them: both stacks, and both HTTP bindings.

use pegboard::adapters::{ReqwestClient, SurfClient};
use pegboard::ports::HttpClient;
use pegboard::{Error, Remote, ServerSpec};
use pegboard_tests::{Binding, Http2Fault, Http2Server, Quirk, QuirkyServer, TestCa};

use crate::http;
use crate::stack::Stack;

#[test]
fn a_call_gets_past_each_quirk_and_runs_once() {
    let quirks = [
        Quirk::RefusesProbe(422),
        Quirk::RefusesProbe(403),
        Quirk::Gzips,
        Quirk::Balances,
        Quirk::Throttles("server/discover"),
        Quirk::Throttles("initialize"),
        Quirk::Throttles("notifications/initialized"),
        Quirk::Throttles("GET"),
        Quirk::Throttles("tools/list"),
        Quirk::Redirects,
        Quirk::DeclaresNothing,
    ];
    Stack::each(async |stack| {
        let cases = quirks.iter().flat_map(|quirk| Binding::ALL.map(|binding| (binding, *quirk)));
        futures::future::join_all(cases.map(async |(binding, quirk)| {
            let server = QuirkyServer::start(binding, quirk);
            let toolkit = stack.toolkit(http(&server.listener), None);
            let outcome = toolkit.call("s/work", ()).await;
            assert!(outcome.is_ok(), "{binding:?} {quirk:?}: {outcome:?}");
            assert_eq!(server.count("tools/call"), 1, "{binding:?} {quirk:?}");
            toolkit.shutdown().await;
        }))
        .await;
    });
}

#[test]
fn a_session_that_gets_a_bare_401_is_replaced() {
    Stack::each(async |stack| {
        for binding in Binding::ALL {
            let server = QuirkyServer::start(binding, Quirk::None);
            let toolkit = stack.toolkit(http(&server.listener), None);
            toolkit.call("s/work", ()).await.unwrap();
            server.restart();
            let error = toolkit.call("s/work", ()).await.unwrap_err();
            assert!(error.to_string().contains("knows our session"), "{binding:?}: {error}");
            toolkit.call("s/work", ()).await.unwrap();
            assert_eq!(server.count("tools/call"), 3);
        }
    });
}

#[test]
fn a_compression_bomb_stops_at_the_size_limit() {
    Stack::each(async |stack| {
        for binding in [Binding::Json, Binding::Events] {
            let server = QuirkyServer::start(binding, Quirk::SendsBomb);
            let toolkit = stack.toolkit(http(&server.listener), None);
            let mut limits = pegboard::Limits::default();
            limits.message_bytes = 1 << 20;
            let builder = pegboard::builder().server(http(&server.listener)).limits(limits);
            toolkit.reconfigure(builder.configuration());
            let error = toolkit.call("s/work", ()).await.unwrap_err();
            assert!(error.to_string().contains("limits.message_bytes"), "{binding:?}: {error}");
        }
    });
}

#[test]
fn each_refused_certificate_says_what_to_do() {
    Stack::each(async |stack| {
        let server = QuirkyServer::start(Binding::Json, Quirk::None);
        for (ca, is_trusted, host, advice) in [
            (TestCa::new(), false, "127.0.0.1", "NODE_EXTRA_CA_CERTS"),
            (TestCa::new(), true, "localhost", "a name in the URL"),
            (TestCa::with_expired_server(), true, "127.0.0.1", "clock"),
            (TestCa::with_authority_as_server(), true, "127.0.0.1", "CA:FALSE"),
        ] {
            let front = ca.front(&server.listener);
            let remote = Remote::new(&front.url().replace("127.0.0.1", host)).unwrap();
            let trusted = if is_trusted { ca } else { TestCa::new() };
            let toolkit = stack.toolkit(ServerSpec::http("s", remote), Some(&trusted));
            let error = toolkit.call("s/work", ()).await.unwrap_err().to_string();
            assert!(error.contains(advice) && !error.contains("server's entry"), "{error}");
        }
    });
}

#[test]
fn surf_says_that_it_uses_no_proxy() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // The second is loopback too, in a form that the adapter takes for the network.
    for (host, says_so) in [("127.0.0.1", false), ("[::ffff:127.0.0.1]", true)] {
        let request = pegboard::http::Request::get(format!("http://{host}:{port}/"));
        let request = request.body(Default::default()).unwrap();
        let error = async_std::task::block_on(SurfClient::new().send(request)).err().unwrap();
        assert_eq!(error.to_string().contains("surf uses no proxy"), says_so, "{error}");
    }
}

/// surf has no HTTP/2.
#[tokio::test]
async fn only_a_stream_that_never_began_is_sent_again() {
    let ca = TestCa::new().for_http2();
    // A failure is given as whether the call may have run.
    for (method, fault, times, arrivals, outcome) in [
        ("tools/call", Http2Fault::GoAwayBefore, 2, 3, Ok(())),
        ("tools/call", Http2Fault::Refuse, 2, 3, Ok(())),
        ("notifications/initialized", Http2Fault::GoAwayBefore, 1, 2, Ok(())),
        ("tools/call", Http2Fault::Refuse, usize::MAX, 21, Err(false)),
        ("tools/call", Http2Fault::GoAwayAfter, 1, 1, Err(true)),
        ("tools/call", Http2Fault::Reset, 1, 1, Err(true)),
    ] {
        let server = Http2Server::start(method, fault, times);
        let front = ca.front(&server.listener);
        let called = Stack::Tokio.toolkit(http(&front), Some(&ca)).call("s/work", ()).await;
        let actual = called.as_ref().map(|_| ()).map_err(Error::may_have_run);
        assert_eq!((server.arrivals(), actual), (arrivals, outcome), "{fault:?}: {called:?}");
    }
}

#[test]
fn a_pem_with_no_sound_certificate_is_refused_at_once() {
    const BAD: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    assert!(ReqwestClient::new().trust(BAD.as_bytes()).is_err());
    assert!(ReqwestClient::new().trust((BAD.to_owned() + &TestCa::new().pem).as_bytes()).is_ok());
}
