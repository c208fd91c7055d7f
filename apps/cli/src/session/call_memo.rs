//! The config that a background call was made with, which says where its record and its server are.

use std::path::PathBuf;

use pegboard::config::Folders;
use serde::{Deserialize, Serialize};

use super::Place;
use super::memos::Memo;

#[derive(Serialize, Deserialize)]
pub(crate) struct CallMemo {
    /// Where its command ran.
    pub(super) folder: PathBuf,
    pub(super) files: Vec<PathBuf>,
    pub(super) demo: bool,
    pub(super) via: Option<String>,
}

impl CallMemo {
    pub(super) fn of(folders: &Folders, id: &str) -> Option<Self> {
        Memo::new(folders, &["call", id]).read()
    }

    pub(super) fn save(folders: &Folders, place: &Place, id: &str) {
        let Place { project, files, demo, via, .. } = place.clone();
        let folder = std::env::current_dir().unwrap_or(project);
        Memo::new(folders, &["call", id]).write(Self { folder, files, demo, via });
    }

    /// A result that is stored can be collected even if these have gone.
    pub(super) fn is_usable(&self) -> bool {
        self.folder.is_dir() && self.files.iter().all(|file| file.exists())
    }
}
