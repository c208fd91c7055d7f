//! A link whose handshake is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::Exchange;
use super::link::Link;
use crate::failure::Failure;
use crate::task::Task;
use crate::wire::json::Object;
use crate::wire::{ProtocolVersion, ServerInfo, server_info};

/// How a server wants to be greeted. This is saved with its catalogue, to spare the next probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Era {
    /// `server/discover`.
    Modern,
    /// `initialize`.
    Legacy,
    /// `initialize`, over the HTTP+SSE transport of 2024-11-05.
    LegacySse,
}

pub(crate) struct Connection {
    pub(super) link: Arc<Link>,
    pub(crate) version: ProtocolVersion,
    pub(crate) info: Option<ServerInfo>,
    pub(crate) is_sse: bool,
    /// What to try first next time, if this start proved anything.
    pub(super) era: Option<Era>,
    pub(super) watcher: Option<Task>,
    capabilities: Vec<&'static str>,
    pub(crate) announces_tool_changes: bool,
    retired: AtomicBool,
}

impl Connection {
    /// `greeting` is the result of `server/discover` or `initialize`.
    pub(super) fn new(
        link: Arc<Link>,
        era: Era,
        version: ProtocolVersion,
        greeting: &RawValue,
    ) -> Self {
        link.board.agree_on(version);
        let result = Object::parse(greeting).unwrap_or_default();
        let declared = result.object("capabilities").unwrap_or_default();
        let is_declared =
            |name: &&str| declared.present(name).is_some_and(|value| value.get() != "false");
        Self {
            link,
            version,
            info: server_info(greeting),
            is_sse: era == Era::LegacySse,
            era: Some(era),
            watcher: None,
            capabilities: ["prompts", "resources", "tools"]
                .into_iter()
                .filter(is_declared)
                .collect(),
            announces_tool_changes: declared
                .object("tools")
                .is_some_and(|tools| tools.is_true("listChanged")),
            retired: AtomicBool::new(false),
        }
    }

    #[must_use]
    pub(super) fn remembered_as(self, era: Option<Era>) -> Self {
        Self { era, ..self }
    }

    pub(crate) fn declares(&self, capability: &str) -> bool {
        self.capabilities.contains(&capability)
    }

    pub(super) fn begin(
        &self,
        method: &str,
        params: Object<'_>,
        param_headers: HeaderMap,
    ) -> Result<Exchange, Failure> {
        Exchange::begin(&self.link, Some(self.version), method, params, param_headers)
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Acquire) && !self.link.board.is_closed()
    }

    /// Makes the next request start a new connection. Requests in flight finish on this one.
    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::Release);
    }
}
