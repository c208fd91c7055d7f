//! Finding the user's files and the project's.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use pegboard_core::ports::RecordStore;

use crate::client::{Client, PROJECT_FILES, user_files};
use crate::disk::Disk;
use crate::file::File;
use crate::filters::Rules;
use crate::layers::Layers;
use crate::variables::Scope;
use crate::{Config, ConfigError, Folders, ProjectFile, trust};

impl Config {
    /// Loads what the command line does when it is given no file: Pegboard's and other clients'
    /// files, the user's and those of the project around `folder`, then `PEGBOARD_*` variables.
    ///
    /// A project's file only tightens policy, unless `trust` holds the record that
    /// [`ProjectFile::trust`] wrote for it. Another client's broken file is a warning.
    pub fn discover(
        folders: &Folders,
        folder: &Path,
        trust: &dyn RecordStore,
    ) -> Result<Self, ConfigError> {
        Self::discover_on(&Arc::default(), folders, folder, trust)
    }

    pub(crate) fn discover_on(
        disk: &Arc<Disk>,
        folders: &Folders,
        folder: &Path,
        trust: &dyn RecordStore,
    ) -> Result<Self, ConfigError> {
        let project = Project::around(folder, folders, disk)?;
        let mut layers = Layers::discovering();

        let mut local_parts = Vec::new();
        let user_files = user_files(folders);
        for (client, path) in &user_files {
            let mut scope =
                Scope::new(*client, path.parent().unwrap_or(path), project.nearest(), disk);
            // It knows no projects, and `python -m` would load a repository's module.
            if let (Client::ClaudeDesktop, Some(home)) = (client, &folders.home) {
                scope = Scope { is_project: true, ..Scope::new(*client, home, home, disk) };
            }
            let Some(mut file) = open(&mut layers, path, scope)? else { continue };
            local_parts.extend(file.part_for(&project.keys()));
            let readers = file.split_off_readers_of_the_project();
            layers.add(file);
            add_reviewed(&mut layers, readers, trust);
        }

        let real = |path: &Path| path.canonicalize().ok();
        let own: Vec<PathBuf> = user_files.iter().filter_map(|(_, path)| real(path)).collect();
        for (client, root, path) in project.files() {
            let scope = Scope { is_project: true, ..Scope::new(client, root, root, disk) };
            if !real(&path).is_some_and(|path| own.contains(&path))
                && let Some(mut file) = open(&mut layers, &path, scope)?
            {
                if file.layer.session.take().is_some() {
                    file.layer.warnings.push(format!(
                        "{}: [session] is not read from a project's file. Move it to {}.",
                        path.display(),
                        folders.user_file().display()
                    ));
                }
                add_reviewed(&mut layers, file, trust);
            }
        }

        local_parts.into_iter().for_each(|part| layers.add(part));
        layers.with_environment().finish()
    }
}

/// Takes back all trust in the project around `folder`, and returns the files that had it. A file
/// need not be there, or be readable, now.
pub fn revoke_trust(
    folders: &Folders,
    folder: &Path,
    store: &dyn RecordStore,
) -> Result<Vec<PathBuf>, ConfigError> {
    let project = Project::around(folder, folders, &Disk::default())?;
    let users = user_files(folders).into_iter().map(|(_, path)| (project.nearest(), path));
    let projects = project
        .keys()
        .into_iter()
        .flat_map(|root| PROJECT_FILES.iter().map(move |(_, name)| (root, root.join(name))));
    let mut revoked = Vec::new();
    for (root, path) in projects.chain(users) {
        let taken =
            store.take(&trust::key(&path, root)).map_err(|cause| trust::unsaved(&path, cause))?;
        revoked.extend(taken.map(|_| path));
    }
    Ok(revoked)
}

fn add_reviewed(layers: &mut Layers, mut file: File, trust: &dyn RecordStore) {
    let mut reviewed = ProjectFile::review(&mut file, trust);
    for server in reviewed.iter_mut().flat_map(|reviewed| &mut reviewed.servers) {
        server.overrides = layers.servers.has(file.scope.client, &server.name);
    }
    if reviewed.as_ref().is_some_and(|reviewed| reviewed.is_trusted) {
        layers.add(file);
    } else {
        layers.add_untrusted(file);
    }
    layers.config.project.extend(reviewed);
}

fn open(layers: &mut Layers, path: &Path, scope: Scope) -> Result<Option<File>, ConfigError> {
    layers.config.searched.push(path.to_owned());
    let client = scope.client;
    let holds_only_rules = client == Client::ClaudeCode
        && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("settings."));
    File::usual(path, scope).or_else(|error| {
        let outcome = if client == Client::Pegboard {
            return Err(error);
        } else if holds_only_rules {
            layers.servers.add_rules(client, Rules::unknown());
            "Until it is mended, calls to Claude Code's servers need approval."
        } else {
            "This file is left out."
        };
        layers.config.warnings.push(format!("{error}. {outcome}"));
        Ok(None)
    })
}

struct Project {
    current: PathBuf,
    /// The folders that have files, nearest first: all up to the repository's root, or else only one.
    roots: Vec<PathBuf>,
}

impl Folders {
    /// The project that `folder` is in: the root of its repository, or else the folder itself.
    pub fn project_of(&self, folder: &Path) -> Result<PathBuf, ConfigError> {
        let Project { current, mut roots } = Project::around(folder, self, &Disk::default())?;
        Ok(roots.pop().filter(|root| root.join(".git").exists()).unwrap_or(current))
    }
}

impl Project {
    fn around(folder: &Path, folders: &Folders, disk: &Disk) -> Result<Self, ConfigError> {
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
            .filter(|ancestor| marks().any(|name| disk.exists(&ancestor.join(name))))
            .map(Path::to_owned)
            .collect();
        let repository = roots.iter().position(|root| disk.exists(&root.join(".git")));
        roots.truncate(repository.unwrap_or(0) + 1);
        if roots.is_empty() {
            roots.push(current.clone());
        }
        Ok(Self { current, roots })
    }

    fn nearest(&self) -> &Path {
        self.roots.first().unwrap_or(&self.current)
    }

    /// The folders under which a client may know this project, nearest first.
    fn keys(&self) -> Vec<&Path> {
        [&self.current].into_iter().chain(&self.roots).map(PathBuf::as_path).collect()
    }

    /// The nearest come last, and so override.
    fn files(&self) -> impl Iterator<Item = (Client, &Path, PathBuf)> {
        self.roots.iter().rev().flat_map(|root| {
            PROJECT_FILES.iter().map(|(client, name)| (*client, root.as_path(), root.join(name)))
        })
    }
}
