//! A prompt of your own.

use std::collections::BTreeMap;
use std::fmt;

use futures::FutureExt;
use serde_json::{Value, json};

use super::context::to_rpc_error;
use super::inbound::{Inbound, Outcome};
use super::resource::{Completer, Handler, Values};
use super::{Context, ToolError, results};
use crate::base::json::Object;
use crate::wire::RpcError;

/// Messages that a person can pick by name. It needs the permission `prompts`.
///
/// ```
/// use pegboard_core::serde_json::json;
/// use pegboard_core::server::{ServedPrompt, Server};
///
/// let review = ServedPrompt::new("review", "Review a file", async |arguments, _| {
///     let text = format!("Please review {}.", arguments["path"]);
///     Ok(vec![json!({ "role": "user", "content": { "type": "text", "text": text } })])
/// });
/// let server = Server::new().prompt(review.argument("path", "The file to review", true));
/// ```
pub struct ServedPrompt {
    pub(super) name: String,
    description: String,
    arguments: Vec<Value>,
    get: Handler<Vec<Value>>,
    pub(super) complete: Option<Completer>,
}

impl ServedPrompt {
    /// `get` takes the arguments, and gives the protocol's `{role, content}` messages.
    pub fn new<Run: Future<Output = Result<Vec<Value>, ToolError>> + Send + 'static>(
        name: impl Into<String>,
        description: impl Into<String>,
        get: impl Fn(BTreeMap<String, String>, Context) -> Run + Send + Sync + 'static,
    ) -> Self {
        let get: Handler<_> = Box::new(move |arguments, context| get(arguments, context).boxed());
        Self {
            name: name.into(),
            description: description.into(),
            arguments: Vec::new(),
            get,
            complete: None,
        }
    }

    /// Adds an argument. A request that lacks a required one is refused.
    #[must_use]
    pub fn argument(mut self, name: &str, description: &str, required: bool) -> Self {
        self.arguments
            .push(json!({ "name": name, "description": description, "required": required }));
        self
    }

    /// Suggests values with `complete(argument, typed)`.
    #[must_use]
    pub fn completing(
        self,
        complete: impl Fn(&str, &str) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        Self { complete: Some(Box::new(complete)), ..self }
    }

    pub(super) fn definition(&self) -> Value {
        json!({ "name": self.name, "description": self.description, "arguments": self.arguments })
    }

    pub(super) async fn answer(&self, inbound: &Inbound) -> Outcome {
        let given = match inbound.params().present("arguments") {
            Some(given) => serde_json::from_str(given.get()).map_err(|_| {
                RpcError::invalid_params("`arguments` must be an object of strings")
            })?,
            None => Values::new(),
        };
        let mut required = self
            .arguments
            .iter()
            .filter(|argument| argument["required"] == true)
            .filter_map(|argument| argument["name"].as_str());
        if let Some(missing) = required.find(|name| !given.contains_key(*name)) {
            return Err(RpcError::invalid_params(format!("The argument `{missing}` is required")));
        }
        let finish = |messages: Result<Vec<Value>, _>| {
            let messages = messages.map_err(to_rpc_error)?;
            Ok(results::complete(Object::default().with("messages", &messages)))
        };
        Context::run(inbound, |context| (self.get)(given, context), finish).await
    }
}

impl fmt::Debug for ServedPrompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServedPrompt").field("name", &self.name).finish_non_exhaustive()
    }
}
