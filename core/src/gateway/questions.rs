//! Putting questions to the caller, and taking the call up again with their answers.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::errors::own_error;
use super::request::Request;
use super::shown_arguments;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::calls::{Admitted, Goal, Job};
use crate::model::{Checked, Error, Question, QuestionKind};
use crate::roster::Instance;
use crate::server::{Inbound, can_answer, missing_capability, results};
use crate::wire::{RpcError, meta, method};

/// The key of our own question.
const APPROVAL: &str = "approval";

/// What the caller carries between rounds. The endpoint signs it, and binds it to them and the call.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    /// The label of the server that it is for.
    pub(super) server: String,
    /// The server's own `requestState`.
    upstream: Option<Box<RawValue>>,
    /// The id of what can't pass through a caller: an approval, which must count only once, or a
    /// legacy server's open request.
    held: Option<String>,
    /// That of the server's entry, for a call that is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

impl State {
    pub(super) fn of(inbound: &Inbound) -> Result<Option<Self>, Error> {
        let Some(state) = &inbound.state else { return Ok(None) };
        serde_json::from_str(state).map(Some).map_err(|_| stale_state())
    }
}

pub(super) fn stale_state() -> Error {
    own_error(RpcError::invalid_params(
        "`requestState` has been used already, has expired, or is from another replica",
    ))
}

impl Request<'_> {
    /// Gives `job` what its earlier rounds left, and the answers in this request.
    pub(super) async fn take_up(self, job: &mut Job, state: &State) -> Result<(), Error> {
        if matches!(&job.goal, Goal::Request { server, .. } if *server != state.server) {
            return Err(stale_state());
        }
        let Some(id) = &state.held else {
            if let Some(upstream) = &state.upstream {
                job.add_param("requestState", upstream);
            }
            return Ok(());
        };
        let held = self.gateway.engine.waiting.take(id).await.map_err(|_| stale_state())?;
        let upstream = self.roster.servers.labelled(&state.server);
        if upstream.map(|upstream| upstream.spec.fingerprint()) != state.fingerprint {
            return Err(stale_state());
        }
        job.continue_from(held);

        let params = self.inbound.params();
        let answers = params.object("inputResponses").unwrap_or_default();
        let answer_to = |key: &str| {
            answers.present(key).map(|answer| Checked { result: answer.to_owned(), reason: None })
        };
        let Some(round) = &job.round else {
            let answer = answer_to(APPROVAL).unwrap_or_else(|| Checked::bare("cancel"));
            return job.answer_approval(&state.server, &answer);
        };
        let keys: Vec<String> = round.questions.iter().map(|(key, _)| key.clone()).collect();
        for key in keys {
            if let Some(answer) = answer_to(&key) {
                job.answer_question(&state.server, key, answer)?;
            }
        }
        Ok(())
    }

    /// The result that puts the job's round to the caller. `None` if nothing is left to ask them.
    pub(super) fn pass_on_questions(
        self,
        server: &Instance,
        job: &mut Job,
    ) -> Result<Option<Box<RawValue>>, Error> {
        // A round with no questions goes to the caller too: the server may want them to take their time.
        let had_questions = job.round.as_ref().is_some_and(|round| !round.questions.is_empty());
        self.settle_unanswerable(server.label(), job)?;
        let Some(round) = &job.round else { return Ok(None) };
        if had_questions && round.first_unanswered().is_none() {
            return Ok(None);
        }
        let questions = round.questions.clone();
        let state = if job.is_approved || round.is_parked() || round.is_precondition {
            Some(self.hold(server, job)?)
        } else {
            round.state.clone().map(|upstream| State {
                server: server.label().to_string(),
                upstream: Some(upstream),
                held: None,
                fingerprint: None,
            })
        };
        let state = state.map(|state| to_raw(&state));
        Ok(Some(results::input_required(&questions, state.as_deref().map(RawValue::get))))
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

    /// The result that asks the caller's host to get a person's approval.
    pub(super) fn ask_approval(
        self,
        server: &Instance,
        call: &Admitted,
        job: &mut Job,
    ) -> Result<Box<RawValue>, Error> {
        let tool = call.tool().full_name();
        let refuse = |why: &str| {
            self.inbound.conclude("denied");
            Error::Declined {
                server: server.label().to_string(),
                what: format!("the call of {tool}"),
                reason: Some(format!("it needs a person's approval, and {why}")),
            }
        };
        if !can_answer(&self.inbound.capabilities, QuestionKind::Approval) {
            return Err(refuse("this client can't ask for one"));
        }
        let Some(shown) = shown_arguments::show(call.arguments()) else {
            return Err(refuse("its arguments are too many to show. Split it into smaller calls."));
        };
        let exact_call =
            Object::default().with("tool", &tool).with_raw("arguments", call.arguments());
        let form = Object::default()
            .with("message", &format!("Run {} with {shown}?", one_line(&tool, 300)))
            .with("requestedSchema", &json!({ "type": "object", "properties": {} }))
            .with("_meta", &Object::default().with(meta::APPROVAL, &exact_call));
        let question =
            to_raw(&Object::default().with("method", method::ELICIT).with("params", &form));
        // A held job with no round is one that waits for approval.
        job.round = None;
        let state = to_raw(&self.hold(server, job)?);
        Ok(results::input_required(&[(APPROVAL.to_owned(), question)], Some(state.get())))
    }

    /// Keeps the job's progress here, and gives the state that names it.
    fn hold(self, server: &Instance, job: &mut Job) -> Result<State, Error> {
        let waiting = &self.gateway.engine.waiting;
        let id = waiting.hold(job.take_progress(), self.caller())?;
        if let Some(tethers) = &self.inbound.tethers {
            lock(tethers).push(Box::new(waiting.tether(&id)));
        }
        Ok(State {
            server: server.label().to_string(),
            upstream: None,
            held: Some(id),
            fingerprint: Some(server.fingerprint.clone()),
        })
    }
}
