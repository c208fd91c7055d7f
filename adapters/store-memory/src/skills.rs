//! Skills in a map.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use pegboard_core::ports::{RecordKey, RecordLock, RecordStore, SkillSource, SkillStore};
use pegboard_core::skills::{MAIN_FILE, SkillPath, VerifiedSkill};

use crate::{MemoryStore, lock};

type Folder = BTreeMap<String, Vec<u8>>;

/// Folders of skills: a store to pull into, and a source to serve from.
#[derive(Clone, Default)]
pub struct MemorySkills {
    folders: Arc<Mutex<BTreeMap<String, Folder>>>,
    receipts: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    locks: MemoryStore,
}

impl MemorySkills {
    /// No skills yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the file at `path` in `folder`, as a person might.
    pub fn write(&self, folder: &str, path: &str, bytes: impl Into<Vec<u8>>) {
        lock(&self.folders)
            .entry(folder.to_owned())
            .or_default()
            .insert(path.to_owned(), bytes.into());
    }

    fn sizes(&self, folder: &str) -> Option<Vec<(String, u64)>> {
        Some(
            lock(&self.folders)
                .get(folder)?
                .iter()
                .map(|(path, bytes)| (path.clone(), bytes.len() as u64))
                .collect(),
        )
    }
}

impl SkillStore for MemorySkills {
    fn lock(&self) -> io::Result<RecordLock> {
        self.locks.lock(&RecordKey::new("skills", [""]))
    }

    fn names(&self) -> io::Result<Vec<String>> {
        Ok(lock(&self.receipts).keys().cloned().collect())
    }

    fn receipt(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(lock(&self.receipts).get(name).cloned())
    }

    fn put_receipt(&self, name: &str, receipt: &[u8]) -> io::Result<()> {
        lock(&self.receipts).insert(name.to_owned(), receipt.to_vec());
        Ok(())
    }

    fn files(&self, name: &str) -> io::Result<Option<Vec<(String, Option<u64>)>>> {
        Ok(self
            .sizes(name)
            .map(|files| files.into_iter().map(|(path, size)| (path, Some(size))).collect()))
    }

    fn read(&self, name: &str, path: &SkillPath) -> io::Result<Vec<u8>> {
        lock(&self.folders)
            .get(name)
            .and_then(|folder| folder.get(path.as_str()))
            .cloned()
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn replace(&self, skill: &VerifiedSkill) -> io::Result<()> {
        let folder =
            skill.files().map(|(path, bytes)| (path.to_string(), bytes.to_vec())).collect();
        lock(&self.folders).insert(skill.skill().name().to_owned(), folder);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        lock(&self.folders).remove(name);
        lock(&self.receipts).remove(name);
        Ok(())
    }
}

impl SkillSource for MemorySkills {
    fn find(&self) -> Vec<io::Result<String>> {
        lock(&self.folders)
            .iter()
            .filter(|(_, folder)| folder.contains_key(MAIN_FILE))
            .map(|(name, _)| Ok(name.clone()))
            .collect()
    }

    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>> {
        Ok(self.sizes(place).ok_or(io::ErrorKind::NotFound)?.into_iter().take(most).collect())
    }

    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>> {
        Some(SkillStore::read(self, place, path)?)
            .filter(|bytes| bytes.len() <= most)
            .ok_or(io::ErrorKind::FileTooLarge.into())
    }
}

impl fmt::Debug for MemorySkills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(lock(&self.folders).keys()).finish()
    }
}
