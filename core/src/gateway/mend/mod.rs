//! Dropping or mending what a strict host would refuse.

use serde_json::value::RawValue;

use crate::base::json::{Object, to_raw};
use crate::model::ToolDefinition;

/// A host refuses the whole list for one tool with an odd schema, or a member of the wrong type.
pub(super) fn tool(name: &str, tool: &ToolDefinition) -> Box<RawValue> {
    let sent = Object::parse(tool.raw()).unwrap_or_default();
    let fits = |member: &str| {
        let opener = match member {
            "description" | "title" => '"',
            "annotations" | "outputSchema" | "_meta" => '{',
            "icons" => '[',
            // Tasks don't pass through.
            member => return member != "execution",
        };
        sent.get(member).is_some_and(|value| value.get().starts_with(opener))
    };
    let schema =
        if tool.schema().suits_strict_hosts() { tool.input_schema() } else { tool.plain_schema() };
    to_raw(
        &sent
            .clone()
            .retaining(fits)
            .changing("name", |_| Some(to_raw(name)))
            .with_raw("inputSchema", schema),
    )
}

/// The `outputSchema` that [`tool`] lists.
pub(super) fn output_schema(tool: &ToolDefinition) -> Option<Box<RawValue>> {
    Object::parse(tool.raw())?.present("outputSchema").map(ToOwned::to_owned)
}

/// The result of `method`. `listed_tool` is the tool that gave it, if the host has its `outputSchema`.
pub(super) fn result<'a>(
    _method: &str,
    result: Object<'a>,
    _listed_tool: Option<&ToolDefinition>,
) -> Object<'a> {
    result
}
