//! The writes of one command, in their order.

use std::path::{Path, PathBuf};

use pegboard_core::ports::RecordStore;
use serde_json::Value;

use super::privacy::make_private;
use super::record::{Record, digest};
use super::saved_file::{SavedFile, stage};
use super::{ChangedFile, InstallError, Outcome};
use crate::error::Source;
use crate::{Folders, document};

#[derive(Default)]
pub(super) struct Plan {
    pub(super) writes: Vec<Write>,
    pub(super) outcome: Outcome,
}

/// Each is atomic.
pub(super) enum Write {
    Copy { path: PathBuf, bytes: Vec<u8> },
    Record(Record),
    Private(PathBuf),
    File { file: SavedFile, bytes: Option<Vec<u8>> },
}

impl Write {
    pub(super) fn make(&self, store: &dyn RecordStore) -> Result<(), InstallError> {
        match self {
            Self::Copy { path, bytes } => {
                let saved = stage(path, bytes).and_then(|staged| Ok(staged.persist(path)?));
                saved.map_err(|cause| InstallError::unwritable(path, cause))
            }
            Self::Record(record) => record.save(store).map_err(InstallError::Record),
            Self::Private(path) => {
                make_private(path).map_err(|cause| InstallError::unwritable(path, cause))
            }
            Self::File { file, bytes } => file.replace(bytes.as_deref()),
        }
    }
}

impl Plan {
    /// Gives `file` a new text, after a copy of it is saved, and notes that in `record`.
    pub(super) fn edit(
        &mut self,
        folders: &Folders,
        record: &mut Record,
        file: &SavedFile,
        text: &str,
    ) -> Result<(), InstallError> {
        if text == file.text() {
            return Ok(());
        }
        // A mistake of ours must stop here, and not in the host.
        settings(&file.path, text)?;
        let bytes = file.encode(text);
        let is_ours = is_as_we_left_it(record, file);
        let history = record.files.entry(name_of(file)).or_default();
        if !is_ours {
            history.copy = copy_of(folders, file);
            history.written.clear();
        }
        history.written.push(digest(&bytes));
        self.replace(folders, file, Some(bytes))
    }

    /// As [`edit`](Self::edit). But if `text` only undoes our own edits, and there were no others,
    /// the file gets back its very bytes, or is removed if we made it.
    pub(super) fn undo(
        &mut self,
        folders: &Folders,
        record: &mut Record,
        file: &SavedFile,
        text: &str,
    ) -> Result<(), InstallError> {
        let history = record.files.get(&name_of(file)).filter(|_| is_as_we_left_it(record, file));
        let wanted = settings(&file.path, text)?;
        match history.map(|history| &history.copy) {
            Some(None) if wanted.is_null() => return self.replace(folders, file, None),
            Some(Some(copy)) => {
                if let Ok(copy) = SavedFile::read(copy)
                    && copy.bytes.is_some()
                    && settings(&file.path, &copy.text()).is_ok_and(|earlier| earlier == wanted)
                {
                    return self.replace(folders, file, copy.bytes);
                }
            }
            _ => {}
        }
        self.edit(folders, record, file, text)
    }

    fn replace(
        &mut self,
        folders: &Folders,
        file: &SavedFile,
        bytes: Option<Vec<u8>>,
    ) -> Result<(), InstallError> {
        file.check_writable()?;
        let copy = copy_of(folders, file);
        if let (Some(path), Some(bytes)) = (&copy, &file.bytes) {
            self.writes.insert(0, Write::Copy { path: path.clone(), bytes: bytes.clone() });
        }
        self.outcome.files.push(ChangedFile { path: file.path.clone(), copy });
        self.writes.push(Write::File { file: file.clone(), bytes });
        Ok(())
    }

    /// Saves `record` after the copies that it names, and before any file changes.
    pub(super) fn save_first(&mut self, record: Record) {
        if let Some(place) = self.writes.iter().position(|it| matches!(it, Write::File { .. })) {
            self.writes.insert(place, Write::Record(record));
        }
    }
}

/// Its name in a record.
pub(super) fn name_of(file: &SavedFile) -> String {
    file.path.display().to_string()
}

fn is_as_we_left_it(record: &Record, file: &SavedFile) -> bool {
    match (record.files.get(&name_of(file)), &file.bytes) {
        (Some(history), Some(bytes)) => history.written.contains(&digest(bytes)),
        _ => false,
    }
}

/// Not beside the file, which may be in a repository of dotfiles. The name follows from the
/// contents, so that no copy replaces another.
fn copy_of(folders: &Folders, file: &SavedFile) -> Option<PathBuf> {
    let mark: String = digest(file.bytes.as_ref()?).chars().take(12).collect();
    let name = file.path.file_name()?.to_string_lossy();
    Some(folders.state.join("copies").join(format!("{mark}-{name}")))
}

/// What a text says, whether or not it has empty lists and tables. It is null if that is nothing.
fn settings(path: &Path, text: &str) -> Result<Value, InstallError> {
    let mut value = document::parse(Source { path, text })?.value;
    prune(&mut value);
    Ok(value)
}

fn prune(value: &mut Value) {
    let is_empty = match value {
        Value::Object(members) => {
            members.values_mut().for_each(prune);
            members.retain(|_, member| !member.is_null());
            members.is_empty()
        }
        Value::Array(items) => items.is_empty(),
        _ => false,
    };
    if is_empty {
        *value = Value::Null;
    }
}
