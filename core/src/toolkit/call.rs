//! Running a tool.

use super::arguments::misspelt_names;
use super::catalogue::Need;
use super::invocation::{Invocation, Options};
use super::{Arguments, Toolkit};
use crate::client::Call;
use crate::error::Error;
use crate::model::ToolResult;
use crate::schema::Verdict;
use crate::wire::json::Object;
use crate::wire::method;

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
        let (toolkit, name, arguments) = (self.clone(), name.into(), arguments.into());
        Invocation::new(|options| toolkit.run_tool(name, arguments, options))
    }

    async fn run_tool(
        self,
        name: String,
        arguments: Arguments,
        options: Options,
    ) -> Result<ToolResult, Error> {
        let (upstream, tool) = self.resolve(&name, Need::Running).await?;
        let client = upstream.client()?;
        let wrong = |reasons| Error::Arguments {
            server: Some(tool.server().to_owned()),
            name: tool.full_name(),
            reasons,
        };
        let arguments = arguments.build(tool.schema()).map_err(|reason| wrong(vec![reason]))?;
        let limit = client.context.limits.message_bytes;
        if arguments.get().len() > limit {
            return Err(Error::Limit {
                what: "the size of the arguments",
                setting: "message_bytes",
                limit,
            });
        }
        if options.validate {
            let given = Object::parse(&arguments).unwrap_or_default();
            let mut reasons =
                misspelt_names(given.members().map(|(name, _)| name), &tool.schema().only_names());
            match tool.schema().check(&arguments) {
                Verdict::Fits => {}
                Verdict::Refused(more) => reasons.extend(more),
                Verdict::Unchecked(why) => {
                    tracing::warn!(
                        "{}",
                        client
                            .context
                            .quote(&format!("{} is called unchecked: {why}", tool.full_name()))
                    );
                }
            }
            if !reasons.is_empty() {
                return Err(wrong(reasons));
            }
        }
        let params = Object::default().with("name", tool.name()).with_raw("arguments", &arguments);
        let call = Call { tool: Some(tool), ..options.call(method::CALL_TOOL, params) };
        Ok(ToolResult::from_raw(client.call(call).await?))
    }
}
