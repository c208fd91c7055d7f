//! HTTP servers, and what stands before them.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use pegboard_tests::{Binding, Http2Fault, Http2Server, Listener, Quirk, QuirkyServer, TestCa};
use serde_json::json;

use crate::live_host::LiveHost;
use crate::nginx::Nginx;
use crate::{Ran, Scratch};

/// A home whose server `s` is at `url`.
fn with_url(url: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", format!("[servers.s]\nurl = '{url}'"));
    scratch
}

/// A gateway that lists `s_work`.
fn gateway(command: &mut Command) -> LiveHost {
    let mut host = LiveHost::start(command);
    assert_eq!(host.call("s_work")["result"]["content"][0]["text"], "done");
    host
}

fn is_called_once(bindings: &[Binding], quirk: Quirk) {
    for binding in bindings {
        let server = QuirkyServer::start(*binding, quirk);
        with_url(&server.listener.url()).run("call s/work").exits(0).prints("done\n");
        assert_eq!(server.count("tools/call"), 1);
    }
}

#[test]
fn a_probe_that_gets_422_is_followed_by_initialize() {
    is_called_once(&Binding::ALL, Quirk::RefusesProbe(422));
}

#[test]
fn a_probe_that_a_filter_forbids_is_followed_by_initialize() {
    is_called_once(&Binding::ALL, Quirk::RefusesProbe(403));
}

#[test]
fn after_a_restart_and_a_bare_401_the_next_call_works() {
    for binding in Binding::ALL {
        let server = QuirkyServer::start(binding, Quirk::None);
        let scratch = with_url(&server.listener.url());
        let mut host = gateway(&mut scratch.command("serve"));
        server.restart();
        let [first, next] = [(); 2].map(|()| host.call("s_work").to_string());
        assert!(next.contains("done") && !first.contains("sign"), "{first}\n{next}");
        assert_eq!(server.count("tools/call"), 3);
    }
}

/// The event streams stay open, so a reader that waited for their end would time out.
#[test]
fn a_gzipped_reply_is_decoded_as_it_comes() {
    is_called_once(&Binding::ALL, Quirk::Gzips);
}

#[test]
fn a_compression_bomb_is_stopped_at_the_limit() {
    let server = QuirkyServer::start(Binding::Json, Quirk::SendsBomb);
    let scratch = with_url(&server.listener.url());
    let mut call = scratch.command("call s/work");
    Ran::of(call.env("PEGBOARD_LIMITS_MESSAGE_BYTES", "1000000"))
        .exits(6)
        .says("limit of 1000000 bytes");
}

/// Both entries have one origin, and the balancer fails a request that has the other's cookie.
#[test]
fn each_connection_sends_its_own_cookies_back() {
    for binding in Binding::ALL {
        let server = QuirkyServer::start(binding, Quirk::Balances);
        let scratch = Scratch::new();
        let url = server.listener.url();
        let entries = format!("[servers.s]\nurl = '{url}'\n[servers.t]\nurl = '{url}/'");
        scratch.write("home/pegboard.toml", entries);
        let mut host = gateway(&mut scratch.command("serve"));
        for tool in ["t_work", "s_work"] {
            assert_eq!(host.call(tool)["result"]["content"][0]["text"], "done");
        }
    }
}

#[test]
fn a_listing_waits_as_long_as_it_is_asked_to() {
    for binding in Binding::ALL {
        let server = QuirkyServer::start(binding, Quirk::Throttles("tools/list"));
        let ran = with_url(&server.listener.url()).run("tools --json").exits(0);
        assert_eq!(ran.column("name"), ["work"]);
    }
}

#[test]
fn an_old_event_stream_is_followed_to_its_new_path() {
    is_called_once(&[Binding::Sse], Quirk::Redirects);
}

#[test]
fn tools_that_are_not_declared_are_listed() {
    is_called_once(&Binding::ALL, Quirk::DeclaresNothing);
}

/// Runs `line` with the variable `name` set to a file that holds `pem`.
fn trusting(scratch: &Scratch, name: &str, pem: &str, line: &str) -> Command {
    scratch.write("ca.pem", pem);
    let mut command = scratch.command(line);
    command.env(name, scratch.path("ca.pem"));
    command
}

#[test]
fn an_authority_that_the_environment_names_is_trusted() {
    let (server, ca) = (QuirkyServer::start(Binding::Json, Quirk::None), TestCa::new());
    let front = ca.front(&server.listener);
    for name in ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"] {
        let scratch = with_url(&front.url());
        Ran::of(&mut trusting(&scratch, name, &ca.pem, "call s/work")).exits(0).prints("done\n");
    }
}

#[test]
fn an_entry_cannot_name_an_authority_and_the_error_says_who_can() {
    let (server, ca) = (QuirkyServer::start(Binding::Json, Quirk::None), TestCa::new());
    let (front, scratch) = (ca.front(&server.listener), Scratch::new());
    scratch.write("ca.pem", &ca.pem);
    let variables = json!({ "NODE_EXTRA_CA_CERTS": scratch.path("ca.pem") });
    let entry = json!({ "url": front.url(), "env": variables });
    scratch.write("mcp.json", json!({ "mcpServers": { "s": entry } }).to_string());
    // A machine may have no authorities of its own.
    let other = TestCa::new().pem;
    scratch.write("other.pem", other);
    let mut call = scratch.command("--config mcp.json call s/work");
    Ran::of(call.env("SSL_CERT_FILE", scratch.path("other.pem")))
        .exits(3)
        .says("PEM file in NODE_EXTRA_CA_CERTS");
}

#[test]
fn a_file_with_no_authority_in_it_costs_only_a_warning() {
    let server = QuirkyServer::start(Binding::Json, Quirk::None);
    let scratch = with_url(&server.listener.url());
    Ran::of(&mut trusting(&scratch, "NODE_EXTRA_CA_CERTS", "nothing", "call s/work"))
        .prints("done\n")
        .says("NODE_EXTRA_CA_CERTS is not used");
}

/// This server is no hub and no issuer. Its 405 shows that TLS let the request through.
#[test]
fn the_model_is_fetched_with_the_same_authorities() {
    let (server, ca) = (QuirkyServer::start(Binding::Json, Quirk::None), TestCa::new());
    let (front, scratch) = (ca.front(&server.listener), Scratch::new());
    let mut pull = trusting(&scratch, "NODE_EXTRA_CA_CERTS", &ca.pem, "model pull");
    Ran::of(pull.env("HF_ENDPOINT", front.url())).exits(3).says("HTTP 405");
}

#[test]
fn a_sign_in_looks_for_its_issuer_with_the_same_authorities() {
    let (server, ca) = (QuirkyServer::start(Binding::Json, Quirk::None), TestCa::new());
    let front = ca.front(&server.listener);
    let scratch = with_url(&front.url());
    Ran::of(&mut trusting(&scratch, "NODE_EXTRA_CA_CERTS", &ca.pem, "login s"))
        .never_shows("certificate")
        .says("HTTP 405");
}

/// A SOCKS5 proxy that knows one name, `server.test`, and leads it to `server`.
fn socks_proxy(server: &Listener) -> SocketAddr {
    let (socket, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
    let address = socket.local_addr().unwrap();
    thread::spawn(move || {
        for client in socket.incoming().flatten() {
            thread::spawn(move || relay(client, server));
        }
    });
    address
}

fn relay(mut client: TcpStream, server: SocketAddr) -> io::Result<u64> {
    const GREETING: &[u8] = b"\x05\x01\x00";
    const CONNECT: &[u8] = b"\x05\x01\x00\x03\x0bserver.test\x00\x50";
    const CONNECTED: &[u8] = b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00";
    for (expected, reply) in [(GREETING, &b"\x05\x00"[..]), (CONNECT, CONNECTED)] {
        let mut request = vec![0; expected.len()];
        client.read_exact(&mut request)?;
        assert_eq!(request, expected);
        client.write_all(reply)?;
    }
    let mut server = TcpStream::connect(server)?;
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut server)
}

#[test]
fn a_socks_proxy_is_used_and_resolves_the_name() {
    for binding in Binding::ALL {
        let server = QuirkyServer::start(binding, Quirk::None);
        let proxy = format!("socks5h://{}", socks_proxy(&server.listener));
        let scratch = with_url("http://server.test/mcp");
        Ran::of(scratch.command("call s/work").env("ALL_PROXY", proxy)).exits(0).prints("done\n");
    }
}

#[test]
fn a_stream_that_the_server_never_began_is_sent_again() {
    let ca = TestCa::new().for_http2();
    for (fault, code, arrivals) in [
        (Http2Fault::GoAwayBefore, 0, 2),
        (Http2Fault::Refuse, 0, 2),
        (Http2Fault::GoAwayAfter, 6, 1),
    ] {
        let server = Http2Server::start("tools/call", fault, 1);
        let front = ca.front(&server.listener);
        let scratch = with_url(&front.url());
        Ran::of(&mut trusting(&scratch, "SSL_CERT_FILE", &ca.pem, "call s/work")).exits(code);
        assert_eq!(server.arrivals(), arrivals, "{fault:?}");
    }
}

#[test]
#[ignore = "needs nginx"]
fn real_nginx_ends_connections_and_every_call_runs_once() {
    const ROUNDS: usize = 100;
    const AT_ONCE: usize = 32;
    let (server, ca) = (QuirkyServer::start(Binding::Json, Quirk::None), TestCa::new());
    let upstream = server.listener.address();
    let locations =
        format!("keepalive_requests 50; location / {{ proxy_pass http://{upstream}; }}");
    let of_nginx = Scratch::new();
    let nginx = Nginx::with_http2(&of_nginx, &ca.server_pem, &locations);
    let scratch = with_url(&format!("{}/mcp", nginx.origin));
    let mut host = gateway(&mut trusting(&scratch, "SSL_CERT_FILE", &ca.pem, "serve"));
    let mut failures = Vec::new();
    for _ in 0..ROUNDS {
        for id in [(); AT_ONCE].map(|()| host.begin("tools/call", json!({ "name": "s_work" }))) {
            let response = host.wait_for(|message| message["id"] == id);
            if response["result"]["content"][0]["text"] != "done" {
                failures.push(response);
            }
        }
    }
    assert!(failures.is_empty(), "{} failed, as in {}", failures.len(), failures[0]);
    assert_eq!(server.count("tools/call"), 1 + ROUNDS * AT_ONCE);
    assert!(of_nginx.read("access.log").contains("HTTP/2"));
}
