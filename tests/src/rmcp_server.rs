//! A server built on rmcp, the official Rust SDK.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{ProgressNotificationParam, ProtocolVersion};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use tokio::sync::Notify;

use crate::Listener;

/// Which revisions a test server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// 2026-07-28.
    Modern,
    /// Only 2025-11-25.
    Legacy,
}

/// Has the tools `add`, `wait` and `await_cancellation`.
#[derive(Debug, Clone)]
pub struct RmcpServer {
    era: Era,
    cancelled: Arc<Notify>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Add {
    a: i64,
    b: i64,
}

#[tool_router]
impl RmcpServer {
    #[tool(description = "Add two integers")]
    fn add(&self, Parameters(Add { a, b }): Parameters<Add>) -> String {
        (a + b).to_string()
    }

    #[tool(description = "Report progress, then run until cancelled")]
    async fn wait(&self, context: RequestContext<RoleServer>) -> String {
        let report =
            ProgressNotificationParam::new(context.meta.get_progress_token().unwrap(), 1.0);
        // This fails if the cancellation comes before rmcp has confirmed the send.
        context.peer.notify_progress(report).await.ok();
        context.ct.cancelled().await;
        self.cancelled.notify_one();
        String::new()
    }

    #[tool(description = "Return once a call has been cancelled")]
    async fn await_cancellation(&self) -> String {
        self.cancelled.notified().await;
        "cancelled".to_owned()
    }
}

#[tool_handler]
impl ServerHandler for RmcpServer {
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(match self.era {
            Era::Modern => ProtocolVersion::KNOWN_VERSIONS,
            Era::Legacy => &[ProtocolVersion::V_2025_11_25],
        })
    }
}

impl RmcpServer {
    /// A server of `era`.
    pub fn new(era: Era) -> Self {
        Self { era, cancelled: Arc::default() }
    }

    /// Serves on this process's stdin and stdout, until they close.
    pub async fn serve_stdio(self) {
        self.serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
    }

    /// Serves Streamable HTTP.
    pub fn listen(self) -> Listener {
        Listener::start(async |socket| {
            let sessions = Arc::new(LocalSessionManager::default());
            let service = StreamableHttpService::new(
                move || Ok(self.clone()),
                sessions,
                StreamableHttpServerConfig::default(),
            );
            axum::serve(socket, axum::Router::new().nest_service("/mcp", service)).await
        })
    }
}
