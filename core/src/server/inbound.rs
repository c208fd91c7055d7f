//! One request as a service sees it, whatever era and transport it came by.

use std::sync::{Arc, Mutex};
use std::task::Poll;

use async_channel::{Receiver, Sender};
use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, StreamExt};
use http::HeaderMap;
use serde_json::json;
use serde_json::value::RawValue;

use super::tasking::Tasking;
use super::{Caller, LogLevel};
use crate::base::json::{self, Object, to_raw};
use crate::base::limits::Limits;
use crate::base::reply_budget::{Charge, ReplyBudget, fits_queue};
use crate::base::shared_json::SharedJson;
use crate::base::sync::lock;
use crate::model::{HostRoots, QuestionKind, ToolDefinition};
use crate::ports::{Runtime, Watch};
use crate::wire::{
    Id, Message, Notification, ProtocolVersion, Request, Response, RpcError, meta, method,
};

/// A caller that is this far behind misses progress and log messages, and the tool never waits.
const BACKLOG: usize = 256;

/// A request's result, or its JSON-RPC error.
pub(crate) type Outcome = Result<Box<RawValue>, RpcError>;

/// Something that answers 2026-07-28 requests.
pub(crate) trait Service: Send + Sync + 'static {
    /// Dropping the future cancels the request.
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome>;

    /// Where the endpoint is to put a host's roots, if the service has a use for them.
    fn roots(&self) -> Option<&Arc<HostRoots>> {
        None
    }

    /// Whether it may have a call [go on as a task](Tasking::continue_with).
    fn has_tasks(&self) -> bool {
        false
    }

    /// Whether the caller may still use what their task with this [subject](Tasking::set_subject) is about.
    fn may_read_task(&self, _inbound: &Inbound, _subject: &RawValue) -> bool {
        false
    }

    /// A task's stored `result`, for the request that collects it.
    fn present_task_result(
        &self,
        _inbound: &Inbound,
        _subject: &RawValue,
        result: Box<RawValue>,
    ) -> Box<RawValue> {
        result
    }

    /// Stops the work that the state of `call` names, where dropping its future doesn't do that.
    fn cancel_task<'a>(&'a self, _call: &'a Inbound) -> BoxFuture<'a, ()> {
        async {}.boxed()
    }
}

/// What a service runs on.
pub(crate) struct Host {
    /// Without one, blocking work is done in place.
    pub(crate) runtime: Option<Arc<dyn Runtime>>,
    pub(crate) limits: Limits,
    /// Requests come through a toolkit, which has already checked the default permissions.
    pub(crate) is_behind_gate: bool,
    pub(crate) reply_budget: Arc<ReplyBudget>,
}

impl Host {
    pub(super) fn behind_gate(runtime: Option<Arc<dyn Runtime>>, limits: Limits) -> Arc<Self> {
        let reply_budget = ReplyBudget::new(&limits);
        Arc::new(Self { runtime, limits, is_behind_gate: true, reply_budget })
    }
}

/// A request in 2026-07-28 terms, with who sent it and the way back to them.
pub(crate) struct Inbound {
    pub(crate) id: Id,
    pub(crate) method: String,
    /// Those of a tool call are read often, so they lack its [`arguments`](Self::arguments) and the
    /// protocol's own members of `_meta`.
    pub(crate) params: SharedJson,
    arguments: Mutex<Option<SharedJson>>,
    pub(super) envelope: Envelope,
    pub(crate) caller: Caller,
    /// The client's capabilities, which say what it can be asked.
    pub(crate) capabilities: Box<RawValue>,
    /// From the request, or from a legacy client's `initialize`.
    pub(super) client_name: Option<Arc<str>>,
    /// The `requestState` that this service gave. An endpoint has checked that it is unchanged.
    pub(crate) state: Option<String>,
    /// The one server that a gateway is to act as.
    pub(crate) only_server: Option<String>,
    /// The headers of a modern HTTP request, which must agree with its body.
    pub(crate) headers: Option<HeaderMap>,
    pub(crate) host: Arc<Host>,
    /// Reports a tool call to the endpoint's observer, if it has one.
    pub(crate) watch: Option<Watch>,
    pub(crate) notes: Notifier,
    /// Counts a server's result from when it arrives until it has become a reply.
    pub(crate) arrival: Arc<Charge>,
    /// Guards that are dropped when the request ends. Only a legacy request and a task's have them,
    /// since only those last through all their rounds.
    pub(crate) guards: Option<Mutex<Vec<Box<dyn Send>>>>,
    pub(crate) tasking: Tasking,
    /// That of a legacy caller's session.
    pub(super) legacy_version: Option<ProtocolVersion>,
}

/// What a request's `_meta` has of the members that an endpoint checks.
pub(super) struct Envelope {
    pub(super) version: Option<String>,
    pub(super) has_capabilities: bool,
    pub(super) has_log_level: bool,
}

/// Sends the caller the messages that come before the response.
#[derive(Debug, Clone)]
pub(crate) struct Notifier {
    pub(super) sender: Sender<Message>,
    progress_token: Option<Box<RawValue>>,
    pub(crate) log_level: Option<LogLevel>,
}

impl Inbound {
    /// The request, and the messages that will come before its response.
    pub(crate) fn new(
        request: Request,
        caller: Caller,
        host: Arc<Host>,
    ) -> (Self, Receiver<Message>) {
        let params = SharedJson::from(request.params.unwrap_or_else(empty_object));
        let fields = Object::parse(&params).unwrap_or_default();
        let meta = fields.object("_meta").unwrap_or_default();
        // An unbounded channel allocates only as it fills; `Notifier::send` keeps the bound.
        let (sender, notes) = async_channel::unbounded();
        let capabilities = meta.present(meta::CLIENT_CAPABILITIES);
        let mut inbound = Self {
            params: params.clone(),
            arguments: Mutex::default(),
            envelope: Envelope {
                version: meta.text(meta::PROTOCOL_VERSION),
                has_capabilities: capabilities.is_some_and(|json| json.get().starts_with('{')),
                has_log_level: meta.present(meta::LOG_LEVEL).is_some(),
            },
            capabilities: capabilities.map_or_else(empty_object, ToOwned::to_owned),
            state: fields
                .present("requestState")
                .map(|state| json::text(state).unwrap_or_default()),
            only_server: meta.text(meta::VIEW),
            client_name: meta
                .object(meta::CLIENT_INFO)
                .and_then(|info| info.text("name"))
                .map(Arc::from),
            notes: Notifier {
                sender,
                progress_token: meta.present("progressToken").map(ToOwned::to_owned),
                log_level: meta.read(meta::LOG_LEVEL),
            },
            id: request.id,
            method: request.method,
            arrival: Arc::new(host.reply_budget.empty_charge(Some(caller.key()))),
            caller,
            headers: None,
            host,
            watch: None,
            guards: None,
            tasking: Tasking::default(),
            legacy_version: None,
        };
        if inbound.method == method::CALL_TOOL {
            let arguments = fields.present("arguments").and_then(|json| params.part(json));
            inbound.arguments = Mutex::new(arguments);
            let meta = meta.retaining(|key| !key.starts_with(meta::PROTOCOL_PREFIX));
            let meta = meta.members().next().is_some().then(|| to_raw(&meta));
            let others = fields.without("arguments").without("_meta").with_some("_meta", meta);
            inbound.params = to_raw(&others).into();
        }
        (inbound, notes)
    }

    pub(crate) fn params(&self) -> Object<'_> {
        Object::parse(&self.params).unwrap_or_default()
    }

    /// The arguments of a tool call, or of a prompt. With none it is `{}`.
    pub(crate) fn arguments(&self) -> SharedJson {
        if let Some(arguments) = &*lock(&self.arguments) {
            return arguments.clone();
        }
        match self.params().present("arguments") {
            Some(arguments) => arguments.to_owned().into(),
            None => empty_object().into(),
        }
    }

    /// Frees a finished call's arguments, before its result is copied into a reply.
    #[cfg(feature = "gateway")]
    pub(crate) fn forget_arguments(&self) {
        *lock(&self.arguments) = None;
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.legacy_version.is_some()
    }

    /// Whether the caller's revision is the one in which a tool's listing says if it runs as a task.
    #[cfg(feature = "gateway")]
    pub(crate) fn is_2025_11_25(&self) -> bool {
        self.legacy_version == Some(ProtocolVersion::V2025_11_25)
    }

    /// Makes this the request that a modern caller would send with their `answers`.
    pub(super) fn begin_round(&mut self, answers: &RawValue, state: Option<String>) {
        self.params = to_raw(&self.params().with_raw("inputResponses", answers)).into();
        self.state = state;
    }

    /// What the client calls itself. Nothing verifies it.
    pub(crate) fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// A text parameter that the method can't do without.
    pub(crate) fn required(&self, key: &str) -> Result<String, RpcError> {
        self.params()
            .text(key)
            .ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")))
    }

    /// Whether the caller holds `permission`, which is one that the server's author didn't choose.
    pub(super) fn holds_by_default(&self, permission: &str) -> bool {
        self.host.is_behind_gate || self.caller.holds(permission)
    }

    /// Tells the observer which tool the request's name stands for.
    pub(crate) fn identify(&self, server: &str, tool: &str) {
        if let Some(watch) = &self.watch {
            watch.identify(server, tool, true);
        }
    }

    /// Tells the observer how the call ended. The first outcome that it is given counts.
    pub(crate) fn conclude(&self, outcome: &'static str) {
        if let Some(watch) = &self.watch {
            watch.conclude(outcome);
        }
    }

    /// Like [`Self::conclude`], from the response.
    pub(super) fn conclude_with(&self, outcome: &Outcome) {
        let Some(watch) = &self.watch else { return };
        match outcome {
            Ok(result) => watch.conclude_with(result),
            Err(error) if error.code == RpcError::INVALID_PARAMS => {
                watch.conclude("invalid-arguments");
            }
            Err(_) => watch.conclude("rpc-error"),
        }
    }

    /// The id under which the observer knows this call.
    pub(super) fn request_id(&self) -> Option<String> {
        self.watch.as_ref().map(|watch| watch.request_id.clone())
    }

    /// The checks on a call whose failure is a protocol error. A wrong value is not among them: it
    /// becomes a tool's error, which the model can read.
    pub(crate) fn check_call(
        &self,
        tool: &ToolDefinition,
        arguments: &RawValue,
    ) -> Result<(), RpcError> {
        if let Some(headers) = &self.headers
            && let Ok(annotated) = tool.param_headers()
            && let Some(header) = annotated.mismatch(arguments, headers)
        {
            return Err(RpcError::new(
                RpcError::HEADER_MISMATCH,
                format!("The header {header} doesn't match the arguments"),
            ));
        }
        let given = Object::parse(arguments)
            .ok_or_else(|| RpcError::invalid_params("`arguments` must be an object"))?;
        if tool.schema().takes_nothing() && given.members().next().is_some() {
            return Err(RpcError::invalid_params("This tool takes no arguments"));
        }
        Ok(())
    }
}

/// Whether a client with these `capabilities` takes this kind of question.
pub(crate) fn can_answer(capabilities: &RawValue, kind: QuestionKind) -> bool {
    let declared = Object::parse(capabilities).unwrap_or_default();
    match (kind, declared.object("elicitation")) {
        (QuestionKind::Sampling, _) => declared.object("sampling").is_some(),
        (QuestionKind::Roots, _) => declared.object("roots").is_some(),
        (QuestionKind::Url, Some(modes)) => modes.present("url").is_some(),
        // With no mode named, it is forms.
        (QuestionKind::Form | QuestionKind::Approval, Some(modes)) => {
            modes.present("form").is_some() || modes.present("url").is_none()
        }
        _ => false,
    }
}

/// The error for a request that needs a kind of question that its client doesn't take.
pub(crate) fn missing_capability(kind: QuestionKind) -> RpcError {
    let required = match kind {
        QuestionKind::Sampling => json!({ "sampling": {} }),
        QuestionKind::Roots => json!({ "roots": {} }),
        QuestionKind::Url => json!({ "elicitation": { "url": {} } }),
        _ => json!({ "elicitation": { "form": {} } }),
    };
    let message = format!("This needs the client capability {required}");
    RpcError::new(RpcError::MISSING_CAPABILITY, message)
        .with_data(&json!({ "requiredCapabilities": required }))
}

impl Notifier {
    pub(crate) fn send(&self, notification: Notification) {
        let message = Message::Notification(notification);
        let queued = self.sender.len();
        if queued < BACKLOG && fits_queue(queued, message.payload_bytes()) {
            self.sender.try_send(message).ok();
        }
    }

    /// For a message that the caller must not miss, and that a request has only one of.
    pub(crate) fn send_past_backlog(&self, notification: Notification) {
        self.sender.try_send(Message::Notification(notification)).ok();
    }

    pub(crate) fn wants_progress(&self) -> bool {
        self.progress_token.is_some()
    }

    /// Sends progress under the caller's own token, if they gave one.
    pub(crate) fn progress(&self, params: Object<'_>) {
        if let Some(token) = &self.progress_token {
            self.send(Notification::new(
                method::PROGRESS,
                Some(&params.with("progressToken", token)),
            ));
        }
    }

    /// Sends a log message, if the caller asked for its level.
    pub(crate) fn log(&self, params: &Object<'_>) {
        if let Some(lowest) = self.log_level
            && let Some(level) = params.read::<LogLevel>("level")
            && level >= lowest
        {
            self.send(Notification::new(method::LOG, Some(params)));
        }
    }
}

/// The `notes` that `work` sends, then its response. Dropping the stream drops the work.
pub(crate) fn replies(
    id: Id,
    notes: Receiver<Message>,
    work: BoxFuture<'static, Outcome>,
) -> BoxStream<'static, Message> {
    let mut notes = Box::pin(notes);
    let mut work = Some(work);
    let mut response = None;
    let mut id = Some(id);
    stream::poll_fn(move |cx| {
        if let Some(running) = &mut work
            && let Poll::Ready(outcome) = running.poll_unpin(cx)
        {
            work = None;
            response = Some(Message::Response(Response { id: id.take(), outcome }));
            // What is queued still goes out before the response, but nothing can be added.
            notes.close();
        }
        if let Poll::Ready(Some(note)) = notes.poll_next_unpin(cx) {
            Poll::Ready(Some(note))
        } else if work.is_some() {
            Poll::Pending
        } else {
            Poll::Ready(response.take())
        }
    })
    .boxed()
}

fn empty_object() -> Box<RawValue> {
    to_raw(&Object::default())
}
