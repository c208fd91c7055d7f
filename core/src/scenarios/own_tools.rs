//! An embedder's tools, through the in-process binding.

use futures::future::{BoxFuture, FutureExt, pending};
use serde_json::json;
use serde_json::value::RawValue;

use super::*;
use crate::server::{Context, Server, Tool, ToolError};
use crate::{Progress, ServerSpec, ToolResult};

/// Does what its name says, and logs when its call ends.
struct Named(&'static str, Log);

struct LogOnDrop(Log);

impl Drop for LogOnDrop {
    fn drop(&mut self) {
        self.0.push("ended");
    }
}

impl Tool for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        ""
    }

    fn call<'a>(
        &'a self,
        _: &'a RawValue,
        context: Context,
    ) -> BoxFuture<'a, Result<ToolResult, ToolError>> {
        async move {
            let _guard = LogOnDrop(self.1.clone());
            context.progress(Progress::new(1.0).of(2.0).with_message("half"));
            match self.0 {
                "work" => Ok("done".into()),
                "fail" => Err("disk full".into()),
                "hang" => pending().await,
                _ => panic!("on purpose"),
            }
        }
        .boxed()
    }
}

fn own(world: &World, log: &Log) -> Toolkit {
    let server = ["work", "fail", "hang", "panic"]
        .into_iter()
        .fold(Server::new(), |server, name| server.tool(Named(name, log.clone())));
    world.toolkit(|setup| setup.servers.push(ServerSpec::in_process("own", server)))
}

#[test]
fn an_error_or_a_panic_fails_one_call() {
    World::run(async |world| {
        let (log, reports) = (Log::default(), Log::default());
        let toolkit = own(world, &log);
        for (name, is_error, text) in [
            ("fail", true, "disk full"),
            ("panic", true, "The handler panicked"),
            ("work", false, "done"),
        ] {
            let reports = reports.clone();
            let call = toolkit
                .call(name, ())
                .on_progress(move |report| reports.push(report.message.clone().unwrap()));
            let result = call.await.unwrap();
            assert_eq!((result.is_error(), result.text().as_str()), (is_error, text));
        }
        assert_eq!(reports.count("half"), 3);
        assert!(world.records.lock().unwrap().is_empty());
    });
}

#[test]
fn a_tool_never_sees_arguments_that_do_not_fit() {
    World::run(async |world| {
        let log = Log::default();
        let refused =
            failure(own(world, &log).call("own/work", json!({ "extra": 1 })).validate(false).await);
        assert!(refused.rpc_error().unwrap().code == -32602 && log.all().is_empty());
    });
}

#[test]
fn a_timeout_drops_the_tools_future() {
    World::run(async |world| {
        let log = Log::default();
        let outcome = own(world, &log).call("own/hang", ()).timeout(Duration::from_secs(2)).await;
        assert_eq!(
            (outcome.unwrap_err().kind(), world.seconds(), log.count("ended")),
            ("timeout", 2, 1)
        );
    });
}
