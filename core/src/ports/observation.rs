//! Telling an [`Observer`] of one call, however it ends.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::value::RawValue;

use crate::base::json::Object;
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::ports::{CallReport, Observer, Runtime, random_id};

const NAME_CHARS: usize = 128;

/// Gives each call a request id, and a [`Watch`] that reports it to the observer.
pub(crate) struct Watcher {
    observer: Arc<dyn Observer>,
    runtime: Arc<dyn Runtime>,
    /// Keeps the ids of two processes apart.
    prefix: String,
    count: AtomicU64,
}

/// Follows one call. It reports when it is dropped, so that a cancelled call is counted too.
pub(crate) struct Watch {
    watcher: Arc<Watcher>,
    pub(crate) request_id: String,
    principal: Option<String>,
    began: Duration,
    facts: Mutex<Facts>,
}

/// What has been learned about the call so far.
struct Facts {
    server: Option<String>,
    name: String,
    is_unlisted: bool,
    outcome: Option<&'static str>,
}

impl Facts {
    fn tool(&self) -> &str {
        if self.is_unlisted { CallReport::UNLISTED } else { &self.name }
    }
}

impl Watcher {
    pub(crate) fn new(observer: Arc<dyn Observer>, runtime: Arc<dyn Runtime>) -> Arc<Self> {
        let prefix = random_id(&*runtime).unwrap_or_default().chars().take(8).collect();
        Arc::new(Self { observer, runtime, prefix, count: AtomicU64::new(1) })
    }

    pub(crate) fn watch(self: &Arc<Self>, principal: Option<&str>, name: &str) -> Watch {
        Watch {
            watcher: Arc::clone(self),
            request_id: format!("{}-{}", self.prefix, self.count.fetch_add(1, Ordering::Relaxed)),
            principal: principal.map(str::to_owned),
            began: self.runtime.now(),
            facts: Mutex::new(Facts {
                server: None,
                name: one_line(name, NAME_CHARS),
                is_unlisted: false,
                outcome: None,
            }),
        }
    }
}

impl Watch {
    /// Records which tool the call is for, and reports that it began. Only the first time counts.
    pub(crate) fn identify(&self, server: &str, name: &str, is_listed: bool) {
        let mut facts = lock(&self.facts);
        if facts.server.is_none() {
            facts.server = Some(server.to_owned());
            facts.name = one_line(name, NAME_CHARS);
            facts.is_unlisted = !is_listed;
            self.watcher.observer.call_began(server, facts.tool());
        }
    }

    /// Records the outcome. Only the first counts, since it comes from nearest the cause.
    pub(crate) fn conclude(&self, outcome: &'static str) {
        lock(&self.facts).outcome.get_or_insert(outcome);
    }

    pub(crate) fn conclude_with(&self, result: &RawValue) {
        // Most results have neither word, and so needn't be parsed.
        if !result.get().contains("input_required") && !result.get().contains("true") {
            return self.conclude("ok");
        }
        let result = Object::parse(result).unwrap_or_default();
        if result.text("resultType").as_deref() == Some("input_required") {
            self.conclude("input-required");
        } else if result.is_true("isError") {
            self.conclude("tool-error");
        } else {
            self.conclude("ok");
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let facts = lock(&self.facts);
        self.watcher.observer.call_ended(&CallReport {
            request_id: &self.request_id,
            principal: self.principal.as_deref(),
            server: facts.server.as_deref(),
            tool: facts.tool(),
            name: &facts.name,
            outcome: facts.outcome.unwrap_or("cancelled"),
            duration: self.watcher.runtime.now().saturating_sub(self.began),
        });
    }
}
