//! Finding local skills.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pegboard_core::ports::{SkillSource, SkillStore};
use pegboard_core::skills::{MAIN_FILE, SkillPath};
use walkdir::{DirEntry, WalkDir};

use crate::{FsSkillStore, relative};

/// Links can make a few folders into endless paths, so a skill's walk stops at this many entries
/// for each file that it may have.
const ENTRIES_PER_FILE: usize = 32;

/// Every `**/SKILL.md` under some folders. Links are followed, and each skill is found once.
///
/// Hidden files are no part of a skill, so that its `.env` and `.git` are never served.
#[derive(Debug, Clone)]
pub struct SkillFolders(Vec<PathBuf>);

impl SkillFolders {
    /// The skills under `folders`.
    pub fn new(folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(folders.into_iter().map(Into::into).collect())
    }
}

/// What is under `root`, without what `is_skipped` by name. `enters` is given each folder's depth and real path.
fn walk(
    root: &Path,
    is_skipped: fn(&str) -> bool,
    mut enters: impl FnMut(usize, PathBuf) -> bool,
) -> impl Iterator<Item = io::Result<DirEntry>> {
    let is_wanted = move |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        (entry.depth() == 0
            || !(is_skipped(&name) || matches!(&*name, ".git" | "node_modules" | "__pycache__")))
            && (!entry.file_type().is_dir()
                || entry.path().canonicalize().is_ok_and(|real| enters(entry.depth(), real)))
    };
    let is_dead_end = |error: &walkdir::Error| {
        error.loop_ancestor().is_some()
            || (error.depth() > 0
                && error.path().is_some_and(|path| path.is_symlink() && !path.exists()))
    };
    WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
        .filter_map(move |entry| match entry {
            Err(error) => (!is_dead_end(&error)).then(|| Err(io::Error::other(error))),
            Ok(entry) => Some(Ok(entry)),
        })
}

impl SkillSource for SkillFolders {
    fn find(&self) -> Vec<io::Result<String>> {
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        for root in &self.0 {
            let is_main =
                |entry: &DirEntry| entry.file_type().is_file() && entry.file_name() == MAIN_FILE;
            let mains =
                walk(root, |name| name == crate::skill_store::OURS, |_, real| seen.insert(real))
                    .filter(|entry| entry.as_ref().map_or(true, is_main));
            found.extend(
                mains.map(|main| Ok(main?.path().parent().unwrap_or(root).display().to_string())),
            );
        }
        found
    }

    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>> {
        let (root, most_entries) =
            (Path::new(place), most.saturating_mul(ENTRIES_PER_FILE).max(1024));
        // A link to a folder above the skill leads back to it, by a step that walkdir doesn't check.
        let real_root = root.canonicalize()?;
        let entries =
            walk(root, |name| name.starts_with('.'), |depth, real| depth == 0 || real != real_root);
        let mut files = Vec::new();
        for (count, entry) in entries.enumerate() {
            if files.len() == most {
                break;
            } else if count == most_entries {
                return Err(io::Error::other(format!(
                    "it has over {most_entries} files and folders"
                )));
            }
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push((relative(entry.path(), root), entry.metadata()?.len()));
            }
        }
        Ok(files)
    }

    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let length = File::open(Path::new(place).join(path.as_str()))?
            .take((most as u64).saturating_add(1))
            .read_to_end(&mut bytes)?;
        if length > most { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }

    fn real_place(&self, place: &str) -> String {
        Path::new(place)
            .canonicalize()
            .map_or_else(|_| place.to_owned(), |real| real.display().to_string())
    }

    fn receipt_of(&self, place: &str) -> Option<Vec<u8>> {
        let real = Path::new(place).canonicalize().ok()?;
        FsSkillStore::new(real.parent()?).receipt(real.file_name()?.to_str()?).ok()?
    }
}
