//! Tools that answer without asking anything.

use std::future::ready;
use std::time::Duration;

use futures::FutureExt;
use pegboard::ports::BoxFuture;
use pegboard::server::{Context, LogLevel, Server, Tool, ToolError, TypedTool};
use pegboard::{Progress, ToolResult, json};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::content::{embedded, image, simple_prompt, text};

const PAUSE: Duration = Duration::from_millis(50);

/// Repeats its arguments, under a schema that is written out.
struct Echo(&'static str, Value);

impl Tool for Echo {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        "Repeats its arguments"
    }

    fn input_schema(&self) -> Value {
        self.1.clone()
    }

    fn call<'a>(
        &'a self,
        arguments: &'a RawValue,
        _: Context,
    ) -> BoxFuture<'a, Result<ToolResult, ToolError>> {
        ready(Ok(arguments.get().into())).boxed()
    }
}

fn giving(name: &str, blocks: Vec<Value>) -> TypedTool {
    TypedTool::new(name, "Gives fixed content", move |(), _| {
        ready(
            to_raw_value(&json!({ "content": blocks }))
                .map(ToolResult::from_raw)
                .map_err(Into::into),
        )
    })
}

fn in_three_steps(name: &str, report: fn(&Context, u8)) -> TypedTool {
    TypedTool::new(name, "Reports three times", move |(), context| async move {
        for step in 0..3 {
            report(&context, step);
            tokio::time::sleep(PAUSE).await;
        }
        Ok("Done")
    })
}

fn changing(name: &str, server: &Server, change: fn(Server) -> Server) -> TypedTool {
    let server = server.clone();
    TypedTool::new(name, "Changes a list", move |(), _| {
        drop(change(server.clone()));
        ready(Ok("Changed"))
    })
}

fn simple_text() -> TypedTool {
    giving("test_simple_text", vec![text("Simple text")])
}

fn schema_2020_12() -> Value {
    let word = json!({ "type": "string" });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "address": { "$anchor": "addressDef", "type": "object", "properties": { "street": word, "city": word } } },
        "properties": { "name": word, "phone": word, "email": word, "address": { "$ref": "#/$defs/address" }, "contactMethod": { "type": "string", "enum": ["phone", "email"] } },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false,
    })
}

pub(crate) fn add(server: Server) -> Server {
    let log = |context: &Context, step| context.log(LogLevel::Info, format!("Step {step}"));
    let tools = [
        simple_text(),
        giving("test_image_content", vec![image()]),
        giving(
            "test_audio_content",
            vec![json!({ "type": "audio", "mimeType": "audio/wav", "data": "UklGRg==" })],
        ),
        giving("test_embedded_resource", vec![embedded("test://embedded-resource")]),
        giving(
            "test_multiple_content_types",
            vec![text("Three kinds"), image(), embedded("test://mixed-content-resource")],
        ),
        TypedTool::new("test_error_handling", "Always fails", |(), _| {
            ready(Err::<String, _>("It failed on purpose".into()))
        }),
        in_three_steps("test_tool_with_logging", log),
        in_three_steps("test_logging_tool", log),
        in_three_steps("test_tool_with_progress", |context, step| {
            context.progress(Progress::new(f64::from(step) * 50.0).of(100.0))
        }),
        changing("test_trigger_tool_change", &server, |server| server.tool(simple_text())),
        changing("test_trigger_prompt_change", &server, |server| server.prompt(simple_prompt())),
    ];
    let in_a_header = json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
    tools
        .into_iter()
        .fold(server, Server::tool)
        .tool(Echo("json_schema_2020_12_tool", schema_2020_12()))
        .tool(Echo("test_custom_headers", in_a_header))
}
