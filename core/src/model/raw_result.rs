//! The result of a request that has no type of its own here.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// What [`Toolkit::request`](crate::Toolkit::request) gives. It serializes as the server sent it.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct RawResult(pub(crate) Box<RawValue>);

impl RawResult {
    /// The whole result, as sent.
    pub fn raw(&self) -> &RawValue {
        &self.0
    }

    /// Reads the result as a `T`.
    ///
    /// # Errors
    /// If it doesn't have the shape of a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.0.get())
    }
}
