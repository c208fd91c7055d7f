//! Where Pegboard keeps its files.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::ConfigError;

pub(crate) const FILE_NAME: &str = "pegboard.toml";

/// The folders of one user.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folders {
    /// Holds the user's `pegboard.toml`.
    pub config: PathBuf,
    /// Holds records, such as saved catalogues.
    pub state: PathBuf,
    /// Holds pulled skills, in a folder for each server. No agent looks there by itself.
    pub skills: PathBuf,
    /// Holds what is safe to delete.
    pub cache: PathBuf,
    /// The user's home, under which other clients keep their files. With `None`, those aren't read.
    pub home: Option<PathBuf>,
    /// Holds the folders in which an administrator sets other clients' rules, if it isn't the platform's.
    pub(crate) system: Option<PathBuf>,
}

impl Folders {
    /// The folders under `PEGBOARD_HOME` if that is set, or else where the platform keeps those of
    /// command-line programs.
    pub fn locate() -> Result<Self, ConfigError> {
        if let Some(home) = std::env::var_os("PEGBOARD_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self { home: std::env::home_dir(), ..Self::under(home) });
        }
        let platform = etcetera::choose_base_strategy().map_err(|_| ConfigError::NoHome)?;
        Ok(Self {
            config: platform.config_dir().join("pegboard"),
            state: platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("pegboard"),
            skills: platform.data_dir().join("pegboard").join("skills"),
            cache: platform.cache_dir().join("pegboard"),
            home: std::env::home_dir(),
            system: None,
        })
    }

    /// Everything in the one folder `home`.
    pub fn under(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            state: home.join("state"),
            skills: home.join("data").join("skills"),
            cache: home.join("cache"),
            config: home,
            home: None,
            system: None,
        }
    }

    /// Where the embedding model is kept, unless a setting names another folder.
    pub fn model(&self) -> PathBuf {
        self.cache.join("models").join("all-MiniLM-L6-v2")
    }

    /// Holds each sandboxed server's private home, cache and temporary folder.
    pub fn sandboxes(&self) -> PathBuf {
        self.skills.with_file_name("sandboxes")
    }

    /// The user's `pegboard.toml`, which need not exist.
    pub fn user_file(&self) -> PathBuf {
        self.config.join(FILE_NAME)
    }
}
