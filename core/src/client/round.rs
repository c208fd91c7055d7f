//! One stop for input: the server's questions, the answers so far, and how the request goes on.
//!
//! A modern server ends the request with `input_required` and expects it again with the answers.
//! A legacy one asks with a request of its own while ours stays open. Both become a [`Round`].
//! So does a call that has become a task, with or without questions, since it too has begun.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::TaskHandle;
use super::exchange::Exchange;
use super::send::Expected;
use super::session::ReleaseGuard;
use crate::base::json::{Object, to_raw};
use crate::model::Failure;
use crate::wire::{Id, Request, RpcError, method};

/// How a 2025-11-25 server refuses a request until the person has visited some pages.
const URL_REQUIRED: i64 = -32042;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Round {
    /// Each question's key, and its `{method, params}`.
    pub(crate) questions: Vec<(String, Box<RawValue>)>,
    pub(crate) answers: BTreeMap<String, Box<RawValue>>,
    /// The server's `requestState`.
    pub(crate) state: Option<Box<RawValue>>,
    /// The server takes no answers. It wants the same request again, once the person has agreed to
    /// every question.
    pub(crate) is_precondition: bool,
    /// The id under which a session keeps the request parked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) held: Option<String>,
    /// The request goes on as this task, and is never sent again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) task: Option<Box<TaskHandle>>,
    #[serde(skip)]
    pub(crate) release: Option<ReleaseGuard>,
    #[serde(skip)]
    pub(super) parked: Option<Parked>,
}

/// A legacy request that stays open while the server waits for an answer.
pub(super) struct Parked {
    pub(super) exchange: Exchange,
    /// The id of the server's own request, which the answer must carry.
    pub(super) question_id: Id,
    pub(super) expected: Expected,
}

impl Round {
    /// The round in a modern `input_required` result.
    pub(super) fn from_result(result: &Object<'_>) -> Result<Self, Failure> {
        let requests = result.object("inputRequests");
        let state = result.present("requestState");
        if requests.is_none() && state.is_none() {
            return Err(Failure::malformed(
                "an input_required result has neither requests nor state",
            ));
        }
        let questions = requests
            .unwrap_or_default()
            .members()
            .map(|(key, request)| (key.to_owned(), request.to_owned()))
            .collect();
        Ok(Self { questions, state: state.map(ToOwned::to_owned), ..Self::default() })
    }

    pub(crate) fn of_task(task: TaskHandle, questions: Vec<(String, Box<RawValue>)>) -> Self {
        Self { questions, task: Some(Box::new(task)), ..Self::default() }
    }

    /// The round for a legacy server's `request`, which came while `exchange` was open.
    pub(super) fn parking(exchange: Exchange, request: Request, expected: Expected) -> Self {
        let questions = vec![question(0, &request.method, request.params.as_deref())];
        let parked = Parked { exchange, question_id: request.id, expected };
        Self { questions, parked: Some(parked), ..Self::default() }
    }

    /// The round in a [`URL_REQUIRED`] error: one question for each page to visit.
    pub(super) fn from_error(error: &RpcError) -> Option<Self> {
        if error.code != URL_REQUIRED {
            return None;
        }
        let data = Object::parse(error.data.as_deref()?)?;
        let visits = data.array("elicitations")?;
        if visits.is_empty() {
            return None;
        }
        let questions = visits
            .into_iter()
            .enumerate()
            .map(|(number, visit)| question(number, method::ELICIT, Some(visit)))
            .collect();
        Some(Self { questions, is_precondition: true, ..Self::default() })
    }

    /// Whether the server holds the request open, here or in a session.
    pub(crate) fn is_parked(&self) -> bool {
        self.is_parked_here() || self.held.is_some()
    }

    /// Such a round ends with this process, so it can't be stored.
    pub(crate) fn is_parked_here(&self) -> bool {
        self.parked.is_some()
    }

    /// See [`Exchange::set_aside`].
    pub(crate) fn set_aside(&mut self) {
        if let Some(parked) = &mut self.parked {
            parked.exchange.set_aside();
        }
    }

    pub(crate) fn first_unanswered(&self) -> Option<&(String, Box<RawValue>)> {
        self.questions.iter().find(|(key, _)| !self.answers.contains_key(key))
    }

    pub(super) fn question_about_roots(&self) -> Option<Box<RawValue>> {
        let is_about_roots = |question: &RawValue| {
            let method = Object::parse(question).unwrap_or_default().text("method");
            method.as_deref() == Some(method::LIST_ROOTS)
        };
        let mut questions = self.questions.iter().map(|(_, question)| question);
        questions.find(|question| is_about_roots(question)).cloned()
    }

    /// Gives up on `question`. Only a parked request can be told so and still go on.
    pub(crate) fn refuse(&mut self, question: &RawValue) -> Result<(), Failure> {
        self.questions.clear();
        if self.is_parked() {
            return Ok(());
        }
        let method = Object::parse(question).unwrap_or_default().text("method").unwrap_or_default();
        let message = format!("it needs an answer to {method}, which this client can't give");
        Err(Failure::malformed(message))
    }

    /// `params` for the request that carries this round's answers.
    pub(super) fn added_to<'a>(&self, mut params: Object<'a>) -> Object<'a> {
        if !self.answers.is_empty() && !self.is_precondition {
            params = params.with("inputResponses", &self.answers);
        }
        params.with_some("requestState", self.state.as_ref())
    }
}

/// A legacy question has no key, so it gets one from its `number`.
fn question(number: usize, method: &str, params: Option<&RawValue>) -> (String, Box<RawValue>) {
    let request = Object::default().with("method", method).with_some("params", params);
    (format!("question-{number}"), to_raw(&request))
}
