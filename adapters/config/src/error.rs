//! Why a config could not be loaded.

use std::io;
use std::path::{Path, PathBuf};

use pegboard_core::text::one_line;

/// A config that can't be used at all. One bad server entry is not this: it fails only that server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A file can't be read.
    #[error("can't read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// A file has a mistake.
    #[error("{}:{line}:{column}: {message}", path.display())]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The mistake's line, from 1.
        line: usize,
        /// Its column, in characters, from 1.
        column: usize,
        /// What is wrong. It never quotes the line, which may hold a secret.
        message: String,
    },
    /// A file, or the record of trust in it, can't be written.
    #[error("can't write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// A server can't be added.
    #[error("can't add `{}`: {reason}", one_line(.name, 200))]
    #[non_exhaustive]
    NotAdded {
        /// The server's name.
        name: String,
        /// Why not.
        reason: String,
    },
    /// A `PEGBOARD_*` variable has a mistake.
    #[error("{0}")]
    Environment(String),
    /// The platform gives no home folder.
    #[error("there is no home folder to keep settings in. Set PEGBOARD_HOME.")]
    NoHome,
}

/// A file's text, for turning offsets into places.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) path: &'a Path,
    pub(crate) text: &'a str,
}

impl Source<'_> {
    pub(crate) fn toml_error(self, error: &toml::de::Error) -> ConfigError {
        // serde says `invalid type: string "…", expected a map`, and the string may be a secret.
        let expected = error
            .message()
            .strip_prefix("invalid type: string")
            .and_then(|rest| rest.rsplit_once(", expected "));
        let message = expected.map_or(error.message().to_owned(), |(_, expected)| {
            format!("expected {expected}, not a string")
        });
        self.error(error.span().map_or(0, |span| span.start), &message)
    }

    pub(crate) fn error(self, offset: usize, message: &str) -> ConfigError {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        ConfigError::Invalid {
            path: self.path.to_owned(),
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|character| *character != '\n').count() + 1,
            message: one_line(message, 500),
        }
    }
}
