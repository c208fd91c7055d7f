//! `x-mcp-header`: tool parameters that a server wants repeated as HTTP headers.

use http::{HeaderMap, HeaderName};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json::{self, Object};
use crate::schema::subschemas;
use crate::wire::{PARAM_PREFIX, header_value, single_header};

const ANNOTATION: &str = "x-mcp-header";

/// The parameters of one tool that go into `Mcp-Param-*` headers.
///
/// ```
/// use pegboard_core::wire::ParamHeaders;
///
/// let schema = r#"{"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}"#;
/// let params = ParamHeaders::from_schema(serde_json::from_str(schema)?)?;
/// let headers = params.headers(serde_json::from_str(r#"{"region": "us-west1"}"#)?);
/// assert_eq!(headers["mcp-param-region"], "us-west1");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct ParamHeaders(Vec<ParamHeader>);

#[derive(Debug, Clone)]
struct ParamHeader {
    name: HeaderName,
    /// The property names that lead from the arguments object to the parameter.
    path: Vec<String>,
}

impl ParamHeader {
    fn agrees(&self, arguments: &RawValue, headers: &HeaderMap) -> bool {
        let Some(value) = scalar_at(arguments, &self.path) else {
            return !headers.contains_key(&self.name);
        };
        let Some(sent) = single_header(headers, &self.name) else { return false };
        sent == value || sent.strip_suffix(".0") == Some(&value)
    }
}

/// An `x-mcp-header` that breaks the specification's rules. An HTTP client must drop its tool.
#[derive(Debug, Clone, thiserror::Error)]
#[error("x-mcp-header {annotation} {reason}")]
pub struct InvalidAnnotation {
    annotation: String,
    reason: &'static str,
}

impl ParamHeaders {
    /// Finds the annotated parameters in a tool's input schema.
    ///
    /// # Errors
    /// If an annotation is not a valid header name, repeats another, or is on anything but a
    /// string, integer or boolean that is reached through `properties` alone. Also if there are
    /// more than 1000.
    pub fn from_schema(schema: &RawValue) -> Result<Self, InvalidAnnotation> {
        let mut found = Self::default();
        if schema.get().contains(ANNOTATION)
            && let Some(schema) = crate::schema::parse(schema)
        {
            found.collect(&schema, Some(&[]))?;
        }
        Ok(found)
    }

    /// `path` leads from the root to `schema`. It is `None` below any keyword but `properties`.
    fn collect(&mut self, schema: &Value, path: Option<&[&str]>) -> Result<(), InvalidAnnotation> {
        if let Some(annotation) = schema.get(ANNOTATION) {
            self.add(annotation, schema, path).map_err(|reason| InvalidAnnotation {
                annotation: annotation.to_string(),
                reason,
            })?;
        }
        for child in subschemas(schema) {
            let child_path = match (path, child.keyword, child.name) {
                (Some(path), "properties", Some(name)) => Some([path, &[name]].concat()),
                _ => None,
            };
            self.collect(child.schema, child_path.as_deref())?;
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
        if self.0.iter().any(|header| header.name == name) {
            return Err("is used twice");
        }
        // Far more than any server accepts, and far fewer than a `HeaderMap` can hold.
        if self.0.len() == 1000 {
            return Err("is past the limit of 1000 on one tool");
        }
        let path = path.iter().map(|&step| step.to_owned()).collect();
        self.0.push(ParamHeader { name, path });
        Ok(())
    }

    /// The first header that doesn't say what `arguments` say.
    pub(crate) fn mismatch(
        &self,
        arguments: &RawValue,
        headers: &HeaderMap,
    ) -> Option<&HeaderName> {
        let header = self.0.iter().find(|header| !header.agrees(arguments, headers))?;
        Some(&header.name)
    }

    /// The headers for a call with `arguments`. A parameter that is absent or null has none.
    pub fn headers(&self, arguments: &RawValue) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for header in &self.0 {
            if let Some(value) = scalar_at(arguments, &header.path) {
                headers.append(&header.name, header_value(&value));
            }
        }
        headers
    }
}

/// The string, number or boolean at `path`, as a header's text.
fn scalar_at(value: &RawValue, path: &[String]) -> Option<String> {
    if let Some((step, rest)) = path.split_first() {
        return scalar_at(Object::parse(value)?.present(step)?, rest);
    }
    let written = value.get();
    if written.starts_with(['{', '[']) {
        None
    } else if written.starts_with('"') {
        json::text(value)
    } else if written.contains(['.', 'e', 'E'])
        && let Ok(number) = written.parse::<f64>()
    {
        // `42.0` and `4.2e1` are integers to JSON Schema, and the header wants `42`.
        Some(number.to_string())
    } else {
        Some(written.to_owned())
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
