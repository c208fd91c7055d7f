//! What a tool, resource or prompt can do while it runs.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::inbound::{Inbound, Notes, Outcome, can_answer, missing_capability};
use super::{Caller, ToolError, results};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{LogLevel, Progress, QuestionKind};
use crate::schema::Form;
use crate::wire::{RpcError, method};

/// The caller has yet to answer. Pass it on with `?`.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("the caller has yet to answer")]
#[non_exhaustive]
pub struct NeedsInput;

/// A running request's caller, and the way back to them. Cloning is cheap.
///
/// # Asking
///
/// Nothing is kept while a caller answers. A question that has no answer yet gives [`NeedsInput`],
/// and the handler **runs again from its start** once it has one. So ask first, and act afterwards.
/// Questions that are put before the first `?` go to the caller together. Each needs its own `key`.
#[derive(Debug, Clone)]
pub struct Context(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    caller: Caller,
    notes: Notes,
    capabilities: Box<RawValue>,
    asking: Mutex<Asking>,
}

#[derive(Debug, Default)]
struct Asking {
    /// What the caller has sent, now and in earlier rounds.
    offered: BTreeMap<String, Value>,
    /// Those that the handler took, and will need again.
    taken: BTreeMap<String, Value>,
    open: Vec<(String, Box<RawValue>)>,
    lacking: Option<QuestionKind>,
}

impl Context {
    /// Who is calling, and their grants.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Tells the caller how far the call has come, which also restarts its timeout.
    pub fn progress(&self, progress: Progress) {
        self.0.notes.progress(Object::parse(&to_raw(&progress)).unwrap_or_default());
    }

    /// Sends the caller a log message, if they asked for that level.
    pub fn log(&self, level: LogLevel, data: impl Into<Value>) {
        self.0.notes.log(&Object::default().with("level", &level).with("data", &data.into()));
    }

    /// Completes when the request is cancelled or answered. The handler's own future is dropped
    /// then, so this is for work that it has spawned.
    pub async fn ended(&self) {
        self.0.notes.sender.closed().await;
    }

    /// Whether the caller takes such questions. Asking one that they don't fails the request.
    pub fn can_ask(&self, kind: QuestionKind) -> bool {
        can_answer(&self.0.capabilities, kind)
    }

    /// Asks for the values that `schema` describes, and checks them. `None` if the person says no.
    pub fn ask_form(
        &self,
        key: &str,
        message: &str,
        schema: &Value,
    ) -> Result<Option<Value>, NeedsInput> {
        let request = json!({ "method": method::ELICIT, "params": { "message": message, "requestedSchema": schema } });
        self.ask(key, QuestionKind::Form, &request, |answer| match answer["action"].as_str()? {
            "accept" => Form::new(Some(&to_raw(schema))).known_values(&answer["content"]).map(Some),
            action => matches!(action, "decline" | "cancel").then_some(None),
        })
    }

    /// Asks the person to visit `url`, and says whether they agreed.
    pub fn ask_visit(&self, key: &str, message: &str, url: &str) -> Result<bool, NeedsInput> {
        let request = json!({ "method": method::ELICIT, "params": { "mode": "url", "message": message, "url": url } });
        self.ask(key, QuestionKind::Url, &request, |answer| {
            Some(answer["action"].as_str()? == "accept")
        })
    }

    /// Asks the caller's model. `params` and the result are those of `sampling/createMessage`.
    pub fn ask_model(&self, key: &str, params: &Value) -> Result<Value, NeedsInput> {
        let request = json!({ "method": method::SAMPLE, "params": params });
        self.ask(key, QuestionKind::Sampling, &request, |answer| {
            answer.get("content").map(|_| answer.clone())
        })
    }

    /// Asks for the URIs of the caller's roots.
    pub fn ask_roots(&self, key: &str) -> Result<Vec<String>, NeedsInput> {
        let request = json!({ "method": method::LIST_ROOTS, "params": {} });
        self.ask(key, QuestionKind::Roots, &request, |answer| {
            answer["roots"]
                .as_array()?
                .iter()
                .map(|root| Some(root["uri"].as_str()?.to_owned()))
                .collect()
        })
    }

    /// An answer that `read` can't use is asked for again.
    fn ask<T>(
        &self,
        key: &str,
        kind: QuestionKind,
        request: &Value,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, NeedsInput> {
        let mut asking = lock(&self.0.asking);
        if let Some((value, answer)) =
            asking.offered.get(key).and_then(|answer| Some((read(answer)?, answer.clone())))
        {
            asking.taken.insert(key.to_owned(), answer);
            return Ok(value);
        }
        asking.lacking = asking.lacking.or((!self.can_ask(kind)).then_some(kind));
        asking.open.push((key.to_owned(), to_raw(request)));
        Err(NeedsInput)
    }

    /// Runs a handler. `finish` makes the response from what it returns, unless it stopped to ask.
    pub(super) async fn run<T, F: Future<Output = Result<T, ToolError>>>(
        inbound: &Inbound,
        handler: impl FnOnce(Self) -> F,
        finish: impl FnOnce(Result<T, ToolError>) -> Outcome,
    ) -> Outcome {
        let sent = inbound
            .params()
            .present("inputResponses")
            .map_or(Ok(BTreeMap::new()), |sent| serde_json::from_str(sent.get()));
        let mut offered: BTreeMap<String, Value> =
            sent.map_err(|_| RpcError::invalid_params("`inputResponses` must be an object"))?;
        offered.extend(
            inbound
                .state
                .as_deref()
                .and_then(|state| serde_json::from_str::<BTreeMap<_, _>>(state).ok())
                .unwrap_or_default(),
        );
        let context = Self(Arc::new(Inner {
            caller: inbound.caller.clone(),
            notes: inbound.notes.clone(),
            capabilities: inbound.capabilities.clone(),
            asking: Mutex::new(Asking { offered, ..Asking::default() }),
        }));
        let given = context.clone();
        let returned = AssertUnwindSafe(async move { handler(given).await }).catch_unwind().await;
        let returned = returned.unwrap_or_else(|_| Err("The handler panicked".into()));
        let asking = lock(&context.0.asking);
        match asking.lacking {
            _ if returned.is_ok() || asking.open.is_empty() => finish(returned),
            Some(kind) => Err(missing_capability(kind)),
            None => Ok(results::input_required(&asking.open, Some(to_raw(&asking.taken).get()))),
        }
    }
}

/// How a resource's or a prompt's error is sent. A handler chooses its code by returning an [`RpcError`].
pub(super) fn to_rpc_error(error: ToolError) -> RpcError {
    error.downcast::<RpcError>().map_or_else(
        |other| RpcError::new(RpcError::INTERNAL_ERROR, other.to_string()),
        |error| *error,
    )
}
