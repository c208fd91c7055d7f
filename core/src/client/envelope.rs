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
        let declare = |kinds: [(QuestionKind, &str); 2]| -> Map<String, Value> {
            let served = kinds.into_iter().filter(|(kind, _)| can_answer(*kind));
            served.map(|(_, key)| (key.to_owned(), json!({}))).collect()
        };
        let mut capabilities =
            declare([(QuestionKind::Sampling, "sampling"), (QuestionKind::Roots, "roots")]);
        let modes = declare([(QuestionKind::Form, "form"), (QuestionKind::Url, "url")]);
        if !modes.is_empty() {
            capabilities.insert("elicitation".to_owned(), modes.into());
        }
        Self {
            info: to_raw(&json!({ "name": name, "version": version })),
            capabilities: to_raw(&capabilities),
        }
    }

    /// Puts the envelope into a request's `_meta`.
    pub(crate) fn sign<'a>(&self, meta: Object<'a>, version: ProtocolVersion) -> Object<'a> {
        meta.with(PROTOCOL_VERSION, &version)
            .with(CLIENT_CAPABILITIES, &self.capabilities)
            .with(CLIENT_INFO, &self.info)
    }

    /// The same facts as the `params` of a legacy `initialize`.
    pub(crate) fn initialize_params(&self, version: ProtocolVersion) -> Object<'static> {
        Object::default()
            .with("protocolVersion", &version)
            .with("capabilities", &self.capabilities)
            .with("clientInfo", &self.info)
    }
}

/// Adds the protocol version and the client's capabilities and name to the `_meta` of `params`.
///
/// All other members, of `params` and of its `_meta`, stay as written. `params` that are no object
/// count as empty.
pub fn envelope(
    params: &RawValue,
    version: ProtocolVersion,
    client: &ClientIdentity,
) -> Box<RawValue> {
    let params = Object::parse(params).unwrap_or_default();
    let meta = to_raw(&client.sign(params.object("_meta").unwrap_or_default(), version));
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
