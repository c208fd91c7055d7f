//! What became of each call, as its caller and its server saw it, and the rules that this must obey.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::base::sync::lock;
use crate::ports::Runtime;
use crate::testing::ManualRuntime;

/// Each call has a name of its own, which is in all that its server says about it.
#[derive(Clone)]
pub(super) struct Ledger {
    runtime: ManualRuntime,
    calls: Arc<Mutex<BTreeMap<String, Record>>>,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) last_sent_at: Option<Duration>,
    pub(super) given_up_at: Option<Duration>,
    /// How often the server began it, and how often it went on with an answer.
    pub(super) runs: usize,
    pub(super) continuations: usize,
    pub(super) is_running: bool,
    /// The caller was told that it certainly didn't run.
    pub(super) is_said_not_run: bool,
    pub(super) has_result: bool,
    /// Whose results, progress and questions the caller got.
    pub(super) replies: Vec<String>,
    pub(super) questions: Vec<String>,
}

impl Ledger {
    pub(super) fn new(runtime: &ManualRuntime) -> Self {
        Self { runtime: runtime.clone(), calls: Arc::default() }
    }

    pub(super) fn note<T>(&self, call: &str, note: impl FnOnce(&mut Record) -> T) -> T {
        note(lock(&self.calls).entry(call.to_owned()).or_default())
    }

    /// `message` is leaving Pegboard.
    pub(super) fn note_sent(&self, message: &[u8]) {
        let message: Value = serde_json::from_slice(message).unwrap_or_default();
        if let Some(call) = message["params"]["arguments"]["call"].as_str() {
            self.note(call, |record| record.last_sent_at = Some(self.runtime.now()));
        }
    }

    pub(super) fn note_given_up(&self, call: &str) {
        self.note(call, |record| {
            record.given_up_at.get_or_insert(self.runtime.now());
        });
    }

    #[track_caller]
    pub(super) fn check(&self) {
        for (call, record) in lock(&self.calls).iter() {
            assert!(record.runs <= 1 && record.continuations <= 1, "{call} ran twice: {record:?}");
            if let (Some(sent), Some(given_up)) = (record.last_sent_at, record.given_up_at) {
                assert!(sent <= given_up, "{call} was sent after it was given up: {record:?}");
            }
            assert!(
                !record.is_said_not_run || record.runs == 0,
                "{call} ran, though its caller was told otherwise: {record:?}"
            );
            assert!(
                record.replies.iter().all(|about| about == call),
                "{call} got another call's reply: {record:?}"
            );
            // A legacy question names no call, so it may reach another call of the same caller.
            assert!(
                record.questions.iter().all(|about| caller_of(about) == caller_of(call)),
                "{call} got another caller's question: {record:?}"
            );
            assert!(!record.is_running, "{call} is left running: {record:?}");
        }
    }
}

pub(super) fn call_name(caller: &str, number: usize) -> String {
    format!("{caller}#{number}")
}

fn caller_of(call: &str) -> Option<&str> {
    call.split('#').next()
}
