//! A tool made of a function and the Rust type of its arguments.

use std::fmt;

use futures::future::{self, BoxFuture, FutureExt, TryFutureExt};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Annotations, Context, Tool, ToolError};
use crate::model::ToolResult;

type Outcome = BoxFuture<'static, Result<ToolResult, ToolError>>;
type Run = dyn Fn(&RawValue, Context) -> Outcome + Send + Sync;

/// A [`Tool`] whose input schema comes from the type of its function's argument.
///
/// ```
/// use pegboard_core::server::{Server, TypedTool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Greet {
///     /// Who to greet.
///     name: String,
/// }
///
/// let greet = TypedTool::new("greet", "Say hello", |input: Greet, _| async move {
///     Ok(format!("Hello, {}!", input.name))
/// });
/// let server = Server::new().tool(greet);
/// ```
pub struct TypedTool {
    name: String,
    description: String,
    input_schema: Value,
    annotations: Annotations,
    run: Box<Run>,
}

impl TypedTool {
    /// A tool that runs `function`. Doc comments on the fields of `Input` describe its parameters.
    pub fn new<Input, Output, Run>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(Input, Context) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Input: DeserializeOwned + JsonSchema,
        Output: Into<ToolResult> + 'static,
        Run: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let mut settings = SchemaSettings::draft2020_12();
        settings.meta_schema = None;
        settings.inline_subschemas = true;
        let mut schema = settings.into_generator().into_root_schema_for::<Input>();
        // The Rust type's name would only cost a model tokens.
        schema.remove("title");
        let run = move |arguments: &RawValue, context| match serde_json::from_str(arguments.get()) {
            Ok(input) => function(input, context).map_ok(Into::into).boxed(),
            Err(error) => future::err(error.into()).boxed(),
        };
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: schema.into(),
            annotations: Annotations::default(),
            run: Box::new(run),
        }
    }

    /// Says what the tool does to the world.
    #[must_use]
    pub fn annotated(self, annotations: Annotations) -> Self {
        Self { annotations, ..self }
    }
}

impl Tool for TypedTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn input_schema(&self) -> Value {
        self.input_schema.clone()
    }

    fn annotations(&self) -> Annotations {
        self.annotations
    }

    fn call(&self, arguments: &RawValue, context: Context) -> Outcome {
        (self.run)(arguments, context)
    }
}

impl fmt::Debug for TypedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TypedTool").field("name", &self.name).finish_non_exhaustive()
    }
}
