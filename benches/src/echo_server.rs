//! A server with the one tool `echo`, for `load.py`. Its arguments are a kind and a port.
//!
//! The kinds are `pegboard`, `rmcp`, and `rmcp-sessions`, which keeps a session for a legacy client.

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use pegboard::adapters::TokioRuntime;
use pegboard::server::{Caller, Server, TypedTool};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use tokio::net::TcpListener;

const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Clone)]
struct Rmcp(Arc<ToolRouter<Self>>);

#[tool_router]
impl Rmcp {
    #[tool(description = "Repeat a text")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

#[tool_handler(router = self.0)]
impl ServerHandler for Rmcp {}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, which, port] = <[String; 3]>::try_from(std::env::args().collect::<Vec<_>>())
        .map_err(|_| "usage: echo-server pegboard|rmcp|rmcp-sessions PORT")?;
    let (listener, end) =
        (TcpListener::bind(("127.0.0.1", port.parse()?)).await?, tokio::time::sleep(LIFETIME));
    if which.starts_with("rmcp") {
        let echo = Rmcp(Arc::new(Rmcp::tool_router()));
        let config = StreamableHttpServerConfig::default()
            .with_json_response(true)
            .with_legacy_session_mode(which == "rmcp-sessions");
        let service = StreamableHttpService::new(
            move || Ok(echo.clone()),
            Arc::new(LocalSessionManager::default()),
            config,
        );
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, axum::Router::new().nest_service("/mcp", service))
            .with_graceful_shutdown(end)
            .await?;
    } else {
        let server =
            Server::new().tool(TypedTool::new("echo", "Repeat a text", |Echo { text }, _| {
                std::future::ready(Ok(text))
            }));
        let endpoint = server
            .endpoint(TokioRuntime::new(tokio::runtime::Handle::current()))
            .authenticator(Caller::owner());
        pegboard::adapters::axum::serve(listener, endpoint.build()?, end).await;
    }
    Ok(())
}
