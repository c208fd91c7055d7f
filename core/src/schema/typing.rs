//! Giving typed-in text the JSON type that its parameter has.

use serde_json::Value;
use serde_json::value::RawValue;

use super::Schema;
use super::parameters::{type_of, types};
use crate::base::json::to_raw;

impl Schema {
    /// The value of parameter `name`, from the text given for it once or several times.
    ///
    /// Text that fits none of the parameter's types stays a string, for validation to refuse.
    /// `None` if several were given for a parameter that is not an array.
    pub(crate) fn value_from_text(&self, name: &str, texts: &[&str]) -> Option<Box<RawValue>> {
        let schemas = match self.properties().remove(name) {
            Some(declared) => declared,
            None => vec![&self.root["additionalProperties"]],
        };
        let shapes = self.alternatives(&schemas);
        let allowed = types(&shapes);
        let takes_array = allowed.contains(&"array");
        match texts {
            [text] => {
                if let Some(value) = non_string(text, &allowed) {
                    return Some(value);
                }
                // A mistyped JSON array must not pass as a list of one odd string.
                let looks_like_array = text.trim_start().starts_with('[');
                if takes_array && !allowed.contains(&"string") && !looks_like_array {
                    Some(self.array_from_text(&shapes, texts))
                } else {
                    Some(to_raw(text))
                }
            }
            _ if takes_array || allowed.is_empty() => Some(self.array_from_text(&shapes, texts)),
            _ => None,
        }
    }

    /// An array that has one of `shapes`, with an item for each text.
    fn array_from_text(&self, shapes: &[&Value], texts: &[&str]) -> Box<RawValue> {
        let allowed = types(&self.item_shapes(shapes));
        let mut items = Vec::new();
        for text in texts {
            items.push(non_string(text, &allowed).unwrap_or_else(|| to_raw(text)));
        }
        to_raw(&items)
    }
}

/// `text` as JSON of one of the `allowed` types, with its digits as typed.
fn non_string(text: &str, allowed: &[&str]) -> Option<Box<RawValue>> {
    let may_be_string = allowed.is_empty() || allowed.contains(&"string");
    let json = if may_be_string { text.to_owned() } else { normalise_literal(text.trim()) };
    let kind = type_of(&serde_json::from_str::<Value>(&json).ok()?);
    let fits = allowed.is_empty()
        || allowed.contains(&kind)
        || (kind == "integer" && allowed.contains(&"number"));
    if !fits || kind == "string" {
        return None;
    }
    RawValue::from_string(json).ok()
}

/// Rewrites loose spellings such as `True`, `+5`, `07` and `.5` as JSON.
fn normalise_literal(text: &str) -> String {
    if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        return text.to_ascii_lowercase();
    }
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return text.to_owned();
    }
    let digits = unsigned.trim_start_matches('0');
    let zero = if digits.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
    format!("{sign}{zero}{digits}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::schema;
    use crate::schema::arguments::Arguments;

    #[test]
    fn typed_json_that_repeats_a_name_is_refused() {
        let repeats = r#"{"path": "a", "path": "b"}"#;
        for (kind, texts) in [("object", &[repeats][..]), ("array", &["1", repeats])] {
            let schema = schema(&json!({ "properties": { "p": { "type": kind } } }));
            let typed = texts.iter().fold(Arguments::new(), |typed, text| typed.text("p", *text));
            assert_eq!(typed.build(&schema).unwrap_err(), "`path` is given twice");
        }
    }

    #[test]
    fn the_schema_decides_the_type() {
        let of = |kind: &str| json!({ "type": kind });
        let big = "123456789012345678901234567890";
        let integers = json!({ "type": "array", "items": of("integer") });
        let strings = json!({ "type": "array", "items": of("string") });
        for (parameter, texts, expected) in [
            (of("string"), &["12345"][..], Some(r#""12345""#)),
            (of("string"), &["01234"], Some(r#""01234""#)),
            (of("string"), &["{\"a\":1}"], Some(r#""{\"a\":1}""#)),
            (of("string"), &["a", "b"], None),
            (of("integer"), &[big], Some(big)),
            (of("integer"), &["007\n"], Some("7")),
            (of("integer"), &["0"], Some("0")),
            (of("integer"), &["seven"], Some(r#""seven""#)),
            (of("number"), &["-.50"], Some("-0.50")),
            (of("boolean"), &["True"], Some("true")),
            (of("object"), &["{\"a\": 1}"], Some("{\"a\": 1}")),
            (json!({ "enum": ["1", "2"] }), &["1"], Some(r#""1""#)),
            (json!({ "anyOf": [of("string"), of("null")] }), &["42"], Some(r#""42""#)),
            (json!({ "type": ["string", "integer"] }), &["42"], Some("42")),
            (json!({ "type": ["string", "integer"] }), &["042"], Some(r#""042""#)),
            (json!({ "type": ["string", "null"] }), &["null"], Some("null")),
            (json!({ "type": "string", "nullable": true }), &["null"], Some("null")),
            (json!({ "enum": ["a"], "nullable": true }), &["null"], Some("null")),
            (json!({ "type": "array", "nullable": true }), &["null"], Some("null")),
            (json!({ "nullable": true }), &["1"], Some("1")),
            (of("string"), &["null"], Some(r#""null""#)),
            (integers.clone(), &["1", "2"], Some("[1,2]")),
            (integers, &["[3]"], Some("[3]")),
            (strings.clone(), &["1"], Some(r#"["1"]"#)),
            (strings, &["[a,b]"], Some(r#""[a,b]""#)),
            (json!(true), &["1.5"], Some("1.5")),
            (json!(true), &["01234"], Some(r#""01234""#)),
        ] {
            let value =
                schema(&json!({ "properties": { "p": parameter } })).value_from_text("p", texts);
            assert_eq!(value.as_ref().map(|value| value.get()), expected, "{parameter} {texts:?}");
        }
    }
}
