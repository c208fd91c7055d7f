//! What installing, uninstalling and checking report.

use std::io;
use std::path::{Path, PathBuf};

use crate::{ConfigError, Host};

/// What an [`Installer`](crate::Installer) did, or in a dry run would do.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The files that changed. There are none if all was as it should be.
    pub files: Vec<ChangedFile>,
    /// The program and arguments that the host now starts. It is empty after an uninstall.
    pub command: Vec<String>,
    /// The servers that were moved in, or put back.
    pub servers: Vec<String>,
    /// What didn't carry over.
    pub notes: Vec<Finding>,
}

/// A file that was written, made or removed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Where it is.
    pub path: PathBuf,
    /// The copy of what it held before, if it was there.
    pub copy: Option<PathBuf>,
}

/// Something that the user should know about a host or a server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// The host that it concerns.
    pub host: Host,
    /// The server, if it concerns only one.
    pub server: Option<String>,
    /// What is the matter, and what to do. It quotes names from files, so make it printable.
    pub message: String,
}

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// An entry stays where it is, since it can't be moved exactly.
    Stays,
    /// An edit that was made after the move is kept.
    Edited,
    /// The host's own prompts no longer tell the moved tools apart.
    Prompts,
    /// Nor do its hooks.
    Hooks,
    /// The host keeps its sign-in to a moved server.
    SignIn,
    /// `pegboard.toml` is made private, since entries moved to it from a file that fewer users can read.
    Permissions,
    /// The host doesn't pass on a variable.
    UnsetVariable,
    /// The host starts a server, and gets it through Pegboard too.
    Doubled,
    /// The program in the host's entry for Pegboard is gone.
    MissingProgram,
    /// The host's own settings keep it from starting Pegboard.
    Blocked,
}

impl FindingKind {
    /// The name used in JSON output, such as `sign-in`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stays => "stays",
            Self::Edited => "edited",
            Self::Prompts => "prompts",
            Self::Hooks => "hooks",
            Self::SignIn => "sign-in",
            Self::Permissions => "permissions",
            Self::UnsetVariable => "unset-variable",
            Self::Doubled => "doubled",
            Self::MissingProgram => "missing-program",
            Self::Blocked => "blocked",
        }
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, host: Host, message: String) -> Self {
        Self { kind, host, server: None, message }
    }

    pub(super) fn about(self, server: &str) -> Self {
        Self { server: Some(server.to_owned()), ..self }
    }
}

/// Why an [`Installer`](crate::Installer) stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// A file can't be read, parsed or written.
    #[error(transparent)]
    File(#[from] ConfigError),
    /// A file is marked read-only.
    #[error("{} is read-only, and stays as it was. Make it writable, and run this again.", path.display())]
    #[non_exhaustive]
    ReadOnly {
        /// The file.
        path: PathBuf,
    },
    /// Another program wrote a file after it was read.
    #[error("another program changed {} meanwhile, and it stays as that left it. Run this again.", path.display())]
    #[non_exhaustive]
    Changed {
        /// The file.
        path: PathBuf,
    },
    /// The host's entry `pegboard` is not this gateway.
    #[error("{} has another server named `pegboard`. Rename or remove it, and run this again.", path.display())]
    #[non_exhaustive]
    NameTaken {
        /// The host's file.
        path: PathBuf,
    },
    /// A host's file can't hold the program's path.
    #[error("{} can't be written as a command: it is relative, or not UTF-8, or looks like a variable. Install Pegboard elsewhere.", path.display())]
    #[non_exhaustive]
    UnusablePath {
        /// The program.
        path: PathBuf,
    },
    /// The record of what was moved can't be read or written.
    #[error("can't use the record of what was moved, of the kind `moved`: {0}")]
    Record(io::Error),
}

impl InstallError {
    pub(super) fn unwritable(path: &Path, cause: io::Error) -> Self {
        ConfigError::Write { path: path.to_owned(), cause }.into()
    }
}
