//! Finding local skills.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pegboard_core::ports::SkillSource;
use pegboard_core::skills::{MAIN_FILE, SkillPath};
use walkdir::{DirEntry, WalkDir};

use crate::relative;

/// Every `**/SKILL.md` under some folders. Links are followed, and each folder is visited once.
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

/// The regular files under `root`, without those that `is_skipped` by name or that were `seen` by another way.
fn walk<'a>(
    root: &Path,
    seen: &'a mut HashSet<PathBuf>,
    is_skipped: fn(&str) -> bool,
) -> impl Iterator<Item = io::Result<DirEntry>> + use<'a> {
    let is_wanted = move |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        (entry.depth() == 0
            || !(is_skipped(&name) || matches!(&*name, ".git" | "node_modules" | "__pycache__")))
            && (!entry.file_type().is_dir()
                || entry.path().canonicalize().is_ok_and(|real| seen.insert(real)))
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
            Ok(entry) => entry.file_type().is_file().then_some(Ok(entry)),
        })
}

impl SkillSource for SkillFolders {
    fn find(&self) -> Vec<io::Result<String>> {
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        for root in &self.0 {
            let files = walk(root, &mut seen, |name| name == crate::skill_store::OURS);
            let mains = files
                .filter(|file| file.as_ref().map_or(true, |file| file.file_name() == MAIN_FILE));
            found.extend(
                mains.map(|main| Ok(main?.path().parent().unwrap_or(root).display().to_string())),
            );
        }
        found
    }

    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>> {
        let sized =
            |file: DirEntry| Ok((relative(file.path(), place.as_ref()), file.metadata()?.len()));
        walk(place.as_ref(), &mut HashSet::new(), |name| name.starts_with('.'))
            .take(most)
            .map(|file| sized(file?))
            .collect()
    }

    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let length = File::open(Path::new(place).join(path.as_str()))?
            .take((most as u64).saturating_add(1))
            .read_to_end(&mut bytes)?;
        if length > most { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }
}
