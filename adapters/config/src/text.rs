//! Reading text that a person saved.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark, and drops the mark.
///
/// Input longer than `limit` bytes is refused without being read to its end.
pub fn read_text(reader: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is over the limit of {limit} bytes"),
        ));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let first_malformed = if is_malformed { text.find(char::REPLACEMENT_CHARACTER) } else { None };
    match text.find('\0').into_iter().chain(first_malformed).min() {
        // Most often the bytes are the text, and a large file needn't be held twice.
        None if text.as_ptr() == bytes.as_ptr() => {
            String::from_utf8(bytes).map_err(io::Error::other)
        }
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            let message = format!("it is not UTF-8 text, at line {line}. Save it as UTF-8.");
            Err(io::Error::new(ErrorKind::InvalidData, message))
        }
    }
}

/// [`read_text`] on the file at `path`.
pub fn read_text_file(path: &Path, limit: usize) -> io::Result<String> {
    read_text(File::open(path)?, limit)
}

/// For a path that someone else chose: opening a pipe or a device could wait for ever.
pub(crate) fn read_regular_file(path: &Path, limit: usize) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    read_text_file(path, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marked_encoding_is_read_and_an_unmarked_one_is_named() {
        let read = |bytes: &[u8]| read_text(bytes, 8).map_err(|error| error.kind());
        assert_eq!(read(b"\xef\xbb\xbf\xc3\xa9").unwrap(), "é");
        assert_eq!(read(b"\xff\xfe\xe9\x00").unwrap(), "é");
        assert_eq!(read(b"caf\xe9"), Err(ErrorKind::InvalidData));
        assert_eq!(read(b"{\0}\0"), Err(ErrorKind::InvalidData));
        assert_eq!(read_text(io::repeat(b'a'), 8).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
}
