//! Tasks that an endpoint keeps for its callers: those of its own tools, and those of a gateway's servers.

mod own;
mod passed_on;

use serde_json::value::RawValue;

use super::*;
use crate::server::{Context, NeedsInput, Server, TaskSupport, Tool, ToolError};
use crate::{Limits, Progress, ToolResult};

/// Takes its argument `seconds`, and asks for a name first with `ask`. It logs each start and end.
struct Work {
    world: World,
    log: Log,
    support: TaskSupport,
}

impl Tool for Work {
    fn name(&self) -> &str {
        if self.support == TaskSupport::Required { "insist" } else { "work" }
    }

    fn description(&self) -> &str {
        "Takes its time"
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object", "properties": { "seconds": { "type": "integer" } } })
    }

    fn task_support(&self) -> TaskSupport {
        self.support
    }

    fn before_task(&self, arguments: &RawValue, context: &Context) -> Result<(), NeedsInput> {
        if arguments.get().contains(r#""ask":"first""#) {
            ask_name(context)?;
        }
        Ok(())
    }

    fn call<'a>(
        &'a self,
        arguments: &'a RawValue,
        context: Context,
    ) -> BoxFuture<'a, Result<ToolResult, ToolError>> {
        Box::pin(async move {
            let given: Value = serde_json::from_str(arguments.get())?;
            let name =
                if given["ask"].is_null() { "nobody".to_owned() } else { ask_name(&context)? };
            self.log.push("began");
            context.progress(Progress::new(1.0).with_message("Halfway"));
            self.world.pass(given["seconds"].as_u64().unwrap_or(0)).await;
            self.log.push("ended");
            match given["give"].as_str() {
                Some("error") => Err("It went wrong".into()),
                Some("rpc-error") => Err(crate::wire::RpcError::new(-32000, "It broke").into()),
                Some(text) => Ok(text.into()),
                None => Ok(format!("done for {name}").into()),
            }
        })
    }
}

fn ask_name(context: &Context) -> Result<String, NeedsInput> {
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
    let values = context.ask_form("name", "Who?", &schema)?.unwrap_or_default();
    Ok(values["name"].as_str().unwrap_or("nobody").to_owned())
}

fn server(world: &World, log: &Log) -> Server {
    let work = |support| Work { world: world.clone(), log: log.clone(), support };
    Server::new().tool(work(TaskSupport::Optional)).tool(work(TaskSupport::Required))
}

fn named(name: &str) -> Value {
    json!({ "action": "accept", "content": { "name": name } })
}

/// A runtime whose tasks can all be ended at once, as when a process is killed.
#[derive(Clone)]
struct Process {
    runtime: ManualRuntime,
    killed: crate::base::sync::Latch,
}

impl Process {
    fn new(world: &World) -> Self {
        Self { runtime: world.runtime.clone(), killed: crate::base::sync::Latch::new() }
    }

    fn kill(&self) {
        self.killed.set();
    }
}

impl Runtime for Process {
    fn now(&self) -> Duration {
        self.runtime.now()
    }

    fn wall_time(&self) -> std::time::SystemTime {
        self.runtime.wall_time()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.runtime.sleep(duration)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        let killed = self.killed.clone();
        let killed = async move { killed.wait().await }.boxed();
        self.runtime.spawn(futures::future::select(killed, task).map(drop).boxed());
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(async move { work() }.boxed());
    }

    fn fill_random(&self, buffer: &mut [u8]) -> io::Result<()> {
        self.runtime.fill_random(buffer)
    }
}

impl Host {
    fn knowing_tasks(endpoint: Endpoint) -> Self {
        let extensions = json!({ "io.modelcontextprotocol/tasks": {} });
        let capabilities = json!({ "elicitation": {}, "extensions": extensions });
        Self { endpoint, token: "*", session: None, name: "a-host", capabilities }
    }

    fn without_tasks(&self) -> Self {
        Self { capabilities: json!({ "elicitation": {} }), ..self.clone() }
    }

    /// Calls a tool as a task, in either era, and gives the task's id.
    async fn start(&self, name: &str, arguments: Value) -> Value {
        let params = json!({ "name": name, "arguments": arguments, "task": {} });
        let result = self.ask("tools/call", params).await;
        let task = if self.session.is_some() { &result["task"] } else { &result };
        assert_eq!(task["status"], "working", "{result}");
        task["taskId"].clone()
    }

    async fn get(&self, id: &Value) -> Value {
        self.ask("tasks/get", json!({ "taskId": id })).await
    }

    async fn cancel(&self, id: &Value) -> Value {
        self.ask("tasks/cancel", json!({ "taskId": id })).await
    }

    /// The task's result or error, in either era. Each question is answered with the name Ada.
    async fn finish(&self, world: &World, id: &Value) -> Value {
        if self.session.is_some() {
            return self.finish_legacy(id).await;
        }
        for _ in 0..2000 {
            let task = self.get(id).await;
            match task["status"].as_str() {
                Some("working") => world.pass(1).await,
                Some("input_required") => {
                    let key = task["inputRequests"].as_object().unwrap().keys().next().unwrap();
                    let answers = json!({ "taskId": id, "inputResponses": { key: named("Ada") } });
                    assert_eq!(self.ask("tasks/update", answers).await["resultType"], "complete");
                }
                Some("completed") => return task["result"].clone(),
                Some("failed") => return task["error"].clone(),
                _ => return task,
            }
        }
        panic!("the task never ended");
    }

    async fn finish_legacy(&self, id: &Value) -> Value {
        let related = |item: &Value| item["_meta"]["io.modelcontextprotocol/related-task"].clone();
        let mut heard = self.begin("tasks/result", json!({ "taskId": id })).await;
        loop {
            let message = heard.next().await.unwrap();
            if message["error"].is_object() {
                return message["error"].clone();
            }
            if message["result"].is_object() {
                assert_eq!(related(&message["result"])["taskId"], *id);
                return message["result"].clone();
            }
            assert_eq!(related(&message["params"])["taskId"], *id);
            let answer = result(&message, named("Ada")).to_string();
            self.send(self.post(&[], answer)).await.1.count().await;
        }
    }
}

fn assert_refused(error: &Value) {
    assert_eq!(error["code"], -32602, "{error}");
    assert!(error["message"].as_str().unwrap().starts_with("No such task"), "{error}");
}

/// How many tasks, results and requests are in the store.
fn stored(world: &World) -> usize {
    let records = world.records.lock().unwrap();
    let kinds = ["served-task", "served-task-result", "served-task-call"];
    records.keys().filter(|key| kinds.contains(&key.kind())).count()
}
