//! A call of one's own tool: authorized, validated, then run.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::inbound::{Inbound, Outcome};
use super::{Annotations, Context, Server, Tool, ToolError, results};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Listed, Origin, ToolDefinition, ToolResult};
use crate::schema::Verdict;
use crate::wire::RpcError;

pub(super) struct OwnTool {
    tool: Box<dyn Tool>,
    definition: ToolDefinition,
    default_permission: String,
}

impl OwnTool {
    pub(super) fn new(tool: impl Tool) -> Result<Self, &'static str> {
        let annotations = Some(tool.annotations()).filter(|hints| *hints != Annotations::default());
        let definition = Object::default()
            .with("name", tool.name())
            .with("description", tool.description())
            .with("inputSchema", &tool.input_schema())
            .with_some("outputSchema", tool.output_schema())
            .with_some("annotations", annotations);
        let definition = ToolDefinition::read(
            &Arc::new(Origin { label: "".into(), description: String::new() }),
            &to_raw(&definition),
        )?;
        Ok(Self {
            default_permission: format!("tools/{}", tool.name()),
            tool: Box::new(tool),
            definition,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.definition.name()
    }

    fn is_open_to(&self, inbound: &Inbound) -> bool {
        self.tool.permission().map_or_else(
            || inbound.holds_by_default(&self.default_permission),
            |own| inbound.caller.holds(own),
        )
    }
}

impl Server {
    /// The permission that the tool `name` names for itself.
    #[cfg(feature = "gateway")]
    pub(crate) fn own_permission(&self, name: &str) -> Option<String> {
        self.find_tool(name)?.tool.permission().map(str::to_owned)
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn tool_names(&self) -> Vec<String> {
        lock(&self.0.offers).tools.iter().map(|tool| tool.name().to_owned()).collect()
    }

    fn find_tool(&self, name: &str) -> Option<Arc<OwnTool>> {
        lock(&self.0.offers).tools.iter().find(|tool| tool.name() == name).cloned()
    }

    pub(super) fn list_tools(&self, inbound: &Inbound) -> Box<RawValue> {
        let tools = lock(&self.0.offers).tools.clone();
        results::listing(
            "tools",
            &tools
                .iter()
                .filter(|tool| tool.is_open_to(inbound))
                .map(|tool| &tool.definition)
                .collect::<Vec<_>>(),
        )
    }

    pub(super) async fn call_tool(&self, inbound: &Inbound) -> Outcome {
        let (params, none) = (inbound.params(), to_raw(&Object::default()));
        let name = params.text("name").unwrap_or_default();
        let own = self.find_tool(&name).inspect(|_| inbound.identify("", &name));
        let Some(own) = own.as_ref().filter(|own| own.is_open_to(inbound)) else {
            inbound.conclude(if own.is_some() { "denied" } else { "unknown-name" });
            return Err(RpcError::invalid_params(format!("Unknown tool: {name}")));
        };
        let arguments = params.present("arguments").unwrap_or(&none);
        inbound.check_call(&own.definition, arguments)?;
        let finish = |result: Result<ToolResult, ToolError>| {
            let result = result.unwrap_or_else(|error| ToolResult::from_error(error.to_string()));
            Ok(results::complete(Object::parse(result.raw()).unwrap_or_default()))
        };
        let mistake = match own.definition.schema().check(arguments) {
            Verdict::Fits => {
                return Context::run(inbound, |context| own.tool.call(arguments, context), finish)
                    .await;
            }
            Verdict::Refused(reasons) => format!("Wrong arguments: {}", reasons.join("; ")),
            // The tool was promised arguments that fit.
            Verdict::Unchecked(why) => format!("The tool can't run: {why}"),
        };
        inbound.conclude("invalid-arguments");
        finish(Err(mistake.into()))
    }
}
