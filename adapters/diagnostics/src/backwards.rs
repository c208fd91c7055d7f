//! The lines of a file, from its last to its first, in bounded memory.

use std::io::{self, Read, Seek, SeekFrom};

pub(crate) const LINE_BYTES: usize = 16 << 10;
const CHUNK_BYTES: u64 = 128 << 10;

#[derive(Debug, PartialEq)]
pub(crate) enum Line<'a> {
    /// Without its line break.
    Whole(&'a [u8]),
    Oversized,
    /// Its writer has yet to end it.
    Unfinished,
}

pub(crate) struct Backwards<R> {
    file: R,
    /// The bytes before `buffer`.
    pub(crate) unread: u64,
    pub(crate) budget: u64,
    buffer: Vec<u8>,
    /// Where the next line ends in `buffer`. `None` after the first line of the file.
    end: Option<usize>,
    is_at_end: bool,
    is_oversized: bool,
}

impl<R: Read + Seek> Backwards<R> {
    pub(crate) fn new(file: R, length: u64, budget: u64) -> Self {
        Self {
            file,
            unread: length,
            budget,
            buffer: Vec::new(),
            end: Some(0),
            is_at_end: true,
            is_oversized: false,
        }
    }

    /// `None` at the start of the file, or when the budget is spent.
    pub(crate) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        while let Some(end) = self.end {
            let newline = memchr::memrchr(b'\n', &self.buffer[..end]);
            if newline.is_none() && self.unread > 0 {
                if self.budget == 0 {
                    return Ok(None);
                }
                self.read_more(end)?;
                continue;
            }
            let start = newline.map_or(0, |at| at + 1);
            let (is_last, is_oversized) =
                (std::mem::take(&mut self.is_at_end), std::mem::take(&mut self.is_oversized));
            let end = end - usize::from(self.buffer[start..end].ends_with(b"\r"));
            self.end = newline;
            return Ok(Some(match end - start {
                0 if !is_oversized => continue,
                _ if is_last => Line::Unfinished,
                length if is_oversized || length > LINE_BYTES => Line::Oversized,
                _ => Line::Whole(&self.buffer[start..end]),
            }));
        }
        Ok(None)
    }

    /// Keeps the first `kept` bytes, which are the end of a line, unless that is too long already.
    fn read_more(&mut self, mut kept: usize) -> io::Result<()> {
        if kept > LINE_BYTES + 1 {
            (kept, self.is_oversized) = (0, true);
        }
        let size = CHUNK_BYTES.min(self.unread).min(self.budget);
        self.buffer.resize(self.buffer.len().max(size as usize + kept), 0);
        self.buffer.copy_within(..kept, size as usize);
        self.file.seek(SeekFrom::Start(self.unread - size))?;
        self.file.read_exact(&mut self.buffer[..size as usize])?;
        (self.unread, self.budget, self.end) =
            (self.unread - size, self.budget - size, Some(size as usize + kept));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(text: &str, budget: u64) -> Vec<Result<usize, &'static str>> {
        let (mut reader, mut found) =
            (Backwards::new(io::Cursor::new(text), text.len() as u64, budget), Vec::new());
        while let Some(line) = reader.next().unwrap() {
            found.push(match line {
                Line::Whole(bytes) => Ok(bytes.len()),
                Line::Oversized => Err("oversized"),
                Line::Unfinished => Err("unfinished"),
            });
        }
        found
    }

    #[test]
    fn lines_come_whole_wherever_the_chunks_fall() {
        let sizes: Vec<usize> = (1..40)
            .map(|n| n * 701 % LINE_BYTES)
            .chain([LINE_BYTES, LINE_BYTES + 1, 400_000, 1])
            .collect();
        let text: String = sizes.iter().map(|size| "x".repeat(*size) + "\r\n\n").collect();
        let expected = sizes
            .iter()
            .rev()
            .map(|&size| if size > LINE_BYTES { Err("oversized") } else { Ok(size) });
        assert_eq!(
            lengths(&(text + "half"), u64::MAX),
            [Err("unfinished")].into_iter().chain(expected).collect::<Vec<_>>()
        );
        assert_eq!((lengths("one\nthree\n", 8), lengths("", 9)), (vec![Ok(5)], vec![]));
    }
}
