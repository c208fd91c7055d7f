//! One stop for input: the server's questions, the answers so far, and how the request goes on.
//!
//! A modern server ends the request with `input_required` and expects it again with the answers.
//! A legacy one asks with a request of its own while ours stays open. Both become a [`Round`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::Exchange;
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
    /// The server takes no answers: it wants the request as it was, once every one is yes.
    pub(crate) is_precondition: bool,
    /// The request is still open, and this is the server's own request to answer.
    #[serde(skip)]
    pub(super) parked: Option<(Exchange, Id)>,
}

impl Round {
    pub(super) fn from_result(result: &Object<'_>) -> Result<Self, Failure> {
        let (requests, state) = (result.object("inputRequests"), result.present("requestState"));
        if requests.is_none() && state.is_none() {
            return Err(Failure::malformed(
                "an input_required result has neither requests nor state",
            ));
        }
        let questions = requests.iter().flat_map(Object::members);
        Ok(Self {
            questions: questions
                .map(|(key, request)| (key.to_owned(), request.to_owned()))
                .collect(),
            state: state.map(ToOwned::to_owned),
            ..Self::default()
        })
    }

    pub(super) fn parking(exchange: Exchange, request: Request) -> Self {
        let questions = vec![question(0, &request.method, request.params.as_deref())];
        Self { questions, parked: Some((exchange, request.id)), ..Self::default() }
    }

    pub(super) fn from_error(error: &RpcError) -> Option<Self> {
        let data = Object::parse(error.data.as_deref().filter(|_| error.code == URL_REQUIRED)?)?;
        let visits = data.array("elicitations").filter(|visits| !visits.is_empty())?;
        let questions =
            (0..).zip(visits).map(|(number, visit)| question(number, method::ELICIT, Some(visit)));
        Some(Self { questions: questions.collect(), is_precondition: true, ..Self::default() })
    }

    /// A parked round ends with its connection, so it can't be stored.
    pub(crate) fn is_parked(&self) -> bool {
        self.parked.is_some()
    }

    pub(crate) fn first_unanswered(&self) -> Option<&(String, Box<RawValue>)> {
        self.questions.iter().find(|(key, _)| !self.answers.contains_key(key))
    }

    /// Gives up on `question`. Only a parked request can be told so and still go on.
    pub(crate) fn refuse(&mut self, question: &RawValue) -> Result<(), Failure> {
        self.questions.clear();
        let method =
            Object::parse(question).and_then(|request| request.text("method")).unwrap_or_default();
        let failure = || {
            Failure::malformed(format!(
                "it needs an answer to {method}, which this client can't give"
            ))
        };
        self.parked.as_ref().map(drop).ok_or_else(failure)
    }

    /// `params` for the request that carries this round's answers.
    pub(super) fn added_to<'a>(&self, params: Object<'a>) -> Object<'a> {
        let has_answers = !self.answers.is_empty() && !self.is_precondition;
        params
            .with_some("inputResponses", has_answers.then_some(&self.answers))
            .with_some("requestState", self.state.as_ref())
    }
}

fn question(number: usize, method: &str, params: Option<&RawValue>) -> (String, Box<RawValue>) {
    (
        format!("question-{number}"),
        to_raw(&Object::default().with("method", method).with_some("params", params)),
    )
}
