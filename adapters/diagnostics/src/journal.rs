//! Our own logs. A call only adds to a buffer; a thread writes, and lines are lost before a call waits.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::lock;
use crate::scan::with_suffix;

/// The old files that are kept of each log.
pub(crate) const GENERATIONS: usize = 3;
const LOG_BYTES: u64 = 16 << 20;
/// There is one such log for each server.
const STDERR_BYTES: u64 = 1 << 20;
/// For each log, so that a flood on one costs no line of another.
const BUFFER_BYTES: usize = 2 << 20;
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Journal(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    buffers: Mutex<Buffers>,
    /// Held while writing, which keeps batches in order.
    writing: Mutex<()>,
}

#[derive(Default)]
struct Buffers {
    lines: HashMap<String, Vec<u8>>,
    dropped: HashMap<String, u64>,
    has_writer: bool,
}

impl Journal {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self(Arc::new(Shared { folder, buffers: Mutex::default(), writing: Mutex::default() }))
    }

    pub(crate) fn path(&self, source: &str) -> PathBuf {
        self.0.path(source)
    }

    pub(crate) fn dropped(&self, source: &str) -> u64 {
        lock(&self.0.buffers).dropped.get(source).copied().unwrap_or(0)
    }

    pub(crate) fn add(&self, source: &str, record: &impl serde::Serialize) {
        let mut buffers = lock(&self.0.buffers);
        let lines = buffers.lines.entry(source.to_owned()).or_default();
        if lines.len() < BUFFER_BYTES && serde_json::to_writer(&mut *lines, record).is_ok() {
            lines.push(b'\n');
        } else {
            *buffers.dropped.entry(source.to_owned()).or_default() += 1;
        }
        if !buffers.has_writer {
            let shared = Arc::clone(&self.0);
            buffers.has_writer =
                thread::Builder::new().spawn(move || shared.write_until_quiet()).is_ok();
        }
    }

    pub(crate) fn flush(&self) {
        self.0.flush();
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Shared {
    fn path(&self, source: &str) -> PathBuf {
        self.folder.join(source.replace(['/', '\\'], "-") + ".log")
    }

    fn write_until_quiet(&self) {
        loop {
            thread::sleep(PAUSE);
            let mut buffers = lock(&self.buffers);
            if buffers.lines.is_empty() {
                buffers.has_writer = false;
                return;
            }
            drop(buffers);
            self.flush();
        }
    }

    fn flush(&self) {
        let _in_order = lock(&self.writing);
        let batches = std::mem::take(&mut lock(&self.buffers).lines);
        for (source, lines) in batches {
            let most =
                if source.starts_with(crate::source::STDERR) { STDERR_BYTES } else { LOG_BYTES };
            if self.append(&self.path(&source), &lines, most).is_err() {
                *lock(&self.buffers).dropped.entry(source).or_default() +=
                    memchr::memchr_iter(b'\n', &lines).count() as u64;
            }
        }
    }

    /// The file is opened anew each time, since another process may have rotated it.
    fn append(&self, path: &Path, lines: &[u8], most: u64) -> io::Result<()> {
        let mut folder = DirBuilder::new();
        let mut file = File::options();
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        }
        folder.recursive(true).create(&self.folder)?;
        let turn = file.append(true).read(true).create(true).open(self.folder.join("lock"))?;
        turn.lock()?;
        if path.metadata().is_ok_and(|log| log.len() + lines.len() as u64 > most) {
            let older = |generation| with_suffix(path, &format!(".{generation}"));
            for generation in (1..GENERATIONS).rev() {
                fs::rename(older(generation), older(generation + 1)).ok();
            }
            fs::rename(path, older(1))?;
        }
        file.open(path)?.write_all(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_bounded_on_disk_and_a_stuck_disk_loses_lines_without_stalling() {
        let folder = tempfile::tempdir().unwrap();
        let (journal, line) = (Journal::new(folder.path().to_owned()), "x".repeat(100_000));
        for _ in 0..80 {
            journal.add("stderr/s", &line);
            journal.flush();
        }
        let sizes: Vec<u64> = folder
            .path()
            .read_dir()
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .filter(|size| *size > 0)
            .collect();
        assert!(
            sizes.len() == GENERATIONS + 1
                && sizes.iter().all(|size| *size <= STDERR_BYTES)
                && journal.dropped("stderr/s") == 0,
            "{sizes:?}"
        );

        let stuck = lock(&journal.0.writing);
        (0..30).for_each(|_| journal.add("stderr/s", &line));
        assert_eq!(journal.dropped("stderr/s"), 9);
        drop(stuck);
    }
}
