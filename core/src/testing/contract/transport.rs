//! The promises of [`Transport`](crate::ports::Transport), as a toolkit sees them.

use futures::future::{BoxFuture, Either, FutureExt, join_all, pending, select};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::json::Object;
use crate::model::{Arguments, Progress, ToolResult};
use crate::server::{Context, Server, Tool, ToolError};
use crate::toolkit::Toolkit;

/// Checks the transport of `toolkit`'s only server, which must have the tools of [`transport_server`].
pub async fn transport(toolkit: &Toolkit) {
    assert_eq!(toolkit.tools().await.unwrap().len(), 3, "{:?}", toolkit.servers().await);
    a_payload_arrives_unchanged(toolkit).await;
    concurrent_calls_stay_apart(toolkit).await;
    progress_and_cancellation_arrive(toolkit).await;
    toolkit.shutdown().await;
}

async fn a_payload_arrives_unchanged(toolkit: &Toolkit) {
    let pretty = Arguments::from_json("{\n\"a\": 9007199254740993,\r\n\"b\": 2\n}").unwrap();
    let sum = toolkit.call("add", pretty).await.unwrap();
    assert_eq!(
        sum.text(),
        "9007199254740995",
        "a pretty-printed payload arrives with all its digits"
    );
}

async fn concurrent_calls_stay_apart(toolkit: &Toolkit) {
    let sums =
        join_all((0..20).map(|n| toolkit.call("add", json!({ "a": n, "b": n })).into_future()))
            .await;
    let sums = sums.into_iter().map(|sum| sum.unwrap().text());
    assert!(
        sums.eq((0..20).map(|n| (2 * n).to_string())),
        "concurrent calls each get their own reply"
    );
}

async fn progress_and_cancellation_arrive(toolkit: &Toolkit) {
    let (report, reports) = async_channel::unbounded();
    let waiting = toolkit
        .call("wait", ())
        .on_progress(move |progress| report.try_send(progress.progress).unwrap());
    match select(waiting.into_future(), reports.recv().boxed()).await {
        Either::Right((Ok(1.0), waiting)) => drop(waiting),
        _ => panic!("progress arrives while a call is running"),
    }
    toolkit.call("await_cancellation", ()).await.expect("dropping a call cancels it on the server");
}

/// The far end for [`transport`]. It is a `Transport` itself, so yours can pass messages on to it.
///
/// `add` returns the sum of the integers `a` and `b`. `wait` reports a progress of 1 and runs until
/// it is cancelled. `await_cancellation` returns once that has happened.
pub fn transport_server() -> Server {
    let (cancelled, on_cancel) = async_channel::unbounded();
    let add = |arguments: &RawValue, _| {
        let read = |name| {
            Object::parse(arguments).and_then(|arguments| arguments.read::<i64>(name)).unwrap()
        };
        std::future::ready((read("a") + read("b")).to_string()).boxed()
    };
    let wait = move |_: &RawValue, context: Context| {
        let guard = SendOnDrop(cancelled.clone());
        context.progress(Progress::new(1.0));
        pending().inspect(move |_| drop(guard)).boxed()
    };
    let await_cancellation = move |_: &RawValue, _| {
        let on_cancel = on_cancel.clone();
        async move { on_cancel.recv().await.map(|()| String::new()).unwrap() }.boxed()
    };
    Server::new()
        .tool(Function("add", add))
        .tool(Function("wait", wait))
        .tool(Function("await_cancellation", await_cancellation))
}

struct SendOnDrop(async_channel::Sender<()>);

impl Drop for SendOnDrop {
    fn drop(&mut self) {
        self.0.try_send(()).ok();
    }
}

struct Function<F>(&'static str, F);

impl<F: Fn(&RawValue, Context) -> BoxFuture<'static, String> + Send + Sync + 'static> Tool
    for Function<F>
{
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        ""
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object" })
    }

    fn call(
        &self,
        arguments: &RawValue,
        context: Context,
    ) -> BoxFuture<'static, Result<ToolResult, ToolError>> {
        (self.1)(arguments, context).map(|text| Ok(text.into())).boxed()
    }
}
