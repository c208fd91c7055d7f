//! What every floor needs: JSON, text, limits and secrets.

pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod secrets;
pub(crate) mod spelling;
pub(crate) mod sync;
pub mod text;
