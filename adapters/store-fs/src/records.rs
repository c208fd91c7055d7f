//! Records as files.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::path::PathBuf;

use pegboard_core::ports::{RecordKey, RecordLock, RecordStore};
use tempfile::NamedTempFile;

use crate::{if_present, write_atomically};

/// Records as files, at `<root>/<kind>/<id>`, that only their owner can read.
#[derive(Debug, Clone)]
pub struct FsStore {
    root: PathBuf,
}

impl FsStore {
    /// A store in the folder `root`, which is created on the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn path(&self, key: &RecordKey) -> PathBuf {
        self.root.join(key.kind()).join(key.id())
    }

    fn create_folder(&self, key: &RecordKey) -> io::Result<PathBuf> {
        let folder = self.root.join(key.kind());
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
        };
        builder.recursive(true).create(&folder).map_err(named)?;
        Ok(folder)
    }
}

impl RecordStore for FsStore {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        if_present(fs::read(self.path(key)))
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        write_atomically(&self.create_folder(key)?, key.id(), bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        let claimed = NamedTempFile::new_in(self.create_folder(key)?)?.into_temp_path();
        if_present(fs::rename(self.path(key), &claimed))?.map(|()| fs::read(&claimed)).transpose()
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        let mut keys = Vec::new();
        for entry in if_present(fs::read_dir(self.root.join(kind)))?.into_iter().flatten() {
            keys.extend(RecordKey::from_parts(kind, &entry?.file_name().to_string_lossy()));
        }
        Ok(keys)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        self.create_folder(key)?;
        // The record's own file is replaced by every write, so the lock needs one that stays.
        let file = File::create(self.path(key).with_extension("lock"))?;
        file.lock()?;
        Ok(RecordLock::new(file))
    }
}
