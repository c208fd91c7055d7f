//! Sending a request until the server has a result or a question.

use std::time::Duration;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::exchange::{Deadline, Exchange, Extras, OnNotice, Received, Relay};
use super::relayed_failure::RelayedFailure;
use super::resend::{CHALLENGES, Resend, ResendBudget};
use super::round::Parked;
use super::tasks::read_task;
use super::{Client, Connection, List, Round, TaskHandle};
use crate::base::json::Object;
use crate::base::text::millis;
use crate::model::{Failure, Phase, TaskSupport, ToolDefinition};
use crate::wire::{RpcError, method, task};

/// A request, as the caller wants it whatever the era.
pub(crate) struct Call<'a> {
    pub(crate) method: &'a str,
    pub(crate) params: Object<'a>,
    /// The tool that is called, whose schema says which arguments also go in headers.
    pub(crate) tool: Option<ToolDefinition>,
    pub(crate) timeout: Option<Duration>,
    /// Those of the command that a session sends it for, instead of the server's own.
    pub(crate) timeouts: Option<Timeouts>,
    pub(crate) on_notice: Option<&'a OnNotice<'a>>,
    pub(crate) relay: Option<&'a Relay>,
    /// The time that the server has taken, in all rounds.
    pub(crate) spent: Duration,
    /// How many more times it may be sent again with a new credential.
    pub(crate) challenges: u8,
    /// A 2025-11-25 tool that leaves the choice to us is to run as a task.
    pub(crate) prefers_task: bool,
    /// It is not to be sent again if the tool turns out to have changed.
    pub(crate) denies_changed: bool,
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: &'a str, params: Object<'a>) -> Self {
        Self {
            method,
            params,
            tool: None,
            timeout: None,
            timeouts: None,
            on_notice: None,
            relay: None,
            spent: Duration::ZERO,
            challenges: CHALLENGES,
            prefers_task: false,
            denies_changed: false,
        }
    }

    /// Whether to ask a 2025-11-25 server for a task. A modern one decides by itself.
    fn asks_for_task(&self, connection: &Connection) -> bool {
        // A program that asks for one in its own parameters gets the server's reply as it is.
        if !connection.has_tasks
            || connection.version.is_modern()
            || self.params.get("task").is_some()
        {
            return false;
        }
        match self.tool.as_ref().map(ToolDefinition::task_support) {
            Some(TaskSupport::Required) => true,
            Some(TaskSupport::Optional) => self.prefers_task,
            Some(TaskSupport::Forbidden) | None => false,
        }
    }

    fn param_headers(&self) -> HeaderMap {
        if let Some(tool) = &self.tool
            && let Ok(annotated) = tool.param_headers()
            && let Some(arguments) = self.params.get("arguments")
        {
            annotated.headers(arguments)
        } else {
            HeaderMap::new()
        }
    }
}

/// The limits on a request's time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Timeouts {
    pub(super) quiet: Duration,
    quiet_tool: Option<Duration>,
    total: Duration,
}

/// What a request was sent to get. A legacy result doesn't say which it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expected {
    Result,
    LegacyTask,
}

/// Where a request stands when the server stops talking.
pub(crate) enum Step {
    Complete(Box<RawValue>),
    Asks(Box<Round>),
    /// The server has made it a task.
    Began(Box<TaskHandle>),
}

impl Client {
    /// Sends `tools/call`, `resources/read` or `prompts/get`, or continues it with an answered `round`.
    pub(crate) async fn send(
        &self,
        call: &mut Call<'_>,
        round: Option<&mut Round>,
    ) -> Result<Step, Failure> {
        let mut deadline = self.deadline_for(call);
        deadline.spend(call.spent);
        let mut is_continued = round.is_some();
        let mut is_task = false;
        let mut outcome = match round {
            None => self.dispatch(call, &mut deadline).await,
            Some(Round { task: Some(task), questions, answers, .. }) => {
                is_task = true;
                // All have answers, and must not be asked again if this round is taken up after a failure.
                questions.clear();
                Box::pin(self.follow_task(call, task, answers)).await
            }
            Some(round) => self.continue_round(call, round, &mut deadline).await,
        };
        // A server may ask for roots though it was offered none. No caller is to hear of that.
        while !self.context.ports.gives_roots
            && let Ok(Step::Asks(round)) = &mut outcome
            && let Some(question) = round.question_about_roots()
        {
            is_continued = true;
            outcome = match round.refuse(&question) {
                Ok(()) => Box::pin(self.continue_round(call, round, &mut deadline)).await,
                Err(failure) => Err(failure),
            };
        }
        call.spent = deadline.spent();

        let mut failure = match outcome.and_then(|step| self.check_relayed(step)) {
            Ok(step) => return Ok(step),
            Err(failure) => failure,
        };
        // An earlier round has reached the server, whatever became of this one.
        if is_continued {
            failure = failure.after_dispatch();
        }
        match failure.rpc_answer().and_then(Round::from_error) {
            // Such a round has the request sent again, and a task has run.
            Some(round) if !is_task => Ok(Step::Asks(Box::new(round))),
            _ => Err(self.context.blame(Phase::Call, failure)),
        }
    }

    pub(crate) fn timeouts(&self) -> Timeouts {
        let limits = self.context.limits();
        Timeouts {
            quiet: limits.timeout,
            quiet_tool: limits.call_timeout,
            total: limits.total_timeout,
        }
    }

    /// That of a request which is no tool call.
    pub(super) fn usual_deadline(&self) -> Deadline {
        let limits = self.context.limits();
        Deadline::new(limits.timeout, limits.total_timeout)
    }

    fn deadline_for(&self, call: &Call<'_>) -> Deadline {
        let timeouts = call.timeouts.unwrap_or_else(|| self.timeouts());
        let usual = Deadline::new(timeouts.quiet, timeouts.total);
        match (call.timeout, timeouts.quiet_tool) {
            (Some(own), _) => usual.with_idle(own, "--timeout"),
            (None, Some(idle)) if call.method == method::CALL_TOOL => {
                usual.with_idle(idle, "limits.call_timeout")
            }
            (None, _) => usual,
        }
    }

    /// A gateway sends its server's failure as a result. This makes it a failure again.
    fn check_relayed(&self, step: Step) -> Result<Step, Failure> {
        if self.context.is_behind_gateway
            && let Step::Complete(result) = &step
            && let Some(failure) = RelayedFailure::read(result)
        {
            return Err(failure);
        }
        Ok(step)
    }

    /// Fails if a request that has made `done` stops for input may not make another.
    pub(crate) fn allow_round(&self, done: usize) -> Result<(), Failure> {
        let limit = self.context.limits().input_rounds;
        if done < limit {
            return Ok(());
        }
        let message = format!("it asked for input over {limit} times (limits.input_rounds)");
        Err(self.context.blame(Phase::Call, Failure::malformed(message)))
    }

    /// Gives the server a round's answers: as a response if the request is parked, or else by
    /// sending the request again with them.
    async fn continue_round(
        &self,
        call: &mut Call<'_>,
        round: &mut Round,
        deadline: &mut Deadline,
    ) -> Result<Step, Failure> {
        let Some(Parked { mut exchange, question_id, expected }) = round.parked.take() else {
            call.params = round.added_to(std::mem::take(&mut call.params));
            return self.dispatch(call, deadline).await;
        };
        let answer = match round.answers.pop_first() {
            Some((_key, answer)) => Ok(answer),
            None => Err(RpcError::no_such_method()),
        };
        exchange.take_up();
        let router = exchange.router();
        let sent = router.answer(question_id, answer);
        deadline.wait_for(router, Duration::ZERO, sent).await??;
        self.next_step(exchange, deadline, call, expected).await
    }

    /// Sends a request that is to change nothing, and may ask nothing.
    pub(crate) async fn fetch(
        &self,
        method: &str,
        params: Object<'_>,
    ) -> Result<Box<RawValue>, Failure> {
        self.ask(method, params, &mut self.usual_deadline())
            .await
            .map_err(|failure| self.context.blame(Phase::Call, failure).not_run())
    }

    /// Like [`Self::fetch`], within the caller's `deadline`. A legacy server's questions are refused.
    pub(super) async fn ask(
        &self,
        method: &str,
        params: Object<'_>,
        deadline: &mut Deadline,
    ) -> Result<Box<RawValue>, Failure> {
        self.ask_for(Call::new(method, params), deadline).await
    }

    /// Like [`Self::ask`], for a request that may have a gateway's caller.
    pub(super) async fn ask_for(
        &self,
        mut call: Call<'_>,
        deadline: &mut Deadline,
    ) -> Result<Box<RawValue>, Failure> {
        let method = call.method;
        if let Some(session) = self.session().await? {
            return session.ask_session(method, call.params, call.relay, None).await;
        }
        let mut step = self.dispatch(&mut call, deadline).await?;
        loop {
            step = match step {
                Step::Complete(result) => return Ok(result),
                Step::Asks(mut round) if round.is_parked() => {
                    let mut call = Call::new(method, Object::default());
                    self.continue_round(&mut call, &mut round, deadline).await?
                }
                Step::Asks(_) | Step::Began(_) => {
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
        let mut budget = ResendBudget::for_request(call.method, call.challenges);
        loop {
            let connection = self.connect().await?;
            if call.relay.is_some_and(|relay| relay.log_level.is_some()) {
                connection.enable_logging(deadline).await;
            }
            if call.relay.is_some() {
                connection.link.board.settle_roots().await;
            }
            let param_headers = call.param_headers();
            let extras = Extras { param_headers, relay: call.relay, ..Extras::default() };
            let mut params = call.params.clone();
            let mut expected = Expected::Result;
            if call.asks_for_task(&connection) {
                let ttl = millis(self.context.limits().task_timeout);
                params = params.with("task", &Object::default().with("ttl", &ttl));
                connection.link.board.task_questions.expect();
                expected = Expected::LegacyTask;
            }
            let exchange = connection.begin(call.method, params, extras)?;
            let failure = match self.next_step(exchange, deadline, call, expected).await {
                Ok(step) => return Ok(step),
                Err(failure) => failure,
            };
            let resend = self.recover(&connection, failure.clone(), &mut budget, deadline).await;
            call.challenges = budget.challenges;
            if resend? == Resend::WithFreshHeaders {
                let Some(old) = call.tool.take() else { return Err(failure) };
                let Some(new) = self.fresh_definition(&old).await? else { return Err(failure) };
                if call.denies_changed && new.raw().get() != old.raw().get() {
                    return Err(failure);
                }
                call.tool = Some(new);
            }
        }
    }

    /// The tool as its server lists it now. `None` if it is gone, or has stopped being read-only:
    /// the policy may have let the call through only because it was.
    async fn fresh_definition(
        &self,
        old: &ToolDefinition,
    ) -> Result<Option<ToolDefinition>, Failure> {
        self.context.invalidate_lists();
        let tools: Vec<ToolDefinition> = self.list(List::TOOLS).await?.items;
        let new = tools.into_iter().find(|new| new.name() == old.name());
        Ok(new.filter(|new| new.is_read_only() || !old.is_read_only()))
    }

    /// Waits until the server has a result, a question or a task.
    async fn next_step(
        &self,
        mut exchange: Exchange,
        deadline: &mut Deadline,
        call: &Call<'_>,
        expected: Expected,
    ) -> Result<Step, Failure> {
        let result = match exchange.wait(deadline, call.on_notice).await? {
            Received::Asked(request) => {
                return Ok(Step::Asks(Box::new(Round::parking(exchange, request, expected))));
            }
            Received::Result(result) => result,
        };
        let fields = Object::parse(&result).unwrap_or_default();
        let began =
            |task: &Object<'_>| Ok(Step::Began(Box::new(self.adopt_task(&read_task(task)?))));
        if expected == Expected::LegacyTask
            && let Some(task) = fields.object("task")
        {
            return began(&task);
        }
        match fields.text("resultType").as_deref() {
            None | Some("complete") => Ok(Step::Complete(result)),
            Some("input_required") => Ok(Step::Asks(Box::new(Round::from_result(&fields)?))),
            Some(task::RESULT_TYPE) if call.method == method::CALL_TOOL => began(&fields),
            Some(other) => {
                Err(Failure::malformed(format!("the result has the unknown type `{other}`")))
            }
        }
    }
}
