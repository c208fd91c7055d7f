//! The built-in rankers, by the names that settings and flags use.

use std::path::Path;
use std::sync::Arc;

use pegboard_core::ports::Ranker;

use crate::BuildError;

/// The names of the rankers whose features are on, the best first. `auto` also works, and means
/// the best that can be used.
pub const RANKERS: &[&str] = &[
    #[cfg(feature = "bm25")]
    "bm25",
    #[cfg(feature = "tantivy")]
    "tantivy",
];

/// `cache` is where a ranker may keep its index.
#[allow(unused_variables, reason = "only some features keep an index")]
pub(crate) fn by_name(name: &str, cache: Option<&Path>) -> Result<Arc<dyn Ranker>, BuildError> {
    match name {
        "auto" => by_name(RANKERS.first().ok_or(BuildError::NoRanker)?, cache),
        #[cfg(feature = "bm25")]
        "bm25" => Ok(Arc::new(crate::adapters::Bm25::new())),
        #[cfg(feature = "tantivy")]
        "tantivy" => {
            use crate::adapters::Tantivy;
            Ok(Arc::new(cache.map_or_else(Tantivy::in_memory, Tantivy::in_folder)))
        }
        _ => Err(BuildError::UnknownRanker(name.to_owned())),
    }
}
