//! What a result's text and its `structuredContent` each lack of the other.
//!
//! Where that can't be told, a value counts as missing: a repeat costs less than a loss.

use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json::{self, Object, compact, object_of, to_raw};

/// A string this long that is found in the text isn't there by chance.
const DISTINCT_BYTES: usize = 8;
/// A string in a row, or in a sentence, is left out only if it is this long, since the rest may
/// make no sense without it.
const LONG_BYTES: usize = 48;
/// SDKs give a text block for the whole, for its one member, or for each item of that.
const MIRROR_DEPTH: usize = 2;
/// How many times in all the text may be scanned, so that the time stays linear.
const SCANS: usize = 64;

/// The JSON to add to `texts` so that they have all of `structured`. `None` if they do.
pub(super) fn missing_from_text(structured: &RawValue, texts: &[String]) -> Option<String> {
    if texts.is_empty() {
        return Some(compact(structured));
    }
    if texts.iter().any(|text| text == structured.get()) || matches!(structured.get(), "{}" | "[]")
    {
        return None;
    }
    let mut text = Text::new(texts);
    let is_one_value = Object::parse(structured).is_none_or(|object| object.members().count() == 1);
    text.lacks(structured, Position { depth: 0, is_in_array: false, is_alone: is_one_value })
        .map(|rest| compact(&rest))
}

/// The text to add to `structured` so that it has all of `texts`. `None` if it does.
pub(super) fn missing_from_structured(structured: &RawValue, texts: &[String]) -> Option<String> {
    if texts.iter().all(|text| text == structured.get()) {
        return None;
    }
    let mut values = HashSet::new();
    collect_values(structured, 0, &mut values);
    let mut long_members = Vec::new();
    for (name, value) in Object::parse(structured).unwrap_or_default().members() {
        if let Some(string) = json::text(value).filter(|string| string.len() >= LONG_BYTES) {
            long_members.push((format!("[see `{name}`]"), string));
        }
    }
    long_members.truncate(SCANS);

    let mut missing = Vec::new();
    for text in texts {
        if readings_of(text).iter().any(|reading| values.contains(reading)) {
            continue;
        }
        let mut rest = text.clone();
        if let Some(embedded) = embedded_object(text)
            && canonical(embedded).is_some_and(|value| values.contains(&value))
        {
            rest = text.replacen(embedded, "[see the other members]", 1);
        }
        if missing.len() < SCANS {
            for (pointer, string) in &long_members {
                rest = rest.replace(string, pointer);
            }
        }
        missing.push(rest);
    }
    (!missing.is_empty()).then(|| missing.join("\n"))
}

/// The canonical form of `value`, and of the values near its top.
fn collect_values(value: &RawValue, depth: usize, values: &mut HashSet<String>) {
    values.extend(canonical(value.get()));
    if depth == MIRROR_DEPTH {
        return;
    }
    let object = Object::parse(value).unwrap_or_default();
    let members = object.members().map(|(_, member)| member);
    for inner in members.chain(json::array(value).unwrap_or_default()) {
        collect_values(inner, depth + 1, values);
    }
}

/// One spelling for all JSON texts that mean the same.
fn canonical(json: &str) -> Option<String> {
    match serde_json::from_str(json).ok()? {
        Value::String(string) => Some(canonical_string(&string)),
        value => Some(value.to_string()),
    }
}

fn canonical_string(string: &str) -> String {
    format!("\"{}", string.trim())
}

/// The values that a whole text block may stand for.
fn readings_of(text: &str) -> Vec<String> {
    let mut readings = vec![canonical_string(text)];
    readings.extend(canonical(text));
    readings
}

/// The JSON object that prose may have around it.
fn embedded_object(text: &str) -> Option<&str> {
    text.get(text.find('{')?..=text.rfind('}')?)
}

#[derive(Clone, Copy)]
struct Position {
    depth: usize,
    is_in_array: bool,
    /// The whole has no other member, so even a short value that equals a block is that block.
    is_alone: bool,
}

struct Text<'a> {
    blocks: &'a [String],
    values: HashSet<String>,
    scans_left: usize,
}

impl<'a> Text<'a> {
    fn new(blocks: &'a [String]) -> Self {
        let mut values = HashSet::new();
        for block in blocks {
            values.extend(readings_of(block));
            values.extend(
                embedded_object(block).filter(|part| part.len() < block.len()).and_then(canonical),
            );
        }
        Self { blocks, values, scans_left: SCANS }
    }

    /// The part of `value` that the text doesn't have, if there is any.
    fn lacks(&mut self, value: &RawValue, at: Position) -> Option<Box<RawValue>> {
        if at.depth <= MIRROR_DEPTH
            && (at.is_alone || value.get().len() >= DISTINCT_BYTES)
            && canonical(value.get()).is_some_and(|value| self.values.contains(&value))
        {
            return None;
        }
        let inner = Position { depth: at.depth + 1, ..at };
        if let Some(object) =
            Object::parse(value).filter(|object| object.members().next().is_some())
        {
            let rest: Vec<_> = object
                .members()
                .filter_map(|(name, member)| Some((name, self.lacks(member, inner)?)))
                .collect();
            return (!rest.is_empty()).then(|| object_of(&rest));
        }
        if let Some(items) = json::array(value).filter(|items| !items.is_empty()) {
            let inner = Position { is_in_array: true, ..inner };
            let rest: Vec<_> =
                items.into_iter().filter_map(|item| self.lacks(item, inner)).collect();
            return (!rest.is_empty()).then(|| to_raw(&rest));
        }
        let shortest = if at.is_in_array { LONG_BYTES } else { DISTINCT_BYTES };
        match json::text(value) {
            Some(string) if string.len() >= shortest && self.contains(&string) => None,
            _ => Some(value.to_owned()),
        }
    }

    fn contains(&mut self, string: &str) -> bool {
        if self.scans_left == 0 {
            return false;
        }
        self.scans_left -= 1;
        self.blocks.iter().any(|block| block.contains(string))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    const LONG: &str = "a file's contents, which are too long to be worth repeating";

    /// What is added to the text, and to the structured content.
    fn added(structured: &str, texts: &[&str]) -> [String; 2] {
        let structured = raw(&structured.replace("LONG", LONG));
        let texts: Vec<_> = texts.iter().map(|text| text.replace("LONG", LONG)).collect();
        [missing_from_text(&structured, &texts), missing_from_structured(&structured, &texts)]
            .map(Option::unwrap_or_default)
    }

    #[test]
    fn nothing_is_added_where_one_mirrors_the_other() {
        for (structured, texts) in [
            (r#"{"a":1,"b":"é"}"#, &["{\n  \"b\": \"\\u00e9\",\n  \"a\": 1\n}"][..]),
            (r#"{"content":"LONG\n"}"#, &["LONG"]),
            (r#"{"result":3}"#, &["3"]),
            (r#"{"result":"ok"}"#, &["ok"]),
            (r#"{"result":[1,{"a":2}]}"#, &["1", r#"{"a": 2}"#]),
            ("[1,2]", &["[1, 2]"]),
        ] {
            assert_eq!(added(structured, texts), ["", ""], "{structured}");
        }
    }

    #[test]
    fn each_gets_only_what_it_lacks() {
        for (structured, texts, expected) in [
            (
                r#"{"n": 123456789012345678901234567890}"#,
                &[][..],
                [r#"{"n":123456789012345678901234567890}"#, ""],
            ),
            (r#"{"rows":[1,2]}"#, &["Two rows"], [r#"{"rows":[1,2]}"#, "Two rows"]),
            (r#"{"errors":1,"rows":1}"#, &["1"], [r#"{"errors":1,"rows":1}"#, ""]),
            (r#"{"body":"LONG","size":9}"#, &["LONG"], [r#"{"size":9}"#, ""]),
            (r#"{"body":"LONG"}"#, &["Old copy: LONG"], ["", "Old copy: [see `body`]"]),
            (
                r#"{"a":1,"b":2}"#,
                &[r#"Done: {"b":2,"a":1}"#],
                ["", "Done: [see the other members]"],
            ),
            (r#"{"a":1}"#, &[r#"{"a":1}"#, "Page 1 of 9"], ["", "Page 1 of 9"]),
            (
                r#"{"rows":[{"id":"order-123","n":2}]}"#,
                &["order-123"],
                [r#"{"rows":[{"id":"order-123","n":2}]}"#, "order-123"],
            ),
            ("{}", &["Only words"], ["", "Only words"]),
        ] {
            assert_eq!(added(structured, texts), expected, "{structured}");
        }
    }
}
