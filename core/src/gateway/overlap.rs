//! What a result's text and its `structuredContent` each lack of the other.
//!
//! Where that can't be told, a value counts as missing: a repeat costs less than a loss.

use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json::{self, Object, compact, object_of, to_raw};

/// A value this long that equals a whole block isn't that by chance.
const DISTINCT_BYTES: usize = 8;
/// A string this long is given only once. A shorter one is repeated, since the rest may make no
/// sense without it.
const LONG_BYTES: usize = 48;
/// SDKs give a block for the whole, for its one member, or for each item of that.
const MIRROR_DEPTH: usize = 2;
/// How many times in all the text may be scanned, so that the time stays linear.
const SCANS: usize = 64;
/// Stands in the added JSON for a value that the blocks have.
const GIVEN_ABOVE: &str = "[given above]";

/// What a result's `content` holds.
#[derive(Default)]
pub(super) struct Blocks {
    /// The text blocks that say something.
    pub(super) texts: Vec<String>,
    /// Images, sounds, resources and links.
    pub(super) others: Vec<Box<RawValue>>,
}

impl Blocks {
    pub(super) fn of(result: &Object<'_>) -> Self {
        let mut blocks = Self::default();
        for block in result.array("content").unwrap_or_default() {
            let fields = Object::parse(block).unwrap_or_default();
            if fields.text("type").as_deref() != Some("text") {
                blocks.others.push(block.to_owned());
            } else if let Some(text) = fields.text("text").filter(|text| !text.trim().is_empty()) {
                blocks.texts.push(text);
            }
        }
        blocks
    }
}

/// The JSON to add to `blocks` so that they have all of `structured`. `None` if they do.
pub(super) fn missing_from_blocks(structured: &RawValue, blocks: &Blocks) -> Option<String> {
    if blocks.texts.is_empty() && blocks.others.is_empty() {
        return Some(compact(structured));
    }
    if blocks.texts.iter().any(|text| text == structured.get())
        || matches!(structured.get(), "{}" | "[]")
    {
        return None;
    }
    let is_one_value = Object::parse(structured).is_none_or(|object| object.members().count() == 1);
    let rest = Known::new(blocks, is_one_value).lacks(structured, 0)?;
    Some(compact(&rest))
}

/// The text to add to `structured` so that it has all of `texts`. `None` if it does.
pub(super) fn missing_from_structured(structured: &RawValue, texts: &[String]) -> Option<String> {
    if texts.iter().all(|text| text == structured.get()) {
        return None;
    }
    let mut values = HashSet::new();
    collect_values(structured, 0, &mut values);
    let mut long_strings = Vec::new();
    collect_long_strings(structured, "result", &mut long_strings);

    let mut missing = Vec::new();
    for text in texts {
        if readings_of(text).iter().any(|reading| values.contains(reading)) {
            continue;
        }
        let mut rest = text.clone();
        for embedded in embedded_json(text) {
            if canonical(embedded).is_some_and(|value| values.contains(&value)) {
                rest = rest.replacen(embedded, "[see the other members]", 1);
            }
        }
        if missing.len() < SCANS {
            for (name, string) in &long_strings {
                rest = rest.replace(string, &format!("[see `{name}`]"));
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

/// The first long strings in `value`, each with the name of the member that it is in.
fn collect_long_strings(value: &RawValue, name: &str, found: &mut Vec<(String, String)>) {
    if found.len() == SCANS || value.get().len() < LONG_BYTES {
        return;
    }
    if let Some(string) = json::text(value) {
        found.push((name.to_owned(), string));
    } else if let Some(object) = Object::parse(value) {
        for (name, member) in object.members() {
            collect_long_strings(member, name, found);
        }
    } else {
        for item in json::array(value).unwrap_or_default() {
            collect_long_strings(item, name, found);
        }
    }
}

/// One spelling for all JSON texts that mean the same.
fn canonical(json: &str) -> Option<String> {
    match serde_json::from_str(json).ok()? {
        Value::String(string) => Some(canonical_string(&string)),
        mut value => {
            drop_zero_fractions(&mut value);
            Some(value.to_string())
        }
    }
}

/// Python writes `20.0` where JavaScript writes `20`.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Some(whole) =
                number.to_string().strip_suffix(".0").and_then(|digits| digits.parse().ok())
            {
                *number = whole;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(members) => members.values_mut().for_each(drop_zero_fractions),
        _ => {}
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

/// What may be a JSON object or array with prose or a code fence around it.
fn embedded_json(text: &str) -> impl Iterator<Item = &str> {
    let between = |(open, close): (char, char)| text.get(text.find(open)?..=text.rfind(close)?);
    [('[', ']'), ('{', '}')].into_iter().filter_map(between).filter(|part| part.len() < text.len())
}

/// What the blocks have already.
struct Known<'a> {
    texts: &'a [String],
    /// In canonical form.
    values: HashSet<String>,
    scans_left: usize,
    /// The whole has one member, so even a short value that equals a block is that block.
    is_one_value: bool,
}

impl<'a> Known<'a> {
    fn new(blocks: &'a Blocks, is_one_value: bool) -> Self {
        let mut values = HashSet::new();
        for text in &blocks.texts {
            values.extend(readings_of(text));
            values.extend(embedded_json(text).filter_map(canonical));
        }
        for block in &blocks.others {
            // This has an image's data, and a resource's text or blob.
            collect_values(block, 0, &mut values);
        }
        Self { texts: &blocks.texts, values, scans_left: SCANS, is_one_value }
    }

    /// `None` if the blocks have all of `value`. Otherwise `value`, with a mark in place of each part that they have.
    fn lacks(&mut self, value: &RawValue, depth: usize) -> Option<Box<RawValue>> {
        if depth <= MIRROR_DEPTH
            && (self.is_one_value || value.get().len() >= DISTINCT_BYTES)
            && canonical(value.get()).is_some_and(|value| self.values.contains(&value))
        {
            return None;
        }
        if let Some(object) =
            Object::parse(value).filter(|object| object.members().next().is_some())
        {
            let parts = self.parts_lacking(object.members().map(|(_, member)| member), depth)?;
            let members: Vec<_> = object.members().map(|(name, _)| name).zip(parts).collect();
            return Some(object_of(&members));
        }
        if let Some(items) = json::array(value).filter(|items| !items.is_empty()) {
            return Some(to_raw(&self.parts_lacking(items.into_iter(), depth)?));
        }
        match json::text(value) {
            Some(string) if string.len() >= LONG_BYTES && self.has(&string) => None,
            _ => Some(value.to_owned()),
        }
    }

    /// Like [`Self::lacks`], for the members or items of one value. Each keeps its place.
    fn parts_lacking<'v>(
        &mut self,
        parts: impl Iterator<Item = &'v RawValue>,
        depth: usize,
    ) -> Option<Vec<Box<RawValue>>> {
        let mut is_any_lacking = false;
        let mut rest = Vec::new();
        for part in parts {
            let lacking = self.lacks(part, depth + 1);
            is_any_lacking |= lacking.is_some();
            rest.push(match lacking {
                Some(lacking) => lacking,
                None if part.get().len() < LONG_BYTES => part.to_owned(),
                None => to_raw(GIVEN_ABOVE),
            });
        }
        is_any_lacking.then_some(rest)
    }

    fn has(&mut self, string: &str) -> bool {
        if self.values.contains(&canonical_string(string)) {
            return true;
        }
        if self.scans_left == 0 {
            return false;
        }
        self.scans_left -= 1;
        self.texts.iter().any(|text| text.contains(string))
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
        let blocks = Blocks { texts, others: Vec::new() };
        [
            missing_from_blocks(&structured, &blocks),
            missing_from_structured(&structured, &blocks.texts),
        ]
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
            (r#"{"a":20,"b":1}"#, &[r#"{"a":20.0,"b":1}"#]),
        ] {
            assert_eq!(added(structured, texts), ["", ""], "{structured}");
        }
    }

    #[test]
    fn an_image_is_not_given_again_as_text() {
        let data = "A".repeat(100);
        let image = format!(r#"{{"type":"image","data":"{data}","mimeType":"image/png"}}"#);
        let blocks = Blocks { texts: Vec::new(), others: vec![raw(&image)] };
        let added = |structured: String| missing_from_blocks(&raw(&structured), &blocks);
        assert_eq!(added(format!(r#"{{"content":[{image}]}}"#)), None);
        assert_eq!(
            added(format!(r#"{{"png":"{data}","width":9}}"#)).unwrap(),
            r#"{"png":"[given above]","width":9}"#
        );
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
            (
                r#"{"body":"LONG","size":9}"#,
                &["LONG"],
                [r#"{"body":"[given above]","size":9}"#, ""],
            ),
            (
                r#"{"versions":["v0","LONG"]}"#,
                &["LONG"],
                [r#"{"versions":["v0","[given above]"]}"#, ""],
            ),
            (r#"{"file":{"body":"LONG"}}"#, &["File: LONG"], ["", "File: [see `body`]"]),
            (
                r#"{"rows":[{"a":1}]}"#,
                &[r#"```[{"a": 1}]```"#],
                ["", "```[see the other members]```"],
            ),
            (
                r#"{"status":"completed"}"#,
                &["Not completed"],
                [r#"{"status":"completed"}"#, "Not completed"],
            ),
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
