//! A request from start to finish: dispatch, then any questions, then the result.
//!
//! A modern server ends the request with `input_required` and expects it again with the answers.
//! A legacy one asks with a request of its own while ours stays open. Both become a [`Step`].

use std::time::Duration;

use http::HeaderMap;
use serde_json::value::RawValue;

use super::exchange::{Exchange, OnProgress, Patience, Reply};
use super::resend::{Allowance, Resend};
use super::{Client, List};
use crate::failure::{Failure, Phase};
use crate::model::ToolDefinition;
use crate::wire::Request;
use crate::wire::json::{Object, to_raw};

/// A request, as the caller wants it whatever the era.
pub(crate) struct Call<'a> {
    pub(crate) method: &'a str,
    pub(crate) params: Object<'a>,
    /// The tool that is called, whose schema says which arguments also go in headers.
    pub(crate) tool: Option<ToolDefinition>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) on_progress: Option<&'a OnProgress>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: &'a str, params: Object<'a>) -> Self {
        Self { method, params, tool: None, timeout: None, on_progress: None }
    }

    fn param_headers(&self) -> HeaderMap {
        let annotated = self.tool.as_ref().and_then(|tool| tool.param_headers().ok());
        annotated
            .zip(self.params.get("arguments"))
            .map(|(annotated, arguments)| annotated.headers(arguments))
            .unwrap_or_default()
    }
}

/// Where a request stands when the server stops talking.
pub(super) enum Step {
    Complete(Box<RawValue>),
    /// It continues by being sent again, with the answers and the state in this result.
    InputRequired(Box<RawValue>),
    /// It is still open, and continues when this question is answered.
    Parked(Exchange, Request),
}

impl Client {
    /// Sends `tools/call`, `resources/read` or `prompts/get`, and answers questions until it is done.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Box<RawValue>, Failure> {
        self.run_rounds(call).await.map_err(|failure| self.context.blame(Phase::Call, failure))
    }

    async fn run_rounds(&self, mut call: Call<'_>) -> Result<Box<RawValue>, Failure> {
        let limits = &self.context.limits;
        let mut patience =
            Patience::new(call.timeout.unwrap_or(limits.timeout), limits.total_timeout);
        let mut step = self.dispatch(&mut call, &mut patience).await?;
        let mut rounds = 0..limits.input_rounds;
        loop {
            let next = match step {
                Step::Complete(result) => return Ok(result),
                _ if rounds.next().is_none() => {
                    let limit = limits.input_rounds;
                    Err(Failure::malformed(format!(
                        "it asked for input over {limit} times (limits.input_rounds)"
                    )))
                }
                Step::InputRequired(asked) => {
                    self.answer_by_sending_again(&mut call, &asked, &mut patience).await
                }
                Step::Parked(exchange, question) => {
                    self.answer_in_place(&call, exchange, question, &mut patience).await
                }
            };
            step = next.map_err(Failure::after_dispatch)?;
        }
    }

    /// Sends the request, and again for as long as the re-send rule allows.
    pub(super) async fn dispatch(
        &self,
        call: &mut Call<'_>,
        patience: &mut Patience,
    ) -> Result<Step, Failure> {
        let mut allowance = Allowance::default();
        loop {
            let connection = self.connect_within(&mut allowance).await?;
            let exchange =
                connection.begin(call.method, call.params.clone(), call.param_headers())?;
            let failure = match advance(exchange, patience, call.on_progress).await {
                Ok(step) => return Ok(step),
                Err(failure) => failure,
            };
            if self.recover(&connection, failure.clone(), &mut allowance).await?
                == Resend::WithFreshHeaders
            {
                let old = call.tool.take().ok_or_else(|| failure.clone())?;
                self.context.tools_changed();
                // The policy may have let it through only because it was read-only.
                let is_same = |new: &ToolDefinition| {
                    new.name() == old.name() && (new.is_read_only() || !old.is_read_only())
                };
                call.tool = Some(
                    self.list(List::TOOLS).await?.items.into_iter().find(is_same).ok_or(failure)?,
                );
            }
        }
    }

    async fn answer_by_sending_again(
        &self,
        call: &mut Call<'_>,
        asked: &RawValue,
        patience: &mut Patience,
    ) -> Result<Step, Failure> {
        let asked = Object::parse(asked).unwrap_or_default();
        let (requests, state) = (asked.object("inputRequests"), asked.present("requestState"));
        if requests.is_none() && state.is_none() {
            return Err(Failure::malformed(
                "an input_required result has neither requests nor state",
            ));
        }
        let mut answers = std::collections::BTreeMap::new();
        for (key, request) in requests.iter().flat_map(Object::members) {
            let request = Object::parse(request).unwrap_or_default();
            let method = request.text("method").unwrap_or_default();
            let (question, person) =
                self.context.question(&method, request.present("params")).ok_or_else(|| {
                    Failure::malformed(format!(
                        "it needs an answer to {method}, which this client did not offer"
                    ))
                })?;
            answers.insert(key, person.ask(&question).await.0);
        }
        call.params =
            (std::mem::take(&mut call.params).without("inputResponses").without("requestState"))
                .with_some("inputResponses", requests.as_ref().map(|_| to_raw(&answers)))
                .with_some("requestState", state);
        self.dispatch(call, patience).await
    }

    async fn answer_in_place(
        &self,
        call: &Call<'_>,
        exchange: Exchange,
        request: Request,
        patience: &mut Patience,
    ) -> Result<Step, Failure> {
        let board = exchange.board();
        match self.context.question(&request.method, request.params.as_deref()) {
            Some((question, person)) => {
                let sent = board.answer(request.id, Ok(person.ask(&question).await.0));
                patience.bear(board, Duration::ZERO, sent).await??;
            }
            None => board.answer_unattended(request),
        }
        advance(exchange, patience, call.on_progress).await
    }
}

pub(super) async fn advance(
    mut exchange: Exchange,
    patience: &mut Patience,
    on_progress: Option<&OnProgress>,
) -> Result<Step, Failure> {
    match exchange.wait(patience, on_progress).await? {
        Reply::Asked(request) => Ok(Step::Parked(exchange, request)),
        Reply::Result(result) => {
            match Object::parse(&result).and_then(|fields| fields.text("resultType")).as_deref() {
                None | Some("complete") => Ok(Step::Complete(result)),
                Some("input_required") => Ok(Step::InputRequired(result)),
                Some(other) => {
                    Err(Failure::malformed(format!("the result has the unknown type `{other}`")))
                }
            }
        }
    }
}
