//! Which session is meant, and where its files are.

use std::fmt;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use pegboard::config::Folders;
use pegboard::ports::ServerEntry;
use pegboard::text::one_line;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::args::Global;
use crate::error::CliError;

/// A session, whether or not it is running.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Place {
    pub(crate) project: PathBuf,
    /// The project's own session has none.
    pub(crate) name: Option<String>,
    /// The one entry that it runs for the project's hosts, as `label/fingerprint`.
    pub(crate) shared: Option<String>,
    /// What tells it from others, if it is there for one background call alone.
    pub(crate) call: Option<String>,
    /// The gateway of such a call.
    pub(crate) via: Option<String>,
    /// Its `--config` and its `--demo`, which don't tell it from another.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) demo: bool,
}

impl Place {
    /// The session called `name`, in the project that we are in.
    pub(crate) fn here(
        folders: &Folders,
        global: &Global,
        name: Option<String>,
    ) -> Result<Self, CliError> {
        Ok(Self {
            project: folders.project_of(Path::new("."))?,
            name,
            shared: None,
            call: None,
            via: global.via.clone(),
            files: global
                .config
                .iter()
                .map(path::absolute)
                .collect::<Result<_, _>>()
                .map_err(CliError::no_current_folder)?,
            demo: global.demo,
        })
    }

    /// The session that runs a shared server for this project.
    pub(super) fn sharing(&self, server: &ServerEntry) -> Self {
        let shared = Some(format!("{}/{}", server.label, server.fingerprint));
        Self { name: None, shared, demo: false, ..self.clone() }
    }

    /// A session with this one's config that no other command knows of.
    pub(super) fn for_one_call(&self) -> Self {
        let call = Some(short_digest(&format!("{} {:?}", std::process::id(), SystemTime::now())));
        Self { name: None, shared: None, call, ..self.clone() }
    }

    /// The label and the fingerprint of the entry that it shares.
    pub(super) fn shared_entry(&self) -> Option<(&str, &str)> {
        self.shared.as_deref()?.split_once('/')
    }

    pub(crate) fn shares(&self, server: &str) -> bool {
        self.shared_entry().is_some_and(|(label, _)| label == pegboard::toolkit::label_for(server))
    }

    pub(crate) fn project_name(&self) -> String {
        self.project.to_string_lossy().into_owned()
    }

    /// Short, and safe in a path, whatever the names are.
    pub(super) fn key(&self) -> String {
        if let Some(call) = &self.call {
            return short_digest(call);
        }
        short_digest(&format!("{:?}", (&self.project, &self.name, &self.shared)))
    }

    pub(super) fn folder(&self, folders: &Folders) -> PathBuf {
        all_sessions(folders).join(self.key())
    }

    pub(super) fn has_same_config_as(&self, other: &Self) -> bool {
        let real = |place: &Self| -> Vec<_> {
            place.files.iter().map(|file| file.canonicalize().unwrap_or(file.clone())).collect()
        };
        self.demo == other.demo && real(self) == real(other)
    }

    /// The flags that give a command this session's config.
    pub(super) fn config_flags(&self) -> Vec<String> {
        crate::wiring::flags(&Global {
            config: self.files.clone(),
            demo: self.demo,
            via: self.via.clone(),
            ..Global::default()
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.shared) {
            (Some(name), _) => write!(f, "the session `{}`", one_line(name, 100)),
            (None, Some(_)) => f.write_str("the session that shares it"),
            (None, None) if self.call.is_some() => f.write_str("the call's own session"),
            (None, None) => f.write_str("this project's session"),
        }
    }
}

/// Has a folder for each session.
pub(super) fn all_sessions(folders: &Folders) -> PathBuf {
    folders.state.join("sessions")
}

pub(super) fn short_digest(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
