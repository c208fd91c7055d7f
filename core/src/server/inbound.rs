//! One request as a service sees it, whatever era and transport it came by.

use std::sync::{Arc, Mutex};
use std::task::Poll;

use async_channel::{Receiver, Sender};
use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, StreamExt};
use http::HeaderMap;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Caller, LogLevel};
use crate::base::json::{Object, to_raw};
use crate::base::limits::Limits;
use crate::model::{QuestionKind, ToolDefinition};
use crate::ports::{Runtime, Watch};
use crate::wire::{Id, Message, Notification, Request, Response, RpcError, meta, method};

/// A caller that is this far behind misses progress and log messages, and the tool never waits.
const BACKLOG: usize = 256;

pub(crate) type Outcome = Result<Box<RawValue>, RpcError>;

/// Something that answers 2026-07-28 requests.
pub(crate) trait Service: Send + Sync + 'static {
    /// Dropping the future cancels the request.
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome>;
}

/// What a service runs on.
pub(crate) struct Host {
    /// Without one, blocking work is done in place.
    pub(crate) runtime: Option<Arc<dyn Runtime>>,
    pub(crate) limits: Limits,
    /// The request has passed a toolkit's gate, where a tool's default permission is decided.
    pub(crate) is_behind_gate: bool,
}

pub(crate) struct Inbound {
    pub(crate) id: Id,
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
    pub(crate) caller: Caller,
    pub(crate) capabilities: Box<RawValue>,
    /// The `requestState` that this service gave. An endpoint has checked that it is unchanged.
    pub(crate) state: Option<String>,
    /// The one server that a gateway is to act as.
    pub(crate) view: Option<String>,
    /// Those of a modern HTTP request, which must agree with its body.
    pub(crate) headers: Option<HeaderMap>,
    pub(crate) host: Arc<Host>,
    pub(crate) watch: Option<Watch>,
    pub(crate) notes: Notes,
    /// If the request stays open through its rounds: what must end when it does.
    pub(crate) tethers: Option<Mutex<Vec<Box<dyn Send>>>>,
}

/// The way back to the caller, before the response.
#[derive(Debug, Clone)]
pub(crate) struct Notes {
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
        let none = || to_raw(&Object::default());
        let params = request.params.unwrap_or_else(none);
        let fields = Object::parse(&params).unwrap_or_default();
        let marks = fields.object("_meta").unwrap_or_default();
        // An unbounded channel allocates only as it fills; `Notes::send` keeps the bound.
        let (sender, notes) = async_channel::unbounded();
        let inbound = Self {
            capabilities: marks
                .present(meta::CLIENT_CAPABILITIES)
                .map_or_else(none, ToOwned::to_owned),
            state: fields
                .present("requestState")
                .map(|state| crate::base::json::text(state).unwrap_or_default()),
            view: marks.text(meta::VIEW),
            notes: Notes {
                sender,
                progress_token: marks.present("progressToken").map(ToOwned::to_owned),
                log_level: marks.read(meta::LOG_LEVEL),
            },
            id: request.id,
            method: request.method,
            caller,
            headers: None,
            host,
            watch: None,
            tethers: None,
            params,
        };
        (inbound, notes)
    }

    pub(crate) fn params(&self) -> Object<'_> {
        Object::parse(&self.params).unwrap_or_default()
    }

    /// A text parameter that the method can't do without.
    pub(crate) fn required(&self, key: &str) -> Result<String, RpcError> {
        self.params()
            .text(key)
            .ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")))
    }

    pub(crate) fn identify(&self, server: &str, tool: &str) {
        self.watch.iter().for_each(|watch| watch.identify(server, tool));
    }

    pub(crate) fn conclude(&self, outcome: &'static str) {
        self.watch.iter().for_each(|watch| watch.conclude(outcome));
    }

    /// The checks on a call that are protocol errors. A wrong value is for the model to hear of.
    pub(crate) fn check_call(
        &self,
        tool: &ToolDefinition,
        arguments: &RawValue,
    ) -> Result<(), RpcError> {
        let annotated = self.headers.as_ref().zip(tool.param_headers().ok());
        if let Some(header) =
            annotated.and_then(|(headers, annotated)| annotated.mismatch(arguments, headers))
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

impl Notes {
    pub(crate) fn send(&self, notification: Notification) {
        if self.sender.len() < BACKLOG {
            self.sender.try_send(Message::Notification(notification)).ok();
        }
    }

    /// Sends it under the caller's own token, if they gave one.
    pub(crate) fn progress(&self, params: Object<'_>) {
        if let Some(token) = &self.progress_token {
            self.send(Notification::new(
                method::PROGRESS,
                Some(&params.with("progressToken", token)),
            ));
        }
    }

    /// Sends it if the caller asked for its level.
    pub(crate) fn log(&self, params: &Object<'_>) {
        if self
            .log_level
            .zip(params.read::<LogLevel>("level"))
            .is_some_and(|(least, level)| level >= least)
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
    let (mut notes, mut work, mut id, mut outcome) = (Box::pin(notes), Some(work), Some(id), None);
    stream::poll_fn(move |cx| {
        if let Some(Poll::Ready(done)) = work.as_mut().map(|work| work.poll_unpin(cx)) {
            (work, outcome) = (None, Some(done));
            notes.close();
        }
        match notes.poll_next_unpin(cx) {
            Poll::Ready(Some(note)) => Poll::Ready(Some(note)),
            _ if work.is_some() => Poll::Pending,
            _ => Poll::Ready(
                outcome
                    .take()
                    .map(|outcome| Message::Response(Response { id: id.take(), outcome })),
            ),
        }
    })
    .boxed()
}
