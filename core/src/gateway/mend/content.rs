//! Mending what carries a result's payload. What can't be mended becomes text that says what it was.

use serde_json::value::RawValue;

use super::shape::{Member, Mended, Shape, mend_record};
use super::table::{self, is_string};
use crate::base::encoded::is_base64;
use crate::base::json::{self, Object, compact, to_raw};

/// For contents that don't say which resource they are.
pub(super) const NO_URI: &str = "about:blank";
/// More bytes than this of broken base64 would only fill a model's context.
const MAX_SHOWN_DATA: usize = 200;
/// How the base64 of some kinds of file starts.
const SIGNATURES: [(&str, &str); 6] = [
    ("iVBORw0KGg", "image/png"),
    ("/9j/", "image/jpeg"),
    ("R0lGOD", "image/gif"),
    ("SUQz", "audio/mpeg"),
    ("T2dnU", "audio/ogg"),
    ("ZkxhQ", "audio/flac"),
];

pub(super) fn text(value: &RawValue) -> Mended {
    match value.get() {
        "null" => Mended::Unusable,
        _ if is_string(value) => Mended::Sound,
        _ => Mended::Changed(to_raw(&compact(value))),
    }
}

/// Mends a `data:` URL, the URL-safe alphabet and wrong padding.
pub(super) fn base64(value: &RawValue) -> Mended {
    // As a rule it has no escapes, and so needs no decoding.
    let quoted = value.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    if quoted.is_some_and(is_base64) {
        return Mended::Sound;
    }
    let Some(text) = string(value) else { return Mended::Unusable };
    if is_base64(&text) {
        return Mended::Sound;
    }
    let data = split_data_url(&text).map_or(&*text, |(_, data)| data);
    let mut data = data.trim_end().trim_end_matches('=').replace('-', "+").replace('_', "/");
    data.retain(|character| !character.is_ascii_whitespace());
    while !data.len().is_multiple_of(4) {
        data.push('=');
    }
    if is_base64(&data) { Mended::Changed(to_raw(&data)) } else { Mended::Unusable }
}

/// The type that a block's `data` shows.
pub(super) fn media_type(block: &Object<'_>) -> Option<String> {
    let data = string(block.get("data")?)?;
    if let Some((media_type, _)) = split_data_url(&data) {
        return Some(media_type.to_owned());
    }
    let (_, media_type) = SIGNATURES.iter().find(|(start, _)| data.starts_with(start))?;
    Some((*media_type).to_owned())
}

pub(super) fn block(value: &RawValue) -> Mended {
    let Some(fields) = Object::parse(value) else {
        return match bare_text(value) {
            Some(text) => Mended::Changed(text_block(&text)),
            None => Mended::Unusable,
        };
    };
    let outcome = match fields.text("type") {
        Some(kind) => match members_of_block(&kind) {
            Some(members) => mend_record(members, fields),
            None => Mended::Unusable,
        },
        None => with_evident_type(fields).map_or(Mended::Unusable, Mended::Changed),
    };
    match outcome {
        Mended::Unusable => Mended::Changed(text_block(&description("a block", value))),
        outcome => outcome,
    }
}

/// What reading a resource gives, or what a block embeds.
pub(super) fn contents(value: &RawValue) -> Mended {
    let Some(fields) = Object::parse(value) else {
        return match bare_text(value) {
            Some(text) => Mended::Changed(text_contents(NO_URI, &text)),
            None => Mended::Unusable,
        };
    };
    let is_blob = fields.present("blob").is_some() && !fields.get("text").is_some_and(is_string);
    let members = if is_blob { table::BLOB_CONTENTS } else { table::TEXT_CONTENTS };
    match mend_record(members, fields.clone()) {
        Mended::Unusable => {
            let uri = fields.text("uri").unwrap_or_else(|| NO_URI.to_owned());
            Mended::Changed(text_contents(&uri, &description("a resource", value)))
        }
        outcome => outcome,
    }
}

/// A prompt's messages. One that has a list of blocks becomes a message for each.
pub(super) fn messages(value: &RawValue) -> Mended {
    const MESSAGE: Shape = Shape::Record(table::MESSAGE);
    let listed = json::array(value);
    if let Some(messages) = &listed
        && messages.iter().all(|message| matches!(MESSAGE.mend(message), Mended::Sound))
    {
        return Mended::Sound;
    }
    let mut mended = Vec::new();
    for message in listed.unwrap_or_else(|| vec![value]) {
        for single in one_for_each_block(message) {
            mended.extend(MESSAGE.mend(&single).or_original(&single));
        }
    }
    Mended::Changed(to_raw(&mended))
}

pub(in crate::gateway) fn text_block(text: &str) -> Box<RawValue> {
    to_raw(&Object::default().with("type", "text").with("text", text))
}

fn text_contents(uri: &str, text: &str) -> Box<RawValue> {
    to_raw(&Object::default().with("uri", uri).with("mimeType", "text/plain").with("text", text))
}

fn one_for_each_block(message: &RawValue) -> Vec<Box<RawValue>> {
    let fields = Object::parse(message).unwrap_or_default();
    let role =
        if fields.text("role").as_deref() == Some("assistant") { "assistant" } else { "user" };
    let blocks = match fields.present("content") {
        Some(content) => match json::array(content) {
            Some(blocks) => blocks,
            None => return vec![message.to_owned()],
        },
        // It may be a block with no message around it.
        None => vec![message],
    };
    let message_of =
        |block| to_raw(&Object::default().with("role", role).with_raw("content", block));
    blocks.into_iter().map(message_of).collect()
}

fn members_of_block(kind: &str) -> Option<&'static [Member]> {
    match kind {
        "text" => Some(table::TEXT_BLOCK),
        "image" | "audio" => Some(table::MEDIA_BLOCK),
        "resource_link" => Some(table::RESOURCE),
        "resource" => Some(table::RESOURCE_BLOCK),
        _ => None,
    }
}

/// Mends a block that has no `type`, if its other members show one.
fn with_evident_type(block: Object<'_>) -> Option<Box<RawValue>> {
    let has = |member| block.present(member).is_some();
    let media_type = block.text("mimeType").or_else(|| media_type(&block)).unwrap_or_default();
    let kind = match media_type.split('/').next() {
        _ if has("text") => "text",
        _ if has("resource") => "resource",
        Some(kind @ ("image" | "audio")) if has("data") => kind,
        _ if has("uri") => "resource_link",
        _ => return None,
    };
    let typed = to_raw(&block.with("type", kind));
    Shape::Record(members_of_block(kind)?).mend(&typed).or_original(&typed)
}

fn description(what: &str, value: &RawValue) -> String {
    let mut shown = Object::parse(value).unwrap_or_default();
    for member in ["data", "blob"] {
        let bytes =
            shown.get(member).filter(|data| is_string(data)).map_or(0, |data| data.get().len());
        if bytes > MAX_SHOWN_DATA {
            shown = shown.with(member, &format!("({bytes} bytes left out)"));
        }
    }
    format!("[The server sent {what} that is not valid MCP: {}]", compact(&to_raw(&shown)))
}

/// A value that stands where an object should, as text. `null` says nothing.
fn bare_text(value: &RawValue) -> Option<String> {
    if value.get() == "null" {
        return None;
    }
    Some(string(value).unwrap_or_else(|| compact(value)))
}

fn string(value: &RawValue) -> Option<String> {
    if is_string(value) { json::text(value) } else { None }
}

/// Its media type and its base64.
fn split_data_url(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("data:")?.split_once(";base64,")
}
