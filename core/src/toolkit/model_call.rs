//! Running what a model asked for, and telling it what happened.

use std::collections::HashSet;
use std::fmt::Display;

use serde_json::value::RawValue;

use super::declarations::without_prefix;
use super::search_functions::{CALL_SCHEMA, CALL_TOOL, SEARCH_SCHEMA, SEARCH_TOOLS};
use super::skill_function::SKILL;
use super::{Problem, Search, Toolkit};
use crate::base::json::{self, Object, to_raw};
use crate::model::{Arguments, Error, Media, Part, ToolResult};
use crate::schema::{Schema, Verdict};

/// What to give a model after its tool call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModelReply {
    /// The result as in [`ToolResult::text`], or what went wrong in words that a model can act on.
    pub text: String,
    /// Whether the call failed, or the tool reported an error.
    pub is_error: bool,
    /// The images, sounds and files that the text names, for a model that takes them.
    pub media: Vec<Media>,
    /// Why there was no result. If it is [`Error::Pending`], ask the person and resume it.
    pub error: Option<Error>,
    /// The servers that a search had to do without, for your own logs.
    pub problems: Vec<Problem>,
}

impl Toolkit {
    /// Runs a model's call of any function from [`declarations`](Self::declarations).
    ///
    /// `arguments` is JSON: the text that OpenAI gives, or a `serde_json::Value`. This never fails,
    /// since a model can often correct its own mistake once it is told.
    pub fn run_model_call<A: Display>(
        &self,
        name: &str,
        arguments: A,
    ) -> impl Future<Output = ModelReply> + Send + use<A> {
        let (toolkit, name, arguments) =
            (self.clone(), without_prefix(name).to_owned(), arguments.to_string());
        async move { toolkit.dispatch(&name, &arguments).await.unwrap_or_else(ModelReply::from) }
    }

    async fn dispatch(&self, name: &str, arguments: &str) -> Result<ModelReply, Error> {
        let arguments = parse(name, arguments)?;
        match name {
            SEARCH_TOOLS => self.search_tools(&arguments).await,
            CALL_TOOL => Ok(self.call_tool(&arguments).await?.into()),
            SKILL => Ok(self.skills().run_function(&arguments).await?.into()),
            _ => Ok(self.call(self.find_flat(name).await?.full_name(), arguments).await?.into()),
        }
    }

    async fn search_tools(&self, given: &RawValue) -> Result<ModelReply, Error> {
        let (mut search, server) = self.read_search(given)?;
        if let Some(server) = server {
            search = search.server(server);
        }
        let hits = search.await?.or_failure_if(true)?;
        Ok(ModelReply {
            problems: hits.problems().to_vec(),
            ..ToolResult::from_text(to_raw(&hits).get()).into()
        })
    }

    /// The arguments of `search_tools`: the search, and the server to keep it to.
    pub(crate) fn read_search(&self, given: &RawValue) -> Result<(Search, Option<String>), Error> {
        let given = checked_arguments(SEARCH_TOOLS, &SEARCH_SCHEMA, given)?;
        let mut search = self.search(given.text("query").unwrap_or_default());
        // Gemini writes every number with a fraction.
        if let Some(limit) = given.read::<f64>("limit") {
            search = search.limit((limit as usize).min(self.0.limits.hits));
        }
        Ok((search, given.text("server").filter(|server| !server.is_empty())))
    }

    async fn call_tool(&self, given: &RawValue) -> Result<ToolResult, Error> {
        let (server, name, arguments) = read_call(given)?;
        let name = match server {
            Some(server) => format!("{}/{name}", self.server(&server)?.label),
            None => name,
        };
        self.call(name, arguments).await
    }
}

/// The arguments of `call_tool`: a server, a tool's name and its arguments.
pub(crate) fn read_call(
    given: &RawValue,
) -> Result<(Option<String>, String, Box<RawValue>), Error> {
    let given = without_nulls(CALL_TOOL, given)?;
    check(CALL_TOOL, &CALL_SCHEMA, &given.clone().without("arguments"))?;
    let (server, name) = (
        given.text("server").filter(|server| !server.is_empty()),
        given.text("name").unwrap_or_default(),
    );
    let own_name = server
        .as_ref()
        .and_then(|server| name.strip_prefix(server)?.strip_prefix('/'))
        .unwrap_or(&name)
        .to_owned();
    Ok((server, own_name, parse(CALL_TOOL, given.get("arguments").map_or("", RawValue::get))?))
}

fn wrong(function: &str, reasons: Vec<String>) -> Error {
    Error::Arguments { server: None, name: function.to_owned(), reasons }
}

/// Models give nothing for no arguments, and sometimes an object inside a string.
fn parse(function: &str, text: &str) -> Result<Box<RawValue>, Error> {
    let read = |text: &str| {
        let parsed =
            serde_json::from_str::<Box<RawValue>>(if text.trim().is_empty() { "{}" } else { text });
        parsed.map_err(|error| wrong(function, vec![format!("they are not valid JSON: {error}")]))
    };
    let parsed = read(text)?;
    json::text(&parsed).map_or(Ok(parsed), |inner| read(&inner))
}

/// Models write `null` for an optional parameter that they mean to leave out.
fn without_nulls<'a>(function: &str, given: &'a RawValue) -> Result<Object<'a>, Error> {
    let all = Arguments::members(given).map_err(|reason| wrong(function, vec![reason]))?;
    let nulls: HashSet<String> = all
        .members()
        .filter(|(_, value)| value.get() == "null")
        .map(|(name, _)| name.to_owned())
        .collect();
    Ok(all.retaining(|name| !nulls.contains(name)))
}

pub(crate) fn checked_arguments<'a>(
    function: &str,
    schema: &RawValue,
    given: &'a RawValue,
) -> Result<Object<'a>, Error> {
    let given = without_nulls(function, given)?;
    check(function, schema, &given).map(|()| given)
}

fn check(function: &str, schema: &RawValue, given: &Object<'_>) -> Result<(), Error> {
    match Schema::new(schema).check(&to_raw(given)) {
        Verdict::Fits => Ok(()),
        Verdict::Refused(reasons) => Err(wrong(function, reasons)),
        Verdict::Unchecked(reason) => Err(wrong(function, vec![reason])),
    }
}

impl From<ToolResult> for ModelReply {
    fn from(result: ToolResult) -> Self {
        let parts = result.parts();
        let text = Part::join(&parts);
        let media = parts
            .into_iter()
            .filter_map(|part| if let Part::Media(media) = part { Some(media) } else { None });
        Self {
            text,
            is_error: result.is_error(),
            media: media.collect(),
            error: None,
            problems: Vec::new(),
        }
    }
}

impl From<Error> for ModelReply {
    fn from(error: Error) -> Self {
        let text = match &error {
            // The usual messages say which file to edit or command to run, which a model can't.
            Error::Server(failure) if failure.may_have_run() => {
                format!(
                    "{} failed: {}. The call may have had its effect, so check before you repeat it.",
                    failure.server(),
                    failure.message()
                )
            }
            Error::Server(failure) if failure.needs_login() => {
                format!(
                    "{0} needs a sign-in, which its owner can give with `pegboard login {0}`. Nothing ran.",
                    failure.server()
                )
            }
            Error::Server(failure) => {
                format!("{} is unavailable: {}. Nothing ran.", failure.server(), failure.message())
            }
            // A model must not learn the id, with which it could approve its own call.
            Error::Pending(pending) => format!("The call waits for the user, since {pending}"),
            Error::Config { server, .. } => format!("{server} is unavailable. Nothing ran."),
            Error::Unknown { what, name, suggestions, .. } if suggestions.is_empty() => {
                format!("there is no {what} `{name}`.")
            }
            Error::Denied { name, .. }
            | Error::Disabled { server: name }
            | Error::Untrusted { server: name } => {
                format!("`{name}` may not be used.")
            }
            other => other.to_string(),
        };
        Self { text, is_error: true, media: Vec::new(), error: Some(error), problems: Vec::new() }
    }
}
