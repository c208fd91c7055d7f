//! The revisions of the protocol.

use std::fmt;

/// A revision of the Model Context Protocol that Pegboard speaks. Later ones compare greater.
///
/// ```
/// use pegboard_core::wire::ProtocolVersion;
///
/// let offered = ["2025-03-26", "2025-11-25", "2099-01-01"].map(String::from);
/// let version = ProtocolVersion::newest_shared(&offered).unwrap();
/// assert_eq!(version, ProtocolVersion::V2025_11_25);
/// assert!(!version.is_modern());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(transparent)]
pub struct ProtocolVersion(&'static str);

impl ProtocolVersion {
    /// The revision with no handshake and no session.
    pub const V2026_07_28: Self = Self("2026-07-28");
    /// The last revision that starts with `initialize`.
    pub const V2025_11_25: Self = Self("2025-11-25");
    /// Every revision, the newest first.
    pub const ALL: &[Self] = &[
        Self::V2026_07_28,
        Self::V2025_11_25,
        Self("2025-06-18"),
        Self("2025-03-26"),
        Self("2024-11-05"),
    ];

    /// The revision named `date`, if Pegboard speaks it.
    pub fn parse(date: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|version| version.0 == date)
    }

    /// The newest of `dates` that Pegboard speaks.
    pub fn newest_shared(dates: &[String]) -> Option<Self> {
        dates.iter().filter_map(|date| Self::parse(date)).max()
    }

    /// The revision's date, such as `2026-07-28`.
    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// Whether each request carries its own version and capabilities.
    pub fn is_modern(self) -> bool {
        self >= Self::V2026_07_28
    }
}

impl fmt::Display for ProtocolVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
