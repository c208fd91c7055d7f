//! A server's URIs as a gateway shows them: `scheme://rest` is `scheme://<label>/rest`.

use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};

/// A function that gives its JSON with the label in each URI, or `None` to leave it as it is.
type Relabel = fn(&RawValue, &str) -> Option<Box<RawValue>>;

/// One with no `://` stays as it is, and is found by its server's lists.
pub(super) fn outward(uri: &str, label: Option<&str>) -> String {
    match (uri.split_once("://"), label) {
        (Some((scheme, rest)), Some(label)) => format!("{scheme}://{label}/{rest}"),
        _ => uri.to_owned(),
    }
}

/// What may be a label, and the URI without it.
pub(super) fn split(uri: &str) -> Option<(&str, String)> {
    let (scheme, rest) = uri.split_once("://")?;
    let (label, rest) = rest.split_once('/')?;
    Some((label, format!("{scheme}://{rest}")))
}

/// Puts `label` in a resource, a template, or a skill's entry or directory page with its files.
pub(super) fn in_item(item: Box<RawValue>, label: Option<&str>) -> Box<RawValue> {
    let (Some(label), Some(fields)) = (label, Object::parse(&item)) else { return item };
    let fields = in_own_members(fields, label);
    to_raw(&fields.changing("resources", |files| in_each(files, label, in_resource)))
}

/// Puts `label` in the result of a tool, a read or a prompt.
pub(super) fn in_result<'a>(result: Object<'a>, label: &str) -> Object<'a> {
    result
        .changing("content", |blocks| in_each(blocks, label, in_block))
        .changing("contents", |contents| in_each(contents, label, in_resource))
        .changing("messages", |messages| in_each(messages, label, in_message))
}

fn in_each(list: &RawValue, label: &str, relabel: Relabel) -> Option<Box<RawValue>> {
    // Most results have no URI, and are spared a copy.
    if !list.get().contains("\"uri\"") {
        return None;
    }
    let mut items = Vec::new();
    for item in json::array(list)? {
        items.push(relabel(item, label).unwrap_or_else(|| item.to_owned()));
    }
    Some(to_raw(&items))
}

fn in_message(message: &RawValue, label: &str) -> Option<Box<RawValue>> {
    let fields = Object::parse(message)?;
    Some(to_raw(&fields.changing("content", |block| in_block(block, label))))
}

fn in_block(block: &RawValue, label: &str) -> Option<Box<RawValue>> {
    let fields = Object::parse(block)?;
    let fields = match &*fields.text("type")? {
        "resource_link" => in_own_members(fields, label),
        "resource" => fields.changing("resource", |resource| in_resource(resource, label)),
        _ => return None,
    };
    Some(to_raw(&fields))
}

fn in_resource(resource: &RawValue, label: &str) -> Option<Box<RawValue>> {
    Some(to_raw(&in_own_members(Object::parse(resource)?, label)))
}

fn in_own_members<'a>(fields: Object<'a>, label: &str) -> Object<'a> {
    let labelled = |uri: &RawValue| Some(to_raw(&outward(&json::text(uri)?, Some(label))));
    fields.changing("uri", labelled).changing("uriTemplate", labelled)
}
