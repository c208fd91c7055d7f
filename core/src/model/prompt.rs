//! Prompts, and the messages that they give.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Listed, Origin, Part, fields, with_server};

/// A prompt on some server. It serializes as the server sent it.
///
/// ```
/// # use pegboard_core::server::{ServedPrompt, Server};
/// # let review = ServedPrompt::new("review", "Review a file", async |_, _| Ok(Vec::new()));
/// # let server = Server::new().prompt(review.argument("path", "The file", true));
/// # #[cfg(feature = "testing")] {
/// # use std::sync::Arc;
/// # use pegboard_core::{ServerSpec, Toolkit, ports::*, testing::*, toolkit::Setup};
/// # struct NoSearch;
/// # impl Ranker for NoSearch {
/// #     fn index(&self, _: &[Document]) -> Result<Box<dyn Index>, RankError> { unreachable!() }
/// # }
/// # let runtime = ManualRuntime::new();
/// # let mut setup = Setup::new(Arc::new(runtime.clone()), Arc::new(NoSearch));
/// # setup.servers.push(ServerSpec::in_process("demo", server));
/// # runtime.run(async {
/// # let toolkit = Toolkit::new(setup);
/// let prompts = toolkit.prompts(None).await.unwrap();
/// assert_eq!(prompts[0].full_name(), "demo/review");
/// assert_eq!(prompts[0].arguments()[0].name, "path");
/// # }) }
/// ```
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Prompt {
    #[serde(skip)]
    server: Arc<str>,
    #[serde(skip)]
    name: String,
    raw: Box<RawValue>,
}

/// A string that a prompt takes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PromptArgument {
    /// Its name.
    pub name: String,
    /// Whether it must be given.
    pub required: bool,
}

impl Prompt {
    /// The label of its server.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The server's own name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `server/prompt`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    /// What it is for. This may be empty.
    pub fn description(&self) -> String {
        fields(&self.raw).text("description").unwrap_or_default()
    }

    /// The arguments that it takes.
    pub fn arguments(&self) -> Vec<PromptArgument> {
        let read = |raw| {
            let argument = fields(raw);
            Some(PromptArgument {
                name: argument.text("name")?,
                required: argument.is_true("required"),
            })
        };
        let prompt = fields(&self.raw);
        prompt.array("arguments").unwrap_or_default().into_iter().filter_map(read).collect()
    }

    /// The definition as sent, plus `server`.
    pub fn raw_with_server(&self) -> Box<RawValue> {
        with_server(&self.raw, &self.server)
    }
}

impl Listed for Prompt {
    fn read(server: &Arc<Origin>, raw: &RawValue) -> Result<Self, &'static str> {
        let name = fields(raw).text("name").filter(|name| !name.is_empty()).ok_or("has no name")?;
        Ok(Self { server: Arc::clone(&server.label), name, raw: raw.to_owned() })
    }

    fn as_sent(&self) -> &RawValue {
        &self.raw
    }

    fn identity(&self) -> &str {
        &self.name
    }
}

/// A prompt with its arguments filled in. It serializes as the server sent it.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct PromptResult(pub(crate) Box<RawValue>);

impl PromptResult {
    /// Each message's role, `user` or `assistant`, and its content.
    pub fn messages(&self) -> Vec<(String, Part)> {
        let read = |raw| {
            let message = fields(raw);
            let content = Part::from_block(message.get("content").unwrap_or(raw));
            (message.text("role").unwrap_or_default(), content)
        };
        let result = fields(&self.0);
        result.array("messages").unwrap_or_default().into_iter().map(read).collect()
    }

    /// The whole result, as sent.
    pub fn raw(&self) -> &RawValue {
        &self.0
    }
}
