//! A server's URIs as a gateway shows them: `scheme://rest` is `scheme://<label>/rest`.

use serde_json::value::RawValue;

use crate::base::json::{self, Object, to_raw};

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
    rest.split_once('/').map(|(label, rest)| (label, format!("{scheme}://{rest}")))
}

fn each(
    items: &RawValue,
    change: impl Fn(&RawValue) -> Option<Box<RawValue>>,
) -> Option<Box<RawValue>> {
    Some(to_raw(
        &json::array(items)?
            .into_iter()
            .map(|item| change(item).unwrap_or_else(|| item.to_owned()))
            .collect::<Vec<_>>(),
    ))
}

/// A resource, its contents, a template or a skill's entry.
pub(super) fn in_item(item: &RawValue, label: Option<&str>) -> Option<Box<RawValue>> {
    let prefixed = |uri: &RawValue| Some(to_raw(&outward(&json::text(uri)?, label)));
    let item = Object::parse(item)?.changing("uri", prefixed).changing("uriTemplate", prefixed);
    Some(to_raw(&item.changing("resources", |files| each(files, |file| in_item(file, label)))))
}

fn in_block(block: &RawValue, label: &str) -> Option<Box<RawValue>> {
    let fields = Object::parse(block)?;
    match &*fields.text("type")? {
        "resource_link" => in_item(block, Some(label)),
        "resource" => {
            Some(to_raw(&fields.changing("resource", |resource| in_item(resource, Some(label)))))
        }
        _ => None,
    }
}

/// The result of a tool, a read or a prompt.
pub(super) fn in_result<'a>(result: Object<'a>, label: &str) -> Object<'a> {
    let may_have_uris = |blocks: &&RawValue| blocks.get().contains("\"uri\"");
    let in_message = |message: &RawValue| {
        Some(to_raw(&Object::parse(message)?.changing("content", |block| in_block(block, label))))
    };
    result
        .changing("content", |blocks| {
            each(Some(blocks).filter(may_have_uris)?, |block| in_block(block, label))
        })
        .changing("contents", |items| each(items, |item| in_item(item, Some(label))))
        .changing("messages", |messages| each(messages, in_message))
}
