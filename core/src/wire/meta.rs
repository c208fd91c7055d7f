//! The keys in `_meta`.

use crate::base::json::{Object, to_raw};

/// Starts each key that the protocol defines for itself.
pub(crate) const PROTOCOL_PREFIX: &str = "io.modelcontextprotocol/";
pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// Asks a gateway to act as this one of its servers.
pub(crate) const VIEW: &str = "pegboard/server";
/// Tells a gateway why a list is wanted.
pub(crate) const LIST_HINTS: &str = "pegboard/list";
/// A digest of a gateway's server entries, so that it can tell when one of them is itself.
pub(crate) const SIGNATURE: &str = "pegboard/signature";
/// Marks a gateway's form as a request for approval.
pub(crate) const APPROVAL: &str = "pegboard/approval";
/// Marks a gateway's tool result as standing for a server's failure.
pub(crate) const FAILURE: &str = "pegboard/failure";
/// On a gateway's tool error: the id of the approval that the call waits for.
pub(crate) const PENDING: &str = "pegboard/pending";
/// On a result that a gateway has cut: the id and the length of the whole.
pub(crate) const RESULT: &str = "pegboard/result";
/// In 2025-11-25: `{taskId}`, on a question or a result that belongs to a task.
pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// `item` without the keys in its `_meta` by which a gateway speaks, which a server must not forge.
pub(crate) fn without_our_keys(item: Object<'_>) -> Object<'_> {
    item.changing("_meta", |meta| {
        let members = Object::parse(meta)?;
        let is_ours = |key: &str| matches!(key, APPROVAL | FAILURE | PENDING | RESULT);
        let has_any = members.members().any(|(key, _)| is_ours(key));
        has_any.then(|| to_raw(&members.retaining(|key| !is_ours(key))))
    })
}
