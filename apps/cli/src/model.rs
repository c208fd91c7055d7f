//! Where the embedding model is, and what to say if it is nowhere.

use std::path::PathBuf;

use pegboard::adapters::MiniLm;
use pegboard::config::{Config, Folders};

use crate::output::Output;
use crate::program;

/// The folder that a setting names. Otherwise the cache, unless only the wheel has the model.
pub(crate) fn folder(config: &Config, folders: &Folders) -> PathBuf {
    if let Some(named) = &config.model_dir {
        return named.clone();
    }
    let pulled = folders.model();
    if !MiniLm::new(&pulled).is_present()
        && let Some(bundled) = program::bundled_model()
        && MiniLm::new(&bundled).is_present()
    {
        return bundled;
    }
    pulled
}

/// Search works without it, so this is only a note. Whoever chose a ranker by words gets none.
pub(crate) fn note_if_missing(config: &Config, folders: &Folders, output: &Output) {
    let would_be_used = matches!(config.ranker.as_deref(), None | Some("auto" | "hybrid"));
    if would_be_used && !MiniLm::new(folder(config, folders)).is_present() {
        output.note(
            "the search model is missing. With it, search finds a tool by meaning, whatever words you use, and says when nothing fits well. `pegboard model pull` downloads it (23 MB). It runs on this machine.",
        );
    }
}
