//! A file as its owner saved it: its encoding, line endings, permissions and link all outlast an edit.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use pegboard_core::Limits;

use super::InstallError;
use crate::{ConfigError, read_text};

#[derive(Clone)]
pub(crate) struct SavedFile {
    pub(super) path: PathBuf,
    /// `None` if there is no such file.
    pub(super) bytes: Option<Vec<u8>>,
    /// With the file's own line endings.
    decoded: String,
}

impl SavedFile {
    pub(crate) fn read(path: &Path) -> Result<Self, ConfigError> {
        let unreadable = |cause| ConfigError::Read { path: path.to_owned(), cause };
        let bytes = read_bytes(path).map_err(unreadable)?;
        let decoded = read_text(bytes.as_deref().unwrap_or_default(), limit());
        Ok(Self { path: path.to_owned(), decoded: decoded.map_err(unreadable)?, bytes })
    }

    /// Its lines end in `\n`.
    pub(crate) fn text(&self) -> String {
        self.decoded.replace("\r\n", "\n")
    }

    /// A new [`text`](Self::text) as this file would have it.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        let text = self.with_own_line_endings(text);
        let marked = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        match self.bytes.as_deref().unwrap_or_default() {
            [0xef, 0xbb, 0xbf, ..] => format!("\u{feff}{text}").into_bytes(),
            [0xff, 0xfe, ..] => marked().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => marked().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }

    /// A line that the file had ends as it did, and a new one as most of them do.
    fn with_own_line_endings(&self, text: &str) -> String {
        let with_return = self.decoded.matches("\r\n").count();
        if with_return == 0 {
            return text.to_owned();
        }
        let usual =
            if with_return * 2 >= self.decoded.matches('\n').count() { "\r\n" } else { "\n" };
        let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
        for (whole, line) in self.decoded.split_inclusive('\n').zip(self.decoded.lines()) {
            if whole.ends_with('\n') {
                endings.entry(line).or_default().push_back(&whole[line.len()..]);
            }
        }
        let mut ended = String::new();
        for whole in text.split_inclusive('\n') {
            let Some(line) = whole.strip_suffix('\n') else { return ended + whole };
            ended.push_str(line);
            ended.push_str(endings.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(usual));
        }
        ended
    }

    /// A rename would replace even a file that its owner has protected.
    pub(super) fn check_writable(&self) -> Result<(), InstallError> {
        let Ok(metadata) = self.path.metadata() else { return Ok(()) };
        if metadata.permissions().readonly() {
            return Err(InstallError::ReadOnly { path: self.path.clone() });
        }
        let opened = File::options().append(true).open(&self.path);
        opened.map(drop).map_err(|cause| InstallError::unwritable(&self.path, cause))
    }

    /// Replaces the file, or with `None` removes it, unless it has changed since it was read.
    pub(super) fn replace(&self, bytes: Option<&[u8]>) -> Result<(), InstallError> {
        let unwritable = |cause| InstallError::unwritable(&self.path, cause);
        let target = target_of(&self.path);
        let staged = bytes.map(|bytes| stage(&target, bytes)).transpose().map_err(unwritable)?;
        // Hosts take no lock of ours, so this comes as late as it can.
        if read_bytes(&self.path).map_err(unwritable)? != self.bytes {
            return Err(InstallError::Changed { path: self.path.clone() });
        }
        match staged {
            Some(staged) => staged.persist(&target).map_err(|error| unwritable(error.error))?,
            None => fs::remove_file(&target).map_err(unwritable)?,
        }
        // The next write relies on this one, also after a power cut. Windows can't open a folder.
        if let Ok(folder) = File::open(target.with_file_name("")) {
            folder.sync_all().ok();
        }
        Ok(())
    }
}

fn limit() -> usize {
    Limits::default().message_bytes
}

fn read_bytes(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(metadata) if !metadata.is_file() => {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit() as u64 + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Where a link leads, though nothing may be there yet.
pub(crate) fn target_of(path: &Path) -> PathBuf {
    let mut target = path.to_owned();
    for _ in 0..40 {
        let Ok(next) = fs::read_link(&target) else { break };
        target = target.with_file_name("").join(next);
    }
    target
}

/// A file beside `target`, with its owner and permissions. A new one is its owner's alone.
pub(crate) fn stage(target: &Path, bytes: &[u8]) -> io::Result<tempfile::TempPath> {
    let folder = target.with_file_name("");
    fs::create_dir_all(&folder)?;
    // The name says whose it is, should we be killed before it is renamed.
    let mut file = tempfile::NamedTempFile::with_prefix_in(".pegboard-tmp", folder)?;
    if let Ok(old) = target.metadata() {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}
