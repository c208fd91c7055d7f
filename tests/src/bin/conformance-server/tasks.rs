//! Tools that run as tasks, and one whose stream is closed under its caller.

use std::collections::BTreeMap;
use std::future::ready;
use std::time::Duration;

use pegboard::server::{Context, NeedsInput, Server, TaskSupport, TypedTool};
use pegboard::wire::RpcError;
use pegboard::{Progress, json};
use serde_json::Value;
use tokio::time::sleep;

type Given = BTreeMap<String, Value>;

fn text(given: &Given, name: &str) -> String {
    given.get(name).and_then(Value::as_str).unwrap_or_default().to_owned()
}

fn ask(context: &Context, key: &str, field: &str, kind: &str) -> Result<Value, NeedsInput> {
    let schema = json!({ "type": "object", "properties": { field: { "type": kind } } });
    let values = context.ask_form(key, "Please fill this in", &schema)?;
    Ok(values.unwrap_or_default()[field].clone())
}

fn user_name(context: &Context) -> Result<Value, NeedsInput> {
    ask(context, "user_name", "name", "string")
}

pub(crate) fn add(server: Server) -> Server {
    let greet = TypedTool::new("greet", "Says hello", |given: Given, _| {
        ready(Ok(format!("Hello, {}!", text(&given, "name"))))
    });
    let reconnection =
        TypedTool::new("test_reconnection", "Outlasts a connection", async |(), _| {
            sleep(Duration::from_secs(2)).await;
            Ok("Reconnected")
        });
    let slow = TypedTool::new("slow_compute", "Sleeps", async |given: Given, context: Context| {
        let seconds = given.get("seconds").and_then(Value::as_f64).unwrap_or(0.0);
        context.progress(Progress::new(0.0).with_message("Computing"));
        sleep(Duration::try_from_secs_f64(seconds)?).await;
        Ok(format!("Computed {}", text(&given, "label")))
    });
    let failing = TypedTool::new("failing_job", "Gives a tool's error", async |(), _| {
        sleep(Duration::from_secs(1)).await;
        Err::<String, _>("It failed on purpose".into())
    });
    let broken = TypedTool::new("protocol_error_job", "Gives a protocol error", async |(), _| {
        Err::<String, _>(RpcError::new(RpcError::INTERNAL_ERROR, "It broke on purpose").into())
    });
    let confirm = TypedTool::new("confirm_delete", "Asks once", async |given: Given, context| {
        let is_confirmed = ask(&context, "confirm", "confirm", "boolean")? == true;
        let verb = if is_confirmed { "Deleted" } else { "Kept" };
        Ok(format!("{verb} {}", text(&given, "filename")))
    });
    let multi = TypedTool::new("multi_input", "Asks two things at once", async |(), context| {
        let name = user_name(&context);
        let confirmation = ask(&context, "confirm", "confirm", "boolean");
        Ok(format!("{} {}", name?, confirmation?))
    });
    let asks_first = TypedTool::new("test_tool_with_task", "Asks first", async |(), context| {
        Ok(format!("Hello, {}!", user_name(&context)?))
    });
    let asks_first = asks_first.asking_first(|context| user_name(context).map(drop));

    let optional = [slow, broken, confirm, multi].map(|tool| tool.as_task(TaskSupport::Optional));
    let required = [failing, asks_first].map(|tool| tool.as_task(TaskSupport::Required));
    [greet, reconnection].into_iter().chain(optional).chain(required).fold(server, Server::tool)
}
