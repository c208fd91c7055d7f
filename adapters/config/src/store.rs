//! The `[store]` table.

use serde::Deserialize;

/// Where the records that a team shares are kept.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StoreSettings {
    /// The address of a Valkey or Redis server. Without one, records are files.
    pub url: Option<String>,
}

/// What one file sets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreTable {
    url: Option<String>,
}

impl StoreSettings {
    pub(crate) fn override_with(&mut self, later: StoreTable) {
        self.url = later.url.or(self.url.take());
    }
}
