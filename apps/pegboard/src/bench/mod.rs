//! Comparing rankers on one catalogue: quality, build time and latency.

mod dataset;
mod measure;

use std::path::Path;
use std::sync::Arc;

pub use dataset::{BadLine, Dataset};
pub use measure::{Quality, Report};
use pegboard_core::ports::Ranker;

use crate::BuildError;
use crate::rankers::RankerParts;

/// One of the built-in [`RANKERS`](crate::RANKERS), with nothing saved and nothing left to the
/// background, so that its whole build is measured. `hybrid` finds its model in `model`, and calls
/// `on_progress(done, total)` as it embeds.
pub fn cold_ranker(
    name: &str,
    model: &Path,
    on_progress: impl Fn(usize, usize) + Send + Sync + 'static,
) -> Result<Arc<dyn Ranker>, BuildError> {
    RankerParts {
        model: Some(model.to_owned()),
        on_progress: Some(Arc::new(on_progress)),
        ..RankerParts::default()
    }
    .ranker(name)
}
