//! Leaving out the definitions that a schema never uses.
//!
//! A server that is generated from an API description may repeat all its definitions in each tool.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json::{Object, repeated_name};

const SECTIONS: [&str; 2] = ["$defs", "definitions"];
/// With one of these, a reference need not be a pointer from the root.
const OTHER_WAYS_TO_REFER: [&str; 5] =
    ["$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef"];

/// A definition's section and name.
type Definition = (&'static str, String);

/// `schema` without the entries of its root's `$defs` and `definitions` that it never reaches.
///
/// The rest stays as written. If it is unsure what is reached, every entry is kept.
pub(crate) fn without_unused_defs(schema: &RawValue) -> Box<RawValue> {
    pruned(schema).unwrap_or_else(|| schema.to_owned())
}

fn pruned(schema: &RawValue) -> Option<Box<RawValue>> {
    let written = Object::parse(schema)?;
    if SECTIONS.iter().all(|section| written.get(section).is_none()) {
        return None;
    }
    let root = super::parse(schema)?;
    // Before draft 6, `$id` was `id`.
    let dialect = root["$schema"].as_str().unwrap_or_default();
    let has_old_ids = dialect.contains("draft-03") || dialect.contains("draft-04");
    if refers_in_other_ways(&root, has_old_ids) || repeated_name(schema).is_some() {
        return None;
    }
    let reached = reached_definitions(&root)?;

    let text = edit_members(schema, |keyword, value| {
        let section = SECTIONS.into_iter().find(|section| *section == keyword);
        let section = match section {
            Some(section) if root[keyword].is_object() => section,
            _ => return Some(value.get().to_owned()),
        };
        if !reached.iter().any(|(its_section, _)| *its_section == section) {
            return None;
        }
        edit_members(value, |name, definition| {
            reached.contains(&(section, name.to_owned())).then(|| definition.get().to_owned())
        })
    })?;
    RawValue::from_string(text).ok()
}

fn refers_in_other_ways(value: &Value, has_old_ids: bool) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(key, value)| match value {
            Value::String(target) if key == "$ref" => target != "#" && !target.starts_with("#/"),
            Value::String(_) if key == "id" => has_old_ids,
            Value::String(_) => OTHER_WAYS_TO_REFER.contains(&key.as_str()),
            _ => refers_in_other_ways(value, has_old_ids),
        }),
        Value::Array(items) => items.iter().any(|item| refers_in_other_ways(item, has_old_ids)),
        _ => false,
    }
}

/// `None` if a pointer is to a whole section.
///
/// Any string that is a pointer counts, since `discriminator.mapping` has them outside a `$ref`.
fn reached_definitions(root: &Value) -> Option<HashSet<Definition>> {
    let mut reached = HashSet::new();
    let mut to_search = Vec::new();
    for (keyword, value) in root.as_object()? {
        if !SECTIONS.contains(&keyword.as_str()) || !value.is_object() {
            to_search.push(value);
        }
    }
    while let Some(value) = to_search.pop() {
        match value {
            Value::Object(members) => to_search.extend(members.values()),
            Value::Array(items) => to_search.extend(items),
            Value::String(text) => {
                let Some(pointer) = text.strip_prefix("#/") else { continue };
                let pointer = percent_decode_str(pointer).decode_utf8_lossy();
                let (first, _) = pointer.split_once('/').unwrap_or((&pointer, ""));
                let Some(section) = SECTIONS.into_iter().find(|section| *section == first) else {
                    continue;
                };
                // Validators differ on whether `%2F` separates two steps or is part of a name.
                let as_one_step = percent_decode_str(text.split('/').nth(2)?).decode_utf8_lossy();
                for step in [pointer.split('/').nth(1)?, &as_one_step] {
                    let name = step.replace("~1", "/").replace("~0", "~");
                    if let Some(definition) = root[section].get(&name)
                        && reached.insert((section, name))
                    {
                        to_search.push(definition);
                    }
                }
            }
            _ => {}
        }
    }
    Some(reached)
}

/// The object's text with each member's value as `edit` gives it, or without the member if it gives
/// none. Names and white space stay as written.
fn edit_members(
    object: &RawValue,
    edit: impl Fn(&str, &RawValue) -> Option<String>,
) -> Option<String> {
    let text = object.get();
    let mut kept = Vec::new();
    let mut previous_end = "{".len();
    for (name, value) in Object::parse(object)?.members() {
        // The value is a slice of `text`.
        let start = value.get().as_ptr().addr().checked_sub(text.as_ptr().addr())?;
        let mut before_value = text.get(previous_end..start)?;
        if let Some(after_comma) = before_value.trim_start().strip_prefix(',') {
            before_value = after_comma;
        }
        if let Some(edited) = edit(name, value) {
            kept.push(format!("{before_value}{edited}"));
        }
        previous_end = start + value.get().len();
    }
    Some(format!("{{{}{}", kept.join(","), text.get(previous_end..)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    fn prune(written: &str) -> String {
        without_unused_defs(&raw(written)).get().to_owned()
    }

    #[test]
    fn only_what_is_never_reached_is_removed() {
        for (written, expected) in [
            (r##"{"$defs":{"a":{"$ref":"#/$defs/a"}},"definitions":{}}"##, "{}"),
            (
                r##"{ "$defs": {"x": {}, "b": {"$ref": "#"}, "a": {"$ref": "#/$defs/b"} }, "\u007a": 123456789012345678901234567890, "$ref": "#/$defs/a" }"##,
                r##"{ "$defs": { "b": {"$ref": "#"}, "a": {"$ref": "#/$defs/b"} }, "\u007a": 123456789012345678901234567890, "$ref": "#/$defs/a" }"##,
            ),
            (
                r##"{"$ref":"#/definitions/a~1b%20~0/items","$defs":{"a/b ~":{}},"definitions":{"a/b ~":{"items":{}},"a":{}}}"##,
                r##"{"$ref":"#/definitions/a~1b%20~0/items","definitions":{"a/b ~":{"items":{}}}}"##,
            ),
            (
                r##"{"properties":{"$id":{},"$ref":{"$ref":"#/%24defs/a"}},"$defs":{"a":{},"b":{}}}"##,
                r##"{"properties":{"$id":{},"$ref":{"$ref":"#/%24defs/a"}},"$defs":{"a":{}}}"##,
            ),
        ] {
            assert_eq!(prune(written), expected);
        }
    }

    #[test]
    fn a_definition_that_may_be_reached_stays() {
        for members in [
            r#""$id":"urn:a""#,
            r#""items":{"$anchor":"a"}"#,
            r##""$dynamicRef":"#a""##,
            r##""$ref":"#a""##,
            r##""$ref":"#/$defs""##,
            r##""$ref":"other.json#/$defs/a""##,
            r##""$ref":"#/$defs/a","$ref":"#""##,
            r##""discriminator":{"mapping":{"a":"#/$defs/a"}}"##,
            r#""$schema":"http://json-schema.org/draft-04/schema","id":"urn:a""#,
            r#""maximum":1e999"#,
        ] {
            let written = format!(r#"{{{members},"$defs":{{"a":{{}}}}}}"#);
            assert_eq!(prune(&written), written);
        }
        for written in ["true", "{ }", r#"{"$defs":7}"#] {
            assert_eq!(prune(written), written);
        }
    }
}
