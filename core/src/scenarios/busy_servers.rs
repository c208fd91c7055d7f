//! Servers that are too busy to take a request, or put too much on a shared stream.

use bytes::Bytes;
use futures::future::{FutureExt, join, join_all};
use futures::{StreamExt, stream};

use super::fake_child::Program;
use super::fake_http::{Site, data, events, reply, with_header};
use super::narrow_pipe::narrow;
use super::*;
use crate::ports::{Child, HttpError, Launcher};
use crate::{FailureKind, Remote};

/// Its children read nothing from the first second until the hundredth.
struct Busy(World, Program);

impl Launcher for Busy {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        let mut child = self.1.launch(command)?;
        let world = self.0.clone();
        let is_reading = move || {
            let now = world.seconds();
            let wait = if now == 0 { 0 } else { 100_u64.saturating_sub(now) };
            world.runtime.sleep(Duration::from_secs(wait))
        };
        narrow(&self.0, &mut child, is_reading, |_| {});
        Ok(child)
    }
}

/// Makes 40 calls at once when the server has stopped reading, and gives their failures.
async fn crowd(world: &World, program: &Program) -> (Toolkit, Vec<Failure>) {
    let toolkit = program.toolkit_with(|setup| {
        setup.launcher = Some(Arc::new(Busy(world.clone(), program.clone())));
        setup.limits.timeout = Duration::from_secs(5);
    });
    toolkit.call("s/work", ()).await.unwrap();
    world.pass(1).await;
    program.log.take();
    let call = async |_| failure(toolkit.call("s/work", json!({ "a": "x".repeat(700) })).await);
    let failures = join_all((0..40).map(call)).await;
    (toolkit, failures)
}

#[test]
fn a_call_that_times_out_is_withdrawn_if_unsent_and_cancelled_if_sent() {
    for server in [legacy, modern] {
        World::run(async |world| {
            let program = Program::answering(world, server);
            let (toolkit, failures) = crowd(world, &program).await;
            world.pass(200).await;

            let (sent, unsent): (Vec<_>, Vec<_>) =
                failures.into_iter().partition(Failure::may_have_run);
            assert!((1..10).contains(&sent.len()), "{}", sent.len());
            assert_eq!(program.log.count("tools/call"), sent.len());
            assert_eq!(program.log.count("notifications/cancelled"), sent.len());
            for failure in unsent {
                assert_eq!(failure.kind(), FailureKind::Timeout);
                assert!(failure.message().contains("has been withdrawn"), "{failure}");
            }
            assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
        });
    }
}

#[test]
fn a_crash_is_no_doubt_for_the_calls_that_were_not_sent_yet() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let first = pipes.serve_until("tools/call", modern).await;
            pipes.print(text(&first, ""));
            pipes.world.pass(3).await;
            1
        });
        let (_toolkit, failures) = crowd(world, &program).await;
        assert!(failures.iter().all(|failure| failure.kind() == FailureKind::Transport));
        assert!(failures[0].may_have_run() && !failures[39].may_have_run());
    });
}

/// A result past the limit, with the id last, as the TypeScript SDK writes it.
fn long_reply(request: &Value) -> String {
    let result = json!({ "content": [{ "type": "text", "text": "\"id\":1}".repeat(2000) }] });
    format!(r#"{{"result":{result},"jsonrpc":"2.0","id":{}}}"#, request["id"])
}

/// Makes a call that waits for the next, and one whose reply is too large.
async fn only_the_large_call_fails(world: &World, toolkit: &Toolkit) {
    let large = async {
        world.pass(1).await;
        failure(toolkit.call("s/work", json!({ "large": true })).await)
    };
    let (small, large) = join(toolkit.call("s/work", ()).into_future(), large).await;
    assert_eq!(small.unwrap().text(), "small");
    assert!(large.may_have_run() && large.message().contains("message_bytes"), "{large}");
    assert_eq!(world.seconds(), 1);
}

#[test]
fn a_line_past_the_limit_fails_only_its_own_request() {
    World::run(async |world| {
        let program = Program::new(world, async |pipes| {
            let small = pipes.serve_until("tools/call", legacy).await;
            let large = pipes.serve_until("tools/call", legacy).await;
            let params = json!({ "data": "x".repeat(5000) });
            pipes.print(
                json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": params }),
            );
            pipes.print(json!({ "jsonrpc": "2.0", "id": "q", "method": "sampling/createMessage", "params": params }));
            let refusal = pipes.serve_until("response", legacy).await;
            assert!(refusal["error"]["message"].as_str().unwrap().contains("message_bytes"));
            pipes.print(long_reply(&large));
            pipes.print(text(&small, "small"));
            pipes.serve(legacy).await
        });
        let toolkit = program.toolkit_with(|setup| setup.limits.message_bytes = 1000);
        only_the_large_call_fails(world, &toolkit).await;
        world.pass(1).await;
        assert_eq!(["launch", "notifications/cancelled"].map(|it| program.log.count(it)), [1, 0]);
    });
}

#[test]
fn an_event_past_the_limit_fails_only_its_own_request() {
    for chunk_bytes in [1, 7, 600, 100_000] {
        World::run(async |world| {
            let (replies, stream) = async_channel::unbounded::<String>();
            let small = Mutex::new(Value::Null);
            let site = Site::new(world, move |seen| {
                if seen.what == "GET" {
                    let all = stream::iter(["event: endpoint\ndata: /messages\n\n".to_owned()]);
                    let chunks = all.chain(stream.clone()).flat_map(move |text| {
                        let chunks =
                            text.as_bytes().chunks(chunk_bytes).map(Bytes::copy_from_slice);
                        stream::iter(chunks.map(Ok).collect::<Vec<_>>())
                    });
                    let response = Ok(::http::Response::new(chunks.boxed()));
                    return with_header(response, "content-type", "text/event-stream");
                }
                if seen.message["params"]["arguments"]["large"] == true {
                    let large =
                        format!("event: message\r\ndata: {}\r\n\r\n", long_reply(&seen.message));
                    replies
                        .try_send(large + &data(&text(&small.lock().unwrap(), "small")))
                        .unwrap();
                } else if seen.what == "tools/call" {
                    *small.lock().unwrap() = seen.message.clone();
                } else if let Some(answer) = legacy(&seen.message) {
                    replies.try_send(data(&answer)).unwrap();
                }
                reply(202, "")
            });
            let remote = Remote::new(fake_http::URL).unwrap().expect_sse();
            let toolkit = site.toolkit_with(remote, |setup| setup.limits.message_bytes = 1000);
            only_the_large_call_fails(world, &toolkit).await;
            assert_eq!(site.log.count("GET"), 1);
        });
    }
}

#[test]
fn an_event_past_the_limit_does_not_end_the_listening() {
    World::run(async |world| {
        let site = Site::new(world, |seen| {
            if seen.what != "GET" {
                return seen.as_in(legacy);
            }
            let log = json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "data": "x".repeat(5000) } });
            let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
            events(stream::iter([data(&log), data(&ping)]).chain(stream::pending()))
        });
        let remote = Remote::new(fake_http::URL).unwrap();
        let toolkit = site.toolkit_with(remote, |setup| setup.limits.message_bytes = 1000);
        toolkit.call("s/work", ()).into_future().map(Result::unwrap).await;
        world.pass(1).await;
        assert_eq!(site.log.count("response"), 1);
    });
}

#[test]
fn a_call_that_times_out_between_two_refusals_has_not_run() {
    World::run(async |world| {
        let site = Site::new(world, |seen| match &*seen.what {
            "tools/call" => Err(HttpError::unprocessed(&io::Error::other("refused"))),
            _ => seen.as_in(legacy),
        });
        let toolkit = site.toolkit();
        let failure = failure(toolkit.call("s/work", ()).timeout(Duration::from_millis(40)).await);
        assert!(!failure.may_have_run() && failure.message().contains("withdrawn"), "{failure}");
        site.log.take();
        world.pass(10).await;
        assert_eq!(site.log.all(), [""; 0]);
    });
}
