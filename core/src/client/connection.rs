//! A link whose handshake is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::{Deadline, Exchange, Extras};
use super::link::Link;
use crate::base::json::Object;
use crate::model::{Failure, Topic};
use crate::ports::Task;
use crate::wire::{ProtocolVersion, ServerInfo, meta, method, server_info};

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
    pub(crate) capabilities: Vec<&'static str>,
    announces: [bool; Topic::ALL.len()],
    /// It is a gateway with the very entries that we have.
    pub(super) is_ourselves: bool,
    /// A legacy server has been asked for its log.
    pub(super) logs: AtomicBool,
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
        let mut capabilities: Vec<_> = ["completions", "logging", "prompts", "resources", "tools"]
            .into_iter()
            .filter(is_declared)
            .collect();
        let extensions = declared.object("extensions").unwrap_or_default();
        let skills = extensions.object(crate::model::skill::EXTENSION);
        capabilities.extend(skills.as_ref().map(|_| "skills"));
        capabilities.extend(
            skills.filter(|skills| skills.is_true("directoryRead")).map(|_| "directoryRead"),
        );
        capabilities.extend(
            declared
                .object("resources")
                .filter(|resources| resources.is_true("subscribe"))
                .map(|_| "subscribe"),
        );
        let signature = result.object("_meta").and_then(|marks| marks.text(meta::SIGNATURE));
        Self {
            is_ourselves: signature.as_deref().filter(|signature| !signature.is_empty())
                == Some(&link.board.context.signature()),
            logs: AtomicBool::new(false),
            link,
            version,
            info: server_info(greeting),
            is_sse: era == Era::LegacySse,
            era: Some(era),
            watcher: None,
            capabilities,
            announces: Topic::ALL.map(|topic| {
                declared.object(topic.capability()).is_some_and(|list| list.is_true("listChanged"))
            }),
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

    pub(crate) fn announces(&self, topic: Topic) -> bool {
        self.announces[topic as usize]
    }

    pub(super) fn begin(
        &self,
        method: &str,
        params: Object<'_>,
        extras: Extras<'_>,
    ) -> Result<Exchange, Failure> {
        Exchange::begin(&self.link, Some(self.version), method, params, extras)
    }

    /// A legacy server has one level for all callers, so it sends everything and each is given their part.
    pub(super) async fn turn_log_on(&self, deadline: &mut Deadline) {
        if !self.version.is_modern()
            && self.declares("logging")
            && !self.logs.swap(true, Ordering::AcqRel)
            && let Ok(mut exchange) = self.begin(
                method::SET_LEVEL,
                Object::default().with("level", "debug"),
                Extras::default(),
            )
        {
            exchange.result(deadline).await.ok();
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Acquire) && !self.link.board.is_closed()
    }

    /// Makes the next request start a new connection. Requests in flight finish on this one.
    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::Release);
    }
}
