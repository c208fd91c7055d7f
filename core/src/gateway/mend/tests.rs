use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::base::json::raw;
use crate::model::{Listed, Origin};
use crate::testing::seeded;

const BIG: &str = "123456789012345678901234567890";

#[derive(Debug, Clone, Copy)]
enum Kind {
    Tool,
    Listed(Item),
    ResultOf(&'static str),
    /// The result of a tool whose output schema is listed.
    TypedResult,
}

const CALL: Kind = Kind::ResultOf(method::CALL_TOOL);

fn definition(sent: &str) -> Option<ToolDefinition> {
    let origin = Origin { label: "s".into(), description: String::new() };
    ToolDefinition::read(&Arc::new(origin), &raw(sent)).ok()
}

fn schema() -> Value {
    json!({ "type": "object", "properties": { "a": { "type": "string", "format": "date" } }, "required": ["a"] })
}

fn mend(kind: Kind, sent: &str) -> Option<String> {
    let fields = Object::parse_text(sent).unwrap();
    let mended = match kind {
        Kind::Tool => tool("t", &definition(sent)?),
        Kind::Listed(kind) => item(kind, "s", &raw(sent))?,
        Kind::ResultOf(method) => to_raw(&result(method, fields, None)),
        Kind::TypedResult => {
            let typed = definition(&json!({ "name": "t", "outputSchema": schema() }).to_string());
            to_raw(&result(method::CALL_TOOL, fields, typed.as_ref()))
        }
    };
    Some(mended.get().to_owned())
}

fn mended(kind: Kind, sent: &Value) -> Option<Value> {
    Some(serde_json::from_str(&mend(kind, &sent.to_string())?).unwrap())
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// One of each kind, with every known member.
fn samples() -> Vec<(Kind, Value)> {
    let icons =
        json!([{ "src": "data:,", "mimeType": "image/png", "sizes": ["any"], "theme": "dark" }]);
    let hints =
        json!({ "audience": ["user"], "priority": 0.5, "lastModified": "2026-01-01T00:00:00Z" });
    let named = |mut item: Value| {
        for member in ["name", "title", "description"] {
            item[member] = "t".into();
        }
        item["icons"] = icons.clone();
        item["_meta"] = json!({});
        item
    };
    let resource = named(
        json!({ "type": "resource_link", "uri": "a://b", "mimeType": "a/b", "size": 1, "annotations": hints }),
    );
    let contents = json!({ "uri": "a://b", "mimeType": "a/b", "text": "t", "_meta": {} });
    let blocks = json!([
        { "type": "text", "text": "t", "annotations": hints, "_meta": {} },
        { "type": "image", "data": "AAAA", "mimeType": "image/png" },
        { "type": "audio", "data": "AA\nA", "mimeType": "audio/wav" },
        { "type": "resource", "resource": contents },
        resource,
    ]);
    let tool_hints = json!({ "title": "t", "readOnlyHint": true, "destructiveHint": true, "idempotentHint": true, "openWorldHint": true });
    vec![
        (
            Kind::Tool,
            named(
                json!({ "annotations": tool_hints, "inputSchema": schema(), "outputSchema": schema() }),
            ),
        ),
        (
            Kind::Listed(Item::Prompt),
            named(
                json!({ "arguments": [{ "name": "a", "title": "t", "description": "d", "required": true }] }),
            ),
        ),
        (Kind::Listed(Item::Resource), resource.clone()),
        (
            Kind::Listed(Item::Template),
            named(json!({ "uriTemplate": "a://{b}", "mimeType": "a/b", "annotations": hints })),
        ),
        (CALL, json!({ "content": blocks, "isError": false, "_meta": { "progressToken": "p" } })),
        (
            Kind::TypedResult,
            json!({ "content": [text("t")], "structuredContent": { "a": "2026-01-01" } }),
        ),
        (
            Kind::ResultOf(method::READ_RESOURCE),
            json!({ "contents": [contents, { "uri": "a://c", "blob": "AA==" }], "_meta": {} }),
        ),
        (
            Kind::ResultOf(method::GET_PROMPT),
            json!({ "description": "d", "messages": [{ "role": "user", "content": text("t") }] }),
        ),
        (
            Kind::ResultOf(method::COMPLETE),
            json!({ "completion": { "values": ["a"], "total": 1, "hasMore": false } }),
        ),
        (
            Kind::ResultOf(method::READ_DIRECTORY),
            json!({ "resources": [resource], "nextCursor": "c" }),
        ),
    ]
}

/// The pointer of everything inside `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => {
            members.iter().map(|(name, child)| (name.clone(), child)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, child)| (at.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    for (step, child) in children {
        found.push(format!("/{step}"));
        found.extend(pointers(child).iter().map(|rest| format!("/{step}{rest}")));
    }
    found
}

#[test]
fn no_known_member_keeps_a_null_or_a_wrong_type() {
    for (kind, sound) in samples() {
        for pointer in pointers(&sound) {
            let is_string = sound.pointer(&pointer).unwrap().is_string();
            for fault in [Value::Null, if is_string { json!(true) } else { json!("wrong") }] {
                let mut faulty = sound.clone();
                *faulty.pointer_mut(&pointer).unwrap() = fault.clone();
                // Hosts look no deeper into an input schema, and at a `type` only in a block.
                let is_ignored = pointer.starts_with("/inputSchema/properties/a/")
                    || matches!(&*pointer, "/type" | "/resources/0/type");
                if let Some(mended) = mended(kind, &faulty) {
                    assert!(
                        is_ignored || mended.pointer(&pointer) != Some(&fault),
                        "{pointer} in {mended}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_hint_with_a_bad_value_costs_only_itself() {
    for hints in [
        json!({ "priority": 2 }),
        json!({ "audience": ["robot"] }),
        json!({ "lastModified": "2026-01-01" }),
        json!({ "lastModified": "2026-01-01T00:00:00" }),
    ] {
        let sent = json!({ "uri": "a", "size": 1.5, "annotations": hints, "icons": [{}, { "src": "s", "theme": "blue" }] });
        let expected =
            json!({ "uri": "a", "name": "a", "annotations": {}, "icons": [{ "src": "s" }] });
        assert_eq!(mended(Kind::Listed(Item::Resource), &sent), Some(expected));
    }
    assert_eq!(mended(Kind::Listed(Item::Resource), &json!({ "uriTemplate": "a" })), None);
}

#[test]
fn a_block_is_mended_or_described() {
    let image = |data| json!({ "type": "image", "data": data, "mimeType": "image/png" });
    let described =
        |block: &str| text(&format!("[The server sent a block that is not valid MCP: {block}]"));
    for (sent, expected) in [
        (json!("bare"), text("bare")),
        (json!({ "text": 7 }), text("7")),
        (json!({ "type": "image", "data": "data:image/png;base64,AAAA" }), image("AAAA")),
        (json!({ "data": "iVBORw0KGgo=" }), image("iVBORw0KGgo=")),
        (image("A-_"), image("A+/=")),
        (json!({ "type": "video" }), described(r#"{"type":"video"}"#)),
        (json!({ "type": "text" }), described(r#"{"type":"text"}"#)),
        (
            json!({ "type": "audio", "data": "!".repeat(998) }),
            described(r#"{"type":"audio","data":"(1000 bytes left out)"}"#),
        ),
        (
            json!({ "resource": { "text": "t" } }),
            json!({ "type": "resource", "resource": { "uri": "about:blank", "text": "t" } }),
        ),
    ] {
        assert_eq!(
            mended(CALL, &json!({ "content": [sent, null] })),
            Some(json!({ "content": [expected] }))
        );
    }
}

#[test]
fn each_kind_of_result_gets_the_members_that_it_needs() {
    let message = |role, said| json!({ "role": role, "content": text(said) });
    let broken = r#"[The server sent a resource that is not valid MCP: {"blob":"!","uri":"a"}]"#;
    for (method, sent, expected) in [
        (
            method::CALL_TOOL,
            json!({ "isError": "true" }),
            json!({ "content": [], "isError": true }),
        ),
        (
            method::CALL_TOOL,
            json!({ "content": "a", "isError": null }),
            json!({ "content": [text("a")] }),
        ),
        (
            method::GET_PROMPT,
            json!({ "messages": [message("system", "a"), { "role": "assistant", "content": [text("b"), "c"] }] }),
            json!({ "messages": [message("user", "a"), message("assistant", "b"), message("assistant", "c")] }),
        ),
        (
            method::READ_RESOURCE,
            json!({ "contents": [{ "blob": "!", "uri": "a" }] }),
            json!({ "contents": [{ "uri": "a", "mimeType": "text/plain", "text": broken }] }),
        ),
        (method::COMPLETE, json!({}), json!({ "completion": { "values": [] } })),
        (
            method::COMPLETE,
            json!({ "completion": { "values": vec![1; 101] } }),
            json!({ "completion": { "values": vec!["1"; 100], "hasMore": true } }),
        ),
    ] {
        assert_eq!(mended(Kind::ResultOf(method), &sent), Some(expected));
    }
}

#[test]
fn a_result_that_does_not_fit_its_schema_still_arrives() {
    let typed = |sent| mended(Kind::TypedResult, &sent).unwrap();
    let from_text = typed(json!({ "content": [text("{\n \"a\": \"2026-01-01\" }")] }));
    assert_eq!(
        (&from_text["structuredContent"], from_text.get("isError")),
        (&json!({ "a": "2026-01-01" }), None)
    );

    let unfit = text(r#"{"a":"soon"}"#);
    for content in [json!([]), json!([unfit])] {
        let marked = typed(json!({ "content": content, "structuredContent": { "a": "soon" } }));
        let notice = &marked["content"][0];
        assert!(notice["text"].as_str().unwrap().starts_with("The tool ran"));
        assert_eq!(marked, json!({ "content": [notice, unfit], "isError": true }));
    }
    let failed =
        typed(json!({ "content": [], "structuredContent": { "a": "soon" }, "isError": true }));
    assert_eq!(failed, json!({ "content": [unfit], "isError": true }));
}

#[test]
fn an_input_schema_gets_a_plain_root() {
    let open = json!({ "type": "object", "properties": {} });
    let odd_name = json!({ "type": "object", "properties": { "a b[]": {} } });
    for (sent, expected) in [
        (Value::Null, &open),
        (json!({ "type": "object" }), &open),
        (json!({ "type": ["object", "null"], "required": [7], "$schema": 7 }), &open),
        (json!({ "type": "object", "properties": { "a b[]": true } }), &odd_name),
        (json!({ "type": "object", "anyOf": [odd_name] }), &odd_name),
        (json!({ "type": "object", "oneOf": [odd_name] }), &odd_name),
        (json!({ "type": "object", "allOf": [odd_name] }), &odd_name),
        (json!({ "properties": { "a b[]": null }, "title": "t".repeat(1 << 20) }), &odd_name),
    ] {
        let tool = json!({ "name": "t", "inputSchema": sent, "execution": {} });
        assert_eq!(
            mended(Kind::Tool, &tool),
            Some(json!({ "name": "t", "inputSchema": expected }))
        );
    }
}

#[test]
fn nothing_keeps_a_lone_surrogate_or_nests_too_deep() {
    for (kind, sound) in samples() {
        let cut =
            sound.to_string().replace(r#""t""#, r#""\ud83d""#).replace(r#""a":"#, r#""\ude00":"#);
        let mut cut = cut.replacen('{', r#"{"\ud83d":{"\ud83d":1},"#, 1);
        if matches!(kind, Kind::Tool | Kind::Listed(_)) {
            cut = cut.replacen(
                '{',
                &format!(r#"{{"deep":{}{},"#, "[".repeat(300), "]".repeat(300)),
                1,
            );
        }
        serde_json::from_str::<Value>(&mend(kind, &cut).unwrap()).unwrap();
    }
    let failure = error(RpcError { data: Some(raw(r#""\ud83d""#)), ..RpcError::new(1, "no") });
    assert_eq!(failure.data.unwrap().get(), r#""\ufffd""#);
}

fn any_json() -> impl Strategy<Value = Value> {
    let words =
        ["type", "text", "image", "data", "uri", "blob", "content", "anyOf", "A-_", "{}", "é😀"];
    let word = prop::sample::select(words.to_vec()).prop_map(str::to_owned);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..9).prop_map(|halves| json!(f64::from(halves) / 2.0)),
        word.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word.clone(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_valid_passes_byte_for_byte(
        (kind, sound) in prop::sample::select(samples()),
        unknown in any_json(),
    ) {
        let sent = sound.to_string().replacen('{', &format!(r#"{{"x":[ {BIG}, "\ud83d\ude00", {unknown:#} ],"#), 1);
        let mended = mend(kind, &sent).unwrap();
        // A tool's schemas go last.
        let members = |json| {
            let fields = Object::parse_text(json).unwrap();
            let mut members: Vec<_> = fields.members().map(|(name, value)| format!("{name}:{value}")).collect();
            if matches!(kind, Kind::Tool) {
                members.sort();
            }
            members
        };
        prop_assert_eq!(members(&mended), members(&sent));
    }

    #[test]
    fn mending_again_changes_nothing(
        (kind, mut sent) in prop::sample::select(samples()),
        faults in prop::collection::vec((any::<prop::sample::Index>(), any_json()), 1..5),
    ) {
        for (place, fault) in faults {
            let pointer = place.get(&pointers(&sent)).clone();
            *sent.pointer_mut(&pointer).unwrap() = fault;
        }
        if let Some(once) = mend(kind, &sent.to_string()) {
            prop_assert_eq!(mend(kind, &once), Some(once));
        }
    }
}
