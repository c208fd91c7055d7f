//! Questions that a server asks in the middle of a call.

use futures::future::BoxFuture;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::wire::json::{Object, to_raw};

/// Answers a server's questions, usually by asking a person.
///
/// A question looks the same whether it came as an `input_required` result or, from an older
/// server, as a request of its own. The call's timers are paused until it is answered.
pub trait Interaction: Send + Sync + 'static {
    /// Whether questions of this kind can be answered. Servers are told of these kinds only.
    fn can_answer(&self, kind: QuestionKind) -> bool;

    /// Answers one question. The future is dropped if the call is cancelled.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;
}

/// What a question asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QuestionKind {
    /// Values for the fields of `requestedSchema`.
    Form,
    /// A visit to `url`.
    Url,
    /// A completion from a language model.
    Sampling,
    /// The folders that the server may work in.
    Roots,
}

/// A question from a server.
#[derive(Debug, Clone)]
pub struct Question {
    server: String,
    kind: QuestionKind,
    params: Box<RawValue>,
}

impl Question {
    /// `None` if `method` is no question that the protocol defines.
    pub(crate) fn new(server: &str, method: &str, params: Option<&RawValue>) -> Option<Self> {
        let fields = params.and_then(Object::parse).unwrap_or_default();
        let kind = match (method, fields.text("mode").as_deref()) {
            ("elicitation/create", None | Some("form")) => QuestionKind::Form,
            ("elicitation/create", Some("url")) => QuestionKind::Url,
            ("sampling/createMessage", _) => QuestionKind::Sampling,
            ("roots/list", _) => QuestionKind::Roots,
            _ => return None,
        };
        Some(Self { server: server.to_owned(), kind, params: to_raw(&fields) })
    }

    /// The label of the server that asks.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// What it asks for.
    pub fn kind(&self) -> QuestionKind {
        self.kind
    }

    /// The request's `params`, as sent.
    pub fn params(&self) -> &RawValue {
        &self.params
    }
}

/// The reply to a [`Question`].
#[derive(Debug, Clone)]
pub struct Answer(pub(crate) Box<RawValue>);

impl Answer {
    /// Fills in a form.
    pub fn accept(content: &Value) -> Self {
        Self(to_raw(&json!({ "action": "accept", "content": content })))
    }

    /// Refuses a form or a URL.
    pub fn decline() -> Self {
        Self(to_raw(&json!({ "action": "decline" })))
    }

    /// Any result that the specification defines for the question, sent as it is.
    pub fn from_raw(result: Box<RawValue>) -> Self {
        Self(result)
    }
}
