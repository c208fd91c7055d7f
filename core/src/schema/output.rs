//! A tool's output schema, as hosts use it.
//!
//! A host that can't compile one refuses the whole list, or every result of that tool. One that can
//! refuses each result that doesn't fit.

use std::collections::HashSet;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value;
use serde_json::value::RawValue;

use super::portable_pattern::is_portable;
use super::repair::visit;
use super::{Schema, host_formats, subschemas};
use crate::base::json::{Object, to_raw};
use crate::base::surrogates;

const DIALECTS: [&str; 4] = ["draft/2020-12", "draft/2019-09", "draft-07", "draft-06"];
const MAX_BACKTRACKS: usize = 5000;
/// A longer chain of `$ref`s is taken for a loop.
const MAX_CHAINED_REFERENCES: usize = 32;

/// An output schema that the official TypeScript and Python clients can all compile.
#[derive(Debug)]
pub(crate) struct OutputSchema {
    written: Box<RawValue>,
    schema: Schema,
    validator: Validator,
}

impl OutputSchema {
    /// The error says why hosts must not be given it.
    pub(crate) fn new(sent: &RawValue) -> Result<Self, &'static str> {
        let written = surrogates::replace_lone(sent).unwrap_or_else(|| sent.to_owned());
        let written = without_boolean_properties(&written).unwrap_or(written);
        let schema = Schema::new(&written);
        if !schema.root.is_object() {
            return Err("is no object, or can't be read");
        }
        if !schema.is_cheap_to_compile() {
            return Err("is too complex to check");
        }
        check_every_part(&schema)?;

        let mut root = schema.root.clone();
        visit(&mut root, &mut host_formats::spell_out_number_format);
        let validator = host_formats::options()
            .offline()
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS))
            .build(&root)
            .map_err(|_| "is not valid")?;
        Ok(Self { written, schema, validator })
    }

    pub(crate) fn written(&self) -> &RawValue {
        &self.written
    }

    /// Whether `json` is known not to fit. What is too costly to check is left to the host.
    pub(crate) fn refuses(&self, json: &RawValue) -> bool {
        let Ok(instance) = serde_json::from_str::<Value>(json.get()) else { return false };
        if !self.schema.is_cheap_to_apply(&instance, json.get().len())
            || self.validator.is_valid(&instance)
        {
            return false;
        }
        self.validator.iter_errors(&instance).any(|error| {
            !matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. })
        })
    }
}

/// The older TypeScript client wants an object for each of the root's properties.
fn without_boolean_properties(schema: &RawValue) -> Option<Box<RawValue>> {
    let as_object = |property: &RawValue| match property.get() {
        "true" => Some(to_raw(&Object::default())),
        "false" => Some(to_raw(&Object::default().with("not", &Object::default()))),
        _ => None,
    };
    let root = Object::parse(schema)?;
    let properties = root.object("properties")?;
    if properties.members().all(|(_, property)| as_object(property).is_none()) {
        return None;
    }
    let properties = to_raw(&properties.changing_each(as_object));
    Some(to_raw(&root.with_raw("properties", &properties)))
}

/// Looks for what some host's validator refuses and ours takes.
fn check_every_part(schema: &Schema) -> Result<(), &'static str> {
    let mut seen = HashSet::new();
    let mut to_check = vec![&schema.root];
    while let Some(part) = to_check.pop() {
        if !seen.insert(std::ptr::from_ref(part)) {
            continue;
        }
        check_keywords(part)?;
        if part.get("$id").is_some() && !std::ptr::eq(part, &schema.root) {
            return Err("has an `$id` below its root");
        }
        if let Some(reference) = part.get("$ref") {
            check_chain(schema, part)?;
            to_check.extend(schema.resolve(reference));
        }
        to_check.extend(subschemas(part).iter().map(|child| child.schema));
    }
    Ok(())
}

fn check_chain<'a>(schema: &'a Schema, mut part: &'a Value) -> Result<(), &'static str> {
    for _ in 0..MAX_CHAINED_REFERENCES {
        let Some(reference) = part.get("$ref") else { return Ok(()) };
        part = schema.resolve(reference).ok_or("has a `$ref` that points at no part of it")?;
    }
    Err("has a loop of references")
}

fn check_keywords(part: &Value) -> Result<(), &'static str> {
    for (keyword, value) in part.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("$schema", dialect) if !is_known_dialect(dialect) => {
                return Err("has a dialect that some hosts don't know");
            }
            ("id" | "$async" | "$dynamicRef" | "$recursiveRef", _) => {
                return Err("has a keyword that some hosts refuse");
            }
            ("nullable", nullable) if !agrees_with_type(nullable, &part["type"]) => {
                return Err("has a `nullable` with no `type` that agrees");
            }
            ("enum", Value::Array(values)) if values.is_empty() => {
                return Err("has an empty `enum`");
            }
            ("pattern", Value::String(pattern)) => check_pattern(pattern)?,
            ("patternProperties", Value::Object(named)) => {
                for pattern in named.keys() {
                    check_pattern(pattern)?;
                }
            }
            // The older TypeScript client ignores `prefixItems`, and applies `items` to them all.
            ("items", items) if part.get("prefixItems").is_some() && !takes_anything(items) => {
                return Err("has `items` beside `prefixItems`, which hosts read differently");
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_pattern(pattern: &str) -> Result<(), &'static str> {
    if is_portable(pattern) {
        Ok(())
    } else {
        Err("has a pattern that JavaScript or Python refuses")
    }
}

fn is_known_dialect(dialect: &Value) -> bool {
    let uri = dialect.as_str().unwrap_or_default();
    let uri = uri.strip_suffix('#').unwrap_or(uri);
    DIALECTS.iter().any(|name| {
        uri == format!("http://json-schema.org/{name}/schema")
            || uri == format!("https://json-schema.org/{name}/schema")
    })
}

fn agrees_with_type(nullable: &Value, types: &Value) -> bool {
    let allows_null = match types {
        Value::Null => return false,
        Value::Array(names) => names.iter().any(|name| name == "null"),
        name => name == "null",
    };
    nullable == true || (nullable == false && !allows_null)
}

fn takes_anything(schema: &Value) -> bool {
    schema == true || schema.as_object().is_some_and(|keywords| keywords.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    fn with_property(property: &str) -> Box<RawValue> {
        raw(&format!(r#"{{"type":"object","properties":{{"a":{property}}}}}"#))
    }

    #[test]
    fn a_schema_that_some_host_cannot_compile_is_refused() {
        for property in [
            "null",
            r#""wrong""#,
            r##"{"$ref":"#/$defs/gone"}"##,
            r##"{"$ref":"#/properties/a"}"##,
            r##"{"$ref":"#/properties/a/x","x":{"id":"a"}}"##,
            r#"{"$ref":"urn:example:gone"}"#,
            r#"{"type":"text"}"#,
            r#"{"type":null}"#,
            r#"{"pattern":"(?i)a"}"#,
            r#"{"patternProperties":{"\\p{L}":{}}}"#,
            r#"{"required":true}"#,
            r#"{"description":null}"#,
            r#"{"exclusiveMinimum":true}"#,
            r#"{"items":[{}]}"#,
            r#"{"prefixItems":[{}],"items":false}"#,
            r#"{"id":"a"}"#,
            r#"{"nullable":true}"#,
            r#"{"enum":[]}"#,
        ] {
            assert!(OutputSchema::new(&with_property(property)).is_err(), "{property}");
        }
        for root in [
            r#""wrong""#,
            r#"{"type":7}"#,
            r#"{"properties":null}"#,
            r#"{"required":[7]}"#,
            r#"{"$schema":"http://json-schema.org/draft-04/schema#"}"#,
            r#"{"$schema":"urn:example:dialect"}"#,
        ] {
            assert!(OutputSchema::new(&raw(root)).is_err(), "{root}");
        }
    }

    #[test]
    fn a_sound_schema_stays_as_written() {
        for sent in [
            with_property(r#"{ "maximum": 123456789012345678901234567890, "default": {"id": 1} }"#),
            with_property(
                r##"{"properties":{"id":{"$ref":"#"}},"type":"object","nullable":true}"##,
            ),
            raw(r#"{"$schema":"http://json-schema.org/draft-07/schema#","items":[{}]}"#),
        ] {
            assert_eq!(OutputSchema::new(&sent).unwrap().written().get(), sent.get());
        }
        let open = OutputSchema::new(&with_property("true")).unwrap();
        assert_eq!(open.written().get(), with_property("{}").get());
    }

    #[test]
    fn formats_are_checked_as_hosts_check_them() {
        for (format, fitting, unfitting) in [
            ("date-time", r#""2026-01-01 00:00:00+01""#, r#""2026-01-01T00:00:00""#),
            ("email", r#""a.b@example.com""#, r#""a@localhost""#),
            ("url", r#""https://example.com/a""#, r#""a""#),
            ("uri", r#""note:a""#, r#""a b""#),
            ("byte", r#""AAA=""#, r#""AAA""#),
            ("int32", "7", "2147483648"),
        ] {
            let schema = OutputSchema::new(&with_property(&format!(r#"{{"format":"{format}"}}"#)));
            let schema = schema.unwrap();
            assert!(!schema.refuses(&raw(&format!(r#"{{"a":{fitting}}}"#))), "{fitting}");
            assert!(schema.refuses(&raw(&format!(r#"{{"a":{unfitting}}}"#))), "{unfitting}");
        }
    }
}
