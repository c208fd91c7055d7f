//! How a tool compares with its server's pin, and what its claim to be read-only is then worth.

use super::ToolDefinition;
use crate::base::text::visible;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum PinStatus {
    /// It is as in the pin, or its server is of a kind that has none.
    #[default]
    Pinned,
    New,
    Changed {
        was_read_only: bool,
    },
    /// The pin can't be read just now.
    Unknown,
}

impl ToolDefinition {
    /// Whether it is new or changed since its server was pinned, and no one has
    /// [accepted](crate::Toolkit::accept) that. It is also true while the pin can't be read.
    pub fn needs_review(&self) -> bool {
        self.pin_status() != PinStatus::Pinned
    }

    pub(crate) fn warn_if_unreviewed(&self) {
        let what = match self.pin_status() {
            PinStatus::New => "is new",
            PinStatus::Changed { .. } => "has changed",
            PinStatus::Pinned | PinStatus::Unknown => return,
        };
        let name = visible(&self.full_name(), 200);
        let server = self.server();
        tracing::warn!(
            "{name} {what} since its server was pinned. See it with `pegboard review {server}`."
        );
    }

    /// Whether it is read-only for a caller who reaches nothing else.
    pub(crate) fn is_pinned_as_read_only(&self) -> bool {
        self.is_read_only() && !self.needs_review()
    }

    /// A tool that wrote doesn't get past `policy.writes` by claiming that it no longer does.
    pub(crate) fn is_read_only_for_policy(&self) -> bool {
        match self.pin_status() {
            PinStatus::Changed { was_read_only: false } | PinStatus::Unknown => false,
            _ => self.is_read_only(),
        }
    }
}
