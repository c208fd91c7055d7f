//! A task: what a server gives in place of a result that takes long.
//!
//! The 2026-07-28 extension and revision 2025-11-25 each have their own form of it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::RpcError;
use crate::base::json::{Object, to_raw};

/// The extension's key under `extensions`, in a client's capabilities and in a server's.
pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The capability that stands for tasks in 2025-11-25.
pub(crate) const LEGACY_CAPABILITY: &str = "tasks";
/// The `resultType` of a result that is a task.
pub(crate) const RESULT_TYPE: &str = "task";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl TaskStatus {
    /// Whether the task has ended. Its status never changes after that.
    pub(crate) fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// A task at one moment. It serializes in the extension's form, without a `resultType`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    pub(crate) task_id: String,
    pub(crate) status: TaskStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status_message: Option<String>,
    /// In ISO 8601, by the server's clock.
    pub(crate) created_at: String,
    pub(crate) last_updated_at: String,
    /// How long after its creation the server may forget it. `None` is never.
    pub(crate) ttl_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) poll_interval_ms: Option<u64>,
    /// The questions that are open, by key, if it requires input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) input_requests: Option<Box<RawValue>>,
    /// The request's result, if it has completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<Box<RawValue>>,
    /// The request's error, if it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<RpcError>,
}

impl Task {
    /// Reads either form. `None` if it has no id, or a status that the protocol doesn't have.
    pub(crate) fn read(task: &Object<'_>) -> Option<Self> {
        let millis = |key, legacy_key| read_millis(task, key).or(read_millis(task, legacy_key));
        Some(Self {
            task_id: task.text("taskId")?,
            status: task.read("status")?,
            status_message: task.text("statusMessage"),
            created_at: task.text("createdAt").unwrap_or_default(),
            last_updated_at: task.text("lastUpdatedAt").unwrap_or_default(),
            ttl_ms: millis("ttlMs", "ttl"),
            poll_interval_ms: millis("pollIntervalMs", "pollInterval"),
            input_requests: task.present("inputRequests").map(ToOwned::to_owned),
            result: task.present("result").map(ToOwned::to_owned),
            error: task.present("error").map(RpcError::read),
        })
    }

    /// In the form of 2025-11-25, which leaves questions and the outcome to `tasks/result`.
    pub(crate) fn to_legacy(&self) -> Box<RawValue> {
        let task = Object::default()
            .with("taskId", &self.task_id)
            .with("status", &self.status)
            .with_some("statusMessage", self.status_message.as_ref())
            .with("createdAt", &self.created_at)
            .with("lastUpdatedAt", &self.last_updated_at)
            .with("ttl", &self.ttl_ms)
            .with_some("pollInterval", self.poll_interval_ms);
        to_raw(&task)
    }
}

/// The schemas say `number`, so `500.0` is as good as `500`.
fn read_millis(task: &Object<'_>, key: &str) -> Option<u64> {
    let millis: f64 = task.read(key)?;
    (millis >= 0.0).then_some(millis as u64)
}

/// Whether 2026-07-28 `capabilities`, a client's or a server's, have the extension.
pub(crate) fn has_extension(capabilities: &Object<'_>) -> bool {
    capabilities.object("extensions").is_some_and(|all| all.present(EXTENSION).is_some())
}

/// `capabilities` with the extension added. `None` if they are no object.
pub(crate) fn with_extension(capabilities: &RawValue) -> Option<Box<RawValue>> {
    let capabilities = Object::parse(capabilities)?;
    let extensions = capabilities.object("extensions").unwrap_or_default();
    let extensions = to_raw(&extensions.with(EXTENSION, &Object::default()));
    Some(to_raw(&capabilities.with("extensions", &extensions)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Option<Task> {
        Task::read(&Object::parse_text(json).unwrap())
    }

    #[test]
    fn each_form_becomes_the_other() {
        let start = r#"{"taskId":"t","status":"working","createdAt":"a","lastUpdatedAt":"b""#;
        let modern = format!(r#"{start},"ttlMs":null,"pollIntervalMs":300}}"#);
        let legacy = format!(r#"{start},"ttl":null,"pollInterval":300}}"#);
        assert_eq!(read(&modern).unwrap().to_legacy().get(), legacy);
        assert_eq!(to_raw(&read(&legacy).unwrap()).get(), modern);
    }

    #[test]
    fn a_time_that_is_no_time_is_left_out() {
        let task = read(r#"{"taskId":"t","status":"working","ttlMs":-1,"pollIntervalMs":5e2}"#);
        let task = task.unwrap();
        assert_eq!((task.ttl_ms, task.poll_interval_ms), (None, Some(500)));
    }

    #[test]
    fn a_task_has_an_id_and_a_known_status() {
        assert!(read(r#"{"status":"working"}"#).is_none());
        assert!(read(r#"{"taskId":"t","status":"asleep"}"#).is_none());
    }
}
