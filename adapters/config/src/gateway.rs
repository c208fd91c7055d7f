//! The `[gateway]` table.

use serde::Deserialize;

/// Who may use a gateway over HTTP, besides those with its own tokens.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GatewaySettings {}

impl GatewaySettings {
    pub(crate) fn override_with(&mut self, _later: Self) {}
}
