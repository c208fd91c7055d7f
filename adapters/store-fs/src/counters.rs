//! Counts as files, at `<root>/<kind>/<id>.count`.
//!
//! There is one addition for each call, so a count is changed in place under its own file's lock,
//! and is never synced. A power cut costs only the counts of the last moments.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use pegboard_core::ports::{Count, Counter};

pub(crate) const EXTENSION: &str = "count";
/// A process that was suspended with the lock must not take all the threads of the others.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_micros(200);

/// Fails with `NotFound` if the folder is missing.
pub(crate) fn increment(path: &Path, window: Duration, now: SystemTime) -> io::Result<Count> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut options = File::options();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    while Instant::now() < deadline {
        let mut file = options.open(path)?;
        if let Some(mut counter) = lock_and_read(&mut file)? {
            let count = counter.add(window, now);
            let bytes = counter.to_bytes();
            file.rewind()?;
            file.write_all(&bytes)?;
            return Ok(count);
        }
        thread::sleep(LOCK_RETRY);
    }
    Err(io::Error::new(ErrorKind::TimedOut, format!("{} stays locked", path.display())))
}

/// `None` if another has the lock, or has removed the file since it was opened.
fn lock_and_read(file: &mut File) -> io::Result<Option<Counter>> {
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(error)) => return Err(error),
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0 {
        return Ok(None);
    }
    // Whatever damage lies past a record's length is never overwritten, so it isn't read.
    let mut bytes = Vec::with_capacity(Counter::BYTES);
    file.take(Counter::BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Some(Counter::from_bytes(&bytes)))
}

/// Removes the counts in `folder` whose windows are over.
pub(crate) fn remove_ended(folder: &Path, now: SystemTime) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == EXTENSION)
            && let Ok(mut file) = File::options().read(true).write(true).open(&path)
            && let Ok(Some(counter)) = lock_and_read(&mut file)
            && counter.has_ended(now)
        {
            fs::remove_file(&path).ok();
        }
    }
}
