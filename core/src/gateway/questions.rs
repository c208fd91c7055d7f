//! Putting questions to the caller, and taking the call up again with their answers.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::errors::own_error;
use super::request::Request;
use super::single_use::SingleUse;
use super::tasks::Followed;
use crate::base::json::{Object, to_raw};
use crate::base::surrogates;
use crate::base::sync::lock;
use crate::calls::{Found, Goal, Job};
use crate::model::{Checked, Error, Question, QuestionKind};
use crate::roster::Instance;
use crate::server::{Inbound, can_answer, missing_capability, results};
use crate::wire::{RpcError, meta, method};

/// The keys of our own questions.
pub(super) const APPROVAL: &str = "approval";
const ROOTS: &str = "pegboard-roots";

/// What the caller carries between rounds. The endpoint signs it, and binds it to them and the call.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The label of the server that it is for.
    pub(super) server: String,
    /// The server's own `requestState`.
    upstream: Option<Box<RawValue>>,
    /// The id of what can't pass through a caller: an approval, which must count only once, or a
    /// legacy server's open request.
    held: Option<String>,
    /// The round was our own question about roots, so the server has yet to hear of the request.
    #[serde(default)]
    pub(super) asked_for_roots: bool,
    /// The server's task that the call has become. Only the endpoint carries such a state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) task: Option<Box<Followed>>,
}

/// What the caller's host made of our request for an approval.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HostsAnswer {
    NotAsked,
    Approved,
    /// A headless host gives this without asking anyone.
    NotApproved,
}

impl State {
    pub(super) fn following(server: &Instance, task: Followed) -> Self {
        Self { server: server.label().to_string(), task: Some(Box::new(task)), ..Self::default() }
    }

    pub(super) fn of(inbound: &Inbound) -> Result<Option<Self>, Error> {
        let Some(state) = &inbound.state else { return Ok(None) };
        serde_json::from_str(state).map(Some).map_err(|_| stale_state())
    }
}

pub(super) fn stale_state() -> Error {
    own_error(RpcError::invalid_params("`requestState` has been used already, or has expired"))
}

fn held_elsewhere() -> Error {
    own_error(RpcError::invalid_params(
        "`requestState` is for a call that waits in the memory of another replica, or of a gateway that has \
         ended. This request ran nothing. Send it to the replica that asked",
    ))
}

impl Request<'_> {
    /// Whether this request goes on from a round of the server's, and not from a question of ours.
    pub(super) fn has_reached_server(self) -> bool {
        let state = State::of(self.inbound).ok().flatten().unwrap_or_default();
        let params = self.inbound.params();
        let answers = params.object("inputResponses").unwrap_or_default();
        let is_ours = |key| key == ROOTS || (key == APPROVAL && state.held.is_some());
        state.upstream.is_some()
            || state.task.is_some()
            || answers.members().any(|(key, _)| !is_ours(key))
    }

    /// Gives `job` what its earlier rounds left, and the answers in this request. It also gives the id
    /// of the round, if that has yet to be spent.
    pub(super) async fn take_up(
        self,
        job: &mut Job,
        state: &State,
    ) -> Result<(HostsAnswer, Option<String>), Error> {
        if matches!(&job.goal, Goal::Request { server, .. } if *server != state.server) {
            return Err(stale_state());
        }
        if let Some(task) = &state.task {
            task.restore(job);
            return Ok((HostsAnswer::NotAsked, None));
        }
        let params = self.inbound.params();
        let answers = params.object("inputResponses").unwrap_or_default();
        if state.asked_for_roots {
            if let Some(roots) = answers.present(ROOTS) {
                self.registry().host_roots().set(roots);
            }
            job.edit_params(|params| params.without("inputResponses"));
        }
        let Some(id) = &state.held else {
            job.edit_params(|params| params.with_some("requestState", state.upstream.as_ref()));
            return Ok((HostsAnswer::NotAsked, None));
        };
        let waiting = &self.gateway.engine.waiting;
        let (held, unspent) = match waiting.find(id).await? {
            Found::Unspent(held) => (held, Some(id.clone())),
            Found::Spent(held) => (held, None),
            Found::Elsewhere => return Err(held_elsewhere()),
            Found::Gone => return Err(stale_state()),
        };
        job.restore_rounds(held);

        let answer_to = |key: &str| {
            answers.present(key).map(|answer| Checked { result: answer.to_owned(), reason: None })
        };
        let Some(round) = &job.round else {
            let is_approved = answer_to(APPROVAL).is_some_and(|answer| answer.is_yes());
            let answer = if is_approved { HostsAnswer::Approved } else { HostsAnswer::NotApproved };
            return Ok((answer, unspent));
        };
        let keys: Vec<String> = round.questions.iter().map(|(key, _)| key.clone()).collect();
        for key in keys {
            if let Some(answer) = answer_to(&key)
                && let Err(declined) = job.answer_question(&state.server, key, answer)
            {
                waiting.discard(id).await;
                return Err(declined);
            }
        }
        Ok((HostsAnswer::NotAsked, unspent))
    }

    /// The result that asks a modern host for its roots, which it gives only during a call.
    pub(super) fn ask_for_roots(self, server: &Instance) -> Option<Box<RawValue>> {
        if !self.registry().host_roots().come_in_calls()
            || !can_answer(&self.inbound.capabilities, QuestionKind::Roots)
        {
            return None;
        }
        let question = to_raw(&json!({ "method": method::LIST_ROOTS, "params": {} }));
        let state = to_raw(&State {
            server: server.label().to_string(),
            asked_for_roots: true,
            ..State::default()
        });
        Some(results::input_required(&[(ROOTS.to_owned(), question)], Some(state.get())))
    }

    /// The result that puts the job's round to the caller. `None` if nothing is left to ask them.
    pub(super) async fn pass_on_questions(
        self,
        server: &Instance,
        job: &mut Job,
        single_use: &SingleUse<'_>,
    ) -> Result<Option<Box<RawValue>>, Error> {
        // A round with no questions goes to the caller too: the server may want them to take their time.
        let had_questions = job.round.as_ref().is_some_and(|round| !round.questions.is_empty());
        self.settle_unanswerable(server.label(), job)?;
        let Some(round) = &job.round else { return Ok(None) };
        if had_questions && round.first_unanswered().is_none() {
            return Ok(None);
        }
        let mut questions = round.questions.clone();
        for (_, question) in &mut questions {
            *question = self.question_for_caller(question, server.label());
        }
        let state = if job.is_approved
            || round.is_parked()
            || round.is_precondition
            || round.task.is_some()
        {
            // With some answers missing, the new state replaces the old one.
            single_use.spend_round().await?;
            Some(self.hold(server, job).await?)
        } else {
            round.state.clone().map(|upstream| State {
                server: server.label().to_string(),
                upstream: Some(upstream),
                ..State::default()
            })
        };
        let state = state.map(|state| to_raw(&state));
        Ok(Some(results::input_required(&questions, state.as_deref().map(RawValue::get))))
    }

    fn question_for_caller(self, sent: &RawValue, server: &str) -> Box<RawValue> {
        let mended = if self.is_for_one_server() { None } else { surrogates::replace_lone(sent) };
        let request = Object::parse(mended.as_deref().unwrap_or(sent)).unwrap_or_default();
        // A host tells the person only that Pegboard is asking.
        let needs_asker =
            !self.is_for_one_server() && request.text("method").as_deref() == Some(method::ELICIT);
        to_raw(&request.changing("params", |params| {
            let mut params = meta::without_our_keys(Object::parse(params)?);
            if needs_asker {
                let message =
                    format!("{server} asks: {}", params.text("message").unwrap_or_default());
                params = params.with("message", &message);
            }
            Some(to_raw(&params))
        }))
    }

    /// Deals with the questions that this caller can't be asked. A legacy server was told once, for
    /// all callers, that anything can be.
    fn settle_unanswerable(self, server: &str, job: &mut Job) -> Result<(), Error> {
        let is_parked = job.is_parked();
        let questions = job.round.as_ref().map(|round| round.questions.clone()).unwrap_or_default();
        for (key, request) in questions {
            match Question::read(server, &request).map(|question| question.kind()) {
                Some(kind) if can_answer(&self.inbound.capabilities, kind) => {}
                Some(kind) if !is_parked => return Err(own_error(missing_capability(kind))),
                Some(kind) if kind.is_for_a_person() => {
                    job.answer_question(server, key, Checked::bare("decline"))?
                }
                _ => job.round.get_or_insert_default().refuse(&request).map_err(|failure| {
                    own_error(RpcError::new(
                        RpcError::INTERNAL_ERROR,
                        format!("{server}: {}", failure.message()),
                    ))
                })?,
            }
        }
        Ok(())
    }

    /// Whether the caller's next request may reach another replica. Only a 2026-07-28 request over
    /// HTTP has headers.
    pub(super) fn may_move(self) -> bool {
        self.inbound.headers.is_some()
    }

    /// Keeps the job's approval and round, and gives the state that names them.
    pub(super) async fn hold(self, server: &Instance, job: &mut Job) -> Result<State, Error> {
        let waiting = &self.gateway.engine.waiting;
        let rounds = job.take_rounds(server);
        let id = if self.may_move() {
            waiting.share(rounds, self.caller()).await?
        } else {
            waiting.hold(rounds, self.caller())?
        };
        if let Some(guards) = &self.inbound.guards {
            lock(guards).push(Box::new(waiting.cancel_guard(&id)));
        }
        Ok(State { server: server.label().to_string(), held: Some(id), ..State::default() })
    }
}
