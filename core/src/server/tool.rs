//! What a tool is.

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Context, NeedsInput};
use crate::model::{TaskSupport, ToolResult};

/// Any error. The caller gets its message as a result with `isError` set.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

/// A tool that runs in this process.
///
/// With the `schemars` feature, `TypedTool` makes one from a function.
///
/// ```
/// use pegboard_core::ToolResult;
/// use pegboard_core::futures::future::BoxFuture;
/// use pegboard_core::serde_json::value::RawValue;
/// use pegboard_core::server::{Context, Server, Tool, ToolError};
///
/// struct WhoAmI;
///
/// impl Tool for WhoAmI {
///     fn name(&self) -> &str {
///         "who_am_i"
///     }
///
///     fn description(&self) -> &str {
///         "Gives the caller's name"
///     }
///
///     fn call<'a>(
///         &'a self,
///         _arguments: &'a RawValue,
///         context: Context,
///     ) -> BoxFuture<'a, Result<ToolResult, ToolError>> {
///         Box::pin(async move { Ok(context.caller().name().into()) })
///     }
/// }
///
/// let server = Server::new().tool(WhoAmI);
/// ```
pub trait Tool: Send + Sync + 'static {
    /// Its name, which is unique on its server.
    fn name(&self) -> &str;

    /// What it does and when to use it. Search and models both go by this.
    fn description(&self) -> &str;

    /// The permission that a caller must hold. It is never listed.
    ///
    /// By default it is `tools/<name>`, and through a gateway `tools/<server>/<name>`.
    fn permission(&self) -> Option<&str> {
        None
    }

    /// The JSON Schema of its arguments. By default it takes none.
    fn input_schema(&self) -> Value {
        no_arguments_schema()
    }

    /// The JSON Schema of its `structuredContent`, if it returns any.
    fn output_schema(&self) -> Option<Value> {
        None
    }

    /// What it does to the world.
    fn annotations(&self) -> Annotations {
        Annotations::default()
    }

    /// Whether it runs as a task, which its caller polls for the result. By default it never does.
    ///
    /// A task goes on when its caller's connection ends. Its state is in the endpoint's
    /// [store](super::EndpointBuilder::store), so any replica can answer for it. An error of the tool's
    /// is the task's result, except that an [`RpcError`](crate::wire::RpcError) fails the task. A
    /// toolkit in the same process always makes an ordinary call.
    fn task_support(&self) -> TaskSupport {
        TaskSupport::Forbidden
    }

    /// Asks what a [task](Self::task_support) should not begin without. A question that is put only in
    /// [`call`](Self::call) makes the running task wait for its answer instead.
    ///
    /// It runs before each run of `call` too, which gets the answers by asking the same again.
    fn before_task(&self, _arguments: &RawValue, _context: &Context) -> Result<(), NeedsInput> {
        Ok(())
    }

    /// Runs it, with arguments that fit [`input_schema`](Self::input_schema).
    ///
    /// The future is dropped if the call is cancelled. A panic fails this call only.
    fn call<'a>(
        &'a self,
        arguments: &'a RawValue,
        context: Context,
    ) -> BoxFuture<'a, Result<ToolResult, ToolError>>;
}

/// The input schema of a tool that takes no arguments.
///
/// It lists its empty `properties`, since some model providers refuse an object without them.
pub(super) fn no_arguments_schema() -> Value {
    json!({ "type": "object", "properties": {}, "additionalProperties": false })
}

/// Hints about a tool's effects. One that is not set is left for the client to assume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotent_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_world_hint: Option<bool>,
}

impl Annotations {
    /// Whether it changes nothing.
    #[must_use]
    pub fn read_only(self, hint: bool) -> Self {
        Self { read_only_hint: Some(hint), ..self }
    }

    /// Whether it may overwrite or delete.
    #[must_use]
    pub fn destructive(self, hint: bool) -> Self {
        Self { destructive_hint: Some(hint), ..self }
    }

    /// Whether running it twice is the same as once.
    #[must_use]
    pub fn idempotent(self, hint: bool) -> Self {
        Self { idempotent_hint: Some(hint), ..self }
    }

    /// Whether it reaches outside a closed set of things, as a web search does.
    #[must_use]
    pub fn open_world(self, hint: bool) -> Self {
        Self { open_world_hint: Some(hint), ..self }
    }
}
