//! A resource of your own, or a template for many.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::{BoxFuture, FutureExt, TryFutureExt};
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use super::{Context, ToolError, results};
use crate::base::json::Object;

/// The values of a template's variables, or of a prompt's arguments.
pub(super) type Values = BTreeMap<String, String>;
pub(super) type Handler<T> =
    Box<dyn Fn(Values, Context) -> BoxFuture<'static, Result<T, ToolError>> + Send + Sync>;
pub(super) type Completer = Box<dyn Fn(&str, &str) -> Vec<String> + Send + Sync>;

/// What a resource holds. It converts from text, and from bytes. Bytes that are valid UTF-8 are
/// sent as text.
#[derive(Debug, Clone)]
pub struct Contents(Data);

#[derive(Debug, Clone)]
enum Data {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<String> for Contents {
    fn from(text: String) -> Self {
        Self(Data::Text(text))
    }
}

impl From<&str> for Contents {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self(Data::Text(text)),
            Err(error) => Self(Data::Bytes(error.into_bytes())),
        }
    }
}

impl Contents {
    pub(super) fn into_result(self, uri: &str, mime_type: Option<&str>) -> Box<RawValue> {
        let item = Object::default().with("uri", uri).with_some("mimeType", mime_type);
        let item = match self.0 {
            Data::Text(text) => item.with("text", &text),
            Data::Bytes(bytes) => item.with("blob", &BASE64_STANDARD.encode(bytes)),
        };
        results::cacheable(Object::default().with("contents", &[item]), 0)
    }
}

/// Something that a caller can read by its URI. It needs the permission `resources`.
///
/// ```
/// use pegboard_core::server::{ServedResource, Server};
///
/// let greeting = ServedResource::new("hello://{name}", "hello", "A greeting", async |values, _| {
///     Ok(format!("Hello, {}!", values["name"]))
/// });
/// let server = Server::new().resource(greeting.mime_type("text/plain"));
/// ```
pub struct ServedResource {
    pub(super) uri: String,
    name: String,
    description: String,
    pub(super) mime_type: Option<String>,
    pub(super) read: Handler<Contents>,
    pub(super) complete: Option<Completer>,
}

impl ServedResource {
    /// The resource at `uri`. In a template, `{name}` is one part of a path and `{+name}` is any
    /// text. `read` gets their decoded values, which come from the caller unchecked.
    pub fn new<
        Output: Into<Contents> + 'static,
        Run: Future<Output = Result<Output, ToolError>> + Send + 'static,
    >(
        uri: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
        read: impl Fn(BTreeMap<String, String>, Context) -> Run + Send + Sync + 'static,
    ) -> Self {
        let read: Handler<Contents> =
            Box::new(move |values, context| read(values, context).map_ok(Into::into).boxed());
        Self {
            uri: uri.into(),
            name: name.into(),
            description: description.into(),
            mime_type: None,
            read,
            complete: None,
        }
    }

    /// Gives its media type.
    #[must_use]
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        Self { mime_type: Some(mime_type.into()), ..self }
    }

    /// Suggests values with `complete(variable, typed)`.
    #[must_use]
    pub fn completing(
        self,
        complete: impl Fn(&str, &str) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        Self { complete: Some(Box::new(complete)), ..self }
    }

    pub(super) fn is_template(&self) -> bool {
        self.uri.contains('{')
    }

    pub(super) fn definition(&self) -> Object<'static> {
        Object::default()
            .with(if self.is_template() { "uriTemplate" } else { "uri" }, &self.uri)
            .with("name", &self.name)
            .with("description", &self.description)
            .with_some("mimeType", self.mime_type.as_ref())
    }

    /// The value of each variable, if `uri` fits this resource or template.
    ///
    /// A variable ends where the text after it first appears, so nothing is ever tried twice.
    pub(super) fn values_in(&self, uri: &str) -> Option<Values> {
        let mut pieces = self.uri.split('{').peekable();
        let mut rest = uri.strip_prefix(pieces.next()?)?;
        let mut values = Values::new();
        while let Some(piece) = pieces.next() {
            let (name, literal) = piece.split_once('}')?;
            let is_last = pieces.peek().is_none();
            let (value, after) =
                if is_last { (rest.strip_suffix(literal)?, "") } else { rest.split_once(literal)? };
            rest = after;
            let value = percent_decode_str(value).decode_utf8().ok()?;
            if value.contains('/') && !name.starts_with('+') {
                return None;
            }
            values.insert(name.trim_start_matches('+').to_owned(), value.into_owned());
        }
        rest.is_empty().then_some(values)
    }
}

impl fmt::Debug for ServedResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServedResource").field("uri", &self.uri).finish_non_exhaustive()
    }
}
