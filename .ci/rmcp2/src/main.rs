//! Serves the tool `greet` on a free loopback port, and prints its URL.

use std::io;
use std::sync::Arc;

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use tokio::net::TcpListener;

struct Greeter;

#[tool_router]
impl Greeter {
    #[tool(description = "Say hello")]
    fn greet(&self) -> String {
        "Hello from rmcp 2".to_owned()
    }
}

#[tool_handler]
impl ServerHandler for Greeter {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let sessions = Arc::new(LocalSessionManager::default());
    let service =
        StreamableHttpService::new(|| Ok(Greeter), sessions, StreamableHttpServerConfig::default());
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", socket.local_addr()?);
    axum::serve(socket, axum::Router::new().nest_service("/mcp", service)).await
}
