//! Fuzz targets for the gateway's private parsers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a target reports a finding by panicking")]

use std::sync::Arc;

use super::{grants, mend, shown_arguments, uris};
use crate::base::json::{self, Object, to_raw};
use crate::base::surrogates::replace_lone;
use crate::base::text::is_unprintable;
use crate::fuzz::raw;
use crate::model::{Listed, Origin, ToolDefinition, ToolResult};
use crate::wire::method;

/// A mended result has the list that hosts need, and needs no more mending.
pub fn mended_result(text: &str) {
    let Some(sent) = raw(text).and_then(Object::parse) else { return };
    for (method, list) in [
        (method::CALL_TOOL, "content"),
        (method::READ_RESOURCE, "contents"),
        (method::GET_PROMPT, "messages"),
        (method::READ_DIRECTORY, "resources"),
        (method::COMPLETE, "completion"),
    ] {
        let mended = mend::result(method, sent.clone(), None);
        assert!(mended.present(list).is_some());
        let once = to_raw(&mended);
        assert!(replace_lone(&once).is_none());
        assert_eq!(to_raw(&mend::result(method, mended, None)).get(), once.get());
        let result = ToolResult::from_raw(once);
        assert!(result.text().len() <= 3 * result.raw().get().len());
    }
}

/// Of `{tool, result}`: a mended tool needs no more mending, and its result fits what was listed.
pub fn mended_tool(text: &str) {
    let input = Object::parse_text(text).unwrap_or_default();
    let origin = Arc::new(Origin { label: "server".into(), description: String::new() });
    let read = |sent: &_| ToolDefinition::read(&origin, sent).ok();
    let Some(tool) = input.get("tool").and_then(read) else { return };
    let listed = mend::tool("name", &tool);
    assert!(replace_lone(&listed).is_none());
    assert_eq!(mend::tool("name", &read(&listed).unwrap()).get(), listed.get());

    let Some(schema) = tool.output_schema_for_hosts() else { return };
    let sent = input.object("result").unwrap_or_default();
    let result = mend::result(method::CALL_TOOL, sent, Some(&tool));
    match result.get("structuredContent") {
        Some(structured) => assert!(!schema.refuses(structured)),
        None => assert!(result.is_true("isError")),
    }
}

/// A URI that a host is shown leads back to its server, and to the server's own URI.
pub fn uri(text: &str) {
    let shown = uris::outward(text, Some("label"));
    if shown != text {
        assert_eq!(uris::split(&shown), Some(("label", text.to_owned())));
    }
    if let Some((label, own)) = uris::split(text) {
        assert_eq!(uris::outward(&own, Some(label)), text);
    }
}

/// The grant that is suggested for a wrong one is not refused in turn.
pub fn grant(text: &str) {
    if let Some(suggestion) = grants::correction(text)
        && !text.contains([',', '`'])
    {
        assert_eq!(grants::correction(suggestion.trim_matches('`')), None, "{suggestion}");
    }
}

/// Whoever approves a call sees each name in its arguments, and nothing that a terminal acts on.
pub fn approval(text: &str) {
    // Only long values are cut.
    let long = text.replace('~', &"~".repeat(1000));
    let Some(arguments) = raw(&long) else { return };
    let Some(shown) = shown_arguments::show(arguments) else { return };
    assert!(shown.chars().count() <= 8000 && !shown.contains(is_unprintable));
    let compact = json::compact(arguments);
    for (name, _) in Object::parse(arguments).unwrap_or_default().members() {
        let written = format!("\"{name}\":");
        if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) && compact.contains(&written) {
            assert!(shown.contains(&written));
        }
    }
}
