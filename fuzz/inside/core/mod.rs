//! Fuzz targets for core's private parsers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a target reports a finding by panicking")]

pub mod json;
pub mod schema;
pub mod text;
pub mod wire;

use serde_json::Value;
use serde_json::value::RawValue;

/// `None` if `text` is not JSON.
pub(crate) fn raw(text: &str) -> Option<&RawValue> {
    serde_json::from_str(text).ok()
}

/// `None` if serde_json refuses it: for a lone surrogate, a number such as `1e999`, or its depth.
pub(crate) fn decoded(json: &RawValue) -> Option<Value> {
    serde_json::from_str(json.get()).ok()
}
