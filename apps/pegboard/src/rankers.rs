//! The built-in rankers, by the names that settings and flags use.

use std::path::PathBuf;
use std::sync::Arc;

use pegboard_core::ports::{Ranker, RecordStore, Runtime};

use crate::BuildError;

/// The names of the rankers whose features are on. `auto` also works: it is `hybrid` where the
/// model is present, and otherwise `bm25f`.
pub const RANKERS: &[&str] = &[
    #[cfg(feature = "bm25")]
    "bm25",
    #[cfg(feature = "bm25")]
    "bm25f",
    #[cfg(feature = "tantivy")]
    "tantivy",
    #[cfg(feature = "minilm")]
    "hybrid",
];

pub(crate) type OnProgress = dyn Fn(usize, usize) + Send + Sync;

/// What a built-in ranker may use.
#[derive(Clone, Default)]
#[allow(dead_code, reason = "each feature reads its own")]
pub(crate) struct RankerParts {
    /// A folder for an index.
    pub(crate) cache: Option<PathBuf>,
    pub(crate) model: Option<PathBuf>,
    pub(crate) store: Option<Arc<dyn RecordStore>>,
    /// Where to embed in the background. Without it, a search waits.
    pub(crate) background: Option<Arc<dyn Runtime>>,
    pub(crate) on_progress: Option<Arc<OnProgress>>,
    /// Names this build of a program that searches once and exits.
    pub(crate) one_search_by: Option<String>,
}

impl RankerParts {
    pub(crate) fn ranker(&self, name: &str) -> Result<Arc<dyn Ranker>, BuildError> {
        match name {
            #[cfg(feature = "minilm")]
            "auto" if let Some(hybrid) = self.hybrid() => Ok(Arc::new(hybrid.optional())),
            "auto" => self.ranker(
                ["bm25f", "tantivy"]
                    .iter()
                    .find(|name| RANKERS.contains(name))
                    .ok_or(BuildError::NoRanker)?,
            ),
            #[cfg(feature = "bm25")]
            "bm25" => Ok(Arc::new(crate::adapters::Bm25::new())),
            #[cfg(feature = "bm25")]
            "bm25f" => Ok(self.bm25f()),
            #[cfg(feature = "tantivy")]
            "tantivy" => {
                use crate::adapters::Tantivy;
                Ok(Arc::new(
                    self.cache.as_ref().map_or_else(Tantivy::in_memory, Tantivy::in_folder),
                ))
            }
            #[cfg(feature = "minilm")]
            "hybrid" => {
                Ok(Arc::new(self.hybrid().ok_or_else(|| BuildError::NoModel(self.model.clone()))?))
            }
            _ => Err(BuildError::UnknownRanker(name.to_owned())),
        }
    }

    #[cfg(feature = "bm25")]
    fn bm25f(&self) -> Arc<dyn Ranker> {
        match (&self.store, &self.one_search_by) {
            (Some(store), Some(build)) => {
                Arc::new(pegboard_rank_bm25::SavedBm25f::new(Arc::clone(store), build))
            }
            _ => Arc::new(crate::adapters::Bm25f::new()),
        }
    }

    #[cfg(feature = "minilm")]
    fn hybrid(&self) -> Option<crate::search::Hybrid> {
        use crate::adapters::MiniLm;

        let model = Some(MiniLm::new(self.model.as_ref()?)).filter(MiniLm::is_present)?;
        if self.one_search_by.is_some() {
            model.preload();
        }
        let mut hybrid = crate::search::Hybrid::new(self.bm25f(), model);
        if let Some(store) = self.store.clone() {
            hybrid = hybrid.saving_in(store);
        }
        if let Some(runtime) = self.background.clone() {
            hybrid = hybrid.in_background(runtime);
        }
        if let Some(report) = self.on_progress.clone() {
            hybrid = hybrid.on_progress(move |done, total| report(done, total));
        }
        Some(hybrid)
    }
}
