//! What is counted and written down as things happen.

use pegboard_core::Error;
use pegboard_core::ports::{CallReport, Observer, ServerState};
use pegboard_core::text::one_line;
use serde::{Deserialize, Serialize};

use crate::describe::{LastError, Upstream};
use crate::redact::without_colour;
use crate::source::{ACCESS, OWN, STDERR};
use crate::{Diagnostics, Inner, Level, lock, time};

const FORMAT: u32 = 1;
const MESSAGE_CHARS: usize = 2000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Access<'a> {
    format: u32,
    time: String,
    level: Level,
    request_id: &'a str,
    principal: Option<&'a str>,
    server: Option<&'a str>,
    tool: &'a str,
    outcome: &'a str,
    duration_ms: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    format: u32,
    time: String,
    level: Option<Level>,
    pub(crate) message: String,
}

impl Observer for Diagnostics {
    fn call_began(&self, server: &str, tool: &str) {
        lock(&self.0.stats).begin(server, tool);
    }

    fn call_ended(&self, call: &CallReport<'_>) {
        let now = self.0.now();
        let duration_ms = call.duration.as_micros() as f64 / 1e3;
        lock(&self.0.stats).end(call, now, duration_ms);
        let level = match call.outcome {
            outcome if !crate::stats::is_failure(outcome) => Level::Info,
            "cancelled" | "declined" | "denied" | "invalid-arguments" | "unauthenticated"
            | "unknown-name" | "over-share" | "rate-limited" => Level::Warn,
            _ => Level::Error,
        };
        let CallReport { request_id, principal, server, name: tool, outcome, .. } = *call;
        if let Some(journal) = &self.0.journal {
            journal.add(
                ACCESS,
                &Access {
                    format: FORMAT,
                    time: time::show(now),
                    level,
                    request_id,
                    principal,
                    server,
                    tool,
                    outcome,
                    duration_ms,
                },
            );
        }
    }

    fn server_changed(&self, server: &str, state: ServerState, error: Option<&Error>) {
        let time = time::show(self.0.now());
        let message = error.map(|error| one_line(&without_stderr(server, error), MESSAGE_CHARS));
        let before = lock(&self.0.upstreams).get(server).map(|known| known.last_error.clone());
        match (&before, &message) {
            (None, _) => {}
            (_, Some(message)) => self.0.note(OWN, Some(Level::Error), message),
            (_, None) => self.0.note(
                OWN,
                Some(Level::Info),
                &format!("{server} is {}", format!("{state:?}").to_lowercase()),
            ),
        }
        let last_error = message
            .map(|message| LastError {
                time: time.clone(),
                message: self.0.redactor.clean(&message, false),
            })
            .or(before.flatten());
        lock(&self.0.upstreams).insert(
            server.to_owned(),
            Upstream { name: server.to_owned(), state, since: time, last_error },
        );
    }

    fn server_said(&self, server: &str, line: &str) {
        let line = without_colour(line);
        if !lock(&self.0.key_lines).is_in_a_key(server, &line) {
            self.0.note(&format!("{STDERR}{server}"), Level::in_text(&line), &line);
        }
    }
}

/// Reading a server's stderr takes another permission than reading its state.
fn without_stderr(server: &str, error: &Error) -> String {
    match error {
        Error::Server(failure) if !failure.stderr().is_empty() => {
            format!("{server}: {}. See the source {STDERR}{server}.", failure.message())
        }
        error => error.to_string(),
    }
}

impl Inner {
    pub(crate) fn note(&self, source: &str, level: Option<Level>, message: &str) {
        if let Some(journal) = &self.journal {
            let message = one_line(&self.redactor.clean(message, true), MESSAGE_CHARS);
            journal.add(
                source,
                &Note { format: FORMAT, time: time::show(self.now()), level, message },
            );
        }
    }
}
