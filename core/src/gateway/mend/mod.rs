//! Dropping or mending what a strict host would refuse.
//!
//! A host refuses a whole list for one faulty item, and a whole result for one faulty member.
//! `table.rs` says what hosts expect. Whatever meets that passes as it was sent.

mod content;
mod shape;
mod structured;
mod table;
#[cfg(test)]
mod tests;
mod warnings;

use serde_json::value::RawValue;

pub(super) use content::text_block;
use shape::{Member, Shape, mend_members};
pub(super) use warnings::warn_once;

use super::request::Request;
use crate::base::json::{Object, is_too_deep, to_raw};
use crate::base::surrogates;
use crate::model::ToolDefinition;
use crate::roster::Upstream;
use crate::server::results;
use crate::wire::{RpcError, method};

/// A kind of listed item, other than a tool.
#[derive(Debug, Clone, Copy)]
pub(super) enum Item {
    Prompt,
    Resource,
    Template,
    /// The rest of a skill's entry was checked when it was read.
    Skill,
}

impl Request<'_> {
    /// A listed item, mended if the caller is a host. `None` if it must be left out.
    pub(super) fn item_for_caller(
        self,
        kind: Item,
        upstream: &Upstream,
        sent: &RawValue,
    ) -> Option<Box<RawValue>> {
        if self.is_for_one_server() {
            return Some(sent.to_owned());
        }
        item(kind, &upstream.label, sent)
    }

    /// Whether the host takes `allOf` and its like at the root of an input schema. 2026-07-28 allows
    /// them, but these two hosts hand a schema to a provider that doesn't.
    pub(super) fn takes_any_root(self) -> bool {
        !self.inbound.is_legacy()
            && !matches!(self.inbound.client_name(), Some("claude-code" | "codex-mcp-client"))
    }

    /// A result that was fetched rather than relayed, mended if the caller is a host.
    pub(super) fn fetched_for_caller(self, sent: &RawValue) -> Box<RawValue> {
        let mut fields = Object::parse(sent).unwrap_or_default();
        if !self.is_for_one_server() {
            fields = result(&self.inbound.method, fields, None);
        }
        results::complete(fields)
    }
}

/// The definition of `tool` for a host, under `name`.
pub(super) fn tool(name: &str, tool: &ToolDefinition) -> Box<RawValue> {
    let sent = Object::parse(tool.raw()).unwrap_or_default();
    // The gateway says for itself which tools a host may run as tasks.
    let mut listed = sent
        .retaining(|member| !matches!(member, "execution" | "inputSchema" | "outputSchema"))
        .changing_each(surrogates::replace_lone)
        .changing("name", |_| Some(to_raw(name)));
    listed = with_null_for_deep_members(listed);
    mend_members(table::TOOL, &mut listed);
    listed = listed.with_raw("inputSchema", tool.input_schema_for_hosts());
    if let Some(schema) = tool.output_schema_for_hosts() {
        listed = listed.with_raw("outputSchema", schema.written());
    }
    to_raw(&listed)
}

/// An item of `server`'s list for a host. `None` if it must be left out.
fn item(kind: Item, server: &str, sent: &RawValue) -> Option<Box<RawValue>> {
    let members: &[Member] = match kind {
        Item::Prompt => table::PROMPT,
        Item::Resource => table::RESOURCE,
        Item::Template => table::TEMPLATE,
        Item::Skill => &[],
    };
    let mut item = surrogates::replace_lone(sent).unwrap_or_else(|| sent.to_owned());
    if is_too_deep(&item) {
        item = to_raw(&with_null_for_deep_members(Object::parse(&item)?));
    }
    let mended = Shape::Record(members).mend(&item).or_original(&item);
    if mended.is_none() {
        warn_once(&format!("{server} lists an item that hosts refuse, so it is left out: {sent}"));
    }
    mended
}

/// The result of `method`. `listed_tool` is the tool that gave it, if the host has its `outputSchema`.
pub(super) fn result<'a>(
    method: &str,
    result: Object<'a>,
    listed_tool: Option<&ToolDefinition>,
) -> Object<'a> {
    let members: &[Member] = match method {
        method::CALL_TOOL => table::TOOL_RESULT,
        method::READ_RESOURCE => table::READ_RESULT,
        method::GET_PROMPT => table::PROMPT_RESULT,
        method::COMPLETE => table::COMPLETION_RESULT,
        method::READ_DIRECTORY => table::DIRECTORY_RESULT,
        _ => &[],
    };
    let mut result = result.changing_each(surrogates::replace_lone);
    // This can't fail, since each member that a result needs has a stand-in.
    mend_members(members, &mut result);
    match listed_tool.and_then(ToolDefinition::output_schema_for_hosts) {
        Some(schema) => structured::fit(result, schema),
        None => result,
    }
}

/// A server's error for a host. Its message lost any lone surrogate when it was read.
pub(super) fn error(mut error: RpcError) -> RpcError {
    if let Some(data) = error.data.as_deref().and_then(surrogates::replace_lone) {
        error.data = Some(data);
    }
    error
}

/// Python's parser gives up on a message that nests too deep.
fn with_null_for_deep_members(item: Object<'_>) -> Object<'_> {
    item.changing_each(|value| is_too_deep(value).then(|| RawValue::NULL.to_owned()))
}
