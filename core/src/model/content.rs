//! The blocks that results, resources and prompts are made of.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::value::RawValue;

use super::fields;
use crate::base::json::{Object, compact};

/// One block of content.
///
/// ```
/// use pegboard_core::{Part, ToolResult};
///
/// let sent = r#"{"content": [{"type": "image", "mimeType": "image/png", "data": "AAEC"}]}"#;
/// let parts = ToolResult::from_raw(serde_json::from_str(sent)?).parts();
/// assert!(matches!(&parts[0], Part::Media(image) if image.bytes() == [0, 1, 2]));
/// assert_eq!(parts[0].to_string(), "[image: image/png, 3 bytes]");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Part {
    /// A text block, or a text resource.
    Text(String),
    /// An image, a sound or a file.
    Media(Media),
    /// The URI of a resource that can be read from the same server.
    Link(String),
    /// A block of a kind that Pegboard doesn't know, or a broken one, as sent.
    Other(Box<RawValue>),
}

/// Binary content.
#[derive(Clone)]
pub struct Media {
    kind: &'static str,
    mime_type: String,
    uri: Option<String>,
    bytes: Vec<u8>,
}

impl Part {
    pub(crate) fn join(parts: &[Self]) -> String {
        parts.iter().map(Self::to_string).collect::<Vec<_>>().join("\n")
    }

    /// Reads an item of a `content` array.
    pub(super) fn from_block(raw: &RawValue) -> Self {
        let block = fields(raw);
        let known = match block.text("type").as_deref() {
            Some("text") => block.text("text").map(Self::Text),
            Some("image") => Media::read("image", &block, "data"),
            Some("audio") => Media::read("audio", &block, "data"),
            Some("resource") => block.get("resource").map(Self::from_resource),
            Some("resource_link") => block.text("uri").map(Self::Link),
            _ => None,
        };
        known.unwrap_or_else(|| Self::Other(raw.to_owned()))
    }

    /// Reads the contents of a resource.
    pub(super) fn from_resource(raw: &RawValue) -> Self {
        let resource = fields(raw);
        if let Some(text) = resource.text("text") {
            return Self::Text(text);
        }
        Media::read("file", &resource, "blob").unwrap_or_else(|| Self::Other(raw.to_owned()))
    }
}

/// Text as it is, and anything else by name, type and size.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Media(media) => write!(f, "[{media}]"),
            Self::Link(uri) => write!(f, "[resource: {uri}]"),
            Self::Other(raw) => f.write_str(&compact(raw)),
        }
    }
}

impl Media {
    fn read(kind: &'static str, block: &Object<'_>, member: &str) -> Option<Part> {
        let mut encoded = block.text(member)?;
        // MIME-style encoders wrap their lines.
        encoded.retain(|character| !character.is_ascii_whitespace());
        Some(Part::Media(Self {
            kind,
            mime_type: block
                .text("mimeType")
                .unwrap_or_else(|| "application/octet-stream".to_owned()),
            uri: block.text("uri"),
            bytes: STANDARD_PAD_INDIFFERENT.decode(encoded).ok()?,
        }))
    }

    /// The media type that the server gave, such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// The resource's URI, if it is one.
    pub fn uri(&self) -> Option<&str> {
        self.uri.as_deref()
    }

    /// The decoded content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Display for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        if let Some(uri) = &self.uri {
            write!(f, " {uri}")?;
        }
        write!(f, ": {}, {} bytes", self.mime_type, self.bytes.len())
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Media({self})")
    }
}
