//! What every floor needs: JSON, text, limits and secrets.

#[cfg(feature = "gateway")]
pub(crate) mod encoded;
pub(crate) mod excerpt;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod reply_budget;
pub(crate) mod secrets;
pub(crate) mod shared_json;
pub(crate) mod spelling;
#[cfg(feature = "gateway")]
pub(crate) mod surrogates;
pub(crate) mod sync;
pub mod text;
