//! Passing a request to its server, and its notifications, questions and result back.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::catalogues::Served;
use super::held::Waiting;
use super::view::View;
use super::{Member, shown_arguments, uris};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::client::{Call, Relay, Round, Step};
use crate::model::{Checked, Error, Failure, Phase, Question, QuestionKind, ToolDefinition};
use crate::server::{can_answer, missing_capability, results};
use crate::toolkit::{Access, ModelReply};
use crate::wire::{Notification, RpcError, meta, method};

const APPROVAL: &str = "approval";

/// What goes through the caller between rounds. The endpoint signs it.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The server that it is for, in case the name has come to mean another.
    server: String,
    upstream: Option<Box<RawValue>>,
    held: Option<String>,
}

/// A JSON-RPC error of the gateway's own, which no server is blamed for.
pub(super) fn own_error(error: RpcError) -> Error {
    Failure::from(error).not_run().into()
}

/// Callers are not shown a server's stderr, or what is wrong with its entry.
pub(super) fn log_for_owner(error: &Error) {
    match error {
        Error::Server(failure)
            if failure.rpc_answer().is_some() && failure.phase() == Phase::Call => {}
        Error::Server(_) | Error::Config { .. } => tracing::warn!("{error}"),
        _ => {}
    }
}

pub(super) fn to_rpc_error(error: Error) -> RpcError {
    let answer = if let Error::Server(failure) = &error {
        failure.rpc_answer().map(|answer| (answer.clone(), failure))
    } else {
        None
    };
    match answer {
        Some((answer, failure)) if failure.server().is_empty() => answer,
        Some((answer, _)) if answer.code == RpcError::NO_SUCH_RESOURCE => {
            RpcError { code: RpcError::INVALID_PARAMS, ..answer }
        }
        // Those about our own request would make the caller send theirs again.
        Some((answer, failure))
            if !answer.precedes_dispatch() && failure.phase() == Phase::Call =>
        {
            answer
        }
        _ => {
            log_for_owner(&error);
            let is_theirs = matches!(
                error,
                Error::Unknown { .. }
                    | Error::Ambiguous { .. }
                    | Error::Arguments { .. }
                    | Error::Verification { .. }
            );
            RpcError::new(
                if is_theirs { RpcError::INVALID_PARAMS } else { RpcError::INTERNAL_ERROR },
                ModelReply::from(error).text,
            )
        }
    }
}

impl View<'_> {
    /// `params` are the caller's, in the server's own names.
    pub(super) async fn relay(
        self,
        member: &Member,
        served: &Served,
        params: Object<'_>,
        tool: Option<ToolDefinition>,
    ) -> Result<Box<RawValue>, Error> {
        let (inbound, client) = (self.inbound, served.upstream.client()?);
        let stale = || {
            own_error(RpcError::invalid_params(
                "`requestState` has been used already, has expired, or is from another replica",
            ))
        };
        let state = inbound.state.as_deref().map(|state| {
            serde_json::from_str::<State>(state)
                .ok()
                .filter(|state| state.server == member.label())
                .ok_or_else(stale)
        });
        let state = state.transpose()?.unwrap_or_default();
        let waiting =
            state.held.map(|id| self.gateway.held.take(&id).ok_or_else(stale)).transpose()?;

        let must_ask = tool
            .as_ref()
            .filter(|tool| served.upstream.access(tool.name(), tool.is_read_only()) == Access::Ask);
        let (is_approved, mut round) = match (waiting, must_ask) {
            (Some(Waiting::ForApproval), _) => (self.approval(member, &params)?, None),
            (Some(Waiting::ForAnswers { is_approved, mut round }), _)
                if is_approved || must_ask.is_none() =>
            {
                let answers = params.object("inputResponses").unwrap_or_default();
                let to_ours =
                    |(key, _): &(String, _)| Some((key.clone(), answers.present(key)?.to_owned()));
                round.answers.extend(round.questions.iter().filter_map(to_ours));
                (is_approved, Some(*round))
            }
            (_, Some(tool)) => return self.ask_approval(member, tool, &params),
            _ => (false, None),
        };
        let is_plain = round.is_none() && !is_approved;
        let params = self
            .outward(params)
            .retaining(|name| is_plain || name != "inputResponses")
            .with_some("requestState", state.upstream);
        let relay = Relay {
            caller: inbound.caller.clone(),
            capabilities: without_tasks(&inbound.capabilities),
            log_level: inbound.notes.log_level,
        };
        let pass_back = |notice: &Notification| match &*notice.method {
            method::PROGRESS => inbound.notes.progress(notice.fields()),
            method::LOG => inbound.notes.log(&notice.fields()),
            _ => {}
        };
        let mut call = Call {
            tool,
            relay: Some(&relay),
            on_notice: Some(&pass_back),
            ..Call::new(&inbound.method, params.clone())
        };
        for rounds in 0.. {
            if let Some(round) = &mut round {
                self.settle_unanswerable(member, round)?;
            }
            if let Some(round) = round.take_if(|round| round.first_unanswered().is_some()) {
                return self.ask(member, round, is_approved);
            }
            match client.send(&mut call, round.as_mut()).await? {
                Step::Complete(result) => return Ok(self.inward(member, &result)),
                // Nothing is asked, but the server may want the caller to take its time.
                Step::Asks(next) if next.questions.is_empty() => {
                    return self.ask(member, next, is_approved);
                }
                Step::Asks(next) => {
                    client.allow_round(rounds)?;
                    (round, call.params) = (
                        Some(next),
                        params.clone().without("inputResponses").without("requestState"),
                    );
                }
            }
        }
        Err(stale())
    }

    /// Leaves out what the client side writes for itself.
    fn outward<'p>(self, params: Object<'p>) -> Object<'p> {
        let is_theirs = |key: &str| {
            !key.starts_with("io.modelcontextprotocol/")
                && !matches!(key, "progressToken" | meta::VIEW)
        };
        let marks = params
            .object("_meta")
            .map(|marks| marks.retaining(is_theirs))
            .filter(|marks| marks.members().next().is_some())
            .map(|marks| to_raw(&marks));
        params
            .retaining(|name| !matches!(name, "_meta" | "requestState" | "task"))
            .with_some("_meta", marks)
    }

    fn inward(self, member: &Member, result: &RawValue) -> Box<RawValue> {
        let mut result = Object::parse(result).unwrap_or_default();
        if let Some(label) = self.prefix(member) {
            result = uris::in_result(result, label);
        }
        match &*self.inbound.method {
            method::READ_RESOURCE => {
                let ttl = result.read("ttlMs").unwrap_or(0);
                results::cacheable(result, ttl)
            }
            _ => results::complete(result),
        }
    }

    /// A legacy server was told once, for all callers, that anything can be asked.
    fn settle_unanswerable(self, member: &Member, round: &mut Round) -> Result<(), Error> {
        for (key, request) in round.questions.clone() {
            match Question::read(member.label(), &request).map(|question| question.kind()) {
                Some(kind) if can_answer(&self.inbound.capabilities, kind) => {}
                Some(kind) if !round.is_parked() => {
                    return Err(own_error(missing_capability(kind)));
                }
                Some(kind) if kind.is_for_a_person() => {
                    drop(round.answers.insert(key, Checked::bare("decline").result))
                }
                _ => round.refuse(&request).map_err(|failure| {
                    own_error(RpcError::new(
                        RpcError::INTERNAL_ERROR,
                        format!("{}: {}", member.label(), failure.message()),
                    ))
                })?,
            }
        }
        let is_refused = |answer: &RawValue| {
            Object::parse(answer).and_then(|answer| answer.text("action")).as_deref()
                != Some("accept")
        };
        if round.is_precondition && round.answers.values().any(|answer| is_refused(answer)) {
            return Err(Error::Declined {
                server: member.label().to_owned(),
                what: format!("the visit that {} requires", member.label()),
                reason: None,
            });
        }
        Ok(())
    }

    fn ask(self, member: &Member, round: Round, is_approved: bool) -> Result<Box<RawValue>, Error> {
        let questions = round.questions.clone();
        let mut state = State { server: member.label().to_owned(), ..State::default() };
        if is_approved || round.is_parked() || round.is_precondition {
            state.held =
                Some(self.hold(Waiting::ForAnswers { is_approved, round: Box::new(round) })?);
        } else {
            state.upstream = round.state;
        }
        let state = (state.held.is_some() || state.upstream.is_some()).then(|| to_raw(&state));
        Ok(results::input_required(&questions, state.as_deref().map(RawValue::get)))
    }

    fn ask_approval(
        self,
        member: &Member,
        tool: &ToolDefinition,
        params: &Object<'_>,
    ) -> Result<Box<RawValue>, Error> {
        let refuse = |why: &str| {
            self.inbound.conclude("denied");
            Error::Declined {
                server: member.label().to_owned(),
                what: format!("the call of {}", tool.full_name()),
                reason: Some(format!("it needs a person's approval, and {why}")),
            }
        };
        if !can_answer(&self.inbound.capabilities, QuestionKind::Approval) {
            return Err(refuse("this client can't ask for one"));
        }
        let arguments = params.get("arguments").unwrap_or(RawValue::NULL);
        let shown = shown_arguments::show(arguments).ok_or_else(|| {
            refuse("its arguments are too many to show. Split it into smaller calls.")
        })?;
        let call =
            Object::default().with("tool", &tool.full_name()).with_raw("arguments", arguments);
        let form = Object::default()
            .with("message", &format!("Run {} with {shown}?", one_line(&tool.full_name(), 300)))
            .with("requestedSchema", &json!({ "type": "object", "properties": {} }))
            .with("_meta", &Object::default().with(meta::APPROVAL, &call));
        let question =
            to_raw(&Object::default().with("method", method::ELICIT).with("params", &form));
        let state = State {
            server: member.label().to_owned(),
            upstream: None,
            held: Some(self.hold(Waiting::ForApproval)?),
        };
        Ok(results::input_required(&[(APPROVAL.to_owned(), question)], Some(to_raw(&state).get())))
    }

    fn approval(self, member: &Member, params: &Object<'_>) -> Result<bool, Error> {
        let action = params
            .object("inputResponses")
            .and_then(|answers| answers.object(APPROVAL)?.text("action"));
        let declined = || Error::Declined {
            server: member.label().to_owned(),
            what: format!("the call to {}", member.label()),
            reason: None,
        };
        (action.as_deref() == Some("accept")).then_some(true).ok_or_else(declined)
    }

    fn hold(self, waiting: Waiting) -> Result<String, Error> {
        let id = self.gateway.held.keep(waiting, &self.inbound.caller)?;
        self.inbound
            .tethers
            .iter()
            .for_each(|tethers| lock(tethers).push(Box::new(self.gateway.held.tether(&id))));
        Ok(id)
    }
}

/// A task's result is of a kind that can't be passed back.
fn without_tasks(capabilities: &RawValue) -> Box<RawValue> {
    if !capabilities.get().contains("tasks") {
        return capabilities.to_owned();
    }
    let extensions = |all: &RawValue| {
        Some(to_raw(&Object::parse(all)?.without("io.modelcontextprotocol/tasks")))
    };
    to_raw(
        &Object::parse(capabilities)
            .unwrap_or_default()
            .without("tasks")
            .changing("extensions", extensions),
    )
}
