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
        let run = move |arguments: &RawValue, context| match read(arguments) {
            Ok(input) => function(input, context).map_ok(Into::into).boxed(),
            Err(error) => future::err(error.into()).boxed(),
        };
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: schema_of::<Input>(SchemaSettings::draft2020_12()),
            output_schema: None,
            permission: None,
            annotations: Annotations::default(),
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
        let output_schema =
            Some(schema_of::<Output>(SchemaSettings::draft2020_12().for_serialize()));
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
}

fn schema_of<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The Rust type's name would only cost a model tokens.
    schema.remove("title");
    // `()` and unit structs are `null` to serde, but a tool's arguments are always an object.
    if schema.get("type").is_some_and(|kind| kind == "null") {
        schema = schemars::json_schema!({ "type": "object", "additionalProperties": false });
    }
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

    use super::*;
    use crate::base::json::raw;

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
