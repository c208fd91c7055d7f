//! What the protocol looks like as bytes: frames, the `_meta` envelope, headers and reply bodies.
//!
//! Everything here is a pure function. Payloads stay [`RawValue`](serde_json::value::RawValue)s,
//! so unknown fields and long numbers arrive as they left.

mod body;
mod discover;
mod envelope;
mod headers;
pub(crate) mod json;
mod message;
mod param_headers;
mod version;

pub use body::parse_body;
pub(crate) use body::{Event, EventDecoder};
pub use discover::{DiscoverOutcome, ServerInfo, discover_outcome, server_info};
pub(crate) use discover::{no_shared_version, offered_versions};
pub use envelope::{ClientIdentity, envelope};
pub(crate) use headers::{
    LAST_EVENT_ID, METHOD, NAME, PROTOCOL_VERSION, SESSION_ID, is_reserved, name_in, single_header,
};
pub use headers::{decode_header, encode_header, request_headers};
pub use message::{Id, Message, Notification, Request, Response, RpcError};
pub use param_headers::{InvalidAnnotation, ParamHeaders};
pub use version::ProtocolVersion;

/// The keys in `_meta`.
pub(crate) mod meta {
    pub(crate) use super::envelope::{
        APPROVAL, CLIENT_CAPABILITIES, FAILURE, LOG_LEVEL, PROTOCOL_VERSION, SERVER_INFO,
        SIGNATURE, SUBSCRIPTION_ID, VIEW,
    };
}

/// The method names that more than one module needs.
pub(crate) mod method {
    pub(crate) const DISCOVER: &str = "server/discover";
    pub(crate) const INITIALIZE: &str = "initialize";
    pub(crate) const INITIALIZED: &str = "notifications/initialized";
    pub(crate) const CANCELLED: &str = "notifications/cancelled";
    pub(crate) const PROGRESS: &str = "notifications/progress";
    pub(crate) const LIST_TOOLS: &str = "tools/list";
    pub(crate) const CALL_TOOL: &str = "tools/call";
    pub(crate) const READ_RESOURCE: &str = "resources/read";
    pub(crate) const GET_PROMPT: &str = "prompts/get";
    pub(crate) const PING: &str = "ping";
    pub(crate) const LOG: &str = "notifications/message";
    pub(crate) const SET_LEVEL: &str = "logging/setLevel";
    pub(crate) const LISTEN: &str = "subscriptions/listen";
    pub(crate) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub(crate) const SUBSCRIBE: &str = "resources/subscribe";
    pub(crate) const UNSUBSCRIBE: &str = "resources/unsubscribe";
    pub(crate) const LIST_PROMPTS: &str = "prompts/list";
    pub(crate) const LIST_RESOURCES: &str = "resources/list";
    pub(crate) const LIST_TEMPLATES: &str = "resources/templates/list";
    pub(crate) const LIST_SKILLS: &str = "skills/list";
    pub(crate) const READ_DIRECTORY: &str = "resources/directory/read";
    pub(crate) const COMPLETE: &str = "completion/complete";
    pub(crate) const GET_SKILL: &str = "skills/get";
    pub(crate) const ELICIT: &str = "elicitation/create";
    pub(crate) const SAMPLE: &str = "sampling/createMessage";
    pub(crate) const LIST_ROOTS: &str = "roots/list";

    /// Whether `method` is one of the three that run a server's own code, and may stop for input.
    pub(crate) fn runs_something(method: &str) -> bool {
        matches!(method, CALL_TOOL | READ_RESOURCE | GET_PROMPT)
    }
}
