//! One difference between a server's tools and its pin.

/// A tool that is not as it was pinned.
///
/// Its definitions are JSON on several lines, with sorted keys, and have only what a pin covers.
/// They are the server's own text, so make them [`visible`](crate::text::visible).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolChange {
    /// The server's own name for the tool.
    pub tool: String,
    /// What has happened to it.
    pub kind: ChangeKind,
    /// The definition in the pin. A new tool has none.
    pub pinned: Option<String>,
    /// The definition as it was last listed. A removed tool has none.
    pub current: Option<String>,
}

/// How a tool differs from its server's pin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The pin has no tool of this name.
    New,
    /// The pin has another definition.
    Changed,
    /// Only the pin has it.
    Removed,
}

impl ChangeKind {
    /// The name used in JSON output, such as `changed`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Removed => "removed",
        }
    }
}
