//! A link whose handshake is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::{Deadline, Exchange, Extras};
use super::link::Link;
use super::tasks::Listeners;
use super::{Code, Ending, Run};
use crate::base::json::Object;
use crate::model::{Failure, Topic, skill};
use crate::ports::Task;
use crate::wire::{ProtocolVersion, ServerInfo, meta, method, server_info, task};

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
    /// The server's own.
    pub(crate) version: ProtocolVersion,
    pub(super) greeting: Box<RawValue>,
    /// It is remote, and keeps state for the session that runs it for us.
    pub(super) server_has_session: bool,
    pub(crate) info: Option<ServerInfo>,
    /// What the server wants a model to know about using it.
    pub(crate) instructions: Option<Arc<str>>,
    pub(crate) is_sse: bool,
    /// What to try first next time, if this start proved anything.
    pub(super) era: Option<Era>,
    /// The task that listens for changes to a modern server's lists, or tells a legacy one of new roots.
    pub(super) watcher: Option<Task>,
    pub(crate) capabilities: Vec<&'static str>,
    /// It declared no list at all, so [`Self::capabilities`] has each on the chance that it exists.
    pub(super) lists_are_guessed: bool,
    /// For each topic, whether the server says when that list changes.
    announces: [bool; Topic::ALL.len()],
    /// It can make a tool call a task.
    pub(super) has_tasks: bool,
    pub(super) task_listeners: Listeners,
    /// It is a gateway with the very entries that we have.
    pub(super) is_ourselves: bool,
    pub(super) code: Code,
    /// A legacy server has been asked for its log.
    is_logging: AtomicBool,
    /// Held by the request that finds out whether the server has lost this session.
    pub(super) checking_session: async_lock::Mutex<()>,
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
        let is_ourselves = has_signature(&result, &link.board.context.signature());
        let mut capabilities = capability_names(&declared);
        let has_tasks = declares_tasks(&declared, version);
        if has_tasks {
            capabilities.push(if version.is_modern() {
                task::EXTENSION
            } else {
                task::LEGACY_CAPABILITY
            });
        }
        let lists = Topic::ALL.map(Topic::capability);
        let lists_are_guessed = lists.iter().all(|list| declared.present(list).is_none());
        if lists_are_guessed {
            capabilities.extend(lists);
        }
        Self {
            link,
            version,
            greeting: greeting.to_owned(),
            server_has_session: false,
            info: server_info(greeting),
            instructions: instructions_in(&result),
            is_sse: era == Era::LegacySse,
            era: Some(era),
            watcher: None,
            has_tasks,
            task_listeners: Listeners::default(),
            is_ourselves,
            code: Code::default(),
            is_logging: AtomicBool::new(false),
            capabilities,
            lists_are_guessed,
            announces: Topic::ALL.map(|topic| {
                declared.object(topic.capability()).is_some_and(|list| list.is_true("listChanged"))
            }),
            checking_session: async_lock::Mutex::new(()),
            retired: AtomicBool::new(false),
        }
    }

    /// Sets the era that the next start tries first.
    #[must_use]
    pub(super) fn remembered_as(self, era: Option<Era>) -> Self {
        Self { era, ..self }
    }

    pub(crate) fn run(&self) -> &Arc<Run> {
        &self.link.board.run
    }

    pub(crate) fn process_id(&self) -> Option<u32> {
        self.link.board.transport.process_id()
    }

    /// Whether a remote server keeps state for this connection.
    pub(crate) fn has_session(&self) -> bool {
        self.is_sse || self.server_has_session || self.link.board.transport.has_session()
    }

    /// The version of the messages on the link. A session speaks the latest, whatever its server does.
    pub(super) fn spoken_version(&self) -> ProtocolVersion {
        if self.is_in_session() { ProtocolVersion::V2026_07_28 } else { self.version }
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
        // The server was running in this process when the caller looked, and has ended since.
        if self.is_in_session() {
            return Err(Failure::transport("it has just moved to a session").not_run());
        }
        let declares_tasks =
            self.has_tasks && (method == method::CALL_TOOL || method.starts_with("tasks/"));
        let extras = Extras { declares_tasks, ..extras };
        Exchange::begin(&self.link, Some(self.version), method, params, extras)
    }

    /// Asks a legacy server for its whole log, once. It has one level for all callers, so each
    /// caller's own level is applied on our side.
    pub(super) async fn enable_logging(&self, deadline: &mut Deadline) {
        if self.version.is_modern() || !self.declares("logging") {
            return;
        }
        let was_logging = self.is_logging.swap(true, Ordering::AcqRel);
        if was_logging {
            return;
        }
        let params = Object::default().with("level", "debug");
        if let Ok(mut exchange) = self.begin(method::SET_LEVEL, params, Extras::default()) {
            exchange.result(deadline).await.ok();
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Acquire) && !self.link.board.is_closed()
    }

    /// Makes the next request start a new connection. Requests in flight finish on this one.
    pub(crate) fn retire(&self, ending: Ending) {
        self.run().end(ending);
        self.retired.store(true, Ordering::Release);
    }
}

/// The capabilities that a server has `declared`, with the nested ones that we use in the same list.
fn capability_names(declared: &Object<'_>) -> Vec<&'static str> {
    let mut names = Vec::new();
    for name in ["completions", "logging", "prompts", "resources", "tools"] {
        if declared.present(name).is_some_and(|value| value.get() != "false") {
            names.push(name);
        }
    }
    let extensions = declared.object("extensions").unwrap_or_default();
    if let Some(skills) = extensions.object(skill::EXTENSION) {
        names.push("skills");
        if skills.is_true("directoryRead") {
            names.push("directoryRead");
        }
    }
    if declared.object("resources").is_some_and(|resources| resources.is_true("subscribe")) {
        names.push("subscribe");
    }
    names
}

fn declares_tasks(declared: &Object<'_>, version: ProtocolVersion) -> bool {
    if version.is_modern() {
        return task::has_extension(declared);
    }
    let tasks = declared.object("tasks").unwrap_or_default();
    let requests = tasks.object("requests").unwrap_or_default();
    requests.object("tools").is_some_and(|tools| tools.present("call").is_some())
}

fn instructions_in(greeting: &Object<'_>) -> Option<Arc<str>> {
    let text = greeting.text("instructions")?;
    (!text.trim().is_empty()).then(|| text.into())
}

/// Whether `greeting` comes from a gateway whose entries have this `signature`.
fn has_signature(greeting: &Object<'_>, signature: &str) -> bool {
    let theirs = greeting.object("_meta").and_then(|meta| meta.text(meta::SIGNATURE));
    !signature.is_empty() && theirs.as_deref() == Some(signature)
}
