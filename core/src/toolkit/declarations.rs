//! Tools as the function declarations that model providers take.

use std::collections::HashMap;

use futures::future::{BoxFuture, FutureExt};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::skill_function::{SKILL, SKILL_SCHEMA, describe_function};
use super::{ListTools, Listing, Toolkit};
use crate::base::json::{Object, to_raw};
use crate::model::Error;

/// The API that declarations are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// OpenAI's Chat Completions, and the many APIs that copy it: an item of `tools`.
    OpenAi,
    /// OpenAI's Responses: an item of `tools`.
    OpenAiResponses,
    /// Anthropic's Messages: an item of `tools`.
    Anthropic,
    /// Google's Gemini: an item of a tool's `functionDeclarations`.
    Gemini,
}

/// What a model is shown. Where there are skills, it also gets `skill`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Every tool, under its flat name. Best for a few dozen tools.
    Direct,
    /// Only `search_tools` and `call_tool`, however many tools there are.
    Search,
}

/// One function. It serializes in its provider's shape.
#[derive(Debug, Clone)]
pub struct Declaration {
    provider: Provider,
    name: String,
    description: String,
    parameters: Box<RawValue>,
}

impl Declaration {
    pub(super) fn new(
        provider: Provider,
        name: &str,
        description: &str,
        parameters: &RawValue,
    ) -> Self {
        // Gemini takes no leading digit. No label starts with `_`, so this collides with nothing.
        let needs_prefix =
            provider == Provider::Gemini && name.starts_with(|first: char| first.is_ascii_digit());
        let name = if needs_prefix { format!("_{name}") } else { name.to_owned() };
        Self {
            provider,
            name,
            description: description.to_owned(),
            parameters: if provider == Provider::Anthropic {
                with_plain_names(parameters)
            } else {
                parameters.to_owned()
            },
        }
    }

    /// The name that the model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does. This may be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments, with a root that providers accept.
    pub fn parameters(&self) -> &RawValue {
        &self.parameters
    }
}

/// Leaves out the parameters whose names Anthropic refuses.
fn with_plain_names(schema: &RawValue) -> Box<RawValue> {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let root = Object::parse(schema).unwrap_or_default();
    let Some(properties) =
        root.object("properties").filter(|all| !all.members().all(|(name, _)| is_plain(name)))
    else {
        return schema.to_owned();
    };
    let required = root
        .read::<Vec<String>>("required")
        .map(|names| names.into_iter().filter(|name| is_plain(name)).collect::<Vec<_>>());
    to_raw(
        &root
            .clone()
            .with("properties", &properties.retaining(is_plain))
            .with_some("required", required),
    )
}

/// The flat name behind one that was declared.
pub(super) fn without_prefix(declared: &str) -> &str {
    declared
        .strip_prefix('_')
        .filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        .unwrap_or(declared)
}

impl Serialize for Declaration {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let description = Some(&self.description).filter(|description| !description.is_empty());
        let function = |start: Object<'static>, schema_key| {
            start
                .with("name", &self.name)
                .with_some("description", description)
                .with_raw(schema_key, &self.parameters)
        };
        let (bare, typed) = (Object::default(), Object::default().with("type", "function"));
        let shaped = match self.provider {
            Provider::OpenAi => typed.with("function", &function(bare, "parameters")),
            // Strict mode takes only a subset of JSON Schema, which few tools keep to.
            Provider::OpenAiResponses => function(typed, "parameters").with("strict", &false),
            Provider::Anthropic => function(bare, "input_schema"),
            // Gemini's `parameters` takes OpenAPI's dialect instead.
            Provider::Gemini => function(bare, "parametersJsonSchema"),
        };
        shaped.serialize(to)
    }
}

impl Toolkit {
    /// The functions to offer a model. Pass its calls of them to [`run_model_call`](Self::run_model_call).
    ///
    /// The listing serializes as the array that `provider` takes.
    pub fn declarations(&self, provider: Provider, mode: Mode) -> Declare {
        Declare { tools: self.tools(), provider, mode }
    }
}

/// A request for function declarations. Await it.
#[derive(Debug)]
#[must_use = "nothing happens until it is awaited"]
pub struct Declare {
    tools: ListTools,
    provider: Provider,
    mode: Mode,
}

impl Declare {
    /// Tells the model only of this server. That doesn't stop a call of another's tool: a
    /// [`Policy`](super::Policy) does.
    pub fn server(self, label: impl Into<String>) -> Self {
        Self { tools: self.tools.server(label), ..self }
    }

    /// Whether to ask the servers even where a saved catalogue would serve.
    pub fn refresh(self, refresh: bool) -> Self {
        Self { tools: self.tools.refresh(refresh), ..self }
    }

    async fn run(self) -> Result<Listing<Declaration>, Error> {
        let (toolkit, server) = (&self.tools.toolkit, self.tools.server.as_deref());
        let skills = toolkit.skills().list(server).await.unwrap_or_default();
        let skill = (!skills.is_empty()).then(|| {
            Declaration::new(self.provider, SKILL, &describe_function(&skills), &SKILL_SCHEMA)
        });
        if self.mode == Mode::Search {
            let declared = super::search_functions::declare(self.provider, &toolkit.scope(server)?);
            return Ok(
                Listing::<()>::default().with_items(declared.into_iter().chain(skill).collect())
            );
        }
        let (snapshot, tools) = self.tools.run().await?;
        let flat: HashMap<_, _> = snapshot
            .by_flat_name()
            .iter()
            .map(|(flat, tool)| ((tool.server(), tool.name()), flat))
            .collect();
        let declared = tools.iter().filter_map(|tool| {
            Some(Declaration::new(
                self.provider,
                flat.get(&(tool.server(), tool.name()))?,
                tool.description(),
                tool.plain_schema(),
            ))
        });
        let declared = declared.chain(skill).collect();
        Ok(tools.with_items(declared))
    }
}

impl IntoFuture for Declare {
    type Output = Result<Listing<Declaration>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn only_anthropic_loses_a_parameter_with_an_odd_name() {
        let schema = raw(r#"{"properties":{"$top":{},"q":{}},"required":["$top","q"]}"#);
        let declared =
            |provider| Declaration::new(provider, "t", "", &schema).parameters().get().to_owned();
        assert_eq!(declared(Provider::Anthropic), r#"{"properties":{"q":{}},"required":["q"]}"#);
        assert_eq!(declared(Provider::OpenAi), schema.get());
    }
}
