//! What a tool returns.

use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Part, fields};
use crate::base::json::{Object, compact, to_raw};

/// The result of a tool that ran. It serializes as the server sent it.
///
/// ```
/// use pegboard_core::ToolResult;
///
/// let result = ToolResult::from_structured(&serde_json::json!({ "sum": 3 }))?;
/// assert_eq!(result.text(), r#"{"sum":3}"#);
/// assert!(ToolResult::from_error("No such city").is_error());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct ToolResult(Box<RawValue>);

impl ToolResult {
    /// A result that is exactly this JSON.
    pub fn from_raw(raw: Box<RawValue>) -> Self {
        Self(raw)
    }

    /// A result of one text block.
    pub fn from_text(text: impl AsRef<str>) -> Self {
        Self(to_raw(&text_content(text.as_ref())))
    }

    /// A result with `structuredContent`, repeated as text for clients that read only that.
    ///
    /// # Errors
    /// If `value` can't be serialized as JSON.
    pub fn from_structured(value: &impl Serialize) -> serde_json::Result<Self> {
        let value = serde_json::value::to_raw_value(value)?;
        Ok(Self(to_raw(&text_content(value.get()).with("structuredContent", &value))))
    }

    /// A result that tells the model what went wrong.
    pub fn from_error(message: impl AsRef<str>) -> Self {
        Self(to_raw(&text_content(message.as_ref()).with("isError", &true)))
    }

    /// Whether the tool reported an error.
    pub fn is_error(&self) -> bool {
        fields(&self.0).is_true("isError")
    }

    /// The blocks of `content`, then the compact `structuredContent` if no block has any text.
    pub fn parts(&self) -> Vec<Part> {
        let result = fields(&self.0);
        let mut parts: Vec<Part> = match result.array("content") {
            Some(blocks) => blocks.into_iter().map(Part::from_block).collect(),
            None => result.present("content").map(Part::from_block).into_iter().collect(),
        };
        let has_text =
            parts.iter().any(|part| matches!(part, Part::Text(text) if !text.is_empty()));
        if !has_text && let Some(structured) = result.present("structuredContent") {
            parts.retain(|part| !matches!(part, Part::Text(_)));
            parts.push(Part::Text(compact(structured)));
        }
        parts
    }

    /// The result as text for a model: its [`parts`](Self::parts) joined by newlines, with images,
    /// sounds and files named by type and size.
    pub fn text(&self) -> String {
        Part::join(&self.parts())
    }

    /// The `structuredContent`, as sent.
    pub fn structured(&self) -> Option<Box<RawValue>> {
        fields(&self.0).present("structuredContent").map(ToOwned::to_owned)
    }

    /// The whole result, as sent.
    pub fn raw(&self) -> &RawValue {
        &self.0
    }
}

impl From<String> for ToolResult {
    fn from(text: String) -> Self {
        Self::from_text(text)
    }
}

impl From<&str> for ToolResult {
    fn from(text: &str) -> Self {
        Self::from_text(text)
    }
}

fn text_content(text: &str) -> Object<'static> {
    Object::default().with("content", &[json!({ "type": "text", "text": text })])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn text_for_a_model_joins_text_and_names_the_rest() {
        let result = ToolResult::from_raw(to_raw(&json!({ "structuredContent": {}, "content": [
            { "type": "text", "text": "one" },
            { "type": "image", "mimeType": "image/png", "data": "AAEC\nAw" },
            { "type": "resource", "resource": { "uri": "a://b", "text": "two" } },
            { "type": "resource", "resource": { "uri": "a://c", "blob": "AA==" } },
            { "type": "resource_link", "uri": "a://d" },
            { "type": "new" },
        ]})));
        let expected = "one\n[image: image/png, 4 bytes]\ntwo\n\
            [file a://c: application/octet-stream, 1 bytes]\n[resource: a://d]\n{\"type\":\"new\"}";
        assert_eq!(result.text(), expected);
        assert!(matches!(&result.parts()[1], Part::Media(image) if image.bytes() == [0, 1, 2, 3]));
        assert!(!result.is_error());
    }

    #[test]
    fn structured_content_stands_in_for_missing_text() {
        let result =
            raw(r#"{"content":[], "structuredContent": { "n": 123456789012345678901234567890 }}"#);
        assert_eq!(ToolResult::from_raw(result).text(), r#"{"n":123456789012345678901234567890}"#);
    }
}
