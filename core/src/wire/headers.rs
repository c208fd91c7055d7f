//! The HTTP headers that mirror a request's body.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::method;
use crate::base::json::Object;

pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const PARAM_PREFIX: &str = "mcp-param-";

/// Encodes `value` so that a header carries it unchanged.
///
/// ```
/// use pegboard_core::wire::encode_header;
/// assert_eq!(encode_header("us-west1"), "us-west1");
/// assert_eq!(encode_header(" padded "), "=?base64?IHBhZGRlZCA=?=");
/// ```
pub fn encode_header(value: &str) -> Cow<'_, str> {
    let is_plain = value.bytes().all(|byte| matches!(byte, 0x20..=0x7e))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain {
        Cow::Borrowed(value)
    } else {
        Cow::Owned(format!("=?base64?{}?=", BASE64_STANDARD.encode(value)))
    }
}

/// Undoes [`encode_header`]. `None` if the encoded part is not padded base64 of UTF-8.
pub fn decode_header(header: &str) -> Option<Cow<'_, str>> {
    let Some(encoded) = header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
    else {
        return Some(Cow::Borrowed(header));
    };
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    String::from_utf8(bytes).ok().map(Cow::Owned)
}

#[expect(clippy::expect_used, reason = "the encoded form is printable ASCII")]
pub(crate) fn header_value(text: &str) -> HeaderValue {
    HeaderValue::from_str(&encode_header(text)).expect("a valid header value")
}

/// The tool name, prompt name, resource URI or task id that the `Mcp-Name` header must repeat.
pub(crate) fn name_in(method: &str, params: &Object<'_>) -> Option<String> {
    match method {
        method::CALL_TOOL | method::GET_PROMPT => params.text("name"),
        method::READ_RESOURCE => params.text("uri"),
        method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => params.text("taskId"),
        _ => None,
    }
}

/// A header's decoded value. `None` if it is missing, repeated or badly encoded.
pub(crate) fn single_header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Cow<'a, str>> {
    let mut values = headers.get_all(name).iter();
    let value = values.next()?;
    if values.next().is_some() {
        return None;
    }
    decode_header(value.to_str().ok()?.trim())
}

/// Whether the protocol or HTTP's framing owns this header, so that a config can't set it.
pub(crate) fn is_reserved(name: &HeaderName) -> bool {
    let framing =
        [header::ACCEPT, header::CONTENT_TYPE, header::CONTENT_LENGTH, header::TRANSFER_ENCODING];
    [PROTOCOL_VERSION, SESSION_ID, LAST_EVENT_ID, METHOD, NAME].contains(name)
        || framing.contains(name)
        || name.as_str().starts_with(PARAM_PREFIX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_specifications_examples_encode_as_listed() {
        assert_eq!(encode_header("Hello, 世界"), "=?base64?SGVsbG8sIOS4lueVjA==?=");
        assert_eq!(encode_header("line1\nline2"), "=?base64?bGluZTEKbGluZTI=?=");
        assert_eq!(encode_header("=?base64?literal?="), "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=");
        assert_eq!(encode_header("two words"), "two words");
    }

    #[test]
    fn a_broken_encoding_is_refused() {
        assert_eq!(decode_header("=?base64?SGk?="), None);
        assert_eq!(decode_header("=?base64?/w==?="), None);
        assert_eq!(decode_header("=?BASE64?SGk=?=").unwrap(), "=?BASE64?SGk=?=");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_crosses_a_header_unchanged(text in "(=\\?base64\\?)?([ -~]{0,9}|(?s:.){0,9})(\\?=)?") {
            let header = header_value(&text);
            // HTTP strips white space around a value.
            let received = header.to_str().unwrap().trim();
            prop_assert_eq!(decode_header(received).unwrap(), text);
        }
    }
}
