//! Which folders are the project.

use std::path::{self, Path, PathBuf};

use crate::client::{Client, OPENCODE_FILES, OPENCODE_FOLDER, PROJECT_FILES};
use crate::disk::Disk;
use crate::{ConfigError, Folders};

pub(super) struct Project {
    pub(super) current: PathBuf,
    /// The folders that have files, nearest first: all up to the repository's root, or else only one.
    roots: Vec<PathBuf>,
    /// The root of the repository, or else the current folder.
    pub(super) top: PathBuf,
    /// The folders that have a `.opencode`, nearest first, within the same bounds.
    opencode_roots: Vec<PathBuf>,
}

impl Folders {
    /// The project that `folder` is in: the root of its repository, or else the folder itself.
    pub fn project_of(&self, folder: &Path) -> Result<PathBuf, ConfigError> {
        Ok(Project::around(folder, self, &Disk::default())?.top)
    }
}

impl Project {
    pub(super) fn around(
        folder: &Path,
        folders: &Folders,
        disk: &Disk,
    ) -> Result<Self, ConfigError> {
        // On Windows a canonical path has a prefix that no client writes.
        let whole =
            |path: &Path| if cfg!(unix) { path.canonicalize() } else { path::absolute(path) };
        let current = whole(&Path::new(".").join(folder))
            .map_err(|cause| ConfigError::Read { path: folder.to_owned(), cause })?;
        let home = folders.home.as_deref().and_then(|home| whole(home).ok());
        let marks = || PROJECT_FILES.iter().map(|(_, name)| *name).chain([".git"]);
        let below_home =
            current.ancestors().take_while(|ancestor| Some(*ancestor) != home.as_deref());
        let mut roots: Vec<_> = below_home
            .clone()
            .filter(|ancestor| marks().any(|name| disk.exists(&ancestor.join(name))))
            .map(Path::to_owned)
            .collect();
        let repository = roots.iter().position(|root| disk.exists(&root.join(".git")));
        roots.truncate(repository.unwrap_or(0) + 1);
        let repository = repository.and_then(|position| roots.get(position));
        let within = below_home
            .take_while(|ancestor| repository.is_none_or(|top| ancestor.starts_with(top)));
        let opencode_roots = within
            .filter(|ancestor| disk.exists(&ancestor.join(OPENCODE_FOLDER)))
            .take(if repository.is_some() { usize::MAX } else { 1 })
            .map(Path::to_owned)
            .collect();
        let top = repository.unwrap_or(&current).clone();
        if roots.is_empty() {
            roots.push(current.clone());
        }
        Ok(Self { current, roots, top, opencode_roots })
    }

    pub(super) fn nearest(&self) -> &Path {
        self.roots.first().unwrap_or(&self.current)
    }

    /// The folders under which a client may know this project, nearest first.
    pub(super) fn keys(&self) -> Vec<&Path> {
        [&self.current].into_iter().chain(&self.roots).map(PathBuf::as_path).collect()
    }

    /// The nearest come last, and so override.
    pub(super) fn files(&self) -> Vec<(Client, &Path, PathBuf)> {
        let mut files = Vec::new();
        for root in self.roots.iter().rev() {
            files.extend(
                PROJECT_FILES.iter().map(|(client, name)| (*client, &**root, root.join(name))),
            );
        }
        for root in self.opencode_roots.iter().rev() {
            let folder = root.join(OPENCODE_FOLDER);
            files.extend(OPENCODE_FILES.map(|name| (Client::Opencode, &**root, folder.join(name))));
        }
        files
    }

    /// The repository's folders that have files, or the nearest outside one. The nearest come last.
    pub(super) fn roots_inwards(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().rev().map(PathBuf::as_path)
    }
}
