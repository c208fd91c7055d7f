//! What the protocol looks like as bytes: frames, the `_meta` envelope, headers and reply bodies.
//!
//! Everything here is a pure function. Payloads stay [`RawValue`](serde_json::value::RawValue)s,
//! so unknown fields and long numbers arrive as they left.

mod body;
pub(crate) mod dpop;
mod headers;
mod in_place;
#[doc(hidden)]
pub mod issuer;
mod message;
pub(crate) mod meta;
mod outline;
mod server_info;
pub(crate) mod task;
mod version;

pub use body::parse_body;
pub(crate) use body::{Event, EventDecoder, TooLarge, into_response};
pub(crate) use headers::{
    LAST_EVENT_ID, METHOD, NAME, PARAM_PREFIX, PROTOCOL_VERSION, SESSION_ID, header_value,
    is_reserved, name_in, single_header,
};
pub use headers::{decode_header, encode_header};
pub use message::{Id, Message, Notification, Request, Response, RpcError};
pub(crate) use outline::Outline;
pub use server_info::{ServerInfo, server_info};
pub use version::ProtocolVersion;

// These are public under this path, but belong to higher floors.
pub use crate::client::{
    ClientIdentity, DiscoverOutcome, discover_outcome, envelope, request_headers,
};
pub use crate::model::{InvalidAnnotation, ParamHeaders};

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
    pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
    pub(crate) const LIST_ROOTS: &str = "roots/list";
    pub(crate) const GET_TASK: &str = "tasks/get";
    pub(crate) const UPDATE_TASK: &str = "tasks/update";
    pub(crate) const CANCEL_TASK: &str = "tasks/cancel";
    /// Only 2025-11-25 has this.
    pub(crate) const LIST_TASKS: &str = "tasks/list";
    /// Only 2025-11-25 has this. It waits for the task to end, and carries its questions meanwhile.
    pub(crate) const TASK_RESULT: &str = "tasks/result";
    /// Has a session take a job to its result, or to its next stop.
    pub(crate) const SESSION_RUN: &str = "pegboard/run";
    /// Asks a session for one tool's definition.
    pub(crate) const SESSION_TOOL: &str = "pegboard/tool";
    /// Has a session cancel a call that it holds.
    pub(crate) const SESSION_RELEASE: &str = "pegboard/release";
    /// A gateway tells a session that it isn't stuck, and will read on when it has room.
    pub(crate) const SESSION_WAITING: &str = "notifications/pegboard/waiting";
    /// A gateway tells a Pegboard client, in `message`, that a server has lost its state.
    pub(crate) const NOTICE: &str = "notifications/pegboard/notice";

    /// Whether `method` may run a server's own code, and so may have an effect or stop for input.
    /// Any method that we don't know may.
    pub(crate) fn runs_something(method: &str) -> bool {
        const HARMLESS: [&str; 18] = [
            DISCOVER,
            INITIALIZE,
            PING,
            SET_LEVEL,
            LISTEN,
            SUBSCRIBE,
            UNSUBSCRIBE,
            LIST_TOOLS,
            LIST_PROMPTS,
            LIST_RESOURCES,
            LIST_TEMPLATES,
            LIST_SKILLS,
            GET_SKILL,
            READ_DIRECTORY,
            COMPLETE,
            GET_TASK,
            // A server ignores a second answer, and a second cancellation.
            UPDATE_TASK,
            CANCEL_TASK,
        ];
        !HARMLESS.contains(&method)
    }
}
