//! What a tool, resource or prompt can do while it runs.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::inbound::{Inbound, Notifier, Outcome, can_answer, missing_capability};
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
///
/// ```
/// use pegboard_core::serde_json::json;
/// use pegboard_core::server::{Context, ToolError};
///
/// async fn delete_all(context: Context) -> Result<String, ToolError> {
///     let schema = json!({ "type": "object", "properties": {} });
///     // The first run returns at this `?`. The second has the answer, and goes on.
///     let Some(_values) = context.ask_form("confirm", "Delete everything?", &schema)? else {
///         return Ok("Nothing was deleted.".to_owned());
///     };
///     Ok("Deleted.".to_owned())
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Context(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    caller: Caller,
    notes: Notifier,
    capabilities: Box<RawValue>,
    questions: Mutex<Questions>,
}

#[derive(Debug, Default)]
struct Questions {
    /// The answers that the caller has sent, now and in earlier rounds, by key.
    answers: BTreeMap<String, Value>,
    /// The answers that the handler took, and will need again on its next run.
    used: BTreeMap<String, Value>,
    /// Each question that has no answer yet: its key, and its `{method, params}`.
    open: Vec<(String, Box<RawValue>)>,
    /// The first kind of question that was put and that the caller can't answer.
    unsupported: Option<QuestionKind>,
}

impl Context {
    /// Who is calling, and their grants.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Tells the caller how far the call has come, which also restarts its timeout. In a task, its
    /// message becomes the task's status message.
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
        let params = json!({ "message": message, "requestedSchema": schema });
        let request = json!({ "method": method::ELICIT, "params": params });
        self.ask(key, QuestionKind::Form, &request, |answer| match answer["action"].as_str()? {
            "accept" => {
                let values = Form::new(Some(&to_raw(schema))).known_values(&answer["content"])?;
                Some(Some(values))
            }
            "decline" | "cancel" => Some(None),
            _ => None,
        })
    }

    /// Asks the person to visit `url`, and says whether they agreed.
    pub fn ask_visit(&self, key: &str, message: &str, url: &str) -> Result<bool, NeedsInput> {
        let params = json!({ "mode": "url", "message": message, "url": url });
        let request = json!({ "method": method::ELICIT, "params": params });
        self.ask(key, QuestionKind::Url, &request, |answer| {
            Some(answer["action"].as_str()? == "accept")
        })
    }

    /// Asks the caller's model. `params` and the result are those of `sampling/createMessage`.
    pub fn ask_model(&self, key: &str, params: &Value) -> Result<Value, NeedsInput> {
        let request = json!({ "method": method::SAMPLE, "params": params });
        self.ask(key, QuestionKind::Sampling, &request, |answer| {
            if answer.get("content").is_some() { Some(answer.clone()) } else { None }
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

    /// Gives what `read` makes of the answer to `key`. If there is no answer, or `read` gives `None`,
    /// the question is put to the caller.
    fn ask<T>(
        &self,
        key: &str,
        kind: QuestionKind,
        request: &Value,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, NeedsInput> {
        let mut questions = lock(&self.0.questions);
        if let Some(answer) = questions.answers.get(key)
            && let Some(value) = read(answer)
        {
            let answer = answer.clone();
            questions.used.insert(key.to_owned(), answer);
            return Ok(value);
        }
        if questions.unsupported.is_none() && !self.can_ask(kind) {
            questions.unsupported = Some(kind);
        }
        questions.open.push((key.to_owned(), to_raw(request)));
        Err(NeedsInput)
    }

    /// Runs a handler. `finish` makes the response from what it returns, unless it stopped to ask.
    pub(super) async fn run<T, F: Future<Output = Result<T, ToolError>>>(
        inbound: &Inbound,
        handler: impl FnOnce(Self) -> F,
        finish: impl FnOnce(Result<T, ToolError>) -> Outcome,
    ) -> Outcome {
        let answers = answers_in(inbound)?;
        let context = Self(Arc::new(Inner {
            caller: inbound.caller.clone(),
            notes: inbound.notes.clone(),
            capabilities: inbound.capabilities.clone(),
            questions: Mutex::new(Questions { answers, ..Questions::default() }),
        }));
        let given = context.clone();
        let returned = AssertUnwindSafe(async move { handler(given).await }).catch_unwind().await;
        let returned = returned.unwrap_or_else(|_| Err("The handler panicked".into()));

        let questions = lock(&context.0.questions);
        if returned.is_ok() || questions.open.is_empty() {
            return finish(returned);
        }
        if let Some(kind) = questions.unsupported {
            return Err(missing_capability(kind));
        }
        Ok(results::input_required(&questions.open, Some(&questions.state())))
    }

    /// What the next run needs of this one.
    pub(super) fn state(&self) -> String {
        lock(&self.0.questions).state()
    }
}

impl Questions {
    fn state(&self) -> String {
        to_raw(&self.used).get().to_owned()
    }
}

/// This round's answers, and those of earlier rounds, which come back in the request's state.
/// An earlier answer wins, so a caller can't change one that the handler has used.
fn answers_in(inbound: &Inbound) -> Result<BTreeMap<String, Value>, RpcError> {
    let mut answers = match inbound.params().present("inputResponses") {
        Some(sent) => serde_json::from_str(sent.get())
            .map_err(|_| RpcError::invalid_params("`inputResponses` must be an object"))?,
        None => BTreeMap::new(),
    };
    if let Some(state) = &inbound.state
        && let Ok(earlier) = serde_json::from_str::<BTreeMap<String, Value>>(state)
    {
        answers.extend(earlier);
    }
    Ok(answers)
}

/// How a resource's or a prompt's error is sent. A handler chooses its code by returning an
/// [`RpcError`].
pub(super) fn to_rpc_error(error: ToolError) -> RpcError {
    match error.downcast::<RpcError>() {
        Ok(error) => *error,
        Err(other) => RpcError::new(RpcError::INTERNAL_ERROR, other.to_string()),
    }
}
