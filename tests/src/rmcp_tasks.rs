//! A server whose tasks are rmcp's own, in the form of the 2026-07-28 extension.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, CreateTaskResult,
    GetTaskParams, GetTaskResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, Tool, UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::task_manager::{TaskContext, TaskExit, TaskManager, TaskOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, from_value, json};
use tokio::sync::Semaphore;

use crate::Listener;

type Context = RequestContext<RoleServer>;

/// Its tool `build` runs until the test [finishes](Self::finish) it, and `greet` asks for a name.
#[derive(Clone)]
pub struct RmcpTaskServer {
    tasks: TaskManager,
    finished: Arc<Semaphore>,
    calls: Arc<AtomicUsize>,
    polls: Arc<AtomicUsize>,
}

impl RmcpTaskServer {
    /// Serves Streamable HTTP.
    pub fn listen() -> (Self, Listener) {
        let server = Self {
            tasks: TaskManager::new(),
            finished: Arc::new(Semaphore::new(0)),
            calls: Arc::default(),
            polls: Arc::default(),
        };
        let served = server.clone();
        let listener = Listener::start(async |socket| {
            let service = StreamableHttpService::new(
                move || Ok(served.clone()),
                Arc::new(LocalSessionManager::default()),
                StreamableHttpServerConfig::default(),
            );
            axum::serve(socket, axum::Router::new().nest_service("/mcp", service)).await
        });
        (server, listener)
    }

    /// Lets one `build` complete.
    pub fn finish(&self) {
        self.finished.add_permits(1);
    }

    /// Forgets every task, as a restart would.
    pub fn forget(&self) {
        self.tasks.shutdown();
    }

    /// How many tool calls it has had.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Acquire)
    }

    /// How many polls it has had.
    pub fn polls(&self) -> usize {
        self.polls.load(Ordering::Acquire)
    }

    /// How many tasks have yet to end.
    pub fn running(&self) -> usize {
        self.tasks.running_task_count()
    }

    async fn run(self, tool: String, task: TaskContext) -> Result<CallToolResult, TaskExit> {
        let text = if tool == "greet" {
            let schema =
                json!({ "type": "object", "properties": { "name": { "type": "string" } } });
            let params = json!({ "mode": "form", "message": "Name?", "requestedSchema": schema });
            let question = json!({ "method": "elicitation/create", "params": params });
            let answer = task.request_input("name", from_value(question).unwrap()).await?;
            format!("hello {}", answer["content"]["name"].as_str().unwrap_or("no one"))
        } else {
            task.set_status_message("compiling");
            tokio::select! {
                permit = self.finished.acquire() => permit.unwrap().forget(),
                () = task.cancelled() => return Err(TaskExit::Cancelled),
            }
            "built".to_owned()
        };
        Ok(from_value(json!({ "content": [{ "type": "text", "text": text }] })).unwrap())
    }
}

impl ServerHandler for RmcpTaskServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ["build", "greet"].map(|name| Tool::new(name, "", Map::new()));
        Ok(ListToolsResult::with_all_items(tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        self.calls.fetch_add(1, Ordering::AcqRel);
        let (server, tool) = (self.clone(), request.name.into_owned());
        let options = TaskOptions::new().with_poll_interval_ms(100);
        let task = self.tasks.spawn(options, |task| Box::pin(server.run(tool, task)));
        Ok(CallToolResponse::Task(CreateTaskResult::new(task)))
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        self.polls.fetch_add(1, Ordering::AcqRel);
        self.tasks.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.tasks.update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.tasks.cancel_task(&request.task_id)
    }
}

impl std::fmt::Debug for RmcpTaskServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RmcpTaskServer").field("calls", &self.calls).finish_non_exhaustive()
    }
}
