//! Telling which files are still in use, and removing the rest.

use std::fs::{self, File, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime};

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Makes a file's time that of its last use, to within a day. The access time won't do: many disks
/// don't keep it, and a backup renews it.
pub(crate) fn mark_as_used(path: &Path, metadata: &Metadata) {
    if is_older(metadata, DAY)
        && let Ok(file) = File::options().write(true).open(path)
    {
        file.set_modified(SystemTime::now()).ok();
    }
}

/// Removes those that a process was killed in the middle of writing.
pub(crate) fn remove_temporary_files(folder: &Path) {
    // This is how `tempfile` names them.
    remove_old(folder, DAY, |name| name.strip_prefix(".tmp").is_some_and(|rest| rest.len() == 6));
}

/// Removes the files in `folder` that are older than `kept_for`, if their name `is_ours`.
pub(crate) fn remove_old(folder: &Path, kept_for: Duration, is_ours: impl Fn(&str) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(&is_ours)
            && entry.metadata().is_ok_and(|file| is_older(&file, kept_for))
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn is_older(file: &Metadata, than: Duration) -> bool {
    file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > than))
}
