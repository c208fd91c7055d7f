//! One listing of a server's tools.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::client::{Client, List, Pages};
use crate::failure::Failure;
use crate::model::ToolDefinition;

/// A server's tools, before policy.
#[derive(Clone)]
pub(super) struct ToolList {
    /// The same `Arc` for as long as the tools are the same, which spares rebuilding the index.
    pub(super) tools: Arc<[ToolDefinition]>,
    pub(super) warnings: Arc<[String]>,
    pub(super) listed_at: SystemTime,
    pub(super) ttl: Option<Duration>,
    /// The client's tools epoch when it was listed. A saved list has none.
    pub(super) epoch: Option<u64>,
}

impl ToolList {
    pub(super) async fn fetch(client: &Client) -> Result<Self, Failure> {
        let connection = client.connect().await?;
        // Read before listing, so that a change in mid-listing makes this list stale.
        let epoch = client.context.tools_epoch();
        let mut pages: Pages<ToolDefinition> = client.list(List::TOOLS).await?;
        if client.is_http() && connection.version.is_modern() {
            for tool in std::mem::take(&mut pages.items) {
                match tool.param_headers() {
                    Ok(_) => pages.items.push(tool),
                    Err(error) => pages.warn(
                        client.context.quote(&format!("`{}` is skipped: {error}", tool.name())),
                    ),
                }
            }
        }
        Ok(Self {
            tools: pages.items.into(),
            warnings: pages.warnings.into(),
            listed_at: client.context.runtime().wall_time(),
            ttl: pages.ttl,
            epoch: Some(epoch),
        })
    }

    pub(super) fn has_same_tools_as(&self, other: &Self) -> bool {
        self.tools
            .iter()
            .map(|tool| tool.raw().get())
            .eq(other.tools.iter().map(|tool| tool.raw().get()))
    }
}
