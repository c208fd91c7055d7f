//! The [`Embedder`] port on all-MiniLM-L6-v2, run on the CPU by rten.
//!
//! The model's two files are pinned by their SHA-256, which is checked when they are downloaded
//! and again when they are loaded. So the model's name alone says which vectors it gives, and a
//! search whose vectors are saved need not load it until there is a query.

mod download;
mod files;
mod in_place;
mod network;
mod tokenizer;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread;

pub use download::{DownloadError, HUB};
use network::Network;
use pegboard_core::ports::{Embedder, RankError};
use rten::ThreadPool;

/// More threads than this gain little, and would take a desktop's attention.
const MOST_THREADS: usize = 4;

/// all-MiniLM-L6-v2, quantised to 8 bits: 23 MB, 384 dimensions, English. Cloning is cheap.
#[derive(Clone)]
pub struct MiniLm {
    folder: PathBuf,
    loaded: Arc<OnceLock<Result<Loaded, RankError>>>,
}

struct Loaded {
    network: Network,
    /// The model is too small to share one inference among threads, so each has a pool of one.
    pools: Vec<Arc<ThreadPool>>,
}

impl MiniLm {
    /// The model in `folder`, which is laid out as the repository Xenova/all-MiniLM-L6-v2 is, or
    /// has its two files side by side. Nothing is read until the first text.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), loaded: Arc::default() }
    }

    /// Whether its files are there. They may still be damaged.
    pub fn is_present(&self) -> bool {
        files::ALL.iter().all(|file| file.path_in(&self.folder).is_file())
    }

    /// Begins to load the model on a thread of its own, for a program that is about to search. A
    /// failure is reported when the model is first used.
    pub fn preload(&self) {
        let model = self.clone();
        thread::Builder::new().spawn(move || model.loaded().is_ok()).ok();
    }

    fn loaded(&self) -> Result<&Loaded, RankError> {
        let load = || {
            let threads =
                thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
            let pools = (0..threads).map(|_| Arc::new(ThreadPool::with_num_threads(1))).collect();
            Ok(Loaded { network: Network::load(&self.folder)?, pools })
        };
        self.loaded.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

impl Embedder for MiniLm {
    fn related_above(&self) -> f32 {
        0.3
    }

    fn model(&self) -> &str {
        "all-MiniLM-L6-v2, int8, 128 tokens, mean"
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
        let Loaded { network, pools } = self.loaded()?;
        let share = |texts: &[&str], pool| {
            texts.iter().map(|text| network.embed(text, pool)).collect::<Result<Vec<_>, _>>()
        };
        thread::scope(|scope| {
            let shares = texts.chunks(texts.len().div_ceil(pools.len()).max(1)).zip(pools);
            let running: Vec<_> =
                shares.map(|(texts, pool)| scope.spawn(move || share(texts, pool))).collect();
            let done = running
                .into_iter()
                .map(|thread| thread.join().map_err(|_| RankError::new("the model panicked"))?);
            Ok(done.collect::<Result<Vec<_>, RankError>>()?.concat())
        })
    }

    fn embed_query(&self, query: &str) -> Result<Vec<f32>, RankError> {
        let Loaded { network, pools } = self.loaded()?;
        // Batches fill the pools from the first, so the last is the likeliest to be free.
        let mut vector = network.embed(query, &pools[pools.len() - 1])?;
        if network.tokenizer.is_noise(query) {
            vector.fill(0.0);
        }
        Ok(vector)
    }
}

impl fmt::Debug for MiniLm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MiniLm").field("folder", &self.folder).finish_non_exhaustive()
    }
}
