//! The [`Ranker`](pegboard_core::ports::Ranker) port as in-memory BM25 indexes.
//!
//! They save nothing. Only the command line, which searches once and exits, keeps its index on disk.

mod fielded;
mod plain;
mod postings;
mod saved;
mod vocabulary;

pub use fielded::Bm25f;
pub use plain::Bm25;
#[doc(hidden)]
pub use saved::SavedBm25f;
