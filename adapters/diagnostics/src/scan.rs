//! Reading a source back to the start of a window, and saying how well that went.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde::Serialize;

use crate::backwards::{Backwards, LINE_BYTES, Line};
use crate::formats::{Entry, Format, Parser};
use crate::journal::GENERATIONS;
use crate::redact::without_colour;
use crate::source::Source;
use crate::time::{self, MINUTE, Millis};

/// Lines are out of order by as long as a request takes, and a few by far more. So the window has
/// ended only after this many in a row are this much too old.
const OLD_IN_A_ROW: usize = 32;
const DISORDER: Millis = MINUTE;
/// How far another machine's clock may be ahead.
const SKEW: Millis = 5 * MINUTE;

/// How much an answer is based on. What is unknown is null.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Coverage {
    bytes_read: u64,
    /// Of the files that were opened.
    bytes_unread: Option<u64>,
    /// Lines that were read, and are not in the source's format.
    malformed: Option<u64>,
    /// Lines over 16 KiB, which are skipped.
    oversized: Option<u64>,
    /// Lines dated in the future, which are skipped. Many of them suggest a wrong time zone.
    future: Option<u64>,
    /// Lines that this process has lost to a slow or full disk.
    pub(crate) dropped: Option<u64>,
    unfinished_last_line: Option<bool>,
    rotated_during_read: Option<bool>,
    /// Whether every line in the window was read. If not, counts are lower bounds.
    window_covered: Option<bool>,
    /// The time of the oldest line that was read.
    oldest_read: Option<String>,
}

/// Is given each line in the window, newest first. It may narrow the window by giving a later start.
pub(crate) type Visit<'a> = dyn FnMut(&Entry<'_>, &str) -> Option<Millis> + 'a;

struct Scan<'a> {
    parser: Parser,
    format: Format,
    now: Millis,
    start: Millis,
    budget: u64,
    visit: &'a mut Visit<'a>,
    oldest: Option<Millis>,
    old_in_a_row: usize,
    parsed: u64,
    has_visited: bool,
    /// The undated lines that follow the text line which is yet to be read.
    continuation: String,
    coverage: Coverage,
}

pub(crate) fn scan<'a>(
    source: &Source,
    now: Millis,
    start: Millis,
    budget: u64,
    visit: &'a mut Visit<'a>,
) -> io::Result<Coverage> {
    let coverage = Coverage {
        bytes_unread: Some(0),
        malformed: Some(0),
        oversized: Some(0),
        future: Some(0),
        unfinished_last_line: Some(false),
        rotated_during_read: Some(false),
        ..Coverage::default()
    };
    let mut scan = Scan {
        parser: Parser::new(source.format, now),
        format: source.format,
        now,
        start,
        budget,
        visit,
        oldest: None,
        old_in_a_row: 0,
        parsed: 0,
        has_visited: false,
        continuation: String::new(),
        coverage,
    };
    let newest = match open(&source.path) {
        // The journal makes a file when it has something to write.
        Err(error) if source.is_ours && error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    let mut read_to_its_start = match &newest {
        Some(file) => scan.file(file)?,
        None => true,
    };
    let is_in_window = |path: &Path| {
        path.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|written| time::of(written) >= start)
    };
    let mut covered = Some(true);
    for generation in 1.. {
        let [plain, packed] =
            ["", ".gz"].map(|ending| with_suffix(&source.path, &format!(".{generation}{ending}")));
        if !read_to_its_start || scan.oldest.is_some_and(|oldest| oldest < start) {
            break;
        } else if !is_in_window(&plain) {
            let is_lost = is_in_window(&packed)
                || rotated_by_other_names(&source.path)
                    .any(|path| !source.is_ours && is_in_window(&path))
                || (source.is_ours && generation > GENERATIONS);
            if is_lost {
                covered = None;
            }
            break;
        }
        match open(&plain) {
            Ok(file) if !newest.as_ref().is_some_and(|newest| is_same(newest, &plain)) => {
                read_to_its_start = scan.file(&file)?
            }
            _ => {
                covered = None;
                break;
            }
        }
    }
    let mut coverage = scan.coverage;
    if newest.is_some_and(|file| !is_same(&file, &source.path)) {
        coverage.rotated_during_read = Some(true);
    }
    let has_passed_the_start =
        scan.old_in_a_row > 0 && scan.oldest.is_some_and(|oldest| oldest < start);
    // Lines in another format, or in a zone that was misread, may belong to the window.
    let is_unreadable =
        !scan.has_visited && (coverage.malformed > Some(scan.parsed) || coverage.future > Some(0));
    coverage.window_covered = if !read_to_its_start {
        Some(has_passed_the_start)
    } else if is_unreadable {
        None
    } else {
        covered
    };
    Ok(Coverage { oldest_read: scan.oldest.map(time::show), ..coverage })
}

impl Scan<'_> {
    /// Says whether it was read to its start.
    fn file(&mut self, file: &File) -> io::Result<bool> {
        let length = file.metadata()?.len();
        let mut lines = Backwards::new(file, length, self.budget);
        while self.old_in_a_row < OLD_IN_A_ROW {
            match lines.next() {
                Ok(Some(Line::Whole(bytes))) => {
                    self.line(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
                }
                Ok(Some(Line::Oversized)) => count(&mut self.coverage.oversized),
                Ok(Some(Line::Unfinished)) => self.coverage.unfinished_last_line = Some(true),
                Ok(None) => break,
                // logrotate's `copytruncate` has emptied it.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                Err(error) => return Err(error),
            }
        }
        if file.metadata()?.len() < length {
            self.coverage.rotated_during_read = Some(true);
        }
        self.budget = lines.budget;
        self.coverage.bytes_read += length - lines.unread;
        self.coverage.bytes_unread = Some(lines.unread);
        Ok(lines.unread == 0 && self.old_in_a_row < OLD_IN_A_ROW)
    }

    fn line(&mut self, bytes: &[u8]) {
        let mut line =
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        if line.contains('\u{1b}') {
            line = without_colour(&line).into_owned().into();
        }
        let is_indented = self.format == Format::Text && line.starts_with([' ', '\t']);
        let entry = if is_indented { None } else { self.parser.parse(&line) };
        let Some(entry) = entry else {
            // A stack trace has lines that aren't indented, too.
            if self.format == Format::Text {
                self.continuation.insert_str(0, &format!("\n{line}"));
                self.continuation.truncate(self.continuation.floor_char_boundary(LINE_BYTES));
            }
            if !is_indented {
                count(&mut self.coverage.malformed);
            }
            return;
        };
        let continuation = std::mem::take(&mut self.continuation);
        let whole = if continuation.is_empty() {
            Cow::Borrowed(&*line)
        } else {
            format!("{line}{continuation}").into()
        };
        self.parsed += 1;
        self.oldest = Some(self.oldest.map_or(entry.time, |oldest| oldest.min(entry.time)));
        self.old_in_a_row =
            if entry.time < self.start - DISORDER { self.old_in_a_row + 1 } else { 0 };
        if entry.time > self.now + SKEW {
            count(&mut self.coverage.future);
        } else if entry.time >= self.start {
            self.has_visited = true;
            self.start = (self.visit)(&entry, &whole).unwrap_or(self.start);
        }
    }
}

fn count(counter: &mut Option<u64>) {
    *counter.get_or_insert(0) += 1;
}

/// Opening a pipe would wait for a writer.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Such as logrotate's `FILE-20261225` and NaviServer's `FILE.000`, which are not read.
fn rotated_by_other_names(path: &Path) -> impl Iterator<Item = PathBuf> {
    let is_rotated = move |other: &PathBuf| {
        let suffix = other
            .to_str()
            .zip(path.to_str())
            .and_then(|(other, own)| other.strip_prefix(own)?.strip_prefix(['.', '-']));
        suffix.is_some_and(|suffix| {
            suffix.len() > 2 && suffix.starts_with(|first: char| first.is_ascii_digit())
        })
    };
    let entries =
        path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_rotated)
}

fn is_same(file: &File, path: &Path) -> bool {
    let handles = file
        .try_clone()
        .and_then(Handle::from_file)
        .and_then(|opened| Ok((opened, Handle::from_path(path)?)));
    handles.is_ok_and(|(opened, named)| opened == named)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::SystemTime;

    use super::*;

    /// A line for each of `ages`, in seconds.
    fn write(path: &Path, now: Millis, ages: impl Iterator<Item = i64>) {
        fs::write(
            path,
            ages.map(|age| {
                format!("{} a line of sixty-four bytes, or nearly\n", time::show(now - age * 1000))
            })
            .collect::<String>(),
        )
        .unwrap();
    }

    fn last_ten_minutes(
        path: &Path,
        now: Millis,
        budget: u64,
        mut meanwhile: impl FnMut(),
    ) -> (usize, Coverage) {
        let (mut lines, source) =
            (0, Source { path: path.to_owned(), format: Format::Text, is_ours: false });
        let coverage = scan(&source, now, now - 10 * MINUTE, budget, &mut |_, _| {
            lines += 1;
            meanwhile();
            None
        });
        (lines, coverage.unwrap())
    }

    #[test]
    fn it_reads_the_window_and_little_more_or_says_that_it_could_not() {
        let (folder, now) = (tempfile::tempdir().unwrap(), time::of(SystemTime::now()));
        let path = folder.path().join("log");
        write(&path, now, (0..20_000).rev().map(|age| if age == 300 { 9000 } else { age }));
        let (lines, whole) = last_ten_minutes(&path, now, u64::MAX, || {});
        assert_eq!((lines, whole.window_covered, whole.bytes_read), (600, Some(true), 128 << 10));
        let (lines, cut) = last_ten_minutes(&path, now, 25_000, || {});
        assert!(
            lines < 600 && cut.window_covered == Some(false) && cut.bytes_read == 25_000,
            "{cut:?}"
        );
    }

    #[test]
    fn a_rotation_is_followed_before_the_read_and_reported_during_it() {
        let (folder, now) = (tempfile::tempdir().unwrap(), time::of(SystemTime::now()));
        let (path, rotated) = (folder.path().join("log"), folder.path().join("log.1"));
        write(&path, now, (0..10).rev());
        write(&rotated, now, (10..30).rev());
        assert_eq!(last_ten_minutes(&path, now, u64::MAX, || {}).0, 30);
        fs::write(folder.path().join("log-20261225"), "").unwrap();
        assert_eq!(last_ten_minutes(&path, now, u64::MAX, || {}).1.window_covered, None);
        fs::rename(folder.path().join("log-20261225"), folder.path().join("log.2.gz")).unwrap();
        assert_eq!(last_ten_minutes(&path, now, u64::MAX, || {}).1.window_covered, None);
        let (lines, coverage) =
            last_ten_minutes(&path, now, u64::MAX, || drop(fs::rename(&path, &rotated)));
        assert_eq!(
            (lines, coverage.rotated_during_read, coverage.window_covered),
            (10, Some(true), None)
        );
    }
}
