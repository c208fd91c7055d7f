//! The `[store]` table.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, io};

use pegboard_core::Limits;
use serde::Deserialize;

use crate::client::Client;
use crate::error::Source;
use crate::text::read_text_file;
use crate::variables::{Expander, Foreign, Scope};
use crate::{ConfigError, Folders, toml_file};

const VARIABLE: &str = "PEGBOARD_STORE_URL";

/// Where the records that a team shares are kept.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreSettings {
    /// The address of a Valkey or Redis server. Without one, records are files.
    pub url: Option<String>,
}

/// What one file sets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreTable {
    url: Option<toml::Spanned<String>>,
}

/// What one file or the variable sets. A mistake in it matters only if nothing overrides it.
pub(crate) type StoreLayer = Result<StoreSettings, ConfigError>;

impl StoreTable {
    /// `None` if it has no URL. Only this process's own variables are filled in.
    pub(crate) fn read(self, source: Source<'_>, warnings: &mut Vec<String>) -> Option<StoreLayer> {
        let url = self.url?;
        let folder = source.path.with_file_name("");
        let scope = Scope::new(Client::Pegboard, &folder, &folder, &Arc::default());
        let mut expander = Expander::new(&scope);
        let filled = match expander.expand(url.get_ref(), Foreign::Refuse, |_| false) {
            Ok(filled) => filled,
            Err(reason) => {
                return Some(Err(source.error(url.span().start, &format!("store.url: {reason}"))));
            }
        };
        for (name, value) in &expander.used {
            if !name.starts_with("PEGBOARD_") && is_in_credentials(value, &filled) {
                warnings.push(format!(
                    "{}: every local server inherits {name}, and so the store's password. Rename it to PEGBOARD_STORE_PASSWORD, which they don't get.",
                    source.path.display()
                ));
            }
        }
        Some(Ok(StoreSettings::at(&filled)))
    }
}

fn is_in_credentials(part: &str, url: &str) -> bool {
    match (url.find(part), url.rfind('@')) {
        (Some(start), Some(end)) => !part.is_empty() && start < end,
        _ => false,
    }
}

impl StoreSettings {
    /// Reads what [`Config::with_files`](crate::Config::with_files) would give, and nothing else. So a
    /// mistake elsewhere in a file is no error, unless it hides whether a store is set.
    pub fn load(folders: &Folders, files: &[PathBuf]) -> Result<Self, ConfigError> {
        if let Some(settings) = Self::from_environment() {
            return settings;
        }
        for path in files.iter().rev() {
            if let Some(settings) = Self::from_file(path) {
                return settings;
            }
        }
        match Self::from_file(&folders.user_file()) {
            Some(Err(ConfigError::Read { cause, .. }))
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(Self::default())
            }
            settings => settings.unwrap_or(Ok(Self::default())),
        }
    }

    pub(crate) fn from_environment() -> Option<StoreLayer> {
        match env::var(VARIABLE) {
            Ok(url) if url.trim().is_empty() => None,
            Ok(url) => Some(Ok(Self::at(&url))),
            Err(env::VarError::NotPresent) => None,
            Err(_) => Some(Err(ConfigError::Environment(format!("{VARIABLE} is not UTF-8")))),
        }
    }

    fn from_file(path: &Path) -> Option<StoreLayer> {
        #[derive(Deserialize)]
        struct OnlyStore {
            store: Option<StoreTable>,
        }

        let text = match read_text_file(path, Limits::default().message_bytes) {
            Ok(text) => text,
            Err(cause) => return Some(Err(ConfigError::Read { path: path.to_owned(), cause })),
        };
        let source = Source { path, text: &text };
        match toml::from_str::<OnlyStore>(&text) {
            Ok(OnlyStore { store: Some(table) }) => table.read(source, &mut Vec::new()),
            // Such as `[Store]`, of which the whole file's reader says what is wrong.
            Ok(_) if may_set_a_store(&text) => toml_file::read(source).err().map(Err),
            Ok(_) => None,
            Err(error) if may_set_a_store(&text) => Some(Err(source.toml_error(&error))),
            Err(_) => None,
        }
    }

    fn at(url: &str) -> Self {
        let url = url.trim();
        Self { url: (!url.is_empty()).then(|| url.to_owned()) }
    }
}

/// Whether a text has a line that starts with the table's name, even in the wrong case or place.
fn may_set_a_store(text: &str) -> bool {
    let is_json = text.trim_start().starts_with(['{', '/']);
    let punctuation = [' ', '\t', '[', '"', '\''];
    let names_it = |line: &str| {
        let line = line.trim_start_matches(punctuation).to_ascii_lowercase();
        line.starts_with("store") || line.starts_with("gateway.store")
    };
    !is_json && text.lines().any(names_it)
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for StoreSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreSettings").field("is_set", &self.url.is_some()).finish()
    }
}
