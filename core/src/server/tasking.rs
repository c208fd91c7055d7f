//! What a service and its endpoint tell each other about running a call as a task.
//!
//! A service only says that the call is to go on as one. The endpoint then gives the caller the task,
//! and asks the service again in the background, round by round, until it has a result.

use std::sync::Mutex;

use serde_json::json;
use serde_json::value::RawValue;

use super::inbound::Inbound;
use super::results;
use crate::base::json::Object;
use crate::base::sync::lock;
use crate::wire::{RpcError, task};

/// Whether a request may become a task.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskOffer {
    #[default]
    None,
    /// It is from 2026-07-28, where the caller's capabilities say so and the service decides.
    IfDeclared,
    /// It is from 2025-11-25, and its caller asked for one.
    Asked,
    /// It is the background part of one.
    Running,
}

/// How a call goes on in the background.
pub(crate) struct Continuation {
    /// The next round's [`Inbound::state`]. No caller sees it.
    pub(crate) state: Option<String>,
    pub(crate) work: Work,
}

/// Where a call's work is when it becomes a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "gateway"), allow(dead_code))]
pub(crate) enum Work {
    NotBegun,
    /// It has begun, and ends with this process.
    Here,
    /// It has begun somewhere that any replica can reach, given the state.
    Elsewhere,
}

#[derive(Default)]
pub(crate) struct Tasking {
    pub(crate) offer: TaskOffer,
    continuation: Mutex<Option<Continuation>>,
    /// What the service wants to know again when the task is read.
    subject: Mutex<Option<Box<RawValue>>>,
}

impl Tasking {
    pub(super) fn take_continuation(&self) -> Option<Continuation> {
        lock(&self.continuation).take()
    }

    pub(super) fn subject(&self) -> Option<Box<RawValue>> {
        lock(&self.subject).clone()
    }

    /// Says what the task is about. See [`Service::may_read_task`](super::inbound::Service::may_read_task).
    pub(crate) fn set_subject(&self, subject: Box<RawValue>) {
        *lock(&self.subject) = Some(subject);
    }

    /// Has the call go on as a task. The service returns what this gives, which no caller gets.
    pub(crate) fn continue_with(&self, continuation: Continuation) -> Box<RawValue> {
        *lock(&self.continuation) = Some(continuation);
        results::complete(Object::default())
    }
}

impl Inbound {
    /// Whether the caller can be given a task for this request.
    pub(crate) fn takes_a_task(&self) -> bool {
        match self.tasking.offer {
            TaskOffer::IfDeclared => {
                // The search spares most calls the parsing.
                self.capabilities.get().contains("tasks")
                    && task::has_extension(&Object::parse(&self.capabilities).unwrap_or_default())
            }
            TaskOffer::Asked => true,
            TaskOffer::None | TaskOffer::Running => false,
        }
    }
}

/// The error for a 2026-07-28 request that needs the extension, and doesn't declare it.
pub(crate) fn missing_extension() -> RpcError {
    let required = json!({ "extensions": { task::EXTENSION: {} } });
    let message = format!("This needs the client capability {required}");
    RpcError::new(RpcError::MISSING_CAPABILITY, message)
        .with_data(&json!({ "requiredCapabilities": required }))
}
