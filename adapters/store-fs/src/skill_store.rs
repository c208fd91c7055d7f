//! Pulled skills as folders.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pegboard_core::ports::{RecordLock, SkillStore};
use pegboard_core::skills::{SkillPath, VerifiedSkill};
use walkdir::WalkDir;

use crate::{if_present, pruning, relative, write_atomically};

/// Holds the receipts and the work in progress, on the same disk as the skills.
pub(crate) const OURS: &str = ".pegboard";
/// A folder that is being made, or is to be deleted.
const STAGE: &str = "stage";
/// Holds a skill's old folder between the two renames that replace it.
const ASIDE: &str = "aside";

/// Each skill in `<root>/<name>/`, holding its files and nothing else. No link in `root` is followed.
#[derive(Debug, Clone)]
pub struct FsSkillStore {
    root: PathBuf,
}

impl FsSkillStore {
    /// A store in the folder `root`, which is created on the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The file that holds the receipt for `name`.
    pub fn receipt_path(&self, name: &str) -> PathBuf {
        self.root.join(OURS).join(format!("{name}.json"))
    }

    /// A cloned repository can bring links of its own, even here.
    fn ours(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.root.join(OURS);
        let path = folder.join(name);
        if let Some(link) = [&folder, &path].into_iter().find(|path| path.is_symlink()) {
            return Err(io::Error::other(format!("{} is a link", link.display())));
        }
        Ok(path)
    }

    fn recover(&self) -> io::Result<()> {
        let aside = self.ours(ASIDE)?;
        for old in if_present(fs::read_dir(&aside))?.into_iter().flatten() {
            let old = old?;
            let place = self.root.join(old.file_name());
            if !exists(&place)? {
                fs::rename(old.path(), place)?;
            }
        }
        delete(&aside).and(delete(&self.root.join(OURS).join(STAGE)))
    }

    fn stage(&self, skill: &VerifiedSkill) -> io::Result<()> {
        let stage = self.ours(STAGE)?;
        let place = self.root.join(skill.skill().name());
        for (path, bytes) in skill.files() {
            let path = stage.join(path.as_str());
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            let mut file = File::create_new(path)?;
            file.write_all(bytes).and_then(|()| file.sync_all())?;
        }
        if exists(&place)? {
            if exchange(&stage, &place) {
                return Ok(());
            }
            fs::create_dir(self.ours(ASIDE)?)?;
            fs::rename(&place, self.ours(ASIDE)?.join(skill.skill().name()))?;
        }
        fs::rename(stage, place)
    }
}

impl SkillStore for FsSkillStore {
    fn lock(&self) -> io::Result<RecordLock> {
        let path = self.ours("lock")?;
        fs::create_dir_all(self.root.join(OURS)).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.root.display()))
        })?;
        let file = File::create(path)?;
        file.lock()?;
        pruning::remove_temporary_files(&self.root.join(OURS));
        self.recover().map(|()| RecordLock::new(file))
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in if_present(fs::read_dir(self.ours("")?))?.into_iter().flatten() {
            names.extend(
                entry?
                    .file_name()
                    .to_str()
                    .and_then(|name| name.strip_suffix(".json"))
                    .map(str::to_owned),
            );
        }
        Ok(names)
    }

    fn receipt(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if_present(fs::read(self.ours(&format!("{name}.json"))?))
    }

    fn put_receipt(&self, name: &str, receipt: &[u8]) -> io::Result<()> {
        write_atomically(&self.ours("")?, &format!("{name}.json"), receipt)
    }

    fn files(&self, name: &str) -> io::Result<Option<Vec<(String, Option<u64>)>>> {
        let folder = self.root.join(name);
        let mut files = Vec::new();
        if !exists(&folder)? {
            return Ok(None);
        }
        for entry in WalkDir::new(&folder).follow_root_links(false) {
            let entry = entry?;
            let size = entry
                .file_type()
                .is_file()
                .then(|| entry.metadata())
                .transpose()?
                .map(|file| file.len());
            let path = Some(relative(entry.path(), &folder))
                .filter(|path| !path.is_empty())
                .unwrap_or_else(|| ".".to_owned());
            files.extend((!entry.file_type().is_dir()).then_some((path, size)));
        }
        Ok(Some(files))
    }

    fn read(&self, name: &str, path: &SkillPath) -> io::Result<Vec<u8>> {
        fs::read(self.root.join(name).join(path.as_str()))
    }

    fn contains(&self, name: &str, real_place: &str) -> bool {
        let folder = self.root.join(name).canonicalize();
        // A place is text, so a path that is not UTF-8 has been through this conversion.
        folder.is_ok_and(|folder| Path::new(real_place).starts_with(&*folder.to_string_lossy()))
    }

    fn replace(&self, skill: &VerifiedSkill) -> io::Result<()> {
        self.stage(skill).and(self.recover())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        if_present(fs::rename(self.root.join(name), self.ours(STAGE)?))?;
        if_present(fs::remove_file(self.ours(&format!("{name}.json"))?))?;
        self.recover()
    }
}

fn exists(path: &Path) -> io::Result<bool> {
    Ok(if_present(fs::symlink_metadata(path))?.is_some())
}

/// Whatever it is. A link goes, and what it leads to stays.
fn delete(path: &Path) -> io::Result<()> {
    match if_present(fs::symlink_metadata(path))? {
        Some(found) if found.is_file() => fs::remove_file(path),
        Some(_) => fs::remove_dir_all(path),
        None => Ok(()),
    }
}

/// Swaps two names in one step, where the platform and the disk can.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(one: &Path, other: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> bool {
    false
}
