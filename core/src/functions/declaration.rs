//! Tools as the function declarations that model providers take.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::Aliases;
use super::lookaround::without_lookaround;
use crate::base::json::Object;
use crate::base::text::shortened;

/// The longest description that Chat Completions takes.
const MAX_OPENAI_DESCRIPTION_CHARS: usize = 1024;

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

impl Provider {
    /// The most functions that one request may have, where that is few enough to matter.
    pub(crate) fn max_functions(self) -> Option<usize> {
        match self {
            Self::OpenAi | Self::OpenAiResponses => Some(128),
            Self::Anthropic | Self::Gemini => None,
        }
    }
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
///
/// ```
/// use pegboard_core::{Mode, Provider, Toolkit, serde_json};
///
/// async fn tools_for_openai(toolkit: &Toolkit) -> Result<String, Box<dyn std::error::Error>> {
///     let declarations = toolkit.declarations(Provider::OpenAi, Mode::Search).await?;
///     Ok(serde_json::to_string(&declarations)?)
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Declaration {
    provider: Provider,
    name: String,
    description: String,
    parameters: Box<RawValue>,
}

impl Declaration {
    pub(crate) fn new(
        provider: Provider,
        name: &str,
        description: &str,
        parameters: &RawValue,
    ) -> Self {
        // Gemini takes no leading digit. No label starts with `_`, so this collides with nothing.
        let needs_prefix =
            provider == Provider::Gemini && name.starts_with(|first: char| first.is_ascii_digit());
        let name = if needs_prefix { format!("_{name}") } else { name.to_owned() };
        let description = match provider {
            Provider::OpenAi => shortened(description, MAX_OPENAI_DESCRIPTION_CHARS),
            _ => description.to_owned(),
        };
        let parameters = match provider {
            Provider::OpenAi | Provider::OpenAiResponses => without_lookaround(parameters),
            Provider::Anthropic => Aliases::of(parameters).apply(parameters),
            Provider::Gemini => parameters.to_owned(),
        };
        Self { provider, name, description, parameters }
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

/// The flat name behind one that was declared.
pub(crate) fn without_prefix(declared: &str) -> &str {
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
        let bare = Object::default();
        let typed = Object::default().with("type", "function");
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
