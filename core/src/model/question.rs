//! What a call needs from a person, or from the program that made it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::fields;
use crate::base::json::{Object, to_raw};
use crate::schema::{Form, FormField};
use crate::wire::{meta, method};

/// What a question asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum QuestionKind {
    /// Values for its [`fields`](Question::fields).
    Form,
    /// A visit to its [`url`](Question::url). Show that, and open it only with consent.
    Url,
    /// A completion from a language model.
    Sampling,
    /// The folders that the server may work in.
    Roots,
    /// Permission to run a tool that the policy says to ask about. Its params have `tool` and
    /// `arguments`.
    Approval,
    /// A sign-in at its [`url`](Question::url). Accept with the `url` that the person was sent back
    /// to, which starts with its [`redirect_uri`](Question::redirect_uri).
    SignIn,
}

impl QuestionKind {
    /// Such a question can wait, as a pending request, until there is someone to answer it.
    pub(crate) fn is_for_a_person(self) -> bool {
        !matches!(self, Self::Sampling | Self::Roots)
    }
}

/// Something that a call can't go on without.
///
/// ```
/// use pegboard_core::{Question, QuestionKind};
///
/// fn wording(question: &Question) -> String {
///     match (question.kind(), question.url()) {
///         (QuestionKind::Url | QuestionKind::SignIn, Some(url)) => format!("Please open {url}"),
///         _ => format!("{} needs an answer", question.server()),
///     }
/// }
///
/// # let question: Question = serde_json::from_str(
/// #     r#"{"server": "shop", "kind": "url", "params": {"url": "https://example.com/pay"}}"#,
/// # ).unwrap();
/// assert_eq!(wording(&question), "Please open https://example.com/pay");
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    server: String,
    kind: QuestionKind,
    params: Box<RawValue>,
}

impl Question {
    /// Reads a server's `{method, params}`. `None` if the protocol allows no such question.
    pub(crate) fn read(server: &str, request: &RawValue) -> Option<Self> {
        let request = fields(request);
        let params = request.object("params").unwrap_or_default();
        let kind = match (&*request.text("method")?, params.text("mode").as_deref()) {
            (method::ELICIT, None | Some("form")) => QuestionKind::Form,
            (method::ELICIT, Some("url")) => QuestionKind::Url,
            (method::SAMPLE, _) => QuestionKind::Sampling,
            (method::LIST_ROOTS, _) => QuestionKind::Roots,
            _ => return None,
        };
        let question = Self::new(server, kind, &params);
        if kind == QuestionKind::Url && question.url().is_none() {
            return None;
        }
        Some(question)
    }

    /// The approval that a Pegboard gateway's form stands for, if it stands for one. No other
    /// server's word is taken for that.
    pub(crate) fn read_approval(server: &str, request: &RawValue) -> Option<Self> {
        let request = fields(request);
        let params = request.object("params")?;
        let meta = params.object("_meta")?;
        let call = meta.object(meta::APPROVAL)?;
        Some(Self::approval(server, &call.text("tool")?, call.present("arguments")?))
    }

    pub(crate) fn approval(server: &str, tool: &str, arguments: &RawValue) -> Self {
        let params = Object::default().with("message", &format!("Run {tool}?")).with("tool", tool);
        Self::new(server, QuestionKind::Approval, &params.with_raw("arguments", arguments))
    }

    /// An approval that `asker`, who is not the person's own command, is waiting for.
    pub(crate) fn approval_for(
        asker: &str,
        server: &str,
        tool: &str,
        arguments: &RawValue,
    ) -> Self {
        let mut question = Self::approval(server, tool, arguments);
        question.params =
            to_raw(&fields(&question.params).with("message", &format!("Run {tool} for {asker}?")));
        question
    }

    pub(crate) fn sign_in(server: &str, url: &str, redirect_uri: &str) -> Self {
        let params = Object::default()
            .with("message", &format!("Sign in to {server}"))
            .with("url", url)
            .with("redirectUri", redirect_uri);
        Self::new(server, QuestionKind::SignIn, &params)
    }

    fn new(server: &str, kind: QuestionKind, params: &Object<'_>) -> Self {
        Self { server: server.to_owned(), kind, params: to_raw(params) }
    }

    /// The label of the server that the call is for.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// What it asks for.
    pub fn kind(&self) -> QuestionKind {
        self.kind
    }

    /// What to tell the person. A server may have written it, so make it [`printable`](crate::text::printable).
    pub fn message(&self) -> String {
        fields(&self.params).text("message").unwrap_or_default()
    }

    /// The page to visit. It is `http` or `https`, and all ASCII, so that its host is what it looks like.
    pub fn url(&self) -> Option<String> {
        if !matches!(self.kind, QuestionKind::Url | QuestionKind::SignIn) {
            return None;
        }
        let url = Url::parse(&fields(&self.params).text("url")?).ok()?;
        match url.scheme() {
            "http" | "https" => Some(url.into()),
            _ => None,
        }
    }

    /// Where a sign-in ends.
    pub fn redirect_uri(&self) -> Option<String> {
        if self.kind != QuestionKind::SignIn {
            return None;
        }
        fields(&self.params).text("redirectUri")
    }

    /// The fields of a form, in its order.
    pub fn fields(&self) -> Vec<FormField> {
        self.form().fields()
    }

    /// The request's `params`, as sent.
    pub fn params(&self) -> &RawValue {
        &self.params
    }

    pub(crate) fn form(&self) -> Form {
        Form::new(fields(&self.params).present("requestedSchema"))
    }
}
