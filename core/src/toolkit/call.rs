//! Running a tool.

use serde_json::value::RawValue;

use super::job::Goal;
use super::{Invocation, Toolkit, Upstream};
use crate::base::json::Object;
use crate::model::{Arguments, Error, ToolDefinition, ToolResult};
use crate::schema::{Verdict, misspelt_names};

impl Toolkit {
    /// Runs a tool, at most once. `name` is read as by [`tool`](Self::tool).
    ///
    /// The policy and the tool's schema are checked before anything is sent. After an error, ask
    /// [`Error::may_have_run`] before trying again.
    pub fn call(
        &self,
        name: impl Into<String>,
        arguments: impl Into<Arguments>,
    ) -> Invocation<ToolResult> {
        self.invoke(
            Goal::Tool { name: name.into(), arguments: arguments.into() },
            ToolResult::from_raw,
        )
    }
}

impl Upstream {
    /// The arguments as they will be sent.
    pub(crate) fn build_arguments(
        &self,
        tool: &ToolDefinition,
        arguments: Arguments,
        validate: bool,
    ) -> Result<Box<RawValue>, Error> {
        let context = &self.client()?.context;
        let wrong = |reasons| Error::Arguments {
            server: Some(tool.server().to_owned()),
            name: tool.full_name(),
            reasons,
        };
        let arguments = arguments.build(tool.schema()).map_err(|reason| wrong(vec![reason]))?;
        let limit = context.limits().message_bytes;
        if arguments.get().len() > limit {
            return Err(Error::Limit {
                what: "the size of the arguments",
                setting: "message_bytes",
                limit,
            });
        } else if !validate {
            return Ok(arguments);
        }
        let given = Object::parse(&arguments).unwrap_or_default();
        let mut reasons =
            misspelt_names(given.members().map(|(name, _)| name), &tool.schema().only_names());
        match tool.schema().check(&arguments) {
            Verdict::Fits => {}
            Verdict::Refused(more) => reasons.extend(more),
            Verdict::Unchecked(why) => {
                tracing::warn!(
                    "{}",
                    context.quote(&format!("{} is called unchecked: {why}", tool.full_name()))
                );
            }
        }
        if reasons.is_empty() { Ok(arguments) } else { Err(wrong(reasons)) }
    }
}
