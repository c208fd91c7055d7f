//! How far a call has come.

use crate::wire::{Notification, method};

/// A report from a running call.
///
/// ```
/// let progress = pegboard_core::Progress::new(3.0).of(10.0).with_message("Copying");
/// assert_eq!(progress.total, Some(10.0));
/// ```
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// How much is done, in any unit.
    pub progress: f64,
    /// How much there is to do, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// What is happening.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Progress {
    /// A report that `progress` units are done.
    pub fn new(progress: f64) -> Self {
        Self { progress, total: None, message: None }
    }

    /// Says how many units there are.
    #[must_use]
    pub fn of(mut self, total: f64) -> Self {
        self.total = Some(total);
        self
    }

    /// Says what is happening.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    pub(crate) fn read(notification: &Notification) -> Option<Self> {
        if notification.method != method::PROGRESS {
            return None;
        }
        let fields = notification.fields();
        Some(Self {
            progress: fields.read("progress")?,
            total: fields.read("total"),
            message: fields.text("message"),
        })
    }
}
