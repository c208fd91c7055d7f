//! Whatever goes wrong after a server has a call, it runs that call once.

use std::time::Duration;

use pegboard::{Error, FailureKind};
use pegboard_tests::{CountingServer, Era, Fault, TestCa};

use crate::stack::Stack;

const SHORT_BODY: &str = "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"jsonrpc\":";
const NO_JSON: &str = "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>";
const EMPTY_STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: hello\n\n";
const BROKEN_STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\nd\r\nid: 1\ndata:\n\n\r\n";
const INTERNAL_ERROR: &str =
    "HTTP/1.1 200 OK\r\n\r\n{\"jsonrpc\":\"2.0\",\"error\":{\"code\":-32603,\"message\":\"x\"}}";

/// Each fault, the failure that it gives, and whether that says the call may have run.
const FAULTS: &[(Fault, FailureKind, bool)] = &[
    (Fault::Close(""), FailureKind::Transport, true),
    (Fault::Reset, FailureKind::Transport, true),
    (Fault::Close("HTTP/1.1 200"), FailureKind::Transport, true),
    (Fault::Close("not HTTP\r\n\r\n"), FailureKind::Transport, true),
    (Fault::Close(SHORT_BODY), FailureKind::Transport, true),
    (Fault::Close(EMPTY_STREAM), FailureKind::Transport, true),
    (Fault::Close(BROKEN_STREAM), FailureKind::Transport, true),
    (Fault::Close(NO_JSON), FailureKind::MalformedBody, true),
    (Fault::Status("202 Accepted"), FailureKind::MalformedBody, true),
    (Fault::Close(INTERNAL_ERROR), FailureKind::RpcError, true),
    (Fault::Stall(""), FailureKind::Timeout, true),
    (Fault::Stall(SHORT_BODY), FailureKind::Timeout, true),
    (Fault::Status("500 Internal Server Error"), FailureKind::HttpStatus, true),
    (Fault::Status("502 Bad Gateway"), FailureKind::HttpStatus, true),
    (Fault::Status("503 Service Unavailable\r\nretry-after: 0"), FailureKind::HttpStatus, true),
    (Fault::Status("520 Unknown"), FailureKind::HttpStatus, true),
    (Fault::Status("303 See Other\r\nlocation: /mcp"), FailureKind::HttpStatus, true),
    (Fault::Status("307 Temporary Redirect\r\nlocation: /mcp"), FailureKind::HttpStatus, false),
    (Fault::Status("429 Too Many Requests\r\nretry-after: 0"), FailureKind::HttpStatus, false),
    (Fault::Status("401 Unauthorized\r\nwww-authenticate: Bearer"), FailureKind::Auth, false),
];

#[test]
fn a_call_runs_once_under_every_fault() {
    Stack::each(async |stack| under_every_fault(stack, None).await);
}

#[test]
fn a_call_runs_once_under_every_fault_behind_tls() {
    Stack::each(async |stack| under_every_fault(stack, Some(&TestCa::new())).await);
}

async fn under_every_fault(stack: Stack, ca: Option<&TestCa>) {
    let cases = [Era::Modern, Era::Legacy]
        .into_iter()
        .flat_map(|era| FAULTS.iter().map(move |case| (era, *case)));
    futures::future::join_all(cases.map(async |(era, (fault, kind, may_have_run))| {
        let server = CountingServer::start(era, fault);
        let front = ca.map(|ca| ca.front(&server.listener));
        let toolkit = stack.toolkit(crate::http(front.as_ref().unwrap_or(&server.listener)), ca);
        let seconds = if kind == FailureKind::Timeout { 2 } else { 60 };
        let outcome = toolkit.call("s/work", ()).timeout(Duration::from_secs(seconds)).await;
        toolkit.shutdown().await;
        let Err(Error::Server(failure)) = outcome else { panic!("{era:?} {fault:?}: {outcome:?}") };
        assert_eq!(
            (server.runs(), failure.kind(), failure.may_have_run()),
            (1, kind, may_have_run),
            "{era:?} {fault:?}: {failure}"
        );
    }))
    .await;
}
