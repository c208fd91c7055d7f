//! Sending a request until the server has a result or a question.

use std::time::Duration;

use http::HeaderMap;
use serde_json::value::RawValue;

use super::exchange::{Deadline, Exchange, Extras, OnNotice, Relay, Reply};
use super::relayed_failure::RelayedFailure;
use super::resend::{Allowance, CHALLENGES, Resend};
use super::{Client, List, Round};
use crate::base::json::Object;
use crate::model::{Failure, Phase, ToolDefinition};
use crate::wire::{RpcError, method};

/// A request, as the caller wants it whatever the era.
pub(crate) struct Call<'a> {
    pub(crate) method: &'a str,
    pub(crate) params: Object<'a>,
    /// The tool that is called, whose schema says which arguments also go in headers.
    pub(crate) tool: Option<ToolDefinition>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) on_notice: Option<&'a OnNotice<'a>>,
    pub(crate) relay: Option<&'a Relay>,
    /// The time that the server has taken, in all rounds.
    pub(crate) spent: Duration,
    /// How many more challenges it may be sent again for.
    pub(crate) challenges: u8,
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: &'a str, params: Object<'a>) -> Self {
        Self {
            method,
            params,
            tool: None,
            timeout: None,
            on_notice: None,
            relay: None,
            spent: Duration::ZERO,
            challenges: CHALLENGES,
        }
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
pub(crate) enum Step {
    Complete(Box<RawValue>),
    Asks(Round),
}

impl Client {
    /// Sends `tools/call`, `resources/read` or `prompts/get`, or continues it with an answered `round`.
    pub(crate) async fn send(
        &self,
        call: &mut Call<'_>,
        round: Option<&mut Round>,
    ) -> Result<Step, Failure> {
        let limits = self.context.limits();
        let mut deadline =
            Deadline::new(call.timeout.unwrap_or(limits.timeout), limits.total_timeout);
        deadline.spend(call.spent);
        let goes_on = round.is_some();
        let step = match round {
            None => self.dispatch(call, &mut deadline).await,
            Some(round) => {
                self.go_on(call, round, &mut deadline).await.map_err(Failure::after_dispatch)
            }
        };
        call.spent = deadline.spent();
        let relayed = match &step {
            Ok(Step::Complete(result)) if self.context.is_behind_gateway => {
                RelayedFailure::read(result)
            }
            _ => None,
        };
        let step = relayed
            .map_or(step, |failure| Err(if goes_on { failure.after_dispatch() } else { failure }));
        step.or_else(|failure| match failure.rpc_answer().and_then(Round::from_error) {
            Some(round) => Ok(Step::Asks(round)),
            None => Err(self.context.blame(Phase::Call, failure)),
        })
    }

    /// Fails if a request that has made `done` stops for input may not make another.
    pub(crate) fn allow_round(&self, done: usize) -> Result<(), Failure> {
        let limit = self.context.limits().input_rounds;
        let over = || {
            Failure::malformed(format!(
                "it asked for input over {limit} times (limits.input_rounds)"
            ))
        };
        if done < limit { Ok(()) } else { Err(self.context.blame(Phase::Call, over())) }
    }

    async fn go_on(
        &self,
        call: &mut Call<'_>,
        round: &mut Round,
        deadline: &mut Deadline,
    ) -> Result<Step, Failure> {
        let Some((exchange, id)) = round.parked.take() else {
            call.params = round.added_to(std::mem::take(&mut call.params));
            return self.dispatch(call, deadline).await;
        };
        let answer = round.answers.pop_first().map(|(_, answer)| answer);
        let board = exchange.board();
        let sent = board.answer(id, answer.ok_or_else(RpcError::no_such_method));
        deadline.wait_for(board, Duration::ZERO, sent).await??;
        advance(exchange, deadline, call.on_notice).await
    }

    /// Sends a request that is to change nothing, and may ask nothing.
    pub(crate) async fn fetch(
        &self,
        method: &str,
        params: Object<'_>,
    ) -> Result<Box<RawValue>, Failure> {
        let mut deadline =
            Deadline::new(self.context.limits().timeout, self.context.limits().total_timeout);
        self.ask(method, params, &mut deadline)
            .await
            .map_err(|failure| self.context.blame(Phase::Call, failure).not_run())
    }

    pub(super) async fn ask(
        &self,
        method: &str,
        params: Object<'_>,
        deadline: &mut Deadline,
    ) -> Result<Box<RawValue>, Failure> {
        let mut step = self.dispatch(&mut Call::new(method, params), deadline).await?;
        loop {
            step = match step {
                Step::Complete(result) => return Ok(result),
                Step::Asks(round) if round.is_parked() => {
                    self.go_on(&mut Call::new(method, Object::default()), &mut { round }, deadline)
                        .await?
                }
                Step::Asks(_) => {
                    return Err(Failure::malformed(format!("{method} can't ask for input")));
                }
            };
        }
    }

    /// Sends the request, and again for as long as the re-send rule allows.
    async fn dispatch(
        &self,
        call: &mut Call<'_>,
        deadline: &mut Deadline,
    ) -> Result<Step, Failure> {
        let mut allowance = Allowance::new(call.challenges, method::runs_something(call.method));
        loop {
            let connection = self.connect().await?;
            if call.relay.is_some_and(|relay| relay.log_level.is_some()) {
                connection.turn_log_on(deadline).await;
            }
            let extras = Extras { param_headers: call.param_headers(), relay: call.relay };
            let exchange = connection.begin(call.method, call.params.clone(), extras)?;
            let failure = match advance(exchange, deadline, call.on_notice).await {
                Ok(step) => return Ok(step),
                Err(failure) => failure,
            };
            let resend = self.recover(&connection, failure.clone(), &mut allowance).await;
            call.challenges = allowance.challenges;
            if resend? == Resend::WithFreshHeaders {
                let old = call.tool.take().ok_or_else(|| failure.clone())?;
                self.context.invalidate_lists();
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
}

async fn advance(
    mut exchange: Exchange,
    deadline: &mut Deadline,
    on_notice: Option<&OnNotice<'_>>,
) -> Result<Step, Failure> {
    let result = match exchange.wait(deadline, on_notice).await? {
        Reply::Asked(request) => return Ok(Step::Asks(Round::parking(exchange, request))),
        Reply::Result(result) => result,
    };
    let fields = Object::parse(&result).unwrap_or_default();
    match fields.text("resultType").as_deref() {
        None | Some("complete") => Ok(Step::Complete(result)),
        Some("input_required") => Round::from_result(&fields).map(Step::Asks),
        Some(other) => {
            Err(Failure::malformed(format!("the result has the unknown type `{other}`")))
        }
    }
}
