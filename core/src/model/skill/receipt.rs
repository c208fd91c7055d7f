//! The record of what was pulled into a folder.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::LOCAL;

pub(crate) const FORMAT: u32 = 1;

/// Each file's digest and size, by its path. A folder that is not there has none.
pub(crate) type Contents = BTreeMap<String, (String, u64)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) format: u32,
    pub(crate) server: String,
    pub(crate) uri: String,
    /// What the folder may hold: one version, or two while it is being replaced.
    pub(crate) versions: Vec<Contents>,
}

impl Receipt {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |error| format!("is damaged: {error}");
        let Versioned { format } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!("has the format {format}, which this Pegboard doesn't know"));
        }
        let receipt: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        if receipt.versions.first().is_none_or(Contents::is_empty) {
            return Err("is damaged: it names no file".to_owned());
        }
        Ok(receipt)
    }
}

pub(crate) fn is_of_local_skill(receipt: &[u8]) -> bool {
    Receipt::read(receipt).is_ok_and(|receipt| receipt.server == LOCAL)
}
