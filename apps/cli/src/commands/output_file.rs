//! The file of `--output`: checked before the call, and changed only once there is a result.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::CliError;

pub(super) struct OutputFile {
    path: PathBuf,
    /// A pipe or a device stays open, since its reader would take a close for the end.
    stream: Option<File>,
}

impl OutputFile {
    /// Fails if `path` can't be written. What is there stays as it is.
    pub(super) fn check(path: &Path) -> Result<Self, CliError> {
        match try_opening(path) {
            Ok(stream) => Ok(Self { path: path.to_owned(), stream }),
            Err(error) => Err(CliError::Usage(format!(
                "can't write {} for --output: {error}. Nothing was sent.",
                path.display()
            ))),
        }
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let written = match self.stream.as_ref() {
            Some(mut stream) => stream.write_all(bytes),
            None => fs::write(&self.path, bytes),
        };
        written.map_err(|error| io::Error::other(format!("{}: {error}", self.path.display())))
    }
}

/// Gives the open file if it is no regular one.
fn try_opening(path: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).open(path) {
        Ok(file) if file.metadata()?.is_file() => Ok(None),
        Ok(stream) => Ok(Some(stream)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            File::create_new(path)?;
            fs::remove_file(path)?;
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
