//! Writing to a stderr that nobody may be reading.
//!
//! A command waits for its reader, and so loses nothing. A long-lived process can't: a host that
//! never reads the pipe would stall every task that logs, and with them the signals.

use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How much may wait for the reader.
const BACKLOG_BYTES: usize = 1 << 20;
/// How long the reader gets, at the end, to take what is left.
const LAST_WAIT: Duration = Duration::from_secs(1);

static BACKLOG: Mutex<Option<Backlog>> = Mutex::new(None);
static CHANGED: Condvar = Condvar::new();

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    dropped_lines: usize,
    /// The thread has taken some bytes, and is writing them.
    is_writing: bool,
}

impl Backlog {
    fn push(&mut self, lines: &[u8]) {
        // Once one is dropped, all are until the reader is back. That leaves one gap, and one note.
        if self.dropped_lines > 0 || self.bytes.len() >= BACKLOG_BYTES {
            self.dropped_lines += lines.split_inclusive(|byte| *byte == b'\n').count();
        } else {
            self.bytes.extend_from_slice(lines);
        }
    }

    fn take(&mut self) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.bytes);
        let dropped = std::mem::take(&mut self.dropped_lines);
        if dropped > 0 {
            let note = format!("warning: lines dropped, since stderr was not read: {dropped}\n");
            bytes.extend_from_slice(note.as_bytes());
        }
        bytes
    }
}

/// From now on [`write`] never waits, and drops lines that the reader is too far behind for.
/// Call [`finish`] before the process ends.
pub(crate) fn never_block() -> io::Result<()> {
    let mut backlog = backlog();
    if backlog.is_none() {
        std::thread::Builder::new().name("stderr".to_owned()).spawn(write_backlog)?;
        *backlog = Some(Backlog::default());
    }
    Ok(())
}

/// Writes whole lines.
pub(crate) fn write(lines: &[u8]) -> io::Result<()> {
    if let Some(backlog) = &mut *backlog() {
        backlog.push(lines);
        CHANGED.notify_all();
        return Ok(());
    }
    io::stderr().write_all(lines)
}

/// Waits a moment for the lines that have yet to be written.
pub(crate) fn finish() {
    let is_unwritten = |backlog: &mut Option<Backlog>| {
        backlog.as_ref().is_some_and(|backlog| backlog.is_writing || !backlog.bytes.is_empty())
    };
    drop(CHANGED.wait_timeout_while(backlog(), LAST_WAIT, is_unwritten));
}

fn write_backlog() {
    let mut guard = backlog();
    while let Some(waiting) = &mut *guard {
        let bytes = waiting.take();
        waiting.is_writing = !bytes.is_empty();
        if waiting.is_writing {
            drop(guard);
            io::stderr().write_all(&bytes).ok();
            guard = backlog();
        } else {
            CHANGED.notify_all();
            guard = CHANGED.wait(guard).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

fn backlog() -> MutexGuard<'static, Option<Backlog>> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}
