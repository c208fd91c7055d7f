//! Search and call the tools of many Model Context Protocol servers.
//!
//! This crate is the one place that chooses adapters. Each is a Cargo feature, and the [`Builder`]
//! wires those that are on, unless it is given your own. All the rules live in `pegboard-core`,
//! which is re-exported here.
//!
//! ```no_run
//! use pegboard::{config::Config, json};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let toolkit = pegboard::builder().config(Config::from_file("mcp.json")?).build()?;
//!     for hit in toolkit.search("read a file").await? {
//!         println!("{}", hit.tool.full_name());
//!     }
//!     let result = toolkit.call("files/read_text_file", json!({ "path": "notes.txt" })).await?;
//!     println!("{}", result.text());
//!     toolkit.shutdown().await;
//!     Ok(())
//! }
//! ```

#[cfg(feature = "bench")]
pub mod bench;
mod builder;
#[cfg(feature = "demo")]
pub mod demo;
#[cfg(feature = "diagnostics")]
pub mod diagnostics;
mod rankers;
#[cfg(feature = "config")]
pub mod store;

pub use builder::{BuildError, Builder};
#[cfg(feature = "config")]
pub use pegboard_config as config;
pub use pegboard_core::*;
pub use rankers::RANKERS;
pub use serde_json::json;

/// The adapters whose features are on.
pub mod adapters {
    #[cfg(feature = "jwt")]
    pub use pegboard_auth_jwt as jwt;
    #[cfg(feature = "oauth")]
    pub use pegboard_auth_oauth::{Loopback, OAuth};
    #[cfg(feature = "minilm")]
    pub use pegboard_embed_minilm::{self as minilm, MiniLm};
    #[cfg(feature = "reqwest")]
    pub use pegboard_http_reqwest::ReqwestClient;
    #[cfg(feature = "surf")]
    pub use pegboard_http_surf::SurfClient;
    #[cfg(feature = "bm25")]
    pub use pegboard_rank_bm25::{Bm25, Bm25f};
    #[cfg(feature = "tantivy")]
    pub use pegboard_rank_tantivy::Tantivy;
    #[cfg(feature = "async-std")]
    pub use pegboard_runtime_async_std::AsyncStdRuntime;
    #[cfg(feature = "tokio")]
    pub use pegboard_runtime_tokio::TokioRuntime;
    #[cfg(feature = "sandbox")]
    pub use pegboard_sandbox_landlock::LandlockSandboxer;
    #[cfg(feature = "axum")]
    pub use pegboard_serve_axum as axum;
    #[cfg(feature = "fs")]
    pub use pegboard_store_fs::{FsSkillStore, FsStore, SkillFolders};
    #[cfg(feature = "memory")]
    pub use pegboard_store_memory::{MemorySkills, MemoryStore};
    #[cfg(feature = "valkey")]
    pub use pegboard_store_valkey::{self as valkey, ValkeyStore};
}

/// Starts building a [`Toolkit`].
pub fn builder() -> Builder {
    Builder::default()
}
