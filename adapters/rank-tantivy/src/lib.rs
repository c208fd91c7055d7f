//! The [`Ranker`] port on tantivy, in memory or in a folder.
//!
//! The unit of change is one server's tools. Each commit records a digest for every server, so
//! opening the folder again indexes only the servers whose digest differs. The folder holds nothing
//! that the catalogue doesn't, so the cure for any damage is to build it again.

mod fields;
mod folder;
mod searcher;
mod update;

use std::path::PathBuf;

use pegboard_core::ports::{Document, Index, RankError, Ranker};
use pegboard_core::search::NamesFirst;

/// Search with tantivy's BM25, over the same fields, stems and synonyms as `bm25f`.
#[derive(Debug, Clone)]
pub struct Tantivy {
    folder: Option<PathBuf>,
}

impl Tantivy {
    /// An index that is built anew for each catalogue.
    pub fn in_memory() -> Self {
        Self { folder: None }
    }

    /// An index that is kept in `folder`, which any number of processes may share.
    ///
    /// It follows the latest catalogue, so programs with different servers should each have their own.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }
}

impl Ranker for Tantivy {
    fn index(&self, documents: &[Document<'_>]) -> Result<Box<dyn Index>, RankError> {
        let catalogue = update::Catalogue::new(documents);
        let searcher = match &self.folder {
            Some(folder) => folder::open(folder, &catalogue)
                .map_err(|error| RankError::new(format!("{}: {error}", folder.display()))),
            None => fields::builder()
                .create_in_ram()
                .and_then(|index| catalogue.apply(&index))
                .map_err(RankError::new),
        };
        Ok(Box::new(NamesFirst::new(documents, searcher?)))
    }
}
