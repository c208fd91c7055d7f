//! The HTTP headers that go with an outgoing message.

use http::{HeaderMap, HeaderValue};

use crate::base::json::Object;
use crate::ports::Outgoing;
use crate::wire::{
    METHOD, Message, NAME, PROTOCOL_VERSION, ProtocolVersion, header_value, name_in,
};

/// The protocol's headers for a message: `MCP-Protocol-Version`, and from 2026-07-28 on
/// `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*`.
///
/// ```
/// use pegboard_core::ports::Outgoing;
/// use pegboard_core::wire::{Message, ProtocolVersion, request_headers};
///
/// let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"greet"}}"#;
/// let message = Message::parse(call).remove(0);
/// let headers = request_headers(&Outgoing::new(message, Some(ProtocolVersion::V2026_07_28)));
/// assert_eq!(headers["mcp-method"], "tools/call");
/// assert_eq!(headers["mcp-name"], "greet");
/// ```
pub fn request_headers(outgoing: &Outgoing) -> HeaderMap {
    let Message::Request(request) = &outgoing.message else {
        return headers_with_name(outgoing, None);
    };
    let params = request.params.as_deref().and_then(Object::parse).unwrap_or_default();
    headers_with_name(outgoing, name_in(&request.method, &params).as_deref())
}

/// The same for a binding that has `outgoing` as it was made, and so needn't parse it again.
pub(super) fn known_headers(outgoing: &Outgoing) -> HeaderMap {
    headers_with_name(outgoing, outgoing.name.as_deref())
}

fn headers_with_name(outgoing: &Outgoing, name: Option<&str>) -> HeaderMap {
    // There is room for those that a binding adds.
    let mut headers = HeaderMap::with_capacity(8);
    if let Some(version) = outgoing.version {
        headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(version.as_str()));
    }
    if let Message::Request(request) = &outgoing.message
        && outgoing.version.is_some_and(ProtocolVersion::is_modern)
    {
        headers.insert(METHOD, header_value(&request.method));
        if let Some(name) = name {
            headers.insert(NAME, header_value(name));
        }
        for (name, value) in &outgoing.param_headers {
            headers.append(name, value.clone());
        }
    }
    headers
}
