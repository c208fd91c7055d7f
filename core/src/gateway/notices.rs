//! Getting the news that a server has lost its state to a host's model, or to a `--via` command.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use serde_json::value::RawValue;

use super::present::{Place, with_note, with_text_block};
use super::request::Request;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Error, ToolDefinition};
use crate::roster::Instance;
use crate::server::Outcome;
use crate::wire::{Notification, method};

/// Past this many, the oldest is dropped.
const MAX_OWED: usize = 1000;
/// These hosts show a model a result's text, whatever its `structuredContent` has.
const SHOW_TEXT: [&str; 2] = ["gemini-cli-mcp-client", "opencode"];

/// The notices that wait for a tool's result to carry them. Nothing else is sure to reach a model.
#[derive(Default)]
pub(super) struct OwedNotices {
    hasher: RandomState,
    queue: Mutex<VecDeque<Owed>>,
}

struct Owed {
    /// A hash of the caller and of their host's name.
    host: u64,
    server: String,
    text: String,
    /// It was in the text of a result whose `structuredContent` had no room for it.
    is_repeat: bool,
}

impl OwedNotices {
    /// A host is owed only the latest notice of each server.
    fn add(&self, owed: Owed) {
        let mut queue = lock(&self.queue);
        queue.retain(|other| other.host != owed.host || other.server != owed.server);
        if queue.len() >= MAX_OWED {
            queue.pop_front();
        }
        queue.push_back(owed);
    }
}

impl Owed {
    /// A late notice must not read as news of another restart.
    fn line(&self) -> String {
        if self.is_repeat { format!("Earlier: {}", self.text) } else { self.text.clone() }
    }
}

impl Request<'_> {
    /// Records that this request has used `server`, and owes the caller any notice of it.
    pub(super) fn note_use(self, server: &Instance) {
        let host = self.inbound.client_name();
        if let Some(text) = self.registry().take_notice_from(server, self.caller(), host) {
            self.owe(server.label(), text);
        }
    }

    /// The same for a request that ended in `error`, if that is a server's failure.
    pub(super) fn note_failed_use(self, error: &Error) {
        let host = self.inbound.client_name();
        if let Error::Server(failure) = error
            && let Some(text) = self.registry().take_notice(failure.server(), self.caller(), host)
        {
            self.owe(failure.server(), text);
        }
    }

    /// A tool's finished `result`, with the notices that the caller is owed.
    ///
    /// `listed_tool` is the tool that gave it, if the host has its `outputSchema`.
    pub(super) fn with_notices(
        self,
        result: Box<RawValue>,
        listed_tool: Option<&ToolDefinition>,
    ) -> Box<RawValue> {
        let owed = self.take_owed();
        if owed.is_empty() {
            return result;
        }
        let mut fields = Object::parse(&result).unwrap_or_default();
        let is_structured = fields.present("structuredContent").is_some();
        for notice in owed {
            let line = notice.line();
            if !is_structured || !notice.is_repeat {
                fields = with_text_block(fields, &line, Place::Last);
            }
            let Some(structured) = fields.present("structuredContent") else { continue };
            match with_note(structured, &line, listed_tool) {
                Some(noted) => fields = fields.with("structuredContent", &noted),
                None if self.shows_text() => {}
                None => self.gateway.owed.add(Owed { is_repeat: true, ..notice }),
            }
        }
        to_raw(&fields)
    }

    /// The same for a tool call that failed. Hosts show a model a JSON-RPC error's message.
    pub(super) fn error_with_notices(self, outcome: Outcome) -> Outcome {
        match outcome {
            Ok(result) => Ok(self.with_notices(result, None)),
            Err(mut error) => {
                for notice in self.take_owed() {
                    error.message = format!("{}\n{}", error.message, notice.line());
                }
                Err(error)
            }
        }
    }

    fn owe(self, server: &str, text: String) {
        if self.is_for_one_server() {
            // Such a caller gets results as they were sent.
            let params = Object::default().with("message", &text);
            self.inbound.notes.send_past_backlog(Notification::new(method::NOTICE, Some(&params)));
        } else {
            let server = server.to_owned();
            self.gateway.owed.add(Owed { host: self.host(), server, text, is_repeat: false });
        }
    }

    fn take_owed(self) -> VecDeque<Owed> {
        let mut queue = lock(&self.gateway.owed.queue);
        if queue.is_empty() || self.is_for_one_server() {
            return VecDeque::new();
        }
        let host = self.host();
        if queue.iter().all(|owed| owed.host != host) {
            return VecDeque::new();
        }
        let (theirs, others) = queue.drain(..).partition(|owed| owed.host == host);
        *queue = others;
        theirs
    }

    fn host(self) -> u64 {
        self.gateway.owed.hasher.hash_one((self.caller().identity(), self.inbound.client_name()))
    }

    fn shows_text(self) -> bool {
        self.inbound.client_name().is_some_and(|name| SHOW_TEXT.contains(&name))
    }
}
