//! A request, and how far it has come.
//!
//! A [`Job`] is plain data. So at any stop it can be given an answer at once, or be stored and go
//! on in another process. Its members' names are part of the stored format.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Admitted;
use crate::base::json::{Object, to_raw};
use crate::client::{CHALLENGES, Round, TaskGuard, TaskHandle, Timeouts};
use crate::model::{Arguments, Checked, Error, Question};
use crate::roster::Instance;
use crate::schema::StoredArguments;
use crate::wire::method;

/// What was asked for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Goal {
    /// Once the call is admitted, `name` is the tool's full name.
    Tool {
        name: String,
        #[serde(with = "StoredArguments")]
        arguments: Arguments,
        /// The request's parameters besides those two.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        others: Option<Box<RawValue>>,
    },
    /// Once the prompt is found, this becomes a `Request`.
    Prompt {
        name: String,
        arguments: Vec<(String, String)>,
    },
    /// Anything but a tool call.
    Request {
        server: String,
        method: String,
        params: Box<RawValue>,
    },
    Login {
        server: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Job {
    pub(crate) goal: Goal,
    pub(crate) validate: bool,
    /// Members to add to the request's `_meta`.
    pub(crate) meta: serde_json::Map<String, Value>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) is_approved: bool,
    pub(super) sign_ins: u8,
    /// How many more times the request may be sent again with a new credential.
    pub(crate) challenges: u8,
    pub(super) rounds: usize,
    /// The server's latest questions, and the answers so far.
    pub(crate) round: Option<Round>,
    /// The time that the server has taken.
    pub(crate) spent: Duration,
    /// A 2025-11-25 tool that leaves the choice to us is to run as a task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) prefers_task: bool,
    /// It is to be sent from somewhere else.
    #[serde(skip)]
    pub(super) is_only_checked: bool,
    /// Its task runs on if we stop waiting for it.
    #[serde(skip)]
    pub(crate) leaves_task_running: bool,
    /// It does so only if its server is out of reach, and the task needs no connection.
    #[serde(skip)]
    pub(crate) leaves_task_in_outage: bool,
    #[serde(skip)]
    pub(super) task_guard: Option<Box<TaskGuard>>,
    /// That of the entry which a job that has waited began under. It goes on under no other.
    #[serde(skip)]
    pub(crate) fingerprint: Option<String>,
    /// The policy of the session that runs the server asks for an approval, though ours doesn't.
    #[serde(skip)]
    pub(super) session_wants_approval: bool,
    /// Its arguments are not to be left to a session to check.
    #[serde(skip)]
    pub(super) validates_here: bool,
    /// Those of the command that handed it to this session.
    #[serde(skip)]
    pub(crate) timeouts: Option<Timeouts>,
}

/// A question that waits for a person, and what its answer is for.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OpenQuestion {
    pub(crate) question: Question,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Purpose {
    Approval,
    Input {
        key: String,
    },
    /// `account` is a digest of the one before it, to notice a sign-in made elsewhere.
    SignIn {
        state: String,
        account: String,
    },
}

impl Goal {
    pub(crate) fn tool(name: String, arguments: Arguments) -> Self {
        Self::Tool { name, arguments, others: None }
    }
}

impl Job {
    pub(crate) fn new(goal: Goal) -> Self {
        Self {
            goal,
            validate: true,
            meta: serde_json::Map::new(),
            timeout: None,
            is_approved: false,
            sign_ins: 0,
            challenges: CHALLENGES,
            rounds: 0,
            round: None,
            spent: Duration::ZERO,
            prefers_task: false,
            is_only_checked: false,
            leaves_task_running: false,
            leaves_task_in_outage: false,
            task_guard: None,
            fingerprint: None,
            session_wants_approval: false,
            validates_here: false,
            timeouts: None,
        }
    }

    /// A job that only goes on with the task in `round`, which a tool call on `server` has become.
    pub(crate) fn following(server: &str, round: Round) -> Self {
        let goal = Goal::Request {
            server: server.to_owned(),
            method: method::CALL_TOOL.to_owned(),
            params: to_raw(&Object::default()),
        };
        Self { round: Some(round), ..Self::new(goal) }
    }

    /// Has it stop at [`Stop::Ready`](super::Stop::Ready), with its arguments checked here.
    pub(crate) fn only_check(&mut self) {
        self.is_only_checked = true;
        self.validates_here = true;
    }

    /// The task that its server has made of it.
    pub(crate) fn task(&self) -> Option<&TaskHandle> {
        self.round.as_ref()?.task.as_deref()
    }

    /// Whether its task is left to run after `error`, for any process to go on with.
    pub(crate) fn leaves_task_after(&self, error: &Error) -> bool {
        self.leaves_task_in_outage
            && self.task().is_some_and(|task| !task.needs_connection && !task.has_ended)
            && matches!(error, Error::Server(failure) if failure.is_outage())
    }

    /// Whether it can't go on in another process.
    pub(super) fn is_tied_here(&self) -> bool {
        self.is_parked_here() || self.task().is_some_and(|task| task.is_tied_here)
    }

    /// Whether a legacy server holds the request open.
    pub(crate) fn is_parked(&self) -> bool {
        self.round.as_ref().is_some_and(Round::is_parked)
    }

    /// Whether it does so for this process.
    pub(super) fn is_parked_here(&self) -> bool {
        self.round.as_ref().is_some_and(Round::is_parked_here)
    }

    pub(super) fn check_entry(&self, server: &Instance) -> Result<(), Error> {
        if let Some(fingerprint) = &self.fingerprint
            && fingerprint != server.fingerprint()
            && *fingerprint != server.portable_fingerprint()
        {
            return Err(Error::NotPending {
                reason: "its server's entry has changed. Make the call again.",
            });
        }
        Ok(())
    }

    /// Moves a tool call's arguments out, to be admitted.
    pub(super) fn take_arguments(&mut self) -> Arguments {
        match &mut self.goal {
            Goal::Tool { arguments, .. } => std::mem::take(arguments),
            _ => Arguments::new(),
        }
    }

    /// Keeps the call as it was admitted, so that it is the same call when it is taken up again.
    pub(super) fn note_admitted(&mut self, call: &Admitted) {
        if let Goal::Tool { name, arguments, .. } = &mut self.goal {
            *name = call.tool().full_name();
            *arguments = Arguments::shared(call.arguments().clone());
        }
    }

    /// Moves out the approval and the round on `server`, and leaves what the caller will send again.
    pub(crate) fn take_rounds(&mut self, server: &Instance) -> Self {
        let fingerprint = Some(server.portable_fingerprint().to_owned());
        Self::of_rounds(self.tool_name(), self.is_approved, self.round.take(), fingerprint)
    }

    /// A job with only what [`Self::take_rounds`] takes.
    pub(super) fn of_rounds(
        name: String,
        is_approved: bool,
        round: Option<Round>,
        fingerprint: Option<String>,
    ) -> Self {
        let goal = Goal::tool(name, Arguments::new());
        Self { is_approved, round, fingerprint, ..Self::new(goal) }
    }

    /// Empty unless it is a tool call.
    pub(crate) fn tool_name(&self) -> String {
        match &self.goal {
            Goal::Tool { name, .. } => name.clone(),
            _ => String::new(),
        }
    }

    /// Undoes [`Self::take_rounds`], for the same request sent again.
    pub(crate) fn restore_rounds(&mut self, taken: Self) {
        // An approval is for one tool, whatever the caller's name for it means by now.
        if let (Goal::Tool { name, .. }, Goal::Tool { name: admitted, .. }) =
            (&mut self.goal, taken.goal)
        {
            *name = admitted;
        }
        self.is_approved = taken.is_approved;
        self.round = taken.round;
        self.fingerprint = taken.fingerprint;
    }

    /// Changes the request's parameters. A tool's name and arguments are not among them.
    pub(crate) fn edit_params(&mut self, edit: impl FnOnce(Object<'_>) -> Object<'_>) {
        if let Goal::Tool { others: Some(params), .. } | Goal::Request { params, .. } =
            &mut self.goal
        {
            *params = to_raw(&edit(Object::parse(params).unwrap_or_default()));
        }
    }

    /// Takes the answer to whether the call to `server` may run.
    pub(crate) fn answer_approval(&mut self, server: &str, answer: &Checked) -> Result<(), Error> {
        if !answer.is_yes() {
            return Err(answer.declined(server, format!("the call to {server}")));
        }
        self.is_approved = true;
        Ok(())
    }

    /// Takes the answer to the question `key` of `server`.
    pub(crate) fn answer_question(
        &mut self,
        server: &str,
        key: String,
        answer: Checked,
    ) -> Result<(), Error> {
        let round = self.round.get_or_insert_default();
        if round.is_precondition && !answer.is_yes() {
            return Err(answer.declined(server, format!("the visit that {server} requires")));
        }
        round.answers.insert(key, answer.result);
        Ok(())
    }

    /// Adds what the job itself has to say to a request's `params`.
    pub(super) fn complete_params<'a>(&self, mut params: Object<'a>) -> Object<'a> {
        // Such answers were to our own questions, or are in the round.
        if self.round.is_some() || self.is_approved {
            params = params.without("inputResponses").without("requestState");
        }
        if self.meta.is_empty() {
            return params;
        }
        let mut meta = params.object("_meta").unwrap_or_default();
        for (key, value) in &self.meta {
            meta = meta.with(key, value);
        }
        let meta = to_raw(&meta);
        params.with("_meta", &meta)
    }
}

impl Checked {
    /// The error for this answer's no to `what`.
    pub(crate) fn declined(&self, server: &str, what: String) -> Error {
        Error::Declined { server: server.to_owned(), what, reason: self.reason.clone() }
    }
}
