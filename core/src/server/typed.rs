//! A tool made of a function and the Rust type of its arguments.

use std::fmt;

use futures::future::{self, BoxFuture, FutureExt, TryFutureExt};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tool::no_arguments_schema;
use super::{Annotations, Context, NeedsInput, TaskSupport, Tool, ToolError};
use crate::model::ToolResult;

type Outcome = BoxFuture<'static, Result<ToolResult, ToolError>>;
type RunTool = dyn Fn(&RawValue, Context) -> Outcome + Send + Sync;
type Ask = dyn Fn(&Context) -> Result<(), NeedsInput> + Send + Sync;

/// A [`Tool`] whose input schema comes from the type of its function's argument.
///
/// ```
/// use pegboard_core::server::{Server, Tool, TypedTool};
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
/// assert_eq!(greet.input_schema()["properties"]["name"]["description"], "Who to greet.");
/// let server = Server::new().tool(greet);
/// ```
pub struct TypedTool {
    name: String,
    description: String,
    input_schema: Value,
    output_schema: Option<Value>,
    permission: Option<String>,
    annotations: Annotations,
    task_support: TaskSupport,
    before_task: Option<Box<Ask>>,
    run: Box<RunTool>,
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
        let run = move |arguments: &RawValue, context| match read(arguments) {
            Ok(input) => function(input, context).map_ok(Into::into).boxed(),
            Err(error) => future::err(error.into()).boxed(),
        };
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: input_schema_of::<Input>(),
            output_schema: None,
            permission: None,
            annotations: Annotations::default(),
            task_support: TaskSupport::Forbidden,
            before_task: None,
            run: Box::new(run),
        }
    }

    /// Like [`new`](Self::new), but the function's `Output` is sent as `structuredContent`, and its
    /// type gives the tool an output schema.
    pub fn structured<Input, Output, Run>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(Input, Context) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Input: DeserializeOwned + JsonSchema,
        Output: serde::Serialize + JsonSchema,
        Run: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let structure = move |input, context| {
            function(input, context).map(|output| Ok(ToolResult::from_structured(&output?)?))
        };
        let output_schema = Some(output_schema_of::<Output>());
        Self { output_schema, ..Self::new(name, description, structure) }
    }

    /// Requires this [`permission`](Tool::permission) instead of the default one.
    #[must_use]
    pub fn requiring(self, permission: impl Into<String>) -> Self {
        Self { permission: Some(permission.into()), ..self }
    }

    /// Says what the tool does to the world.
    #[must_use]
    pub fn annotated(self, annotations: Annotations) -> Self {
        Self { annotations, ..self }
    }

    /// Has the tool run as a task.
    ///
    /// ```
    /// use pegboard_core::Progress;
    /// use pegboard_core::server::{TaskSupport, TypedTool};
    ///
    /// let build = TypedTool::new("build", "Builds the site", |(), context| async move {
    ///     context.progress(Progress::new(1.0).with_message("Linking"));
    ///     Ok("Built.")
    /// });
    /// let build = build.as_task(TaskSupport::Optional);
    /// ```
    #[must_use]
    pub fn as_task(self, task_support: TaskSupport) -> Self {
        Self { task_support, ..self }
    }

    /// Has `ask` put its questions [before the task begins](Tool::before_task).
    #[must_use]
    pub fn asking_first(
        self,
        ask: impl Fn(&Context) -> Result<(), NeedsInput> + Send + Sync + 'static,
    ) -> Self {
        Self { before_task: Some(Box::new(ask)), ..self }
    }
}

fn input_schema_of<T: JsonSchema>() -> Value {
    let mut schema = schema_of::<T>(SchemaSettings::draft2020_12());
    // `()` and unit structs are `null` to serde, but a tool's arguments are always an object.
    if schema["type"] == "null" {
        return no_arguments_schema();
    }
    // schemars leaves out empty `properties`, and some model providers insist on them.
    if is_struct_without_fields(&schema) {
        schema["properties"] = json!({});
    }
    schema
}

fn output_schema_of<T: JsonSchema>() -> Value {
    let schema = schema_of::<T>(SchemaSettings::draft2020_12().for_serialize());
    if schema["type"] == "null" {
        return json!({ "type": "object", "additionalProperties": false });
    }
    schema
}

/// Maps and enums lack `properties` too, but they describe their members in other keywords.
fn is_struct_without_fields(schema: &Value) -> bool {
    const MEMBER_KEYWORDS: [&str; 6] =
        ["properties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];
    let is_object = schema["type"] == "object" || schema["type"] == json!(["object", "null"]);
    is_object
        && MEMBER_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none())
        && schema.get("additionalProperties").is_none_or(|others| others == false)
}

fn schema_of<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The Rust type's name would only cost a model tokens.
    schema.remove("title");
    schema.into()
}

/// Deserializes `arguments`, allowing for two things that fit the schema and that serde refuses.
///
/// To JSON Schema `12.0` is an integer, and Gemini writes all integers so. And a tool that takes
/// `()` is called with `{}`.
fn read<Input: DeserializeOwned>(arguments: &RawValue) -> serde_json::Result<Input> {
    let first_error = match serde_json::from_str(arguments.get()) {
        Ok(input) => return Ok(input),
        Err(error) => error,
    };
    let mut value: Value = serde_json::from_str(arguments.get())?;
    whole_floats_to_integers(&mut value);
    if value.as_object().is_some_and(serde_json::Map::is_empty) {
        value = Value::Null;
    }
    serde_json::from_value(value).map_err(|_| first_error)
}

fn whole_floats_to_integers(value: &mut Value) {
    /// Below this, an `f64` holds every integer exactly.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(members) => members.values_mut().for_each(whole_floats_to_integers),
        _ => {
            if let Some(number) = value.as_f64()
                && number.fract() == 0.0
                && number.abs() < EXACT
            {
                *value = Value::from(number as i64);
            }
        }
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

    fn output_schema(&self) -> Option<Value> {
        self.output_schema.clone()
    }

    fn permission(&self) -> Option<&str> {
        self.permission.as_deref()
    }

    fn annotations(&self) -> Annotations {
        self.annotations
    }

    fn task_support(&self) -> TaskSupport {
        self.task_support
    }

    fn before_task(&self, _: &RawValue, context: &Context) -> Result<(), NeedsInput> {
        match &self.before_task {
            Some(ask) => ask(context),
            None => Ok(()),
        }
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::*;
    use crate::base::json::raw;

    fn schema_for<Input: DeserializeOwned + JsonSchema + Send + 'static>() -> Value {
        TypedTool::new("t", "", async |_: Input, _| Ok("")).input_schema()
    }

    #[test]
    fn a_tool_with_no_arguments_lists_empty_properties() {
        #[derive(Deserialize, JsonSchema)]
        struct Unit;

        /// Has a description.
        #[derive(Deserialize, JsonSchema)]
        struct Empty {}

        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct Closed {}

        struct NoSchema;

        impl Tool for NoSchema {
            fn name(&self) -> &str {
                "t"
            }

            fn description(&self) -> &str {
                ""
            }

            fn call(&self, _: &RawValue, _: Context) -> Outcome {
                future::ok("".into()).boxed()
            }
        }

        for schema in [
            schema_for::<()>(),
            schema_for::<Unit>(),
            schema_for::<Empty>(),
            schema_for::<Option<Empty>>(),
            schema_for::<Closed>(),
            NoSchema.input_schema(),
        ] {
            assert_eq!(schema["properties"], json!({}), "{schema}");
        }
        assert_eq!(schema_for::<BTreeMap<String, u8>>().get("properties"), None);
        assert_eq!(output_schema_of::<Empty>().get("properties"), None);
    }

    #[test]
    fn what_the_schema_accepts_the_type_does_too() {
        assert_eq!(read::<BTreeMap<String, Vec<u8>>>(&raw(r#"{"n":[12.0]}"#)).unwrap()["n"], [12]);
        assert!(read::<BTreeMap<String, u8>>(&raw(r#"{"n":1.5}"#)).is_err());
        read::<()>(&raw("{}")).unwrap();
        assert_eq!(
            TypedTool::new("t", "", async |(): (), _| Ok("")).input_schema()["type"],
            "object"
        );
    }
}
