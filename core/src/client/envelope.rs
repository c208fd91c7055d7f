//! The `_meta` members that make a modern request stand alone.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::base::json::{Object, to_raw};
use crate::model::QuestionKind;
use crate::wire::ProtocolVersion;
use crate::wire::meta::{CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION};

/// Who is asking, and which questions they can answer.
#[derive(Debug, Clone)]
pub struct ClientIdentity {
    info: Box<RawValue>,
    capabilities: Box<RawValue>,
}

impl ClientIdentity {
    /// A client that declares the capabilities for just those questions that `can_answer` accepts.
    pub fn new(name: &str, version: &str, can_answer: impl Fn(QuestionKind) -> bool) -> Self {
        let mut capabilities = Map::new();
        for (kind, key) in [(QuestionKind::Sampling, "sampling"), (QuestionKind::Roots, "roots")] {
            if can_answer(kind) {
                capabilities.insert(key.to_owned(), json!({}));
            }
        }
        let mut modes = Map::new();
        for (kind, key) in [(QuestionKind::Form, "form"), (QuestionKind::Url, "url")] {
            if can_answer(kind) {
                modes.insert(key.to_owned(), json!({}));
            }
        }
        if !modes.is_empty() {
            capabilities.insert("elicitation".to_owned(), Value::Object(modes));
        }
        Self {
            info: to_raw(&json!({ "name": name, "version": version })),
            capabilities: to_raw(&capabilities),
        }
    }

    /// Puts the envelope into a request's `_meta`.
    pub(crate) fn add_envelope<'a>(
        &'a self,
        meta: Object<'a>,
        version: ProtocolVersion,
    ) -> Object<'a> {
        meta.with(PROTOCOL_VERSION, &version)
            .with_raw(CLIENT_CAPABILITIES, &self.capabilities)
            .with_raw(CLIENT_INFO, &self.info)
    }

    /// The same facts as the `params` of a legacy `initialize`.
    pub(crate) fn initialize_params(
        &self,
        version: ProtocolVersion,
        has_hosts_roots: bool,
    ) -> Object<'static> {
        let mut capabilities = Object::parse(&self.capabilities).unwrap_or_default();
        if has_hosts_roots {
            capabilities = capabilities.with("roots", &json!({ "listChanged": true }));
        }
        Object::default()
            .with("protocolVersion", &version)
            .with("capabilities", &capabilities)
            .with("clientInfo", &self.info)
    }
}

/// Adds the protocol version and the client's capabilities and name to the `_meta` of `params`.
///
/// All other members, of `params` and of its `_meta`, stay as written. `params` that are no object
/// count as empty.
///
/// ```
/// use pegboard_core::serde_json::{self, Value, json};
/// use pegboard_core::wire::{ClientIdentity, ProtocolVersion, envelope};
///
/// let client = ClientIdentity::new("my-app", "1.0", |_kind| false);
/// let params = serde_json::value::to_raw_value(&json!({ "name": "greet" }))?;
/// let sent = envelope(&params, ProtocolVersion::V2026_07_28, &client);
///
/// let sent: Value = serde_json::from_str(sent.get())?;
/// assert_eq!(sent["name"], "greet");
/// assert_eq!(sent["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn envelope(
    params: &RawValue,
    version: ProtocolVersion,
    client: &ClientIdentity,
) -> Box<RawValue> {
    let params = Object::parse(params).unwrap_or_default();
    let meta = to_raw(&client.add_envelope(params.object("_meta").unwrap_or_default(), version));
    to_raw(&params.with("_meta", &meta))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn the_callers_meta_survives_but_cannot_forge_the_envelope() {
        let client = ClientIdentity::new("app", "1", |kind| kind == QuestionKind::Form);
        let params =
            raw(r#"{"n":1,"_meta":{"trace":"t","io.modelcontextprotocol/protocolVersion":"x"}}"#);
        let sent = envelope(&params, ProtocolVersion::V2026_07_28, &client);
        assert_eq!(
            serde_json::from_str::<Value>(sent.get()).unwrap(),
            json!({ "n": 1, "_meta": {
                "trace": "t",
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
                "io.modelcontextprotocol/clientInfo": { "name": "app", "version": "1" },
            }})
        );
    }
}
