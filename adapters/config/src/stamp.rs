//! Telling from a file's metadata whether it has changed.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How long a file's time may stand still: a tick of the kernel, or FAT's two seconds.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamp {
    Missing(ErrorKind),
    File(FileStamp),
    /// A folder or a pipe, or a file of which only the presence matters.
    Present,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileStamp {
    modified: SystemTime,
    size: u64,
    /// Its number and when it last changed, which a copy that keeps the time can't keep.
    inode: Option<(u64, i64, i64)>,
}

impl Stamp {
    pub(crate) fn of_contents(path: &Path) -> Self {
        match path.metadata() {
            Ok(file) if file.is_file() => Self::File(FileStamp {
                modified: file.modified().unwrap_or(UNIX_EPOCH),
                size: file.len(),
                inode: inode(&file),
            }),
            Ok(_) => Self::Present,
            Err(error) => Self::Missing(error.kind()),
        }
    }

    pub(crate) fn of_presence(path: &Path) -> Self {
        if path.exists() { Self::Present } else { Self::Missing(ErrorKind::NotFound) }
    }

    /// Whether the file was written so lately that another write could leave this same stamp.
    pub(crate) fn is_too_fresh(&self) -> bool {
        let Self::File(FileStamp { modified, .. }) = self else { return false };
        let is_coarse = modified.duration_since(UNIX_EPOCH).is_ok_and(|at| at.subsec_nanos() == 0);
        let age = modified.elapsed().unwrap_or_else(|ahead| ahead.duration());
        age < if is_coarse { COARSE_TICK } else { FINE_TICK }
    }
}

#[cfg(unix)]
fn inode(file: &Metadata) -> Option<(u64, i64, i64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.ino(), file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<(u64, i64, i64)> {
    None
}
