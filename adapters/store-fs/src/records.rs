//! Records as files.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use pegboard_core::ports::{Count, RecordKey, RecordLock, RecordStore};

use crate::{counters, if_present, pruning, write_atomically};

/// The kinds of record that core makes again when one is missing.
const CACHES: [&str; 5] = ["catalogue", "vectors", "index", "skill-file", "itself"];
/// Ended counts are removed each time that this many have begun, since a gateway may run for months.
const COUNTS_BETWEEN_PRUNINGS: u64 = 1000;

/// Records as files, at `<root>/<kind>/<id>`, that only their owner can read.
#[derive(Debug, Clone)]
pub struct FsStore {
    root: PathBuf,
    counts_begun: Arc<AtomicU64>,
}

impl FsStore {
    /// How long [`prune`](Self::prune) keeps a cached record that nothing reads or writes.
    pub const UNUSED_FOR: Duration = pruning::DAY.saturating_mul(90);

    /// A store in the folder `root`, which is created on the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), counts_begun: Arc::default() }
    }

    /// Removes day-old temporary files, counts that have ended, and the catalogues, vectors and other
    /// cached records that have gone [unused](Self::UNUSED_FOR). Sign-ins, tokens, trust and
    /// records of your own kinds always stay.
    ///
    /// It looks into each folder in the root, and passes over what it can't remove. Other processes
    /// may use the store meanwhile.
    pub fn prune(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pruning::remove_temporary_files(&entry.path());
                counters::remove_ended(&entry.path(), SystemTime::now());
            }
        }
        for kind in CACHES {
            let is_record = |name: &str| RecordKey::from_parts(kind, name).is_some();
            pruning::remove_old(&self.root.join(kind), Self::UNUSED_FOR, is_record);
        }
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
        let path = self.path(key);
        let Some(file) = if_present(File::open(&path))? else { return Ok(None) };
        let metadata = file.metadata()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(metadata.len().try_into().unwrap_or(usize::MAX))?;
        // A record is never written in place, so its size holds. Saying it spares three system calls.
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        pruning::mark_as_used(&path, &metadata);
        Ok(Some(bytes))
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        write_atomically(&self.create_folder(key)?, key.id(), bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        // Reading also renews its time, so it isn't pruned while it has a temporary name.
        let Some(bytes) = self.get(key)? else { return Ok(None) };
        let path = self.path(key);
        // This makes no new file, for which a full disk has no room.
        let claimed = tempfile::Builder::new()
            .make_in(self.root.join(key.kind()), |temporary| fs::rename(&path, temporary));
        match if_present(claimed) {
            // There is no room even for a name. Nobody can have replaced the record, then.
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                Ok(if_present(fs::remove_file(&path))?.map(|()| bytes))
            }
            claimed => claimed?.map(|claimed| fs::read(claimed.path())).transpose(),
        }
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

    fn increment(&self, key: &RecordKey, window: Duration, now: SystemTime) -> io::Result<Count> {
        let path = self.path(key).with_extension(counters::EXTENSION);
        let count = match if_present(counters::increment(&path, window, now))? {
            Some(count) => count,
            None => {
                self.create_folder(key)?;
                counters::increment(&path, window, now)?
            }
        };
        if count.total == 1 {
            let begun = self.counts_begun.fetch_add(1, Ordering::Relaxed) + 1;
            if begun.is_multiple_of(COUNTS_BETWEEN_PRUNINGS) {
                // The call that is being counted shouldn't wait for this.
                let folder = self.root.join(key.kind());
                thread::Builder::new().spawn(move || counters::remove_ended(&folder, now)).ok();
            }
        }
        Ok(count)
    }
}
