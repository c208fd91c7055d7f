//! The `[diagnostics]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

/// Whether there are diagnostics, and what they may read.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DiagnosticsSettings {
    /// Unless it is set, they are on if there is a log.
    pub enabled: Option<bool>,
    /// How much one question may read.
    pub read_bytes: Option<u64>,
    /// By the name that callers use.
    pub logs: BTreeMap<String, LogFile>,
}

/// A log that callers may ask about.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LogFile {
    /// The file.
    pub path: PathBuf,
    /// How its lines are written.
    pub format: LogFormat,
}

/// How a log's lines are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LogFormat {
    /// A web server's access log, common or combined.
    #[serde(alias = "common")]
    Combined,
    /// One JSON object a line.
    Json,
    /// Text with a leading timestamp.
    Text,
}

impl DiagnosticsSettings {
    pub(crate) fn override_with(&mut self, later: Self) {
        self.enabled = later.enabled.or(self.enabled);
        self.read_bytes = later.read_bytes.or(self.read_bytes);
        self.logs.extend(later.logs);
    }
}
