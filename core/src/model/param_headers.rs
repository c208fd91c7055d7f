//! `x-mcp-header`: tool parameters that a server wants repeated as HTTP headers.

use http::{HeaderMap, HeaderName};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json::{self, Object};
use crate::schema::subschemas;
use crate::wire::{PARAM_PREFIX, header_value, single_header};

const ANNOTATION: &str = "x-mcp-header";

/// The parameters of one tool that go into `Mcp-Param-*` headers.
#[derive(Debug, Clone, Default)]
pub struct ParamHeaders(Vec<(HeaderName, Vec<String>)>);

/// An `x-mcp-header` that breaks the specification's rules. An HTTP client must drop its tool.
#[derive(Debug, Clone, thiserror::Error)]
#[error("x-mcp-header {annotation} {reason}")]
pub struct InvalidAnnotation {
    annotation: String,
    reason: &'static str,
}

impl ParamHeaders {
    /// Finds the annotated parameters in a tool's input schema.
    pub fn from_schema(schema: &RawValue) -> Result<Self, InvalidAnnotation> {
        let mut found = Self::default();
        if schema.get().contains(ANNOTATION)
            && let Some(schema) = crate::schema::parse(schema)
        {
            found.collect(&schema, Some(&[]))?;
        }
        Ok(found)
    }

    /// `path` is `None` once the way from the root has left `properties`.
    fn collect(&mut self, schema: &Value, path: Option<&[&str]>) -> Result<(), InvalidAnnotation> {
        if let Some(annotation) = schema.get(ANNOTATION) {
            self.add(annotation, schema, path).map_err(|reason| InvalidAnnotation {
                annotation: annotation.to_string(),
                reason,
            })?;
        }
        for (keyword, name, child) in subschemas(schema) {
            let step = path.zip(name).filter(|_| keyword == "properties");
            self.collect(child, step.map(|(path, name)| [path, &[name]].concat()).as_deref())?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        annotation: &Value,
        schema: &Value,
        path: Option<&[&str]>,
    ) -> Result<(), &'static str> {
        let path =
            path.filter(|path| !path.is_empty()).ok_or("is not reached by `properties` alone")?;
        let name = annotation
            .as_str()
            .filter(|name| !name.is_empty())
            .and_then(|name| HeaderName::try_from(format!("{PARAM_PREFIX}{name}")).ok())
            .ok_or("is not a valid header name")?;
        let types = match &schema["type"] {
            Value::Array(types) => types.iter().filter(|name| *name != "null").collect(),
            one => vec![one],
        };
        let is_primitive =
            |name: &&Value| matches!(name.as_str(), Some("string" | "integer" | "boolean"));
        if types.is_empty() || !types.iter().all(is_primitive) {
            return Err("is on a parameter that is no string, integer or boolean");
        }
        if self.0.iter().any(|(taken, _)| *taken == name) {
            return Err("is used twice");
        }
        // Far more than any server accepts, and far fewer than a `HeaderMap` can hold.
        if self.0.len() == 1000 {
            return Err("is past the limit of 1000 on one tool");
        }
        self.0.push((name, path.iter().map(|&step| step.to_owned()).collect()));
        Ok(())
    }

    /// The first header that doesn't say what `arguments` say.
    pub(crate) fn mismatch(
        &self,
        arguments: &RawValue,
        headers: &HeaderMap,
    ) -> Option<&HeaderName> {
        let agrees = |name, path: &[String]| match (
            scalar_at(arguments, path),
            single_header(headers, name),
        ) {
            (None, _) => !headers.contains_key(name),
            (Some(value), sent) => {
                sent.is_some_and(|sent| sent == value || sent.strip_suffix(".0") == Some(&value))
            }
        };
        self.0.iter().find(|(name, path)| !agrees(name, path)).map(|(name, _)| name)
    }

    /// The headers for a call with `arguments`. A parameter that is absent or null has none.
    pub fn headers(&self, arguments: &RawValue) -> HeaderMap {
        let header = |(name, path): &(HeaderName, Vec<String>)| {
            Some((name.clone(), header_value(&scalar_at(arguments, path)?)))
        };
        self.0.iter().filter_map(header).collect()
    }
}

fn scalar_at(value: &RawValue, path: &[String]) -> Option<String> {
    match path.split_first() {
        Some((step, rest)) => scalar_at(Object::parse(value)?.present(step)?, rest),
        None if value.get().starts_with(['{', '[']) => None,
        None if value.get().starts_with('"') => json::text(value),
        // `42.0` and `4.2e1` are integers to JSON Schema, and the header wants `42`.
        None if value.get().contains(['.', 'e', 'E']) && value.get().parse::<f64>().is_ok() => {
            value.get().parse::<f64>().ok().map(|number| number.to_string())
        }
        None => Some(value.get().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::json::{raw, to_raw};

    fn annotated(name: &str, kind: &str) -> Value {
        json!({ "type": kind, "x-mcp-header": name })
    }

    #[test]
    fn present_parameters_become_headers() {
        let schema = json!({ "properties": {
            "text": annotated("Text", "string"),
            "dry": annotated("Dry", "boolean"),
            "unset": annotated("Unset", "string"),
            "x-mcp-header": { "default": { "x-mcp-header": "" } },
            "target": { "properties": { "shard": annotated("Shard", "integer") } },
        }});
        let arguments =
            raw(r#"{"text":" padded ","dry":false,"unset":null,"target":{"shard":42.0}}"#);
        let headers = ParamHeaders::from_schema(&to_raw(&schema)).unwrap().headers(&arguments);
        assert_eq!(headers.len(), 3);
        assert_eq!(headers["mcp-param-text"], "=?base64?IHBhZGRlZCA=?=");
        assert_eq!(headers["mcp-param-dry"], "false");
        assert_eq!(headers["mcp-param-shard"], "42");
    }

    #[test]
    fn each_broken_rule_is_named() {
        let good = annotated("A", "string");
        for (properties, reason) in [
            (json!({ "a": annotated("", "string") }), "valid header name"),
            (json!({ "a": annotated("a\r\nb: c", "string") }), "valid header name"),
            (json!({ "a": annotated("A", "number") }), "no string"),
            (json!({ "a": good, "b": annotated("a", "string") }), "twice"),
            (json!({ "a": { "items": good } }), "`properties` alone"),
            (json!({ "a": { "anyOf": [{ "properties": { "b": good } }] } }), "`properties` alone"),
        ] {
            let error = ParamHeaders::from_schema(&to_raw(&json!({ "properties": properties })));
            assert!(error.unwrap_err().to_string().contains(reason), "{properties}");
        }
    }
}
