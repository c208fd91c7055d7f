//! Running a tool.

use std::fmt;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use serde_json::Value;

use super::catalogue::Need;
use super::{Arguments, Toolkit};
use crate::client::{Call, OnProgress};
use crate::error::Error;
use crate::model::{Progress, ToolResult};
use crate::schema::Verdict;
use crate::wire::json::Object;
use crate::wire::method;

impl Toolkit {
    /// Runs a tool, at most once. `name` is read as by [`tool`](Self::tool).
    ///
    /// The policy and the tool's schema are checked before anything is sent. After an error, ask
    /// [`Error::may_have_run`] before trying again.
    pub fn call(&self, name: impl Into<String>, arguments: impl Into<Arguments>) -> CallTool {
        CallTool {
            toolkit: self.clone(),
            name: name.into(),
            arguments: arguments.into(),
            meta: Object::default(),
            validate: true,
            timeout: None,
            on_progress: None,
        }
    }
}

/// A call of a tool. Await it to send it, and drop the future to cancel it.
#[must_use = "nothing happens until it is awaited"]
pub struct CallTool {
    toolkit: Toolkit,
    name: String,
    arguments: Arguments,
    meta: Object<'static>,
    validate: bool,
    timeout: Option<Duration>,
    on_progress: Option<Box<OnProgress>>,
}

impl CallTool {
    /// Calls `report` each time that the tool says how far it has come.
    pub fn on_progress(self, report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Box::new(report)), ..self }
    }

    /// How long this call may go without progress, instead of the server's `timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Whether to check the arguments. Turn it off for a server whose schema is wrong.
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }

    /// Adds a member, such as `traceparent`, to the request's `_meta`. Pegboard sets
    /// `progressToken` and the protocol's own members itself.
    pub fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.meta = self.meta.with(key, &value.into());
        self
    }

    async fn run(self) -> Result<ToolResult, Error> {
        let (upstream, tool) = self.toolkit.resolve(&self.name, Need::Running).await?;
        let client = upstream.client()?;
        let wrong = |reasons| Error::Arguments {
            server: Some(tool.server().to_owned()),
            name: tool.full_name(),
            reasons,
        };
        let arguments =
            self.arguments.build(tool.schema()).map_err(|reason| wrong(vec![reason]))?;
        let limit = client.context.limits.message_bytes;
        if arguments.get().len() > limit {
            return Err(Error::Limit {
                what: "the size of the arguments",
                setting: "message_bytes",
                limit,
            });
        }
        match self.validate.then(|| tool.schema().check(&arguments)) {
            Some(Verdict::Refused(reasons)) => return Err(wrong(reasons)),
            Some(Verdict::Unchecked(why)) => {
                tracing::warn!(
                    "{}",
                    client
                        .context
                        .quote(&format!("{} is called unchecked: {why}", tool.full_name()))
                );
            }
            Some(Verdict::Fits) | None => {}
        }
        let params = Object::default()
            .with("name", tool.name())
            .with_raw("arguments", &arguments)
            .with("_meta", &self.meta);
        let call = Call {
            tool: Some(tool),
            timeout: self.timeout,
            on_progress: self.on_progress.as_deref(),
            ..Call::new(method::CALL_TOOL, params)
        };
        Ok(ToolResult::from_raw(client.call(call).await?))
    }
}

impl IntoFuture for CallTool {
    type Output = Result<ToolResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl fmt::Debug for CallTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallTool").field("name", &self.name).finish_non_exhaustive()
    }
}
