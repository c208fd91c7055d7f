//! What is stored of a served task. Its members' names are part of the stored format.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::id::TaskId;
use crate::base::json::{Object, to_raw};
use crate::base::text::{from_unix_millis, one_line};
use crate::wire::RpcError;
use crate::wire::task::{Task, TaskStatus};

const FORMAT: u32 = 1;
const MESSAGE_CHARS: usize = 1000;
/// A round's questions may be this large, and so may its answers.
pub(super) const ROUND_BYTES: usize = 1 << 20;
/// The bounds of the pause that a caller is asked to make between polls, in milliseconds.
const SHORTEST_POLL: u64 = 500;
const LONGEST_POLL: u64 = 5000;

/// Times are milliseconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    format: u32,
    pub(super) owner: String,
    created_at: u64,
    updated_at: u64,
    /// Stands for the run that may write the task's progress and its ending.
    pub(super) runner: String,
    /// When that run will next write that it is alive. 0 if it has let go of the task.
    pub(super) due_at: u64,
    /// The service's own note of what the task is about.
    pub(super) subject: Option<Box<RawValue>>,
    pub(super) message: Option<String>,
    /// The size of the stored request with which another replica can go on, if one can.
    pub(super) call_bytes: Option<u64>,
    /// How many rounds of questions it has had.
    rounds: u32,
    /// Those of the latest round.
    questions: Vec<Question>,
    pub(super) ending: Option<Ending>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    /// The service's key for it.
    key: String,
    request: Box<RawValue>,
    answer: Option<Box<RawValue>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Ending {
    /// The result is stored apart, under its size.
    Result {
        bytes: u64,
        is_error: bool,
    },
    /// A JSON-RPC error.
    Error(Box<RawValue>),
    Cancelled,
}

impl Ending {
    pub(super) fn result_bytes(&self) -> Option<u64> {
        match self {
            Self::Result { bytes, .. } => Some(*bytes),
            Self::Error(_) | Self::Cancelled => None,
        }
    }

    pub(super) fn failure(why: &str) -> Self {
        Self::Error(to_raw(&RpcError::new(RpcError::INTERNAL_ERROR, why)))
    }
}

impl Record {
    pub(super) fn new(owner: String, runner: String, now: u64, due_at: u64) -> Self {
        Self {
            format: FORMAT,
            owner,
            created_at: now,
            updated_at: now,
            runner,
            due_at,
            subject: None,
            message: None,
            call_bytes: None,
            rounds: 0,
            questions: Vec::new(),
            ending: None,
        }
    }

    /// `None` if it is damaged, or of a later format.
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let record: Self = serde_json::from_slice(bytes).ok()?;
        (record.format == FORMAT).then_some(record)
    }

    pub(super) fn set_message(&mut self, message: &str, now: u64) {
        let message = Some(one_line(message, MESSAGE_CHARS));
        if self.message != message {
            self.message = message;
            self.updated_at = now;
        }
    }

    /// Ends the task, unless it has ended.
    pub(super) fn end(&mut self, ending: Ending, now: u64) {
        if self.ending.is_some() {
            return;
        }
        self.message = None;
        if let Ending::Error(error) = &ending {
            self.set_message(&RpcError::read(error).message, now);
        }
        self.questions.clear();
        self.ending = Some(ending);
        self.updated_at = now;
    }

    /// Begins a round with the `inputRequests` of a service's result.
    pub(super) fn ask(&mut self, requests: &Object<'_>, now: u64) {
        let question = |(key, request): (&str, &RawValue)| Question {
            key: key.to_owned(),
            request: request.to_owned(),
            answer: None,
        };
        self.questions = requests.members().map(question).collect();
        self.rounds += 1;
        self.updated_at = now;
    }

    pub(super) fn rounds(&self) -> u32 {
        self.rounds
    }

    /// Whether the latest round has each of these `requests`.
    pub(super) fn has_asked(&self, requests: &Object<'_>) -> bool {
        requests.members().all(|(key, request)| {
            self.questions.iter().any(|old| old.key == key && old.request.get() == request.get())
        })
    }

    /// A service may use a key again in a later round, and a task may not.
    fn callers_key(&self, question: &Question) -> String {
        if self.rounds > 1 {
            format!("{}#{}", question.key, self.rounds)
        } else {
            question.key.clone()
        }
    }

    /// The questions that have no answer, under the keys that the caller knows.
    pub(super) fn open_questions(&self) -> Vec<(String, Box<RawValue>)> {
        let open = self.questions.iter().filter(|question| question.answer.is_none());
        open.map(|question| (self.callers_key(question), question.request.clone())).collect()
    }

    /// Takes those of the caller's `responses` that are for open questions. `false`, and nothing is
    /// taken, if they are too large.
    pub(super) fn answer(&mut self, responses: &Object<'_>, now: u64) -> bool {
        let mut questions = self.questions.clone();
        for question in questions.iter_mut().filter(|question| question.answer.is_none()) {
            question.answer = responses.present(&self.callers_key(question)).map(ToOwned::to_owned);
        }
        let answers = questions.iter().filter_map(|question| question.answer.as_ref());
        if answers.map(|answer| answer.get().len()).sum::<usize>() > ROUND_BYTES {
            return false;
        }
        self.questions = questions;
        self.updated_at = now;
        true
    }

    /// The latest round's answers under the service's keys, once all are there.
    pub(super) fn answers(&self) -> Option<Box<RawValue>> {
        let mut answers = Object::default();
        for question in &self.questions {
            answers = answers.with_raw(&question.key, question.answer.as_ref()?);
        }
        Some(to_raw(&answers))
    }

    pub(super) fn status(&self) -> TaskStatus {
        match &self.ending {
            Some(Ending::Result { .. }) => TaskStatus::Completed,
            Some(Ending::Error(_)) => TaskStatus::Failed,
            Some(Ending::Cancelled) => TaskStatus::Cancelled,
            None if self.questions.iter().any(|question| question.answer.is_none()) => {
                TaskStatus::InputRequired
            }
            None => TaskStatus::Working,
        }
    }

    /// The task, without its questions and its outcome. The longer it has run, the less often it is polled.
    pub(super) fn to_task(&self, id: &TaskId, now: u64) -> Task {
        let age = now.saturating_sub(self.created_at);
        Task {
            task_id: id.as_str().to_owned(),
            status: self.status(),
            status_message: self.message.clone(),
            created_at: timestamp(self.created_at),
            last_updated_at: timestamp(self.updated_at),
            ttl_ms: Some(id.expires_at().saturating_sub(self.created_at)),
            poll_interval_ms: Some((age / 10).clamp(SHORTEST_POLL, LONGEST_POLL)),
            input_requests: None,
            result: None,
            error: None,
        }
    }
}

fn timestamp(millis: u64) -> String {
    // The format ends with the year 9999.
    const LATEST: u64 = 253_402_300_799_999;
    let time = from_unix_millis(millis.min(LATEST)).unwrap_or(SystemTime::UNIX_EPOCH);
    humantime::format_rfc3339_millis(time).to_string()
}
