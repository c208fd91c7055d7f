//! What one command leaves for the next: where a server last ran, and where an id came from.
//!
//! They are in the cache, since losing one costs only a note, or a flag that must be typed.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use pegboard::config::Folders;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::place::short_digest;
use crate::pruning::{DAY, age_of, remove_old};

const FORMAT: u32 = 1;
pub(super) const KEPT_FOR: Duration = DAY.saturating_mul(30);

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    value: T,
}

/// One small file, which need not exist.
pub(super) struct Memo {
    folder: PathBuf,
    name: String,
}

impl Memo {
    pub(super) fn new(folders: &Folders, key: &[&str]) -> Self {
        Self { folder: folders.cache.join("memos"), name: short_digest(&format!("{key:?}")) }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let record: Record<T> = serde_json::from_slice(&fs::read(self.path()).ok()?).ok()?;
        (record.format == FORMAT).then_some(record.value)
    }

    pub(super) fn write(&self, value: impl Serialize) {
        if !self.path().exists() {
            remove_old(&self.folder, KEPT_FOR, |_| true);
        }
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let file = tempfile::NamedTempFile::new_in(&self.folder)?;
            fs::write(&file, serde_json::to_vec(&Record { format: FORMAT, value })?)?;
            file.persist(self.path())?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::debug!("can't write {}: {error}", self.path().display());
        }
    }

    /// Says whether it was there.
    pub(super) fn remove(&self) -> bool {
        fs::remove_file(self.path()).is_ok()
    }

    /// How long ago it was written.
    pub(super) fn age(&self) -> Option<Duration> {
        age_of(&self.path())
    }
}
