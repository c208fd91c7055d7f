//! A call of one's own tool: authorized, validated, then run.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::inbound::{Inbound, Outcome};
use super::tasking::TaskOffer;
use super::{Annotations, Context, Server, TaskSupport, Tool, ToolError, own_tasks, results};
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
    /// The error says what is wrong with the tool, such as `has no name`.
    pub(super) fn new(tool: impl Tool) -> Result<Self, &'static str> {
        let mut definition = Object::default()
            .with("name", tool.name())
            .with("description", tool.description())
            .with("inputSchema", &tool.input_schema())
            .with_some("outputSchema", tool.output_schema());
        let annotations = tool.annotations();
        if annotations != Annotations::default() {
            definition = definition.with("annotations", &annotations);
        }
        if tool.task_support() != TaskSupport::Forbidden {
            let execution = Object::default().with("taskSupport", &tool.task_support());
            definition = definition.with("execution", &execution);
        }
        // A server doesn't know the label that its clients give it.
        let origin = Arc::new(Origin { label: "".into(), description: String::new() });
        let definition = ToolDefinition::read(&origin, &to_raw(&definition))?;
        Ok(Self {
            default_permission: format!("tools/{}", tool.name()),
            tool: Box::new(tool),
            definition,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.definition.name()
    }

    pub(super) fn has_tasks(&self) -> bool {
        self.tool.task_support() != TaskSupport::Forbidden
    }

    /// Why the tool can't be run with `arguments`, if it can't.
    fn mistake_in(&self, arguments: &RawValue) -> Option<String> {
        match self.definition.schema().check(arguments) {
            Verdict::Fits => None,
            Verdict::Refused(reasons) => Some(format!("Wrong arguments: {}", reasons.join("; "))),
            // The tool was promised arguments that fit.
            Verdict::Unchecked(why) => Some(format!("The tool can't run: {why}")),
        }
    }

    fn is_open_to(&self, inbound: &Inbound) -> bool {
        if !inbound.caller.may_reach(&self.definition) {
            return false;
        }
        match self.tool.permission() {
            Some(permission) => inbound.caller.holds(permission),
            None => inbound.holds_by_default(&self.default_permission),
        }
    }
}

impl Server {
    /// The permission that the tool `name` names for itself.
    pub(crate) fn own_permission(&self, name: &str) -> Option<String> {
        self.find_tool(name)?.tool.permission().map(str::to_owned)
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn tool_definitions(&self) -> Vec<ToolDefinition> {
        lock(&self.0.registry).tools.iter().map(|tool| tool.definition.clone()).collect()
    }

    fn find_tool(&self, name: &str) -> Option<Arc<OwnTool>> {
        lock(&self.0.registry).tools.iter().find(|tool| tool.name() == name).cloned()
    }

    /// Whether the caller may read a task of the tool `name`. One that has been removed since keeps
    /// no one from their result.
    pub(super) fn may_read_task_of(&self, inbound: &Inbound, name: &str) -> bool {
        self.find_tool(name).is_none_or(|tool| tool.is_open_to(inbound))
    }

    pub(super) fn list_tools(&self, inbound: &Inbound) -> Box<RawValue> {
        let tools = lock(&self.0.registry).tools.clone();
        let definitions: Vec<_> = tools
            .iter()
            .filter(|tool| tool.is_open_to(inbound))
            .map(|tool| &tool.definition)
            .collect();
        results::listing("tools", &definitions)
    }

    pub(super) async fn call_tool(&self, inbound: &Inbound) -> Outcome {
        let params = inbound.params();
        let name = params.text("name").unwrap_or_default();
        let own = self.authorize(inbound, &name)?;

        let arguments = &*inbound.arguments();
        inbound.check_call(&own.definition, arguments)?;
        if let Some(mistake) = own.mistake_in(arguments) {
            inbound.conclude("invalid-arguments");
            return to_outcome(Err(mistake.into()));
        }

        if own.has_tasks() || inbound.tasking.offer == TaskOffer::Asked {
            return Box::pin(own_tasks::call(&*own.tool, inbound, arguments)).await;
        }
        Context::run(inbound, |context| own.tool.call(arguments, context), to_outcome).await
    }

    /// The tool `name`. To the caller, one that they may not use looks like one that doesn't exist.
    fn authorize(&self, inbound: &Inbound, name: &str) -> Result<Arc<OwnTool>, RpcError> {
        let unknown = || RpcError::invalid_params(format!("Unknown tool: {name}"));
        let Some(own) = self.find_tool(name) else {
            inbound.conclude("unknown-name");
            return Err(unknown());
        };
        inbound.identify("", name);
        if !own.is_open_to(inbound) {
            inbound.conclude("denied");
            return Err(unknown());
        }
        Ok(own)
    }
}

/// A tool's error is a result too, so that the model can read it.
pub(super) fn to_outcome(returned: Result<ToolResult, ToolError>) -> Outcome {
    let result = returned.unwrap_or_else(|error| ToolResult::from_error(error.to_string()));
    Ok(results::complete(Object::parse(result.raw()).unwrap_or_default()))
}
