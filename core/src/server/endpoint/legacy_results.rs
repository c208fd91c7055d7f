//! A 2026-07-28 result or error, as older revisions write it.

use serde_json::json;
use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};
use crate::wire::{ProtocolVersion, RpcError, method, task};

/// Removes the members that are new in 2026-07-28. Structured content that is no object goes too,
/// and so does its schema, since older SDKs refuse a whole result that has either.
pub(super) fn legacy_result(method: &str, result: &RawValue) -> Box<RawValue> {
    let fields = Object::parse(result)
        .unwrap_or_default()
        .retaining(|name| !matches!(name, "resultType" | "ttlMs" | "cacheScope"));
    if method == method::LIST_TOOLS {
        to_raw(&fields.changing("tools", legacy_tools))
    } else {
        to_raw(&without_non_object_content(fields))
    }
}

/// In 2025-11-25 tasks are a capability of their own, and before it there are none.
pub(super) fn legacy_capabilities(declared: Object<'_>, version: ProtocolVersion) -> Object<'_> {
    if !task::has_extension(&declared) {
        return declared;
    }
    let others = declared.object("extensions").unwrap_or_default().without(task::EXTENSION);
    let others = others.members().next().is_some().then(|| to_raw(&others));
    let capabilities = declared.without("extensions").with_some("extensions", others);
    if version != ProtocolVersion::V2025_11_25 {
        return capabilities;
    }
    let tasks = json!({ "list": {}, "cancel": {}, "requests": { "tools": { "call": {} } } });
    capabilities.with("tasks", &tasks)
}

/// Older revisions have a code of their own for a resource that doesn't exist.
pub(super) fn legacy_error(method: &str, mut error: RpcError) -> RpcError {
    if method == method::READ_RESOURCE
        && error.code == RpcError::INVALID_PARAMS
        && error.data.is_some()
    {
        error.code = RpcError::NO_SUCH_RESOURCE;
    }
    error
}

fn legacy_tools(tools: &RawValue) -> Option<Box<RawValue>> {
    let tools: Vec<_> = json::array(tools)?.into_iter().map(without_non_object_schema).collect();
    Some(to_raw(&tools))
}

fn without_non_object_schema(tool: &RawValue) -> Object<'_> {
    let tool = Object::parse(tool).unwrap_or_default();
    let is_object = tool
        .object("outputSchema")
        .is_some_and(|schema| schema.text("type").as_deref() == Some("object"));
    if is_object { tool } else { tool.without("outputSchema") }
}

/// If the result has no other content, the value is kept as text.
fn without_non_object_content(result: Object<'_>) -> Object<'_> {
    let Some(structured) = result.get("structuredContent") else { return result };
    if structured.get().starts_with('{') {
        return result;
    }
    let text = json::compact(structured);
    let result = result.without("structuredContent");
    if result.array("content").is_some_and(|blocks| !blocks.is_empty()) {
        return result;
    }
    result.with("content", &[json!({ "type": "text", "text": text })])
}
