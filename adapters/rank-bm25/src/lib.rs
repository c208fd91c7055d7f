//! The [`Ranker`](pegboard_core::ports::Ranker) port as in-memory BM25 indexes.
//!
//! Building takes about as long as reading a saved index would, so nothing is saved, and nothing
//! can be stale or damaged.

mod fielded;
mod plain;
mod vocabulary;

pub use fielded::Bm25f;
pub use plain::Bm25;
